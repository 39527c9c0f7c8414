import { asyncScheduler, Observable, type Subscriber } from 'rxjs';
import type { Page } from '../core/page.ts';
import type { BatchPage } from '../core/record-batch.ts';
import type { SourceDescriptor } from '../core/source.ts';
import { ResettableTimer } from '../core/timer.ts';
import { subscribeToInput, type InputObserver, type InputOptions } from './input.ts';

const MAX_BUFFERED_VALUES = 1000;

export interface OpenPagesOptions extends InputOptions {
  /**
   * Called for a single record while none is buffered. Returns the milliseconds for which it may wait for later
   * records to share its page, or undefined to emit it now. Default: every record is emitted at once.
   */
  readonly getBatchDelay?: (() => number | undefined) | undefined;
}

/** Emits an input as pages, and buffers consecutive single records into one page. */
class PageEmitter implements InputObserver {
  #values: unknown[] = [];
  #offsets: number[] = [];
  #lastOffset = -1;
  #isBuffering = false;
  readonly #flushTimer: ResettableTimer;
  readonly #subscriber: Subscriber<Page<unknown>>;
  readonly #getBatchDelay: OpenPagesOptions['getBatchDelay'];

  constructor(
    subscriber: Subscriber<Page<unknown>>,
    { scheduler = asyncScheduler, getBatchDelay }: OpenPagesOptions,
  ) {
    this.#subscriber = subscriber;
    this.#getBatchDelay = getBatchDelay;
    this.#flushTimer = new ResettableTimer(scheduler, subscriber, () => this.#flush());
  }

  nextValue(value: unknown, offset: number): void {
    this.#values.push(value);
    this.#offsets.push(offset);
    this.#advance(offset);
  }

  nextPage(page: BatchPage): void {
    if (this.#getBatchDelay && isWrappedValue(page)) {
      if (page.values.length > 0) return this.nextValue(page.values[0], page.lastOffset);
      return this.#advance(page.lastOffset);
    }
    this.#flush();
    this.#subscriber.next(page);
    if (page.stop) this.#subscriber.complete();
  }

  error(error: unknown): void {
    this.#flush();
    this.#subscriber.error(error);
  }

  #advance(lastOffset: number): void {
    this.#lastOffset = lastOffset;
    if (this.#isBuffering && this.#values.length < MAX_BUFFERED_VALUES) return;
    const delay = this.#isBuffering ? undefined : this.#getBatchDelay?.();
    this.#isBuffering = true;
    if (delay === undefined) this.#flush();
    else this.#flushTimer.set(delay);
  }

  #flush(): void {
    if (!this.#isBuffering) return;
    const values = this.#values;
    const offsets = this.#offsets;
    const lastOffset = this.#lastOffset;
    [this.#values, this.#offsets, this.#isBuffering] = [[], [], false];
    this.#flushTimer.set(Infinity);
    this.#subscriber.next({ $page: true, values, offsets, lastOffset });
  }
}

/** Whether `page` is what a step emits for one plain value: that value or none, and no flags. */
function isWrappedValue(page: BatchPage): boolean {
  if (page.batch ?? page.cursor ?? page.stop ?? page.behind ?? page.connecting ?? page.progress !== undefined)
    return false;
  return page.offsets.length === 0 || page.offsets[0] === page.lastOffset;
}

/** Opens any source as one read: pages with increasing offsets, of which only the last has a stop. */
export function openPages<T>(
  source: SourceDescriptor<unknown>,
  options: OpenPagesOptions,
): Observable<BatchPage<T>> {
  // The pages of a seekable source carry its position, and are already as large as it can make them.
  const emitterOptions = source.seekable ? {} : options;
  return new Observable<Page<unknown>>((subscriber) =>
    subscribeToInput(subscriber, source, options, new PageEmitter(subscriber, emitterOptions)),
  ) as Observable<Page<T>>;
}
