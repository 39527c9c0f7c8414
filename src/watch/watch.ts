import { basename, dirname } from 'node:path';
import { defer, filter, map, tap, type Observable } from 'rxjs';
import { TideError } from '../core/errors.ts';
import { tryStat } from '../core/node/fingerprint.ts';
import { resolvePath } from '../core/node/paths.ts';
import {
  booleanValidator,
  checkOptions,
  countValidator,
  functionValidator,
  type Validators,
} from '../core/options.ts';
import {
  observeNotifications,
  toFileEvent,
  type FileEvent,
  type WatchNotification,
} from './notifications.ts';

/** The options of `watchFile`. */
export interface WatchOptions {
  /** Debounce time per path, in milliseconds. 0 disables coalescing. Default: 100. */
  readonly coalesce?: number | undefined;
  /** Polls instead of using file system events: `true` for every 250 ms, or the interval. Default: false. */
  readonly poll?: boolean | number | undefined;
  /** Hashes only this many bytes of each file, and so misses edits after them. Default: the entire file. */
  readonly hashPrefixBytes?: number | undefined;
  /** Receives `WATCH_UNREADABLE` for a file or directory. The watch continues. Default: `process.emitWarning`. */
  readonly onError?: ((error: TideError) => void) | undefined;
}

/** The options of `watchDir`. */
export interface WatchDirOptions extends WatchOptions {
  /** Also watches subdirectories. Default: false. */
  readonly recursive?: boolean | undefined;
  /** Only files whose name ends with this suffix, or one of these, ignoring case. Default: all files. */
  readonly suffix?: string | readonly string[] | undefined;
}

const DEFAULT_POLL_INTERVAL_MS = 250;
const isDuration = (value: unknown): value is number => Number.isFinite(value) && (value as number) >= 0;
const isSuffix = (value: unknown): boolean => typeof value === 'string' && !/[*/]/.test(value);

const FILE_VALIDATORS: Validators<WatchOptions> = {
  coalesce: ['a finite number of milliseconds, 0 or more', isDuration],
  poll: [
    'true, false or a number of milliseconds above 0',
    (value) => typeof value === 'boolean' || (isDuration(value) && value > 0),
  ],
  hashPrefixBytes: countValidator,
  onError: functionValidator,
};

const DIRECTORY_VALIDATORS: Validators<WatchDirOptions> = {
  ...FILE_VALIDATORS,
  recursive: booleanValidator,
  suffix: [
    'a file name suffix, such as ".csv", or an array of them',
    (value) => [value].flat().length > 0 && [value].flat().every(isSuffix),
  ],
};

function resolveOptions({ coalesce = 100, poll, hashPrefixBytes }: WatchOptions) {
  const pollInterval = poll === true ? DEFAULT_POLL_INTERVAL_MS : poll || undefined;
  return { coalesceWindow: coalesce, pollInterval, hashPrefixBytes };
}

/** `watchFile` with every notification. */
export function observeFile(file: string | URL, options: WatchOptions): Observable<WatchNotification> {
  checkOptions('watchFile', options, FILE_VALIDATORS);
  const path = resolvePath('watchFile', 'path', file);
  return defer(() => {
    if (tryStat(path)?.isDirectory())
      throw new TideError('WATCH_FAILED', `${path} is a directory. Watch it with watchDir.`, { path });
    const scope = { root: dirname(path), fileName: basename(path), ...resolveOptions(options) };
    return observeNotifications({ ...scope, isIncluded: (candidate) => candidate === path });
  });
}

/** `watchDir` with every notification. Files for which `isExcluded` returns true are never read. */
export function observeDirectory(
  directory: string | URL,
  options: WatchDirOptions,
  isExcluded?: (path: string) => boolean,
): Observable<WatchNotification> {
  checkOptions('watchDir', options, DIRECTORY_VALIDATORS);
  const root = resolvePath('watchDir', 'dir', directory);
  const suffixes = [options.suffix ?? ''].flat().map((suffix) => suffix.toLowerCase());
  const isIncluded = (path: string): boolean =>
    suffixes.some((suffix) => path.toLowerCase().endsWith(suffix)) && !isExcluded?.(path);
  return defer(() => {
    if (tryStat(root)?.isDirectory() === false)
      throw new TideError('WATCH_FAILED', `${root} is not a directory. Watch it with watchFile.`, {
        path: root,
      });
    return observeNotifications({
      root,
      recursive: options.recursive,
      isIncluded,
      ...resolveOptions(options),
    });
  });
}

function toFileEvents(
  notifications: Observable<WatchNotification>,
  { onError = (error) => process.emitWarning(error) }: WatchOptions,
): Observable<FileEvent> {
  return notifications.pipe(
    tap((notification) => notification.kind === 'Unreadable' && onError(notification.error)),
    filter((notification) => 'hash' in notification),
    map(toFileEvent),
  );
}

/**
 * Emits when the content of a file changes. A file that exists at subscription is emitted first, as `Created`.
 *
 * ```ts
 * watchFile('sales.csv').subscribe(({ kind, hash }) => console.log(kind, hash));
 * ```
 *
 * @param path A path or a `file:` URL. Neither the file nor its directory has to exist yet.
 * @param options Coalescing, polling and error handling.
 * @returns An Observable that fails with `WATCH_FAILED` if `path` is a directory or the system has no watches left.
 * @throws `INVALID_OPTION` for an invalid argument.
 */
export function watchFile(path: string | URL, options: WatchOptions = {}): Observable<FileEvent> {
  return toFileEvents(observeFile(path, options), options);
}

/**
 * Emits when the content of a file in a directory changes. Files that exist at subscription are emitted first, as
 * `Created`. Once writes have stopped, the last event for each path matches the disk.
 *
 * ```ts
 * watchDir('exports', { recursive: true, suffix: '.csv' }).subscribe(({ kind, path }) => console.log(kind, path));
 * ```
 *
 * @param dir A path or a `file:` URL. The directory does not have to exist yet.
 * @param options The files to include, coalescing, polling and error handling.
 * @returns An Observable that fails with `WATCH_FAILED` if `dir` is a file or the system has no watches left.
 * @throws `INVALID_OPTION` for an invalid argument.
 */
export function watchDir(dir: string | URL, options: WatchDirOptions = {}): Observable<FileEvent> {
  return toFileEvents(observeDirectory(dir, options), options);
}
