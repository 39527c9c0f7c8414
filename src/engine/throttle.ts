import type { SchedulerLike, Subscription } from 'rxjs';
import { getMonotonicTime } from '../core/clock.ts';
import { ResettableTimer } from '../core/timer.ts';

/** Minimum ratio of idle time to work time. Caps the work at 20% of wall time. */
const IDLE_RATIO = 4;

/**
 * Runs `work` at most once in `interval`, and less often if it is slow. The first request is served at once, and
 * the last is never dropped. RxJS's `throttleTime` has a fixed interval, and can drop the last.
 */
export class AdaptiveThrottle {
  #nextRunTime = -Infinity;
  #lastStartTime = -Infinity;
  readonly #timer: ResettableTimer;
  readonly #interval: number;
  readonly #scheduler: SchedulerLike;
  readonly #work: () => void;

  constructor(interval: number, scheduler: SchedulerLike, parent: Subscription, work: () => void) {
    this.#interval = interval;
    this.#scheduler = scheduler;
    this.#work = work;
    this.#timer = new ResettableTimer(scheduler, parent, () => this.runNow());
  }

  /** Returns the milliseconds until a request would be served at once. */
  getDelay(): number {
    return this.#nextRunTime - getMonotonicTime(this.#scheduler);
  }

  /** Runs the work now or schedules it. With an interval of Infinity it does nothing. */
  request(isUrgent = false): void {
    if (this.#interval === 0) return this.#work();
    if (this.#interval === Infinity) return;
    const delay = this.getDelay();
    if (delay <= 0 || isUrgent) this.runNow();
    else if (!this.#timer.isSet) this.#timer.set(delay);
  }

  /** Like `request`, but waits only for `interval`, however slow the work is. It is for a user's input. */
  requestWithoutIdleTime(): void {
    this.#nextRunTime = this.#lastStartTime + this.#interval;
    this.#timer.set(Infinity);
    this.request();
  }

  runNow(): void {
    this.#timer.set(Infinity);
    const startTime = getMonotonicTime(this.#scheduler);
    this.#lastStartTime = startTime;
    this.#nextRunTime = startTime + this.#interval;
    this.#work();
    const endTime = getMonotonicTime(this.#scheduler);
    this.#nextRunTime = Math.max(this.#nextRunTime, endTime + IDLE_RATIO * (endTime - startTime));
  }
}
