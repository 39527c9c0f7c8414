import {
  asyncScheduler,
  concat,
  concatMap,
  ignoreElements,
  of,
  tap,
  type MonoTypeOperatorFunction,
  type Observable,
  type SchedulerLike,
} from 'rxjs';
import type { Component } from '../components/define-component.ts';
import type { PauseSignal } from '../core/backpressure.ts';
import type { Cache } from '../core/cache.ts';
import { TideError } from '../core/errors.ts';
import {
  booleanValidator,
  createEnumValidator,
  durationValidator,
  objectValidator,
  schedulerValidator,
  type Validator,
  type Validators,
} from '../core/options.ts';
import type { MemoryBudget } from '../core/memory-budget.ts';
import { isPage } from '../core/page.ts';
import type { OpenOptions, SourceDescriptor } from '../core/source.ts';
import type { ParseOptions } from '../plan/parse-request.ts';
import { checkDeltaSupport, type Plan } from '../plan/plan.ts';
import type { EmitOptions, RunState } from '../plan/result-types.ts';
import { AggregateResult } from './aggregate-result.ts';
import { scanWithCheckpoint } from './checkpoint.ts';
import { Executor } from './executor.ts';
import { createFingerprinter } from './fingerprint.ts';
import { scanWithCache } from './result-cache.ts';
import { Run } from './run.ts';
import { scanSource, type Emission } from './shared-scan.ts';
import { deserializeRun } from './state.ts';

/** The options of every function that runs requests. */
export interface RunOptions<Custom extends Component = never> extends ParseOptions<Custom> {
  /** Caches results over sources with a content identity, such as files. */
  readonly cache?: Cache | undefined;
  /** Default: `asyncScheduler`. */
  readonly scheduler?: SchedulerLike | undefined;
  /**
   * The number of threads that scan a CSV, NDJSON or Parquet file from `readRows`. `'auto'` chooses it from the size
   * of the file and the number of cores. Other sources, and requests that cannot merge, use one. Default: 1.
   */
  readonly threads?: number | 'auto' | undefined;
}

/** The options of a function that emits running results. */
export interface PacedOptions<Custom extends Component = never> extends RunOptions<Custom> {
  /** The minimum milliseconds between chunks. 0 emits one for each page, and Infinity only the last. Default: 16. */
  readonly every?: number | undefined;
  /** Adds `state` to each chunk, for `resume` and `mergeStates`. Default: false. */
  readonly state?: boolean | undefined;
}

/** The options of `processStream`. */
export interface ProcessOptions<Custom extends Component = never> extends PacedOptions<Custom> {
  /** Continues from the `state` of a chunk. */
  readonly resume?: RunState | undefined;
  /** Saves the state of the run in this cache, and continues from the state that it finds there. */
  readonly checkpoint?: Cache | undefined;
}

const cacheValidator: Validator = [
  'a cache, such as memoryCache()',
  (value) => typeof (value as Partial<Cache> | null)?.get === 'function',
];
export const PARSE_VALIDATORS: Validators<ParseOptions> = {
  components: [
    'a list of components from defineComponent',
    (list) =>
      Array.isArray(list) && list.every((component: Partial<Component> | null) => component?.aggregator),
  ],
  limits: objectValidator,
};
export const RUN_VALIDATORS: Validators<RunOptions> = {
  ...PARSE_VALIDATORS,
  cache: cacheValidator,
  scheduler: schedulerValidator,
  threads: [
    "'auto' or an integer from 1 to 256",
    (value) => value === 'auto' || (Number.isInteger(value) && Number(value) >= 1 && Number(value) <= 256),
  ],
};
export const PACED_VALIDATORS: Validators<PacedOptions & EmitOptions> = {
  ...RUN_VALIDATORS,
  emit: createEnumValidator('snapshots', 'deltas'),
  every: durationValidator,
  state: booleanValidator,
};
export const PROCESS_VALIDATORS: Validators<ProcessOptions & EmitOptions> = {
  ...PACED_VALIDATORS,
  resume: objectValidator,
  checkpoint: cacheValidator,
};

export const DEFAULT_EVERY_MS = 16;

