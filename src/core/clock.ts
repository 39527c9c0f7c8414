import { asyncScheduler, type SchedulerLike } from 'rxjs';
import { performanceTimestampProvider } from 'rxjs/internal/scheduler/performanceTimestampProvider';

/**
 * Returns the time for measuring durations and deadlines, in integer milliseconds from an arbitrary origin.
 * A step of the system clock does not affect it. For a timestamp, use `scheduler.now()` instead.
 *
 * RxJS's built-in schedulers read the system clock, so `performance.now()` replaces them, through the provider
 * that `TestScheduler.run` redirects to virtual time. Any other scheduler is its own clock. So is `Date` in a
 * Temporal workflow, which has no `performance`.
 */
export function getMonotonicTime(scheduler: SchedulerLike = asyncScheduler): number {
  return scheduler.now === asyncScheduler.now && 'performance' in globalThis
    ? Math.floor(performanceTimestampProvider.now())
    : scheduler.now();
}

/** The wall clock and the monotonic clock are rounded separately, so they drift apart by a little. */
const MAX_CLOCK_JITTER_MS = 50;

/** Returns a function that reads `scheduler.now()`, except that it continues at a steady rate if that steps back. */
export function createSteadyClock(scheduler: SchedulerLike): () => number {
  let offset = -Infinity;
  return () => {
    const [wallTime, monotonicTime] = [scheduler.now(), getMonotonicTime(scheduler)];
    if (wallTime - monotonicTime < offset - MAX_CLOCK_JITTER_MS) return monotonicTime + offset;
    offset = wallTime - monotonicTime;
    return wallTime;
  };
}
