import { formatValue, TideError } from '../core/errors.ts';
import { formatLocation, type ColumnarBatch } from '../core/record-batch.ts';

/** A cell that could not be converted. `row` is its index in the source batch. */
export interface InvalidCell {
  readonly field: string;
  readonly row: number;
  readonly value: unknown;
  /** Such as `'a number'`. */
  readonly expected: string;
}

/** A cell and its location as plain JSON. The saved state of `min` and `max` stores it with these field names. */
export interface CellDescription {
  /** `sales.csv line 12, column "price": "tbd"` */
  readonly shown: string;
  readonly details: { readonly field: string; readonly text: string; readonly offset: number };
}

/** The rows that a conversion runs over, and where it reports the cells that it cannot convert. */
export interface CellReporter {
  readonly rowCount: number;
  reportInvalid(field: string, row: number, value: unknown, expected: string): void;
  describeCell(field: string, row: number, value: unknown): CellDescription;
  /** Returns whether the run's conversion caches may grow by `byteLength`, and counts it if so. */
  reserveCache(byteLength: number): boolean;
}

const MAX_TEXT_LENGTH = 1000;

/** Returns `sales.csv line 12, column "price"`, or the offset and field if the batch has no file. */
export function formatCellLocation(batch: ColumnarBatch, field: string, row: number): string {
  const location = batch.getLocation?.(row);
  return location
    ? `${formatLocation(location)}, column "${field}"`
    : `Offset ${batch.getOffset(row)}, field "${field}"`;
}

export function describeCell(batch: ColumnarBatch, cell: Omit<InvalidCell, 'expected'>): CellDescription {
  const { field, row, value } = cell;
  const text = typeof value === 'string' ? value.slice(0, MAX_TEXT_LENGTH) : formatValue(value);
  const { file, line } = batch.getLocation?.(row) ?? {};
  return {
    shown: `${formatCellLocation(batch, field, row)}: ${formatValue(value)}`,
    details: { field, text, offset: batch.getOffset(row), ...(line && { line }), ...(file && { file }) },
  };
}

export function createInvalidValueError(
  { shown, details }: CellDescription,
  expected: string,
  option = 'onInvalid',
  hint = "Fix the cell, or set onInvalid: 'skip'.",
): TideError {
  return new TideError('INVALID_VALUE', `${shown} is not ${expected}.`, { ...details, option }, { hint });
}
