import { ensureCapacity } from '../core/typed-arrays.ts';

/** Beyond this size a `Map` of strings misses the CPU cache several times per lookup, and blocks while it rehashes. */
const MAX_MAP_SIZE = 1 << 16;
/** Random, so that input cannot be prepared to collide. */
const HASH_SEED = /* @__PURE__ */ (() => (Math.random() * 2 ** 32) | 0)();

function hashString(key: string): number {
  let hash = HASH_SEED;
  for (let index = 0; index < key.length; index++) {
    hash = Math.imul(hash ^ key.charCodeAt(index), 0x9e3779b1);
    hash ^= hash >>> 15;
  }
  return hash;
}

/** A map from keys to ids. Once it is large, its strings move to an open-addressed table that stores their hashes. */
export class IdMap {
  #map = new Map<unknown, number>();
  #strings: string[] = [];
  #stringIds = new Int32Array(0);
  /** Pairs of a hash and one more than an index of `strings`. At most half full, and empty while the map is small. */
  #slots = new Int32Array(0);

  /** An insertion follows a failed lookup of the same key, whose hash is reused. */
  #lastKey = '';
  #lastHash = hashString('');

  get size(): number {
    return this.#map.size + this.#strings.length;
  }

  get(key: unknown): number | undefined {
    if (this.#slots.length === 0 || typeof key !== 'string') return this.#map.get(key);
    const slots = this.#slots;
    const strings = this.#strings;
    const hash = (this.#lastHash = hashString((this.#lastKey = key)));
    const mask = slots.length - 2;
    for (let slot = (hash << 1) & mask; slots[slot + 1] !== 0; slot = (slot + 2) & mask) {
      const index = slots[slot + 1]! - 1;
      if (slots[slot] === hash && strings[index] === key) return this.#stringIds[index];
    }
    return undefined;
  }

  /** `key` must be absent. */
  set(key: unknown, id: number): void {
    if (this.#slots.length > 0 && typeof key === 'string') {
      const count = this.#strings.push(key);
      (this.#stringIds = ensureCapacity(this.#stringIds, count))[count - 1] = id;
      if (4 * count > this.#slots.length) this.#growSlots();
      return this.#insertSlot(key === this.#lastKey ? this.#lastHash : hashString(key), count);
    }
    this.#map.set(key, id);
    if (this.#slots.length > 0 || this.#map.size < MAX_MAP_SIZE) return;
    const entries = this.#map;
    [this.#map, this.#slots] = [new Map(), new Int32Array(8 * MAX_MAP_SIZE)];
    for (const [entryKey, entryId] of entries) this.set(entryKey, entryId);
  }

  clear(): void {
    [this.#map, this.#strings, this.#stringIds, this.#slots] = [
      new Map(),
      [],
      new Int32Array(0),
      new Int32Array(0),
    ];
  }

  *[Symbol.iterator](): Iterator<[key: unknown, id: number]> {
    yield* this.#map;
    for (const [index, key] of this.#strings.entries()) yield [key, this.#stringIds[index]!];
  }

  #insertSlot(hash: number, position: number): void {
    const slots = this.#slots;
    const mask = slots.length - 2;
    let slot = (hash << 1) & mask;
    while (slots[slot + 1] !== 0) slot = (slot + 2) & mask;
    slots[slot] = hash;
    slots[slot + 1] = position;
  }

  #growSlots(): void {
    const slots = this.#slots;
    this.#slots = new Int32Array(2 * slots.length);
    for (let slot = 0; slot < slots.length; slot += 2)
      if (slots[slot + 1] !== 0) this.#insertSlot(slots[slot]!, slots[slot + 1]!);
  }
}
