import { ensureCapacity } from '../core/typed-arrays.ts';

/** Safe integers by row id, initially 0. They take no memory while all are 0, and four bytes each while they fit. */
export class IntegerVector {
  #values: Int32Array | Float64Array = new Int32Array(0);

  get(id: number): number {
    return id < this.#values.length ? this.#values[id]! : 0;
  }

  set(id: number, value: number): void {
    if (id >= this.#values.length) {
      if (value === 0) return;
      this.#values = ensureCapacity(this.#values, id + 1);
    }
    if ((value | 0) !== value && this.#values instanceof Int32Array)
      this.#values = new Float64Array(this.#values);
    this.#values[id] = value;
  }

  getByteLength(): number {
    return this.#values.byteLength;
  }
}
