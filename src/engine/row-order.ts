import { bisect } from '../core/bisect.ts';
import { ensureCapacity } from '../core/typed-arrays.ts';
import { compareRows, createIds, sortIds, takeIds, type SortColumn } from './sort.ts';
import { forEachIndex, type Task } from './task.ts';

/** Rows retained beyond the limit, so that a row that leaves the top N rarely forces a scan of all rows. */
const SPARE_ROW_COUNT = 256;

const NO_IDS = /* @__PURE__ */ new Int32Array(0);

/** The states of a row id. A retained row is in the prefix. */
const [ABSENT, PRESENT, RETAINED] = [0, 1, 2];

/**
 * Maintains the rows of an ordering from `offset` to `offset + limit`, while rows are added, changed and deleted. It
 * retains a prefix of the full order: every row that is not in `ids` sorts after every row that is.
 */
export class RowOrder {
  #ids: Int32Array = new Int32Array(0);
  #visibleIds = this.#ids;
  #states = new Uint8Array(0);
  #rowCount = 0;
  readonly #columns: readonly SortColumn[];
  readonly #offset: number;
  readonly #end: number;

  constructor(columns: readonly SortColumn[], offset: number, limit: number) {
    this.#columns = columns;
    this.#offset = offset;
    this.#end = offset + limit;
  }

  has(id: number): boolean {
    return id < this.#states.length && this.#states[id] !== ABSENT;
  }

  /**
   * Returns the ids of the visible rows, in order. The array is never modified, and is returned again if nothing moves.
   *
   * @param movedIds The rows that are new or deleted, or whose keys changed, in ascending order.
   * @param exists Returns false for a deleted row.
   */
  *update(movedIds: Int32Array, exists: (id: number) => boolean): Task<Int32Array> {
    const columns = this.#columns;
    const end = this.#end;
    if (movedIds.length === 0) return this.#visibleIds;
    const states = (this.#states = ensureCapacity(this.#states, movedIds[movedIds.length - 1]! + 1));
    let [removedCount, presentCount] = [0, 0];
    yield* forEachIndex(movedIds.length, (index) => {
      const id = movedIds[index]!;
      const state = exists(id) ? PRESENT : ABSENT;
      if (states[id] === RETAINED) removedCount++;
      this.#rowCount += state - Math.min(states[id]!, PRESENT);
      presentCount += states[id] = state;
    });
    const retainedIds =
      removedCount > 0 ? yield* filterIds(this.#ids, (id) => states[id] === RETAINED) : this.#ids;
    const isComplete = retainedIds.length + presentCount === this.#rowCount;
    const lastId = retainedIds[retainedIds.length - 1];
    const precedesLast = (id: number): boolean =>
      lastId !== undefined && compareRows(columns, id, lastId) < 0;
    let candidateIds = yield* filterIds(
      movedIds,
      (id) => states[id] === PRESENT && (isComplete || precedesLast(id)),
    );
    if (removedCount + candidateIds.length === 0) return this.#visibleIds;
    if (!isComplete && retainedIds.length + candidateIds.length < end)
      candidateIds = yield* filterIds(createIds(states.length), (id) => states[id] === PRESENT);

    const capacity = end + SPARE_ROW_COUNT;
    const addedIds = yield* sortIds(candidateIds, columns, capacity);
    for (const id of addedIds) states[id] = RETAINED;
    const ids = yield* this.#merge(retainedIds, addedIds);
    for (let index = capacity; index < ids.length; index++) states[ids[index]!] = PRESENT;
    this.#ids = takeIds(ids, capacity);
    return (this.#visibleIds = this.#offset > 0 ? ids.subarray(this.#offset, end) : takeIds(ids, end));
  }

  /** Merges two sorted lists, with a binary search for each of `addedIds`. */
  *#merge(retainedIds: Int32Array, addedIds: Int32Array): Task<Int32Array> {
    if (retainedIds.length === 0) return addedIds;
    const ids = new Int32Array(retainedIds.length + addedIds.length);
    let copiedCount = 0;
    yield* forEachIndex(addedIds.length, (index) => {
      const id = addedIds[index]!;
      const isAfter = (position: number): boolean =>
        compareRows(this.#columns, retainedIds[position]!, id) > 0;
      const position = bisect(copiedCount, retainedIds.length, isAfter);
      for (; copiedCount < position; copiedCount++) ids[copiedCount + index] = retainedIds[copiedCount]!;
      ids[position + index] = id;
    });
    ids.set(retainedIds.subarray(copiedCount), copiedCount + addedIds.length);
    return ids;
  }
}

/** Returns those of `ids` for which `predicate` is true. It is called once for each, in order. The result may be `ids`. */
export function* filterIds(ids: Int32Array, predicate: (id: number) => boolean): Task<Int32Array> {
  let filteredIds = NO_IDS;
  let length = 0;
  yield* forEachIndex(ids.length, (index) => {
    if (!predicate(ids[index]!)) return;
    if (length === 0) filteredIds = new Int32Array(ids.length - index);
    filteredIds[length++] = ids[index]!;
  });
  return length === ids.length ? ids : length === 0 ? NO_IDS : filteredIds.slice(0, length);
}
