import { AMBIGUOUS_DATE, DATE_CANDIDATE, isAmbiguousDate } from '../components/ambiguous-dates.ts';
import { compareKeys, getGroupKey } from '../components/keys.ts';
import { toCanonicalDate } from '../core/dates.ts';
import { formatValue, TideError } from '../core/errors.ts';
import type { Scalar } from '../core/schema.ts';
import { parseAmount } from '../core/units.ts';
import { forEachIndex, forEachSlice, SLICE_LENGTH, type Task } from './task.ts';

/** One level of an ordering. `keys` is indexed by row id. */
export interface SortColumn {
  readonly keys: readonly Scalar[];
  readonly desc?: boolean | undefined;
}

/** Excludes words and ISO dates, which need not be parsed as amounts. */
const NUMBER_CANDIDATE = /^(?!\d{4}-\d)\s*(?:[-+−.(\d]|[A-Z]{0,2}\p{Sc})/u;
const FIRST_SURROGATE = 0xd800;

/** Converts a cell to its sort key, so that numbers and dates in strings do not sort as 10, 100, 9. */
export function toSortKey(value: unknown, field: string, skipsInvalid: boolean): Scalar {
  const key = getGroupKey(value) ?? null;
  if (typeof key !== 'string') return key;
  if (!DATE_CANDIDATE.test(key)) return (NUMBER_CANDIDATE.test(key) ? parseAmount(key) : undefined) ?? key;
  const date = toCanonicalDate(key);
  if (date !== undefined || !isAmbiguousDate(key)) return date ?? key;
  if (skipsInvalid) return null;
  const message = `Cannot sort by "${field}": ${formatValue(key)} is not ${AMBIGUOUS_DATE.expected}. Write the year first, or set onInvalid: 'skip' to put such rows last.`;
  throw new TideError('INVALID_VALUE', message, { field, text: key, option: 'onInvalid' });
}

/** Orders two rows, with ties broken by id. `desc` applies within each type, so strings and nulls follow numbers. */
export function compareRows(columns: readonly SortColumn[], leftId: number, rightId: number): number {
  for (const { keys, desc } of columns) {
    const left = keys[leftId] as Scalar;
    const right = keys[rightId] as Scalar;
    if (left === right) continue;
    return desc && typeof left === typeof right ? compareKeys(right, left) : compareKeys(left, right);
  }
  return leftId - rightId;
}

/** Returns `count` consecutive ids. */
export function createIds(count: number, firstId = 0): Int32Array {
  const ids = new Int32Array(count);
  for (let index = 0; index < count; index++) ids[index] = firstId + index;
  return ids;
}

/** Returns the first `limit` of `ids` in the order of `columns`. With a low limit it selects instead of sorting. */
export function* sortIds(
  ids: Int32Array,
  columns: readonly SortColumn[],
  limit = Infinity,
): Task<Int32Array> {
  if (columns.length === 0 || ids.length < 2) return ids.slice(0, limit);
  const bufferLength = 2 * limit + 256;
  if (ids.length <= bufferLength) return takeIds(yield* mergeSort(ids, columns), limit);

  // Rows often arrive in the reverse of the order, as for the latest by time. Then every one would be a candidate.
  const scanIds = compareRows(columns, ids[0]!, ids[ids.length - 1]!) > 0 ? ids.toReversed() : ids;
  // The buffer holds the best `limit` rows so far, then the candidates that sort before the last of those.
  const buffer = scanIds.slice(0, bufferLength);
  let length = bufferLength;
  for (let index = bufferLength; index < ids.length; index++) {
    if (length === bufferLength) {
      buffer.set(yield* mergeSort(buffer, columns));
      length = limit;
    }
    if (compareRows(columns, scanIds[index]!, buffer[limit - 1]!) < 0) buffer[length++] = scanIds[index]!;
    if (index % SLICE_LENGTH === 0) yield;
  }
  return takeIds(yield* mergeSort(buffer.subarray(0, length), columns), limit);
}

/** Returns the first `count` ids, without a copy. */
export function takeIds(ids: Int32Array, count: number): Int32Array {
  return count < ids.length ? ids.subarray(0, count) : ids;
}

/** Keys such as ids and times often arrive in order. */
function isIncreasing(keys: Float64Array): boolean {
  let index = 1;
  while (index < keys.length && keys[index - 1]! < keys[index]!) index++;
  return index === keys.length;
}

/** A bottom-up merge sort. It compares abbreviated keys, which are contiguous in memory, and the rows only on a tie. */
function* mergeSort(unsortedIds: Int32Array, columns: readonly SortColumn[]): Task<Int32Array> {
  const { length } = unsortedIds;
  if (length <= 64) return unsortedIds.toSorted((left, right) => compareRows(columns, left, right));
  let source = { ids: unsortedIds.slice(), keys: yield* abbreviateKeys(unsortedIds, columns[0]!) };
  if (isIncreasing(source.keys)) return source.ids;
  let target: typeof source = { ids: new Int32Array(length), keys: new Float64Array(length) };
  for (let width = 1; width < length; width *= 2, [source, target] = [target, source]) {
    const cursor = { left: 0, leftEnd: 0, right: 0, rightEnd: 0 };
    yield* forEachSlice(length, (start, end) => {
      const { ids, keys } = source;
      const { ids: targetIds, keys: targetKeys } = target;
      let { left, leftEnd, right, rightEnd } = cursor;
      for (let index = start; index < end; index++) {
        if (index === rightEnd) {
          left = index;
          right = leftEnd = Math.min(index + width, length);
          rightEnd = Math.min(leftEnd + width, length);
        }
        const takesLeft =
          right === rightEnd ||
          (left < leftEnd &&
            (keys[left] === keys[right]
              ? compareRows(columns, ids[left]!, ids[right]!) < 0
              : keys[left]! < keys[right]!));
        const sourceIndex = takesLeft ? left++ : right++;
        targetIds[index] = ids[sourceIndex]!;
        targetKeys[index] = keys[sourceIndex]!;
      }
      Object.assign(cursor, { left, leftEnd, right, rightEnd });
    });
  }
  return source.ids;
}

/**
 * Returns a number for each row, such that a row with a lower number sorts first. A numeric key is its own number.
 * If most keys are strings, the first characters after their common prefix are packed into one.
 */
function* abbreviateKeys(ids: Int32Array, { keys, desc }: SortColumn): Task<Float64Array> {
  let firstString: string | undefined;
  let [stringCount, prefixLength, minCode, maxCode] = [0, Infinity, FIRST_SURROGATE, 0];
  function includeSuffix(key: string): void {
    for (let position = prefixLength; position < key.length; position++) {
      minCode = Math.min(minCode, key.charCodeAt(position));
      maxCode = Math.max(maxCode, key.charCodeAt(position));
    }
  }
  yield* forEachIndex(ids.length, (index) => {
    const key = keys[ids[index]!];
    if (typeof key !== 'string') return;
    stringCount++;
    firstString ??= key;
    let position = 0;
    while (position < prefixLength && key.charCodeAt(position) === firstString.charCodeAt(position))
      position++;
    prefixLength = position;
    includeSuffix(key);
  });
  // The characters that were skipped while the prefix was longer are all in the first string.
  includeSuffix(firstString ?? '');
  const packedType = stringCount * 2 > ids.length ? 'string' : 'number';
  const radix = Math.max(maxCode - minCode + 2, 2);
  // From the first surrogate on, the order of code units differs from the order of code points.
  const digitCount = maxCode < FIRST_SURROGATE ? Math.floor(52 / Math.log2(radix)) : 0;

  function abbreviateKey(key: Scalar): number {
    if (typeof key !== packedType) return key === null || typeof key === 'string' ? Infinity : -Infinity;
    let packed = typeof key === 'number' ? key : 0;
    for (
      let position = prefixLength;
      typeof key === 'string' && position < prefixLength + digitCount;
      position++
    )
      packed = packed * radix + (position < key.length ? key.charCodeAt(position) - minCode + 1 : 0);
    return desc ? -packed : packed;
  }
  const abbreviations = new Float64Array(ids.length);
  yield* forEachIndex(
    ids.length,
    (index) => void (abbreviations[index] = abbreviateKey(keys[ids[index]!] as Scalar)),
  );
  return abbreviations;
}
