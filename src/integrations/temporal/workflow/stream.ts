import { proxySinks, workflowInfo } from '@temporalio/workflow';
import {
  booleanValidator,
  countValidator,
  stringValidator,
  checkArgument,
  checkOptions,
} from '../../../core/options.ts';
import type { Page } from '../../../core/page.ts';
import type { CheckedRequest } from '../../../plan/checked-request.ts';
import type { ReadResult } from '../../../operators/scan.ts';
import type { Component, Result, ResultRow, TideRequest } from '../../../requests/index.ts';
import type { Appended, StreamRecord, TakeResult } from '../../../stores/index.ts';
import { canPropagateCursors } from './cursors.ts';
import { runValidation } from './failures.ts';
import {
  createAppenderRef,
  toPredicate,
  type AppenderRef,
  type FunctionRef,
  type PredicateRef,
} from './functions.ts';
import { Pipeline } from './pipeline.ts';
import { encodeLimits, type Quota, type StreamSinks, type Target } from './protocol.ts';
import { read, type WorkflowFoldOptions, type WorkflowReadOptions } from './read.ts';
import { subscribe, type SubscribeOptions } from './subscribe.ts';
import { append, close, type WorkflowAppendOptions } from './writes.ts';

/** The options of `getStream`. */
export interface GetStreamOptions {
  /**
   * Closes the stream when the workflow ends, starts a new generation of it after a reset, and sets its quota:
   * 10,000 records and 2 MiB, or the limits in this option.
   */
  readonly owned?: boolean | Quota | undefined;
}

/** The options of `WorkflowStream.appender`. */
export interface WorkflowAppenderOptions {
  /** Makes records visible while the read runs. The read is a producer, and a retry is its next attempt. Default: `false`. */
  readonly live?: boolean | undefined;
}

/** A stream as a workflow sees it. A read adds a fixed number of events to History, however long it takes. */
export class WorkflowStream<T> {
  readonly name: string;
  private readonly target: Target;

  constructor(target: Target) {
    this.target = target;
    this.name = target.name;
  }

  /**
   * Reads records until a stop condition holds.
   * @param options The start offset and the stop conditions. `timeout` is required.
   */
  take(options: WorkflowReadOptions<StreamRecord<T>>): Promise<TakeResult<StreamRecord<T>>> {
    return read('take', this.target, [], { kind: 'records' }, options);
  }

  /**
   * Reads the records that match. With `maxRecords: 1`, it waits for the first match.
   * @param predicate A registered function or an expression.
   * @param options The start offset and the stop conditions. `timeout` is required.
   */
  filter<Narrow extends StreamRecord<T>>(
    predicate: FunctionRef<(record: StreamRecord<T>) => record is Narrow>,
    options: WorkflowReadOptions<StreamRecord<T>>,
  ): Promise<TakeResult<Narrow>>;
  filter(
    predicate: PredicateRef<StreamRecord<T>>,
    options: WorkflowReadOptions<StreamRecord<T>>,
  ): Promise<TakeResult<StreamRecord<T>>>;
  async filter(predicate: unknown, options: WorkflowReadOptions<StreamRecord<T>>): Promise<unknown> {
    return read(
      'filter',
      this.target,
      [],
      { kind: 'records', keep: toPredicate('filter', predicate) },
      options,
    );
  }

  /**
   * Folds records. Only the result enters History.
   * @param reducer A registered function.
   * @param seed The initial value, which must be JSON.
   * @param options The start offset and the stop conditions. `timeout` is required.
   */
  reduce<Value>(
    reducer: FunctionRef<(value: Value, record: StreamRecord<T>) => Value>,
    seed: NoInfer<Value>,
    options: WorkflowFoldOptions<StreamRecord<T>, NoInfer<Value>>,
  ): Promise<ReadResult<Value>> {
    return this.pipeline().reduce(reducer, seed, options);
  }

  /** Returns an empty pipeline, whose steps run as one call. */
  pipeline(): Pipeline<StreamRecord<T>> {
    return new Pipeline(this.target);
  }

  /**
   * Runs a request over the records' bodies. Only its result enters History.
   * @param request The request, as for `processStream`.
   * @param options The start offset and the stop conditions. `timeout` is required.
   */
  process<const Request extends TideRequest<NoInfer<Own>>, Own extends Component = never>(
    request: CheckedRequest<Request, T, Own>,
    options: WorkflowReadOptions<StreamRecord<T>>,
  ): Promise<Result<ResultRow<Request, T, Own>>> {
    return read('process', this.target, [], { kind: 'process', request }, options);
  }

  /**
   * Yields pages until the stream is closed and drained. Only offsets enter History. The cursor points after the
   * last page yielded, and survives a `break` and continue-as-new.
   * @param options The start offset, the cursor's ID and the page size.
   */
  subscribe(options: SubscribeOptions = {}): AsyncIterableIterator<Page<StreamRecord<T>>> {
    return subscribe(this.target, options);
  }

  /**
   * Appends atomically and exactly once, after this workflow task commits. Await it before the workflow returns.
   * @param bodies The records' bodies, which must be JSON.
   * @param options The records' `kind`.
   * @throws `STREAM_CLOSED`, `STREAM_FULL` or `NOT_SERIALIZABLE`, as the `type` of an `ApplicationFailure`.
   */
  append(bodies: readonly T[], options: WorkflowAppendOptions = {}): Promise<Appended> {
    return append(this.target, bodies, options);
  }

  /**
   * Returns an argument for a registered function, through which it appends to this stream.
   * @param options Whether the records are visible during the read. Default: they are published after it, exactly once.
   */
  appender(options: WorkflowAppenderOptions = {}): AppenderRef<T> {
    runValidation(() => checkOptions('appender', options, { live: booleanValidator }));
    return createAppenderRef(this.target, options.live ?? false);
  }

  /** Closes the stream, after the appends that this run has started. */
  close(): Promise<void> {
    return close(this.target);
  }
}

const claimedNames = new Set<string>();

/** Registers the workflow as the owner, so that the stream is closed even if the workflow makes no call on it. */
function claimStream(target: Target): void {
  // The interceptors have not run while modules load, or in a bundle without the plugin.
  if (!canPropagateCursors() || claimedNames.has(target.name)) return;
  claimedNames.add(target.name);
  if (!workflowInfo().unsafe.isReplaying) proxySinks<StreamSinks>().rxTide.claimStream(target);
}

/**
 * Returns a stream of the worker's store, for use in a workflow.
 *
 * ```ts
 * const answer = await getStream<Token>(name).reduce(fns.joinText, '', { timeout: 60_000, idle: 30_000 });
 * ```
 * @param name The stream's name.
 * @param options Whether the workflow owns the stream. Default: it does not.
 * @throws `INVALID_OPTION`, as the `type` of an `ApplicationFailure`.
 */
export function getStream<T = unknown>(name: string, options: GetStreamOptions = {}): WorkflowStream<T> {
  return runValidation(() => {
    checkArgument('getStream', 'the name', name, stringValidator);
    checkOptions('getStream', options, {
      owned: ['true, false or a quota', (value) => typeof value === 'boolean' || value instanceof Object],
    });
    if (!options.owned) return new WorkflowStream({ name });
    const quota = options.owned === true ? {} : options.owned;
    checkOptions<Quota>('getStream: owned', quota, { maxRecords: countValidator, maxBytes: countValidator });
    const { maxRecords = 10_000, maxBytes = 2 * 2 ** 20 } = quota;
    const target = { name, budget: encodeLimits({ maxRecords, maxBytes }) };
    claimStream(target);
    return new WorkflowStream(target);
  });
}