/** Runs `plans` over one scan of `source`, and emits their patches. `resume` and `checkpoint` need a single plan. */
export function execute(
  source: SourceDescriptor<unknown>,
  plans: readonly Plan[],
  options: ProcessOptions<Component> & EmitOptions & { readonly serverBudget?: MemoryBudget },
  paused?: PauseSignal,
): Observable<Emission> {
  const {
    every = DEFAULT_EVERY_MS,
    scheduler = asyncScheduler,
    state: savesState = false,
    resume,
    checkpoint,
    emit,
    serverBudget,
    threads,
  } = options;
  const cache = source.immutable ? options.cache : undefined;
  if (emit === 'deltas') plans.forEach(checkDeltaSupport);
  if (
    (resume && !source.seekable) ||
    (checkpoint && !(source.seekable && source.identity && !source.hasOpaqueSteps))
  ) {
    const requirement = resume
      ? 'resume needs a source that can be opened at an offset'
      : 'checkpoint needs a source with an identity';
    throw new TideError(
      'NOT_REPEATABLE',
      `${requirement}, such as a file or a stream, with no other operator before the request.`,
    );
  }
  // A cache entry is a snapshot, so it needs the order of the rows.
  const needsOrder = emit !== 'deltas' || cache !== undefined;
  const createRun = (plan: Plan): Run =>
    new Run(new Executor(plan, scheduler, new AggregateResult(plan, needsOrder)));
  // Hashing a file costs an extra read, so the identity is requested only if it is needed.
  const readIdentity = savesState || resume || checkpoint || cache ? source.identity : undefined;

  function start(initialIdentity: string | undefined): Observable<Emission> {
    let identity = initialIdentity;
    const getIdentity = (): string | undefined => identity;
    // A stream that does not exist yet has no identity, so it is requested again when the first records arrive.
    const open = (openOptions: OpenOptions): Observable<unknown> =>
      source
        .open(openOptions)
        .pipe(delayFirstRecord(() => readIdentity!().pipe(tap((value) => (identity = value)))));
    const scannedSource = readIdentity && identity === undefined ? { ...source, open } : source;
    const scan = (...runs: Run[]): Observable<Emission> =>
      scanSource(scannedSource, runs, {
        every,
        scheduler,
        paused,
        savesState,
        getIdentity,
        serverBudget,
        threads,
      });
    const scanFromStart = (missedPlans: readonly Plan[]): Observable<Emission> =>
      scan(...missedPlans.map(createRun));

    if (resume) return scan(resumeRun(() => createRun(plans[0]!), resume, identity, source.array));
    if (checkpoint && !source.startsAtHead)
      return scanWithCheckpoint(checkpoint, plans[0]!, { scheduler, getIdentity, createRun, scan });
    return cache && identity !== undefined
      ? scanWithCache(cache, identity, savesState, plans, scanFromStart)
      : scanFromStart(plans);
  }

  return readIdentity ? readIdentity().pipe(concatMap(start)) : start(undefined);
}

function resumeRun(
  createRun: () => Run,
  state: RunState,
  identity: string | undefined,
  array: readonly unknown[] | undefined,
): Run {
  const run = createRun();
  const saved = deserializeRun(run, state);
  // A null identity without `anonymous` matches any source: the stream did not exist yet.
  const isOtherSource =
    saved.identity === null ? saved.anonymous && identity !== undefined : saved.identity !== identity;
  const isOtherArray =
    array &&
    saved.fingerprint !== undefined &&
    saved.fingerprint !== createFingerprinter(array)(run.maxOffset);
  if (isOtherSource || isOtherArray) {
    const message =
      'The state was saved over another source, or the source has changed. Run the request from the start.';
    throw new TideError('SOURCE_CHANGED', message);
  }
  // The statistics cover only the rows up to the stop, so including later rows needs every pass again.
  const { passes, kind } = run.executor.plan;
  return saved.stop && saved.stop !== 'Done' && passes > 1 && kind === 'snapshot' ? createRun() : run;
}

/** Delays the first page that has records, and the pages after it, until `getDelay()` completes. */
function delayFirstRecord(getDelay: () => Observable<unknown>): MonoTypeOperatorFunction<unknown> {
  let hasRecords = false;
  return concatMap((page) => {
    if (hasRecords || !isPage(page) || page.offsets.length === 0) return of(page);
    hasRecords = true;
    return concat(getDelay().pipe(ignoreElements()), of(page));
  });
}
