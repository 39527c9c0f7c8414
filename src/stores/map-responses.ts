import {
  concatMap,
  defer,
  dematerialize,
  finalize,
  from,
  materialize,
  of,
  startWith,
  type Observable,
} from 'rxjs';
import { Backpressure, type PauseSignal } from '../core/backpressure.ts';
import type { MaybePromise } from '../core/maybe-promise.ts';
import type { Driver, Range, ReadResponse } from './driver.ts';

/** Reads through `mapResponse`, which may be asynchronous. The read is paused while it runs. */
export function readMapped(
  driver: Driver,
  name: string,
  range: Range,
  paused: PauseSignal | undefined,
  mapResponse: (response: ReadResponse) => MaybePromise<ReadResponse>,
): Observable<ReadResponse> {
  return defer(() => {
    const backpressure = new Backpressure();
    const pauseSubscription = backpressure.followSignal(paused);
    return driver.read(name, range, backpressure.paused).pipe(
      // `concatMap` forwards an error immediately, which would drop the responses that are still being mapped.
      materialize(),
      concatMap((notification) => {
        if (notification.kind !== 'N') return of(notification).pipe(dematerialize());
        const response = notification.value;
        const [firstBatch] = response.batches;
        const mapped = firstBatch ? mapResponse(response) : response;
        if (!(mapped instanceof Promise)) return of(mapped);
        if (range.follow === false) return mapped;
        backpressure.addBacklog(1);
        return from(mapped).pipe(
          // Records have arrived, so the `idle` timer must not run.
          startWith({
            ...response,
            batches: [],
            lastOffset: firstBatch!.first - 1,
            behind: true,
            done: false,
          }),
          finalize(() => backpressure.addBacklog(-1)),
        );
      }),
      finalize(() => pauseSubscription.unsubscribe()),
    );
  });
}
