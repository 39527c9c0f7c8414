import type { Client, ClientBase, Pool, PoolOptions } from 'pg';
import { noop } from 'rxjs';
import { getErrorMessage, TideError } from '../../../core/errors.ts';
import { MAX_TIMER_MS } from '../../../core/timer.ts';
import { retryCall } from '../../local/retry-call.ts';
import type { Query } from './queries.ts';
import { ensureSchema } from './schema.ts';

/**
 * SQLSTATE codes after which the same statement can succeed: a connection failure, a serialization failure or deadlock,
 * too many connections, a lock or statement timeout, a shutdown or startup, and a standby that is not yet promoted.
 */
const TRANSIENT_STATE_PATTERN = /^(?:08|40|53300|55P03|57|25006)/;
const DISK_FULL_STATE = '53100';
const LOCK_TIMEOUT_STATE = '55P03';

/** Returns the SQLSTATE of an error that the server reported. */
function getSqlState(error: unknown): string | undefined {
  const { severity, code } = error as { severity?: string; code?: string };
  return severity && code;
}

function createUnavailableError(cause: unknown): TideError {
  // Node reports a failure to connect to several addresses without a message.
  const detail = cause && (getErrorMessage(cause) || (cause as { code?: string }).code);
  const problem =
    cause && getSqlState(cause) === LOCK_TIMEOUT_STATE
      ? 'An open PostgreSQL transaction did not release its lock on the stream within timeout'
      : `PostgreSQL did not respond${detail ? ` (${detail as string})` : ''}`;
  const message = `${problem}. A write may or may not have been stored: a producer() can retry it safely.`;
  return new TideError('STORE_UNAVAILABLE', message, {}, { cause });
}

function createFailedError(cause: unknown, context = ''): TideError {
  const sqlState = getSqlState(cause);
  const message = `PostgreSQL failed a statement${context}: ${getErrorMessage(cause)}`;
  return new TideError(
    sqlState === DISK_FULL_STATE ? 'STORE_FULL' : 'STORE_FAILED',
    message,
    { sqlState },
    { cause },
  );
}

function toTideError(cause: unknown): TideError {
  if (cause instanceof TideError) return cause;
  const sqlState = getSqlState(cause);
  // pg reports a broken connection as a system error, or as a plain error with one of these words.
  const isTransient = sqlState
    ? TRANSIENT_STATE_PATTERN.test(sqlState)
    : /^E[A-Z_]+$/.test((cause as { code?: string }).code ?? '') ||
      /terminated|timeout|queryable|socket/i.test(getErrorMessage(cause));
  return isTransient ? createUnavailableError(cause) : createFailedError(cause);
}

export interface RunOptions {
  /** A failure that follows an attempt with an unknown outcome is then reported as `STORE_UNAVAILABLE`. */
  readonly isWrite?: boolean;
  /** An earlier attempt on another connection has an unknown outcome. */
  readonly mayHaveRun?: boolean;
  /** Returning false ends the retries. */
  readonly isActive?: (() => boolean) | undefined;
}

type RunQuery = <Result>(query: Query<Result>) => Promise<Result>;

/** Runs queries on a pool, after it has created or checked the schema. */
export class Connection {
  private schemaReady: Promise<void> | undefined;
  private isClosed = false;
  private readonly pool: Pool;
  private readonly schemaName: string;
  private readonly timeout: number;
  /** A pool without an error listener ends the process when the server closes an idle connection. */
  private readonly ignorePoolError = (): void => {};

  constructor(pool: Pool, schemaName: string, timeout: number) {
    this.pool = pool.on('error', this.ignorePoolError);
    this.schemaName = schemaName;
    this.timeout = Math.min(timeout, MAX_TIMER_MS);
  }

