import {
  auditTime,
  buffer,
  defer,
  EMPTY,
  filter,
  finalize,
  map,
  merge,
  mergeAll,
  of,
  Subject,
  switchMap,
  tap,
  timer,
  type Observable,
} from 'rxjs';
import { MAX_TIMER_MS } from '../core/timer.ts';
import type { Change } from './coalesce.ts';
import { overflows } from './directory-events.ts';
import type { FileTree, Traversal } from './file-tree.ts';
import { queueByPath } from './keyed-queue.ts';
import { getTargetPaths, isTemporaryPath } from './temporary-names.ts';

export interface DetectOptions {
  readonly root: string;
  /** Undefined to rely on file system events. */
  readonly pollInterval: number | undefined;
  readonly coalesceWindow: number;
}

interface Rescan {
  readonly path: string;
  /** A file system event named the path. */
  readonly hasEvent: boolean;
}

/** Follows the last change of the initial listing. No file has its path. */
export const END_OF_LISTING: Change = { path: '', kind: 'initial' };

/**
 * A write through a memory map, another hard link or another machine causes no event. A fallback poll detects it,
 * at an interval that uses about 0.1% of a core.
 */
const getFallbackInterval = (pathCount: number): number => Math.max(30_000, pathCount * 6);

const getPathsToRecheck = ({ path, kind }: Change): string[] =>
  kind === 'deleted' && isTemporaryPath(path) ? [...getTargetPaths(path), path] : [path];

/** Schedules the comparisons of `tree` with the disk, and emits the differences. */
export function detectChanges(
  tree: FileTree,
  { root, pollInterval, coalesceWindow }: DetectOptions,
): Observable<Change> {
  return defer(() => {
    const rootScans = new Subject<void>();
    const polledChanges = new Subject<Change>();
    let isListed = false;

    function* rescanAll(jobs: Iterable<Rescan>): Traversal {
      for (const { path, hasEvent } of jobs) {
        yield* tree.rescan(path, hasEvent);
        if (path !== root) continue;
        rootScans.next();
        if (!isListed) yield END_OF_LISTING;
        isListed = true;
      }
    }

    const polls = rootScans.pipe(
      switchMap(() => timer(Math.min(pollInterval ?? getFallbackInterval(tree.size), MAX_TIMER_MS))),
    );
    // Between two polls, a file that is still being written would seem stable, so changed paths are checked sooner.
    const rechecks = polledChanges.pipe(
      filter(({ kind }) => kind !== 'initial' && coalesceWindow > 0),
      buffer(polledChanges.pipe(auditTime(Math.min(coalesceWindow / 2, MAX_TIMER_MS)))),
      map((changes) => changes.flatMap(getPathsToRecheck)),
      mergeAll(),
    );
    const lostEvents: Observable<void> = pollInterval === undefined ? overflows : EMPTY;
    const fullScans = merge(of(root), merge(polls, lostEvents).pipe(map(() => root)));

    return merge(
      merge(fullScans, rechecks).pipe(map((path): Rescan => ({ path, hasEvent: false }))),
      tree.events.pipe(map((path): Rescan => ({ path, hasEvent: true }))),
    ).pipe(
      queueByPath((pending, next) => (pending?.hasEvent ? pending : next), rescanAll),
      filter((change) => change !== undefined),
      tap((change) => pollInterval !== undefined && polledChanges.next(change)),
      finalize(() => tree.close()),
    );
  });
}
