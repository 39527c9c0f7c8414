import { gatherColumn } from '../components/batch-view.ts';
import type { ScratchPools } from '../components/scratch-pool.ts';
import type { Column } from '../core/columns.ts';
import { ensureCapacity } from '../core/typed-arrays.ts';
import { ColumnVector } from '../engine/column-vector.ts';

/** An integer of a smaller magnitude is stored with this added, so that 0 is free for null. */
const BIAS = 1 << 15;

/** It does nothing else, since the shorter the loop, the more of its cache misses the processor overlaps. */
function gatherIntegers(source: Uint16Array, ids: Int32Array, output: Int32Array): Int32Array {
  for (let row = 0; row < ids.length; row++) output[row] = source[ids[row]!]!;
  return output;
}

function decodeIntegers(codes: Int32Array, rowCount: number, output: Float64Array): Float64Array {
  const bias = BIAS;
  for (let row = 0; row < rowCount; row++) {
    const code = codes[row]!;
    if (code === 0) output[row] = NaN;
    else output[row] = code - bias;
  }
  return output;
}

/**
 * The cells of one field, by row id. While they are all small integers or null, each takes two bytes, so that a brush
 * or a change that reads scattered rows finds more of them in the processor's cache.
 */
export class FieldVector {
  #codes = new Uint16Array(0);
  /** Replaces `#codes` at the first other value. */
  #vector: ColumnVector | undefined;

  set(id: number, cell: unknown): void {
    if (this.#vector) return this.#vector.set(id, cell);
    if (id >= this.#codes.length) this.#codes = ensureCapacity(this.#codes, id + 1);
    if (typeof cell === 'number' && Object.is(cell, (cell << 16) >> 16) && cell > -BIAS)
      this.#codes[id] = cell + BIAS;
    else if (cell == null) this.#codes[id] = 0;
    else this.#widen().set(id, cell);
  }

  get(id: number): unknown {
    if (this.#vector) return id < this.#vector.rowCount ? this.#vector.get(id) : null;
    return this.#codes[id] ? this.#codes[id] - BIAS : null;
  }

  /** Returns the cells of `ids`, which are all below `idLimit`. A cell that was never set is null. */
  gather(ids: Int32Array, idLimit: number, scratch: ScratchPools): Column {
    const vector = this.#vector;
    if ((vector?.rowCount ?? this.#codes.length) < idLimit) this.set(idLimit - 1, null);
    if (vector) return gatherColumn(vector.getColumn(), ids, ids.length, scratch);
    const codes = gatherIntegers(this.#codes, ids, scratch.int32.allocate(ids.length));
    return {
      type: 'float64',
      values: decodeIntegers(codes, ids.length, scratch.float64.allocate(ids.length)),
    };
  }

  getByteLength(): number {
    return this.#vector?.getByteLength() ?? this.#codes.byteLength;
  }

  #widen(): ColumnVector {
    const vector = new ColumnVector();
    for (let id = 0; id < this.#codes.length; id++) vector.set(id, this.get(id));
    this.#codes = new Uint16Array(0);
    return (this.#vector = vector);
  }
}
