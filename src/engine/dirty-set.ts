import { ensureCapacity } from '../core/typed-arrays.ts';

/** Returns the index of the lowest bit that is set. */
const getLowestBit = (word: number): number => 31 - Math.clz32(word & -word);

/**
 * A set of small integers, such as the ids of the groups that changed since the last flush. It is a bitmap, with a
 * second bitmap of its nonzero words, so that draining a few ids is fast. A shift uses only the low five bits of its operand.
 */
export class DirtySet {
  #words = new Int32Array(0);
  #summary = new Int32Array(0);
  #ids = new Int32Array(0);
  #size = 0;

  add(id: number): void {
    if (id >> 5 >= this.#words.length) {
      this.#words = ensureCapacity(this.#words, (id >> 5) + 1);
      this.#summary = ensureCapacity(this.#summary, (this.#words.length >> 5) + 1);
    }
    const word = this.#words[id >> 5]!;
    this.#size += (~word >>> id) & 1;
    this.#words[id >> 5] = word | (1 << id);
    this.#summary[id >> 10]! |= 1 << (id >> 5);
  }

  /** Adds the first `length` of `ids`, which are all below `idCount`. */
  addAll(ids: Int32Array, length: number, idCount: number): void {
    for (let index = 0; index < length && this.#size < idCount; index++) {
      const id = ids[index]!;
      if (id >> 5 >= this.#words.length || (this.#words[id >> 5]! & (1 << id)) === 0) this.add(id);
    }
  }

  /** Empties the set and returns its ids in ascending order. The array is valid until the next call. */
  drain(): Int32Array {
    const words = this.#words;
    const summary = this.#summary;
    const size = this.#size;
    const ids = (this.#ids = ensureCapacity(this.#ids, size));
    for (let summaryIndex = 0, index = 0; index < size; summaryIndex++) {
      for (let summaryWord = summary[summaryIndex]!; summaryWord !== 0; summaryWord &= summaryWord - 1) {
        const wordIndex = (summaryIndex << 5) + getLowestBit(summaryWord);
        for (let word = words[wordIndex]!; word !== 0; word &= word - 1)
          ids[index++] = (wordIndex << 5) + getLowestBit(word);
        words[wordIndex] = 0;
      }
      summary[summaryIndex] = 0;
    }
    this.#size = 0;
    return ids.subarray(0, size);
  }
}
