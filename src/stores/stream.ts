import type { Observable } from 'rxjs';
import { getErrorMessage } from '../core/errors.ts';
import { booleanValidator, checkOptions, durationValidator, objectValidator } from '../core/options.ts';
import type { Page } from '../core/page.ts';
import { AppendValidator } from './append-validator.ts';
import { Appender, type AppenderOptions } from './appender.ts';
import {
  collectCall,
  reduceCall,
  type ReduceOptions,
  type ReduceResult,
  type TakeOptions,
  type TakeResult,
  type WithCursor,
} from './calls.ts';
import { identifierValidator, nonNegativeIntegerValidator } from './checks.ts';
import type { Command, Results } from './driver.ts';
import { StreamPipeline } from './pipeline.ts';
import { Producer, type ProducerOptions } from './producer.ts';
import type { BodySchema } from './schema.ts';
import { toRange, type ReadOptions } from './start.ts';
import { readStreamPages } from './stream-pages.ts';
import type { Appended, ProducerStamp, StreamInfo, StreamRecord, StreamSettings } from './types.ts';
import type { ValidatingDriver } from './validating-driver.ts';

/** The options of `Stream.append`. */
export interface AppendOptions {
  /** The offset that the first body must get. Without it, writers never conflict. */
  readonly expectedOffset?: number | undefined;
  /** Default: `'data'`. */
  readonly kind?: string | undefined;
  /** Makes the append idempotent. `producer()` assigns the sequence numbers automatically. */
  readonly producer?: ProducerStamp | undefined;
  /** For the PostgreSQL store: a `pg` client in a transaction. The append commits or rolls back with it. */
  readonly transaction?: object | undefined;
}

/** The settings that `Stream.create` accepts. */
export interface CreateOptions extends Omit<StreamSettings, 'expiresAt'> {
  /** The stream is deleted at this time. */
  readonly expiresAt?: Date | number | undefined;
}

/** The options of `Stream.close`. */
export interface CloseOptions {
  /** An `Error` or a string. Readers drain the stream, then fail with `STREAM_ABORTED` and its message. */
  readonly error?: unknown;
}

/** An append-only log of JSON records, with offsets from 0. It behaves the same in every store. */
export class Stream<T = unknown> {
  /** @internal Gives adapters access to the stream's driver and schema. */
  readonly intake: AppendValidator<T>;
  readonly name: string;

  constructor(driver: ValidatingDriver, name: string, schema?: BodySchema<T>) {
    this.name = name;
    this.intake = new AppendValidator(driver, name, schema);
  }

  /** @internal As for `Store`, it keeps Vue from wrapping the internal state in proxies. */
  get [Symbol.toStringTag](): string {
    return 'Stream';
  }

  /**
   * Emits pages of records. It waits for the first write, follows the tail, and ends with `Done` after a close.
   * It fails with `RANGE_UNAVAILABLE` instead of skipping records, and with `STREAM_ABORTED` after a close with an error.
   * @param options The start (default: the oldest retained record), `untilFinished` and a `signal`.
   */
  read(options: ReadOptions = {}): Observable<Page<StreamRecord<T>>> {
    return readStreamPages(this.intake, toRange('read', options), 'records', options.signal);
  }

  /**
   * Like `read`, but emits only the bodies.
   * @param options The start (default: the oldest retained record), `untilFinished` and a `signal`.
   */
  values(options: ReadOptions = {}): Observable<Page<T>> {
    return readStreamPages(this.intake, toRange('values', options), 'bodies', options.signal);
  }

  /**
   * Collects records until a stop condition is met, and reports which one.
   *
   * ```ts
   * const { records, stop, cursor } = await stream.take({ timeout: 5000, maxRecords: 10 });
   * ```
   * @param options The start, the stop conditions and a `signal`. `timeout` is required. Defaults: `idle` 1,000,
   * `maxRecords` 1,000 and `maxBytes` 256 KiB.
   * @throws `RANGE_UNAVAILABLE`, or `NO_ANSWER` if the store does not respond within `timeout`.
   */
  take(options: TakeOptions<StreamRecord<T>>): Promise<WithCursor<TakeResult<StreamRecord<T>>>> {
    return collectCall('take', (start) => this.read(start), undefined, options);
  }

  /**
   * Like `take`, for the records that pass a predicate. With `maxRecords: 1` it finds the first match.
   * @param predicate A synchronous function of a record.
   * @param options As for `take`.
   */
  filter<Match extends StreamRecord<T>>(
    predicate: (record: StreamRecord<T>) => record is Match,
    options: TakeOptions<StreamRecord<T>>,
  ): Promise<WithCursor<TakeResult<Match>>>;
  filter(
    predicate: (record: StreamRecord<T>) => boolean,
    options: TakeOptions<StreamRecord<T>>,
  ): Promise<WithCursor<TakeResult<StreamRecord<T>>>>;
  filter(
    predicate: (record: StreamRecord<T>) => boolean,
    options: TakeOptions<StreamRecord<T>>,
  ): Promise<WithCursor<TakeResult<StreamRecord<T>>>> {
    return collectCall('filter', (start) => this.read(start), predicate, options);
  }

  /**
   * Folds records into one value until a stop condition is met, and reports which one.
   * @param reducer A synchronous function that returns the next value.
   * @param seed The initial value.
   * @param options As for `take`, but only `idle` has a default: 1,000.
   */
  reduce<Value>(
    reducer: (value: Value, record: StreamRecord<T>) => Value,
    seed: Value,
    options: ReduceOptions<StreamRecord<T>, Value>,
  ): Promise<ReduceResult<Value>> {
    return reduceCall((start) => this.read(start), reducer, seed, options);
  }

