import {
  combineLatest,
  concatMap,
  defer,
  dematerialize,
  ignoreElements,
  map,
  materialize,
  merge,
  of,
  ReplaySubject,
  share,
  startWith,
  Subject,
  switchMap,
  takeUntil,
  tap,
  throwError,
  zip,
  type Observable,
  type OperatorFunction,
} from 'rxjs';
import type { Component } from '../components/define-component.ts';
import { isAnyObservable, toObservable } from '../core/observable.ts';
import { checkArgument } from '../core/options.ts';
import { untilAborted } from '../core/signal.ts';
import type { IndexedPatch } from '../engine/materializer.ts';
import type { CrossfilterFilters, CrossfilterPatch, ViewRequests } from '../tables/crossfilter.ts';
import type { JoinSpec } from '../tables/joined-relation.ts';
import type { QueryPatch } from '../tables/query-registry.ts';
import {
  createClosedError,
  toFieldList,
  type QueryOptions,
  type TableBackend,
} from '../tables/table-backend.ts';
import { checkTableOptions, type TableOptions } from '../tables/table-options.ts';
import { describeLoading } from '../tables/table-writer.ts';
import type { WorkerInput, WorkerReadOptions } from './inputs.ts';
import { createInputSender, observeJob, toPlainJson, type InputChannel, type JobHost } from './job-client.ts';
import type { TableJob } from './messages.ts';
import { createFeedChannel } from './table-feed.ts';
import { createId, type WorkerConnection } from './worker-connection.ts';

/** `toChange` runs on the main thread, so it is only for an Observable. `read` is only for the other inputs. */
export type WorkerTableOptions<Value, T, Key extends string> = Omit<
  TableOptions<Value, T, Key>,
  'scheduler'
> & {
  readonly read?: WorkerReadOptions | undefined;
};

/** Of the requests or filters that arrive while the worker is busy, only the last is sent. */
function createLatestChannel(values: Observable<unknown>): InputChannel {
  return { values, takeMessage: (queue) => queue.splice(0).at(-1) };
}

const mapToPlainJson = (name: string): OperatorFunction<unknown, unknown> =>
  map((value) => toPlainJson(value, name));

/** A table in a worker. The table is one job, which lasts until it is closed, and each query is another. */
class WorkerBackend implements TableBackend {
  readonly keyFields: readonly string[];
  private readonly connection: WorkerConnection;
  /** Starts the table's job at the first subscription, and emits its id. It fails if the job does. */
  private readonly tableId: Observable<number>;
  private readonly closed = new ReplaySubject<void>(1);
  private isClosed = false;

  constructor(
    connection: WorkerConnection,
    keyFields: readonly string[],
    jobs: Observable<TableJob>,
    host: JobHost,
    signal?: AbortSignal,
  ) {
    this.keyFields = keyFields;
    this.connection = connection;
    this.tableId = jobs.pipe(
      switchMap((job) => {
        const id = createId();
        const inputClosed = new Subject<unknown>();
        const input = host.input && { ...host.input, values: host.input.values.pipe(takeUntil(inputClosed)) };
        const results = observeJob(connection, job, { ...host, ...(input && { input }) }, id);
        return merge(results.pipe(tap(inputClosed), ignoreElements()), of(id));
      }),
      untilAborted(signal),
      takeUntil(this.closed),
      share({
        connector: () => new ReplaySubject(1),
        resetOnError: false,
        resetOnComplete: false,
        resetOnRefCountZero: false,
      }),
    );
  }

  observeQuery(requests: Observable<unknown>, options: QueryOptions<Component>): Observable<QueryPatch> {
    return this.runQuery<IndexedPatch>(
      'observeQuery',
      createLatestChannel(requests.pipe(mapToPlainJson('request'))),
      options,
    ).pipe(map(({ patch }) => patch as QueryPatch));
  }

  observeCrossfilter(
    views: Observable<ViewRequests>,
    filters: Observable<unknown>,
    options: QueryOptions<Component>,
  ): Observable<CrossfilterPatch> {
    return defer(() => {
      let names: string[] = [];
      const patches: [string, QueryPatch][] = [];
      const channel = createLatestChannel(
        combineLatest({
          views: views.pipe(
            mapToPlainJson('views'),
            tap((requests) => (names = Object.keys(requests as ViewRequests))),
          ),
          filters: filters.pipe(startWith({}), mapToPlainJson('filters')),
        }),
      );
      // The patches of one moment are followed by its filters.
      return this.runQuery<IndexedPatch | { filters: CrossfilterFilters }>(
        'observeCrossfilter',
        channel,
        options,
      ).pipe(
        concatMap((event) => {
          if ('filters' in event) return [{ patches: patches.splice(0), filters: event.filters }];
          patches.push([names[event.index]!, event.patch as QueryPatch]);
          return [];
        }),
      );
    });
  }

  join(other: TableBackend, spec: JoinSpec): TableBackend {
    const right = other as WorkerBackend;
    checkArgument('joinTable', 'other', other, [
      'a table of the same workerEngine',
      () => right.connection === this.connection,
    ]);
    const jobs = zip(this.tableId, right.tableId, (leftId, rightId): TableJob => ({
      operation: 'joinTable',
      leftId,
      rightId,
      spec,
    }));
    const joined = new WorkerBackend(this.connection, this.keyFields, jobs, {});
    merge(this.closed, right.closed)
      .pipe(takeUntil(joined.closed))
      .subscribe(() => joined.close());
    return joined;
  }

  close(): void {
    this.isClosed = true;
    this.closed.next();
  }

  private runQuery<Emission>(
    operation: 'observeQuery' | 'observeCrossfilter',
    input: InputChannel,
    { components, ...options }: QueryOptions<Component>,
  ): Observable<Emission> {
    checkArgument(operation, 'components', components, [
      'passed to serveEngine, since functions cannot be sent to a worker',
      () => !components,
    ]);
    const emissions = this.tableId.pipe(
      switchMap((tableId) =>
        observeJob(this.connection, { operation, tableId, options }, { input }).pipe(materialize()),
      ),
      dematerialize(),
      takeUntil(this.closed),
    );
    return defer(() => (this.isClosed ? throwError(createClosedError) : (emissions as Observable<Emission>)));
  }
}

export function createWorkerBackend(
  connection: WorkerConnection,
  input: unknown,
  tableOptions: WorkerTableOptions<unknown, unknown, string>,
): TableBackend {
  const { read, toChange, signal, ...options } = tableOptions;
  checkTableOptions({ ...options, toChange, signal });
  const keyFields = toFieldList(options.key);
  if (isAnyObservable(input)) {
    const source = toObservable(input);
    const job: TableJob = {
      operation: 'createTable',
      options: { ...options, loading: describeLoading(source) },
    };
    return new WorkerBackend(
      connection,
      keyFields,
      of(job),
      { input: createFeedChannel(source, { toChange }) },
      signal,
    );
  }
  checkArgument('createTable', 'toChange', toChange, [
    'omitted for an input that the worker reads itself',
    () => !toChange,
  ]);
  const { serializedInputs, handleHostCall } = createInputSender(
    connection,
    'createTable',
    input as WorkerInput<never>,
    { read },
  );
  const jobs = serializedInputs.pipe(
    map((serializedInput): TableJob => ({ operation: 'createTable', input: serializedInput, options })),
  );
  return new WorkerBackend(connection, keyFields, jobs, { handleHostCall }, signal);
}
