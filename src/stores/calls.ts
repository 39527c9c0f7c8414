import type { Observable } from 'rxjs';
import { durationValidator, functionValidator, checkArgument, checkOptions } from '../core/options.ts';
import type { Page, StopReason } from '../core/page.ts';
import { BOUND_VALIDATORS, type Bounds, type FoldBounds, type Limits } from '../operators/bounds.ts';
import { collectRecords } from '../operators/collect-records.ts';
import { filterRecords } from '../operators/filter-records.ts';
import { reduceRecords } from '../operators/reduce-records.ts';
import type { ReadResult } from '../operators/scan.ts';
import { takeRecords } from '../operators/take-records.ts';
import { CallScope } from './call-scope.ts';
import { READ_VALIDATORS, type ReadOptions } from './start.ts';

export interface CallOptions extends ReadOptions {
  /** Stops with `Timeout` after this many milliseconds. It is required; `Infinity` disables it. */
  readonly timeout: number;
}

/** The options of `Stream.take`. Defaults: `idle` 1,000, `maxRecords` 1,000 and `maxBytes` 256 KiB. */
export type TakeOptions<R> = Bounds<R> & CallOptions;
/** The options of `Stream.reduce`. `idle` defaults to 1,000, and no other stop condition has a default. */
export type ReduceOptions<R, Value> = FoldBounds<R, Value> & CallOptions;

/** The records that `take` or `filter` collected, with the reason that the read stopped. */
export interface TakeResult<R> {
  readonly records: R[];
  readonly count: number;
  /** The offset of the last record consumed, matching or not. */
  readonly lastOffset: number;
  readonly stop: StopReason;
  /** The stream is closed and its last record was consumed. */
  readonly done: boolean;
}

/** The result of a call on a stream. Resume with `after: cursor`. */
export type WithCursor<Result> = Result & { readonly cursor: string };
/** The result of `Stream.reduce`, and of a pipeline's `reduce`, `collect` and `count`. */
export type ReduceResult<Value> = WithCursor<ReadResult<Value>>;

export const REDUCE_DEFAULTS: Limits = { idle: 1000 };
const TAKE_DEFAULTS: Limits = { idle: 1000, maxRecords: 1000, maxBytes: 256 * 1024 };

type OpenRead<R> = (start: ReadOptions) => Observable<Page<R>>;

/** Splits a call's options into its start, its stop conditions with defaults, and its signal. */
function splitOptions<Until extends (...args: never[]) => boolean>(
  functionName: string,
  options: Limits & CallOptions & { readonly until?: Until | undefined },
  defaults: Limits,
  scope: CallScope,
): [ReadOptions, Limits & { readonly until: Until | undefined }, AbortSignal | undefined] {
  checkArgument(functionName, 'timeout', options?.timeout, durationValidator);
  checkOptions(functionName, options, {
    ...BOUND_VALIDATORS,
    ...READ_VALIDATORS,
  });
  const { after, since, from, untilFinished, signal, until, timeout, scheduler } = options;
  const { idle = defaults.idle, maxRecords = defaults.maxRecords, maxBytes = defaults.maxBytes } = options;
  const bounds = {
    idle,
    maxRecords,
    maxBytes,
    timeout,
    scheduler,
    until: until && (scope.bind(until) as Until),
  };
  return [{ after, since, from, untilFinished }, bounds, signal];
}

/** Implements `take`, and with a predicate `filter`. */
export async function collectCall<R>(
  functionName: 'take' | 'filter',
  open: OpenRead<R>,
  predicate: ((record: R) => boolean) | undefined,
  options: TakeOptions<R>,
  scope = new CallScope(),
): Promise<WithCursor<TakeResult<R>>> {
  if (functionName === 'filter') checkArgument(functionName, 'predicate', predicate, functionValidator);
  const [start, bounds, signal] = splitOptions(functionName, options, TAKE_DEFAULTS, scope);
  const operator = predicate ? filterRecords<R>(scope.bind(predicate), bounds) : takeRecords<R>(bounds);
  const { value, ...rest } = await scope.run(open(start).pipe(operator, collectRecords<R>()), signal);
  return { records: value, ...rest } as WithCursor<TakeResult<R>>;
}

export async function reduceCall<R, Value>(
  open: OpenRead<R>,
  reducer: (value: Value, record: R) => Value,
  seed: Value,
  options: ReduceOptions<R, Value>,
  scope = new CallScope(),
): Promise<ReduceResult<Value>> {
  checkArgument('reduce', 'reducer', reducer, functionValidator);
  const [start, bounds, signal] = splitOptions('reduce', options, REDUCE_DEFAULTS, scope);
  const results = open(start).pipe(reduceRecords<R, Value>(scope.bind(reducer), seed, bounds));
  return scope.run(results, signal) as Promise<ReduceResult<Value>>;
}
