import { toCanonicalDate } from '../core/dates.ts';
import { parseNumber } from '../core/numbers.ts';
import type { Scalar } from '../core/schema.ts';
import { hasUnit, parseAmount } from '../core/units.ts';
import { AMBIGUOUS_DATE, isAmbiguousDate, tryParseDate } from './ambiguous-dates.ts';
import { ConversionFailure, EXPECTED_DATE, EXPECTED_NUMBER, toBoolean, toNumber } from './coercion.ts';
import { isNearUnixEpoch } from './epoch.ts';
import { compareStrings } from './keys.ts';
import { getEnclosingPeriods, parsePeriod } from './periods.ts';
import type { TimeZone } from './time-zone.ts';

/** A string such as `2026` or `2026-03`, which sorts correctly among dates that begin with the year. */
export const DATE_PREFIX = /^\d{4}(?:-|$)/;

function toInstant(key: Scalar, zone: TimeZone): number | undefined {
  if (typeof key === 'number') return isNearUnixEpoch(key) ? undefined : key;
  const date = typeof key === 'string' ? tryParseDate(key) : undefined;
  return date && (date.zoned ? date.time : zone.toInstant(date.time));
}

/**
 * If `literal` is a day, month or year, returns a function that gives -1, 0 or 1 for a date before, in or after that
 * period, and undefined for any other key.
 */
export function createPeriodComparator(
  literal: Scalar,
  zone: TimeZone,
): ((key: Scalar) => number | undefined) | undefined {
  const [start, end] = parsePeriod(literal)?.map((wallTime) => zone.toInstant(wallTime)) ?? [];
  if (start === undefined) return undefined;
  const isNumeric = typeof toNumber(literal) === 'number';
  return (key) => {
    const instant = isNumeric && typeof key === 'number' ? undefined : toInstant(key, zone);
    return instant === undefined ? undefined : instant < start ? -1 : +(instant >= end!);
  };
}

/** Compares two strings that are not both numbers or both dates. */
function compareMixedStrings(
  left: string,
  right: string,
  isLeftDate: boolean,
  isRightDate: boolean,
): number | ConversionFailure {
  if (!isLeftDate && isAmbiguousDate(left)) return AMBIGUOUS_DATE;
  if (!isRightDate && isAmbiguousDate(right))
    return new ConversionFailure(`comparable with ${JSON.stringify(right)}, which is an ambiguous date`);
  if (isRightDate)
    return DATE_PREFIX.test(left) ? compareStrings(left, toCanonicalDate(right) ?? right) : EXPECTED_DATE;
  if (isLeftDate && DATE_PREFIX.test(right)) return compareStrings(toCanonicalDate(left) ?? left, right);
  const difference =
    hasUnit(left) || hasUnit(right) ? (parseAmount(left) ?? NaN) - (parseAmount(right) ?? NaN) : NaN;
  return Number.isNaN(difference) ? compareStrings(left, right) : difference;
}

/**
 * Compares two keys as numbers if both are numeric, else as dates, else as strings. Returns NaN if either is null.
 * Fails for a number or a boolean against another type, for a word against a date, and for an ambiguous date.
 */
export function compareValues(left: Scalar, right: Scalar, zone: TimeZone): number | ConversionFailure {
  if (left === null || right === null) return NaN;
  const [leftNumber, rightNumber] = [toNumber(left), toNumber(right)];
  if (typeof leftNumber === 'number' && typeof rightNumber === 'number') return leftNumber - rightNumber;
  const [leftTime, rightTime] = [toInstant(left, zone), toInstant(right, zone)];
  if (leftTime !== undefined && rightTime !== undefined) return leftTime - rightTime;
  const hasNumberOrDate =
    typeof leftNumber === 'number' ||
    typeof rightNumber === 'number' ||
    (leftTime ?? rightTime) !== undefined;
  if (hasNumberOrDate && (leftNumber === null || rightNumber === null)) return NaN;
  if (typeof left === 'string' && typeof right === 'string')
    return compareMixedStrings(left, right, leftTime !== undefined, rightTime !== undefined);
  return typeof right === 'number' && typeof leftNumber !== 'number'
    ? EXPECTED_NUMBER
    : new ConversionFailure(`comparable with ${JSON.stringify(right)}`);
}

/**
 * Returns a test for equality with any of `keys`. A number equals its numeric string, a boolean its name, and a
 * date the same date in any format. Two strings are never compared as numbers: `"007"` and `"7"` differ.
 *
 * @param matchesPeriods A day, month or year among `keys` equals every date in it.
 */
export function createMembershipTest(
  keys: readonly Scalar[],
  zone: TimeZone,
  matchesPeriods = true,
): (key: Scalar) => boolean {
  const exactKeys = new Set(keys.map((key) => (typeof key === 'string' ? key.normalize() : key)));
  const strings = keys.filter((key) => typeof key === 'string');
  const parsedKeys = new Set<unknown>(strings.flatMap((key) => parseAmount(key) ?? toBoolean(key) ?? []));
  const instants = new Set(strings.flatMap((key) => toInstant(key, zone) ?? []));
  const periods = matchesPeriods ? strings.map(parsePeriod).filter((period) => period !== undefined) : [];
  const periodIds = new Set(periods.map(String));
  const hasNonStrings = strings.length < keys.length;
  function isInPeriod(key: Scalar): boolean {
    const instant = toInstant(key, zone);
    if (instant === undefined) return false;
    const [day, month, year] = getEnclosingPeriods(zone.toWallTime(instant)).map((period) =>
      periodIds.has(String(period)),
    );
    // A number is compared with a year as with any numeric string.
    return day! || month! || (year! && typeof key !== 'number');
  }
  return (key) => {
    if (exactKeys.has(key)) return true;
    if (instants.size > 0 && instants.has(toInstant(key, zone)!)) return true;
    if (periodIds.size > 0 && isInPeriod(key)) return true;
    if (typeof key !== 'string') return parsedKeys.has(key);
    const parsed = hasNonStrings ? (parseNumber(key) ?? toBoolean(key)) : undefined;
    return parsed !== undefined && exactKeys.has(parsed);
  };
}
