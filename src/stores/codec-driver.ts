import { lastValueFrom, noop, reduce, type Observable } from 'rxjs';
import type { PauseSignal } from '../core/backpressure.ts';
import { canonicalJson } from '../core/canonical.ts';
import { getErrorMessage, formatValue, TideError } from '../core/errors.ts';
import { andThen, type MaybePromise } from '../core/maybe-promise.ts';
import { SerialQueue } from '../core/serial-queue.ts';
import { getBodies, joinBodies, parseBodies, SEPARATOR, type Batch } from './batch.ts';
import type { AppendCommand, AppendResult, Command, Driver, Range, ReadResponse, Results } from './driver.ts';
import { readMapped } from './map-responses.ts';
import { getInnerNamespace } from './names.ts';
import { createStreamError } from './state-machine/context.ts';
import type { Codec, ListOptions, StreamList } from './types.ts';

/** An encoded body is stored as this prefix, its bytes in base64, and the suffix. The key has the format's version. */
const PREFIX = '{"$codec1":"';
const SUFFIX = '"}';

const encoder = /* @__PURE__ */ new TextEncoder();
const decoder = /* @__PURE__ */ new TextDecoder('utf-8', { fatal: true });

/** Like `Promise.all` of `items.map`, but synchronous if every result is. */
function mapAll<Item, Result>(
  items: readonly Item[],
  mapItem: (item: Item, index: number) => MaybePromise<Result>,
): MaybePromise<Result[]> {
  const results = items.map(mapItem);
  return results.some((result) => result instanceof Promise) ? Promise.all(results) : (results as Result[]);
}

/** Encodes the bodies that are written to `inner`, and decodes those that are read from it. */
export class CodecDriver implements Driver {
  private readonly inner: Driver;
  private readonly codec: Codec;
  private readonly path: string;
  /** Keeps commands in call order while they are encoded concurrently. Shared by all namespaces. */
  private readonly queue: SerialQueue;

  constructor(inner: Driver, codec: Codec, path = '', queue = new SerialQueue()) {
    this.inner = inner;
    this.codec = codec;
    this.path = path;
    this.queue = queue;
  }

  async run<C extends Command>(name: string, command: C): Promise<Results[C['type']]> {
    const encoded = this.encodeCommand(name, command);
    if (encoded instanceof Promise) encoded.catch(noop);
    // The result is wrapped so that the next command waits only for this encoding, not for the commit.
    const sent = this.queue.run(() =>
      andThen(encoded, (each) => ({ result: this.inner.run(name, each as C) })),
    );
    const result = await (await sent).result;
    if (command.type === 'append' && command.producer && !command.looseDedup)
      await this.checkDuplicate(name, command, result as AppendResult);
    return result;
  }

  read(name: string, range: Range, paused?: PauseSignal): Observable<ReadResponse> {
    return readMapped(this.inner, name, range, paused, (response) =>
      andThen(
        mapAll(response.batches, (batch) => this.decodeBatch(name, batch)),
        (batches) => ({ ...response, batches }),
      ),
    );
  }

  list(options: ListOptions): Promise<StreamList> {
    return this.inner.list(options);
  }

  namespace(name: string): Driver {
    return new CodecDriver(
      this.inner.namespace(name),
      this.codec,
      getInnerNamespace(this.path, name),
      this.queue,
    );
  }

  withTransaction(transaction: object): Driver | undefined {
    const inner = this.inner.withTransaction?.(transaction);
    return inner && new CodecDriver(inner, this.codec, this.path, this.queue);
  }

  async close(): Promise<void> {
    await this.queue.run(noop);
    return this.inner.close();
  }

  private encodeCommand(name: string, command: Command): MaybePromise<Command> {
    if (!('bodies' in command) || !command.bodies) return command;
    const encodeBody = (body: string, index: number): MaybePromise<string> =>
      this.callCodec(name, `encode bodies[${index}]`, () =>
        andThen(
          this.codec.encode(encoder.encode(body), { namespace: this.path }),
          (bytes) => PREFIX + bytes.toBase64() + SUFFIX,
        ),
      );
    const isProducerAppend = command.type === 'append' && command.producer !== undefined;
    return andThen(mapAll(command.bodies, encodeBody), (bodies) => ({
      ...command,
      bodies,
      ...(isProducerAppend && { isEncoded: true }),
    }));
  }

  /** A body that was appended before the store had a codec is read as it is. */
  private decodeBatch(name: string, batch: Batch): MaybePromise<Batch> {
    const decodeBody = (body: string, index: number): MaybePromise<string> =>
      body.startsWith(PREFIX)
        ? this.callCodec(name, `decode the body at offset ${batch.first + index}`, () => {
            const encoded = Uint8Array.fromBase64(body.slice(PREFIX.length, -SUFFIX.length));
            return andThen(this.codec.decode(encoded, { namespace: this.path }), (bytes) =>
              decoder.decode(bytes),
            );
          })
        : body;
    return andThen(mapAll(batch.text.split(SEPARATOR), decodeBody), (bodies) => ({
      ...batch,
      ...joinBodies(bodies),
    }));
  }

  private callCodec(name: string, action: string, call: () => MaybePromise<string>): MaybePromise<string> {
    const rejectWith = (cause: unknown): Promise<never> => {
      const message = `The codec failed to ${action} of stream ${formatValue(name)}: ${getErrorMessage(cause)}`;
      return Promise.reject(new TideError('CODEC_FAILED', message, { stream: name }, { cause }));
    };
    try {
      const result = call();
      return result instanceof Promise ? result.catch(rejectWith) : result;
    } catch (cause) {
      return rejectWith(cause);
    }
  }

  /**
   * The store cannot compare a resend with the original, because a codec may be randomized, and a stored hash of the
   * plaintext would reveal short bodies. So the original is read back and compared here, if it is still retained.
   */
  private async checkDuplicate(
    name: string,
    { bodies, kind = 'data', producer }: AppendCommand,
    result: AppendResult,
  ): Promise<void> {
    if (!result.duplicate) return;
    const stored = this.read(name, { after: result.firstOffset - 1, through: result.lastOffset });
    const batches = await lastValueFrom(
      stored.pipe(reduce((all: Batch[], response) => all.concat(response.batches), [])),
    ).catch((error: unknown) => {
      if ((error as TideError).code !== 'RANGE_UNAVAILABLE') throw error;
    });
    if (!batches) return;
    const hasSameBodies = canonicalJson(getBodies(batches)) === canonicalJson(parseBodies(bodies.join()));
    if (hasSameBodies && batches.every((batch) => batch.kind === kind)) return;
    const { id: producerId, sequence } = producer!;
    const description = `got sequence ${sequence} of producer ${formatValue(producerId)} again with different content. A restarted producer needs a higher attempt.`;
    const details = { producerId, expected: sequence + 1, received: sequence, newAttempt: false };
    throw createStreamError(name, 'SEQUENCE_CONFLICT', description, details);
  }
}
