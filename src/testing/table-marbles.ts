import { map, type Observable } from 'rxjs';
import type { RunHelpers } from 'rxjs/testing';
import type { Row } from '../plan/request-types.ts';
import type { Change } from '../tables/changes.ts';
import { createTable } from '../tables/create-table.ts';
import type { TableOptions } from '../tables/table-options.ts';
import type { Table } from '../tables/table.ts';

/** The helpers that `tableMarbles` returns. */
export interface TableMarbles {
  /** Creates a table that is fed by a cold source. Each marble stands for a change, or for an atomic list of them. */
  readonly table: <T = Row>(
    marbles: string,
    changes: Readonly<Record<string, Change<T> | readonly Change<T>[]>>,
    options?: Omit<TableOptions<T>, 'toChange'>,
  ) => Table<T>;
  /** Asserts the `rows` of each chunk of a query. Run the query with `every: 0`. */
  readonly expectRows: (
    chunks: Observable<{ readonly rows: readonly unknown[] }>,
  ) => ReturnType<RunHelpers['expectObservable']>;
}

/**
 * Changes to a table, and the results of its queries, as marbles inside `TestScheduler.run`.
 *
 * ```ts
 * const { table, expectRows } = tableMarbles(helpers);
 * const orders = table('-a-b', { a: { upsert: { id: 1 } }, b: { delete: 1 } }, { key: 'id' });
 * expectRows(orders.observeQuery({}, { every: 0 })).toBe('xy-x', { x: [], y: [{ id: 1 }] });
 * ```
 *
 * @param helpers The argument of the `TestScheduler.run` callback.
 */
export function tableMarbles({ cold, expectObservable }: RunHelpers): TableMarbles {
  return {
    table: (marbles, changes, options) =>
      createTable(cold<string>(marbles), { ...options, toChange: (marble) => changes[marble] }),
    expectRows: (chunks) => expectObservable(chunks.pipe(map(({ rows }): unknown => rows))),
  };
}
