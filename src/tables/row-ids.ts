import { ensureCapacity } from '../core/typed-arrays.ts';
import { IdList } from './id-list.ts';
import { NO_ROW } from './relation.ts';

/** Deleted ids are reclaimed once there are this many, and one for every `ROWS_PER_DELETED_ID` rows. */
const MIN_RECLAIMED_COUNT = 16;
const ROWS_PER_DELETED_ID = 8;

/** Allocates row ids, and lists them in order of allocation. A deleted id stays in the list until it is reclaimed. */
export class RowIds {
  /** The number of ids that are in use. */
  size = 0;
  /** Every id is below it. */
  limit = NO_ROW + 1;
  #isUsed = new Uint8Array(1);
  readonly #order = new IdList();
  /** All ids of `#order` before this index are deleted. */
  #start = 0;
  readonly #freeIds = new IdList();

  has(id: number): boolean {
    return this.#isUsed[id] === 1;
  }

  allocate(): number {
    const id = this.#freeIds.pop() ?? this.limit++;
    if (id >= this.#isUsed.length) this.#isUsed = ensureCapacity(this.#isUsed, id + 1);
    this.#isUsed[id] = 1;
    this.#order.push(id);
    this.size++;
    return id;
  }

  delete(id: number): void {
    this.#isUsed[id] = 0;
    this.size--;
  }

  /** Only this method and `getAll` make deleted ids available to `allocate`. */
  reclaimIfDue(): void {
    if (this.#order.length - this.size >= MIN_RECLAIMED_COUNT + this.size / ROWS_PER_DELETED_ID)
      this.#reclaim();
  }

  /** The array is valid until an id is deleted. */
  getAll(): Int32Array {
    if (this.#order.length > this.size) this.#reclaim();
    return this.#order.toArray();
  }

  /** Returns the `count` ids that were allocated first. */
  getOldest(count: number): Int32Array {
    const [order, ids] = [this.#order.toArray(), new Int32Array(count)];
    while (!this.has(order[this.#start]!)) this.#start++;
    for (let index = this.#start, length = 0; length < count; index++)
      if (this.has(order[index]!)) ids[length++] = order[index]!;
    return ids;
  }

  getByteLength(): number {
    return 5 * this.#isUsed.length;
  }

  #reclaim(): void {
    const ids = this.#order.drain();
    for (let index = 0; index < ids.length; index++)
      (this.has(ids[index]!) ? this.#order : this.#freeIds).push(ids[index]!);
    this.#start = 0;
  }
}
