import {
  ActivityFailure,
  ApplicationFailure,
  CancellationScope,
  patched,
  proxyActivities,
  proxyLocalActivities,
  workflowInfo,
  type ActivityOptions,
  type LocalActivityOptions,
} from '@temporalio/workflow';
import { TideError } from '../../../core/errors.ts';
import { createHistoryLimitError, toFailure } from './failures.ts';
import { HEARTBEAT_TIMEOUT_MS, MAX_PAYLOAD_BYTES, type Activities, type HistoryUsage } from './protocol.ts';
import { trackPendingCall } from './pending-calls.ts';

type Name = keyof Activities;
type InputOf<N extends Name> = Parameters<Activities[N]>[0];
type OutputOf<N extends Name> = Awaited<ReturnType<Activities[N]>>;

/** The time that an attempt may take in addition to its intended wait. */
const MARGIN_MS = 60_000;
const YEAR_MS = 365 * 86_400_000;
/** The SDK's failure type for an activity that is not registered. */
const NOT_REGISTERED = 'NotFoundError';
const RETRY = { initialInterval: 100, maximumInterval: 30_000 };
const RETRY_IF_REGISTERED = { ...RETRY, nonRetryableErrorTypes: [NOT_REGISTERED] };

/** A longer retry delay becomes a server timer, which ends the workflow task. */
const LOCAL_RETRY_MS = 250;
/** Bounds the duration of one workflow task, and its commands, which share a gRPC message. */
const MAX_CALLS_PER_TASK = 100;
/** Calls fail from here on, which leaves capacity for those in progress and for `continueAsNew`. */
const MAX_HISTORY: HistoryUsage = { length: 46_000, size: 46 * 2 ** 20 };

/** Half of the server's default limit of pending Activities, which the workflow's own Activities share. */
const MAX_PENDING_ACTIVITIES = 1000;
/** An Activity's three events, and those of the workflow task that receives its result. */
const EVENTS_PER_ACTIVITY = 6;
/** The History size up to which waiting reads reserve more than `MIN_RESULT_BYTES` for their results. */
const RESULT_BUDGET_BYTES = 42 * 2 ** 20;
const MIN_RESULT_BYTES = 4096;
/** The arguments of a task's waiting reads share one gRPC message of 4 MB with up to 2 MiB of markers. */
const MAX_TASK_INPUT_BYTES = 1.5 * 2 ** 20;

let pendingActivityCount = 0;
/** The History bytes that waiting reads may still add. */
let reservedBytes = 0;
let localCallCount = 0;
/** The workflow task of the last Local Activity. */
let task:
  | {
      historyLength: number;
      callCount: number;
      inputBytes: number;
      isExhausted: boolean;
      commit?: Promise<void>;
    }
  | undefined;

function getCurrentTask(): NonNullable<typeof task> {
  const { historyLength } = workflowInfo();
  if (task?.historyLength !== historyLength)
    task = { historyLength, callCount: 0, inputBytes: 0, isExhausted: false };
  return task;
}

/** Makes the next Local Activity wait for a new workflow task. */
export function markTaskExhausted(): void {
  getCurrentTask().isExhausted = true;
}

/** The patch marker records that the limit applied, so that a History without it replays. */
function mustEndTask(): boolean {
  const { isExhausted, callCount } = getCurrentTask();
  return isExhausted || (callCount >= MAX_CALLS_PER_TASK && patched('rx-tide-task-limit'));
}

/** Returns the size of History, with the bytes that pending calls reserve. Throws if there is no capacity for a call. */
export function checkHistoryUsage(): HistoryUsage {
  if (pendingActivityCount >= MAX_PENDING_ACTIVITIES && patched('rx-tide-pending-limit')) {
    const message = `This workflow has ${pendingActivityCount} pending stream calls, and the limit is ${MAX_PENDING_ACTIVITIES}. Await some of them first, or move calls to child workflows.`;
    throw toFailure(new TideError('LIMIT_EXCEEDED', message, { limit: MAX_PENDING_ACTIVITIES }));
  }
  const { historyLength: length, historySize } = workflowInfo();
  const size = historySize + reservedBytes;
  const reservedLength = pendingActivityCount * EVENTS_PER_ACTIVITY;
  if (
    (length + reservedLength > MAX_HISTORY.length || size > MAX_HISTORY.size) &&
    patched('rx-tide-history-limit')
  ) {
    throw toFailure(createHistoryLimitError({ length, size }));
  }
  return { length, size };
}

/**
 * Reserves History for a waiting read, until `release` is called. The server records an Activity's result without
 * consulting the workflow, so the worker enforces `maxResultBytes`, which decreases as more calls are pending.
 */
