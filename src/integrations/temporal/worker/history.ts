import type { Client } from '@temporalio/client';
import type { Payload, SerializationContext } from '@temporalio/common';

type HistoryResponse = Awaited<ReturnType<Client['workflowService']['getWorkflowExecutionHistory']>>;
export type HistoryEvent = NonNullable<NonNullable<HistoryResponse['history']>['events']>[number];

export interface Execution {
  readonly workflowId: string;
  readonly runId: string;
}

const FILTER_TYPES = { first: 1, close: 2 };

/** Fetches the first event of a run, or the close event of a run that has closed. */
export async function fetchEvent(
  client: Client,
  execution: Execution,
  position: keyof typeof FILTER_TYPES,
): Promise<HistoryEvent> {
  const { history } = await client.workflowService.getWorkflowExecutionHistory({
    namespace: client.options.namespace,
    execution,
    maximumPageSize: 1,
    historyEventFilterType: FILTER_TYPES[position],
  });
  return history!.events![0]!;
}

/** Returns an event's time by the server's clock, in epoch milliseconds. */
export function getEventTime({ eventTime }: HistoryEvent): number {
  return Number(eventTime!.seconds) * 1000 + Math.floor((eventTime!.nanos ?? 0) / 1e6);
}

/** Passes a payload from History through the client's codecs. */
export async function decodePayload(
  client: Client,
  payload: Payload,
  context: SerializationContext,
): Promise<Payload> {
  let payloads = [payload];
  for (const codec of client.options.loadedDataConverter.payloadCodecs.toReversed()) {
    payloads = await codec.decode(payloads, context);
  }
  return payloads[0]!;
}
