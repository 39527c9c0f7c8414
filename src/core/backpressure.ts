import { BehaviorSubject, Subscription } from 'rxjs';

/**
 * True while the consumer accepts no more data. A subscriber may change it synchronously, so a handler reads
 * `value` instead of its argument, which can be stale.
 */
export type PauseSignal = BehaviorSubject<boolean>;

/** Pauses a producer while its consumer's backlog is at the high-water mark, or a followed signal is paused. */
export class Backpressure {
  /** The signal to pass to the producer. It emits only when it changes. */
  readonly paused: PauseSignal = new BehaviorSubject(false);
  private backlog = 0;
  private readonly followedSignals = new Set<PauseSignal>();
  private readonly highWaterMark: number;

  /** @param highWaterMark The backlog that pauses the producer, in any unit: emissions, bytes or tasks. */
  constructor(highWaterMark = 1) {
    this.highWaterMark = highWaterMark;
  }

  /** Adds `amount` to the backlog. A negative `amount` reports work that is finished. */
  addBacklog(amount: number): void {
    this.setBacklog(this.backlog + amount);
  }

  setBacklog(backlog: number): void {
    this.backlog = backlog;
    this.updateSignal();
  }

  /** Also pauses while `signal` is true, until the returned subscription ends or `signal` terminates. */
  followSignal(signal: PauseSignal | undefined): Subscription {
    if (!signal) return Subscription.EMPTY;
    this.followedSignals.add(signal);
    const subscription = signal.subscribe({ next: () => this.updateSignal(), error: () => {} });
    subscription.add(() => {
      this.followedSignals.delete(signal);
      this.updateSignal();
    });
    return subscription;
  }

  private updateSignal(): void {
    let isPaused = this.backlog >= this.highWaterMark;
    for (const signal of this.followedSignals) isPaused ||= !signal.hasError && signal.value;
    if (isPaused !== this.paused.value) this.paused.next(isPaused);
  }
}
