import { concatMap, defer, EMPTY, map, of, type Observable } from 'rxjs';
import * as v from 'valibot';
import type { Component } from '../components/define-component.ts';
import type { AnyObservable } from '../core/observable.ts';
import { checkOptions } from '../core/options.ts';
import type { Input } from '../core/page.ts';
import { createRequestError, parseObject } from '../core/schema.ts';
import { deriveResults, describeSource } from '../core/source.ts';
import { PACED_VALIDATORS, RUN_VALIDATORS, type PacedOptions, type RunOptions } from '../engine/execute.ts';
import { materializeIndexedPatches } from '../engine/materializer.ts';
import { checkBufferedValues, countBufferedValues } from '../plan/limits.ts';
import { parseEntries, type ParseOptions } from '../plan/parse-request.ts';
import { checkFields, isLive, planRequest, type Plan } from '../plan/plan.ts';
import type { ResultRow, Row, TideRequest } from '../plan/request-types.ts';
import type { Chunk, Result } from '../plan/result-types.ts';
import type { Checked, ExpectedRequest } from '../plan/checked-request.ts';
import { fromRows } from '../sources/from-rows.ts';
import {
  describeSourceArgument,
  getProgress,
  runToCompletion,
  streamPatches,
  toResult,
  type Running,
} from './run-plans.ts';

/** The result of the last stage of a chain. */
export interface ChainResult<Of = Row> extends Omit<Result<Of>, 'state'> {
  /** The result of each stage, without its rows. The top-level `issues` are those of all stages. */
  readonly stages: readonly Omit<Result, 'rows'>[];
}

/** One emission of `chainStream`. Only the last has `stop`. */
export type ChainChunk<Of = Row> = Running<Omit<ChainResult<Of>, 'stages'>> & {
  readonly stages: readonly (Omit<Result, 'rows' | 'stop'> & Pick<Chunk, 'stop'>)[];
};

type LastStageRow<Stages, T, Custom extends Component> = Stages extends readonly [infer First, ...infer Rest]
  ? LastStageRow<Rest, ResultRow<First, T, Custom>, Custom>
  : Stages extends readonly []
    ? T
    : Row;

/** Each stage is checked against the rows of the previous one. */
type ExpectedStages<Stages, T, Custom extends Component> = Stages extends readonly [
  infer First,
  ...infer Rest,
]
  ? readonly [ExpectedRequest<First, T, Custom>, ...ExpectedStages<Rest, ResultRow<First, T, Custom>, Custom>]
  : Stages extends readonly []
    ? Stages
    : readonly TideRequest<Custom>[];

export function planChain(input: unknown, options: ParseOptions): { plans: Plan[]; canonical: object } {
  const { stages } = parseObject([], { stages: v.array(v.unknown()) }, input);
  const plans = parseEntries(['stages'], stages, (path, stage) => planRequest(stage, options, path));
  if (plans.length === 0) throw createRequestError(['stages'], 'it needs at least one stage.');
  let columns: readonly string[] | undefined;
  for (const plan of plans) {
    if (columns) checkFields(plan, columns);
    columns = plan.columns ?? (columns && [...columns, ...plan.declaredAttributes]);
  }
  return { plans, canonical: { stages: plans.map((plan) => plan.canonical) } };
}

function runLaterStages(
  firstResult: Result,
  plans: readonly Plan[],
  options: RunOptions<Component>,
): Observable<ChainResult> {
  function runStage(results: readonly Result[], plan: Plan): Observable<Result[]> {
    const input = describeSource(fromRows(results.at(-1)!.rows, { scheduler: options.scheduler }));
    return runToCompletion(input, [plan], options).pipe(
      map(([completed]) => [...results, completed!.result]),
    );
  }
  return plans
    .reduce(
      (previous, plan) => previous.pipe(concatMap((results) => runStage(results, plan))),
      of([firstResult]),
    )
    .pipe(
      map((results) => ({
        ...results.at(-1)!,
        issues: results.flatMap(({ issues }) => issues),
        stop: firstResult.stop,
        lastOffset: firstResult.lastOffset,
        stages: results.map(({ rows: _rows, ...stage }) => stage),
      })),
    );
}

