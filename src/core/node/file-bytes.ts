import { readSync } from 'node:fs';

const SAMPLE_BYTES = 4096;

/** Returns the bytes `[start, end)` of an open file, or fewer if it is shorter. It is meant for small ranges. */
export function readRangeSync(descriptor: number, start: number, end: number): Buffer {
  const buffer = Buffer.allocUnsafe(end - start);
  return buffer.subarray(0, readSync(descriptor, buffer, 0, buffer.length, start));
}

/**
 * Returns the first and the last bytes of the range `[0, end)`. If they are the same after the file has grown, it was
 * appended to, not truncated and rewritten. An edit between them is detected only by a checksum.
 */
export function readPrefixSample(descriptor: number, end: number): Buffer {
  const length = Math.min(SAMPLE_BYTES, end);
  return Buffer.concat([readRangeSync(descriptor, 0, length), readRangeSync(descriptor, end - length, end)]);
}

export const isLineBreak = (byte: number | undefined): boolean => byte === 10 || byte === 13;

/** Returns the position after the last line break before `end`, or undefined if the last `maxBytes` have none. */
export function findLastLineEnd(descriptor: number, end: number, maxBytes = 2 ** 24): number | undefined {
  for (let start = end; start > 0 && end - start < maxBytes;) {
    const bytes = readRangeSync(descriptor, Math.max(start - SAMPLE_BYTES, 0), start);
    start = Math.max(start - SAMPLE_BYTES, 0);
    const index = bytes.findLastIndex(isLineBreak);
    if (index >= 0) return start + index + 1;
  }
  return undefined;
}
