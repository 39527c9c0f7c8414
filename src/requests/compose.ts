import { asyncScheduler, concatMap, defer, type Observable } from 'rxjs';
import * as v from 'valibot';
import type { Component } from '../components/define-component.ts';
import type { PauseSignal } from '../core/backpressure.ts';
import type { AnyObservable } from '../core/observable.ts';
import { checkOptions } from '../core/options.ts';
import type { Input, StopReason } from '../core/page.ts';
import {
  createRequestError,
  createUnknownNameError,
  namedEntries,
  omitEmpty,
  parseObject,
} from '../core/schema.ts';
import { deriveResults, describeSource } from '../core/source.ts';
import { PACED_VALIDATORS, RUN_VALIDATORS, type PacedOptions, type RunOptions } from '../engine/execute.ts';
import { materializeIndexedPatches, type IndexedPatch } from '../engine/materializer.ts';
import { evaluateOverlay, readGroupKeys, readNumberColumn, sortByKeys } from '../engine/overlays.ts';
import { collectItems, forEachIndex, fromTask, type Task } from '../engine/task.ts';
import { OPERATORS } from '../plan/operator-table.ts';
import type { Overlay, OverlayResult } from '../plan/overlays.ts';
import {
  getCanonicalByName,
  parseEntries,
  parseOperatorCall,
  type OperatorCall,
  type ParseOptions,
} from '../plan/parse-request.ts';
import { planRequest, type Plan } from '../plan/plan.ts';
import type { ResultRow, RunningRow, SlotOverlaySpec, TideRequest } from '../plan/request-types.ts';
import type { EmitMode, EmitOptions, EmittedChunk, Result } from '../plan/result-types.ts';
import type { CheckedRequests } from '../plan/checked-request.ts';
import { describeSourceArgument, runToCompletion, streamPatches, type CompletedPlan } from './run-plans.ts';

/** Several requests that run in one scan. */
export interface Composition<Requests = readonly TideRequest[]> {
  readonly requests: Requests;
  /** Comparisons of one request's result with another's. `slot` and `reference` are indexes of `requests`. */
  readonly overlays?: Readonly<Record<string, SlotOverlaySpec>> | undefined;
}

/** The result of `compose`, with one entry of `responses` for each request. */
export interface ComposedResult<Responses = readonly Result[]> {
  readonly responses: Responses;
  /** Each has one value for each row of its `slot`. */
  readonly overlays: Result['overlays'];
  /** Why the scan stopped, and where. A request with a `limit` on rows may have stopped earlier. */
  readonly stop: StopReason;
  readonly lastOffset: number;
}

interface CompositionPlan {
  readonly plans: Plan[];
  readonly overlays: OperatorCall<Overlay>[];
  readonly canonical: object;
}

function checkSlotOverlay({ path, params }: OperatorCall<Overlay>, plans: readonly Plan[]): void {
  const [slot, reference] = (['slot', 'reference'] as const).map((key) => {
    const plan = plans[params[key] as number];
    if (plan?.kind !== 'snapshot')
      throw createRequestError([...path, key], 'it must be the index of a request that aggregates.');
    const fieldKey = key === 'reference' && params.referenceField !== undefined ? 'referenceField' : 'field';
    const names = plan.aggregates.map(({ name }) => name);
    if (!names.includes(params[fieldKey] as string))
      throw createUnknownNameError([...path, fieldKey], 'aggregate', params[fieldKey], names);
    return plan;
  });
  const unmatched = reference!.groupers.find(
    ({ name }) => !slot!.groupers.some((grouper) => grouper.name === name),
  );
  if (unmatched)
    throw createRequestError(
      [...path, 'reference'],
      `it groups by "${unmatched.name}" and the slot does not, so rows cannot be matched.`,
    );
}

export function planComposition(input: unknown, options: ParseOptions): CompositionPlan {
  const composition = parseObject(
    [],
    { requests: v.array(v.unknown()), overlays: v.optional(namedEntries()) },
    input,
  );
  const plans = parseEntries(['requests'], composition.requests, (path, request) =>
    planRequest(request, options, path),
  );
  if (plans.length === 0) throw createRequestError(['requests'], 'it needs at least one request.');
  const overlays = parseEntries(['overlays'], composition.overlays, (path, spec) =>
    parseOperatorCall<Overlay>(path, OPERATORS.compositionOverlays, spec),
  );
  for (const overlay of overlays) checkSlotOverlay(overlay, plans);
  const canonical = omitEmpty({
    requests: plans.map((plan) => plan.canonical),
    overlays: getCanonicalByName(overlays),
  });
  return { plans, overlays, canonical };
}

/** Joins the rows of `slot` to those of `reference` by the reference's group keys, and compares their values. */
function* computeSlotOverlay(
  call: OperatorCall<Overlay>,
  plans: readonly Plan[],
  completed: readonly CompletedPlan[],
): Task<OverlayResult> {
  const { slot, reference, field, referenceField = field } = call.params as unknown as SlotOverlaySpec;
  const [view, referenceView] = [completed[slot]!.view!, completed[reference]!.view!];
  const { groupers } = plans[reference]!;
  const referenceKeys = yield* readGroupKeys(referenceView, groupers);
  const referenceValues = yield* readNumberColumn(referenceView, referenceField);
  const valuesByKey = new Map<string, number>();
  yield* forEachIndex(referenceKeys.length, (id) =>
    valuesByKey.set(referenceKeys[id]!, referenceValues[id]!),
  );

  const keys = yield* readGroupKeys(view, groupers);
  const references = yield* collectItems(keys.length, (id) => valuesByKey.get(keys[id]!) ?? NaN);
  const overlay = yield* evaluateOverlay(
    plans[slot]!,
    call,
    view,
    yield* readNumberColumn(view, field),
    references,
  );
  const unmatchedIds = (yield* sortByKeys(view)).filter(
    (id) => Number.isNaN(references[id]) && !valuesByKey.has(keys[id]!),
  );
  if (unmatchedIds.length === 0) return overlay;
  const warning = `Request ${reference} has no row with the keys of ${unmatchedIds.length} of the rows, such as ${keys[unmatchedIds[0]!]}, so their value is null.`;
  return { values: overlay.values, warnings: [...overlay.warnings, warning] };
}