  /** Runs an idempotent query, and retries it while the server is unavailable. */
  run<Result>(query: Query<Result>, options: RunOptions = {}): Promise<Result> {
    let { mayHaveRun = false } = options;
    return this.retry(async () => {
      await this.ensureSchema();
      try {
        return await this.send(this.pool, query, this.timeout);
      } catch (cause) {
        const error = toTideError(cause);
        if (error.code === 'STORE_UNAVAILABLE') mayHaveRun = true;
        throw options.isWrite && mayHaveRun ? createUnavailableError(cause) : error;
      }
    }, options.isActive);
  }

  /** Runs a query once in the caller's transaction. Any failure aborts that transaction, so none is retried. */
  async runInTransaction<Result>(client: ClientBase, query: Query<Result>): Promise<Result> {
    await this.retry(() => this.ensureSchema());
    return this.send(client, query).catch((cause: unknown) => {
      throw createFailedError(cause, " in the caller's transaction, which must be rolled back");
    });
  }

  /** Runs `task` in a transaction on a connection outside the pool. It is rolled back unless `task` commits it. */
  async withOwnTransaction<Result>(task: (run: RunQuery) => Promise<Result>): Promise<Result> {
    const client = this.createClient();
    // The server's timeouts release the locks of a process that is suspended or has stopped waiting.
    const begin = `BEGIN ISOLATION LEVEL READ COMMITTED;
      SET LOCAL lock_timeout = ${Math.ceil(this.timeout)}; SET LOCAL idle_in_transaction_session_timeout = '5s'`;
    const started = this.connect(client).then(() =>
      this.send(client, { text: begin, values: [], decode: noop }, this.timeout),
    );
    started.catch(noop);
    try {
      return await task((query) =>
        started
          .then(() => this.send(client, query, this.timeout))
          .catch((error: unknown) => {
            client.end().catch(noop);
            throw error;
          }),
      );
    } finally {
      client.end().catch(noop);
    }
  }

  /** Creates a connection with the pool's settings that does not count against its size. */
  createClient(): Client {
    const { Client, options } = this.pool as Pool & { Client: new (options: PoolOptions) => Client };
    // The pool hides the password from enumeration.
    const client = new Client({
      ...options,
      password: options.password,
      connectionTimeoutMillis: options.connectionTimeoutMillis || this.timeout,
      keepAlive: true,
    });
    return client.on('error', noop);
  }

  close(): void {
    this.isClosed = true;
    this.pool.off('error', this.ignorePoolError);
  }

  private async connect(client: Client): Promise<void> {
    await client.connect();
    await Promise.resolve(this.pool.options.onConnect?.(client));
  }

  private async send<Result>(
    target: Pool | ClientBase,
    query: Query<Result>,
    timeout?: number,
  ): Promise<Result> {
    // On a timeout the pool discards the connection, so one that hangs does not occupy it.
    const config = {
      text: query.text,
      values: query.values,
      rowMode: 'array',
      query_timeout: timeout,
    } as const;
    return query.decode((await target.query<(string | null)[]>(config)).rows);
  }

  private retry<Result>(attempt: () => Promise<Result>, isActive?: () => boolean): Promise<Result> {
    let lastCause: unknown;
    const recordError = (cause: unknown): never => {
      const error = toTideError(cause);
      lastCause = error.cause;
      throw error;
    };
    return retryCall(() => attempt().catch(recordError), {
      timeout: this.timeout,
      isActive: () => !this.isClosed && isActive?.() !== false,
      createTimeoutError: () => createUnavailableError(lastCause),
    });
  }

  /** It uses its own connection, since the caller's transactions may hold every connection of the pool. */
  private ensureSchema(): Promise<void> {
    const connectAndEnsure = async (): Promise<void> => {
      const client = this.createClient();
      try {
        await this.connect(client);
        await ensureSchema(client, this.schemaName);
      } finally {
        client.end().catch(noop);
      }
    };
    return (this.schemaReady ??= connectAndEnsure().catch((error: unknown) => {
      this.schemaReady = undefined;
      throw error;
    }));
  }
}
