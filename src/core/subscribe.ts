import { Observable, type Observer, type Subscription } from 'rxjs';

/**
 * Subscribes until `parent` is unsubscribed. The subscription is added before the source runs, so `parent` stops
 * even a synchronous source, which `parent.add(source.subscribe())` could not.
 */
export function subscribeWithin<T>(
  parent: Subscription,
  source: Observable<T>,
  observer: Partial<Observer<T>>,
): Subscription {
  return new Observable<T>((subscriber) => {
    parent.add(subscriber);
    if (!subscriber.closed) source.subscribe(subscriber);
  }).subscribe(observer);
}

/** Runs work inside a handler, where RxJS would report what it throws as uncaught, and not to the subscriber. */
export function forwardErrors(subscriber: Observer<never>, work: () => void): void {
  try {
    work();
  } catch (error) {
    subscriber.error(error);
  }
}
