import { AsyncIterableX } from 'ix/asynciterable/asynciterablex';
import { Subscription } from 'rxjs';
import { Backpressure } from '../core/backpressure.ts';
import { TideError } from '../core/errors.ts';
import type { AnyObservable } from '../core/observable.ts';
import {
  abortSignalValidator,
  countValidator,
  observableValidator,
  checkArgument,
  checkOptions,
} from '../core/options.ts';
import { fromAbortSignal } from '../core/signal.ts';
import { describeSource } from '../core/source.ts';
import { subscribeWithin } from '../core/subscribe.ts';

/** The options of `iterate`. */
export interface IterateOptions {
  /** An rx-tide source pauses while this many emissions are buffered. Default: 4. */
  readonly depth?: number | undefined;
  /** Any other source fails with `BUFFER_OVERFLOW` when more than this many are buffered. Default: 100,000. */
  readonly maxBuffered?: number | undefined;
  /** Aborting it unsubscribes, and the loop throws its reason. */
  readonly signal?: AbortSignal | undefined;
}

const DONE_RESULT = { done: true, value: undefined } as const;

/** A class instead of an async generator, whose `return` would wait for the pending `next`. */
class PullIterator<T> implements AsyncIterator<T> {
  readonly #subscription = new Subscription();
  readonly #backpressure: Backpressure;
  #queue: (T | undefined)[] = [];
  #head = 0;
  readonly #pulls: ((result: Promise<IteratorResult<T>>) => void)[] = [];
  #failure: { readonly error: unknown } | undefined;

  constructor(source: AnyObservable<T>, depth: number, maxBuffered: number, signal: AbortSignal | undefined) {
    this.#backpressure = new Backpressure(depth);
    const { open, pausable } = describeSource(source);
    this.#subscription.add(fromAbortSignal(signal).subscribe(() => this.#cancel({ error: signal!.reason })));
    subscribeWithin(this.#subscription, open({ paused: this.#backpressure.paused }), {
      next: (value) => {
        if (pausable || this.#bufferedCount < maxBuffered) {
          this.#queue.push(value);
          this.#resolvePulls();
        } else {
          const message = `More than ${maxBuffered} values are buffered for a slow consumer, and the source cannot pause. Use only rx-tide sources and operators before iterate, or raise maxBuffered.`;
          this.#end({ error: new TideError('BUFFER_OVERFLOW', message, { maxBuffered }) });
        }
      },
      error: (error: unknown) => this.#end({ error }),
      complete: () => this.#end(),
    });
  }

  next(): Promise<IteratorResult<T>> {
    return new Promise((resolve) => {
      this.#pulls.push(resolve);
      this.#resolvePulls();
    });
  }

  return(): Promise<IteratorResult<T>> {
    this.#cancel();
    return Promise.resolve(DONE_RESULT);
  }

  get #bufferedCount(): number {
    return this.#queue.length - this.#head;
  }

  #cancel(failure?: { error: unknown }): void {
    [this.#queue, this.#head] = [[], 0];
    this.#end(failure);
  }

  #end(failure?: { error: unknown }): void {
    this.#failure = failure;
    this.#subscription.unsubscribe();
    this.#resolvePulls();
  }

  #resolvePulls(): void {
    while (this.#pulls.length > 0 && (this.#bufferedCount > 0 || this.#subscription.closed)) {
      this.#pulls.shift()!(this.#dequeue());
    }
    this.#backpressure.setBacklog(this.#bufferedCount);
  }

  #dequeue(): Promise<IteratorResult<T>> {
    if (this.#bufferedCount === 0) {
      const failure = this.#failure;
      this.#failure = undefined;
      return failure ? Promise.reject(failure.error) : Promise.resolve(DONE_RESULT);
    }
    const value = this.#queue[this.#head] as T;
    this.#queue[this.#head++] = undefined;
    // `shift` copies a long array each time, so the consumed half is removed periodically instead.
    if (this.#head > this.#bufferedCount) [this.#queue, this.#head] = [this.#queue.slice(this.#head), 0];
    return Promise.resolve({ done: false, value });
  }
}

/**
 * Pulls from an Observable with `for await`. An rx-tide source, through rx-tide operators, pauses while
 * `depth` emissions are buffered, and nothing is dropped. Leaving the loop unsubscribes.
 *
 * ```ts
 * for await (const page of iterate(csv(file))) await save(page.values);
 * ```
 *
 * @param source The Observable to subscribe to, once for each loop.
 * @param options The buffer limits `depth` (default 4) and `maxBuffered` (default 100,000), and a `signal`.
 * @throws `INVALID_OPTION` for an invalid argument. The loop throws the source's error, or `BUFFER_OVERFLOW`.
 */
export function iterate<T>(source: AnyObservable<T>, options: IterateOptions = {}): AsyncIterableX<T> {
  checkArgument('iterate', 'source', source, observableValidator);
  checkOptions('iterate', options, {
    depth: countValidator,
    maxBuffered: countValidator,
    signal: abortSignalValidator,
  });
  const { depth = 4, maxBuffered = 100_000, signal } = options;
  return toAsyncIterable((loopSignal) => {
    const anySignal = signal && loopSignal ? AbortSignal.any([signal, loopSignal]) : (signal ?? loopSignal);
    return new PullIterator(source, depth, maxBuffered, anySignal);
  });
}

/** ix's own `create` wraps the iterator in a generator, which would delay `return`. */
export function toAsyncIterable<T>(open: (signal?: AbortSignal) => AsyncIterator<T>): AsyncIterableX<T> {
  return new (class extends AsyncIterableX<T> {
    [Symbol.asyncIterator](signal?: AbortSignal): AsyncIterator<T> {
      return open(signal);
    }
  })();
}
