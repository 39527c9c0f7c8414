import { hash } from 'node:crypto';
import type { Client } from '@temporalio/client';
import type { Store, StreamSummary } from '../../../stores/index.ts';

const namespaceIds = new WeakMap<Client, string>();

/** Returns the ID of the client's Temporal namespace. Two clusters that share a store can have equal names. */
export async function getNamespaceId(client: Client): Promise<string> {
  if (!namespaceIds.has(client)) {
    const { namespace } = client.options;
    const { namespaceInfo } = await client.workflowService.describeNamespace({ namespace });
    namespaceIds.set(client, namespaceInfo!.id!);
  }
  return namespaceIds.get(client)!;
}

/** Returns the namespace of the store that holds the plugin's own streams: worker leases and stream owners. */
export function getMetadataStore(store: Store): Store {
  return store.namespace('rx-tide-temporal-1');
}

/** Returns a 128-bit digest of a string, which is valid in a stream name. */
export function hashString(value: string): string {
  return hash('sha256', value, 'buffer').toString('base64url', 0, 16);
}

/** Yields the streams of a store that match the options, over as many pages as there are. */
export async function* listStreams(
  store: Store,
  options: { prefix?: string; pinned?: boolean },
): AsyncGenerator<readonly StreamSummary[]> {
  let after: string | undefined;
  do {
    const { streams, next } = await store.list({ ...options, after });
    if (streams.length > 0) yield streams;
    after = next;
  } while (after !== undefined);
}
