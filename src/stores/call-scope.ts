import { last, map, noop, Subscription, tap, type Observable } from 'rxjs';
import { Backpressure } from '../core/backpressure.ts';
import { fromAbortSignal } from '../core/signal.ts';
import { describeSource } from '../core/source.ts';
import { subscribeWithin } from '../core/subscribe.ts';
import type { Payload } from './driver.ts';
import type { ValidatingDriver } from './validating-driver.ts';
import { WriteBuffer } from './write-buffer.ts';

/** The stream that an appender writes to, and the kind of its records. */
export interface Destination {
  readonly driver: ValidatingDriver;
  readonly name: string;
  readonly kind: string | undefined;
}

/** Receives a batch instead of its stream. The batches of one destination arrive one at a time, in order. */
export type Redirect = (destination: Destination, payload: Payload) => Promise<unknown>;

let activeScope: CallScope | undefined;

/** Returns the scope whose callback is currently running. */
export function getActiveScope(): CallScope | undefined {
  return activeScope;
}

function runInScope<Result>(scope: CallScope, callback: () => Result): Result {
  const outerScope = activeScope;
  activeScope = scope;
  try {
    return callback();
  } finally {
    activeScope = outerScope;
  }
}

/** One `take`, `filter` or `reduce` call and the appenders that its callbacks use, whose backlog pauses its read. */
export class CallScope {
  private readonly buffers = new Set<WriteBuffer>();
  private readonly redirectedBuffers = new Map<string, WriteBuffer>();
  private readonly backpressure = new Backpressure();
  private readonly subscription = new Subscription();
  /** Rejects with the error of the first failed write, or the reason of the abort. */
  private readonly failure = Promise.withResolvers<never>();
  private readonly redirect: Redirect | undefined;

  constructor(redirect?: Redirect) {
    this.redirect = redirect;
    this.failure.promise.catch(noop);
  }

  /** Wraps a callback so that the appenders it uses belong to this scope. */
  bind<Args extends unknown[], Result>(callback: (...args: Args) => Result): (...args: Args) => Result {
    return (...args) => runInScope(this, () => callback(...args));
  }

  /** Returns the buffer for an appender's records during this call. */
  getBuffer(destination: Destination, appenderBuffer: WriteBuffer): WriteBuffer {
    const buffer = this.redirect ? this.getRedirectedBuffer(destination, this.redirect) : appenderBuffer;
    if (!this.buffers.has(buffer)) {
      this.buffers.add(buffer);
      this.subscription.add(this.backpressure.followSignal(buffer.backpressure.paused));
      this.failOn(buffer.errors.pipe(tap(() => (buffer.failure!.isReported = true))));
    }
    return buffer;
  }

  /** Resolves with the last emission of `results`, once everything that the call appended is stored. */
  async run<Result>(results: Observable<Result>, signal?: AbortSignal): Promise<Result> {
    signal?.throwIfAborted();
    this.failOn(fromAbortSignal(signal).pipe(map(() => signal!.reason as unknown)));
    const source = describeSource(results).open({ paused: this.backpressure.paused });
    const result = new Promise<Result>((resolve, reject) =>
      subscribeWithin(this.subscription, source.pipe(last()), { next: resolve, error: reject }),
    );
    const flushed = result.finally(() => Promise.all([...this.buffers].map((buffer) => buffer.flush())));
    return Promise.race([flushed, this.failure.promise]).finally(() => this.subscription.unsubscribe());
  }

  private failOn(errors: Observable<unknown>): void {
    subscribeWithin(this.subscription, errors, {
      next: (error) => {
        this.subscription.unsubscribe();
        this.failure.reject(error);
      },
    });
  }

  /** Appenders of the same stream and kind share one buffer, so a callback may create an appender per record. */
  private getRedirectedBuffer(destination: Destination, redirect: Redirect): WriteBuffer {
    const { driver, name, kind } = destination;
    return this.redirectedBuffers.getOrInsertComputed(
      `${driver.path}\0${name}\0${kind}`,
      () =>
        new WriteBuffer(
          (bodies) => redirect(destination, { bodies, kind }),
          (bodyCount) => driver.getMaxBatchBytes(bodyCount),
        ),
    );
  }
}
