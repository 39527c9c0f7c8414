import { asyncScheduler, Observable, type SchedulerLike, type Subscriber } from 'rxjs';
import { formatValue, TideError } from '../core/errors.ts';
import { isPage, type Page } from '../core/page.ts';
import { getUnobservedReads, setStartOffset } from '../core/read-tracking.ts';
import type { OpenOptions, SourceDescriptor } from '../core/source.ts';
import { subscribeWithin } from '../core/subscribe.ts';
import { ResettableTimer } from '../core/timer.ts';
import { createMissingPageError, createMissingStopError, ReadJoiner } from './read-joiner.ts';

/** Receives one read, whose last page has a stop. No method is called while another one is running. */
export interface InputObserver {
  nextPage(page: Page<unknown>): void;
  /** A plain value. It is not wrapped in a page, so that the observer can avoid the allocation. */
  nextValue(value: unknown, offset: number): void;
  error(error: unknown): void;
}

export interface InputOptions extends OpenOptions {
  readonly scheduler?: SchedulerLike | undefined;
  /** Each emission is an array of records. */
  readonly isBatched?: boolean | undefined;
}

/** Converts the emissions of another library's Observable to one read. */
class ForeignInput {
  readonly #joiner = new ReadJoiner();
  /** The notifications that arrived during a delivery, because a callback re-entered the source. */
  readonly #queue: (() => void)[] = [];
  #isDelivering = false;
  /** A page that had a stop. It waits for one tick, because it is the last page only if the source completes. */
  #pendingPage: Page<unknown> | undefined = undefined;
  readonly #pendingTimer: ResettableTimer;
  readonly #subscriber: Subscriber<never>;
  readonly #options: InputOptions;
  readonly #observer: InputObserver;

  constructor(subscriber: Subscriber<never>, options: InputOptions, observer: InputObserver) {
    this.#subscriber = subscriber;
    this.#options = options;
    this.#observer = observer;
    this.#pendingTimer = new ResettableTimer(options.scheduler ?? asyncScheduler, subscriber, () =>
      this.#flush(),
    );
    if (options.read) options.read.hasOnlyPlainValues = true;
  }

  subscribe(source: Observable<unknown>): void {
    let unobservedReads: ReadonlySet<unknown>;
    const observed = new Observable((subscriber) => {
      unobservedReads = getUnobservedReads(subscriber);
      source.subscribe(subscriber);
    });
    subscribeWithin(this.#subscriber, observed, {
      next: (input) => this.#next(input),
      error: (error: unknown) => this.#flush(() => this.#observer.error(error)),
      complete: () => this.#enqueue(() => this.#complete(unobservedReads.size > 0)),
    });
    this.#flush();
  }

  /** Equivalent to `enqueueInput`, without a closure for each value. */
  #next(input: unknown): void {
    if (this.#isDelivering) return this.#enqueueInput(input);
    this.#isDelivering = true;
    try {
      this.#accept(input);
      if (this.#queue.length > 0) this.#drainQueue();
    } finally {
      this.#isDelivering = false;
    }
  }

  #enqueueInput(input: unknown): void {
    this.#enqueue(() => this.#accept(input));
  }

  /** Releases the pending page, and then calls `notify`. */
  #flush(notify?: () => void): void {
    this.#enqueue(() => {
      this.#releasePendingPage();
      notify?.();
    });
  }

  #enqueue(notify: () => void): void {
    this.#queue.push(notify);
    if (this.#isDelivering) return;
    this.#isDelivering = true;
    try {
      this.#drainQueue();
    } finally {
      this.#isDelivering = false;
    }
  }

  #drainQueue(): void {
    while (this.#queue.length > 0)
      for (const notify of this.#queue.splice(0)) if (!this.#subscriber.closed) notify();
  }

  #accept(input: unknown): void {
    if (this.#pendingPage !== undefined) this.#releasePendingPage();
    if (this.#options.isBatched) this.#acceptBatch(input);
    else if (isPage(input)) this.#acceptPage(input);
    else if (Array.isArray(input) && (this.#options.rejectArrays || input.some(isPage)))
      this.#rejectArray(input);
    else if (this.#joiner.openReads.size > 0) this.#observer.nextPage(this.#joiner.joinValues([input]));
    else this.#observer.nextValue(input, ++this.#joiner.lastOffset);
  }

  #acceptPage(input: Page<unknown>): void {
    if (this.#options.read) this.#options.read.hasOnlyPlainValues = false;
    let page: Page<unknown>;
    try {
      page = this.#joiner.joinPage(input);
    } catch (error) {
      return this.#observer.error(error);
    }
    if (!input.stop) return this.#observer.nextPage(page);
    this.#pendingPage = page;
    this.#pendingTimer.set(0);
  }

  #acceptBatch(input: unknown): void {
    if (Array.isArray(input)) return this.#observer.nextPage(this.#joiner.joinValues(input.slice()));
    const message = `fromBatches: expected an array of records after offset ${this.#joiner.lastOffset}, but received ${formatValue(input)}.`;
    this.#observer.error(new TideError('INVALID_PAGE', message, { lastOffset: this.#joiner.lastOffset }));
  }

  #rejectArray(input: readonly unknown[]): void {
    const offset = this.#joiner.lastOffset + 1;
    const message = input.some(isPage)
      ? `The value at offset ${offset} is an array of pages, not a record. Put eachRecord() before the operator that buffers or combines them.`
      : `The value at offset ${offset} is an array, not a record. To read an Observable of arrays of records, use fromBatches(source).`;
    this.#observer.error(new TideError('UNEXPECTED_ARRAY', message, { offset }));
  }

  #releasePendingPage(): void {
    const page = this.#pendingPage;
    if (!page) return;
    this.#pendingPage = undefined;
    this.#pendingTimer.set(Infinity);
    this.#observer.nextPage(page);
  }

  #complete(hasUnobservedReads: boolean): void {
    const joiner = this.#joiner;
    if (joiner.openReads.size === 0 && !hasUnobservedReads)
      return this.#observer.nextPage(joiner.addStop(this.#pendingPage ?? joiner.joinValues([])));
    this.#releasePendingPage();
    this.#observer.error(
      joiner.openReads.size > 0
        ? createMissingStopError(joiner.lastOffset)
        : createMissingPageError('an operator dropped or replaced every page of a read', joiner.lastOffset),
    );
  }
}

/**
 * The input stage of every step, end, request and table. It opens `source` for as long as `subscriber` lasts, and
 * passes it to `observer` as one read. The observer ends `subscriber` at the stop or the error.
 */
export function subscribeToInput(
  subscriber: Subscriber<never>,
  source: SourceDescriptor<unknown>,
  options: InputOptions,
  observer: InputObserver,
): void {
  const emissions = source.open(options);
  if (source.isForeign) return new ForeignInput(subscriber, options, observer).subscribe(emissions);
  let lastOffset = -1;
  subscribeWithin(subscriber, emissions as Observable<Page<unknown>>, {
    next(page) {
      ({ lastOffset } = page);
      setStartOffset(options.read, page);
      observer.nextPage(page);
    },
    error: (error: unknown) => observer.error(error),
    complete: () => observer.error(createMissingStopError(lastOffset)),
  });
}
