import { defer, map, toArray, type Observable } from 'rxjs';
import type { Component } from '../components/define-component.ts';
import type { PauseSignal } from '../core/backpressure.ts';
import type { AnyObservable } from '../core/observable.ts';
import { checkArgument, observableValidator } from '../core/options.ts';
import { describeSource, type SourceDescriptor } from '../core/source.ts';
import { execute, type ProcessOptions } from '../engine/execute.ts';
import type { IndexedPatch } from '../engine/materializer.ts';
import type { ResultView } from '../engine/plan-operator.ts';
import type { Plan } from '../plan/plan.ts';
import type { Row } from '../plan/request-types.ts';
import type { Chunk, EmitOptions, Result } from '../plan/result-types.ts';

export interface CompletedPlan {
  readonly result: Result;
  /** Undefined for a cached result. */
  readonly view: ResultView | undefined;
}

/** A result while it runs: only the last one has `stop`. */
export type Running<Finished> = Omit<Finished, 'stop'> & Pick<Chunk, 'progress' | 'behind' | 'stop'>;

export function getProgress({ progress, behind }: Chunk): Pick<Chunk, 'progress' | 'behind'> {
  return behind ? { progress, behind } : { progress };
}

/** Validates the `source` argument of the public function `functionName`, and returns its descriptor. */
export function describeSourceArgument(
  functionName: string,
  source: AnyObservable<unknown>,
): SourceDescriptor<unknown> {
  checkArgument(functionName, 'the source', source, observableValidator);
  return describeSource(source);
}

/** Converts the last chunk of a run to its buffered result. */
export function toResult({ rows, components, overlays, issues, stop, lastOffset, state }: Chunk): Result {
  return {
    rows,
    ...(components && { components }),
    overlays: overlays!,
    issues,
    stop: stop!,
    lastOffset,
    ...(state && { state }),
  };
}

/** Plans the requests on subscription, runs them in one scan, and emits their serializable patches. */
export function streamPatches(
  source: SourceDescriptor<unknown>,
  createPlans: () => readonly Plan[],
  options: ProcessOptions<Component> & EmitOptions,
  paused: PauseSignal | undefined,
): Observable<IndexedPatch> {
  return defer(() => execute(source, createPlans(), options, source.pausable ? paused : undefined)).pipe(
    map(({ index, patch }) => ({ index, patch })),
  );
}

/** Runs `plans` in one scan, and emits their results once, in the same order. */
export function runToCompletion(
  source: SourceDescriptor<unknown>,
  plans: readonly Plan[],
  options: Omit<ProcessOptions<Component>, 'every'>,
): Observable<CompletedPlan[]> {
  return execute(source, plans, { ...options, every: Infinity }).pipe(
    toArray(),
    map((emissions) =>
      emissions
        .sort((left, right) => left.index - right.index)
        // Each run has only one patch, so its edits are its rows.
        .map(({ patch, view }) => ({ result: toResult({ ...patch, rows: patch.edits as Row[] }), view })),
    ),
  );
}