  /** Returns an empty pipeline over the stream's records, to extend with steps and run with a terminal method. */
  pipeline(): StreamPipeline<StreamRecord<T>> {
    return new StreamPipeline((options) => this.read(options));
  }

  /**
   * Stores all of the bodies or none, and creates the stream if it does not exist.
   * @param bodies JSON values.
   * @param options `kind`, `expectedOffset`, `producer` and `transaction`.
   * @throws `NOT_SERIALIZABLE`, `INVALID_BODY`, `RECORD_TOO_LARGE`, `BATCH_TOO_LARGE`, `STREAM_CLOSED`, `STREAM_FULL`,
   * `OFFSET_CONFLICT`, or an error of the store. Only after `STORE_UNAVAILABLE` may the records be stored anyway.
   */
  async append(bodies: readonly T[], options?: AppendOptions): Promise<Appended> {
    if (options !== undefined) {
      checkOptions('append', options, {
        expectedOffset: nonNegativeIntegerValidator,
        kind: identifierValidator,
        producer: objectValidator,
        transaction: objectValidator,
      });
    }
    const { name, intake } = this;
    const { transaction, producer, ...fields } = options ?? {};
    const driver = transaction ? intake.driver.withTransaction(transaction) : intake.driver;
    const producerField = producer && { producer: { ...producer } };
    const { firstOffset, lastOffset } = await intake.submit(bodies, (jsonBodies) =>
      options
        ? driver.run(name, { type: 'append', bodies: jsonBodies, ...fields, ...producerField })
        : driver.runWellFormed(name, { type: 'append', bodies: jsonBodies }),
    );
    return { firstOffset, lastOffset };
  }

  /**
   * Creates a writer that retries safely, and that a later attempt can fence.
   * @param options `id` is required. Defaults: `attempt` 0 and `retryFor` 60,000.
   */
  producer(options: ProducerOptions): Producer<T> {
    return new Producer(this.intake, options);
  }

  /**
   * Creates a buffered writer. Used in a callback of `take`, `filter` or `reduce`, it is flushed before that returns.
   * @param options Defaults: `kind` `'data'` and `maxBuffered` 64 MiB.
   */
  appender(options: AppenderOptions = {}): Appender<T> {
    return new Appender(this.intake, (payload) => this.run({ type: 'append', ...payload }), options);
  }

  /**
   * Creates the stream. It is idempotent for equal settings.
   * @param settings The quota, retention, expiry and metadata. Default: none.
   * @throws `SETTINGS_CONFLICT` if the stream exists with other settings.
   */
  async create(settings: CreateOptions = {}): Promise<void> {
    const normalized =
      settings?.expiresAt instanceof Date
        ? { ...settings, expiresAt: settings.expiresAt.getTime() }
        : settings;
    await this.run({ type: 'create', settings: normalized as StreamSettings });
  }

  /**
   * Closes the stream, after the pending writes of this store's appenders and producers. Later appends fail, and
   * readers stop with `Done` once they have drained it. Closing a closed stream changes nothing.
   * @param options With `error`, readers fail with `STREAM_ABORTED` instead. Default: none.
   * @throws The error of an appender of this store whose write failed. The stream is then closed with that error.
   */
  async close(options: CloseOptions = {}): Promise<void> {
    checkOptions('close', options, { error: ['an Error or a string', () => true] });
    const reason = options.error == null ? undefined : getErrorMessage(options.error);
    await this.intake.submit([], () => this.intake.driver.closeStream(this.name, reason));
  }

  /**
   * Deletes old records.
   * @param before The lowest offset to retain.
   * @throws `STREAM_NOT_FOUND`, `STREAM_PINNED`, or `RANGE_UNAVAILABLE` if `before` is beyond the head.
   */
  async truncate(before: number): Promise<void> {
    await this.run({ type: 'truncate', before });
  }

  /**
   * Deletes the stream, if it exists.
   * @param options `force` deletes a pinned stream. Default: false.
   * @throws `STREAM_PINNED`
   */
  async delete(options: { readonly force?: boolean | undefined } = {}): Promise<void> {
    checkOptions('delete', options, { force: booleanValidator });
    await this.run({ type: 'delete', ...options });
  }

  /**
   * Retains records for a consumer, or moves its pin.
   * @param consumer The name of the pin.
   * @param offset The lowest offset to retain.
   * @param options `lease` is the pin's lifetime in milliseconds. Default: until `unpin`.
   * @throws `RANGE_UNAVAILABLE`, or `LIMIT_EXCEEDED` above `maxPins`.
   */
  async pin(
    consumer: string,
    offset: number,
    options: { readonly lease?: number | undefined } = {},
  ): Promise<void> {
    checkOptions('pin', options, { lease: durationValidator });
    await this.run({ type: 'pin', consumer, offset, ...options });
  }

  /**
   * Removes a pin, if it exists.
   * @param consumer The name of the pin.
   */
  async unpin(consumer: string): Promise<void> {
    await this.run({ type: 'unpin', consumer });
  }

  /**
   * Returns the stream's offsets, size, settings, pins and producers.
   * @throws `STREAM_NOT_FOUND`
   */
  describe(): Promise<StreamInfo> {
    return this.run({ type: 'describe' });
  }

  /** Runs a command after the appends that an asynchronous schema is still validating. */
  private run<C extends Command>(command: C): Promise<Results[C['type']]> {
    return this.intake.submit([], () => this.intake.driver.run(this.name, command));
  }
}
