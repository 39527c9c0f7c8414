import { WorkflowNotFoundError, type Client } from '@temporalio/client';
import { defaultPayloadConverter, type Payload } from '@temporalio/common';
import { CURSORS_HEADER, type Cursor, type Run } from '../workflow/protocol.ts';
import { decodePayload, fetchEvent, getEventTime } from './history.ts';

/** The newest run under a workflow ID. */
export interface LatestRun extends Run {
  readonly runId: string;
  readonly closedAt: number | undefined;
  /** The cursors that the previous run propagated to it. */
  readonly cursors: readonly Cursor[];
}

async function readCursors(
  client: Client,
  workflowId: string,
  header: Payload | undefined,
): Promise<Cursor[]> {
  if (!header) return [];
  // With `codecHeaders`, the header went through the worker's codecs.
  const isEncoded = Buffer.from(header.metadata?.encoding ?? []).toString() !== 'json/plain';
  const context = { type: 'workflow', namespace: client.options.namespace, workflowId } as const;
  return defaultPayloadConverter.fromPayload(
    isEncoded ? await decodePayload(client, header, context) : header,
  );
}

/** Returns undefined if the server has no such workflow. Any other failure is thrown. */
export async function getLatestRun(client: Client, workflowId: string): Promise<LatestRun | undefined> {
  const description = await client.workflow
    .getHandle(workflowId)
    .describe()
    .catch((error: unknown) => {
      if (!(error instanceof WorkflowNotFoundError)) throw error;
    });
  if (!description) return undefined;
  const { runId, status, closeTime } = description;
  // Only the first event has the run ID and start time of the run that this one was reset from.
  const event = await fetchEvent(client, { workflowId, runId }, 'first');
  const started = event.workflowExecutionStartedEventAttributes!;
  return {
    runId,
    firstRunId: started.firstExecutionRunId!,
    originalRunId: started.originalExecutionRunId!,
    startedAt: getEventTime(event),
    closedAt: status.name === 'CONTINUED_AS_NEW' ? undefined : closeTime?.getTime(),
    cursors: await readCursors(client, workflowId, started.header?.fields?.[CURSORS_HEADER]),
  };
}
