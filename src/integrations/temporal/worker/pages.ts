import { activityInfo } from '@temporalio/activity';
import { getMonotonicTime } from '../../../core/clock.ts';
import { formatValue, hasErrorCode, TideError } from '../../../core/errors.ts';
import { describeForkedGenerations } from '../../../stores/generations.ts';
import type { Store, Stream, StreamRecord, TakeResult } from '../../../stores/index.ts';
import type { HistoryUsage, PageInput, WaitInput } from '../workflow/protocol.ts';
import { createClaimCheck, encodeClaimCheck } from './claim-checks.ts';
import { pinForRun, type WorkerContext } from './context.ts';
import { resolveTarget } from './owned-streams.ts';
import { shouldEndTask } from './task-usage.ts';

const PAGE_BYTES = 4 * 2 ** 20;
const PAGE_TIMEOUT_MS = 20_000;
/** A subscription whose next record arrives within this time is busy, and subject to the page throttle. */
const BUSY_THRESHOLD_MS = 1000;

/** Takes the records that the stream has now. Those of an aborted stream come before its error. */
async function takeAvailable(
  stream: Stream,
  input: PageInput,
  signal: AbortSignal,
): Promise<TakeResult<StreamRecord>> {
  const options = { after: input.after, idle: 0, maxBytes: PAGE_BYTES, timeout: PAGE_TIMEOUT_MS, signal };
  try {
    return await stream.take({ ...options, maxRecords: input.maxRecords });
  } catch (error) {
    if (!hasErrorCode(error, 'STREAM_ABORTED')) throw error;
    const { floor, head } = await stream.describe();
    const remainingCount = head - (input.after === undefined ? floor : input.after + 1);
    if (remainingCount <= 0) throw error;
    return stream.take({ ...options, maxRecords: Math.min(remainingCount, input.maxRecords) });
  }
}

/** A cursor is valid in the stream that it was read from, and after a reset in that stream's later generations. */
async function checkStreamId(store: Store, input: PageInput, name: string, streamId: string): Promise<void> {
  if (input.streamId === undefined || input.streamId === streamId) return;
  if (name !== input.stream.name) {
    const generations = [
      await store.stream(input.stream.name).describe(),
      ...(await describeForkedGenerations(store, input.stream.name)),
    ];
    if (generations.some(({ id }) => id === input.streamId)) return;
  }
  const message = `Stream ${formatValue(name)} was deleted after this subscription reached offset ${input.after}. To read the new stream of that name, subscribe with another id.`;
  throw new TideError('RANGE_UNAVAILABLE', message, { stream: name, deleted: true });
}

/** Reads the next page of a subscription without waiting. It is empty if no record is available. */
export async function readPage(
  { store, taskUsage }: WorkerContext,
  input: PageInput,
  history: HistoryUsage,
  signal: AbortSignal,
): Promise<Uint8Array | null> {
  if (input.isFinished) return null;
  return taskUsage.track(history, async (task) => {
    const name = await resolveTarget(store, input.stream);
    const streamId = await pinForRun(store, name, input);
    await checkStreamId(store, input, name, streamId);
    const { records, count, lastOffset, stop, done } = await takeAvailable(store.stream(name), input, signal);
    const outcome = {
      count,
      lastOffset,
      stop,
      done,
      streamId: streamId === input.streamId ? undefined : streamId,
      isAtTail: stop === 'Idle' || undefined,
      endsTask: shouldEndTask(task),
    };
    return encodeClaimCheck(createClaimCheck(name, outcome, records), records);
  });
}

/** Resolves when the next page of a subscription is due, or the stream is closed. */
export async function waitForPage(
  { store, pageThrottle }: WorkerContext,
  { stream: name, after, every = 0, maxRecords = 1 }: WaitInput,
  signal: AbortSignal,
): Promise<void> {
  const { runId } = activityInfo().workflowExecution!;
  pageThrottle.release(runId);
  const stream = store.stream(name);
  const startTime = getMonotonicTime();
  const skipRecords = (options: { maxRecords: number; timeout: number }): Promise<{ done: boolean }> =>
    stream.reduce(() => null, null, { ...options, after, idle: Infinity, signal });
  try {
    if ((await skipRecords({ maxRecords: 1, timeout: Infinity })).done) return;
    const isBusy = getMonotonicTime() - startTime < BUSY_THRESHOLD_MS;
    if (every > 0 && (await skipRecords({ maxRecords, timeout: every })).done) return;
    if (isBusy) await pageThrottle.acquire(runId);
  } catch (error) {
    // The page that follows returns the remaining records, and the next one throws this error.
    if (!hasErrorCode(error, 'STREAM_ABORTED')) throw error;
  }
}
