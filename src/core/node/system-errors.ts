import { getErrorMessage, TideError } from '../errors.ts';

export function getSystemErrorCode(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

/** Returns whether `error` means that the path does not exist, as opposed to being unreadable. */
export function isMissing(error: unknown): boolean {
  return getSystemErrorCode(error) === 'ENOENT' || getSystemErrorCode(error) === 'ENOTDIR';
}

/** A `catch` handler that returns undefined for a missing path and rethrows any other error. */
export function ignoreMissing(error: unknown): undefined {
  if (!isMissing(error)) throw error;
}

export function createWriteError(path: string, cause: unknown): TideError {
  if (cause instanceof TideError) return cause;
  const message = `Cannot write ${path}: ${getErrorMessage(cause)}. Check the directory's permissions and free space.`;
  return new TideError('WRITE_FAILED', message, { path }, { cause });
}
