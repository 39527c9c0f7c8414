import { isDateInSomeOrder } from '../../core/dates.ts';
import { isNullToken, normalizeNumber } from '../../core/numbers.ts';
import type { SourceLocation } from '../../core/record-batch.ts';
import { splitUnit } from '../../core/units.ts';

/** Consecutive non-blank rows of a CSV file or a worksheet. Header and total detection work on this view. */
export interface CellRows {
  readonly count: number;
  getWidth(row: number): number;
  /** Returns the trimmed content of a cell. A column beyond the width of the row is empty. */
  getCell(row: number, column: number): string;
  getLocation(row: number): SourceLocation;
  /** Returns whether a blank line separates `row` from the next row. */
  hasGapAfter(row: number): boolean;
}

export type CellKind = 'empty' | 'text' | 'year' | 'number' | 'date';

export const isValue = (kind: CellKind): boolean => kind !== 'empty' && kind !== 'text';

export function classifyCell(cell: string): CellKind {
  if (/^\d+(?:\.\d+)?$/.test(cell))
    return cell.length === 4 && /^(?:1[89]|20)\d\d/.test(cell) ? 'year' : 'number';
  if (!/\d/.test(cell)) return isNullToken(cell) ? 'empty' : 'text';
  const [amount] = splitUnit(cell);
  if (!/^[a-z]/i.test(amount) && (normalizeNumber(amount, '.') ?? normalizeNumber(amount, ',')) !== undefined)
    return 'number';
  return /\d\D+\d/.test(cell) && isDateInSomeOrder(cell) ? 'date' : 'text';
}

export function getCells(rows: CellRows, row: number): string[] {
  const cells: string[] = [];
  for (let column = 0; column < rows.getWidth(row); column++) cells.push(rows.getCell(row, column));
  return cells;
}

/** Returns the number of cells in `row`, up to the last one that is not empty. */
export function getFilledWidth(rows: CellRows, row: number): number {
  let width = rows.getWidth(row);
  while (width > 0 && rows.getCell(row, width - 1) === '') width--;
  return width;
}
