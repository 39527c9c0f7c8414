import type { Cluster, Redis } from 'ioredis';
import { noop } from 'rxjs';
import { getErrorMessage, TideError } from '../../../core/errors.ts';
import { retryCall } from '../../local/retry-call.ts';
import type { Argument } from './encoding.ts';
import type { Script } from './scripts.ts';
import { Session, type DurabilityOptions, type ReplicaHistory } from './session.ts';

export type Client = Redis | Cluster;

/** A connection that receives nothing for this long after a command is closed and reopened. */
export const SOCKET_TIMEOUT_MS = 5000;
const TRANSIENT_REPLY_PATTERN =
  /\b(?:LOADING|READONLY|MASTERDOWN|CLUSTERDOWN|TRYAGAIN|NOREPLICAS|BUSY|MOVED|ASK|UNBLOCKED)\b|replica/;

export interface ConnectionOptions extends DurabilityOptions {
  readonly timeout: number;
}

export interface Call {
  /** Replicas must confirm the result of a `read` or `write`. */
  readonly kind: 'read' | 'write' | 'list';
  readonly script: Script;
  /** They are in one cluster slot, and the first is shared by the entire bucket. */
  readonly keys: readonly string[];
  /** `isWaitNext` is true if a WAIT follows the script. */
  readonly getArgs: (isWaitNext: boolean) => readonly Argument[];
  /** A command to run just after the script, for bulk data that Lua would copy several times. */
  readonly extraCommand?: readonly [name: string, args: Argument[]] | undefined;
  /** Returning false ends the retries. */
  readonly isActive?: (() => boolean) | undefined;
}

interface CallProgress {
  isScriptLoaded: boolean;
  /** A script was sent, and Redis did not reject it. */
  mayHaveRun: boolean;
}

export function isCluster(client: Client): client is Cluster {
  return client.isCluster;
}

function isReplyError(error: unknown): boolean {
  return (error as Error).name === 'ReplyError';
}

/** The connection that scripts run on. It is dedicated to the store, because WAIT blocks every command on it. */
export class Connection {
  readonly client: Client;
  private readonly sessionsBySocket = new WeakMap<object, Session>();
  private readonly replicaHistory: ReplicaHistory = new Map();
  private readonly slotsByKey = new Map<string, number>();
  private lastError: unknown;
  private isClosed = false;
  private readonly options: ConnectionOptions;

  constructor(client: Client, options: ConnectionOptions) {
    this.options = options;
    const commonOptions = { lazyConnect: false, enableOfflineQueue: true };
    const { keyPrefix = '' } = client.options;
    // A WAIT must follow its script on the same socket, so ioredis must neither reorder nor resend commands.
    const nodeOptions = {
      socketTimeout: SOCKET_TIMEOUT_MS,
      stringNumbers: false,
      enableAutoPipelining: false,
      maxRetriesPerRequest: 0,
      keyPrefix,
    };
    this.client = isCluster(client)
      ? client.duplicate(undefined, {
          ...commonOptions,
          scaleReads: 'master',
          redisOptions: { ...client.options.redisOptions, ...nodeOptions },
        })
      : client.duplicate({ ...commonOptions, ...nodeOptions });
    this.client.on('error', (error) => (this.lastError = error));
  }

  /** Returns the results of the script and of `extraCommand`. It retries until Redis responds, so both must be idempotent. */
  call(call: Call): Promise<unknown[]> {
    const progress: CallProgress = { isScriptLoaded: true, mayHaveRun: false };
    const attempt = (): Promise<unknown[]> =>
      this.attempt(call, progress).catch((cause: unknown) => {
        const error = this.handleError(cause);
        if (error.code === 'STORE_UNAVAILABLE' || call.kind !== 'write' || !progress.mayHaveRun) throw error;
        // An earlier attempt may be stored, so the write must not be reported as rejected.
        this.lastError = error;
        throw this.createUnavailableError();
      });
    return retryCall(attempt, {
      timeout: this.options.timeout,
      isActive: () => !this.isClosed && call.isActive?.() !== false,
      createTimeoutError: () => this.createUnavailableError(),
    });
  }

  close(): void {
    this.isClosed = true;
    this.client.disconnect();
  }

