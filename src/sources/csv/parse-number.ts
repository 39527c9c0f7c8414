import type { DecimalSeparator } from '../../core/numbers.ts';
import { isBlank, type Records } from './records.ts';

const NO_SEPARATOR = -1;
const COMMA = 44;
const MINUS = 45;
const POINT = 46;
const ZERO = 48;

/** The powers of ten that a double represents exactly. One division by any of them is correctly rounded. */
const POWERS = /* @__PURE__ */ Float64Array.from({ length: 23 }, (_, power) => Number(`1e${power}`));

/** Returns the byte of a decimal separator. While it is unknown, only integers are parsed from bytes. */
export function getSeparatorByte(decimal: DecimalSeparator | null | undefined): number {
  return decimal?.charCodeAt(0) ?? NO_SEPARATOR;
}

/** Returns the rounding error of `a * b`, by Dekker's algorithm. */
function getProductError(a: number, b: number): number {
  const aHigh = a * 134_217_729 - (a * 134_217_729 - a);
  const bHigh = b * 134_217_729 - (b * 134_217_729 - b);
  return aHigh * bHigh - a * b + aHigh * (b - bHigh) + (a - aHigh) * bHigh + (a - aHigh) * (b - bHigh);
}

/**
 * Computes `(head * shift + tail) / divisor` in double-double precision. Returns NaN if the result is too close to
 * the midpoint of two doubles to round with certainty.
 */
function divideExtended(head: number, shift: number, tail: number, divisor: number): number {
  const high = head * shift;
  const low = getProductError(head, shift) + tail;
  const quotient = high / divisor;
  const remainder = (high - quotient * divisor - getProductError(quotient, divisor) + low) / divisor;
  const errorBound = quotient * 1e-25;
  const value = quotient + (remainder + errorBound);
  return value === quotient + (remainder - errorBound) ? value : NaN;
}

/** Parses up to 19 digits, of which up to 15 form the integer part, optionally grouped in threes. Otherwise NaN. */
function parseUnsignedNumber(
  bytes: Uint8Array,
  start: number,
  end: number,
  decimalByte: number,
  groupByte: number,
): number {
  let head = 0;
  let tail = 0;
  let tailDigits = 0;
  let point = end;
  let groupPosition = -1;
  for (let position = start; position < end; position++) {
    const byte = bytes[position]!;
    if ((byte - ZERO) >>> 0 <= 9) {
      if (head < 1e14) head = head * 10 + (byte - ZERO);
      else if (tailDigits++ < 4) tail = tail * 10 + (byte - ZERO);
    } else if (point < end || position === start) return NaN;
    else if (byte === decimalByte) point = position;
    else if (
      byte === groupByte &&
      (groupPosition < 0 ? position - start <= 3 : position - groupPosition === 4)
    )
      groupPosition = position;
    else return NaN;
  }
  const scale = Math.max(end - point - 1, 0);
  if (
    point <= start ||
    (bytes[start] === ZERO && point - start > 1) ||
    (groupPosition >= 0 && point - groupPosition !== 4)
  )
    return NaN;
  if (scale > 22 || tailDigits > Math.min(scale, 4)) return NaN;
  return tailDigits === 0
    ? head / POWERS[scale]!
    : divideExtended(head, POWERS[tailDigits]!, tail, POWERS[scale]!);
}

/**
 * Parses a cell to the same value as `Number` would, without creating a string. Returns NaN for a rare format and
 * for a leading zero.
 */
export function parseNumberCell(
  records: Records,
  row: number,
  column: number,
  decimalByte: number,
  hasThousands: boolean,
): number {
  const { bytes } = records.buffer;
  const cell = records.rowStarts[row]! + column;
  let from = records.bounds[cell]! + 1;
  let to = records.bounds[cell + 1]!;
  while (from < to && isBlank(bytes[from])) from++;
  while (from < to && isBlank(bytes[to - 1])) to--;
  if (bytes[from] === records.quote && bytes[to - 1] === records.quote) {
    from++;
    to--;
  }
  const groupByte = !hasThousands
    ? NO_SEPARATOR
    : decimalByte === POINT
      ? COMMA
      : decimalByte === COMMA
        ? POINT
        : NO_SEPARATOR;
  const isNegative = bytes[from] === MINUS;
  return (
    parseUnsignedNumber(bytes, isNegative ? from + 1 : from, to, decimalByte, groupByte) *
    (isNegative ? -1 : 1)
  );
}
