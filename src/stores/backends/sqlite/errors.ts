import { getErrorMessage, TideError } from '../../../core/errors.ts';
import type { ErrorCode } from '../../../core/codes/index.ts';

// Result codes of SQLite. The low byte of an extended code is its primary code.
const SQLITE_BUSY = 5;
const SQLITE_CORRUPT = 11;
const SQLITE_FULL = 13;
const SQLITE_PROTOCOL = 15;
const SQLITE_NOTADB = 26;
const SQLITE_IOERR_WRITE = 778;
const SQLITE_IOERR_FSYNC = 1034;
const SQLITE_IOERR_SHMSIZE = 4874;

const FULL_DISK_CODES: readonly unknown[] = [
  'ENOSPC',
  'EDQUOT',
  'EFBIG',
  SQLITE_FULL,
  SQLITE_IOERR_WRITE,
  SQLITE_IOERR_SHMSIZE,
];

export function createDiskError(
  code: ErrorCode,
  directory: string,
  problem: string,
  cause?: unknown,
): TideError {
  return new TideError(code, `The store in ${directory} ${problem}`, { folder: directory }, { cause });
}

export function createCorruptionError(directory: string, reason: string, cause?: unknown): TideError {
  return createDiskError(
    'STORE_FORMAT',
    directory,
    `is corrupt: ${reason}. Restore the entire directory from a backup.`,
    cause,
  );
}

/** Whether another connection holds a lock that the call needs. */
export function isLockError(error: unknown): boolean {
  const { errcode = 0 } = error as { errcode?: number };
  return (errcode & 0xff) === SQLITE_BUSY || errcode === SQLITE_PROTOCOL;
}

/** Converts an error of SQLite or the file system to a `TideError`. */
export function toDiskError(directory: string, cause: unknown): TideError {
  if (cause instanceof TideError) return cause;
  const { errcode = 0, code } = cause as { errcode?: number; code?: unknown };
  const message = getErrorMessage(cause);
  if (isLockError(cause)) {
    const problem =
      'is locked by another process, which did not release the lock within timeout. Nothing was written.';
    return createDiskError('STORE_UNAVAILABLE', directory, problem, cause);
  }
  if (errcode === SQLITE_IOERR_FSYNC) {
    return createDiskError(
      'STORE_UNAVAILABLE',
      directory,
      'failed to sync a write, which may or may not be stored.',
      cause,
    );
  }
  if (FULL_DISK_CODES.includes(errcode || code)) {
    const problem = 'is on a full or failing disk, so nothing was written. Free some space, and retry.';
    return createDiskError('STORE_FULL', directory, problem, cause);
  }
  if ([SQLITE_CORRUPT, SQLITE_NOTADB].includes(errcode & 0xff))
    return createCorruptionError(directory, message, cause);
  return createDiskError('STORE_FAILED', directory, `failed: ${message}`, cause);
}
