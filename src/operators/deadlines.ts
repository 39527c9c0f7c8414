import { asyncScheduler, type SchedulerLike, type Subscription } from 'rxjs';
import { getMonotonicTime } from '../core/clock.ts';
import { ResettableTimer } from '../core/timer.ts';
import { isTimed, type Limits } from './bounds.ts';

type TimeStop = 'Idle' | 'Timeout';

/** The `idle` and `timeout` of one read, on one timer, so that a tie is resolved deterministically. */
export class Deadlines {
  readonly #scheduler: SchedulerLike;
  readonly #idle: number;
  readonly #timeoutAt: number;
  #idleAt: number;
  /** The remainder of `idle` at the time it was suspended. */
  #idleRemaining: number;
  #isBehind = false;
  #isPaused = false;
  readonly #timer: ResettableTimer;
  #deferredTicks = 0;
  #timerDueAt = Infinity;
  readonly #onDue: (stop: TimeStop) => void;

  /** The steps share one scheduler: those that do not are never fused. */
  constructor(steps: readonly Limits[], subscription: Subscription, onDue: (stop: TimeStop) => void) {
    this.#onDue = onDue;
    const getMinimum = (bound: 'idle' | 'timeout'): number =>
      Math.min(...steps.map((step) => step[bound] ?? Infinity));
    this.#scheduler = steps.find(isTimed)?.scheduler ?? asyncScheduler;
    this.#timer = new ResettableTimer(this.#scheduler, subscription, () => this.#handleTimer());
    const now = getMonotonicTime(this.#scheduler);
    this.#idleRemaining = this.#idle = getMinimum('idle');
    this.#idleAt = now + this.#idle;
    this.#timeoutAt = now + getMinimum('timeout');
    this.#scheduleTimer(now);
  }

  /** Records a page's arrival and returns the overdue stop, if any: a synchronous source blocks the timer. */
  notifyPage(hasAdvanced: boolean, isBehind: boolean): TimeStop | undefined {
    this.#isBehind = isBehind;
    const now = this.#updateIdleDeadline(hasAdvanced);
    return now > this.#timeoutAt ? this.#getEarliestStop() : undefined;
  }

  setPaused(isPaused: boolean): void {
    this.#isPaused = isPaused;
    this.#updateIdleDeadline(false);
  }

  isIdle(): boolean {
    return this.#idleAt <= getMonotonicTime(this.#scheduler);
  }

  #updateIdleDeadline(hasAdvanced: boolean): number {
    const now = getMonotonicTime(this.#scheduler);
    if (hasAdvanced) this.#idleRemaining = this.#idle;
    else if (this.#idleAt < Infinity) this.#idleRemaining = this.#idleAt - now;
    this.#idleAt = this.#isBehind || this.#isPaused ? Infinity : now + this.#idleRemaining;
    this.#scheduleTimer(now);
    return now;
  }

  #getEarliestStop(): TimeStop {
    return this.#idleAt <= this.#timeoutAt ? 'Idle' : 'Timeout';
  }

  /** A deadline that moves later does not reset the timer, which fires early and is then rescheduled. */
  #scheduleTimer(now: number): void {
    const dueAt = Math.min(this.#idleAt, this.#timeoutAt);
    if (dueAt >= this.#timerDueAt) return;
    this.#timerDueAt = dueAt;
    this.#deferredTicks = 0;
    this.#timer.set(dueAt - now);
  }

  /**
   * Other work that is due at the same time runs first, because its stop has priority. `Idle` is deferred by one
   * tick for a record or the source's end, and `Timeout` by two, for an upstream `Idle`.
   */
  #handleTimer(): void {
    const now = getMonotonicTime(this.#scheduler);
    const stop = this.#getEarliestStop();
    if (now < Math.min(this.#idleAt, this.#timeoutAt)) {
      this.#timerDueAt = Infinity;
      this.#scheduleTimer(now);
    } else if (this.#deferredTicks++ < (stop === 'Idle' ? 1 : 2)) this.#timer.set(0);
    else this.#onDue(stop);
  }
}
