import type { Column } from './columns.ts';
import type { Page } from './page.ts';

/** The position of a record in its file. */
export interface SourceLocation {
  readonly file?: string | undefined;
  readonly line: number;
}

/**
 * A set of rows, as columns, as records or both. A source may reuse the arrays once the batch is delivered.
 * A source's batch is a plain object whose functions do not use `this`, so it can be copied with a spread.
 */
export interface RecordBatch {
  readonly rowCount: number;
  /** +1 inserts a row and -1 retracts it. Absent means +1 for every row. All rows of a batch have the same weight. */
  readonly weights?: Int8Array | undefined;
  /** For a table's batch: a small integer for each row, which is stable while the row exists and may then be reused. */
  readonly rowIds?: Int32Array | undefined;
  /** Returns a column that the source was opened for. Without it, the engine transposes `records`. */
  readonly getColumn?: ((name: string) => Column) | undefined;
  /** Whether any of the rows `[start, end)` has the field, even as null. Absent means that all have it. */
  readonly hasField?: ((name: string, end: number, start?: number) => boolean) | undefined;
  /** For a batch of columns whose records have no fixed fields: returns one complete record. Consumers read only row 0. */
  readonly parseRecord?: ((row: number) => unknown) | undefined;
  /** Row `i` is `records[recordStart + i]`. Default: the `values` of the page, from index 0. */
  readonly records?: readonly unknown[] | undefined;
  readonly recordStart?: number | undefined;
  /** Default: the `offsets` of the page. */
  readonly getOffset?: ((row: number) => number) | undefined;
  readonly getLocation?: ((row: number) => SourceLocation) | undefined;
  /** Returns a record's source bytes as UTF-8: a line with its line ending, or an array element without its comma. */
  readonly getBytes?: ((row: number) => Uint8Array) | undefined;
  /** The source bytes before the first record. They come once, in a batch with no rows. */
  readonly preamble?: Uint8Array | undefined;
}

/** A batch that the engine can read without its page. */
export interface ColumnarBatch extends RecordBatch {
  readonly getColumn: (name: string) => Column;
  readonly getOffset: (row: number) => number;
}

/** A page of a source that was opened with pushdown. If the batch has columns, `values` may be empty. */
export interface BatchPage<T = unknown> extends Page<T> {
  readonly batch?: RecordBatch | undefined;
}

/** Returns the first `rowCount` rows of a source's batch, without copying them. */
export function truncateBatch(batch: RecordBatch, rowCount: number): RecordBatch {
  return rowCount < batch.rowCount ? { ...batch, rowCount } : batch;
}

/** Formats a location as the start of a message: `sales.csv line 12`. */
export function formatLocation({ file, line }: SourceLocation): string {
  return `${file === undefined ? 'Line' : `${file} line`} ${line}`;
}
