import type { Client } from '@temporalio/client';
import type { PinInfo, Store } from '../../../stores/index.ts';
import type { Run } from '../workflow/protocol.ts';
import { getNamespaceId } from './metadata.ts';

/**
 * The run that owns a pin. A reset preserves every field; continue-as-new preserves `workflowId` and `firstRunId`.
 */
export interface PinOwner extends Run {
  readonly workflowId: string;
}

export interface RunPin extends PinOwner {
  readonly consumer: string;
  readonly offset: number;
}

/** Returns the prefix of the consumer names of the client's namespace. */
export async function getPinPrefix(client: Client): Promise<string> {
  return `temporal/1/${await getNamespaceId(client)}/`;
}

/**
 * Pins the records from `offset`, or from the oldest one, without raising an existing pin. Returns the stream's ID.
 */
export async function acquirePin(
  store: Store,
  stream: string,
  prefix: string,
  { workflowId, firstRunId, originalRunId, startedAt }: PinOwner,
  offset: number | undefined,
): Promise<string> {
  const note = JSON.stringify({ workflowId, firstRunId, startedAt });
  const consumer = prefix + originalRunId;
  return (await store.driver.run(stream, { type: 'pin', consumer, offset, note, keepLower: true })).id;
}

/** Returns the pins that `acquirePin` created. */
export function parseRunPins(prefix: string, pins: readonly PinInfo[]): RunPin[] {
  return pins
    .filter(({ consumer, note }) => consumer.startsWith(prefix) && note)
    .map(({ consumer, offset, note }) => ({
      ...(JSON.parse(note!) as PinOwner),
      originalRunId: consumer.slice(prefix.length),
      consumer,
      offset,
    }));
}
