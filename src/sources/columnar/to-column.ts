import { BOOLEAN_DICTIONARY, type Column } from '../../core/columns.ts';
import { widenFloat32 } from './float32.ts';
import { MAX_TIME, MIN_TIME, type NumericScale, type ValueType } from './value-types.ts';

const WORD = 2 ** 32;

/** Reads each integer as two 32-bit words, which allocates no BigInt. The floor division is exact. */
function readInt64(stored: BigInt64Array | BigUint64Array, unitsPerMs: number, values: Float64Array): void {
  const { length } = stored;
  const words = new Int32Array(stored.buffer, stored.byteOffset, length * 2);
  const isSigned = stored instanceof BigInt64Array;
  for (let row = 0; row < length; row++) {
    const low = words[row << 1]! >>> 0;
    const highBits = words[(row << 1) + 1]!;
    const high = isSigned || highBits >= 0 ? highBits : highBits + WORD;
    if (unitsPerMs === 1) values[row] = high * WORD + low;
    else {
      const quotient = Math.floor(high / unitsPerMs);
      values[row] = quotient * WORD + Math.floor(((high - quotient * unitsPerMs) * WORD + low) / unitsPerMs);
    }
  }
}

/** Returns undefined if a value is outside the range of the column type. */
function toNumericColumn(stored: ArrayLike<unknown>, scale: NumericScale): Column | undefined {
  const { unitsPerMs, multiplier, divisor, format } = scale;
  const { length } = stored;
  const values = new Float64Array(length + 1);
  const isInt64 = stored instanceof BigInt64Array || stored instanceof BigUint64Array;
  if (isInt64) readInt64(stored, unitsPerMs, values);
  else if (stored instanceof Float32Array)
    for (let row = 0; row < length; row++) values[row] = widenFloat32(stored[row]!);
  else values.set(stored as ArrayLike<number>);
  if (multiplier !== 1) for (let row = 0; row < length; row++) values[row]! *= multiplier;
  const max = format ? MAX_TIME : isInt64 ? Number.MAX_SAFE_INTEGER : Number.MAX_VALUE;
  const min = format ? MIN_TIME : -max;
  for (let row = 0; row < length; row++) if (values[row]! < min || values[row]! > max) return undefined;
  if (divisor !== 1) for (let row = 0; row < length; row++) values[row]! /= divisor;
  values[length] = NaN;
  return format ? { type: 'timestamp', values, format } : { type: 'float64', values };
}

/** Converts stored values to a column that has one more row, a null, for `selectRows` to refer to. */
export function toColumn(stored: ArrayLike<unknown>, { toCell, scale }: ValueType): Column {
  const column = scale && ArrayBuffer.isView(stored) && toNumericColumn(stored, scale);
  if (column) return column;
  const cells = new Array<unknown>(stored.length + 1).fill(null);
  for (let row = 0; row < stored.length; row++)
    if (stored[row] != null) cells[row] = toCell(stored[row] as never);
  if (cells.every((cell) => cell === null || Number.isFinite(cell)))
    return { type: 'float64', values: Float64Array.from(cells, (cell) => (cell as number | null) ?? NaN) };
  if (cells.every((cell) => cell === null || typeof cell === 'boolean'))
    return {
      type: 'boolean',
      codes: Int32Array.from(cells, (cell) => (cell === null ? 2 : Number(cell))),
      dictionary: BOOLEAN_DICTIONARY,
    };
  return { type: 'mixed', values: cells };
}

/** Returns the rows of `column` at `indexes`. A mixed column becomes the dictionary of the result. */
export function selectRows(column: Column, indexes: Int32Array, buffer: Float64Array): Column {
  if (column.type === 'mixed') return { type: 'dictionary', codes: indexes, dictionary: column.values };
  if ('codes' in column) return { ...column, codes: indexes.map((index) => column.codes[index]!) };
  const { values } = column;
  for (let row = 0; row < indexes.length; row++) buffer[row] = values[indexes[row]!]!;
  return { ...column, values: buffer };
}
