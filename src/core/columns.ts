/** Finite numbers. NaN is null. */
export interface Float64Column {
  readonly type: 'float64';
  readonly values: Float64Array;
}

/** Integer epoch milliseconds in the years 0 to 9999. NaN is null. In a row, a cell is an ISO 8601 string. */
export interface TimestampColumn {
  readonly type: 'timestamp';
  readonly values: Float64Array;
  /** `utc` values are instants. `date` and `local` values have no zone: they are wall-clock times read as UTC. */
  readonly format: 'date' | 'local' | 'utc';
}

/**
 * Row `i` holds `dictionary[codes[i]]`, which may be null. Consumers cache their work per code for as long as
 * they receive the same array, so a producer may append to a dictionary but must not change an entry.
 */
export interface DictionaryColumn {
  readonly type: 'dictionary';
  readonly codes: Int32Array;
  readonly dictionary: readonly unknown[];
}

export const BOOLEAN_DICTIONARY = [false, true, null] as const;

/** Codes of a fixed dictionary: 0 is false, 1 is true and 2 is null. */
export interface BooleanColumn {
  readonly type: 'boolean';
  readonly codes: Int32Array;
  readonly dictionary: typeof BOOLEAN_DICTIONARY;
}

/** Values of any type. Each cell is coerced when it is read. */
export interface MixedColumn {
  readonly type: 'mixed';
  readonly values: readonly unknown[];
}

/** One field of a batch. Its arrays may be longer than the batch, and its type may differ between batches. */
export type Column = Float64Column | TimestampColumn | DictionaryColumn | BooleanColumn | MixedColumn;

export type EncodedColumn = DictionaryColumn | BooleanColumn;

export const isEncoded = (column: Column): column is EncodedColumn =>
  column.type === 'dictionary' || column.type === 'boolean';

/** Returns the rows `[start, end)` of a column. Typed arrays are not copied. */
export function sliceColumn(column: Column, start: number, end?: number): Column {
  if (isEncoded(column)) return { ...column, codes: column.codes.subarray(start, end) };
  if (column.type === 'mixed') return { ...column, values: column.values.slice(start, end) };
  return { ...column, values: column.values.subarray(start, end) };
}

export function formatTimestamp(time: number, format: TimestampColumn['format']): string {
  const iso = new Date(time).toISOString();
  if (format === 'utc') return iso;
  return iso.slice(0, format === 'date' ? 10 : time % 1000 === 0 ? 19 : 23);
}

/** Returns one cell, as a row object would hold it. */
export function getCell(column: Column, row: number): unknown {
  if (isEncoded(column)) return column.dictionary[column.codes[row]!];
  if (column.type === 'mixed') return column.values[row] ?? null;
  const value = column.values[row]!;
  if (value !== value) return null;
  return column.type === 'float64' ? value : formatTimestamp(value, column.format);
}

/** Sets `mask[row]` to 1 where the cell is null, missing or NaN, and to 0 elsewhere. */
export function fillNullMask(column: Column, rowCount: number, mask: Int32Array): Int32Array {
  if (column.type === 'float64' || column.type === 'timestamp') {
    const { values } = column;
    for (let row = 0; row < rowCount; row++) mask[row] = +(values[row] !== values[row]);
    return mask;
  }
  for (let row = 0; row < rowCount; row++) {
    const cell = getCell(column, row);
    mask[row] = +(cell === null || cell !== cell);
  }
  return mask;
}
