import type { DatabaseSync, StatementSync } from 'node:sqlite';
import type { LoadRequest, StoredStream, StreamChange, TableEntry } from '../../local/backend.ts';
import { decodeBatch, encodeBatch } from '../../local/format.ts';
import type { BatchRange, StoredBatch, StreamState } from '../../state-machine/state.ts';

export const PAGE_BYTES = 4096;

// Keys are blobs, because they contain a NUL character and sort by their UTF-8 bytes.
const SCHEMA = `
CREATE TABLE IF NOT EXISTS streams (
  id INTEGER PRIMARY KEY, key BLOB NOT NULL UNIQUE, version TEXT NOT NULL, due_time REAL, state TEXT NOT NULL
) STRICT;
CREATE INDEX IF NOT EXISTS streams_by_due_time ON streams (due_time) WHERE due_time IS NOT NULL;
CREATE TABLE IF NOT EXISTS batches (
  stream_id INTEGER NOT NULL, end_offset INTEGER NOT NULL, data TEXT NOT NULL, UNIQUE (stream_id, end_offset)
) STRICT;
CREATE TABLE IF NOT EXISTS entries (
  stream_id INTEGER NOT NULL, table_name TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL,
  UNIQUE (stream_id, table_name, key)
) STRICT`;

function decodeKey(key: Uint8Array): string {
  return Buffer.from(key).toString();
}

/** The SQL of the disk store, on one connection. Every call is synchronous, and fails at once if it needs a held lock. */
export class Database {
  private readonly connection: DatabaseSync;
  private readonly statements = new Map<string, StatementSync>();

  constructor(path: string) {
    // Loaded here, so that other users of rx-tide/node do not load it.
    const { DatabaseSync } = process.getBuiltinModule('node:sqlite');
    this.connection = new DatabaseSync(path, { timeout: 0, returnArrays: true });
    try {
      // The size limit releases the space that a large commit adds to the write-ahead log.
      this.connection.exec(`PRAGMA page_size = ${PAGE_BYTES}; PRAGMA journal_mode = WAL;
        PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA journal_size_limit = ${16 * 1024 * 1024}`);
    } catch (error) {
      this.connection.close();
      throw error;
    }
  }

  get hasSchema(): boolean {
    return this.selectRow("SELECT 1 FROM sqlite_schema WHERE name = 'streams'") !== undefined;
  }

  /** Changes when another connection commits. */
  get dataVersion(): number {
    return this.selectRow<[number]>('PRAGMA data_version')![0];
  }

  createSchema(): void {
    this.connection.exec(SCHEMA);
  }

  deleteAllStreams(): void {
    this.connection.exec('DELETE FROM streams; DELETE FROM batches; DELETE FROM entries');
  }

  /** `IMMEDIATE` takes the write lock. `DEFERRED` only reads, from one snapshot. */
  runTransaction<Result>(mode: 'IMMEDIATE' | 'DEFERRED', callback: () => Result): Result {
    this.prepare(`BEGIN ${mode}`).run();
    try {
      const result = callback();
      this.prepare('COMMIT').run();
      return result;
    } finally {
      if (this.connection.isTransaction) this.connection.exec('ROLLBACK');
    }
  }

  getVersion(key: string): string | undefined {
    return this.selectRow<[string]>('SELECT version FROM streams WHERE key = ?', Buffer.from(key))?.[0];
  }

  /** Must run in a transaction. */
  loadStream(key: string, request: LoadRequest): StoredStream | undefined {
    const sql = 'SELECT id, version, state FROM streams WHERE key = ?';
    const row = this.selectRow<[number, string, string]>(sql, Buffer.from(key));
    if (!row) return undefined;
    const [id, version, state] = row;
    const selectTable = 'SELECT table_name, key, value FROM entries WHERE stream_id = ? AND table_name = ?';
    const entries = request.entries.flatMap(([table, entryKey]) =>
      entryKey === undefined
        ? this.selectRows<TableEntry>(selectTable, id, table)
        : this.selectRows<TableEntry>(`${selectTable} AND key = ?`, id, table, entryKey),
    );
    const batches = request.batches ? this.loadBatches(id, request.batches) : [];
    return { version, state: JSON.parse(state) as StreamState, entries, batches };
  }

