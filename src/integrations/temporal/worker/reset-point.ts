import type { Client } from '@temporalio/client';
import type { Payload } from '@temporalio/common';
import { hasErrorCode } from '../../../core/errors.ts';
import type { Stream } from '../../../stores/index.ts';
import type { Published, Staged, Target } from '../workflow/protocol.ts';
import { decodePayload, getEventTime, type Execution, type HistoryEvent } from './history.ts';

/** The position in its base run from which a run was reset. */
export interface ResetPoint {
  readonly workflowId: string;
  /** The events of the base run, including those that the reset discarded. */
  readonly baseEvents: readonly HistoryEvent[];
  /** The ID of the first discarded event. */
  readonly eventId: number;
  /** The time of the last retained event, and of the reset, by the server's clock. */
  readonly time: number;
  readonly resetTime: number;
}

export async function fetchResetPoint(client: Client, { workflowId, runId }: Execution): Promise<ResetPoint> {
  const fetchEvents = async (id: string): Promise<HistoryEvent[]> =>
    (await client.workflow.getHandle(workflowId, id).fetchHistory()).events!;
  const events = await fetchEvents(runId);
  const index = events.findLastIndex((event) => event.workflowTaskFailedEventAttributes?.newRunId === runId);
  const resetEvent = events[index]!;
  return {
    workflowId,
    baseEvents: await fetchEvents(resetEvent.workflowTaskFailedEventAttributes!.baseRunId!),
    eventId: Number(resetEvent.eventId),
    time: getEventTime(events[index - 1]!),
    resetTime: getEventTime(resetEvent),
  };
}

/** Returns the offset of the first record after `time`, or undefined if there is none. */
async function findOffsetAfter(stream: Stream, time: number): Promise<number | undefined> {
  try {
    const { records } = await stream.take({
      since: time + 1,
      maxRecords: 1,
      maxBytes: Infinity,
      idle: 0,
      timeout: 20_000,
    });
    return records[0]?.offset;
  } catch (error) {
    if (!hasErrorCode(error, 'STREAM_ABORTED')) throw error;
    return undefined;
  }
}

/**
 * Returns the state of a stream at a reset point. History has the exact offsets of the workflow's own appends. The
 * records of other writers between them are placed by their time.
 * @param name The name that the workflow uses for `stream`, which can be a later generation.
 */
export async function getStateAtResetPoint(
  client: Client,
  point: ResetPoint,
  name: string,
  stream: Stream,
): Promise<{ offset: number; isClosed: boolean }> {
  const { namespace, loadedDataConverter } = client.options;
  const { floor, head } = await stream.describe();
  let [minOffset, maxOffset, isClosed] = [floor, head, false];
  for (const event of point.baseEvents) {
    const { scheduledEventId, result } = event.activityTaskCompletedEventAttributes ?? {};
    if (!scheduledEventId) continue;
    const scheduled = point.baseEvents[Number(scheduledEventId) - 1]!.activityTaskScheduledEventAttributes!;
    const isRetained = Number(scheduledEventId) < point.eventId;
    const context = {
      type: 'activity',
      namespace,
      workflowId: point.workflowId,
      activityId: scheduled.activityId!,
      isLocal: false,
    } as const;
    const decode = async <Value>(
      payloads: { payloads?: Payload[] | null } | null | undefined,
    ): Promise<Value> =>
      loadedDataConverter.payloadConverter.fromPayload(
        await decodePayload(client, payloads!.payloads![0]!, context),
        context,
      );

    if (scheduled.activityType!.name === 'rxTideClose' && isRetained) {
      isClosed ||= (await decode<Target>(scheduled.input)).name === name;
    } else if (scheduled.activityType!.name === 'rxTidePublish') {
      const { previous = [], ...last } = await decode<Published>(result);
      const offsets = [...previous, last];
      for (const [index, staged] of (await decode<Staged[]>(scheduled.input))
        .slice(-offsets.length)
        .entries()) {
        if (staged.stream !== stream.name || staged.namespace !== undefined) continue;
        if (isRetained) minOffset = Math.max(minOffset, offsets[index]!.lastOffset + 1);
        else maxOffset = Math.min(maxOffset, offsets[index]!.firstOffset);
      }
    }
  }
  if (isClosed) return { offset: head, isClosed };
  const offsetByTime = (await findOffsetAfter(stream, point.time)) ?? head;
  return { offset: Math.max(minOffset, Math.min(offsetByTime, maxOffset)), isClosed };
}
