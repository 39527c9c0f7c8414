import type { Records } from './records.ts';

const MINUS = 45;
const ZERO = 48;
const DIVISORS = /* @__PURE__ */ Float64Array.of(1, 10, 100, 1000, -1, -10, -100, -1000);

/** Returns the value of four digits, one in each byte of `word`. */
function parseFourDigits(word: number): number {
  const pairs = (Math.imul(word >>> 8, 10) + word) & 0x00ff00ff;
  return (Math.imul(pairs >>> 16, 100) + (pairs & 0xff)) | 0;
}

/**
 * Fills `numbers`, starting at record `from`, while cells are empty or have at most 8 bytes and 3 decimals. Returns
 * the first record that it did not parse. A cell is read as two words, because a loop over its bytes would
 * mispredict its exit whenever the length changes.
 */
export function fillShortNumbers(
  records: Records,
  column: number,
  decimalByte: number,
  numbers: Float64Array,
  from: number,
): number {
  const { bounds, rowStarts, count } = records;
  const { view } = records.buffer;
  const divisors = DIVISORS;
  for (let index = from | 0; index < count; index++) {
    const boundIndex = (rowStarts[index]! + column) | 0;
    const start = (bounds[boundIndex]! + 1) | 0;
    const end = bounds[(boundIndex + 1) | 0]!;
    if (start >= end) {
      numbers[index] = NaN;
      continue;
    }
    const minus = ((view.getUint8(start) ^ MINUS) - 1) >>> 31;
    const length = (end - start - minus) | 0;
    if ((length - 1) >>> 0 > 7 || end < 8) return index;

    // Digits become bytes from 0 to 9, and the bytes before the number become 0.
    const digitMask = -1 >>> ((32 - (length << 3)) & 31);
    const isLong = (4 - length) >> 31;
    let high = (view.getInt32((end - 8) | 0) ^ 0x30303030) & digitMask & isLong;
    let low = (view.getInt32((end - 4) | 0) ^ 0x30303030) & (digitMask | isLong);
    if ((((high + 0x76767676) | high) & 0x80808080) !== 0) return index;
    const nonDigits = ((low + 0x76767676) | low) & 0x80808080;
    let scale = 0;
    let integerLength = length;
    if (nonDigits !== 0) {
      const shift = (24 - Math.clz32(nonDigits)) | 0;
      if ((nonDigits & (nonDigits - 1)) !== 0 || (((low >>> shift) & 0xff) ^ ZERO) !== decimalByte)
        return index;
      // Shift the digits before the separator over it.
      const before = -1 << shift;
      low = (low & ~before) | (((low >>> 8) | (high << 24)) & before);
      high >>= 8;
      scale = shift >> 3;
      integerLength = (length - scale - 1) | 0;
    }
    if (integerLength === 0 || (view.getUint8((start + minus) | 0) === ZERO && integerLength > 1))
      return index;
    // One division of two exact numbers is correctly rounded.
    numbers[index] =
      ((Math.imul(parseFourDigits(high), 10_000) + parseFourDigits(low)) | 0) /
      divisors[scale | (minus << 2)]!;
  }
  return count;
}
