const BUCKET_COUNT = 1024;
const MAX_SIZE = 256;

/**
 * Hashes the length and up to three characters of a non-empty string. The two distances count back from its last
 * character, and 0 means none. `| 0` and `Math.imul` let V8 omit its overflow checks.
 */
export function getBucket(value: string, firstDistance: number, secondDistance: number): number {
  const last = (value.length - 1) | 0;
  let hash = (Math.imul(last, 269) + value.charCodeAt(last)) | 0;
  if (firstDistance > 0 && firstDistance <= last)
    hash = (hash + Math.imul(value.charCodeAt((last - firstDistance) | 0), 37)) | 0;
  if (secondDistance > 0 && secondDistance <= last)
    hash = (hash + Math.imul(value.charCodeAt((last - secondDistance) | 0), 727)) | 0;
  return hash & (BUCKET_COUNT - 1);
}

/**
 * The dictionary of a field with few distinct strings. A direct-mapped cache stands in front of its Map: a hit
 * needs no hash of the whole string and no unpredictable walk of a collision chain.
 */
export class StringDictionary {
  readonly entries: unknown[] = [];
  /** The field has too many distinct values, or values that are not strings. */
  isOverflowed = false;
  readonly cachedStrings = new Array<string>(BUCKET_COUNT).fill('');
  readonly cachedCodes = new Int32Array(BUCKET_COUNT);
  /** The positions, as distances from the last character, that were found to distinguish the strings. */
  readonly distances: [first: number, second: number] = [0, 0];
  readonly #codes = new Map<unknown, number>();

  /** Handles a cache miss. Returns -1 once the dictionary has overflowed. */
  getCode(value: unknown): number {
    let code = this.#codes.get(value);
    if (code === undefined) {
      this.isOverflowed = this.entries.length === MAX_SIZE || (value !== null && typeof value !== 'string');
      if (this.isOverflowed) return -1;
      this.#codes.set(value, (code = this.entries.push(value) - 1));
    }
    if (typeof value === 'string' && value !== '') {
      const bucket = getBucket(value, this.distances[0], this.distances[1]);
      if (this.distances[1] === 0) this.#resolveCollision(value, this.cachedStrings[bucket]!);
      this.cachedStrings[bucket] = value;
      this.cachedCodes[bucket] = code;
    }
    return code;
  }

  /** Adds the last position at which two colliding strings differ to the hash. */
  #resolveCollision(value: string, cached: string): void {
    const { distances } = this;
    if (value.length !== cached.length || value === cached) return;
    let distance = 0;
    while (value.at(-1 - distance) === cached.at(-1 - distance)) distance++;
    if (distance !== distances[0]) distances[distances[0] === 0 ? 0 : 1] = distance;
  }
}
