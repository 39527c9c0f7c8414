import { noop, Observable, retry, takeWhile, tap, type Subscriber } from 'rxjs';
import type { PauseSignal } from '../../core/backpressure.ts';
import { fromIterator } from '../../core/from-iterator.ts';
import { andThen, type MaybePromise } from '../../core/maybe-promise.ts';
import { createRetryConfig, isTransientError } from '../../core/retry.ts';
import { subscribeWithin } from '../../core/subscribe.ts';
import { ResettableTimer } from '../../core/timer.ts';
import { getRangeAfter, type Range, type ReadResponse } from '../driver.ts';
import type { StoreClock } from './store-clock.ts';
import type { StoreBackend, StreamWatcher } from './backend.ts';

/** Reads one response. `isFirst` marks the start of a read. `isActive` returns false once it has no subscriber. */
export type FetchResponse = (
  range: Range,
  isFirst: boolean,
  isActive: () => boolean,
) => MaybePromise<ReadResponse>;

/** One subscription: it drains the available records, then is idle until the stream changes. */
class LiveRead {
  readonly subscriber: Subscriber<ReadResponse>;
  private range: Range;
  /** The previous response, without its records. */
  private previous: ReadResponse | undefined;
  /** The next response of a backlog, which an asynchronous backend loads while the current one is consumed. */
  private prefetched: Promise<ReadResponse> | undefined;
  private isStale = true;
  private isDraining = false;
  private readonly fetchResponse: FetchResponse;
  private readonly backlog: Observable<ReadResponse>;
  private readonly expiryTimer: ResettableTimer;
  private readonly clock: StoreClock;

  constructor(
    range: Range,
    fetchResponse: FetchResponse,
    onExpiry: () => void,
    subscriber: Subscriber<ReadResponse>,
    paused: PauseSignal | undefined,
    clock: StoreClock,
  ) {
    this.range = range;
    this.fetchResponse = fetchResponse;
    this.subscriber = subscriber;
    this.clock = clock;
    const { scheduler } = clock;
    this.expiryTimer = new ResettableTimer(scheduler, subscriber, onExpiry);
    const iterator = { next: () => this.readNext() } as Iterator<ReadResponse>;
    const shouldRetry = (error: unknown): boolean => range.follow !== false && isTransientError(error);
    this.backlog = fromIterator(() => iterator, { paused, scheduler }).pipe(
      retry(createRetryConfig({ shouldRetry, onRetry: () => this.onDisconnect(), scheduler })),
      tap((response) => this.emit(response)),
      // Completes with the last response, since the iterator driver may yield before it requests another.
      takeWhile(() => this.isStale || this.prefetched !== undefined),
    );
  }

  onChange(): void {
    this.isStale = true;
    if (this.isDraining) return;
    this.isDraining = true;
    this.expiryTimer.set(Infinity);
    subscribeWithin(this.subscriber, this.backlog, {
      error: (error: unknown) => this.subscriber.error(error),
      complete: () => {
        this.isDraining = false;
        const expiresAt = this.previous?.expiresAt;
        if (expiresAt !== undefined) this.expiryTimer.set(expiresAt - this.clock.now());
      },
    });
  }

  onDisconnect(): void {
    if (this.previous && !this.previous.behind) this.emit({ ...this.previous, behind: true });
  }

  private readNext(): MaybePromise<IteratorResult<ReadResponse>> {
    const result = this.prefetched ?? this.fetchRange(this.range, !this.previous);
    this.prefetched = undefined;
    return andThen(result, (value) => {
      this.isStale ||= value.behind;
      if (
        value.behind &&
        result instanceof Promise &&
        this.range.follow !== false &&
        !this.subscriber.closed
      ) {
        this.prefetched = Promise.resolve(this.fetchRange(getRangeAfter(this.range, value), false));
        this.prefetched.catch(noop);
      }
      return { value };
    });
  }

  private fetchRange(range: Range, isFirst: boolean): MaybePromise<ReadResponse> {
    this.isStale = false;
    return this.fetchResponse(range, isFirst, () => !this.subscriber.closed);
  }

  private emit(response: ReadResponse): void {
    const { previous, range, subscriber } = this;
    const { id, lastOffset, behind, done } = response;
    this.range = getRangeAfter(range, response);
    this.previous = response.batches.length > 0 ? { ...response, batches: [] } : response;
    const hasChanged =
      lastOffset !== previous?.lastOffset || behind !== previous.behind || id !== previous.id;
    if (done || hasChanged) subscriber.next(response);
    if (done || range.follow === false) subscriber.complete();
  }
}

/** The live reads of one stream. Those at the same position share one backend read for each change. */
class StreamReads implements StreamWatcher {
  readonly reads = new Set<LiveRead>();
  unwatch: (() => void) | undefined;
  private cached: { readonly rangeKey: string; readonly response: MaybePromise<ReadResponse> } | undefined;

  onChange(): void {
    this.cached = undefined;
    for (const read of this.reads) read.onChange();
  }

  onDisconnect(): void {
    for (const read of this.reads) read.onDisconnect();
  }

  onError(error: unknown): void {
    for (const { subscriber } of this.reads) subscriber.error(error);
  }

  shareResponses(fetchResponse: FetchResponse): FetchResponse {
    return (range, isFirst, isActive) => {
      // A first read must see every acknowledged write, including one whose notification has not arrived.
      if (isFirst) return fetchResponse(range, true, isActive);
      const rangeKey = JSON.stringify(range);
      if (this.cached?.rangeKey === rangeKey) return this.cached.response;
      const response = fetchResponse(range, false, () => this.reads.size > 0);
      this.cached = { rangeKey, response };
      if (response instanceof Promise) {
        response.catch(() => {
          if (this.cached?.response === response) this.cached = undefined;
        });
      }
      return response;
    };
  }
}

/** The registry of all open reads of a local store. */
export class LiveReads {
  private readonly watchers = new Map<string, StreamReads>();
  private readonly backend: StoreBackend;
  private readonly clock: StoreClock;

  constructor(backend: StoreBackend, clock: StoreClock) {
    this.backend = backend;
    this.clock = clock;
  }

  follow(
    key: string,
    range: Range,
    fetchResponse: FetchResponse,
    paused: PauseSignal | undefined,
  ): Observable<ReadResponse> {
    return new Observable<ReadResponse>((subscriber) => {
      const watcher = this.watchers.getOrInsertComputed(key, () => new StreamReads());
      const fetchShared = watcher.shareResponses(fetchResponse);
      const read = new LiveRead(range, fetchShared, () => watcher.onChange(), subscriber, paused, this.clock);
      watcher.reads.add(read);
      subscriber.add(() => {
        watcher.reads.delete(read);
        if (watcher.reads.size > 0) return;
        this.watchers.delete(key);
        watcher.unwatch?.();
      });
      if (subscriber.closed) return;
      if (range.follow !== false) watcher.unwatch ??= this.backend.watch(key, watcher);
      read.onChange();
    });
  }

  failAll(error: unknown): void {
    for (const watcher of this.watchers.values()) watcher.onError(error);
  }
}
