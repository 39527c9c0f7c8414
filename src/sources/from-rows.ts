import { asyncScheduler, startWith, type Observable, type SchedulerLike, type Subscription } from 'rxjs';
import { TideError } from '../core/errors.ts';
import {
  countValidator,
  offsetValidator,
  schedulerValidator,
  checkArgument,
  checkOptions,
} from '../core/options.ts';
import { paginateArray } from '../core/array-pages.ts';
import { DONE, createPage, type Page } from '../core/page.ts';
import { closeIterator, fromIterator } from '../core/from-iterator.ts';
import { createSource } from '../core/source.ts';
import { ResettableTimer } from '../core/timer.ts';

/** The options of `fromRows`. */
export interface FromRowsOptions {
  /** Default: 1,000. */
  readonly pageSize?: number | undefined;
  /** Start after this offset. */
  readonly after?: number | undefined;
  /** The scheduler on which a long read yields. Default: `asyncScheduler`. */
  readonly scheduler?: SchedulerLike | undefined;
}

const EXHAUSTED_MESSAGE =
  'fromRows: this iterator was read already. To read twice, pass an array, or wrap a new iterator in defer().';

function* paginateIterable<T>(rows: Iterable<T>, start: number, pageSize: number): Iterator<Page<T>> {
  const values: T[] = [];
  let offset = -1;
  try {
    for (const row of rows) {
      if (++offset <= start || values.push(row) < pageSize) continue;
      yield createPage(offset - pageSize, values.splice(0), { behind: true });
    }
  } finally {
    // Also when the iterator threw: the rows before the failure are not lost.
    if (values.length > 0) yield createPage(offset - values.length, values, { behind: true });
  }
  yield createPage(Math.max(offset, start), [], DONE);
}

/** Rows that arrive together share a page. A single row is delayed by at most one scheduler tick. */
async function* paginateAsyncIterable<T>(
  rows: AsyncIterable<T>,
  start: number,
  pageSize: number,
  scheduler: SchedulerLike,
  subscription: Subscription,
): AsyncIterator<Page<T>> {
  const iterator = rows[Symbol.asyncIterator]();
  subscription.add(() => closeIterator(iterator));
  const values: T[] = [];
  let offset = -1;
  let isFilling = false;
  let isEnded = false;
  let failure: { readonly error: unknown } | undefined;
  let wake: () => void;
  let behind = false;
  const flushTimer = new ResettableTimer(scheduler, subscription, () => wake());

  async function fillPage(): Promise<void> {
    isFilling = true;
    try {
      while (values.length < pageSize && !subscription.closed && !isEnded) {
        const result = await iterator.next();
        if (result.done) isEnded = true;
        else if (++offset > start && values.push(result.value) === 1) flushTimer.set(0);
      }
    } catch (error) {
      [isEnded, failure] = [true, { error }];
    }
    isFilling = false;
    wake();
  }

  while (!isEnded || values.length > 0) {
    if (values.length === 0) {
      await new Promise<void>((resolve) => {
        wake = resolve;
        // If no row follows a full page, an empty page must clear `behind`, or `idle` would stay suspended.
        if (behind) flushTimer.set(0);
        if (!isFilling) void fillPage();
      });
    }
    flushTimer.set(Infinity);
    const pageValues = values.splice(0);
    behind = !isFilling;
    if (pageValues.length > 0 || !behind)
      yield createPage(Math.max(offset, start) - pageValues.length, pageValues, behind ? { behind } : {});
  }
  if (failure) throw failure.error;
  yield createPage(Math.max(offset, start), [], DONE);
}

/**
 * Paginates an array, an iterable or an async iterable. Unsubscribing closes the iterator.
 *
 * ```text
 * fromRows([1, 2, 3], { pageSize: 2 })   (xy|)    x: [1, 2], y: [3] with stop: 'Done'
 * ```
 *
 * @param rows The records. An iterator or a stream can be read only once.
 * @param options `pageSize` (default 1,000), `after` (default -1) and `scheduler` (default `asyncScheduler`).
 * @throws `INVALID_OPTION` for an invalid argument. A second read of an iterator fails with `NOT_REPEATABLE`.
 */
export function fromRows<T>(
  rows: Iterable<T> | AsyncIterable<T>,
  options: FromRowsOptions = {},
): Observable<Page<T>> {
  checkArgument('fromRows', 'rows', rows, [
    'an array, an iterable or an async iterable',
    (value) => Symbol.iterator in Object(value) || Symbol.asyncIterator in Object(value),
  ]);
  checkOptions('fromRows', options, {
    pageSize: countValidator,
    after: offsetValidator,
    scheduler: schedulerValidator,
  });
  const { pageSize = 1000, after: start = -1, scheduler = asyncScheduler } = options;
  const isAsync = Symbol.asyncIterator in Object(rows);
  // An iterator is its own iterable, and is exhausted by one read. So is a stream.
  const isSingleUse = 'next' in Object(rows) || 'getReader' in Object(rows) || 'pipe' in Object(rows);
  let wasOpened = false;

  return createSource({
    open({ after = start, paused, zeroCopy }) {
      function openIterator(subscription: Subscription): Iterator<Page<T>> | AsyncIterator<Page<T>> {
        if (isSingleUse && wasOpened) throw new TideError('NOT_REPEATABLE', EXHAUSTED_MESSAGE);
        wasOpened = true;
        if (Array.isArray(rows)) return paginateArray(rows as T[], after, pageSize, zeroCopy);
        if (!isAsync) return paginateIterable(rows as Iterable<T>, after, pageSize);
        return paginateAsyncIterable(rows as AsyncIterable<T>, after, pageSize, scheduler, subscription);
      }
      const pages = fromIterator(openIterator, { paused, scheduler });
      // A read that ends before the first row must still report its start offset.
      return isAsync ? pages.pipe(startWith(createPage<T>(after, []))) : pages;
    },
    array: Array.isArray(rows) ? rows : undefined,
    estimatedTotal: Array.isArray(rows) ? Math.max(rows.length - start - 1, 0) : undefined,
    replayable: !isSingleUse,
    seekable: true,
    pausable: true,
  });
}
