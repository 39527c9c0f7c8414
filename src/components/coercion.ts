import { estimateByteLength, OBJECT_BYTES } from '../core/byte-length.ts';
import { getCell, isEncoded, type Column } from '../core/columns.ts';
import { parseNumber } from '../core/numbers.ts';
import type { Scalar } from '../core/schema.ts';
import type { CellReporter } from './cell-errors.ts';
import { EXPECTED_KEY, getGroupKey } from './keys.ts';

/** The result of a conversion for a value that it cannot use. */
export class ConversionFailure {
  readonly expected: string;

  constructor(expected: string) {
    this.expected = expected;
  }
}

export const EXPECTED_NUMBER = new ConversionFailure('a number');
export const EXPECTED_DATE = new ConversionFailure('a date');
const INVALID_KEY = new ConversionFailure(EXPECTED_KEY);

/** A mixed column with more distinct strings than this rarely repeats them, so further results are not cached. */
const MAX_CACHED_STRINGS = 4096;

/** Converts a key for a numeric operator. */
export function toNumber(key: Scalar): number | null | ConversionFailure {
  if (typeof key === 'number' || key === null) return key;
  const number = typeof key === 'string' ? parseNumber(key) : undefined;
  return number === undefined ? EXPECTED_NUMBER : number;
}

/** Converts a boolean, or `true` or `false` in any letter case. */
export function toBoolean(key: Scalar): boolean | undefined {
  if (typeof key !== 'string') return typeof key === 'boolean' ? key : undefined;
  return /^true$/i.test(key) ? true : /^false$/i.test(key) ? false : undefined;
}

export type CellMapper<Result> = (batch: CellReporter, column: Column) => Result[];

/**
 * Returns a function that applies the pure function `convert` to each cell of a column. An encoded column is
 * converted once per dictionary entry, and a mixed column once per distinct string. A cell that fails is reported
 * under `field`, and gets the result for null.
 */
export function createCellMapper<Result>(
  field: string,
  convert: (cell: unknown) => Result | ConversionFailure,
): CellMapper<Result> {
  type Converted = Result | ConversionFailure;
  const resultsByString = new Map<string, Converted>();
  let dictionary: readonly unknown[] | undefined;
  let resultsByCode: (Converted | undefined)[] = [];
  let reservedCodeCount = 0;

  function reserveCodes(batch: CellReporter, count: number): boolean {
    if (count > reservedCodeCount && batch.reserveCache(16 * (count - reservedCodeCount)))
      reservedCodeCount = count;
    return count <= reservedCodeCount;
  }

  function convertString(batch: CellReporter, cell: string): Converted {
    let result = resultsByString.get(cell);
    if (result === undefined) {
      result = convert(cell);
      if (
        resultsByString.size < MAX_CACHED_STRINGS &&
        batch.reserveCache(OBJECT_BYTES + estimateByteLength(cell))
      )
        resultsByString.set(cell, result);
    }
    return result;
  }

  return (batch, column) => {
    const { rowCount } = batch;
    const results = new Array<Converted>(rowCount);
    if (isEncoded(column) && reserveCodes(batch, column.dictionary.length)) {
      if (column.dictionary !== dictionary) [dictionary, resultsByCode] = [column.dictionary, []];
      while (resultsByCode.length < dictionary.length) resultsByCode.push(undefined);
      const { codes } = column;
      for (let row = 0; row < rowCount; row++) {
        const code = codes[row]!;
        const cached = resultsByCode[code];
        results[row] = cached === undefined ? (resultsByCode[code] = convert(dictionary[code])) : cached;
      }
    } else {
      for (let row = 0; row < rowCount; row++) {
        const cell = getCell(column, row);
        results[row] = typeof cell === 'string' ? convertString(batch, cell) : convert(cell);
      }
    }
    for (let row = 0; row < rowCount; row++) {
      const result = results[row];
      if (typeof result !== 'object' || !(result instanceof ConversionFailure)) continue;
      batch.reportInvalid(field, row, getCell(column, row), result.expected);
      results[row] = convert(null);
    }
    return results as Result[];
  };
}

/** As `createCellMapper`, with each cell normalized to a group key first. */
export function createKeyMapper<Result>(
  field: string,
  convert: (key: Scalar) => Result | ConversionFailure,
): CellMapper<Result> {
  return createCellMapper(field, (cell) => {
    const key = getGroupKey(cell);
    return key === undefined ? INVALID_KEY : convert(key);
  });
}

/** Converts a computed number for a result row: NaN and infinities, as after a division by zero, are null. */
export function toFiniteOrNull(value: number): number | null {
  return Number.isFinite(value) ? value + 0 : null;
}
