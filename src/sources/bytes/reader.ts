import { asyncScheduler, map, type Observable, type Subscription } from 'rxjs';
import type { MaybePromise } from '../../core/maybe-promise.ts';
import { countValidator, offsetValidator, type Validators } from '../../core/options.ts';
import type { Mutable, Page } from '../../core/page.ts';
import type { OpenOptions } from '../../core/source.ts';
import { defineSource, type ReadContext, type SourceBatch } from '../define-source.ts';
import { decodeChunks, isEncoding } from './encoding.ts';
import { decompressNamedGzip } from './gzip.ts';
import type { ByteInput, Digest } from './input.ts';
import { ReadBuffer } from './read-buffer.ts';

/** The options that every reader takes. */
export interface ReaderOptions {
  /** Start after this offset. The first record has offset 0. Default: -1. */
  readonly after?: number | undefined;
  /** Any label of the Encoding Standard. A byte order mark overrides it. Default: `'utf-8'`. */
  readonly encoding?: string | undefined;
  /** A longer record fails the read with `INPUT_TOO_LARGE`. Default: 16 MiB. */
  readonly maxRecordBytes?: number | undefined;
}

export const READER_VALIDATORS: Validators<ReaderOptions> = {
  after: offsetValidator,
  encoding: [`the name of an encoding, such as 'windows-1252' or 'utf-16le'`, isEncoding],
  maxRecordBytes: countValidator,
};

export interface RawOpenOptions extends OpenOptions {
  /** Emit batches with `getBytes` and `preamble`, to copy records verbatim. The bytes are always UTF-8. */
  readonly raw?: boolean | undefined;
  /** Called with the column names of a CSV file, in file order. */
  readonly onHeader?: ((names: readonly string[]) => void) | undefined;
}

/** The state of one read that a parser needs. */
export interface ParserContext
  extends
    Pick<ReadContext, 'after' | 'columns' | 'needsRows' | 'openOptions'>,
    Pick<RawOpenOptions, 'raw' | 'onHeader'> {
  readonly maxRecordBytes: number;
  readonly firstLine?: number | undefined;
  readonly buffer: ReadBuffer;
  /** Opens a second buffer at the start of the input, if the input is replayable. */
  readonly reopen: (() => ReadBuffer) | undefined;
}

/** A parser yields batches, and yields a buffer whenever it needs more bytes in it. */
export type BatchCoroutine = Generator<Mutable<SourceBatch> | ReadBuffer, void, void>;

/** An empty batch follows this many chunks without a record, so that blank input cannot starve timers. */
const MAX_FILLS_PER_BATCH = 8;

const EMPTY_RESULT: IteratorResult<SourceBatch> = { value: {} };

/** An async iterator whose `next` may also return its result synchronously. */
class BatchIterator implements AsyncIterable<SourceBatch> {
  readonly next: () => MaybePromise<IteratorResult<SourceBatch>>;

  constructor(next: BatchIterator['next']) {
    this.next = next;
  }

  [Symbol.asyncIterator](): AsyncIterator<SourceBatch> {
    return this as AsyncIterator<SourceBatch>;
  }
}

/** Runs a parser as an iterator that returns synchronously unless it has to wait for input. */
function runParser(
  parser: BatchCoroutine,
  buffer: ReadBuffer,
  isLive: boolean,
  subscription: Subscription,
): AsyncIterable<SourceBatch> {
  let fillCount = 0;
  let pendingFill: Promise<void> | undefined;

  /** Returns the next batch if `fill` resolves within a tick. Otherwise it reports that the read has caught up. */
  async function nextOrCaughtUp(fill: Promise<void>): Promise<IteratorResult<SourceBatch>> {
    const { promise: hasArrived, resolve, reject } = Promise.withResolvers<boolean>();
    const tick = asyncScheduler.schedule(() => resolve(false));
    subscription.add(tick);
    void fill.then(() => resolve(true), reject).finally(() => tick.unsubscribe());
    if (await hasArrived) return next();
    pendingFill = fill;
    return { value: { caughtUp: true } };
  }

  function next(): MaybePromise<IteratorResult<SourceBatch>> {
    if (subscription.closed) return EMPTY_RESULT;
    if (pendingFill) {
      const result = pendingFill.then(() => EMPTY_RESULT);
      pendingFill = undefined;
      return result;
    }
    while (++fillCount % MAX_FILLS_PER_BATCH !== 0) {
      const { done, value } = parser.next();
      if (done) return { done, value };
      if (!(value instanceof ReadBuffer)) {
        fillCount = 0;
        value.progress = buffer.progress;
        return { value };
      }
      const fill = value.fill();
      if (fill) return isLive || value.isOpenEnded ? nextOrCaughtUp(fill) : fill.then(next);
    }
    return EMPTY_RESULT;
  }
  return new BatchIterator(next);
}

/** Defines a source of the batches that `parse` produces from `input`. `options` must already be validated. */
export function defineReader<Row>(
  format: string,
  input: ByteInput,
  options: ReaderOptions,
  parse: (context: ParserContext) => BatchCoroutine,
): Observable<Page<Row>> {
  const { encoding, maxRecordBytes = 2 ** 24 } = options;
  const { name, digest, replayable, live = false } = input;
  let latestDigest: Digest | undefined;

  function read(context: ReadContext): AsyncIterable<SourceBatch> {
    const { after, columns, needsRows, subscription, contentHash, openOptions } = context;
    const { raw, onHeader }: RawOpenOptions = openOptions;
    const version = contentHash && latestDigest?.version;
    function openBuffer(): ReadBuffer {
      const readStoredChunk = input.open(subscription, version, openOptions.passToken);
      const readChunk = decompressNamedGzip(readStoredChunk, subscription, name);
      const decoded = input.decoded ? readChunk : decodeChunks(readChunk, encoding, name);
      return Object.assign(new ReadBuffer(name, decoded), { isSheet: input.isSheet === true });
    }
    const buffer = openBuffer();
    const reopen = replayable ? openBuffer : undefined;
    const parser = parse({
      after,
      columns,
      needsRows,
      openOptions,
      raw,
      onHeader,
      maxRecordBytes,
      firstLine: input.firstLine,
      buffer,
      reopen,
    });
    return runParser(parser, buffer, live, subscription);
  }

  return defineSource({
    name: format,
    label: name,
    read,
    getContentHash: digest && (() => digest().pipe(map((result) => (latestDigest = result).hash))),
    getPinnedHash: () => latestDigest?.version && latestDigest.hash,
    options: { ...options, maxRecordBytes: undefined },
    after: options.after,
    replayable,
  }) as Observable<Page<Row>>;
}
