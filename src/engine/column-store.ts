import { estimateByteLength, OBJECT_BYTES } from '../core/byte-length.ts';
import { sliceColumn } from '../core/columns.ts';
import { createOffsets, type Page } from '../core/page.ts';
import type { BatchPage, RecordBatch } from '../core/record-batch.ts';
import { countBufferedValues } from '../plan/limits.ts';
import { ColumnVector } from './column-vector.ts';

/** Integers that are stored as the first of them if they are consecutive, as offsets and line numbers mostly are. */
type Sequence = number | Float64Array;

/** A page without its columns. */
interface PageLayout {
  readonly page: Omit<Page<unknown>, 'offsets'>;
  readonly rowCount: number;
  readonly offsets: Sequence;
  readonly file: string | undefined;
  readonly lines: Sequence | undefined;
  readonly hasColumns: boolean;
  /** Set for the first page of a source with `parseRecord`. Its keys are the suggestions for a missing field. */
  readonly firstRecord: unknown;
}

const PAGE_LAYOUT_BYTES = 6 * OBJECT_BYTES;

function createSequence(length: number, getItem: (index: number) => number): Sequence {
  const first = length > 0 ? getItem(0) : 0;
  for (let index = 1; index < length; index++)
    if (getItem(index) !== first + index) return Float64Array.from({ length }, (_, each) => getItem(each));
  return first;
}

/** A copy of the pages of a read, which can be replayed. The columns of all pages are stored as one vector each. */
export class ColumnStore {
  /** Row `i` of each vector is row `i` of the pages that had columns. Empty for a source that has only records. */
  readonly columns = new Map<string, ColumnVector>();
  /** The size of the store in the units of `limits.bufferedValues`. */
  bufferedValueCount = 0;
  readonly #fields: readonly string[];
  readonly #layouts: PageLayout[] = [];
  #layoutByteLength = 0;

  /** `fields` are the columns that the source was opened for. */
  constructor(fields: readonly string[]) {
    this.#fields = fields;
  }

  /** Copies a page, since its source may reuse the arrays. Records are kept by reference. */
  append({ batch, offsets, ...page }: BatchPage): void {
    const rowCount = offsets.length;
    const { getColumn, getLocation, hasField, parseRecord } =
      rowCount > 0 && batch ? batch : ({} as Partial<RecordBatch>);
    const layout: PageLayout = {
      page,
      rowCount,
      offsets: createSequence(rowCount, (row) => offsets[row]!),
      file: getLocation?.(0).file,
      lines: getLocation && createSequence(rowCount, (row) => getLocation(row).line),
      hasColumns: getColumn !== undefined,
      firstRecord: this.columns.size === 0 ? parseRecord?.(0) : undefined,
    };
    this.#layouts.push(layout);
    this.#layoutByteLength +=
      PAGE_LAYOUT_BYTES + estimateByteLength([page.values, layout.offsets, layout.lines]);
    this.bufferedValueCount +=
      countBufferedValues(page.values) + (getColumn ? rowCount * this.#fields.length : 0);
    for (const field of getColumn ? this.#fields : []) {
      const vector = this.columns.getOrInsertComputed(field, () => new ColumnVector());
      if (hasField && vector.leadingMissingCount === vector.rowCount)
        for (let row = 0; row < rowCount && !hasField(field, row + 1, row); row++)
          vector.leadingMissingCount++;
      vector.append(getColumn!(field), rowCount);
    }
  }

  /** Whether the source provided columns. If not, the store has whole records, which serve any field. */
  get hasColumns(): boolean {
    return this.#layouts.some(({ hasColumns }) => hasColumns);
  }

  /** Counts the vectors that are in `columns`, the records and the page layouts. */
  getByteLength(): number {
    return this.columns
      .values()
      .reduce((sum, vector) => sum + vector.getByteLength(), this.#layoutByteLength);
  }

  /** Yields the pages. `columns` may come from any store of the same rows, however they were split into pages. */
  *replay(columns: ReadonlyMap<string, ColumnVector> = this.columns): Generator<BatchPage> {
    let nextRow = 0;
    for (const { page, rowCount, offsets, file, lines, hasColumns, firstRecord } of this.#layouts) {
      const start = nextRow;
      if (hasColumns) nextRow += rowCount;
      const batch: RecordBatch = {
        rowCount,
        getColumn: hasColumns
          ? (name) => sliceColumn(columns.get(name)!.getColumn(), start, start + rowCount)
          : undefined,
        // A replay starts at the first row, so it suffices to know whether any row so far has had the field.
        hasField: (name, end) => start + end > columns.get(name)!.leadingMissingCount,
        parseRecord: firstRecord === undefined ? undefined : () => firstRecord,
        getLocation:
          lines === undefined
            ? undefined
            : (row) => ({ file, line: typeof lines === 'number' ? lines + row : lines[row]! }),
      };
      yield {
        ...page,
        offsets: typeof offsets === 'number' ? createOffsets(offsets, rowCount) : offsets,
        batch,
      };
    }
  }
}
