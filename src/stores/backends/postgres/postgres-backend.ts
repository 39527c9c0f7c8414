import type { ClientBase, Pool } from 'pg';
import { noop } from 'rxjs';
import type { MaybePromise } from '../../../core/maybe-promise.ts';
import { checkArgument } from '../../../core/options.ts';
import type {
  LoadRequest,
  LoadResult,
  StoreBackend,
  StreamChange,
  StreamStorage,
  StreamWatcher,
} from '../../local/backend.ts';
import { createId } from '../../names.ts';
import type { StreamState } from '../../state-machine/state.ts';
import { Connection } from './connection.ts';
import { Listener } from './listener.ts';
import { COMMIT_QUERY, Queries, type Receipt } from './queries.ts';

export interface PostgresSettings {
  readonly schema: string;
  readonly timeout: number;
  readonly pollInterval: number;
}

/** How long a receipt outlives the retries of its commit. */
const RECEIPT_MARGIN_SECONDS = 600;

export class PostgresBackend implements StoreBackend {
  private readonly connection: Connection;
  private readonly queries: Queries;
  private readonly listener: Listener;
  private readonly receipt: Receipt;

  constructor(pool: Pool, { schema, timeout, pollInterval }: PostgresSettings) {
    this.connection = new Connection(pool, schema, timeout);
    this.queries = new Queries(schema);
    this.listener = new Listener(this.connection, this.queries, schema, pollInterval);
    this.receipt = {
      writerId: createId(),
      lifetimeSeconds: Math.min(timeout, 2 ** 31) / 1000 + RECEIPT_MARGIN_SECONDS,
    };
  }

  async load(key: string, request: LoadRequest): Promise<LoadResult> {
    const result = await this.connection.run(this.queries.loadStream(key, request), {
      isActive: request.isActive,
    });
    this.listener.watched.recordLoad(key, result.stream?.version);
    return result;
  }

  commit(key: string, change: StreamChange, mayHaveRun = false): Promise<boolean> {
    return this.connection.run(this.queries.commitChange(key, change, this.receipt), {
      isWrite: true,
      mayHaveRun,
    });
  }

  list(prefix: string, after: string, limit: number): Promise<[string, StreamState][]> {
    return this.connection.run(this.queries.listStreams(prefix, after, limit));
  }

  listDue(now: number, limit: number): Promise<string[]> {
    // Nobody waits for a sweep, so an outage ends it.
    return this.connection.run(this.queries.listDueKeys(now, limit), { isActive: () => false });
  }

  watch(key: string, watcher: StreamWatcher): () => void {
    return this.listener.watch(key, watcher);
  }

  withTransaction(transaction: object): StreamStorage {
    // A pool also has `query`, but would run each statement outside the transaction.
    checkArgument('append', 'transaction', transaction, [
      'a pg client, such as the result of pool.connect()',
      (value) => typeof (value as Partial<ClientBase>).escapeIdentifier === 'function',
    ]);
    const { connection, queries } = this;
    const client = transaction as ClientBase;
    return {
      async load(key, request) {
        // The commit holds this lock until the transaction ends anyway. Taking it first makes transactions queue.
        await connection.runInTransaction(client, queries.lockStream(key));
        return connection.runInTransaction(client, queries.loadStream(key, request));
      },
      commit: (key, change) => connection.runInTransaction(client, queries.commitChange(key, change)),
    };
  }

  /** After any failure the calls go through the pool, where the receipt identifies a commit that was stored. */
  withLock<Result>(key: string, task: (storage: StreamStorage) => MaybePromise<Result>): Promise<Result> {
    const { connection, queries, receipt } = this;
    return connection.withOwnTransaction(async (run) => {
      await run(queries.lockStream(key)).catch(noop);
      return task({
        load: (_, request) => run(queries.loadStream(key, request)).catch(() => this.load(key, request)),
        commit: (_, change) =>
          run(queries.commitChange(key, change, receipt))
            .then((isCommitted) => run(COMMIT_QUERY).then(() => isCommitted))
            .catch(() => this.commit(key, change, true)),
      });
    });
  }

  close(): void {
    this.listener.close();
    this.connection.close();
  }
}
