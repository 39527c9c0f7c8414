/** Deeper values are hashed by their type only, which also ends a cycle. */
const MAX_DEPTH = 4;
const float = /* @__PURE__ */ new Float64Array(1);
const floatWords = /* @__PURE__ */ new Int32Array(float.buffer);

function mixHash(hash: number, value: number): number {
  const mixed = Math.imul(hash ^ value, 0x9e3779b1);
  return (mixed ^ (mixed >>> 15)) + 1;
}

/** Values with the same JSON have the same hash, so rows that were saved as JSON and loaded again still match. */
function hashValue(value: unknown, depth: number): number {
  let hash = 0;
  if (typeof value === 'string') {
    for (let index = 0; index < value.length; index++) hash = mixHash(hash, value.charCodeAt(index));
    return mixHash(hash, 1);
  }
  if (typeof value === 'number') {
    float[0] = value + 0;
    return Number.isFinite(value) ? mixHash(mixHash(2, floatWords[0]!), floatWords[1]!) : 0;
  }
  if (typeof value === 'boolean' || typeof value === 'bigint')
    return mixHash(3, hashValue(String(value), depth));
  if (typeof value !== 'object' || value === null || depth === MAX_DEPTH) return 0;
  if (value instanceof Date) return hashValue(value.toJSON(), depth);
  for (const key in value) {
    const fieldHash = hashValue((value as Record<string, unknown>)[key], depth + 1);
    // A sum does not depend on the order of the keys. A null field is the same as a missing one.
    if (fieldHash !== 0) hash = (hash + mixHash(hashValue(key, depth), fieldHash)) | 0;
  }
  return mixHash(4, hash);
}

/**
 * Returns a function that hashes `rows` up to and including an offset, reading each row only once. The offset must
 * not decrease. The hash is part of a saved state, so its definition never changes.
 */
export function createFingerprinter(rows: readonly unknown[]): (lastOffset: number) => number {
  let [hash, offset] = [0, 0];
  return (lastOffset) => {
    for (; offset <= lastOffset && offset < rows.length; offset++)
      hash = mixHash(hash, hashValue(rows[offset], 0)) | 0;
    return hash;
  };
}
