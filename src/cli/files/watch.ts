import { basename, extname, relative, resolve, sep } from 'node:path';
import { TideError } from '../../core/errors.ts';
import { tryStat } from '../../core/node/fingerprint.ts';
import { iterate } from '../../operators/iterate.ts';
import { getFileFormat } from '../../sources/formats.ts';
import { toFileEvent } from '../../watch/notifications.ts';
import { isTemporaryPath } from '../../watch/temporary-names.ts';
import { observeDirectory, observeFile, type WatchDirOptions } from '../../watch/watch.ts';
import type { Flags } from '../flags.ts';
import { printJsonLines, warn } from '../output.ts';
import { buildRequest } from '../request-flags.ts';

export type WatchFlags = WatchDirOptions & Flags;

/** A path that does not exist yet is a file if it has an extension and no flag implies a directory. */
function isDirectoryTarget(path: string, { recursive, suffix }: WatchFlags): boolean {
  const stats = tryStat(path);
  const hasDirectoryFlag = recursive !== undefined || suffix !== undefined;
  if (stats) return stats.isDirectory() || hasDirectoryFlag;
  if (path.includes('*')) {
    const message = `${path} does not exist, and glob patterns are not expanded. Watch its directory, with --suffix.`;
    throw new TideError('INVALID_OPTION', message);
  }
  const isDirectory = hasDirectoryFlag || path.endsWith(sep) || extname(path) === '';
  warn(`waiting for a ${isDirectory ? 'directory' : 'file'} at ${path}`);
  return isDirectory;
}

/** A request ignores hidden paths, the lock files of spreadsheets, and files without a data extension. */
function isIgnored(directory: string, path: string, { format, suffix }: WatchFlags): boolean {
  if (`${sep}${relative(directory, path)}`.includes(`${sep}.`) || basename(path).startsWith('~$'))
    return true;
  const hasDataExtension = getFileFormat(path) !== undefined && !/\.txt$/i.test(path);
  return !hasDataExtension && ((format ?? suffix) === undefined || isTemporaryPath(path));
}

export async function runWatch(pathArgument: string, flags: WatchFlags): Promise<void> {
  const { coalesce, poll, hashPrefixBytes, recursive, suffix } = flags;
  const request = buildRequest(flags);
  const hasRequest = flags.request !== undefined || Object.keys(request).length > 0;
  if (hasRequest && hashPrefixBytes !== undefined) {
    const message = '--hash-prefix-bytes misses later edits, so the result would become stale. Omit it.';
    throw new TideError('INVALID_OPTION', message);
  }
  const path = resolve(pathArgument);
  const isDirectory = isDirectoryTarget(pathArgument, flags);
  const options = { coalesce, poll, hashPrefixBytes };
  const isExcluded = (file: string): boolean => hasRequest && isIgnored(path, file, flags);
  const notifications = isDirectory
    ? observeDirectory(pathArgument, { ...options, recursive, suffix }, isExcluded)
    : observeFile(pathArgument, options);
  if (hasRequest) {
    const { printLiveResults } = await import('./watch-results.ts');
    return printLiveResults(notifications, { path, isDirectory, request }, flags);
  }
  for await (const notification of iterate(notifications, { maxBuffered: 10_000_000 })) {
    if (notification.kind === 'Unreadable')
      warn(`${notification.error.message} [${notification.error.code}]`);
    else if ('hash' in notification) await printJsonLines([toFileEvent(notification)]);
  }
}
