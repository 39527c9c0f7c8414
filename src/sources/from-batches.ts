import type { Observable } from 'rxjs';
import type { AnyObservable } from '../core/observable.ts';
import { checkArgument, observableValidator } from '../core/options.ts';
import type { Page } from '../core/page.ts';
import { createSource, describeSource } from '../core/source.ts';
import { openPages } from '../operators/open-pages.ts';

/**
 * Converts an Observable of arrays of records to a read, with one page for each array.
 *
 * ```ts
 * fromBatches(http.get<Order[]>('/orders')).pipe(processStream({ groupBy: ['region'] }));
 * ```
 *
 * @param batches An RxJS or platform Observable of arrays. Its completion is the stop `Done`.
 * @throws `INVALID_OPTION` for an invalid argument. The read fails with `INVALID_PAGE` at a value that is not an array.
 */
export function fromBatches<T>(batches: AnyObservable<readonly T[]>): Observable<Page<T>> {
  checkArgument('fromBatches', 'batches', batches, observableValidator);
  const origin = { ...describeSource(batches), isForeign: true };
  return createSource({
    open: ({ paused, read }) => openPages<T>(origin, { paused, read, isBatched: true }),
    replayable: false,
    seekable: false,
    pausable: origin.pausable,
  });
}
