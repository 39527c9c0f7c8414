import { noop } from 'rxjs';
import { TideError } from '../core/errors.ts';
import type { MaybePromise } from '../core/maybe-promise.ts';
import { checkOptions, countValidator } from '../core/options.ts';
import type { AppendValidator } from './append-validator.ts';
import { getActiveScope, type Destination } from './call-scope.ts';
import { identifierValidator } from './checks.ts';
import type { Payload } from './driver.ts';
import { checkEncodable, checkSizes } from './limits.ts';
import { checkBodies, type BodySchema } from './schema.ts';
import { createStreamError } from './state-machine/context.ts';
import { WriteBuffer } from './write-buffer.ts';

/** The options of `Stream.appender` and `Producer.appender`. */
export interface AppenderOptions {
  /** The `kind` of the records. Default: `'data'`. */
  readonly kind?: string | undefined;
  /** `append` throws `APPENDER_FULL` while more bytes than this are buffered. Default: 64 MiB. */
  readonly maxBuffered?: number | undefined;
}

/** Accepts records one at a time without waiting, and writes them in batches, in order. */
export class Appender<T> {
  private readonly destination: Destination;
  private readonly buffer: WriteBuffer;
  private readonly maxBuffered: number;
  private readonly schema: BodySchema<T> | undefined;

  constructor(
    { driver, name, schema }: AppendValidator<T>,
    write: (payload: Payload) => MaybePromise<unknown>,
    options: AppenderOptions,
  ) {
    checkOptions('appender', options, { kind: identifierValidator, maxBuffered: countValidator });
    const { kind, maxBuffered = 64 * 1024 * 1024 } = options;
    this.schema = schema;
    this.maxBuffered = maxBuffered;
    this.destination = { driver, name, kind };
    this.buffer = new WriteBuffer(
      (bodies) => write({ bodies, kind }),
      (bodyCount) => driver.getMaxBatchBytes(bodyCount),
      (written) => driver.trackWrite(name, written),
    );
    this.buffer.errors.subscribe(() => driver.trackFailure(name, this.buffer.failure!));
  }

  /** @internal As for `Store`, it keeps Vue from wrapping the internal state in proxies. */
  get [Symbol.toStringTag](): string {
    return 'Appender';
  }

  /**
   * Buffers one record.
   * @param body A JSON value.
   * @throws `NOT_SERIALIZABLE`, `INVALID_BODY` or `RECORD_TOO_LARGE` for the body, `ASYNC_FUNCTION` for an asynchronous
   * schema, `APPENDER_FULL` above `maxBuffered`, and the error of an earlier failed write.
   */
  append(body: T): void {
    const { destination, schema, maxBuffered } = this;
    const { driver, name } = destination;
    const buffer = getActiveScope()?.getBuffer(destination, this.buffer) ?? this.buffer;
    buffer.throwIfFailed();
    if (buffer.byteCount > maxBuffered) {
      const description = `has an appender with more than maxBuffered (${maxBuffered}) bytes buffered. Await flush() periodically.`;
      throw createStreamError(name, 'APPENDER_FULL', description, { maxBuffered });
    }
    checkEncodable(name, [body], driver.limits);
    const pendingValidation = schema && checkBodies(name, schema, [body]);
    if (pendingValidation) {
      pendingValidation.catch(noop);
      const message = 'An appender cannot wait for an asynchronous schema. Use append(bodies) instead.';
      throw new TideError('ASYNC_FUNCTION', message);
    }
    const json = JSON.stringify(body);
    checkSizes(name, [json], driver.limits);
    buffer.add(json);
  }

  /** Resolves once every record appended so far is stored. Rejects if any write has failed. */
  flush(): Promise<void> {
    return this.buffer.flush();
  }
}
