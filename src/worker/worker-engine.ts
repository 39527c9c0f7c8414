import { identity, map, pipe, type Observable, type OperatorFunction } from 'rxjs';
import type { Component } from '../components/define-component.ts';
import type { AnyObservable } from '../core/observable.ts';
import type { Input } from '../core/page.ts';
import {
  checkArgument,
  checkOptions,
  objectValidator,
  type Validator,
  type Validators,
} from '../core/options.ts';
import {
  PROCESS_VALIDATORS,
  type PacedOptions,
  type ProcessOptions,
  type RunOptions,
} from '../engine/execute.ts';
import { materializeIndexedPatches, type IndexedPatch } from '../engine/materializer.ts';
import type { CheckedRequest, CheckedRequests } from '../plan/checked-request.ts';
import type { ResultRow, Row, RunningRow, TideRequest } from '../plan/request-types.ts';
import type { EmitMode, EmitOptions, EmittedChunk, Result } from '../plan/result-types.ts';
import type { ComposedResult, Composition, SlotChunk } from '../requests/compose.ts';
import type { Facets } from '../requests/facet-types.ts';
import type { CheckedFacetSpec, FacetResult, FacetSpec } from '../requests/facet.ts';
import type { InferredColumn } from '../requests/infer-columns.ts';
import { Table } from '../tables/table.ts';
import type { WorkerInput, WorkerReadOptions } from './inputs.ts';
import { runInWorker } from './job-client.ts';
import { HEARTBEAT_MS, type Port, type ScanJob } from './messages.ts';
import { WorkerConnection } from './worker-connection.ts';
import { WorkerPool } from './worker-pool.ts';
import { createWorkerBackend, type WorkerTableOptions } from './worker-table.ts';

/** The options of `workerEngine`. */
export interface WorkerEngineOptions {
  /** Jobs fail with `WORKER_FAILED` after this many milliseconds without a message from the worker. Default: 30,000. */
  readonly timeout?: number | undefined;
}

/** Functions cannot be cloned, so `components` are passed to `serveEngine`. A cache stays on the main thread. */
export type WorkerOptions<Options = ProcessOptions> = Omit<
  Options,
  'components' | 'scheduler' | 'threads'
> & {
  readonly read?: WorkerReadOptions | undefined;
};

/** The operations of `rx-tide`, run by a worker. `Custom` is the type of the components passed to `serveEngine`. */
export interface WorkerEngine<Custom extends Component = never> {
  /**
   * Runs `processStream` in the worker.
   * @param input A file, a URL or a remote stream.
   * @param request The request.
   * @param options Those of `processStream`, and the reader's options as `read`.
   */
  processStream<const Request extends TideRequest<Custom>, T = Row, Emit extends EmitMode = 'snapshots'>(
    input: WorkerInput<T>,
    request: CheckedRequest<Request, T, Custom>,
    options?: WorkerOptions & EmitOptions<Emit>,
  ): Observable<EmittedChunk<RunningRow<Request, T, Custom>, Emit>>;
  /**
   * Runs `composeStream` in the worker.
   * @param input A file, a URL or a remote stream.
   * @param composition The requests.
   * @param options Those of `composeStream`, and the reader's options as `read`.
   */
  composeStream<
    const Requests extends readonly TideRequest<Custom>[],
    T = Row,
    Emit extends EmitMode = 'snapshots',
  >(
    input: WorkerInput<T>,
    composition: Omit<Composition<CheckedRequests<Requests, T, Custom>>, 'overlays'>,
    options?: WorkerOptions<PacedOptions> & EmitOptions<Emit>,
  ): Observable<SlotChunk<Requests, T, Custom, Emit>>;
  /**
   * Runs `compose` in the worker.
   * @param input A file, a URL or a remote stream.
   * @param composition The requests, and overlays across them.
   * @param options Those of `compose`, and the reader's options as `read`.
   */
  compose<const Requests extends readonly TideRequest<Custom>[], T = Row>(
    input: WorkerInput<T>,
    composition: Composition<CheckedRequests<Requests, T, Custom>>,
    options?: WorkerOptions<RunOptions>,
  ): Observable<
    ComposedResult<{ readonly [Index in keyof Requests]: Result<ResultRow<Requests[Index], T, Custom>> }>
  >;
  /**
   * Creates a table in the worker. The changes of an Observable are sent there in batches, and only deltas return.
   * @param input A file, a URL, a remote stream, or an Observable on the main thread.
   * @param options Those of `createTable`, and the reader's options as `read`.
   */
  createTable<Value, T, const Key extends string = string>(
    input: WorkerInput<Value> | AnyObservable<Input<Value>>,
    options: WorkerTableOptions<Value, T, Key> & { readonly toChange: object },
  ): Table<T, Custom>;
  /** Without `toChange`, each value of `input` is a row. */
  createTable<Value = Row, T = Value, const Key extends string = string>(
    input: WorkerInput<Value> | AnyObservable<Input<Value>>,
    options?: WorkerTableOptions<Value, T, Key>,
  ): Table<T, Custom>;
  /**
   * Runs `facet` in the worker.
   * @param input A file, a URL or a remote stream.
   * @param spec The fields and the filters.
   * @param options Those of `facet`, and the reader's options as `read`.
   */
  facet<T, const Spec extends FacetSpec = FacetSpec>(
    input: WorkerInput<T>,
    spec: CheckedFacetSpec<Spec, T>,
    options?: WorkerOptions<RunOptions>,
  ): Observable<FacetResult<Facets<Spec, T>>>;
  /**
   * Runs `inferColumns` in the worker.
   * @param input A file, a URL or a remote stream.
   * @param options The reader's options as `read`.
   */
  inferColumns<T>(
    input: WorkerInput<T>,
    options?: Pick<WorkerOptions, 'read'>,
  ): Observable<readonly InferredColumn[]>;
}

