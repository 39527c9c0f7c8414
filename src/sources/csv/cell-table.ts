import { ensureCapacity } from '../../core/typed-arrays.ts';
import type { Records } from './records.ts';

/** A random seed prevents crafted hash collisions. Codes do not depend on it. */
const SEED = /* @__PURE__ */ (() => (Math.random() * 2 ** 32) | 0)();

/** The fields of an entry: byte position, byte length, hash, first record, and the first two words. */
const ENTRY_SIZE = 6;

/** Element `8 + n` masks the first `n` bytes of a word: none for a negative `n`, and all for 4 or more. */
const MASKS = /* @__PURE__ */ Int32Array.from({ length: 21 }, (_, index) =>
  index >= 12 ? -1 : 256 ** Math.max(index - 8, 0) - 1,
);

function mixHash(hash: number, word: number): number {
  const product = Math.imul(hash ^ word, 0x9e3779b1);
  return product ^ (product >>> 15);
}

/**
 * Assigns a dictionary code to each distinct byte sequence, so that a string is created once per value instead of
 * once per cell. Cells are hashed, compared and copied four bytes at a time.
 */
export class CellTable {
  size = 0;
  #entries: Int32Array = new Int32Array(0);
  /** The bytes of each entry, followed by one to four zeros. */
  bytes = new Uint8Array(1024);
  byteLength = 0;
  #view = new DataView(this.bytes.buffer);
  /** Open addressing: a code plus one, or 0. */
  #slots = new Int32Array(0);

  #freeSlot = 0;

  clear(): void {
    this.size = this.byteLength = 0;
    this.#slots.fill(0);
  }

  /** Writes the code of each record's cell. */
  intern(records: Records, column: number, codes: Int32Array): void {
    this.#reserve(records.count);
    if (this.#slots.length < (this.size + records.count) * 2) this.#rehash(this.size + records.count);
    for (let index = 0; (index = this.#findCodes(records, column, codes, index)) < records.count; index++) {
      codes[index] = this.#addEntry(records, column, index);
      this.#slots[this.#freeSlot] = this.size;
    }
  }

  /**
   * Writes codes starting at record `from`, and returns the first record whose cell is not in the table. The caller
   * inserts it, because a loop without calls keeps its variables in registers.
   */
  #findCodes(records: Records, column: number, codes: Int32Array, from: number): number {
    const { bounds, rowStarts, count } = records;
    const { view } = records.buffer;
    const slots = this.#slots;
    const entries = this.#entries;
    const storedView = this.#view;
    const masks = MASKS;
    const shift = Math.clz32(slots.length) + 1;

    cells: for (let index = from; index < count; index++) {
      const boundIndex = (rowStarts[index]! + column) | 0;
      const end = bounds[(boundIndex + 1) | 0]!;
      const start = Math.min((bounds[boundIndex]! + 1) | 0, end);
      const length = (end - start) | 0;
      // The first 12 bytes are read without a loop, whose exit would be mispredicted as lengths vary.
      const short = length < 12 ? length : 12;
      const first = view.getInt32(start, true) & masks[short + 8]!;
      const second = view.getInt32((start + 4) | 0, true) & masks[short + 4]!;
      let hash = mixHash(mixHash(SEED ^ length, first), second);
      let tailPosition = (start + 8) | 0;
      for (; tailPosition + 4 < end; tailPosition = (tailPosition + 4) | 0)
        hash = mixHash(hash, view.getInt32(tailPosition, true));
      hash = Math.imul(
        hash ^ (view.getInt32(tailPosition, true) & masks[(end - tailPosition + 8) | 0]!),
        0x85ebca6b,
      );

      let slot = hash >>> shift;
      for (let code = slots[slot]!; code-- !== 0; code = slots[(slot = (slot + 1) & (slots.length - 1))]!) {
        const entry = Math.imul(code, ENTRY_SIZE);
        if (entries[entry + 2] !== hash || entries[entry + 1] !== length) continue;
        if (entries[entry + 4] !== first || entries[entry + 5] !== second) continue;
        // Each step of the hash is invertible, so equal hashes and equal preceding words imply equal tails.
        const distance = (entries[entry]! - start) | 0;
        let word = (start + 8) | 0;
        while (
          word < tailPosition &&
          storedView.getInt32((word + distance) | 0, true) === view.getInt32(word, true)
        ) {
          word = (word + 4) | 0;
        }
        if (word < tailPosition) continue;
        codes[index] = code;
        continue cells;
      }
      this.#freeSlot = slot;
      entries[this.size * ENTRY_SIZE + 2] = hash;
      entries[this.size * ENTRY_SIZE + 4] = first;
      entries[this.size * ENTRY_SIZE + 5] = second;
      return index;
    }
    return count;
  }

  /** Adds an entry for every cell, for a column whose values rarely repeat. */
  addAll(records: Records, column: number): void {
    this.#reserve(records.count);
    for (let index = 0; index < records.count; index++) this.#addEntry(records, column, index);
  }

  /** Returns the position of the bytes of `code`, or the end of all bytes if `code` is `size`. */
  getStart(code: number): number {
    return code < this.size ? this.#entries[code * ENTRY_SIZE]! : this.byteLength;
  }

  getLength(code: number): number {
    return this.#entries[code * ENTRY_SIZE + 1]!;
  }

  /** Returns the index, within its batch, of the record in which `code` first occurred. */
  getFirstRecord(code: number): number {
    return this.#entries[code * ENTRY_SIZE + 3]!;
  }

  #addEntry({ bounds, rowStarts, buffer }: Records, column: number, record: number): number {
    const { byteLength } = this;
    const entries = this.#entries;
    const source = buffer.view;
    const end = bounds[rowStarts[record]! + column + 1]!;
    const start = Math.min(bounds[rowStarts[record]! + column]! + 1, end);
    const length = end - start;
    const alignedLength = length & ~3;
    if (byteLength + alignedLength + 4 > this.bytes.length) {
      const larger = new Uint8Array((byteLength + alignedLength + 4) * 2);
      larger.set(this.bytes);
      this.bytes = larger;
      this.#view = new DataView(larger.buffer);
    }
    const view = this.#view;
    for (let word = 0; word < alignedLength; word += 4)
      view.setInt32(byteLength + word, source.getInt32(start + word, true), true);
    view.setInt32(
      byteLength + alignedLength,
      source.getInt32(start + alignedLength, true) & ~(-1 << ((length & 3) << 3)),
      true,
    );
    this.byteLength = byteLength + alignedLength + 4;
    const entry = this.size * ENTRY_SIZE;
    entries[entry] = byteLength;
    entries[entry + 1] = length;
    entries[entry + 3] = record;
    return this.size++;
  }

  #reserve(extraCount: number): void {
    this.#entries = ensureCapacity(this.#entries, (this.size + extraCount) * ENTRY_SIZE);
  }

  #rehash(capacity: number): void {
    const shift = Math.clz32(capacity * 2 + 1);
    const slots = (this.#slots = new Int32Array(1 << (32 - shift)));
    for (let code = 0; code < this.size; code++) {
      let slot = this.#entries[code * ENTRY_SIZE + 2]! >>> shift;
      while (slots[slot] !== 0) slot = (slot + 1) & (slots.length - 1);
      slots[slot] = code + 1;
    }
  }
}
