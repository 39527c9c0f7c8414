import { closeSync, constants, fstatSync, openSync, type Stats } from 'node:fs';
import { asyncScheduler, defer, filter, finalize, Subscription, type Observable } from 'rxjs';
import { getErrorMessage, TideError } from '../core/errors.ts';
import { isLineBreak, readRangeSync } from '../core/node/file-bytes.ts';
import { hashFile } from '../core/node/hash-file.ts';
import { isMissing } from '../core/node/system-errors.ts';
import { ResettableTimer } from '../core/timer.ts';
import { coalesce, mergeChanges, type Change } from './coalesce.ts';
import { ContentHasher, type ContentVersion } from './content-hasher.ts';
import { detectChanges, END_OF_LISTING, type DetectOptions } from './detect-changes.ts';
import { FileTree, hasNonUtf8Name, type FileTreeOptions } from './file-tree.ts';
import { queueByPath } from './keyed-queue.ts';

/** A file's content was created, changed or removed. */
export interface FileEvent {
  /** Absolute. Symbolic links in the watched path are not resolved. */
  readonly path: string;
  readonly kind: 'Created' | 'Modified' | 'Removed' | 'Renamed';
  /** The SHA-256 of the content in hex. Empty for `Removed`. */
  readonly hash: string;
  /** When the file was read, in epoch milliseconds. */
  readonly timestamp: number;
  /** For `Renamed`: the temporary file of the atomic save. */
  readonly from?: string;
}

export interface ContentEvent extends FileEvent {
  /** Present for a file above `MAX_SYNC_READ_BYTES`. */
  readonly version?: ContentVersion | undefined;
}

/** File events, and the status that a consumer needs to know whether its state is complete. */
export type WatchNotification =
  | ContentEvent
  | { readonly kind: 'Unreadable'; readonly path: string; readonly error: TideError }
  /** An unreadable path that never had an event no longer exists, or is a directory that is readable again. */
  | { readonly kind: 'Cleared'; readonly path: string }
  /** The initial listing, and every change that has become stable since, have been emitted. */
  | { readonly kind: 'CaughtUp' };

export interface WatchPlan extends FileTreeOptions, DetectOptions {
  readonly hashPrefixBytes: number | undefined;
}

/** Copy programs write in multiples of this size. */
const BLOCK_BYTES = 4096;
const MAX_COPY_AGE_MS = 600_000;

/** Distinguishes a copy from a log, both of which keep growing: a log is old, or ends with a line break. */
function isCopyInProgress(path: string): boolean {
  try {
    using cleanup = new DisposableStack();
    const descriptor = cleanup.adopt(openSync(path, constants.O_RDONLY | constants.O_NONBLOCK), closeSync);
    const { size, birthtimeMs } = fstatSync(descriptor);
    if (birthtimeMs > 0 && Date.now() - birthtimeMs > MAX_COPY_AGE_MS) return false;
    return size % BLOCK_BYTES === 0 || !isLineBreak(readRangeSync(descriptor, size - 1, size)[0]);
  } catch {
    return false;
  }
}

/** Returns the public members of an event. */
export function toFileEvent({ version: _version, ...event }: ContentEvent): FileEvent {
  return event;
}

/** The watcher's pipeline: detects and coalesces changes, hashes the files, and emits those whose hash differs. */
export function observeNotifications(plan: WatchPlan): Observable<WatchNotification> {
  return defer(() => {
    const tree = new FileTree(plan);
    const hashes = new Map<string, string>();
    const errorReasons = new Map<string, string>();
    /** Files of the initial listing that were still changing. */
    const postponedPaths = new Set<string>();
    const subscription = new Subscription();
    const recheckTimers = new Map<string, ResettableTimer>();
    const hasher = new ContentHasher((path, delay) => {
      function recheck(): void {
        recheckTimers.delete(path);
        tree.events.next(path);
      }
      recheckTimers
        .getOrInsertComputed(path, () => new ResettableTimer(asyncScheduler, subscription, recheck))
        .set(delay);
    });
    let isListed = false;

    function onUnreadable(path: string, cause: unknown): WatchNotification | undefined {
      const reason = isMissing(cause) ? 'its name is not UTF-8' : getErrorMessage(cause);
      if (errorReasons.get(path) === reason) return undefined;
      errorReasons.set(path, reason);
      const message = `Cannot read ${path}: ${reason}. It is reported once it is readable.`;
      return {
        kind: 'Unreadable',
        path,
        error: new TideError('WATCH_UNREADABLE', message, { path }, { cause }),
      };
    }

    function onDeleted(path: string): WatchNotification | undefined {
      hasher.delete(path);
      const hadError = errorReasons.delete(path);
      if (hashes.delete(path)) return { path, kind: 'Removed', hash: '', timestamp: Date.now() };
      return hadError ? { kind: 'Cleared', path } : undefined;
    }

    function onHashed({ path, from }: Change, hash: string): WatchNotification | undefined {
      const previousHash = hashes.get(path);
      // The end of an error is reported even if the content is the same.
      if (!errorReasons.delete(path) && hash === previousHash) return undefined;
      hashes.set(path, hash);
      const content = { hash, timestamp: Date.now(), version: hasher.getVersion(path) };
      if (from !== undefined) return { path, kind: 'Renamed', ...content, from };
      return { path, kind: previousHash === undefined ? 'Created' : 'Modified', ...content };
    }

    async function processChange(
      change: Change,
      signal: AbortSignal,
    ): Promise<WatchNotification | undefined> {
      const { path } = change;
      postponedPaths.delete(path);
      if (change.kind === 'deleted') return onDeleted(path);
      if (tree.getListingError(path)) return onUnreadable(path, tree.getListingError(path));
      if (!plan.isIncluded(path)) return undefined;
      let isSmall = true;
      function onOpen(stats: Stats): void {
        tree.recordRead(path, stats);
        // A file that is being written when the watch starts is debounced like any other change.
        if (change.kind === 'initial' && Math.abs(Date.now() - stats.ctimeMs) < plan.coalesceWindow)
          postponedPaths.add(path);
      }
      async function hashLargeFile(descriptor: number, stats: Stats): Promise<string | undefined> {
        isSmall = false;
        return postponedPaths.has(path) ? undefined : hasher.hash(path, descriptor, stats, signal);
      }
      try {
        tree.recordRead(path, undefined);
        const hash = await hashFile(path, { maxBytes: plan.hashPrefixBytes, signal, onOpen, hashLargeFile });
        if (isSmall) hasher.delete(path);
        if (postponedPaths.has(path)) tree.events.next(path);
        return hash === undefined || postponedPaths.has(path) ? undefined : onHashed(change, hash);
      } catch (error) {
        tree.recordRead(path, undefined);
        // If the file was deleted in the meantime, that change follows.
        return isMissing(error) && !hasNonUtf8Name(path) ? undefined : onUnreadable(path, error);
      }
    }

    async function* processChanges(changes: Iterable<Change>, signal: AbortSignal) {
      // A snapshot of the queue, so that files that keep changing cannot delay `CaughtUp`.
      for (const change of Array.from(changes)) {
        if (change === END_OF_LISTING) isListed = true;
        else yield await processChange(change, signal);
      }
      if (isListed && postponedPaths.size === 0) yield { kind: 'CaughtUp' } as const;
    }

    return detectChanges(tree, plan).pipe(
      coalesce(plan.coalesceWindow, (path) => !hashes.has(path) && isCopyInProgress(path)),
      queueByPath(mergeChanges, processChanges),
      filter((notification) => notification !== undefined),
      finalize(() => subscription.unsubscribe()),
    );
  });
}
