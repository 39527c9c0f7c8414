import { asyncScheduler, Observable, type MonoTypeOperatorFunction } from 'rxjs';
import { getMonotonicTime } from '../core/clock.ts';
import { ResettableTimer } from '../core/timer.ts';
import { getTargetPaths, isTemporaryPath, withTmpExtension } from './temporary-names.ts';

/** A change of a path's metadata, before its content is read. */
export interface Change {
  readonly path: string;
  /** `initial` existed at subscription, `replaced` is a new inode at the path, and `written` is the same inode. */
  readonly kind: 'initial' | 'replaced' | 'written' | 'deleted';
  /** The temporary file that was renamed to `path`. */
  readonly from?: string | undefined;
}

/** The maximum wait for a path that keeps changing, as a multiple of the window. */
const MAX_WAIT_WINDOWS = 10;
/** The maximum wait for a path that keeps changing and seems incomplete. */
const MAX_INCOMPLETE_WINDOWS = 600;

/** Merges two consecutive changes of one path. */
export function mergeChanges(earlier: Change | undefined, later: Change): Change {
  return earlier?.from === undefined || later.kind !== 'written' ? later : { ...later, from: earlier.from };
}

/**
 * Debounces the changes of each path by `window` milliseconds, and sets `from` on a file that is replaced just
 * after its temporary file is deleted. Initial changes are not delayed.
 *
 * ```text
 * source        -t-t-(gx)-------    t: x.tmp written, g: x.tmp deleted, x: x replaced
 * coalesce(5)   ----------(gr)--    r: x replaced, from x.tmp
 * ```
 *
 * @param isIncomplete Called when the maximum wait of a path ends. If it returns true, the wait starts again.
 */
export function coalesce(
  window: number,
  isIncomplete: (path: string) => boolean = () => false,
): MonoTypeOperatorFunction<Change> {
  return (source) =>
    new Observable<Change>((subscriber) => {
      // Ordered by due time, so one timer serves any number of paths.
      const pending = new Map<
        string,
        { change: Change; startTime: number; waitCount: number; dueTime: number }
      >();
      const temporaryPathByTarget = new Map<string, string>();
      const timer = new ResettableTimer(asyncScheduler, subscriber, emitDueChanges);

      function emitChange(change: Change): void {
        pending.delete(change.path);
        if (change.kind === 'deleted' && isTemporaryPath(change.path)) removeTemporaryPath(change.path);
        subscriber.next(change);
      }

      function removeTemporaryPath(path: string): void {
        for (const target of getTargetPaths(path)) {
          if (temporaryPathByTarget.get(target) === path) temporaryPathByTarget.delete(target);
        }
      }

      function emitDueChanges(): void {
        const now = getMonotonicTime();
        for (const { change, dueTime } of pending.values()) {
          if (dueTime > now) return timer.set(dueTime - now);
          emitChange(change);
        }
      }

      function detectAtomicSave(change: Change): Change {
        const { path, kind } = change;
        if (isTemporaryPath(path)) {
          if (kind === 'deleted')
            for (const target of getTargetPaths(path)) temporaryPathByTarget.set(target, path);
          else removeTemporaryPath(path);
        }
        if (kind !== 'replaced') return change;
        const from = temporaryPathByTarget.get(path) ?? withTmpExtension(path);
        if (from === path || pending.get(from)?.change.kind !== 'deleted') return change;
        removeTemporaryPath(from);
        return { ...change, from };
      }

      function addChange(next: Change): void {
        if (next.kind === 'initial' || window === 0) return subscriber.next(next);
        const now = getMonotonicTime();
        const earlier = pending.get(next.path);
        const change = mergeChanges(earlier?.change, detectAtomicSave(next));
        let { startTime, waitCount } = earlier ?? { startTime: now, waitCount: 1 };
        // No maximum wait applies to a temporary file, or to a deletion during a burst, which is usually undone.
        const isOverdue = now - startTime >= MAX_WAIT_WINDOWS * window;
        if (isOverdue && change.kind !== 'deleted' && !isTemporaryPath(change.path)) {
          if (waitCount++ * MAX_WAIT_WINDOWS >= MAX_INCOMPLETE_WINDOWS || !isIncomplete(change.path))
            return emitChange(change);
          startTime = now;
        }
        pending.delete(change.path);
        pending.set(change.path, { change, startTime, waitCount, dueTime: now + window });
        if (!timer.isSet) emitDueChanges();
      }

      return source.subscribe({
        next: addChange,
        error: (error: unknown) => subscriber.error(error),
        complete() {
          for (const { change } of pending.values()) emitChange(change);
          subscriber.complete();
        },
      });
    });
}
