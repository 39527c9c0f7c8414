import { createOffsets, createPage, DONE, type PageFlags } from './page.ts';
import type { BatchPage, RecordBatch } from './record-batch.ts';

/** A page over a range of an array. `batch` refers to the array, and `values` and `offsets` are copied on demand. */
class ArrayViewPage<T> implements BatchPage<T> {
  readonly $page = true;
  readonly batch: RecordBatch;
  readonly lastOffset: number;
  readonly progress: number;
  readonly behind: true | undefined;
  readonly stop: 'Done' | undefined;
  private copiedValues: readonly T[] | undefined;
  private createdOffsets: number[] | undefined;

  constructor(records: readonly T[], start: number, end: number) {
    const isLast = end === records.length;
    this.batch = { rowCount: end - start, records, recordStart: start };
    this.lastOffset = end - 1;
    this.progress = end / records.length;
    this.behind = isLast ? undefined : true;
    this.stop = isLast ? 'Done' : undefined;
  }

  get values(): readonly T[] {
    const { records, recordStart } = this.batch;
    return (this.copiedValues ??= records!.slice(recordStart, this.lastOffset + 1) as T[]);
  }

  get offsets(): ArrayLike<number> {
    return (this.createdOffsets ??= createOffsets(this.batch.recordStart!, this.batch.rowCount));
  }
}

/** Yields the pages of `records` after offset `after`. The page with the last record has the stop `Done`. */
export function* paginateArray<T>(
  records: readonly T[],
  after: number,
  pageSize: number,
  zeroCopy = false,
): Iterator<BatchPage<T>> {
  for (let start = after + 1; ; start += pageSize) {
    const end = Math.min(start + pageSize, records.length);
    const isLast = end === records.length;
    const flags: PageFlags = isLast
      ? { progress: 1, ...DONE }
      : { progress: end / records.length, behind: true };
    if (zeroCopy && start < end) yield new ArrayViewPage(records, start, end);
    else yield createPage(start - 1, records.slice(start, end), flags);
    if (isLast) return;
  }
}