  private async attempt(call: Call, progress: CallProgress): Promise<unknown[]> {
    const { kind, script, keys, getArgs, extraCommand } = call;
    const node = await this.getPrimary(keys[0]!);
    const socket = node.stream;
    const assertSameSocket = (): void => {
      if (node.stream !== socket) throw new Error('the connection was reset');
    };
    const session = this.sessionsBySocket.getOrInsertComputed(
      socket,
      () => new Session(node, this.options, this.replicaHistory),
    );
    const requiredReplicaCount = await session.checkServer();
    assertSameSocket();
    const isWaitNext = kind !== 'list' && requiredReplicaCount > 0;
    const [command, source] = progress.isScriptLoaded ? ['evalsha', script.digest] : ['eval', script.text];
    const { mayHaveRun } = progress;
    progress.mayHaveRun = true;
    const [result, extraResult, confirmation] = await Promise.allSettled([
      node.call(command, [source, keys.length, ...keys, ...getArgs(isWaitNext)]),
      extraCommand && node.call(...extraCommand),
      isWaitNext && session.waitForReplicas(requiredReplicaCount),
    ]);
    if (result.status === 'rejected') {
      const message = getErrorMessage(result.reason);
      // An OOM error follows the check of the receipt, so it also proves that no earlier attempt was stored.
      if (isReplyError(result.reason)) progress.mayHaveRun = mayHaveRun && !/\bOOM\b/.test(message);
      if (!message.startsWith('NOSCRIPT')) throw result.reason;
      progress.isScriptLoaded = false;
      return this.attempt(call, progress);
    }
    if (extraResult.status === 'rejected') throw extraResult.reason;
    if (confirmation.status === 'rejected') throw confirmation.reason;
    if (isWaitNext) assertSameSocket();
    return [result.value, extraResult.value];
  }

  /** Returns the open connection to the primary that owns `key`. */
  private async getPrimary(key: string): Promise<Redis> {
    const node = isCluster(this.client) ? await this.getClusterNode(this.client, key) : this.client;
    // A queued command resolves once the connection is ready, and rejects with the reason if it fails.
    if (node.status !== 'ready') await node.ping();
    return node;
  }

  private async getClusterNode(cluster: Cluster, key: string): Promise<Redis> {
    if (!this.slotsByKey.has(key)) {
      this.slotsByKey.set(key, await cluster.cluster('KEYSLOT', (cluster.options.keyPrefix ?? '') + key));
    }
    const slot = this.slotsByKey.get(key)!;
    const address = cluster.slots[slot]?.[0];
    const node = cluster.nodes('master').find(({ options: { host, port } }) => `${host}:${port}` === address);
    if (!node) throw new Error(`no reachable primary serves slot ${slot}`);
    return node;
  }

  /** Converts an error of ioredis to a `TideError`, and reconnects if the error calls for it. */
  private handleError(cause: unknown): TideError {
    if (cause instanceof TideError) return cause;
    const { client } = this;
    const message = getErrorMessage(cause);
    if (/\bOOM\b/.test(message)) {
      const problem =
        'Redis has reached maxmemory, so nothing was written. Delete or truncate streams, or raise it.';
      return new TideError('STORE_FULL', problem, {}, { cause });
    }
    if (isReplyError(cause) && !TRANSIENT_REPLY_PATTERN.test(message)) {
      return new TideError('STORE_FAILED', `Redis rejected a command: ${message}`, {}, { cause });
    }
    if ((cause as Error).name !== 'MaxRetriesPerRequestError') this.lastError = cause;
    if (this.isClosed) return this.createUnavailableError();
    // The client's own retryStrategy has stopped reconnecting.
    if (client.status === 'end') client.connect().catch(noop);
    else if (isCluster(client)) client.refreshSlotsCache();
    // The primary has become a replica, and reconnecting finds the new primary.
    else if (/READONLY|replica instances/.test(message) && client.status === 'ready') client.disconnect(true);
    return this.createUnavailableError();
  }

  private createUnavailableError(): TideError {
    const reason = this.lastError === undefined ? '' : ` (${getErrorMessage(this.lastError)})`;
    const message = `Redis did not respond${reason}. A write may or may not have been stored: a producer() can retry it safely.`;
    return new TideError('STORE_UNAVAILABLE', message, {}, { cause: this.lastError });
  }
}
