import { ensureCapacity } from '../core/typed-arrays.ts';
import type { RowBatch } from './relation.ts';
import type { RowFilter } from './row-filter.ts';

/** The first bit of a mask marks a row that is retracted. */
export const RETRACTED_BIT = 1;

/**
 * For each row id, a mask of the filters that the row fails. The loops store every id and advance conditionally,
 * because a branch on the mask would often be mispredicted.
 */
export class FilterMasks {
  /** Empty until the first filter. One byte a row until more bits are needed, which fits the processor's cache better. */
  #masks: Uint8Array | Int32Array = new Uint8Array(0);
  #selectedIds = new Int32Array(0);
  #changedIds = new Int32Array(0);

  get isInUse(): boolean {
    return this.#masks.length > 0;
  }

  /** Allocates the masks of `ids`. */
  reserve(ids: Int32Array): void {
    let maxId = 0;
    for (let row = 0; row < ids.length; row++) maxId = Math.max(maxId, ids[row]!);
    this.#masks = ensureCapacity(this.#masks, maxId + 1);
  }

  fill(ids: Int32Array, mask: number): void {
    for (let row = 0; row < ids.length; row++) this.#masks[ids[row]!] = mask;
  }

  /**
   * Sets `bit` for the rows that fail `filter`, and clears it for the others. Returns the rows whose bit changed, in
   * an array that is valid until the next update.
   *
   * @param rowCount The number of rows in all `batches`.
   */
  update(batches: Iterable<RowBatch>, rowCount: number, filter: RowFilter, bit: number): Int32Array {
    if (bit >>> 8 && this.#masks instanceof Uint8Array) this.#masks = new Int32Array(this.#masks);
    this.#changedIds = ensureCapacity(this.#changedIds, rowCount);
    let count = 0;
    for (const batch of batches)
      count = this.#setBits(batch.rowIds, filter.findFailures(batch, bit), bit, count);
    return this.#changedIds.subarray(0, count);
  }

  /** Appends the rows that change to the first `start` of `#changedIds`, and returns their new number. */
  #setBits(ids: Int32Array, failures: Int32Array, bit: number, start: number): number {
    const [masks, changedIds] = [this.#masks, this.#changedIds];
    let count = start;
    for (let row = 0; row < ids.length; row++) {
      const id = ids[row]!;
      const difference = (masks[id]! & bit) ^ failures[row]!;
      masks[id]! ^= difference;
      changedIds[count] = id;
      count += +(difference !== 0);
    }
    return count;
  }

  /** Returns the rows whose mask equals `expected` in `bits`. The array is valid until the next selection. */
  select(ids: Int32Array, bits: number, expected = 0): Int32Array {
    if (bits === 0) return ids;
    const masks = this.#masks;
    const selectedIds = (this.#selectedIds = ensureCapacity(this.#selectedIds, ids.length));
    // In a loop of its own, each read that misses the cache does not wait for the one before it.
    for (let row = 0; row < ids.length; row++) selectedIds[row] = masks[ids[row]!]!;
    let count = 0;
    for (let row = 0; row < ids.length; row++) {
      const isSelected = (selectedIds[row]! & bits) === expected;
      selectedIds[count] = ids[row]!;
      count += +isSelected;
    }
    return count === ids.length ? ids : selectedIds.subarray(0, count);
  }
}