/**
 * Runs each stage over the rows of the previous stage, and emits the last stage's result once. `stop` and
 * `lastOffset` are those of the read of `source`.
 *
 * ```ts
 * chain(csv(file), { stages: [totalByCustomer, { aggregate: { typical: { op: 'median', field: 'total' } } }] });
 * ```
 *
 * @param source An Observable of pages or of single records.
 * @param spec The requests, in order. An invalid one fails the Observable with `INVALID_REQUEST`.
 * @param options `cache`, `components`, `limits` and `scheduler`.
 * @throws `INVALID_OPTION` for an invalid `source` or option.
 */
export function chain<
  T,
  const Stages extends readonly TideRequest<NoInfer<Custom>>[],
  Custom extends Component = never,
>(
  source: AnyObservable<Input<T>>,
  spec: { readonly stages: Checked<Stages, ExpectedStages<Stages, T, Custom>> },
  options: RunOptions<Custom> = {},
): Observable<ChainResult<LastStageRow<Stages, T, Custom>>> {
  checkOptions('chain', options, RUN_VALIDATORS);
  const descriptor = describeSourceArgument('chain', source);
  return defer(() => {
    const [firstPlan, ...laterPlans] = planChain(spec, options).plans;
    return runToCompletion(descriptor, [firstPlan!], options).pipe(
      concatMap(([completed]) => runLaterStages(completed!.result, laterPlans, options)),
    ) as Observable<ChainResult<LastStageRow<Stages, T, Custom>>>;
  });
}

/** False if the running rows of the first stage lack something that a later stage would need to be correct. */
function hasRunningInput(firstPlan: Plan, laterPlans: readonly Plan[]): boolean {
  const { passes, isBlocking, chunkKind, groupers, aggregates, sort } = firstPlan;
  const isUsed = (name: string): boolean =>
    sort.some(({ field }) => field === name) || laterPlans.some(({ fields }) => fields.has(name));
  return (
    passes === 1 &&
    !(isBlocking && chunkKind === 'append') &&
    groupers.every(isLive) &&
    aggregates.every((call) => isLive(call) || !isUsed(call.name))
  );
}

/**
 * `chain` with running results: the later stages run again for each chunk of the first. The last result equals that
 * of `chain`. If a later stage needs a column of class `none` from the first, there is only the last.
 *
 * ```ts
 * chainStream(orders$, { stages: [totalByCustomer, { where: 'total > 1000' }] }).subscribe(({ rows }) => draw(rows));
 * ```
 *
 * @param source An Observable of pages or of single records.
 * @param spec The requests, in order. An invalid one fails the Observable with `INVALID_REQUEST`.
 * @param options `every` (16 ms), `cache`, `components`, `limits` and `scheduler`.
 * @throws `INVALID_OPTION` for an invalid `source` or option.
 */
export function chainStream<
  T,
  const Stages extends readonly TideRequest<NoInfer<Custom>>[],
  Custom extends Component = never,
>(
  source: AnyObservable<Input<T>>,
  spec: { readonly stages: Checked<Stages, ExpectedStages<Stages, T, Custom>> },
  options: Omit<PacedOptions<Custom>, 'state'> = {},
): Observable<ChainChunk<LastStageRow<Stages, T, Custom>>> {
  checkOptions('chainStream', options, { ...RUN_VALIDATORS, every: PACED_VALIDATORS.every });
  const descriptor = describeSourceArgument('chainStream', source);
  return deriveResults(descriptor, (paused) =>
    defer(() => {
      const [firstPlan, ...laterPlans] = planChain(spec, options).plans as [Plan, ...Plan[]];
      const every = hasRunningInput(firstPlan, laterPlans) ? options.every : Infinity;
      let latestChunk: Chunk | undefined;
      return streamPatches(descriptor, () => [firstPlan], { ...options, every }, paused).pipe(
        materializeIndexedPatches(),
        map(({ chunk }) => {
          const rows =
            chunk.kind === 'append' && latestChunk ? latestChunk.rows.concat(chunk.rows) : chunk.rows;
          checkBufferedValues(countBufferedValues(rows), firstPlan.limits);
          return (latestChunk = { ...chunk, rows });
        }),
        // A chunk that was superseded while the later stages ran is skipped.
        concatMap((chunk) =>
          chunk === latestChunk
            ? runLaterStages(toResult({ overlays: {}, ...chunk }), laterPlans, options).pipe(
                map(({ stop, ...result }) => ({ ...result, ...getProgress(chunk), ...(stop && { stop }) })),
              )
            : EMPTY,
        ),
      );
    }),
  ) as Observable<ChainChunk<LastStageRow<Stages, T, Custom>>>;
}
