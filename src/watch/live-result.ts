import { defer, delayWhen, filter, map, mergeWith, Subject, timer, type Observable } from 'rxjs';
import { compareStrings } from '../components/keys.ts';
import { TideError } from '../core/errors.ts';
import { getRetryDelay } from '../core/retry.ts';
import type { RequestLimits } from '../plan/limits.ts';
import { planRequest } from '../plan/plan.ts';
import type { TideRequest } from '../plan/request-types.ts';
import type { Result } from '../plan/result-types.ts';
import { getFileFormat } from '../sources/formats.ts';
import type { ReadRowsOptions } from '../sources/node/read-rows.ts';
import { hasOption } from '../sources/readers.ts';
import { createBlockMerger } from './block-merger.ts';
import { queueByPath } from './keyed-queue.ts';
import type { ContentEvent, WatchNotification } from './notifications.ts';
import { catchTideError, scanFile, type FileScan } from './scan-file.ts';
import { assertNoUnknownFields } from './unknown-fields.ts';

/** A request's result over the current content of watched files. */
export interface LiveResult {
  /** Undefined if there is no valid result. */
  readonly result: Result | undefined;
  readonly fileCount: number;
  /** The files that were read for this result. The states of the others were reused. */
  readonly scannedPaths: readonly string[];
  /** The files that are excluded from the result, by path. */
  readonly errors: ReadonlyMap<string, TideError>;
}

export interface LiveResultOptions {
  readonly path: string;
  /** Each file of a directory has its own state, and the states are merged. */
  readonly isDirectory: boolean;
  readonly request: TideRequest;
  readonly readerOptions: ReadRowsOptions;
  readonly limits: RequestLimits;
}

interface Job {
  readonly path: string;
  readonly notification: WatchNotification;
  /** A retry is dropped if its path has a later notification. */
  readonly retryCount: number;
}

/** A directory may mix formats, and each reader rejects the options of the others. */
function selectReaderOptions(path: string, options: ReadRowsOptions): ReadRowsOptions {
  const format = getFileFormat(path);
  if (options.format || !format) return options;
  // For JSON, `header` has another meaning.
  const isApplicable = (option: string): boolean =>
    hasOption(format, option) && !(format === 'json' && option === 'header');
  return Object.fromEntries(Object.entries(options).filter(([option]) => isApplicable(option)));
}

/** Maintains a request's result over a watcher's notifications, scanning only the files whose content changed. */
export function observeLiveResult(
  notifications: Observable<WatchNotification>,
  { path: watchedPath, isDirectory, request, readerOptions, limits }: LiveResultOptions,
): Observable<LiveResult> {
  return defer(() => {
    const plan = planRequest(request, { limits });
    const files = new Map<string, FileScan & { notification: WatchNotification }>();
    const mergeResults = createBlockMerger(request, limits);
    const retries = new Subject<Job>();
    const scannedPaths = new Set<string>();
    let isDirty = true;
    let hasCaughtUp = false;

    async function updateFile(event: ContentEvent, retryCount: number, signal: AbortSignal): Promise<void> {
      const { path } = event;
      const fileOptions = isDirectory ? selectReaderOptions(path, readerOptions) : readerOptions;
      const previous = files.get(path);
      const scanOptions = { plan, readerOptions: fileOptions, state: isDirectory, signal };
      const scan = await scanFile(event, { ...scanOptions, previous, isRetry: retryCount > 0 });
      files.set(path, { ...scan, notification: event });
      // A postponed scan has the previous outcome.
      if (scan.outcome !== previous?.outcome) scannedPaths.add(path);
      if (scan.needsRetry) retries.next({ path, notification: event, retryCount: retryCount + 1 });
    }

    async function buildResult(): Promise<Omit<LiveResult, 'scannedPaths'>> {
      const errors = new Map<string, TideError>();
      const results = new Map<string, Result>();
      for (const [path, { outcome }] of [...files].sort(([left], [right]) => compareStrings(left, right))) {
        if (outcome instanceof TideError) errors.set(path, outcome);
        else results.set(path, outcome);
      }
      try {
        // An empty directory has a count of 0, but a directory with only invalid files has no result.
        const hasResult = results.size > 0 || errors.size === 0;
        const result = isDirectory && hasResult ? await mergeResults(results) : results.get(watchedPath);
        assertNoUnknownFields(result?.issues ?? []);
        return { result, fileCount: results.size, errors };
      } catch (error) {
        return { result: undefined, fileCount: 0, errors: errors.set(watchedPath, catchTideError(error)) };
      }
    }

    async function* processJobs(jobs: Iterable<Job>, signal: AbortSignal): AsyncGenerator<LiveResult | void> {
      let isComplete = false;
      // A snapshot of the queue, so that files that keep changing cannot delay the result.
      for (const { path, notification, retryCount } of Array.from(jobs)) {
        if (retryCount > 0 && files.get(path)?.notification !== notification) continue;
        hasCaughtUp ||= notification.kind === 'CaughtUp';
        isComplete ||= notification.kind === 'CaughtUp' || (hasCaughtUp && retryCount > 0);
        if (notification.kind === 'CaughtUp') continue;
        isDirty ||= !('hash' in notification) || notification.kind === 'Removed';
        if (notification.kind === 'Unreadable')
          files.set(path, { notification, outcome: notification.error });
        else if (notification.kind === 'Removed' || notification.kind === 'Cleared') files.delete(path);
        // Yielding lets a long series of small files give way to the event loop.
        else yield await updateFile(notification, retryCount, signal);
      }
      if (!isComplete || !(isDirty || scannedPaths.size > 0)) return;
      yield { ...(await buildResult()), scannedPaths: [...scannedPaths].sort(compareStrings) };
      scannedPaths.clear();
      isDirty = false;
    }

    return notifications.pipe(
      map((notification) => ({
        path: 'path' in notification ? notification.path : '',
        notification,
        retryCount: 0,
      })),
      mergeWith(
        retries.pipe(
          delayWhen(({ retryCount }) => timer(getRetryDelay(retryCount, undefined, { initialDelay: 1000 }))),
        ),
      ),
      queueByPath(
        (pending, next) => (next.retryCount > 0 && pending?.retryCount === 0 ? pending : next),
        processJobs,
      ),
      filter((liveResult) => liveResult !== undefined),
    );
  });
}
