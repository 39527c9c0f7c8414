import { OBJECT_BYTES } from '../core/byte-length.ts';
import type { Scalar } from '../core/schema.ts';
import { NO_ROW } from './relation.ts';

const MAX_LOAD_FACTOR = 0.625;
/** Random, so that input cannot be prepared to collide. */
const HASH_SEED = /* @__PURE__ */ (() => (Math.random() * 2 ** 32) | 0)();

const isInt32 = (key: Scalar): key is number => typeof key === 'number' && (key | 0) === key;

function hashInteger(key: number): number {
  const mixed = Math.imul(key ^ HASH_SEED, 0x9e3779b1);
  const hash = Math.imul(mixed ^ (mixed >>> 15), 0x85ebca6b);
  return hash ^ (hash >>> 16);
}

/**
 * The row id of each key. Integers are in a hash table with linear probing, where a lookup misses the processor's
 * cache once instead of several times, and an entry takes half the memory.
 */
export class RowKeyMap {
  /** Pairs of a key and its id. An empty slot has the id `NO_ROW`. */
  #slots = new Int32Array(32);
  #integerCount = 0;
  readonly #otherIds = new Map<Scalar, number>();

  /** Returns `NO_ROW` for an absent key. */
  get(key: Scalar): number {
    return isInt32(key) ? this.#slots[this.#findSlot(key) + 1]! : (this.#otherIds.get(key) ?? NO_ROW);
  }

  /** `key` must be absent. */
  add(key: Scalar, id: number): void {
    if (!isInt32(key)) return void this.#otherIds.set(key, id);
    const slots = this.#slots;
    if (2 * ++this.#integerCount > MAX_LOAD_FACTOR * slots.length) {
      this.#slots = new Int32Array(2 * slots.length);
      for (let slot = 0; slot < slots.length; slot += 2)
        if (slots[slot + 1] !== NO_ROW) this.#write(slots[slot]!, slots[slot + 1]!);
    }
    this.#write(key, id);
  }

  delete(key: Scalar): void {
    if (!isInt32(key)) return void this.#otherIds.delete(key);
    const slots = this.#slots;
    const mask = slots.length - 2;
    let hole = this.#findSlot(key);
    if (slots[hole + 1] === NO_ROW) return;
    // Each later entry of the run moves into the hole, unless that would put it before its first slot.
    for (let slot = (hole + 2) & mask; slots[slot + 1] !== NO_ROW; slot = (slot + 2) & mask) {
      if (((slot - (hashInteger(slots[slot]!) & mask)) & mask) < ((slot - hole) & mask)) continue;
      slots[hole] = slots[slot]!;
      slots[hole + 1] = slots[slot + 1]!;
      hole = slot;
    }
    slots[hole + 1] = NO_ROW;
    this.#integerCount--;
  }

  getByteLength(): number {
    return this.#slots.byteLength + OBJECT_BYTES * this.#otherIds.size;
  }

  /** Returns the slot of `key`, or else the empty slot in which it belongs. */
  #findSlot(key: number): number {
    const slots = this.#slots;
    const mask = slots.length - 2;
    let slot = hashInteger(key) & mask;
    while (slots[slot] !== key && slots[slot + 1] !== NO_ROW) slot = (slot + 2) & mask;
    return slot;
  }

  #write(key: number, id: number): void {
    const slot = this.#findSlot(key);
    this.#slots[slot] = key;
    this.#slots[slot + 1] = id;
  }
}
