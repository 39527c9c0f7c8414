import { spawnSync } from 'node:child_process';
import { appendFileSync, existsSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import type * as Lmdb from 'lmdb';
import type { StreamChange } from '../../local/backend.ts';
import { decodeBatch } from '../../local/format.ts';
import { createId } from '../../names.ts';
import { getDueTime, TABLES, type StreamState, type Table } from '../../state-machine/state.ts';
import { Database } from './database.ts';
import { createCorruptionError, createDiskError } from './errors.ts';
import { DATABASE_FILE, FORMAT, FORMAT_FILE, getFileSize, replaceFile } from './files.ts';
import { fenceJournal, readJournal } from './format-1-journal.ts';

// Format 1 is a journal of the latest commits on top of one LMDB database with these UTF-8 keys:
//   b{stream id}{last offset, 16 digits}   a batch
//   d{time}{stream key}                    the index of due times, which the migration recomputes
//   e{stream id}{table index}{entry key}   a table entry
//   j                                      the epoch of the journal
//   s{stream key}                          a stream's state

export const LMDB_DATA_FILE = 'data.mdb';
const LMDB_LOCK_FILE = 'lock.mdb';
const JOURNAL_FILE = 'journal';
const EPOCH_KEY = /* @__PURE__ */ Buffer.from('j');
const LMDB_OPTIONS = {
  noSubdir: false,
  keyEncoding: 'binary',
  encoding: 'string',
  overlappingSync: false,
  maxReaders: 1024,
} as const;
const MDB_INVALID = -30_793;

type LmdbDatabase = Lmdb.RootDatabase<string, Buffer>;

/** A frame is one line of JSON with these, followed by the encoded batches of all of them. */
type FrameEntry = [
  key: string,
  state: StreamState,
  batchLengths: number[],
  tables: [Table, [string, string | null][]][],
];

function loadLmdb(directory: string): typeof Lmdb {
  try {
    return createRequire(import.meta.url)('lmdb') as typeof Lmdb;
  } catch (cause) {
    const problem = `is in format 1, and migrating it needs the lmdb package. Run "npm install lmdb", and open it again. Nothing was changed.`;
    throw createDiskError('STORE_FORMAT', directory, problem, cause);
  }
}

function openLmdb(lmdb: typeof Lmdb, directory: string): LmdbDatabase {
  try {
    return lmdb.open({ ...LMDB_OPTIONS, path: directory });
  } catch (cause) {
    if ((cause as { code?: unknown }).code !== MDB_INVALID) throw cause;
    throw createCorruptionError(directory, `${LMDB_DATA_FILE} is not an LMDB database`, cause);
  }
}

/** A valid file can be short too, when its last pages are free. Only a read can tell, so a child process tries it. */
function canReadEveryEntry(directory: string): boolean {
  const script = `const [, modulePath, options] = process.argv;
    for (const entry of require(modulePath).open(JSON.parse(options)).getRange());`;
  const args = [
    createRequire(import.meta.url).resolve('lmdb'),
    JSON.stringify({ ...LMDB_OPTIONS, path: directory }),
  ];
  return spawnSync(process.execPath, ['-e', script, ...args], { stdio: 'ignore' }).status === 0;
}

function applyFrame(source: LmdbDatabase, frame: string): void {
  let position = frame.indexOf('\n') + 1;
  for (const [key, state, batchLengths, tables] of JSON.parse(frame.slice(0, position)) as FrameEntry[]) {
    source.putSync(Buffer.from(`s${key}`), JSON.stringify(state));
    for (const length of batchLengths) {
      const encoded = frame.slice(position, (position += length));
      const { first, count } = decodeBatch(encoded);
      source.putSync(Buffer.from(`b${state.id}${String(first + count - 1).padStart(16, '0')}`), encoded);
    }
    for (const [table, entries] of tables) {
      for (const [entryKey, value] of entries) {
        const lmdbKey = Buffer.from(`e${state.id}${TABLES.indexOf(table)}${entryKey}`);
        if (value === null) source.removeSync(lmdbKey);
        else source.putSync(lmdbKey, value);
      }
    }
  }
}

/** Lazily returns the entries whose keys start with `prefix`, without that prefix. */
function scanPrefix(source: LmdbDatabase, prefix: string): Iterable<[string, string]> {
  const start = Buffer.from(prefix);
  const range = source.getRange({ start, end: Buffer.concat([start, Buffer.of(255)]) });
  return range.map(({ key, value }) => [key.toString('utf8', start.length), value]);
}

function copyStreams(source: LmdbDatabase, target: Database): void {
  target.createSchema();
  // An interrupted migration may have left an older copy.
  target.deleteAllStreams();
  for (const [key, json] of scanPrefix(source, 's')) {
    const state = JSON.parse(json) as StreamState;
    const version = createId();
    const dueTime = getDueTime(state);
    const change: StreamChange = {
      expectedVersion: version,
      version,
      state,
      dueTime: dueTime < Infinity ? dueTime : undefined,
      clear: false,
      trimBefore: undefined,
      batches: [],
      entries: [],
    };
    target.applyChange(key, { ...change, expectedVersion: undefined });
    for (const [, encoded] of scanPrefix(source, `b${state.id}`)) {
      target.applyChange(key, { ...change, batches: [decodeBatch(encoded)] });
    }
    for (const table of TABLES) {
      for (const [entryKey, value] of scanPrefix(source, `e${state.id}${TABLES.indexOf(table)}`)) {
        target.applyChange(key, { ...change, entries: [[table, entryKey, value]] });
      }
    }
  }
}

/** Runs under LMDB's write lock. Returns false if it first had to empty the journal to make space for the fence. */
function copyAndFence(source: LmdbDatabase, directory: string): boolean {
  const journalPath = join(directory, JOURNAL_FILE);
  const epoch = source.get(EPOCH_KEY);
  if (epoch === undefined) appendFileSync(journalPath, '');
  else if (!existsSync(journalPath)) throw createCorruptionError(directory, 'its journal is missing');
  const journal = epoch === undefined ? undefined : readJournal(directory, journalPath, epoch);
  if (journal?.isFenced) return true;
  for (const frame of journal?.frames ?? []) applyFrame(source, frame);
  if (!journal || journal.isFull) {
    source.putSync(EPOCH_KEY, createId());
    return false;
  }
  const target = new Database(join(directory, DATABASE_FILE));
  try {
    target.runTransaction('IMMEDIATE', () => copyStreams(source, target));
  } finally {
    target.close();
  }
  fenceJournal(journalPath, journal, epoch!);
  return true;
}

/**
 * Copies a format 1 store into SQLite while it holds the write lock of format 1. The fence in the journal is the commit
 * point: before it the old store is complete and writable, and after it the new one is complete and the old read-only.
 */
export function migrateFormat1(directory: string): void {
  const lmdb = loadLmdb(directory);
  const dataPath = join(directory, LMDB_DATA_FILE);
  // The database is created before the journal. LMDB would create it again, empty.
  if (existsSync(join(directory, JOURNAL_FILE)) && getFileSize(dataPath) === 0) {
    throw createCorruptionError(directory, `${LMDB_DATA_FILE} is missing or empty`);
  }
  const source = openLmdb(lmdb, directory);
  try {
    // LMDB maps the file into memory, so reading a page beyond its end would kill the process.
    const { lastPageNumber, pageSize } = source.getStats() as Record<'lastPageNumber' | 'pageSize', number>;
    if (getFileSize(dataPath) < (lastPageNumber + 1) * pageSize && !canReadEveryEntry(directory)) {
      throw createCorruptionError(directory, `${LMDB_DATA_FILE} is truncated`);
    }
    for (let isFenced = false; !isFenced;) {
      source.transactionSync(() => {
        isFenced = copyAndFence(source, directory);
        // The journal keeps its frames, so applying them for the copy is rolled back.
        return isFenced ? lmdb.ABORT : undefined;
      });
    }
  } finally {
    source.close().catch(() => {});
  }
  replaceFile(join(directory, FORMAT_FILE), `${FORMAT}\n`);
}

/** Frees the space of a migrated store's old files. */
export function deleteFormat1Files(directory: string): void {
  if (!existsSync(join(directory, LMDB_LOCK_FILE))) return;
  try {
    // An older release that read the format file just before the migration must fail here, not create a new database.
    replaceFile(join(directory, LMDB_DATA_FILE), `Migrated to ${DATABASE_FILE}.\n`.padEnd(8192));
    for (const file of [JOURNAL_FILE, LMDB_LOCK_FILE]) rmSync(join(directory, file), { force: true });
  } catch {
    // Windows cannot replace a file that a process has mapped. The next open tries again.
  }
}
