import { asyncScheduler, concatMap, defer, first, merge, Observable, tap } from 'rxjs';
import type { Component } from '../components/define-component.ts';
import { TideError } from '../core/errors.ts';
import { checkMemory } from '../core/memory-budget.ts';
import { checkArgument, checkOptions } from '../core/options.ts';
import { forwardErrors } from '../core/subscribe.ts';
import { AggregateResult } from '../engine/aggregate-result.ts';
import { DEFAULT_EVERY_MS, PACED_VALIDATORS, type PacedOptions } from '../engine/execute.ts';
import { Executor } from '../engine/executor.ts';
import { materializePatches } from '../engine/materializer.ts';
import { Run } from '../engine/run.ts';
import { deserializeRun, serializeRun, type SavedRun } from '../engine/state.ts';
import { fromTask, runTaskSync, type Task } from '../engine/task.ts';
import { AdaptiveThrottle } from '../engine/throttle.ts';
import { checkDeltaSupport, isLive, planRequest, type Plan } from '../plan/plan.ts';
import type { Row, RunningRow, TideRequest } from '../plan/request-types.ts';
import type { ChunkPatch, EmitMode, EmitOptions, EmittedChunk, RunState } from '../plan/result-types.ts';
import { isAnyObservable, toObservable, type AnyObservable } from '../core/observable.ts';

const SAVED_STATE_HINT = 'of({ state }) for a saved state';

type Shard = AnyObservable<{ readonly state?: RunState | undefined; readonly behind?: true | undefined }>;

/** Returns why the states of `plan` cannot be merged, or undefined if they can. */
export function getMergeProblem({ kind, attributes }: Plan): string | undefined {
  const lateAttribute = attributes.find(({ pass }) => pass > 0);
  return kind === 'append'
    ? 'The request returns rows, which have no state to merge.'
    : lateAttribute &&
        `"${lateAttribute.name}" (${lateAttribute.params.op}) needs a statistic of all rows, and each shard has only its own.`;
}

function checkShardState(plan: Plan, state: RunState | undefined, shard: number): SavedRun {
  if (!state)
    throw new TideError(
      'INVALID_STATE',
      `Shard ${shard} has no state. Run it with { state: true }, or pass ${SAVED_STATE_HINT}.`,
      { shard },
    );
  const blockingCall = [...plan.groupers, ...plan.aggregates].find((call) => !isLive(call));
  if (blockingCall && !(state as SavedRun).stop) {
    const { alternative = 'a mergeable operator' } = blockingCall.definition;
    const message = `"${blockingCall.name}" (${blockingCall.params.op}) merges only when finished, and shard ${shard} is not. Run the shards with { every: Infinity }, or use ${alternative}.`;
    throw new TideError('NOT_MERGEABLE', message);
  }
  return state as SavedRun;
}

