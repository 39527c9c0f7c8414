import { LRUCache } from 'lru-cache';
import { defer, finalize, tap, type Observable } from 'rxjs';
import { fromIterator } from '../core/from-iterator.ts';
import type { BatchPage } from '../core/record-batch.ts';
import type { OpenOptions, SourceDescriptor } from '../core/source.ts';
import { ColumnStore } from '../engine/column-store.ts';
import type { ColumnVector } from '../engine/column-vector.ts';

/** The size of a file's columns is extrapolated once this fraction of it has been read. */
const MIN_SAMPLE_FRACTION = 0.05;

/** A file key has no line break, so it never equals a column key. */
const getColumnKey = (fileKey: string, column: string, isGroupKey: boolean): string =>
  `${fileKey}\n${isGroupKey ? 'groupKey' : 'value'}:${column}`;

/** An LRU cache of the columns of files that were read to their end. Reads in progress count against its size. */
export class ColumnCache {
  /** The store of each file, without its columns, and each column. */
  private readonly entries: LRUCache<string, ColumnStore | ColumnVector>;
  private pendingByteLength = 0;
  private readonly maxBytes: number;

  constructor(maxBytes: number) {
    this.maxBytes = maxBytes;
    this.entries = new LRUCache({ maxSize: Math.max(maxBytes, 1) });
  }

  get byteLength(): number {
    return this.entries.calculatedSize + this.pendingByteLength;
  }

  /** Returns the pages of a read: from the cache if it has all requested columns, and otherwise from `reader`. */
  read(
    fileKey: string,
    options: OpenOptions,
    reader: SourceDescriptor<BatchPage>,
    onHit?: () => void,
  ): Observable<BatchPage> {
    return defer(() => {
      const { columns, groupKeys = [], after, rows, paused } = options;
      if (!columns || after !== undefined || rows) return reader.open(options);
      const store = this.entries.get(fileKey) as ColumnStore | undefined;
      const names = store?.hasColumns ? columns : [];
      const vectors = new Map(
        names.map((name) => [name, this.getVector(fileKey, name, groupKeys.includes(name))!]),
      );
      // The cached columns must be complete, whatever the filters of this request are.
      if (!store || vectors.values().some((vector) => !vector))
        return this.record(fileKey, columns, groupKeys, reader.open({ ...options, pruneColumns: undefined }));
      onHit?.();
      return fromIterator(() => store.replay(vectors), { paused });
    });
  }

  evict(fileKey: string): void {
    for (const key of Array.from(this.entries.keys())) if (key.startsWith(fileKey)) this.entries.delete(key);
  }

  /**
   * A reader decodes the numbers of a group key differently: it rejects `3.10` beside `3.1`, and keeps `12e3` as text.
   * A vector therefore serves the other role only if that cannot have affected it.
   */
  private getVector(fileKey: string, column: string, isGroupKey: boolean): ColumnVector | undefined {
    const getEntry = (asGroupKey: boolean) =>
      this.entries.get(getColumnKey(fileKey, column, asGroupKey)) as ColumnVector | undefined;
    const vector = getEntry(isGroupKey);
    if (vector) return vector;
    const other = getEntry(!isGroupKey);
    const type = other?.getColumn().type;
    const isEquivalent = isGroupKey ? type === 'dictionary' || type === 'timestamp' : type !== 'mixed';
    return isEquivalent ? other : undefined;
  }

  private record(
    fileKey: string,
    columns: readonly string[],
    groupKeys: readonly string[],
    pages: Observable<BatchPage>,
  ): Observable<BatchPage> {
    let pendingStore: ColumnStore | undefined = new ColumnStore(columns);
    const stopRecording = (): void => {
      this.pendingByteLength -= pendingStore?.getByteLength() ?? 0;
      pendingStore = undefined;
    };
    const recordPage = (page: BatchPage): void => {
      const store = pendingStore;
      if (!store) return;
      this.pendingByteLength -= store.getByteLength();
      store.append(page);
      this.pendingByteLength += store.getByteLength();
      const { progress = 0 } = page;
      // A file that will not fit is dropped early, before it has evicted the others.
      const expectedByteLength = progress >= MIN_SAMPLE_FRACTION ? store.getByteLength() / progress : 0;
      if (Math.max(this.pendingByteLength, expectedByteLength) > this.maxBytes) return stopRecording();
      while (this.byteLength > this.maxBytes) this.entries.pop();
      if (!page.stop) return;
      stopRecording();
      this.insert(fileKey, store, groupKeys);
    };
    return pages.pipe(tap(recordPage), finalize(stopRecording));
  }

  private insert(fileKey: string, store: ColumnStore, groupKeys: readonly string[]): void {
    for (const [name, vector] of store.columns) {
      vector.trim();
      const key = getColumnKey(fileKey, name, groupKeys.includes(name));
      this.entries.set(key, vector, { size: vector.getByteLength() });
    }
    store.columns.clear();
    this.entries.set(fileKey, store, { size: store.getByteLength() });
  }
}