function* combineResults(
  { plans, overlays }: CompositionPlan,
  completed: readonly CompletedPlan[],
): Task<ComposedResult> {
  const responses = completed.map(({ result }) => result);
  const { stop, lastOffset } = responses.reduce((furthest, next) =>
    next.lastOffset > furthest.lastOffset ||
    (next.lastOffset === furthest.lastOffset && furthest.stop === 'MaxRecords')
      ? next
      : furthest,
  );
  const entries: [string, OverlayResult][] = [];
  for (const call of overlays) entries.push([call.name, yield* computeSlotOverlay(call, plans, completed)]);
  return { responses, overlays: Object.fromEntries(entries), stop, lastOffset };
}

/**
 * Runs several requests in one scan, and emits all their results once.
 *
 * ```ts
 * compose(csv(file), { requests: [byRegion, byMonth] }).subscribe(({ responses: [regions, months] }) => draw(regions, months));
 * ```
 *
 * @param source An Observable of pages or of single records.
 * @param composition The requests, and overlays across them. An invalid one fails the Observable with `INVALID_REQUEST`.
 * @param options `cache`, `components`, `limits` and `scheduler`.
 * @throws `INVALID_OPTION` for an invalid `source` or option.
 */
export function compose<
  T,
  const Requests extends readonly TideRequest<NoInfer<Custom>>[],
  Custom extends Component = never,
>(
  source: AnyObservable<Input<T>>,
  composition: Composition<CheckedRequests<Requests, T, Custom>>,
  options: RunOptions<Custom> = {},
): Observable<
  ComposedResult<{ readonly [Index in keyof Requests]: Result<ResultRow<Requests[Index], T, Custom>> }>
> {
  checkOptions('compose', options, RUN_VALIDATORS);
  const descriptor = describeSourceArgument('compose', source);
  return defer(() => {
    const plan = planComposition(composition, options);
    // A cached result has only the visible rows, and an overlay needs all of them.
    const cache = plan.overlays.length > 0 ? undefined : options.cache;
    return runToCompletion(descriptor, plan.plans, { ...options, cache }).pipe(
      concatMap((completed) =>
        fromTask(combineResults(plan, completed), options.scheduler ?? asyncScheduler),
      ),
    ) as Observable<ComposedResult<never>>;
  });
}

/** A chunk of the request at `index`. Testing `index` narrows the type of the rows. */
export type SlotChunk<
  Requests extends readonly unknown[],
  T,
  Custom extends Component = never,
  Emit extends EmitMode = 'snapshots',
> = {
  [Index in keyof Requests]: {
    readonly index: Index extends `${infer Position extends number}` ? Position : number;
    readonly chunk: EmittedChunk<RunningRow<Requests[Index], T, Custom>, Emit>;
  };
}[number];

/** `composeStream` before materialization: it emits serializable patches. */
export function composePatches(
  source: AnyObservable<unknown>,
  composition: unknown,
  options: PacedOptions<Component> & EmitOptions,
  paused?: PauseSignal,
): Observable<IndexedPatch> {
  checkOptions('composeStream', options, PACED_VALIDATORS);
  function createPlans(): Plan[] {
    const { plans, overlays } = planComposition(composition, options);
    if (overlays.length > 0)
      throw createRequestError(
        ['overlays'],
        'overlays across slots need every result to be complete. Use compose.',
      );
    return plans;
  }
  return streamPatches(describeSource(source), createPlans, options, paused);
}

/**
 * Runs several requests in one scan, and emits the chunks of each while it scans.
 *
 * ```ts
 * composeStream(csv(file), { requests }).subscribe(({ index, chunk }) => panels[index].draw(chunk));
 * ```
 *
 * @param source An Observable of pages or of single records.
 * @param composition The requests. An invalid one fails the Observable with `INVALID_REQUEST`.
 * @param options `every` (16 ms), `emit` (`'snapshots'`), `state`, `cache`, `components`, `limits` and `scheduler`.
 * @throws `INVALID_OPTION` for an invalid `source` or option.
 */
export function composeStream<
  T,
  const Requests extends readonly TideRequest<NoInfer<Custom>>[],
  Custom extends Component = never,
  Emit extends EmitMode = 'snapshots',
>(
  source: AnyObservable<Input<T>>,
  composition: Omit<Composition<CheckedRequests<Requests, T, Custom>>, 'overlays'>,
  options: PacedOptions<Custom> & EmitOptions<Emit> = {},
): Observable<SlotChunk<Requests, T, Custom, NoInfer<Emit>>> {
  checkOptions('composeStream', options, PACED_VALIDATORS);
  return deriveResults(describeSourceArgument('composeStream', source), (paused) =>
    composePatches(source, composition, options, paused).pipe(materializeIndexedPatches(options.emit)),
  ) as Observable<SlotChunk<Requests, T, Custom, Emit>>;
}
