import type { AsyncIterableX } from 'ix/asynciterable/asynciterablex';
import { concatMap, finalize, from, map, takeUntil, tap, type Observable } from 'rxjs';
import type { Component } from '../components/define-component.ts';
import type { AnyObservable } from '../core/observable.ts';
import { abortSignalValidator, checkOptions } from '../core/options.ts';
import type { Input } from '../core/page.ts';
import { fromAbortSignal } from '../core/signal.ts';
import { deriveResults } from '../core/source.ts';
import { execute, PROCESS_VALIDATORS, type ProcessOptions } from '../engine/execute.ts';
import { materializePatches } from '../engine/materializer.ts';
import { iterate, toAsyncIterable } from '../operators/iterate.ts';
import { getPlanHash, planRequest } from '../plan/plan.ts';
import type { RunningRow, TideRequest } from '../plan/request-types.ts';
import type { EmitMode, EmitOptions, EmittedChunk } from '../plan/result-types.ts';
import type { CheckedRequest } from '../plan/checked-request.ts';
import { describeSourceArgument } from './run-plans.ts';

/** How a run of `streamResult` ended. */
export interface StreamOutcome {
  readonly status: 'completed' | 'cancelled' | 'errored';
  /** Input rows read, as of the last chunk. */
  readonly totalRows: number;
  readonly completedAt: number;
  /** The error of the scan, or the reason of the signal that cancelled it. */
  readonly error?: unknown;
}

/** The result of `streamResult`. */
export interface StreamedResult<Of, Emit extends EmitMode = 'snapshots'> {
  /** `estimatedTotal` is in input rows, and -1 if that is unknown. */
  readonly header: {
    readonly requestHash: string;
    /** For a `synth` source: `requestHash(spec, 'synth')`. */
    readonly specHash?: string;
    readonly estimatedTotal: number;
    readonly startedAt: number;
  };
  /** It can be iterated once. The scan pauses while four chunks are buffered, and none is dropped. */
  readonly chunks: AsyncIterableX<EmittedChunk<Of, Emit>>;
  /** Never rejects. */
  readonly done: Promise<StreamOutcome>;
}

/**
 * Runs a request for `for await`. An error in the scan is thrown by the loop.
 *
 * ```ts
 * const { header, chunks, done } = streamResult(csv(file), request, { signal });
 * for await (const { rows } of chunks) await send(rows);
 * ```
 *
 * @param source An Observable of pages or of single records.
 * @param request The request.
 * @param options Those of `processStream`, and `signal`, which ends the chunks.
 * @throws `INVALID_REQUEST` for an invalid request, and `INVALID_OPTION` for an invalid `source` or option.
 */
export function streamResult<
  T,
  const Request extends TideRequest<NoInfer<Custom>>,
  Custom extends Component = never,
  Emit extends EmitMode = 'snapshots',
>(
  source: AnyObservable<Input<T>>,
  request: CheckedRequest<Request, T, Custom>,
  options: ProcessOptions<Custom> & EmitOptions<Emit> & { readonly signal?: AbortSignal | undefined } = {},
): StreamedResult<RunningRow<Request, T, Custom>, NoInfer<Emit>> {
  checkOptions('streamResult', options, { ...PROCESS_VALIDATORS, signal: abortSignalValidator });
  const { signal, scheduler = Date } = options;
  const descriptor = describeSourceArgument('streamResult', source);
  const plan = planRequest(request, options);
  const header = {
    requestHash: getPlanHash(plan),
    ...(descriptor.specHash && { specHash: descriptor.specHash }),
    estimatedTotal: descriptor.estimatedTotal ?? -1,
    startedAt: scheduler.now(),
  };

  let totalRows = 0;
  const { promise: done, resolve } = Promise.withResolvers<StreamOutcome>();
  const resolveDone = (status: StreamOutcome['status'], failure?: { error: unknown }): void =>
    resolve({ status, totalRows, completedAt: scheduler.now(), ...failure });
  const chunks = deriveResults(descriptor, (paused) =>
    // The caller receives the header before any row is read.
    from(Promise.resolve()).pipe(
      concatMap(() => execute(descriptor, [plan], options, paused)),
      tap({
        next({ inputRowCount, patch }) {
          totalRows = inputRowCount;
          if (patch.stop) resolveDone('completed');
        },
        error: (error: unknown) => resolveDone('errored', { error }),
      }),
      takeUntil(fromAbortSignal(signal)),
      finalize(() => resolveDone('cancelled', signal?.aborted ? { error: signal.reason } : undefined)),
      map(({ patch }) => patch),
      materializePatches(options.emit),
    ),
  ) as Observable<EmittedChunk<RunningRow<Request, T, Custom>, Emit>>;
  const iterator = iterate(chunks)[Symbol.asyncIterator]();
  return { header, chunks: toAsyncIterable(() => iterator), done };
}
