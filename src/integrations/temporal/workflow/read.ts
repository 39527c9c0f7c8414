import { CancellationScope, condition, workflowInfo } from '@temporalio/workflow';
import { checkJson } from '../../../core/canonical.ts';
import {
  countValidator,
  durationValidator,
  offsetValidator,
  checkArgument,
  checkOptions,
  type Validators,
} from '../../../core/options.ts';
import { callActivity, callLocal, getBackgroundOptions, markTaskExhausted, reserveHistory } from './calls.ts';
import { setCursor } from './cursors.ts';
import { checkInputSize, measureInput, runValidation, StreamReplayError } from './failures.ts';
import { toPredicate, type FunctionRef, type PredicateRef } from './functions.ts';
import { CLAIM_CHECK_PREFIX, encodeLimits, getAppenderArguments } from './protocol.ts';
import type { Terminal, ReadInput, ReadOutcome, Run, Step, ClaimCheck, Target } from './protocol.ts';
import { flushCommands } from './pending-commands.ts';
import { publish } from './writes.ts';

export interface WorkflowLimits {
  /** Stops with `Timeout` after this many milliseconds. */
  readonly timeout: number;
  /** Stops with `Idle` when no record has arrived for this many milliseconds. Default: 1,000. */
  readonly idle?: number | undefined;
  /** Default: 1,000 for a call that returns records, and none for a fold. */
  readonly maxRecords?: number | undefined;
  /** Default: 256 KiB for a call that puts records into History, and none for any other. */
  readonly maxBytes?: number | undefined;
  /** Start after this offset. Default: the oldest retained record. */
  readonly after?: number | undefined;
}

/** The start offset and the stop conditions of a read in a workflow. */
export interface WorkflowReadOptions<T> extends WorkflowLimits {
  /** Stops with `Match` after the first record for which this is true. */
  readonly until?: PredicateRef<T> | undefined;
}

/** The start offset and the stop conditions of `reduce` and `count` in a workflow. */
export interface WorkflowFoldOptions<T, Value> extends WorkflowLimits {
  /** Stops with `Match` when this is true after a record was folded. An expression sees the record. */
  readonly until?: FunctionRef<(value: Value, record: T) => boolean> | string | undefined;
}

type Options = WorkflowLimits & { readonly until?: unknown };

const VALIDATORS: Validators<Options> = {
  timeout: durationValidator,
  idle: durationValidator,
  maxRecords: countValidator,
  maxBytes: countValidator,
  after: offsetValidator,
  until: ['a function or an expression', () => true],
};

export function getCurrentRun(): Run {
  const { firstExecutionRunId, originalExecutionRunId, startTime } = workflowInfo();
  return {
    firstRunId: firstExecutionRunId,
    originalRunId: originalExecutionRunId,
    startedAt: startTime.getTime(),
  };
}

/**
 * Fails the workflow task with an error that the workflow cannot catch. A condition is evaluated once at the call,
 * and then by the SDK, outside the workflow's promises.
 */
function failTask(error: Error): Promise<never> {
  let isEvaluated = false;
  const fail = (): boolean => {
    if (isEvaluated) throw error;
    isEvaluated = true;
    return false;
  };
  return CancellationScope.nonCancellable(() => condition(fail)) as Promise<never>;
}

/** Returns the outcome in a claim check, with the records that the codec restored. */
export async function decodeClaimCheck(bytes: Uint8Array): Promise<ReadOutcome & { stream: string }> {
  const [claimCheck, records] = new TextDecoder().decode(bytes).slice(CLAIM_CHECK_PREFIX.length).split('\n');
  const { stream, ranges: _ranges, digest: _digest, ...outcome } = JSON.parse(claimCheck!) as ClaimCheck;
  if (records !== undefined) return { ...outcome, stream, records: JSON.parse(records) as unknown[] };
  const reason =
    'History holds only their offsets, and this worker has no StreamsPlugin to read the records.';
  return failTask(new StreamReplayError(stream, reason));
}

/** Runs a read as a regular Activity, which holds no workflow task open. */
async function awaitRead(input: ReadInput): Promise<ReadOutcome | Uint8Array> {
  const { maxResultBytes, release } = reserveHistory(measureInput(input));
  let response;
  try {
    response = await callActivity(
      'rxTideAwaitRead',
      { ...input, maxResultBytes },
      getBackgroundOptions(input.limits.timeout ?? Infinity),
    );
  } finally {
    release();
  }
  return 'digest' in response ? callLocal('rxTideLoad', response) : response;
}

/** Runs a pipeline on the worker, and publishes what its functions appended. */
export async function read<Result>(
  functionName: string,
  stream: Target,
  steps: readonly Step[],
  end: Terminal,
  options: Options | undefined,
): Promise<Result> {
  runValidation(() => {
    checkOptions(functionName, options ?? ({} as Options), VALIDATORS);
    checkArgument(functionName, 'timeout', options?.timeout, durationValidator);
    if (end.kind === 'reduce') checkJson({ seed: end.seed }, functionName);
    if (end.kind === 'process') checkJson(end.request, 'request', { dates: true });
  });
  const { after, until, ...limits } = options!;
  const input = {
    stream,
    run: getCurrentRun(),
    steps,
    end,
    after,
    until: until === undefined ? undefined : toPredicate(`${functionName}: until`, until),
    limits: encodeLimits(limits),
    calledAt: Date.now(),
  };
  let response;
  if (getAppenderArguments(input).some(({ live }) => live)) {
    // A Local Activity would make records visible from a workflow task that can still fail.
    runValidation(() => checkInputSize(input));
    response = await awaitRead(input);
  } else {
    await flushCommands();
    response = await callLocal('rxTideRead', input);
    if (!ArrayBuffer.isView(response) && 'deferredTimeout' in response) {
      response = await awaitRead({
        ...input,
        limits: { ...input.limits, timeout: response.deferredTimeout },
      });
    }
  }
  const outcome: ReadOutcome & { stream?: string } = ArrayBuffer.isView(response)
    ? await decodeClaimCheck(response)
    : response;
  const { staged, endsTask, stream: generation, ...result } = outcome;
  if (endsTask) markTaskExhausted();
  if (generation !== undefined)
    setCursor({ stream: generation, after: result.lastOffset, done: result.done });
  if (staged) await publish(staged);
  return result as Result;
}