function mergeShards(
  plan: Plan,
  shards: readonly Shard[],
  options: PacedOptions<Component> & EmitOptions,
): Observable<ChunkPatch> {
  const { every = DEFAULT_EVERY_MS, scheduler = asyncScheduler } = options;
  const result = new AggregateResult(plan, options.emit !== 'deltas');
  /** The latest state of each shard. It is deserialized when it is first merged. */
  const latest = shards.map(
    (): { readonly state: SavedRun; readonly behind: boolean; run?: Run } | undefined => undefined,
  );
  const isFinished = (): boolean => latest.every((shard) => shard?.state.stop);
  let sequence = 0;

  function* flushMerged(): Task<ChunkPatch> {
    const run = new Run(new Executor(plan, scheduler, result));
    let shardByteLength = 0;
    for (const shard of latest.filter((entry) => entry !== undefined)) {
      if (!shard.run) deserializeRun((shard.run = new Run(new Executor(plan, scheduler))), shard.state);
      shardByteLength += shard.run.executor.getByteLength();
      checkMemory(shardByteLength + run.executor.getByteLength(), plan.limits.memoryBytes);
      yield* run.executor.merge(shard.run.executor);
      run.progress += shard.run.progress;
    }
    run.progress = shards.length > 0 ? run.progress / shards.length : 1;
    run.lastOffset = run.executor.filter.rowCount - 1;
    run.sequence = sequence++;
    run.isBehind = latest.some((shard) => shard?.behind);
    if (isFinished()) run.stop = latest.find((shard) => shard!.state.stop !== 'Done')?.state.stop ?? 'Done';
    const { patch } = yield* run.flush();
    // No source has this identity, so a merged state can be merged again but never resumed.
    if (options.state) patch.state = serializeRun(run, 'merged');
    return patch;
  }

  const updates = shards.map((shard, index) =>
    toObservable(shard).pipe(
      tap({
        next: ({ state, behind = false }) =>
          (latest[index] = { state: checkShardState(plan, state, index), behind }),
        complete() {
          if (!latest[index]?.state.stop)
            throw new TideError(
              'MISSING_STOP',
              `Shard ${index} completed without a stop, so its result is incomplete.`,
              { shard: index },
            );
        },
      }),
    ),
  );

  return new Observable((subscriber) => {
    const throttle = new AdaptiveThrottle(every, scheduler, subscriber, () =>
      forwardErrors(subscriber, () => isFinished() || subscriber.next(runTaskSync(flushMerged()))),
    );
    merge(...updates)
      .pipe(
        tap(() => throttle.request()),
        first(isFinished, undefined),
        concatMap(() => fromTask(flushMerged(), scheduler)),
      )
      .subscribe(subscriber);
  });
}

/**
 * Combines the latest chunks of several shards into one running result. It stops when all shards have: with
 * `Done`, unless one has another stop.
 *
 * ```text
 * first                                   -a---(b|)
 * second                                  ---c-----(d|)
 * mergeStates(request, [first, second])   -w-x-y---(z|)    w: a; x: a + c; y: b + c; z: b + d
 * ```
 *
 * @param request The request that every shard runs. The Observable fails with `NOT_MERGEABLE` if it cannot be merged.
 * @param shards The chunks of each shard, run with `{ state: true }`. The Observable fails with `INVALID_STATE` for a
 *   chunk without a valid state, and with `MISSING_STOP` for a shard that completes without a stop.
 * @param options `every` (16 ms), `emit` (`'snapshots'`), `state`, `components`, `limits` and `scheduler`.
 * @throws `INVALID_OPTION` for invalid `shards` or an invalid option.
 */
export function mergeStates<
  const Request extends TideRequest<NoInfer<Custom>>,
  Custom extends Component = never,
  Emit extends EmitMode = 'snapshots',
>(
  request: Request,
  shards: readonly Shard[],
  options: Omit<PacedOptions<Custom>, 'cache' | 'threads'> & EmitOptions<Emit> = {},
): Observable<EmittedChunk<RunningRow<Request, Row, Custom>, NoInfer<Emit>>> {
  const { cache: _cache, threads: _threads, ...validators } = PACED_VALIDATORS;
  checkOptions('mergeStates', options, validators);
  checkArgument('mergeStates', 'the shards', shards, ['a list of Observables', Array.isArray]);
  for (const [index, shard] of shards.entries())
    checkArgument('mergeStates', `shard ${index}`, shard, [
      `an Observable, such as ${SAVED_STATE_HINT}`,
      isAnyObservable,
    ]);

  return defer(() => {
    const plan = planRequest(request, options);
    const problem = getMergeProblem(plan);
    if (problem) throw new TideError('NOT_MERGEABLE', `${problem} Join the sources with concatPages.`);
    if (options.emit === 'deltas') checkDeltaSupport(plan);
    return mergeShards(plan, shards, options).pipe(materializePatches(options.emit));
  }) as Observable<EmittedChunk<RunningRow<Request, Row, Custom>, Emit>>;
}
