import { ensureCapacity } from '../core/typed-arrays.ts';

function hashPair(left: number, right: number): number {
  const mixed = Math.imul(left, 0x9e3779b1) + Math.imul(right, 0x85ebca6b);
  return mixed ^ (mixed >>> 15);
}

/**
 * Assigns ids from 0 to pairs of integers, in order of first appearance. It is a hash table with linear probing,
 * because a Map would need a string or a boxed number for each row.
 */
export class PairIndex {
  /** One more than the highest id. */
  size = 0;
  leftIds = new Int32Array(8);
  rightIds = new Int32Array(8);
  /** Each bucket holds an id plus one, or 0. At most half are used. */
  #buckets = new Int32Array(16);

  #freeIds: number[] = [];

  getId(left: number, right: number): number {
    const { leftIds, rightIds } = this;
    const buckets = this.#buckets;
    const mask = buckets.length - 1;
    for (let bucket = hashPair(left, right) & mask; ; bucket = (bucket + 1) & mask) {
      const id = buckets[bucket]! - 1;
      if (id < 0) return this.#insert(bucket, left, right);
      if (leftIds[id] === left && rightIds[id] === right) return id;
    }
  }

  getIds(leftIds: Int32Array, rightIds: Int32Array, rowCount: number, ids: Int32Array): Int32Array {
    for (let row = 0; row < rowCount; row++) ids[row] = this.getId(leftIds[row]!, rightIds[row]!);
    return ids;
  }

  /** The number of pairs that have an id. */
  get count(): number {
    return this.size - this.#freeIds.length;
  }

  getByteLength(): number {
    return this.leftIds.byteLength + this.rightIds.byteLength + this.#buckets.byteLength;
  }

  #insert(bucket: number, left: number, right: number): number {
    const id = this.#freeIds.pop() ?? this.size++;
    this.leftIds[id] = left;
    this.rightIds[id] = right;
    this.#buckets[bucket] = id + 1;
    if (this.size === this.leftIds.length) this.#grow();
    return id;
  }

  #grow(): void {
    this.leftIds = ensureCapacity(this.leftIds, this.size + 1);
    this.rightIds = ensureCapacity(this.rightIds, this.size + 1);
    // The index grows only when no id is free.
    this.sweep(() => true);
  }

  /** Frees the ids that are not used, for later pairs. */
  sweep(isUsed: (id: number) => boolean): void {
    const { leftIds, rightIds } = this;
    const buckets = (this.#buckets = new Int32Array(leftIds.length * 2));
    const mask = buckets.length - 1;
    this.#freeIds = [];
    for (let id = 0; id < this.size; id++) {
      if (!isUsed(id)) {
        this.#freeIds.push(id);
        continue;
      }
      let bucket = hashPair(leftIds[id]!, rightIds[id]!) & mask;
      while (buckets[bucket] !== 0) bucket = (bucket + 1) & mask;
      buckets[bucket] = id + 1;
    }
  }
}
