import { asyncScheduler, Observable, type SchedulerLike, type Subscription } from 'rxjs';
import type { PauseSignal } from './backpressure.ts';
import { getMonotonicTime } from './clock.ts';
import { ResettableTimer } from './timer.ts';

/** The maximum time for which work may block the event loop. */
const SLICE_MS = 8;

export interface FromIteratorOptions {
  readonly paused?: PauseSignal | undefined;
  readonly scheduler?: SchedulerLike | undefined;
}

/**
 * Emits an iterator's values, synchronously where possible. It suspends while `paused` is true, and yields to
 * the event loop between time slices. An async generator's `return` waits for its pending `next`, so `open`
 * adds the resources that must be released immediately to `subscription`.
 */
export function fromIterator<T>(
  open: (subscription: Subscription) => Iterator<T> | AsyncIterator<T>,
  { paused, scheduler = asyncScheduler }: FromIteratorOptions = {},
): Observable<T> {
  return new Observable<T>((subscriber) => {
    const iterator = open(subscriber);
    let sliceEnd = getMonotonicTime(scheduler) + SLICE_MS;
    let waitingFor: 'resume' | 'tick' | undefined;
    const tickTimer = new ResettableTimer(scheduler, subscriber, () => {
      sliceEnd = getMonotonicTime(scheduler) + SLICE_MS;
      if (waitingFor !== 'tick') return;
      // Set before the slice, so that the timer's minimum delay overlaps the work.
      tickTimer.set(0);
      run();
    });

    const fail = (error: unknown): void => subscriber.error(error);
    const deliver = (result: IteratorResult<T>): void =>
      result.done ? subscriber.complete() : subscriber.next(result.value);

    function run(): void {
      waitingFor = undefined;
      try {
        while (!subscriber.closed) {
          if (paused?.value) {
            waitingFor = 'resume';
            return;
          }
          if (getMonotonicTime(scheduler) >= sliceEnd) {
            waitingFor = 'tick';
            if (!tickTimer.isSet) tickTimer.set(0);
            return;
          }
          const result = iterator.next();
          if ('then' in result) {
            result.then(deliver).then(run, fail);
            return;
          }
          deliver(result);
        }
      } catch (error) {
        fail(error);
      }
    }

    subscriber.add(paused?.subscribe((isPaused) => !isPaused && waitingFor === 'resume' && run()));
    run();
    return () => closeIterator(iterator);
  });
}

/** Closes an iterator after its subscriber has unsubscribed. A late rejection has no receiver, and is ignored. */
export function closeIterator(iterator: Iterator<unknown> | AsyncIterator<unknown>): void {
  const result = iterator.return?.();
  if (result && 'then' in result) result.then(undefined, () => {});
}
