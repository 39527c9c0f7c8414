/** The approximate size of a small object, and of one entry of a Map or a Set. */
export const OBJECT_BYTES = 48;

/** Deeper values are not counted, which also ends the walk of a cyclic value. */
const MAX_DEPTH = 8;

/** Estimates the memory of a value, with the slot that references it. */
export function estimateByteLength(value: unknown, depth = 0): number {
  if (typeof value === 'string') return 24 + 2 * value.length;
  if (typeof value !== 'object' || value === null) return 16;
  if (ArrayBuffer.isView(value)) return OBJECT_BYTES + value.byteLength;
  let byteLength = OBJECT_BYTES;
  if (depth === MAX_DEPTH) return byteLength;
  if (Array.isArray(value) || value instanceof Map || value instanceof Set)
    for (const child of value) byteLength += estimateByteLength(child, depth + 1);
  else for (const key in value) byteLength += estimateByteLength(value[key as keyof object], depth + 1);
  return byteLength;
}
