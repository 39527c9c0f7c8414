import { ensureCapacity } from '../core/typed-arrays.ts';
import { NO_ROW } from './relation.ts';

/**
 * Disjoint, circular, doubly linked lists of row ids. A list is identified by its head, which is `NO_ROW` if it is
 * empty. The caller stores the head that each operation returns.
 */
export class LinkedLists {
  #next = new Int32Array(0);
  #previous = new Int32Array(0);

  append(head: number, id: number): number {
    if (id >= this.#next.length) {
      this.#next = ensureCapacity(this.#next, id + 1);
      this.#previous = ensureCapacity(this.#previous, id + 1);
    }
    const next = this.#next;
    const previous = this.#previous;
    const first = head === NO_ROW ? id : head;
    const last = head === NO_ROW ? id : previous[head]!;
    next[last] = previous[first] = id;
    next[id] = first;
    previous[id] = last;
    return first;
  }

  remove(head: number, id: number): number {
    const next = this.#next;
    const previous = this.#previous;
    const nextId = next[id]!;
    next[previous[id]!] = nextId;
    previous[nextId] = previous[id]!;
    return nextId === id ? NO_ROW : id === head ? nextId : head;
  }

  /** Returns the id after `id` in the list of `head`, or `NO_ROW` at its end. */
  getNext(head: number, id: number): number {
    const nextId = this.#next[id]!;
    return nextId === head ? NO_ROW : nextId;
  }

  getByteLength(): number {
    return 2 * this.#next.byteLength;
  }
}
