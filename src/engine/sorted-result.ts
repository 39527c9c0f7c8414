import { bisect } from '../core/bisect.ts';
import type { Scalar } from '../core/schema.ts';
import type { Plan } from '../plan/plan.ts';
import type { Row } from '../plan/request-types.ts';
import type { OperatorOutput } from './plan-operator.ts';
import { ResultTable, type RowFactory } from './result-table.ts';
import { filterIds, RowOrder } from './row-order.ts';
import { toSortKey, type SortColumn } from './sort.ts';
import type { Task } from './task.ts';

/** All rows of a result by id, before `sort`, `offset` and `limit`: groups, or records. */
export interface ResultRows extends RowFactory {
  /** Every id is below it. */
  getIdCount(): number;
  readonly exists: (id: number) => boolean;
  /** Returns a function from a row id to its value in the column. */
  readonly getReader: (name: string) => (id: number) => unknown;
  /** Returns a reader for `sort`, if the column is not ordered by its values. */
  readonly getSortReader?: (name: string) => ((id: number) => unknown) | undefined;
  /** They identify a row, and order those that `sort` does not. Remaining ties are broken by id. */
  readonly tieBreakers: readonly ((id: number) => Scalar)[];
  /** An id may pass to another row between two flushes, which shows in its tie breakers. */
  readonly reusesIds?: boolean;
}

interface Binding {
  readonly rows: ResultRows;
  readonly sortReaders: readonly ((id: number) => unknown)[];
  readonly sortKeys: readonly Scalar[][];
  readonly tieKeys: readonly Scalar[][];
  readonly keyColumns: readonly SortColumn[];
  /** The levels of the order: those of `sort`, then `keyColumns`. */
  readonly columns: readonly { readonly keys: Scalar[] }[];
  readonly order: RowOrder;
}

/** Applies `sort`, `offset` and `limit` to changing rows, and returns the delta of what is visible. */
export class SortedResult {
  readonly #table = new ResultTable();
  #binding!: Binding;
  readonly #plan: Plan;
  readonly #isPaged: boolean;
  readonly #isOrdered: boolean;

  /** Unless `needsOrder` is true, a result in which all rows are visible is not sorted, and its deltas have no ranges. */
  constructor(plan: Plan, needsOrder: boolean) {
    this.#plan = plan;
    this.#isPaged = plan.offset > 0 || plan.limit < Infinity;
    this.#isOrdered = needsOrder || this.#isPaged;
  }

  getRows(): Row[] {
    return this.#table.getRows(this.#isOrdered);
  }

  /**
   * Sets the rows. In the next flush, all of their ids must be dirty.
   *
   * @param getNewId Returns the id that an emitted row has in `rows`, or undefined if it is gone. Default: the same id.
   */
  *bind(rows: ResultRows, getNewId?: (id: number) => number | undefined): Task {
    const { sort, offset, limit } = this.#plan;
    if (getNewId) yield* this.#table.renumber(getNewId, rows.getIdCount());
    const sortKeys = sort.map((): Scalar[] => []);
    const tieKeys = rows.tieBreakers.map((): Scalar[] => []);
    const keyColumns = tieKeys.map((keys) => ({ keys }));
    const columns = [...sortKeys.map((keys, index) => ({ keys, desc: sort[index]!.desc })), ...keyColumns];
    const sortReaders = sort.map(({ field }) => rows.getSortReader?.(field) ?? rows.getReader(field));
    this.#binding = {
      rows,
      sortReaders,
      sortKeys,
      tieKeys,
      keyColumns,
      columns,
      order: new RowOrder(columns, offset, limit),
    };
  }

  /**
   * @param dirtyIds The rows that may be new, changed or deleted, in ascending order.
   * @param areChanged Each of them is sure to differ from its last version.
   */
  *flush(dirtyIds: Int32Array, areChanged: boolean): Task<Pick<OperatorOutput, 'delta' | 'view'>> {
    const table = this.#table;
    const { rows, order, columns, keyColumns } = this.#binding;
    const rowCount = rows.getIdCount();
    let visibleIds: Int32Array | undefined;
    if (this.#isOrdered) {
      for (const { keys } of columns) while (keys.length < rowCount) keys.push(0);
      visibleIds = yield* order.update(yield* filterIds(dirtyIds, (id) => this.#updateKeys(id)), rows.exists);
    }
    const isDirty = (id: number): boolean =>
      dirtyIds[bisect(0, dirtyIds.length, (index) => dirtyIds[index]! >= id)] === id;
    let staleIds = dirtyIds;
    if (this.#isPaged) staleIds = yield* filterIds(visibleIds!, (id) => !table.has(id) || isDirty(id));
    else if (!areChanged)
      staleIds = yield* filterIds(dirtyIds, (id) => rows.exists(id) || (table.delete(id), false));
    const upserts = yield* table.upsert(staleIds, rows, rowCount, areChanged);
    if (!visibleIds) return { delta: table.createDelta(upserts) };
    const view = { rowCount, exists: rows.exists, visibleIds, keyColumns, getReader: rows.getReader };
    return { delta: yield* table.diff(visibleIds, staleIds), view };
  }

  /** Updates the keys of a dirty row, and returns true if it is new or deleted or if they changed. */
  #updateKeys(id: number): boolean {
    const { sort, skipsInvalid } = this.#plan;
    const { rows, order, sortReaders, sortKeys, tieKeys } = this.#binding;
    const isOrdered = order.has(id);
    if (!rows.exists(id)) return isOrdered;
    let isMoved = !isOrdered;
    for (let index = 0; (!isOrdered || rows.reusesIds) && index < tieKeys.length; index++) {
      const key = rows.tieBreakers[index]!(id);
      if (isOrdered && key !== tieKeys[index]![id]) {
        this.#table.delete(id);
        isMoved = true;
      }
      tieKeys[index]![id] = key;
    }
    for (let index = 0; index < sort.length; index++) {
      const key = toSortKey(sortReaders[index]!(id), sort[index]!.field, skipsInvalid);
      isMoved ||= key !== sortKeys[index]![id];
      sortKeys[index]![id] = key;
    }
    return isMoved;
  }
}
