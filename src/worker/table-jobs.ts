import {
  distinctUntilChanged,
  finalize,
  identity,
  map,
  merge,
  mergeMap,
  NEVER,
  Subject,
  tap,
  type Observable,
} from 'rxjs';
import type { Component } from '../components/define-component.ts';
import { createLocalBackend } from '../tables/create-table.ts';
import type { ViewRequests } from '../tables/crossfilter.ts';
import { createClosedError, type TableBackend } from '../tables/table-backend.ts';
import type { JobEvent, TableJob } from './messages.ts';
import { splitPatch } from './split-patch.ts';
import { decodeFeed } from './table-feed.ts';

export interface TableJobContext {
  readonly id: number;
  /** The open tables of the worker, by the id of their job. */
  readonly tables: Map<number, TableBackend>;
  readonly components: readonly Component[] | undefined;
  /** What the main thread sends to the job: a feed, requests or filters. */
  readonly inputs: Observable<unknown>;
  /** The file or stream of a table that has no feed. */
  readonly source: Observable<unknown> | undefined;
}

/** Runs a table, or a query of one, in the worker. */
export function runTableJob(
  job: TableJob,
  { id, tables, components, inputs, source }: TableJobContext,
): Observable<JobEvent> {
  function getTable(tableId: number): TableBackend {
    if (!tables.has(tableId)) throw createClosedError();
    return tables.get(tableId)!;
  }
  function keepOpen(table: TableBackend): Observable<never> {
    tables.set(id, table);
    return NEVER.pipe(
      finalize(() => {
        tables.delete(id);
        table.close();
      }),
    );
  }

  if (job.operation === 'joinTable')
    return keepOpen(getTable(job.leftId).join(getTable(job.rightId), job.spec));
  if (job.operation === 'createTable') {
    // A table that fails stays open for its queries, so its job has one result: that it reads no further input.
    const inputClosed = new Subject<JobEvent>();
    const feed = inputs.pipe(finalize(() => inputClosed.next({ type: 'result', result: undefined })));
    const table = createLocalBackend(source ?? decodeFeed(feed), {
      ...job.options,
      toChange: source ? undefined : identity,
    });
    // The main thread feeds it from now on, whether or not a query has begun.
    table.connect();
    return merge(inputClosed, keepOpen(table));
  }
  const table = getTable(job.tableId);
  const options = { ...job.options, components };
  if (job.operation === 'observeQuery')
    return table.observeQuery(inputs, options).pipe(mergeMap((patch) => splitPatch({ index: 0, patch })));
  let names: string[] = [];
  // A message has the latest views and filters. The filters are set first, since the first views start the flushes.
  const filters = new Subject<unknown>();
  const views = (inputs as Observable<{ views: ViewRequests; filters: unknown }>).pipe(
    tap({ next: (input) => filters.next(input.filters), complete: () => filters.complete() }),
    map((input) => input.views),
    distinctUntilChanged((left, right) => JSON.stringify(left) === JSON.stringify(right)),
    tap((requests) => (names = Object.keys(requests))),
  );
  return table.observeCrossfilter(views, filters, options).pipe(
    mergeMap(function* (update): Generator<JobEvent> {
      for (const [name, patch] of update.patches) yield* splitPatch({ index: names.indexOf(name), patch });
      yield { type: 'result', result: { filters: update.filters } };
    }),
  );
}
