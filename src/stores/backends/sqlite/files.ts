import { renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { syncDirectory } from '../../../core/node/sync-directory.ts';
import { createId } from '../../names.ts';

export const FORMAT = 2;
/** Contains the format version. Writing it is the last step of creating or migrating a store. */
export const FORMAT_FILE = 'rx-tide-format';
export const DATABASE_FILE = 'streams.sqlite';
export const WAL_FILE = `${DATABASE_FILE}-wal`;

/** Returns 0 for a file that does not exist. */
export function getFileSize(path: string): number {
  return statSync(path, { throwIfNoEntry: false })?.size ?? 0;
}

/** Replaces the file at `path` atomically and durably. */
export function replaceFile(path: string, content: string): void {
  const temporaryPath = `${path}.${createId()}`;
  try {
    writeFileSync(temporaryPath, content, { flush: true });
    renameSync(temporaryPath, path);
  } finally {
    rmSync(temporaryPath, { force: true });
  }
  syncDirectory(dirname(path));
}
