import type { Client } from 'pg';
import { exhaustMap, interval, noop, type Subscription } from 'rxjs';
import { isTransientError } from '../../../core/retry.ts';
import type { StreamWatcher } from '../../local/backend.ts';
import { WatchedVersions } from '../../local/watched-versions.ts';
import type { Connection } from './connection.ts';
import { decodeKey, type Queries } from './queries.ts';
import { quoteIdentifier } from './schema.ts';

/**
 * Notifies watchers through LISTEN. A transaction pooler accepts LISTEN and then delivers nothing, so it also polls the
 * versions of all watched streams, with one query.
 */
export class Listener {
  readonly watched = new WatchedVersions();
  private client: Client | undefined;
  private polling: Subscription | undefined;
  private readonly connection: Connection;
  private readonly queries: Queries;
  private readonly channel: string;
  private readonly pollInterval: number;

  constructor(connection: Connection, queries: Queries, channel: string, pollInterval: number) {
    this.connection = connection;
    this.queries = queries;
    this.channel = channel;
    this.pollInterval = pollInterval;
  }

  watch(key: string, watcher: StreamWatcher): () => void {
    this.watched.add(key, watcher);
    this.client ??= this.listen();
    this.polling ??= interval(this.pollInterval)
      .pipe(exhaustMap(() => this.poll()))
      .subscribe();
    return () => {
      this.watched.delete(key);
      if (this.watched.size > 0) return;
      this.polling?.unsubscribe();
      this.polling = undefined;
    };
  }

  close(): void {
    this.polling?.unsubscribe();
    this.client?.end().catch(noop);
  }

  private listen(): Client {
    const client = this.connection.createClient() as Client & { unref(): void };
    // The poll's timer keeps the process alive while there is a live read. The idle connection must not.
    client.unref();
    const disconnect = (): void => {
      if (this.client === client) this.client = undefined;
      client.end().catch(noop);
    };
    client.on('notification', ({ payload = '' }) => this.watched.notify(decodeKey(payload)));
    client.once('end', disconnect);
    client
      .connect()
      .then(() => client.query(`LISTEN ${quoteIdentifier(this.channel)}`))
      // A commit may have preceded the LISTEN.
      .then(() => this.watched.resetAll('onChange'), disconnect);
    return client;
  }

  private async poll(): Promise<void> {
    const { keys } = this.watched;
    this.client ??= this.listen();
    try {
      const versions = await this.connection.run(this.queries.getVersions(keys), { isActive: () => false });
      for (const key of keys) this.watched.update(key, versions.get(key));
    } catch (error) {
      // After a permanent error, each reader meets it too and reports it.
      this.watched.resetAll(isTransientError(error) ? 'onDisconnect' : 'onChange');
    }
  }
}
