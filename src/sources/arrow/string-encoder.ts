import type { ColumnChunk } from '../columnar/batches.ts';
import { BYTES_TYPE } from '../columnar/value-types.ts';
import type { ArrowBatch } from './library.ts';

const SLOT_BITS = 16;
/** A field with more distinct strings than this is read without a dictionary. */
const MAX_ENTRIES = 2 ** (SLOT_BITS - 1);
/** In a view array, each string has 16 bytes: its length, and then up to 12 bytes or the location of more. */
const MAX_INLINE_BYTES = 12;

/** Dictionary-encodes the plain strings of one field by their bytes, so that each distinct string is decoded once. */
export class StringEncoder {
  /** Code 0 is null. */
  readonly #dictionary: unknown[] = [null];
  readonly #entryBytes: Uint8Array[] = [new Uint8Array(0)];
  /** An open-addressing table of codes, in which 0 is a free slot. */
  readonly #slots = new Uint16Array(2 ** SLOT_BITS);
  /** Prevents a crafted file from putting all its strings in one slot. */
  readonly #seed = (Math.random() * 2 ** 32) | 0;

  /** Returns the rows `[start, end)` of a string batch, or undefined once the dictionary is full. */
  encode(batch: ArrowBatch, start: number, end: number): ColumnChunk | undefined {
    if (this.#dictionary.length >= MAX_ENTRIES) return undefined;
    const { offsets, data } = batch as ArrowBatch & { data?: Uint8Array[] };
    const values = batch.values as Uint8Array;
    const indexes = new Int32Array(end - start);
    const hasNulls = batch.nullCount > 0;
    // A buffer is below 2 GiB, so the low word of a 64-bit offset is its value.
    const array = offsets ?? values;
    const words = new Int32Array(array.buffer, array.byteOffset, array.byteLength >> 2);
    const stride = offsets ? offsets.BYTES_PER_ELEMENT >> 2 : 4;
    for (let row = start; row < end; row++) {
      if (hasNulls && !batch.isValid(row)) continue;
      const word = row * stride;
      const first = words[word]!;
      if (!data) indexes[row - start] = this.#getCode(values, first, words[word + stride]!);
      else if (first <= MAX_INLINE_BYTES)
        indexes[row - start] = this.#getCode(values, word * 4 + 4, word * 4 + 4 + first);
      else
        indexes[row - start] = this.#getCode(
          data[words[word + 2]!]!,
          words[word + 3]!,
          words[word + 3]! + first,
        );
    }
    return { rowCount: end - start, column: { type: 'mixed', values: this.#dictionary }, indexes };
  }

  #getCode(bytes: Uint8Array, start: number, end: number): number {
    if (start < 0 || end < start || end > bytes.length) throw new Error('a string lies outside its buffer');
    let hash = this.#seed;
    for (let position = start; position < end; position++)
      hash = Math.imul(hash ^ bytes[position]!, 0x9e3779b1);
    let slot = Math.imul(hash ^ (hash >>> 15), 0x85ebca6b) >>> (32 - SLOT_BITS);
    for (let code; (code = this.#slots[slot]!) !== 0; slot = (slot + 1) & (2 ** SLOT_BITS - 1)) {
      const entry = this.#entryBytes[code]!;
      if (entry.length !== end - start) continue;
      let index = 0;
      while (index < entry.length && entry[index] === bytes[start + index]) index++;
      if (index === entry.length) return code;
    }
    const entry = new Uint8Array(bytes.subarray(start, end));
    this.#entryBytes.push(entry);
    return (this.#slots[slot] = this.#dictionary.push(BYTES_TYPE.toCell(entry as never)) - 1);
  }
}
