import type { SchedulerLike, Subscription } from 'rxjs';

/** Timers overflow above this and fire immediately, so a longer delay needs several timers. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

/** A one-shot timer that can be reset, and is canceled with `parent`. A delay above `MAX_TIMER_MS` fires early. */
export class ResettableTimer {
  private timer: Subscription | undefined;
  private readonly scheduler: SchedulerLike;
  private readonly parent: Subscription;
  private readonly onTimeout: () => void;

  constructor(scheduler: SchedulerLike, parent: Subscription, onTimeout: () => void) {
    this.scheduler = scheduler;
    this.parent = parent;
    this.onTimeout = onTimeout;
  }

  get isSet(): boolean {
    return this.timer !== undefined;
  }

  /** Replaces the pending timeout. A `delay` of Infinity only cancels it. */
  set(delay: number): void {
    this.timer?.unsubscribe();
    this.timer = undefined;
    if (delay === Infinity) return;
    const onTimeout = (): void => {
      this.set(Infinity);
      this.onTimeout();
    };
    this.parent.add(
      (this.timer = this.scheduler.schedule(onTimeout, Math.min(Math.max(delay, 0), MAX_TIMER_MS))),
    );
  }
}
