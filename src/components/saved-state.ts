import { formatValue } from '../core/errors.ts';
import type { Scalar } from '../core/schema.ts';
import { getGroupKey } from './keys.ts';

/* Validating readers for the parts of a saved state. The engine wraps what they throw in `INVALID_STATE`. */

/** JSON cannot represent these numbers, so they are saved as strings. */
const SPECIAL_NUMBERS: readonly unknown[] = ['-0', 'NaN', 'Infinity', '-Infinity'];

export function assertState(
  condition: boolean,
  expected = 'a value that is consistent with the rest of the state',
  ...actual: [unknown?]
): asserts condition {
  if (!condition)
    throw new Error(`expected ${expected}${actual.map((value) => `, got ${formatValue(value)}`).join()}`);
}

export function readList(saved: unknown, length?: number): unknown[] {
  assertState(Array.isArray(saved), 'an array', saved);
  if (length !== undefined)
    assertState(saved.length === length, `an array of length ${length}`, saved.length);
  return saved;
}

export function serializeNumbers(numbers: Float64Array): (number | string)[] {
  const saved: (number | string)[] = [];
  for (const number of numbers) {
    saved.push(Object.is(number, -0) ? '-0' : Number.isFinite(number) ? number : String(number));
  }
  return saved;
}

export function readNumbers(saved: unknown, length?: number): number[] {
  return readList(saved, length).map((item) => {
    assertState(typeof item === 'number' || SPECIAL_NUMBERS.includes(item), 'a number', item);
    return Number(item);
  });
}

/** Reads integers in the range [0, limit). */
export function readIndexes(saved: unknown, limit: number, length?: number): number[] {
  const indexes = readNumbers(saved, length);
  const invalid = indexes.find((index) => !(Number.isInteger(index) && index >= 0 && index < limit));
  assertState(invalid === undefined, `an integer in the range [0, ${limit})`, invalid);
  return indexes;
}

export function readKeys(saved: unknown, length?: number): Scalar[] {
  const keys = readList(saved, length);
  for (const key of keys) assertState(key !== undefined && getGroupKey(key) === key, 'a group key', key);
  return keys as Scalar[];
}
