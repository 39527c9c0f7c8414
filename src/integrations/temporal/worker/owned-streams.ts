import { Context } from '@temporalio/activity';
import type { Client } from '@temporalio/client';
import type { WorkflowInfo } from '@temporalio/workflow';
import { LRUCache } from 'lru-cache';
import { formatValue, hasErrorCode, TideError } from '../../../core/errors.ts';
import { describeForkedGenerations, getGenerationName } from '../../../stores/generations.ts';
import type { Store, Stream } from '../../../stores/index.ts';
import { decodeLimits, type Target } from '../workflow/protocol.ts';
import { workerContexts } from './context.ts';
import { fetchEvent } from './history.ts';
import { closeStream, findStream, registerOwner, unregisterOwner, type Owner } from './owners.ts';
import { fetchResetPoint, getStateAtResetPoint } from './reset-point.ts';

interface Claim {
  /** The generation that the run uses, and the run's chain. */
  readonly owner: Omit<Owner, 'streamId'>;
  /** The ID of the stream that the run has registered, which changes if it is deleted and written again. */
  streamId?: string;
}

/** By run ID and stream name. */
const claims = new WeakMap<Store, LRUCache<string, Promise<Claim>>>();

/** Returns the name of the current run's generation of a stream. The first call of a run that was reset creates it. */
async function selectGeneration(store: Store, name: string, wasReset: boolean): Promise<string> {
  const { client, info } = Context.current();
  const { runId } = info.workflowExecution!;
  const forks = await describeForkedGenerations(store, name);
  const latestName = forks.at(-1)?.name ?? name;
  if (!wasReset) return latestName;
  const existing = forks.findIndex(({ settings }) => settings.meta?.runId === runId);
  const generation = (existing === -1 ? forks.length : existing) + 2;
  const generationName = getGenerationName(name, generation);
  if (existing === -1) {
    const point = await fetchResetPoint(client, info.workflowExecution!);
    const parent = store.stream(
      forks.findLast(({ settings }) => Number(settings.meta?.resetTime) <= point.time)?.name ?? name,
    );
    const parentInfo = await parent.describe().catch((error: unknown) => {
      if (!hasErrorCode(error, 'STREAM_NOT_FOUND')) throw error;
    });
    // Nothing was written before the reset, so there is nothing to replace.
    if (!parentInfo) return name;
    const { offset, isClosed } = await getStateAtResetPoint(client, point, name, parent);
    const settings = {
      ...parentInfo.settings,
      meta: { ...parentInfo.settings.meta, runId, resetTime: String(point.resetTime) },
    };
    await store.driver.run(generationName, {
      type: 'create',
      settings,
      fork: { name: parent.name, offset },
      close: isClosed,
    });
  }
  const reason = `The workflow that owns the stream was reset. It continues in stream ${formatValue(generationName)}.`;
  await closeStream(store, getGenerationName(name, generation - 1), reason);
  return generationName;
}

async function createClaim(store: Store, name: string): Promise<Claim> {
  const { client, info } = Context.current();
  const { workflowId, runId } = info.workflowExecution!;
  const started = (await fetchEvent(client, { workflowId, runId }, 'first'))
    .workflowExecutionStartedEventAttributes!;
  const stream = await selectGeneration(store, name, started.originalExecutionRunId !== runId);
  return { owner: { stream, workflowId, firstRunId: started.firstExecutionRunId! } };
}

/** Returns the claim of the current activity's run, which is created once. */
function getClaim(store: Store, name: string): Promise<Claim> {
  const cache = claims.getOrInsertComputed(store, () => new LRUCache({ max: 10_000 }));
  const key = `${Context.current().info.workflowExecution!.runId}/${name}`;
  if (!cache.has(key)) {
    const claim = createClaim(store, name);
    cache.set(key, claim);
    claim.catch(() => cache.delete(key));
  }
  return cache.get(key)!;
}

/** Creates the target's generation if it does not exist, and returns its ID. */
async function createGeneration(
  store: Store,
  { name, budget }: Target,
  generationName: string,
): Promise<string> {
  // A later generation inherits the quota.
  if (budget && generationName === name) {
    return (await store.driver.run(name, { type: 'create', settings: decodeLimits(budget) })).id;
  }
  const existing = await findStream(store, generationName);
  if (existing) return existing.id;
  // An empty append creates a stream whose settings a later `create` can still set.
  await store.driver.run(generationName, { type: 'append', bodies: [] });
  return (await store.stream(generationName).describe()).id;
}

/** Makes the current activity's workflow the owner of its generation of a stream. */
async function claimStream(store: Store, target: Target): Promise<Owner> {
  const claim = await getClaim(store, target.name);
  const owner = { ...claim.owner, streamId: await createGeneration(store, target, claim.owner.stream) };
  if (claim.streamId !== owner.streamId) await registerOwner(store, Context.current().client, owner);
  claim.streamId = owner.streamId;
  return owner;
}

/** Makes a workflow that has called `getStream` the owner of the latest generation. Only a call forks a new one. */
export async function claimLatestGeneration(
  store: Store,
  client: Client,
  { workflowId, firstExecutionRunId: firstRunId }: WorkflowInfo,
  target: Target,
): Promise<void> {
  const latest =
    (await describeForkedGenerations(store, target.name)).at(-1) ?? (await findStream(store, target.name));
  if (latest?.closed) return;
  const streamId = latest?.id ?? (await createGeneration(store, target, target.name));
  await registerOwner(store, client, {
    stream: latest?.name ?? target.name,
    streamId,
    workflowId,
    firstRunId,
  });
}

/** Returns the name of the stream that a call uses. An owned stream is also created, with its quota. */
export async function resolveTarget(store: Store, target: Target): Promise<string> {
  return target.budget ? (await claimStream(store, target)).stream : target.name;
}

export async function closeTarget(store: Store, target: Target): Promise<void> {
  const owner = target.budget && (await claimStream(store, target));
  await store.stream(owner?.stream ?? target.name).close();
  if (owner) await unregisterOwner(store, Context.current().client, owner);
}

/**
 * In an activity, returns a stream that the activity's workflow owns. After a reset, that is the new generation.
 * The stream is closed when the workflow ends.
 *
 * ```ts
 * const producer = (await getOwnedStream(name)).producer({ id: 'model', attempt: activityInfo().attempt });
 * ```
 * @param name The name of the stream's first generation.
 * @throws `NO_PLUGIN` if the activity's worker has no `StreamsPlugin`.
 */
export async function getOwnedStream<T = unknown>(name: string): Promise<Stream<T>> {
  const { client, info } = Context.current();
  const store = workerContexts.get(client)?.store;
  if (!store || !info.workflowExecution) {
    throw new TideError(
      'NO_PLUGIN',
      'getOwnedStream must be called in an activity of a workflow, on a worker that has StreamsPlugin.',
    );
  }
  return store.stream<T>((await claimStream(store, { name })).stream);
}
