import { randomUUID } from 'node:crypto';
import type { Client } from '@temporalio/client';
import { getMonotonicTime } from '../../../core/clock.ts';
import type { Store } from '../../../stores/index.ts';
import { getMetadataStore, getNamespaceId, hashString, listStreams } from './metadata.ts';

// Temporal detects a dead worker only by a heartbeat for each activity, which is too expensive at the rate that a
// quick failover needs. So each worker logs its background activities to one stream, and appends to it every second.
// When that stream stops growing, the other workers of the task queue fail those activities, and Temporal retries them.

export const LEASE_INTERVAL_MS = 1000;
const LEASE_TIMEOUT_MS = 2500;
/** An activity is logged again at each heartbeat, so older records are obsolete. */
const LEASE_SETTINGS = { retention: 120_000, ttl: 300_000 };

export interface LeasedActivity {
  /** The task token, in base64. */
  readonly token: string;
  readonly workflowId: string;
  readonly runId: string;
}

/** An empty record only renews the lease. */
export interface LeaseRecord {
  readonly started?: LeasedActivity;
  /** The token of an activity that has ended. */
  readonly ended?: string;
}

/** The lease of one worker, and its view of the leases of the other workers of its task queue. */
export class Leases {
  readonly #workerId = randomUUID();
  readonly #store: Store;
  readonly #client: Client;
  readonly #taskQueue: string;
  /** By stream name, the last end offset seen and when it was first seen. No two machines' clocks are compared. */
  #observations = new Map<string, { head: number; time: number }>();

  constructor(store: Store, client: Client, taskQueue: string) {
    this.#store = getMetadataStore(store);
    this.#client = client;
    this.#taskQueue = taskQueue;
  }

  async append(record: LeaseRecord): Promise<void> {
    const stream = this.#store.stream((await this.#getPrefix()) + this.#workerId);
    // The stream expires while its worker is idle, so any append can be its first.
    if ((await stream.append([record])).firstOffset === 0) await stream.create(LEASE_SETTINGS);
  }

  /** Calls `retry` with the unfinished activities of each worker whose lease has expired. */
  async recoverExpired(retry: (activities: LeasedActivity[]) => Promise<void>): Promise<void> {
    // If the listing fails, the observations are dropped: no worker can renew its lease during an outage.
    const previous = this.#observations;
    this.#observations = new Map();
    const leases = (
      await Array.fromAsync(listStreams(this.#store, { prefix: await this.#getPrefix() }))
    ).flat();
    const now = getMonotonicTime();
    for (const { name, floor, head } of leases) {
      if (floor === head || name.endsWith(this.#workerId)) continue;
      const observation = previous.get(name);
      const time = observation?.head === head ? observation.time : now;
      this.#observations.set(name, { head, time });
      if (now - time < LEASE_TIMEOUT_MS) continue;
      const stream = this.#store.stream<LeaseRecord>(name);
      const activities = new Map<string, LeasedActivity>();
      const { lastOffset } = await stream.reduce(
        (_, { body: { started, ended } }) => {
          if (started) activities.set(started.token, started);
          if (ended) activities.delete(ended);
        },
        undefined as void,
        { timeout: 30_000, idle: 0 },
      );
      if (lastOffset >= head) continue;
      await retry([...activities.values()]);
      await stream.truncate(head);
    }
  }

  async #getPrefix(): Promise<string> {
    return `${await getNamespaceId(this.#client)}/workers/${hashString(this.#taskQueue)}/`;
  }
}
