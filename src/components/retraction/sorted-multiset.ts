import { OBJECT_BYTES } from '../../core/byte-length.ts';

/** A larger block is split in two. Inserting into a block moves half of it on average. */
const MAX_BLOCK_SIZE = 128;

export type Comparator<Item> = (left: Item, right: Item) => number;

export const compareNumbers: Comparator<number> = (left, right) => (left < right ? -1 : 0);

/** A sorted list with duplicates, stored as a list of sorted blocks. Adding and deleting take logarithmic time. */
export class SortedMultiset<Item> {
  size = 0;
  /** No block is empty. */
  #blocks: Item[][] = [];
  /** The last item of each block but the last, so that a search reads only one block. */
  #lastItems: Item[] = [];
  readonly #compare: Comparator<Item>;

  constructor(compare: Comparator<Item>) {
    this.#compare = compare;
  }

  add(item: Item): void {
    if (this.size++ === 0) return void (this.#blocks = [[item]]);
    const blockIndex = this.#findBlock(item);
    const block = this.#blocks[blockIndex]!;
    const index = this.#findIndex(block, item);
    // This loop is faster than `splice`, which also allocates its result.
    for (let target = block.push(item) - 1; target > index; target--) block[target] = block[target - 1]!;
    block[index] = item;
    if (block.length <= MAX_BLOCK_SIZE) return;
    this.#blocks.splice(blockIndex + 1, 0, block.splice(MAX_BLOCK_SIZE / 2));
    this.#lastItems.splice(blockIndex, 0, block.at(-1)!);
  }

  /** Deletes one occurrence of `item`, which must be present. */
  delete(item: Item): void {
    const blockIndex = this.#findBlock(item);
    const block = this.#blocks[blockIndex]!;
    for (let index = this.#findIndex(block, item) + 1; index < block.length; index++)
      block[index - 1] = block[index]!;
    block.pop();
    this.size--;
    if (block.length === 0) {
      this.#blocks.splice(blockIndex, 1);
      this.#lastItems.splice(Math.min(blockIndex, this.#blocks.length - 1), 1);
    } else if (blockIndex < this.#blocks.length - 1) this.#lastItems[blockIndex] = block.at(-1)!;
  }

  clear(): void {
    [this.size, this.#blocks, this.#lastItems] = [0, [], []];
  }

  getMin(): Item {
    return this.#blocks[0]![0]!;
  }

  getMax(): Item {
    return this.#blocks.at(-1)!.at(-1)!;
  }

  /** Returns the item that has `rank` items before it. */
  getAtRank(rank: number): Item {
    let [blockIndex, index] = [0, rank];
    for (; index >= this.#blocks[blockIndex]!.length; blockIndex++) index -= this.#blocks[blockIndex]!.length;
    return this.#blocks[blockIndex]![index]!;
  }

  *[Symbol.iterator](): Generator<Item> {
    for (const block of this.#blocks) yield* block;
  }

  toArray(): Item[] {
    return this.#blocks.flat() as Item[];
  }

  /** Returns the first block whose last item is not below `item`, or else the last block. */
  #findBlock(item: Item): number {
    return this.#blocks.length > 1 ? this.#findIndex(this.#lastItems, item) : 0;
  }

  /** Returns the index of the first item of `block` that is not below `item`. */
  #findIndex(block: readonly Item[], item: Item): number {
    const compare = this.#compare;
    let low = 0;
    for (let high = block.length; low < high;) {
      const middle = (low + high) >>> 1;
      if (compare(block[middle]!, item) < 0) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

/** One multiset for each group that has items. */
export class GroupMultisets<Item> {
  #itemCount = 0;
  readonly #multisets: (SortedMultiset<Item> | undefined)[] = [];
  readonly #compare: Comparator<Item>;

  constructor(compare: Comparator<Item>) {
    this.#compare = compare;
  }

  get size(): number {
    return this.#itemCount;
  }

  /** Returns undefined for an empty group. */
  get(groupId: number): SortedMultiset<Item> | undefined {
    return this.#multisets[groupId];
  }

  add(groupId: number, item: Item): void {
    const multisets = this.#multisets;
    while (multisets.length <= groupId) multisets.push(undefined);
    (multisets[groupId] ??= new SortedMultiset(this.#compare)).add(item);
    this.#itemCount++;
  }

  delete(groupId: number, item: Item): void {
    const multiset = this.#multisets[groupId]!;
    multiset.delete(item);
    this.#itemCount--;
    if (multiset.size === 0) this.#multisets[groupId] = undefined;
  }

  resetGroup(groupId: number): void {
    const multiset = this.#multisets[groupId];
    if (!multiset) return;
    this.#itemCount -= multiset.size;
    this.#multisets[groupId] = undefined;
  }

  /** Counts the slots of the items, with spare capacity, and not what they reference. */
  getByteLength(): number {
    return 12 * this.#itemCount + 6 * OBJECT_BYTES * this.#multisets.length;
  }
}