const workerValidator: Validator = [
  'a Worker',
  (value) => typeof (value as Partial<Port> | null)?.postMessage === 'function',
];
const timeoutValidator: Validator = [
  `at least ${2 * HEARTBEAT_MS} milliseconds`,
  (value) => typeof value === 'number' && value >= 2 * HEARTBEAT_MS,
];

/**
 * Runs requests in a worker. Records stay there, and only the result rows that changed are sent to the main thread.
 * Unsubscribing cancels the scan.
 *
 * ```ts
 * const engine = workerEngine(new Worker(new URL('./engine.js', import.meta.url), { type: 'module' }));
 * engine.processStream(file, { groupBy: ['region'], aggregate: { n: { op: 'count' } } }).subscribe(render);
 * ```
 *
 * @param worker A worker whose script calls `serveEngine()`, or a port to one. With a list of them, each scan
 *   runs on the one that has the fewest scans, and tables are in the first.
 * @param options The timeout for an unresponsive worker.
 * @returns The operations. Their Observables fail with `WORKER_FAILED` if the worker crashes or does not load.
 * @throws `INVALID_OPTION` for an invalid argument.
 */
export function workerEngine<Custom extends Component = never>(
  worker: Port | readonly Port[],
  options: WorkerEngineOptions = {},
): WorkerEngine<Custom> {
  const ports = (Array.isArray(worker) && worker.length > 0 ? worker : [worker]) as Port[];
  for (const port of ports) checkArgument('workerEngine', 'worker', port, workerValidator);
  checkOptions('workerEngine', options, { timeout: timeoutValidator });
  const connections = ports.map((port) => new WorkerConnection(port, options.timeout ?? 30_000));
  const pool = new WorkerPool(connections);
  const defineOperation =
    (
      name: ScanJob['operation'],
      validators: Validators<Pick<WorkerOptions, 'read'>>,
      createDecoder: (emit?: EmitMode) => OperatorFunction<IndexedPatch, unknown> = () => identity,
    ) =>
    (
      input: WorkerInput<never>,
      request: unknown,
      jobOptions: Pick<WorkerOptions, 'read'> = {},
    ): Observable<unknown> => {
      checkOptions(name, jobOptions, validators);
      const decode = createDecoder((jobOptions as EmitOptions).emit);
      return pool.runScan(input, (connection) =>
        runInWorker(connection, name, input, request, jobOptions, decode),
      );
    };
  const { limits, cache, every, emit, state, resume, checkpoint } = PROCESS_VALIDATORS;
  const resultValidators = { read: objectValidator, limits, cache };
  const streamValidators = { ...resultValidators, every, emit, state };
  const resumableValidators = { ...streamValidators, resume, checkpoint };
  return {
    processStream: defineOperation('processStream', resumableValidators, (mode) =>
      pipe(
        materializeIndexedPatches(mode),
        map(({ chunk }) => chunk),
      ),
    ),
    composeStream: defineOperation('composeStream', streamValidators, materializeIndexedPatches),
    compose: defineOperation('compose', resultValidators),
    createTable: (input: unknown, tableOptions: object = {}) =>
      new Table(createWorkerBackend(connections[0]!, input, tableOptions)),
    facet: defineOperation('facet', resultValidators),
    inferColumns: (input: WorkerInput<never>, options?: object) =>
      defineOperation('inferColumns', { read: objectValidator })(input, {}, options),
  } as WorkerEngine<Custom>;
}
