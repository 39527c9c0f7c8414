import { noop, Subscription } from 'rxjs';
import { TideError } from '../core/errors.ts';
import { checkArgument, checkOptions, durationValidator } from '../core/options.ts';
import { retryAsync } from '../core/retry.ts';
import { SerialQueue } from '../core/serial-queue.ts';
import { subscribeWithin } from '../core/subscribe.ts';
import type { AppendValidator } from './append-validator.ts';
import { Appender, type AppenderOptions } from './appender.ts';
import { identifierValidator, nonNegativeIntegerValidator } from './checks.ts';
import type { Command, Payload, Results } from './driver.ts';
import { createFencedError, createStreamError } from './state-machine/context.ts';
import type { Appended, ProducerStamp } from './types.ts';

/** The options of `Stream.producer`. */
export interface ProducerOptions {
  /** Identifies the producer within its stream. */
  readonly id: string;
  /** Pass a higher value each time this producer restarts. Default: 0. */
  readonly attempt?: number | undefined;
  /** How long a batch is retried while the store is unavailable, in milliseconds. Default: 60,000. */
  readonly retryFor?: number | undefined;
}

/** After one of these errors, no later batch of the attempt can be written. */
const FATAL_CODES = new Set([
  'PRODUCER_FENCED',
  'PRODUCER_FINISHED',
  'STREAM_CLOSED',
  'SEQUENCE_CONFLICT',
  'STORE_UNAVAILABLE',
]);

/** A writer that numbers its batches, so that each is stored once however often it is sent. */
export class Producer<T> {
  readonly id: string;
  readonly attempt: number;
  private readonly retryFor: number;
  private sequence = 0;
  private readonly queue = new SerialQueue();
  private readonly appenders: Appender<T>[] = [];
  private readonly controller = new AbortController();
  private readonly watchSubscription = new Subscription();
  private isWatching = false;
  private readonly validator: AppendValidator<T>;

  constructor(validator: AppendValidator<T>, options: ProducerOptions) {
    checkOptions('producer', options, {
      id: identifierValidator,
      attempt: nonNegativeIntegerValidator,
      retryFor: durationValidator,
    });
    checkArgument('producer', 'id', options.id, identifierValidator);
    ({ id: this.id, attempt: this.attempt = 0, retryFor: this.retryFor = 60_000 } = options);
    this.validator = validator;
  }

  /** @internal As for `Store`, it keeps Vue from wrapping the internal state in proxies. */
  get [Symbol.toStringTag](): string {
    return 'Producer';
  }

  /**
   * Aborts when this attempt is fenced or the stream is closed or deleted, with that error as its reason.
   * From its first use until then, `finish()` or disposal, the producer follows the stream.
   */
  get signal(): AbortSignal {
    if (!this.isWatching) this.watchStream();
    return this.controller.signal;
  }

  /**
   * Appends one batch, after the batches of earlier calls.
   * @param bodies JSON values, stored atomically.
   * @param options `kind` labels the records. Default: `'data'`.
   * @throws The errors of `Stream.append`, `PRODUCER_FENCED`, `PRODUCER_FINISHED` and `SEQUENCE_CONFLICT`.
   */
  async append(
    bodies: readonly T[],
    options: { readonly kind?: string | undefined } = {},
  ): Promise<Appended> {
    checkOptions('append', options, { kind: identifierValidator });
    const { validator } = this;
    const written = validator.submit(bodies, (jsonBodies) =>
      this.write({ bodies: jsonBodies, kind: options.kind }),
    );
    validator.driver.trackWrite(validator.name, written);
    return written;
  }

  /**
   * Creates an appender whose batches this producer numbers.
   * @param options The records' `kind`, and the buffer limit `maxBuffered`.
   */
  appender(options: AppenderOptions = {}): Appender<T> {
    const appender = new Appender(this.validator, (payload) => this.write(payload), options);
    this.appenders.push(appender);
    return appender;
  }

  /** Writes what is pending, then marks this attempt as finished. The stream stays open for other writers. */
  finish(): Promise<void> {
    return this.flushAndStop(() => this.send({ type: 'finish', id: this.id, attempt: this.attempt }));
  }

  /**
   * Writes what is pending and stops following the stream. It does not mark the attempt as finished, because a block
   * that throws is disposed too.
   */
  [Symbol.asyncDispose](): Promise<void> {
    return this.flushAndStop(noop);
  }

  private async flushAndStop(finalTask: () => unknown): Promise<void> {
    try {
      await Promise.all(this.appenders.map((appender) => appender.flush()));
      await this.validator.submit([], async () => this.queue.run(finalTask));
    } finally {
      this.watchSubscription.unsubscribe();
    }
  }

  private async write(payload: Payload): Promise<Appended> {
    return this.queue.run(async () => {
      this.controller.signal.throwIfAborted();
      const producer = { id: this.id, attempt: this.attempt, sequence: this.sequence };
      const { firstOffset, lastOffset } = await this.send({ type: 'append', ...payload, producer });
      this.sequence++;
      return { firstOffset, lastOffset };
    });
  }

  private async send<C extends Command>(command: C): Promise<Results[C['type']]> {
    const { driver, name } = this.validator;
    try {
      return await retryAsync(() => driver.run(name, command), { timeout: this.retryFor });
    } catch (error) {
      if (error instanceof TideError && FATAL_CODES.has(error.code)) this.abort(error);
      throw error;
    }
  }

  private abort(reason: unknown): void {
    this.watchSubscription.unsubscribe();
    this.controller.abort(reason);
  }

  private watchStream(): void {
    this.isWatching = true;
    const { driver, name } = this.validator;
    const abortIfFenced = (producer: ProducerStamp | undefined): void => {
      if (producer?.id !== this.id || producer.attempt <= this.attempt) return;
      this.abort(createFencedError(name, this, producer.attempt));
    };
    let isFirst = true;
    subscribeWithin(this.watchSubscription, driver.read(name, { from: 'now' }), {
      next: ({ id, batches, done }) => {
        for (const { producer } of batches) abortIfFenced(producer);
        if (done)
          this.abort(createStreamError(name, 'STREAM_CLOSED', 'was closed, so its producers must stop.'));
        // The read cannot show a fence that precedes it. If this call fails, the next append detects the fence.
        if (isFirst && id !== undefined) {
          driver
            .run(name, { type: 'describe' })
            .then(({ producers }) => producers.forEach(abortIfFenced), noop);
        }
        isFirst = false;
      },
      error: (error: unknown) => {
        const { code, details } = error as TideError;
        // A truncate that overtakes this read does not affect writing.
        if (code === 'RANGE_UNAVAILABLE' && !details.deleted && !details.rolledBack) this.watchStream();
        else this.abort(error);
      },
    });
  }
}
