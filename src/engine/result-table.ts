import { ensureCapacity } from '../core/typed-arrays.ts';
import type { Row } from '../plan/request-types.ts';
import type { Edit, ResultDelta } from '../plan/result-types.ts';
import { DirtySet } from './dirty-set.ts';
import { forEachIndex, forEachSlice, SLICE_LENGTH, type Task } from './task.ts';

export interface RowFactory {
  /** Returns the rows of `ids` from index `start` to `end`. */
  createRows(ids: Int32Array, start: number, end: number): Row[];
  isSameRow(previousRow: Row, row: Row): boolean;
}

/** The rows that were last emitted, by id. It turns changes to them into deltas, and keeps unchanged rows identical. */
export class ResultTable {
  #rows: (Row | undefined)[] = [];
  /** For each id, one more than its index in the last snapshot, or 0 if it is not in it. Negated once its row changes. */
  #positions = new Int32Array(0);
  #visibleIds: Int32Array = new Int32Array(0);
  /** Rows that are gone and not yet reported. */
  #deletes: Row[] = [];

  readonly #changedIndexes = new DirtySet();

  has(id: number): boolean {
    return this.#rows[id] !== undefined;
  }

  delete(id: number): void {
    if (!this.has(id)) return;
    this.#deletes.push(this.#rows[id]!);
    this.#rows[id] = undefined;
    this.#positions[id] = 0;
  }

  /** Returns the last snapshot, or all rows in the order of their ids if `isOrdered` is false. */
  getRows(isOrdered: boolean): Row[] {
    return isOrdered
      ? Array.from(this.#visibleIds, (id) => this.#rows[id]!)
      : this.#rows.filter((row) => row !== undefined);
  }

  /**
   * Rebuilds the rows with `ids`, and returns those that are new or differ from their last version.
   *
   * @param areChanged The caller knows that every one differs, which saves reading the last versions.
   */
  *upsert(ids: Int32Array, factory: RowFactory, rowCount: number, areChanged: boolean): Task<Row[]> {
    const rows = this.#rows;
    const positions = (this.#positions = ensureCapacity(this.#positions, rowCount));
    const upserts: Row[] = [];
    yield* forEachSlice(ids.length, (start, end) => {
      const newRows = factory.createRows(ids, start, end);
      for (let index = start; index < end; index++) {
        const id = ids[index]!;
        const row = newRows[index - start]!;
        const previousRow = areChanged ? undefined : rows[id];
        if (previousRow !== undefined && factory.isSameRow(previousRow, row)) continue;
        rows[id] = row;
        positions[id] = -Math.abs(positions[id]!);
        upserts.push(row);
      }
    });
    return upserts;
  }

  /** Gives each row the id that `getNewId` returns for it, or deletes it if that is undefined. */
  *renumber(getNewId: (id: number) => number | undefined, rowCount: number): Task {
    const rows = this.#rows;
    const positions = this.#positions;
    const newIds: number[] = [];
    this.#rows = [];
    this.#positions = new Int32Array(rowCount);
    yield* forEachIndex(rows.length, (id) => {
      const row = rows[id];
      if (row === undefined) return;
      const newId = getNewId(id);
      if (newId === undefined) return void this.#deletes.push(row);
      this.#rows[newId] = row;
      this.#positions[newId] = positions[id]!;
      newIds.push(newId);
    });
    this.#visibleIds = Int32Array.from(newIds);
  }

  /**
   * Returns the delta from the last snapshot to the one with the rows of `visibleIds`.
   *
   * @param visibleIds The same array as last time if the order is unchanged. Each of its rows must have been upserted.
   * @param upsertedIds The ids that were passed to `upsert` since the last snapshot.
   */
  *diff(visibleIds: Int32Array, upsertedIds: Int32Array): Task<ResultDelta> {
    const rows = this.#rows;
    const positions = this.#positions;
    const previousIds = this.#visibleIds;
    if (visibleIds === previousIds && upsertedIds.length <= SLICE_LENGTH)
      return this.#diffInPlace(upsertedIds);
    const edits: Edit[] = [];
    let [rangeStart, rangeEnd] = [0, 0];
    yield* forEachSlice(visibleIds.length, (sliceStart, sliceEnd) => {
      let [start, end] = [rangeStart, rangeEnd];
      for (let index = sliceStart; index < sliceEnd; index++) {
        const id = visibleIds[index]!;
        const position = positions[id]!;
        positions[id] = index + 1;
        if (position !== end + 1) {
          if (end > start) edits.push([start, end - start]);
          if (position <= 0) edits.push(rows[id]!);
          start = position > 0 ? position - 1 : end;
        }
        if (position > 0) end = position;
      }
      [rangeStart, rangeEnd] = [start, end];
    });
    if (rangeEnd > rangeStart) edits.push([rangeStart, rangeEnd - rangeStart]);
    this.#visibleIds = visibleIds;
    yield* forEachIndex(visibleIds === previousIds ? 0 : previousIds.length, (index) => {
      const id = previousIds[index]!;
      if (visibleIds[positions[id]! - 1] !== id) this.delete(id);
    });
    return this.createDelta(edits);
  }

  /** `diff` for an unchanged order, at a cost that follows the changed rows. */
  #diffInPlace(upsertedIds: Int32Array): ResultDelta {
    const rows = this.#rows;
    const positions = this.#positions;
    const visibleIds = this.#visibleIds;
    const changedIndexes = this.#changedIndexes;
    for (const id of upsertedIds)
      if (positions[id]! < 0) changedIndexes.add((positions[id] = -positions[id]!) - 1);
    const edits: Edit[] = [];
    let start = 0;
    for (const index of changedIndexes.drain()) {
      if (index > start) edits.push([start, index - start]);
      edits.push(rows[visibleIds[index]!]!);
      start = index + 1;
    }
    if (visibleIds.length > start) edits.push([start, visibleIds.length - start]);
    return this.createDelta(edits);
  }

  /** Returns a delta of `edits` and the rows that were deleted since the last delta. */
  createDelta(edits: readonly Edit[]): ResultDelta {
    return this.#deletes.length > 0 ? { edits, deletes: this.#deletes.splice(0) } : { edits };
  }
}
