import { asyncScheduler, type SchedulerLike } from 'rxjs';
import { getMonotonicTime } from '../../core/clock.ts';

/** Covers the rounding of the server's time and of the monotonic clock to milliseconds. */
const ROUNDING_MS = 2;

/**
 * The clock of record times, retention and leases. Each timestamp from a server bounds that server's clock to an
 * interval as wide as the round trip. The local time is clamped to the interval, so a correct local clock is used as
 * it is, and a wrong one is off by at most one round trip.
 */
export class StoreClock {
  /** Whether `now` is reliable: the backend has responded, with or without a timestamp. */
  isSynchronized = false;
  /** Bounds on the server's time minus the monotonic time. */
  private minOffset = -Infinity;
  private maxOffset = Infinity;
  /** Runs the store's timers. */
  readonly scheduler: SchedulerLike;
  private readonly usesServerTime: boolean;

  /** @param scheduler Overrides both the local clock and the server's. */
  constructor(scheduler: SchedulerLike | undefined) {
    this.scheduler = scheduler ?? asyncScheduler;
    this.usesServerTime = !scheduler;
  }

  now(): number {
    const localTime = this.scheduler.now();
    if (this.maxOffset === Infinity) return localTime;
    const monotonicTime = getMonotonicTime();
    return Math.min(Math.max(localTime, monotonicTime + this.minOffset), monotonicTime + this.maxOffset);
  }

  /** @param requestTime The monotonic time at which the request that returned `serverTime` started. */
  synchronize(serverTime: number | undefined, requestTime: number): void {
    this.isSynchronized = true;
    if (serverTime === undefined || !this.usesServerTime) return;
    const minOffset = Math.floor(serverTime) - getMonotonicTime() - ROUNDING_MS;
    const maxOffset = Math.floor(serverTime) - requestTime + ROUNDING_MS;
    // Disjoint intervals mean that a clock has drifted or stepped, so the earlier one is discarded.
    const isConsistent = minOffset <= this.maxOffset && maxOffset >= this.minOffset;
    this.minOffset = isConsistent ? Math.max(minOffset, this.minOffset) : minOffset;
    this.maxOffset = isConsistent ? Math.min(maxOffset, this.maxOffset) : maxOffset;
  }
}
