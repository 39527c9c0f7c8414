import type { LoadRequest, LoadResult, StreamChange, TableEntry } from '../../local/backend.ts';
import { decodeBatch, encodeBatch } from '../../local/format.ts';
import type { StreamState } from '../../state-machine/state.ts';
import { BATCH_DELIMITER, quoteIdentifier } from './schema.ts';

/** A statement and the decoder of its rows. Every column is text, so custom type parsers cannot affect it. */
export interface Query<Result> {
  readonly text: string;
  readonly values: unknown[];
  readonly decode: (rows: (string | null)[][]) => Result;
}

export interface Receipt {
  readonly writerId: string;
  readonly lifetimeSeconds: number;
}

export const COMMIT_QUERY: Query<null> = { text: 'COMMIT', values: [], decode: () => null };

export function decodeKey(hex: string): string {
  return Buffer.from(hex, 'hex').toString();
}

function encodeEntries(entries: readonly unknown[]): string | null {
  return entries.length > 0 ? JSON.stringify(entries) : null;
}

/** Builds the statements for one schema. Its quoted name is the only text in them that is not a parameter. */
export class Queries {
  private readonly channel: string;
  private readonly schema: string;

  constructor(schemaName: string) {
    this.channel = schemaName;
    this.schema = quoteIdentifier(schemaName);
  }

  loadStream(key: string, { entries, batches: range }: LoadRequest): Query<LoadResult> {
    const maxBytes = range && Math.min(range.maxBytes, Number.MAX_SAFE_INTEGER);
    return {
      text: `SELECT * FROM ${this.schema}.load_stream($1, $2, $3, $4, $5)`,
      values: [Buffer.from(key), encodeEntries(entries), range?.from, range?.to, maxBytes],
      decode([row]) {
        const [time, version, state, entriesJson, batches] = row!;
        if (!version) return { stream: undefined, time: Number(time) };
        const stream = {
          version,
          state: JSON.parse(state!) as StreamState,
          entries: JSON.parse(entriesJson ?? '[]') as TableEntry[],
          batches: batches?.split(BATCH_DELIMITER).map(decodeBatch) ?? [],
        };
        return { stream, time: Number(time) };
      },
    };
  }

  lockStream(key: string): Query<unknown> {
    return {
      text: `SELECT FROM ${this.schema}.streams WHERE key = $1 FOR UPDATE`,
      values: [Buffer.from(key)],
      decode: () => null,
    };
  }

  commitChange(key: string, change: StreamChange, receipt?: Receipt): Query<boolean> {
    const { state, batches } = change;
    return {
      text: `SELECT ${this.schema}.commit_change($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)::text`,
      values: [
        Buffer.from(key),
        change.expectedVersion,
        change.version,
        JSON.stringify(state),
        change.dueTime,
        change.clear,
        batches.map(({ first }) => first),
        batches.map(({ position }) => position),
        batches.map(encodeBatch).join(BATCH_DELIMITER),
        change.trimBefore,
        state?.head,
        encodeEntries(change.entries),
        this.channel,
        receipt?.writerId,
        receipt?.lifetimeSeconds,
      ],
      decode: (rows) => rows[0]![0] === 'true',
    };
  }

  listStreams(prefix: string, after: string, limit: number): Query<[string, StreamState][]> {
    return {
      // UTF-8 never contains the byte 255.
      text: `SELECT encode(key, 'hex'), state FROM ${this.schema}.streams
        WHERE key >= $1 AND key < $1 || decode('ff', 'hex') AND key > $2 ORDER BY key LIMIT $3`,
      values: [Buffer.from(prefix), Buffer.from(after), limit],
      decode: (rows) => rows.map(([key, state]) => [decodeKey(key!), JSON.parse(state!) as StreamState]),
    };
  }

  /** It also deletes expired receipts, since it runs once per sweep. */
  listDueKeys(now: number, limit: number): Query<string[]> {
    return {
      text: `WITH deleted AS (DELETE FROM ${this.schema}.receipts WHERE expires_at < now())
        SELECT encode(key, 'hex') FROM ${this.schema}.streams WHERE due_time <= $1 LIMIT $2`,
      values: [now, limit],
      decode: (rows) => rows.map(([key]) => decodeKey(key!)),
    };
  }

  getVersions(keys: readonly string[]): Query<Map<string, string>> {
    return {
      text: `SELECT encode(key, 'hex'), version FROM ${this.schema}.streams WHERE key = ANY ($1::bytea[])`,
      values: [keys.map((key) => Buffer.from(key))],
      decode: (rows) => new Map(rows.map(([key, version]) => [decodeKey(key!), version!])),
    };
  }
}