  /** Must run in a write transaction. Returns false if the stored version is not the expected one. */
  applyChange(key: string, change: StreamChange): boolean {
    const { state, version, dueTime = null, trimBefore } = change;
    const keyBytes = Buffer.from(key);
    const sql = 'SELECT id, version, due_time FROM streams WHERE key = ?';
    const row = this.selectRow<[number, string, number | null]>(sql, keyBytes);
    if (row?.[1] !== change.expectedVersion) return false;
    const id =
      row?.[0] ??
      this.prepare("INSERT INTO streams (key, version, state) VALUES (?, '', '')").run(keyBytes)
        .lastInsertRowid;
    if (change.clear) {
      this.prepare('DELETE FROM batches WHERE stream_id = ?').run(id);
      this.prepare('DELETE FROM entries WHERE stream_id = ?').run(id);
    }
    for (const batch of change.batches) {
      this.prepare('INSERT INTO batches VALUES (?, ?, ?)').run(
        id,
        batch.first + batch.count,
        encodeBatch(batch),
      );
    }
    if (trimBefore !== undefined) {
      this.prepare('DELETE FROM batches WHERE stream_id = ? AND end_offset <= ?').run(id, trimBefore);
    }
    for (const [table, entryKey, value] of change.entries) {
      if (value === undefined) {
        this.prepare('DELETE FROM entries WHERE stream_id = ? AND table_name = ? AND key = ?').run(
          id,
          table,
          entryKey,
        );
      } else {
        const upsert =
          'INSERT INTO entries VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET value = excluded.value';
        this.prepare(upsert).run(id, table, entryKey, value);
      }
    }
    if (state)
      this.prepare('UPDATE streams SET version = ?, state = ? WHERE id = ?').run(
        version,
        JSON.stringify(state),
        id,
      );
    else this.prepare('DELETE FROM streams WHERE id = ?').run(id);
    // Separate, so that a commit that leaves it unchanged does not write a page of its index.
    if (dueTime !== (row?.[2] ?? null))
      this.prepare('UPDATE streams SET due_time = ? WHERE id = ?').run(dueTime, id);
    return true;
  }

  listStreams(prefix: string, after: string, limit: number): [string, StreamState][] {
    const start = Buffer.from(prefix);
    const successor = Buffer.from(`${after}\0`);
    // UTF-8 never contains the byte 255.
    const bounds = [successor.compare(start) > 0 ? successor : start, Buffer.concat([start, Buffer.of(255)])];
    const sql = 'SELECT key, state FROM streams WHERE key >= ? AND key < ? ORDER BY key LIMIT ?';
    const rows = this.selectRows<[Uint8Array, string]>(sql, ...bounds, limit);
    return rows.map(([key, state]) => [decodeKey(key), JSON.parse(state) as StreamState]);
  }

  listDueKeys(now: number, limit: number): string[] {
    const rows = this.selectRows<[Uint8Array]>(
      'SELECT key FROM streams WHERE due_time <= ? LIMIT ?',
      now,
      limit,
    );
    return rows.map(([key]) => decodeKey(key));
  }

  /** The last connection to close moves the write-ahead log into the database file, and deletes it. */
  close(): void {
    this.connection.close();
  }

  private loadBatches(streamId: number, { from, to, maxBytes }: BatchRange): StoredBatch[] {
    const sql = 'SELECT data FROM batches WHERE stream_id = ? AND end_offset > ? ORDER BY end_offset';
    const batches: StoredBatch[] = [];
    let byteCount = 0;
    for (const row of this.prepare(sql).iterate(streamId, from)) {
      const batch = decodeBatch(row[0] as string);
      batches.push(batch);
      if (batch.first + batch.count >= to || (byteCount += batch.bytes) >= maxBytes) break;
    }
    return batches;
  }

  private prepare(sql: string): StatementSync {
    return this.statements.getOrInsertComputed(sql, () => this.connection.prepare(sql));
  }

  private selectRow<Row>(sql: string, ...parameters: (string | number | Uint8Array)[]): Row | undefined {
    return this.prepare(sql).get(...parameters) as Row | undefined;
  }

  private selectRows<Row>(sql: string, ...parameters: (string | number | Uint8Array)[]): Row[] {
    return this.prepare(sql).all(...parameters) as Row[];
  }
}
