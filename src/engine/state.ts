import { assertState, readIndexes, readNumbers } from '../components/saved-state.ts';
import { getErrorMessage, TideError } from '../core/errors.ts';
import { STOP_REASONS, type StopReason } from '../core/page.ts';
import { isRecord } from '../core/schema.ts';
import { getPlanHash } from '../plan/plan.ts';
import type { RunState } from '../plan/result-types.ts';
import type { PassEnd, Run } from './run.ts';

/** Raise it, with a migration, when the output of any `serialize` changes. A new optional field needs no migration. */
const STATE_VERSION = 1;

/** A stored format: its field names never change. */
export interface SavedRun extends RunState {
  /** The names and versions of the custom components. */
  readonly components: readonly string[];
  /** The source is of a kind that has no identity, such as an array. */
  readonly anonymous?: true;
  /** For an array: a hash of the rows consumed. Release 0.1.0 saved none. */
  readonly fingerprint?: number;
  readonly stop: StopReason | null;
  readonly progress: number;
  readonly pass: number;
  /** Present only for a request of several passes. */
  readonly firstOffset?: number;
  readonly firstEnding: PassEnd | null;
  readonly selection: unknown;
  readonly issues: unknown;
  readonly dates: unknown;
  readonly statistics: unknown;
  readonly result: unknown;
}

export function serializeRun(run: Run, identity: string | undefined): SavedRun {
  const { executor } = run;
  return {
    version: STATE_VERSION,
    requestHash: getPlanHash(executor.plan),
    components: executor.plan.customComponents,
    identity: identity ?? null,
    lastOffset: run.lastOffset,
    stop: run.stop ?? null,
    progress: run.progress,
    pass: executor.pass,
    ...(run.firstOffset !== undefined && { firstOffset: run.firstOffset }),
    firstEnding: run.firstPassEnd ?? null,
    selection: executor.filter.serialize(),
    issues: executor.issues.list(),
    dates: executor.context.epochCheck.serialize(),
    statistics: executor.project.serialize(),
    result: executor.operator.serialize!(),
  };
}

function createStateError(problem: string, cause?: unknown): TideError {
  return new TideError(
    'INVALID_STATE',
    `The state ${problem}. Run the request from the start.`,
    {},
    { cause },
  );
}

function readOffset(offset: number): number {
  assertState(Number.isSafeInteger(offset) && offset >= -1, 'an offset of at least -1');
  return offset;
}

function readStop(stop: StopReason): StopReason {
  assertState(STOP_REASONS.includes(stop), 'a stop reason');
  return stop;
}

/** Restores `state` into a new run, which is then ready for the records after its `lastOffset`. */
export function deserializeRun(run: Run, state: unknown): SavedRun {
  const { executor } = run;
  const { plan } = executor;
  if (!isRecord(state) || typeof state.version !== 'number')
    throw createStateError('was not produced by { state: true }');
  if (state.version !== STATE_VERSION)
    throw createStateError(`has format ${state.version}, and this release reads ${STATE_VERSION}`);
  if (state.requestHash !== getPlanHash(plan)) throw createStateError('is of another request');
  const saved = state as unknown as SavedRun;
  if (JSON.stringify(saved.components) !== JSON.stringify(plan.customComponents))
    throw createStateError('is of another version of a component');
  try {
    const { firstEnding, firstOffset, identity, stop } = saved;
    assertState(identity === null || typeof identity === 'string', 'a string or null as the identity');
    executor.pass = readIndexes([saved.pass], plan.passes)[0]!;
    run.lastOffset = readOffset(saved.lastOffset);
    run.progress = readNumbers([saved.progress])[0]!;
    assertState(run.progress >= 0 && run.progress <= 1, 'a progress from 0 to 1');
    if (executor.pass > 0)
      run.firstPassEnd = {
        stop: readStop(firstEnding!.stop),
        lastOffset: readOffset(firstEnding!.lastOffset),
      };
    if (firstOffset !== undefined) run.firstOffset = readOffset(firstOffset);
    if (stop !== null) run.previousStop = readStop(stop);
    executor.filter.deserialize(saved.selection);
    executor.context.isResumed = executor.filter.rowCount > 0;
    executor.issues.deserialize(saved.issues);
    executor.context.epochCheck.deserialize(saved.dates);
    executor.project.deserialize(saved.statistics, executor.pass);
    executor.operator.deserialize!(saved.result);
  } catch (cause) {
    throw cause instanceof TideError
      ? cause
      : createStateError(`is damaged: ${getErrorMessage(cause)}`, cause);
  }
  return saved;
}
