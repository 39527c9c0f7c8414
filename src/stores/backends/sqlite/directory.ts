import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { syncDirectory } from '../../../core/node/sync-directory.ts';
import { createFormatError } from '../../local/format.ts';
import { Database, PAGE_BYTES } from './database.ts';
import { createCorruptionError } from './errors.ts';
import { DATABASE_FILE, FORMAT, FORMAT_FILE, getFileSize, replaceFile, WAL_FILE } from './files.ts';
import { deleteFormat1Files, LMDB_DATA_FILE, migrateFormat1 } from './migration.ts';

function readFormat(directory: string): number | undefined {
  // In this order, since another process may be creating the store.
  const hasLmdbFile = existsSync(join(directory, LMDB_DATA_FILE));
  const path = join(directory, FORMAT_FILE);
  if (existsSync(path)) return Number(readFileSync(path, 'utf8'));
  if (hasLmdbFile) throw createFormatError(directory, undefined, FORMAT);
  return undefined;
}

/** SQLite would treat an empty file as a new database and delete its write-ahead log, and pad a partial last page. */
function checkFileSize(directory: string): void {
  const size = getFileSize(join(directory, DATABASE_FILE));
  if (size === 0) throw createCorruptionError(directory, `${DATABASE_FILE} is missing or empty`);
  // A checkpoint on a full disk can leave a partial page, which the write-ahead log then still contains.
  if (size % PAGE_BYTES !== 0 && getFileSize(join(directory, WAL_FILE)) === 0) {
    throw createCorruptionError(directory, `${DATABASE_FILE} is truncated`);
  }
}

/** Opens the database of a store, after creating or migrating it if necessary. It never changes a newer format. */
export function openDirectory(directory: string): Database {
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  if (readFormat(directory) === 1) {
    try {
      migrateFormat1(directory);
    } catch (error) {
      // Another process may have finished the migration and deleted the old files.
      if (readFormat(directory) !== FORMAT) throw error;
    }
  }
  const format = readFormat(directory);
  const path = join(directory, DATABASE_FILE);
  if (format !== undefined && format !== FORMAT) throw createFormatError(directory, format, FORMAT);
  if (format) checkFileSize(directory);
  const database = new Database(path);
  try {
    if (!format) {
      database.runTransaction('IMMEDIATE', () => database.createSchema());
      replaceFile(join(directory, FORMAT_FILE), `${FORMAT}\n`);
      syncDirectory(dirname(directory));
    }
    if (!database.hasSchema) throw createCorruptionError(directory, `${DATABASE_FILE} has no streams table`);
    deleteFormat1Files(directory);
    return database;
  } catch (error) {
    database.close();
    throw error;
  }
}
