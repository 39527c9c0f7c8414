import { lastValueFrom, map, type Observable, type OperatorFunction } from 'rxjs';
import type { Component } from '../components/define-component.ts';
import type { PauseSignal } from '../core/backpressure.ts';
import type { AnyObservable } from '../core/observable.ts';
import { abortSignalValidator, checkOptions } from '../core/options.ts';
import type { Input } from '../core/page.ts';
import { untilAborted } from '../core/signal.ts';
import { deriveResults, describeSource } from '../core/source.ts';
import { PROCESS_VALIDATORS, type ProcessOptions } from '../engine/execute.ts';
import { materializePatches, type IndexedPatch } from '../engine/materializer.ts';
import { planRequest } from '../plan/plan.ts';
import type { ResultRow, RunningRow, TideRequest } from '../plan/request-types.ts';
import type { EmitMode, EmitOptions, EmittedChunk, Result } from '../plan/result-types.ts';
import type { CheckedRequest } from '../plan/checked-request.ts';
import { describeSourceArgument, runToCompletion, streamPatches } from './run-plans.ts';

/** `processStream` before materialization: it emits serializable patches, each with `index` 0. */
export function processPatches(
  source: AnyObservable<unknown>,
  request: unknown,
  options: ProcessOptions<Component> & EmitOptions,
  paused?: PauseSignal,
): Observable<IndexedPatch> {
  checkOptions('processStream', options, PROCESS_VALIDATORS);
  return streamPatches(describeSource(source), () => [planRequest(request, options)], options, paused);
}

/**
 * Runs a request, and emits chunks while it scans. Only the last chunk has `stop` and the aggregates of class `none`.
 *
 * ```text
 * source                   -a---b---|
 * processStream(request)   -x---y---(z|)    x, y: the result so far; z: the full result, stop: 'Done'
 * ```
 *
 * @param request The request. An invalid one fails the Observable with `INVALID_REQUEST`.
 * @param options `every` (16 ms), `emit` (`'snapshots'`), `state`, `resume`, `checkpoint`, `cache`, `components`,
 *   `limits` and `scheduler`.
 * @throws `INVALID_OPTION` for an unknown or invalid option.
 */
export function processStream<
  T,
  const Request extends TideRequest<NoInfer<Custom>>,
  Custom extends Component = never,
  Emit extends EmitMode = 'snapshots',
>(
  request: CheckedRequest<Request, T, Custom>,
  options: ProcessOptions<Custom> & EmitOptions<Emit> = {},
): OperatorFunction<Input<T>, EmittedChunk<RunningRow<Request, T, Custom>, NoInfer<Emit>>> {
  checkOptions('processStream', options, PROCESS_VALIDATORS);
  return (source) =>
    deriveResults(describeSource(source), (paused) =>
      processPatches(source, request, options, paused).pipe(
        map(({ patch }) => patch),
        materializePatches(options.emit),
      ),
    ) as Observable<EmittedChunk<RunningRow<Request, T, Custom>, Emit>>;
}

/** The options of `processBuffered`. */
export interface BufferedOptions<Custom extends Component = never> extends Omit<
  ProcessOptions<Custom>,
  'every'
> {
  /** Cancels the run, which then rejects with the signal's reason. */
  readonly signal?: AbortSignal | undefined;
}

/**
 * Runs a request to its end, and resolves with the result.
 *
 * ```ts
 * const { rows, stop } = await processBuffered(csv(file), { groupBy: ['region'], aggregate: { n: { op: 'count' } } });
 * ```
 *
 * @param source An Observable of pages or of single records.
 * @param request The request. An invalid one rejects with `INVALID_REQUEST`.
 * @param options `signal`, `state`, `resume`, `checkpoint`, `cache`, `components`, `limits` and `scheduler`. An
 *   invalid one rejects with `INVALID_OPTION`.
 */
export async function processBuffered<
  T,
  const Request extends TideRequest<NoInfer<Custom>>,
  Custom extends Component = never,
>(
  source: AnyObservable<Input<T>>,
  request: CheckedRequest<Request, T, Custom>,
  options: BufferedOptions<Custom> = {},
): Promise<Result<ResultRow<Request, T, Custom>>> {
  const { every: _every, emit: _emit, ...validators } = PROCESS_VALIDATORS;
  checkOptions('processBuffered', options, { ...validators, signal: abortSignalValidator });
  const run = runToCompletion(
    describeSourceArgument('processBuffered', source),
    [planRequest(request, options)],
    options,
  );
  const [completed] = await lastValueFrom(run.pipe(untilAborted(options.signal)));
  return completed!.result as Result<ResultRow<Request, T, Custom>>;
}
