import type { Scalar } from '../core/schema.ts';

export const EXPECTED_KEY = 'a string, a number, a boolean or a date';

/** A string without such a character is already in NFC, and the test is several times faster than `normalize`. */
const COMPOSABLE = /[\u0300-\uffff]/;

type TemporalType = 'Instant' | 'ZonedDateTime' | 'PlainDate' | 'PlainDateTime' | 'PlainYearMonth';
/** A `Date` or a `Temporal` date. It is structural, so that it needs no `Temporal` typings and fits a polyfill. */
export type DateValue = Date | { readonly [Symbol.toStringTag]: `Temporal.${TemporalType}` };

/** Returns the ISO 8601 string of a `DateValue`, in UTC if it is an instant, or undefined for any other value. */
export function formatDateValue(value: unknown): string | undefined {
  if (value instanceof Date) return value.toJSON() ?? undefined;
  switch ((value as { [Symbol.toStringTag]?: string } | null | undefined)?.[Symbol.toStringTag]) {
    case 'Temporal.Instant':
    case 'Temporal.ZonedDateTime':
      return new Date((value as Temporal.Instant).epochMilliseconds).toJSON();
    case 'Temporal.PlainDate':
    case 'Temporal.PlainDateTime':
      return (value as Temporal.PlainDate).withCalendar('iso8601').toString();
    case 'Temporal.PlainYearMonth':
      return (value as Temporal.PlainYearMonth).toString();
    default:
      return undefined;
  }
}

/** Normalizes a value so that equal keys are `===`. Returns undefined for a value that cannot be a key. */
export function getGroupKey(value: unknown): Scalar | undefined {
  switch (typeof value) {
    case 'string':
      return COMPOSABLE.test(value) ? value.normalize() : value;
    case 'number':
      // Adding 0 turns -0 into 0.
      return Number.isNaN(value) ? null : Number.isFinite(value) ? value + 0 : undefined;
    case 'boolean':
      return value;
    case 'bigint':
      return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
    default:
      if (value == null) return null;
      return formatDateValue(value);
  }
}

/** The length of the longest `String(number)`, such as `-0.0000012345678901234567`. */
const MAX_NUMBER_LENGTH = 25;

/**
 * Returns the number or boolean that a string represents exactly, or else the key itself. The two are one key,
 * because one file reads 10001 as a number and another, which also has 00501, reads it as a string.
 */
export function getCanonicalKey(key: Scalar): Scalar {
  if (typeof key !== 'string') return key;
  if (key === 'true' || key === 'false') return key === 'true';
  const number = key.length <= MAX_NUMBER_LENGTH && key.charCodeAt(0) <= 57 ? Number(key) : NaN;
  return Number.isFinite(number) && String(number) === key ? number : key;
}

/** Surrogates encode code points above every other code unit, but their values are below U+E000 to U+FFFF. */
const toCodePointOrder = (unit: number): number => (unit >= 0xe000 ? unit - 0x800 : unit + 0x2000);

/** Compares by code point. */
export function compareStrings(left: string, right: string): number {
  const commonLength = Math.min(left.length, right.length);
  for (let index = 0; index < commonLength; index++) {
    const leftUnit = left.charCodeAt(index);
    const rightUnit = right.charCodeAt(index);
    if (leftUnit === rightUnit) continue;
    return leftUnit >= 0xd800 && rightUnit >= 0xd800
      ? toCodePointOrder(leftUnit) - toCodePointOrder(rightUnit)
      : leftUnit - rightUnit;
  }
  return left.length - right.length;
}

const getTypeRank = (key: Scalar): number =>
  typeof key === 'boolean' ? 0 : typeof key === 'number' ? 1 : typeof key === 'string' ? 2 : 3;

/** Orders booleans, then numbers, then strings by code point, then null. */
export function compareKeys(left: Scalar, right: Scalar): number {
  if (typeof left === 'string' && typeof right === 'string') return compareStrings(left, right);
  if (typeof left === 'number' && typeof right === 'number') return left - right;
  return getTypeRank(left) - getTypeRank(right) || Number(left) - Number(right);
}
