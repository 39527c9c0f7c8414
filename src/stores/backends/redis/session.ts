import type { Redis } from 'ioredis';
import { noop } from 'rxjs';
import { getMonotonicTime } from '../../../core/clock.ts';
import { TideError } from '../../../core/errors.ts';

/** How long the result of INFO is reused. */
const STATUS_MAX_AGE_MS = 1000;
const WAIT_TIMEOUT_MS = 500;
/**
 * How long a disconnected replica is still required. It may have been promoted, and Sentinel takes up to 18 seconds to
 * demote the old primary, which would meanwhile acknowledge writes that are then lost.
 */
const REPLICA_GRACE_PERIOD_MS = 20_000;

export interface DurabilityOptions {
  readonly replicas: number | undefined;
  readonly durability: 'durable' | 'volatile';
}

/** The replicas that each primary had, by replication id. It outlives connections. */
export type ReplicaHistory = Map<string, { readonly replicaCount: number; missingSince?: number }>;

/** One socket to one primary. It checks the server's configuration, and shares one WAIT among its pending calls. */
export class Session {
  private status: { readonly time: number; readonly result: Promise<number> } | undefined;
  private canWait = false;
  private lastWait: Promise<unknown> = Promise.resolve();
  /** The WAIT that is not yet sent, and that therefore covers every command sent so far. */
  private nextWait: { replicaCount: number; readonly confirmedCount: Promise<number> } | undefined;
  private readonly node: Redis;
  private readonly options: DurabilityOptions;
  private readonly history: ReplicaHistory;

  constructor(node: Redis, options: DurabilityOptions, history: ReplicaHistory) {
    this.node = node;
    this.options = options;
    this.history = history;
  }

  /** Returns how many replicas must confirm a write. Rejects with `STORE_FAILED` if the server can lose records. */
  checkServer(): Promise<number> {
    const time = getMonotonicTime();
    if (!this.status || time - this.status.time > STATUS_MAX_AGE_MS) {
      this.status = { time, result: this.loadStatus() };
      this.status.result.catch(() => (this.status = undefined));
    }
    return this.status.result;
  }

  /** Resolves once `replicaCount` replicas have every write that was sent on this socket before the call. */
  async waitForReplicas(replicaCount: number): Promise<void> {
    const wait = (this.nextWait ??= {
      replicaCount,
      confirmedCount: this.lastWait.then(() => this.sendWait()),
    });
    wait.replicaCount = Math.max(wait.replicaCount, replicaCount);
    const confirmedCount = await wait.confirmedCount;
    if (confirmedCount < replicaCount)
      throw new Error(`only ${confirmedCount} of ${replicaCount} replicas confirmed`);
  }

  private async sendWait(): Promise<number> {
    const { replicaCount } = this.nextWait!;
    this.nextWait = undefined;
    const reply = this.node.wait(replicaCount, WAIT_TIMEOUT_MS);
    this.lastWait = reply.catch(noop);
    const confirmedCount = await reply;
    if (confirmedCount < replicaCount) this.status = undefined;
    return confirmedCount;
  }

  private async loadStatus(): Promise<number> {
    const info = await this.node.info();
    const getField = (name: string): string => new RegExp(`^${name}:(\\S*)`, 'm').exec(info)?.[1] ?? '';
    const policy = getField('maxmemory_policy');
    if (policy !== '' && policy !== 'noeviction') {
      const message = `Redis has maxmemory-policy ${policy}, which can evict the keys of the store. Set it to noeviction.`;
      throw new TideError('STORE_FAILED', message, { policy });
    }
    if (getField('role') === 'slave') throw new Error('READONLY the server is a replica');
    const primaryId = getField('master_replid');
    const onlineCount = info.split('state=online').length - 1;
    const replicaCount = this.trackReplicas(primaryId, onlineCount);
    const requiredReplicaCount = this.options.replicas ?? replicaCount;
    // A user who may not run WAIT must fail before the write that it would confirm.
    if (requiredReplicaCount > 0 && !this.canWait) {
      await this.node.wait(0, 1);
      this.canWait = true;
    }
    // A primary that has lost its replicas, or that was one, stays usable so that a failover is not an outage.
    const wasReplicated = this.history.has(primaryId) || this.history.has(getField('master_replid2'));
    const isDurable = getField('aof_enabled') === '1' || (wasReplicated && this.options.replicas !== 0);
    if (isDurable || this.options.durability === 'volatile') return requiredReplicaCount;
    const problem =
      'Redis has neither an append-only file nor a replica, so a restart would lose acknowledged records.';
    const hint = "Set appendonly yes, add a replica, or accept the loss with durability: 'volatile'.";
    throw new TideError('STORE_FAILED', problem, { option: 'durability' }, { hint });
  }

  /** The grace period starts when a replica is found missing, since an idle process cannot know when it disconnected. */
  private trackReplicas(primaryId: string, onlineCount: number): number {
    const previous = this.history.get(primaryId);
    if (previous && previous.replicaCount > onlineCount) {
      const time = getMonotonicTime();
      if (time - (previous.missingSince ??= time) < REPLICA_GRACE_PERIOD_MS) return previous.replicaCount;
    }
    if (previous || onlineCount > 0) this.history.set(primaryId, { replicaCount: onlineCount });
    return onlineCount;
  }
}
