import type { Client } from '@temporalio/client';
import { LRUCache } from 'lru-cache';
import { hasErrorCode } from '../../../core/errors.ts';
import type { Store, StreamSummary } from '../../../stores/index.ts';
import { isNotFound } from './attempts.ts';
import { fetchEvent } from './history.ts';
import { getLatestRun } from './latest-run.ts';
import { getMetadataStore, getNamespaceId, hashString, listStreams } from './metadata.ts';

// No workflow code runs on termination or timeout, so each owned stream has an entry in the store, and every worker
// checks the entries against the server. An entry is an empty stream whose metadata is an `Owner`.

export type Owner = {
  readonly stream: string;
  /** Distinguishes the owned stream from a later one of the same name. */
  readonly streamId: string;
  readonly workflowId: string;
  /** Identifies the chain of runs, through continue-as-new, retries and resets. */
  readonly firstRunId: string;
};

const ENDINGS = [
  ['workflowExecutionCompletedEventAttributes', 'completed'],
  ['workflowExecutionFailedEventAttributes', 'failed'],
  ['workflowExecutionTimedOutEventAttributes', 'timed out'],
  ['workflowExecutionCanceledEventAttributes', 'was canceled'],
  ['workflowExecutionTerminatedEventAttributes', 'was terminated'],
  ['workflowExecutionContinuedAsNewEventAttributes', 'continued as new'],
] as const;

/** The first run of the chain of each run that was looked up. Visibility does not report it. */
const firstRunIds = new LRUCache<string, string>({ max: 100_000 });

const getOwner = ({ settings }: StreamSummary): Owner => settings.meta as Owner;

async function getEntryPrefix(client: Client): Promise<string> {
  return `${await getNamespaceId(client)}/owners/`;
}

/** Records the owner of a stream, unless it has one. */
export async function registerOwner(store: Store, client: Client, owner: Owner): Promise<void> {
  await getMetadataStore(store)
    .stream((await getEntryPrefix(client)) + hashString(owner.stream + owner.streamId))
    .create({ meta: owner })
    .catch((error: unknown) => {
      if (!hasErrorCode(error, 'SETTINGS_CONFLICT')) throw error;
    });
}

/** Removes the entry of a stream that has been closed. */
export async function unregisterOwner(
  store: Store,
  client: Client,
  { stream, streamId }: Owner,
): Promise<void> {
  await getMetadataStore(store)
    .stream((await getEntryPrefix(client)) + hashString(stream + streamId))
    .delete();
}

/** Describes a stream, or returns undefined if it does not exist. */
export function findStream(store: Store, name: string): Promise<StreamSummary | undefined> {
  return store
    .stream(name)
    .describe()
    .catch((error: unknown) => {
      if (hasErrorCode(error, 'STREAM_NOT_FOUND') || hasErrorCode(error, 'STREAM_GONE')) return undefined;
      throw error;
    });
}

/** Closes a stream. Its readers fail with `error`, if given. */
export async function closeStream(store: Store, name: string, error: string | undefined): Promise<void> {
  await store
    .stream(name)
    .close({ error })
    .catch((cause: unknown) => {
      if (!hasErrorCode(cause, 'STREAM_GONE')) throw cause;
    });
}

/** Returns the owners that visibility does not list as running. Visibility lags, so they are only candidates. */
async function findEndedCandidates(client: Client, owners: readonly Owner[]): Promise<readonly Owner[]> {
  const workflowIds = new Set(owners.map(({ workflowId }) => JSON.stringify(workflowId)));
  const query = `ExecutionStatus = "Running" AND WorkflowId IN (${[...workflowIds].join(', ')})`;
  // Without visibility every owner is a candidate, which is slower and equally correct.
  const running = await Array.fromAsync(client.workflow.list({ query })).catch(() => []);
  const runIds = new Map(running.map(({ workflowId, runId }) => [workflowId, runId]));
  return owners.filter(({ workflowId, firstRunId }) => {
    const runId = runIds.get(workflowId);
    return runId === undefined || (runId !== firstRunId && firstRunIds.get(runId) !== firstRunId);
  });
}

/** Returns how a chain of runs ended, as a predicate of a sentence. Returns undefined while it is running. */
async function getEnding(client: Client, { workflowId, firstRunId }: Owner): Promise<string | undefined> {
  const latest = await getLatestRun(client, workflowId);
  if (!latest) return 'was deleted';
  firstRunIds.set(latest.runId, latest.firstRunId);
  const isLatestChain = latest.firstRunId === firstRunId;
  if (isLatestChain && latest.closedAt === undefined) return undefined;
  // If the workflow ID has been reused, the owner's last run is found by following its chain from the start.
  for (let runId = isLatestChain ? latest.runId : firstRunId; ;) {
    const event = await fetchEvent(client, { workflowId, runId }, 'close').catch((error: unknown) => {
      if (!isNotFound(error)) throw error;
    });
    if (!event) return 'was deleted';
    const [attribute, ending] = ENDINGS.find(([key]) => event[key])!;
    const { newExecutionRunId } = event[attribute] as { newExecutionRunId?: string };
    if (!newExecutionRunId) return ending;
    if (isLatestChain) return undefined;
    runId = newExecutionRunId;
  }
}

/** Closes each stream whose owner has ended. `onError` receives the failure of one stream, which the next call retries. */
export async function closeOrphanedStreams(
  store: Store,
  client: Client,
  onError: (error: unknown) => void,
): Promise<void> {
  const closeIfEnded = async (owner: Owner): Promise<void> => {
    const ending = await getEnding(client, owner);
    if (ending === undefined) return;
    // Closing a deleted or expired stream would create it again, and a recreated one is not this owner's.
    if ((await findStream(store, owner.stream))?.id === owner.streamId) {
      // The workflow's failure message is omitted: readers may be untrusted, and a payload codec may encrypt it.
      const reason = ending === 'completed' ? undefined : `The workflow that owns the stream ${ending}.`;
      await closeStream(store, owner.stream, reason);
    }
    await unregisterOwner(store, client, owner);
  };
  for await (const entries of listStreams(getMetadataStore(store), {
    prefix: await getEntryPrefix(client),
  })) {
    const candidates = await findEndedCandidates(client, entries.map(getOwner));
    await Promise.all(candidates.map((owner) => closeIfEnded(owner).catch(onError)));
  }
}