export function reserveHistory(inputBytes: number): { maxResultBytes: number; release: () => void } {
  const { size } = checkHistoryUsage();
  const currentTask = getCurrentTask();
  if (currentTask.inputBytes + inputBytes > MAX_TASK_INPUT_BYTES && patched('rx-tide-input-limit')) {
    const message = `The seeds and function arguments of the reads that start waiting in one workflow task exceed ${MAX_TASK_INPUT_BYTES} bytes. Keep large data on the worker, and pass a key to it.`;
    throw toFailure(new TideError('LIMIT_EXCEEDED', message, { limit: MAX_TASK_INPUT_BYTES }));
  }
  currentTask.inputBytes += inputBytes;
  const share = Math.floor((RESULT_BUDGET_BYTES - size) / (pendingActivityCount + 1));
  const maxResultBytes = Math.min(Math.max(share, MIN_RESULT_BYTES), MAX_PAYLOAD_BYTES);
  reservedBytes += inputBytes + maxResultBytes;
  return { maxResultBytes, release: () => void (reservedBytes -= inputBytes + maxResultBytes) };
}

function createNoPluginFailure(): ApplicationFailure {
  const message =
    'This worker cannot reach streams. Add the plugin: Worker.create({ plugins: [new StreamsPlugin({ store, functions })] }).';
  return toFailure(new TideError('NO_PLUGIN', message));
}

function startActivity<N extends Name>(proxy: object, name: N, ...args: unknown[]): Promise<OutputOf<N>> {
  return (proxy as Record<N, (...args: unknown[]) => Promise<OutputOf<N>>>)[name](...args);
}

/** Returns the `ApplicationFailure` inside an activity's failure, so that a `catch` can read its `type` directly. */
function unwrapFailure(error: unknown): unknown {
  const cause = error instanceof ActivityFailure ? error.cause : error;
  if (!(cause instanceof ApplicationFailure)) return error;
  return cause.type === NOT_REGISTERED ? createNoPluginFailure() : cause;
}

/**
 * Runs one Local Activity, which records one marker.
 *
 * A workflow's commands are ordered by microtask. An additional `await` on a path that recorded Histories took, here
 * or in a caller, breaks their replay. Each new path must be selected by a marker.
 */
export async function callLocal<N extends Name>(name: N, input: InputOf<N>): Promise<OutputOf<N>> {
  while (mustEndTask()) {
    await (getCurrentTask().commit ??= CancellationScope.nonCancellable(() =>
      callActivity('rxTideCommit', undefined),
    ));
  }
  const history = checkHistoryUsage();
  getCurrentTask().callCount++;
  const options: LocalActivityOptions = {
    startToCloseTimeout: MARGIN_MS,
    localRetryThreshold: LOCAL_RETRY_MS,
    retry: RETRY_IF_REGISTERED,
  };
  // The SDK rejects an unregistered Local Activity without recording it in History, so a replay would diverge. A
  // patch marker records it, and on replay the rejected call consumes its sequence number again.
  const patchId = `rx-tide-no-plugin-${++localCallCount}`;
  if (workflowInfo().unsafe.isReplaying && patched(patchId)) {
    const canceledScope = new CancellationScope();
    canceledScope.cancel();
    await canceledScope.run(() => startActivity(proxyLocalActivities(options), name, input)).catch(() => {});
    throw createNoPluginFailure();
  }
  try {
    return await trackPendingCall(() => startActivity(proxyLocalActivities(options), name, input, history));
  } catch (error) {
    if (!(error instanceof ReferenceError)) throw unwrapFailure(error);
    patched(patchId);
    throw createNoPluginFailure();
  }
}

/** Runs one regular Activity, which starts only if the workflow task commits. */
export async function callActivity<N extends Name>(
  name: N,
  input: InputOf<N>,
  options?: ActivityOptions,
): Promise<OutputOf<N>> {
  // Staged batches prove that some worker has the plugin, so they wait for it rather than be lost.
  const retry = name === 'rxTidePublish' ? RETRY : RETRY_IF_REGISTERED;
  pendingActivityCount++;
  try {
    return await startActivity(
      proxyActivities({ startToCloseTimeout: MARGIN_MS / 2, retry, ...options }),
      name,
      input,
    );
  } catch (error) {
    throw unwrapFailure(error);
  } finally {
    pendingActivityCount--;
  }
}

/** Returns the options of an activity that waits in the background for up to `timeout` milliseconds. */
export function getBackgroundOptions(timeout: number): ActivityOptions {
  return {
    startToCloseTimeout: Math.ceil(Math.min(timeout, YEAR_MS)) + MARGIN_MS,
    heartbeatTimeout: HEARTBEAT_TIMEOUT_MS,
    cancellationType: 'TRY_CANCEL',
  };
}
