import { EMPTY, Observable } from 'rxjs';
import { forwardErrors, subscribeWithin } from '../core/subscribe.ts';
import { ResettableTimer } from '../core/timer.ts';
import { AdaptiveThrottle } from '../engine/throttle.ts';
import type { ViewOptions } from './live-view.ts';
import { MissingFields } from './missing-fields.ts';
import type { Relation, RowBatch } from './relation.ts';

/** State that follows the changes of a relation, and is read at a limited rate. */
export interface Flushable<Output> {
  push(batch: RowBatch): void;
  /** Returns undefined if there is nothing new. */
  flush(missingFields: MissingFields): Output | undefined;
  /** Returns the milliseconds until the output changes by the passing of time alone. */
  getExpiryDelay(): number;
}

/**
 * Feeds `target` the changes of `relation`, and emits its output: at once, and then after commits and after each
 * value of `triggers`, throttled. Slow flushes delay the former, but not the latter. A value of `urgentTriggers`
 * bypasses the throttle. It completes when the source has stopped and `triggers` has completed.
 */
export function observeFlushes<Output>(
  relation: Relation,
  target: Flushable<Output>,
  { every, scheduler }: ViewOptions,
  triggers: Observable<unknown>,
  urgentTriggers: Observable<void> = EMPTY,
): Observable<Output> {
  return new Observable((subscriber) => {
    let [isStarted, isFlushing, isDirty, hasTriggers] = [false, false, true, true];
    /** An error of `push` waits for the next flush, since its handler must not query a half-reported change. */
    let failure: { readonly error: unknown } | undefined;
    const throttle = new AdaptiveThrottle(every, scheduler, subscriber, flush);
    const expiryTimer = new ResettableTimer(scheduler, subscriber, () => requestFlush());

    /** A subscriber may change the table or the triggers synchronously. Its change is flushed after this one. */
    function flush(): void {
      isDirty = true;
      if (isFlushing || !relation.status.isReady) return;
      isFlushing = true;
      forwardErrors(subscriber, () => {
        while (isDirty && !subscriber.closed) {
          isDirty = false;
          relation.applyDeferredChanges();
          if (failure) throw failure.error;
          const output = target.flush(missingFields);
          if (output !== undefined) subscriber.next(output);
        }
        if (relation.status.stop && !hasTriggers) subscriber.complete();
        else expiryTimer.set(relation.status.stop ? Infinity : target.getExpiryDelay());
      });
      isFlushing = false;
    }

    function requestFlush(isTriggered = false): void {
      isDirty = true;
      if (!isStarted || !relation.status.isReady) return;
      if (relation.status.stop && (!hasTriggers || every === Infinity)) flush();
      else if (isTriggered) throttle.requestWithoutIdleTime();
      else throttle.request();
    }

    relation.connect();
    const missingFields = new MissingFields(relation);
    subscriber.add(
      relation.changes.subscribe((batch) => {
        missingFields.push(batch);
        try {
          if (!failure) target.push(batch);
        } catch (error) {
          failure = { error };
        }
      }),
    );
    subscribeWithin(subscriber, triggers, {
      next: () => requestFlush(true),
      error: (error: unknown) => subscriber.error(error),
      complete() {
        hasTriggers = false;
        if (relation.status.stop) requestFlush();
      },
    });
    subscribeWithin(subscriber, relation.commits, {
      next: () => requestFlush(),
      // The rows are those of the last complete list of changes, so they are emitted before the failure.
      error(error: unknown) {
        if (every < Infinity && isDirty) flush();
        subscriber.error(error);
      },
    });
    if (every < Infinity) subscriber.add(urgentTriggers.subscribe(flush));
    isStarted = true;
    if (!subscriber.closed) requestFlush();
  });
}
