import type { Redis } from 'ioredis';
import type { StreamWatcher } from '../../local/backend.ts';
import { TideError } from '../../../core/errors.ts';
import { getRetryDelay } from '../../../core/retry.ts';
import { isCluster, SOCKET_TIMEOUT_MS, type Client } from './connection.ts';

const PING_INTERVAL_MS = 15_000;

/**
 * Receives commit notifications for all streams on one connection. It manages its own reconnection, so it knows of
 * every gap in which a message could be missed, and notifies the watchers after each.
 */
export class Listener {
  private readonly watchers = new Map<string, StreamWatcher>();
  private connection: Redis | undefined;
  private timer: NodeJS.Timeout | undefined;
  private failureCount = 0;
  private readonly client: Client;

  constructor(client: Client) {
    this.client = client;
  }

  watch(channel: string, watcher: StreamWatcher): () => void {
    this.watchers.set(channel, watcher);
    if (this.connection?.status === 'ready') this.subscribe(this.connection, channel);
    if (!this.timer) this.ensureConnected();
    return () => {
      this.watchers.delete(channel);
      if (this.watchers.size === 0) this.stopTimer();
      if (this.connection?.status === 'ready') this.connection.unsubscribe(channel).catch(() => {});
    };
  }

  close(): void {
    const { connection } = this;
    this.stopTimer();
    this.connection = undefined;
    if (connection?.status !== 'end') connection?.disconnect();
  }

  private stopTimer(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
  }

  /** Connects if necessary, and pings the connection while there are watchers. */
  private ensureConnected(): void {
    const connection = (this.connection ??= this.connect());
    if (!connection) return this.scheduleReconnect();
    this.timer = setInterval(() => {
      connection.ping().catch(() => this.handleDisconnect(connection));
      // The cluster bus silently drops messages when a node fails.
      if (isCluster(this.client)) for (const watcher of this.watchers.values()) watcher.onChange();
    }, PING_INTERVAL_MS);
  }

  private connect(): Redis | undefined {
    const { client } = this;
    // Every node of a cluster receives what is published on any other.
    const nodes = isCluster(client) ? client.nodes() : [client];
    const node = nodes[Math.floor(Math.random() * nodes.length)];
    if (!node) return undefined;
    const connection = node.duplicate({
      lazyConnect: false,
      retryStrategy: null,
      socketTimeout: SOCKET_TIMEOUT_MS,
    });
    connection.on('error', () => {});
    connection.on('message', (channel) => this.watchers.get(channel)?.onChange());
    connection.on('ready', () => {
      for (const channel of this.watchers.keys()) this.subscribe(connection, channel);
    });
    connection.on('end', () => this.handleDisconnect(connection));
    return connection;
  }

  private subscribe(connection: Redis, channel: string): void {
    connection.subscribe(channel).then(
      () => {
        this.failureCount = 0;
        this.watchers.get(channel)?.onChange();
      },
      (cause: Error) => {
        if (!cause.message.startsWith('NOPERM')) return this.handleDisconnect(connection);
        const message = `Redis rejected a subscription: ${cause.message}`;
        this.watchers.get(channel)?.onError(new TideError('STORE_FAILED', message, {}, { cause }));
      },
    );
  }

  private handleDisconnect(connection: Redis): void {
    if (this.connection !== connection) return;
    this.close();
    if (this.watchers.size > 0) this.scheduleReconnect();
    for (const watcher of this.watchers.values()) watcher.onDisconnect();
  }

  private scheduleReconnect(): void {
    this.timer = setTimeout(() => this.ensureConnected(), getRetryDelay(++this.failureCount));
  }
}
