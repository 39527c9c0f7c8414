import { ensureCapacity } from '../core/typed-arrays.ts';

/** Creating a view of a typed array costs more than processing a short list, so these views are reused. */
const MAX_REUSED_VIEW_LENGTH = 4;

/** A growable list of row ids whose storage is reused. */
export class IdList {
  length = 0;
  #ids = new Int32Array(16);
  #views: Int32Array[] = [];

  push(id: number): void {
    if (this.length === this.#ids.length)
      [this.#ids, this.#views] = [ensureCapacity(this.#ids, this.length + 1), []];
    this.#ids[this.length++] = id;
  }

  pop(): number | undefined {
    return this.length > 0 ? this.#ids[--this.length] : undefined;
  }

  /** The array is valid until the list is modified. */
  toArray(): Int32Array {
    const { length } = this;
    if (length > MAX_REUSED_VIEW_LENGTH) return this.#ids.subarray(0, length);
    return (this.#views[length] ??= this.#ids.subarray(0, length));
  }

  /** Empties the list and returns its ids. The array is valid until the next `push`. */
  drain(): Int32Array {
    const ids = this.toArray();
    this.length = 0;
    return ids;
  }
}
