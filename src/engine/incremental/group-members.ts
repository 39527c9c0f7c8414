import { ensureCapacity } from '../../core/typed-arrays.ts';

/** The row ids of each group, as doubly linked lists. A link is one more than a row id, and 0 ends a list. */
export class GroupMembers {
  #heads = new Int32Array(0);
  #nextLinks = new Int32Array(0);
  #previousLinks = new Int32Array(0);

  getByteLength(): number {
    return this.#heads.byteLength + 2 * this.#nextLinks.byteLength;
  }

  add(groupId: number, rowId: number): void {
    const heads = (this.#heads = ensureCapacity(this.#heads, groupId + 1));
    const previousLinks = (this.#previousLinks = ensureCapacity(this.#previousLinks, rowId + 1));
    const head = heads[groupId]!;
    (this.#nextLinks = ensureCapacity(this.#nextLinks, rowId + 1))[rowId] = head;
    previousLinks[rowId] = 0;
    if (head > 0) previousLinks[head - 1] = rowId + 1;
    heads[groupId] = rowId + 1;
  }

  delete(groupId: number, rowId: number): void {
    const [previous, next] = [this.#previousLinks[rowId]!, this.#nextLinks[rowId]!];
    if (previous > 0) this.#nextLinks[previous - 1] = next;
    else this.#heads[groupId] = next;
    if (next > 0) this.#previousLinks[next - 1] = previous;
  }

  /** Returns the row ids of a group, in the order in which they were added. */
  list(groupId: number): number[] {
    const rowIds: number[] = [];
    for (let link = this.#heads[groupId] ?? 0; link > 0; link = this.#nextLinks[link - 1]!)
      rowIds.push(link - 1);
    return rowIds.reverse();
  }
}
