import { assertValid } from '../columnar/errors.ts';

const OUT_OF_RANGE = 'a level or a dictionary index is out of range';

/**
 * Unpacks `output[start, end)` from little-endian groups of `bitWidth` bits at byte `position`.
 * @returns A negative number if a value is above `maxValue`.
 */
function unpackBits(
  view: DataView,
  position: number,
  bitWidth: number,
  output: Int32Array,
  start: number,
  end: number,
  maxValue: number,
): number {
  const mask = bitWidth === 32 ? -1 : (1 << bitWidth) - 1;
  // One 32-bit load contains a value of up to 25 bits at any bit offset, if four bytes remain.
  const loadableCount = bitWidth > 25 ? 0 : ((view.byteLength - position - 4) * 8) / bitWidth;
  const fastEnd = Math.min(end, start + loadableCount) | 0;
  let bit = 0;
  let signBits = 0;
  let index = start | 0;
  for (; index < fastEnd; index++, bit = (bit + bitWidth) | 0) {
    const value = (view.getInt32((position + (bit >> 3)) | 0, true) >> (bit & 7)) & mask;
    output[index] = value;
    signBits |= maxValue - value;
  }
  for (; index < end; index++) {
    let value = 0;
    for (let shift = 0; shift < bitWidth; shift++, bit++)
      value |= ((view.getUint8(position + (bit >> 3)) >> (bit & 7)) & 1) << shift;
    output[index] = value;
    signBits |= value | (maxValue - value);
  }
  return signBits;
}

/**
 * Decodes `count` values of Parquet's RLE/bit-packing hybrid, each of which must be at most `maxValue`. Unlike the
 * decoder of hyparquet, it fills a typed array, and a corrupt run length cannot make it loop beyond `count`.
 * @returns The values, or one number if they are a single run, as the levels of a column without nulls are.
 */
export function decodeHybrid(
  bytes: Uint8Array,
  bitWidth: number,
  count: number,
  maxValue: number,
): Int32Array | number {
  assertValid(bitWidth <= 32, `the bit width ${bitWidth} is invalid`);
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  let output: Int32Array | undefined;
  for (let position = 0, index = 0; index < count;) {
    let header = 0;
    for (let shift = 0, byte = 0x80; byte >= 0x80; shift += 7) {
      assertValid(position < bytes.length && shift < 35, 'an RLE run is truncated');
      header += ((byte = bytes[position++]!) & 0x7f) * 2 ** shift;
    }
    const isPacked = header % 2 === 1;
    const runLength = isPacked ? (header - 1) * 4 : header / 2;
    const end = Math.min(index + runLength, count);
    const byteLength = Math.ceil(((isPacked ? end - index : 1) * bitWidth) / 8);
    assertValid(position + byteLength <= bytes.length, 'an RLE run is truncated');
    if (isPacked) {
      output ??= new Int32Array(count);
      assertValid(unpackBits(view, position | 0, bitWidth, output, index, end, maxValue) >= 0, OUT_OF_RANGE);
    } else {
      let value = 0;
      for (let byte = 0; byte < byteLength; byte++) value += bytes[position + byte]! * 256 ** byte;
      assertValid(value <= maxValue || end === index, OUT_OF_RANGE);
      if (end - index === count) return value;
      (output ??= new Int32Array(count)).fill(value, index, end);
    }
    position += byteLength;
    index = end;
  }
  return output ?? 0;
}

/** Returns the result of `decodeHybrid` as an array. */
export function expandRun(values: Int32Array | number, count: number): Int32Array {
  return typeof values === 'number' ? new Int32Array(count).fill(values) : values;
}
