import { andThen, type MaybePromise } from '../../core/maybe-promise.ts';
import type { Chunk, ReadChunk } from './input.ts';
import { allocateArray } from './slab.ts';

/** Spare capacity after the last byte, since scanners read 32-byte blocks and write a sentinel at the end. */
const PADDING_BYTES = 40;
/** An incomplete record of this size is rescanned only after it has grown by a fixed fraction. */
const LONG_RECORD_BYTES = 2 ** 18;
const EMPTY_BYTES = /* @__PURE__ */ new Uint8Array(PADDING_BYTES);
const EMPTY_VIEW = /* @__PURE__ */ new DataView(EMPTY_BYTES.buffer);

/** A generator that yields a buffer to have it filled, so that one parser serves both sync and async input. */
export type Coroutine<Result> = Generator<ReadBuffer, Result, void>;

/** The bytes that have been read but not yet consumed: `bytes[start, end)`. */
export class ReadBuffer {
  bytes: Uint8Array = EMPTY_BYTES;
  view: DataView = EMPTY_VIEW;
  start = 0;
  end = 0;
  /** True once the last chunk of the input has been appended. */
  ended = false;
  /** The encoding of the input. The buffer always holds UTF-8. */
  encoding = 'utf-8';
  /** True if the input is a followed file whose bytes have all been appended. */
  isCaughtUp = false;
  /** See `ByteInput.isSheet`. */
  isSheet = false;
  readonly file: string | undefined;
  #readTail: Chunk['readTail'];
  #receivedBytes = 0;
  #inputProgress: number | undefined;
  readonly #read: ReadChunk;

  constructor(file: string | undefined, read: ReadChunk) {
    this.file = file;
    this.#read = read;
  }

  /** The fraction of the input that is consumed. */
  get progress(): number | undefined {
    if (this.#inputProgress === undefined) return undefined;
    return this.#inputProgress * (1 - (this.end - this.start) / (this.#receivedBytes || 1));
  }

  /** True if bytes have arrived but the total size is unknown, so that the input may go idle without ending. */
  get isOpenEnded(): boolean {
    return this.#receivedBytes > 0 && this.#inputProgress === undefined;
  }

  fill(): void | Promise<void> {
    return andThen(this.#read(), (chunk) => this.#append(chunk));
  }

  /** Waits for more bytes. With `isGeometric` it waits for 1/16 more, which bounds rescans over tiny chunks. */
  *waitForBytes(isGeometric = this.end - this.start > LONG_RECORD_BYTES): Coroutine<void> {
    const length = this.end - this.start;
    const threshold = isGeometric ? length + (length >> 4) : length;
    while (!this.ended && this.end - this.start <= (this.isCaughtUp ? length : threshold)) yield this;
  }

  /** Waits for the first bytes, and returns the length of the byte order mark. */
  *waitForBom(): Coroutine<number> {
    while (!this.ended && !this.isCaughtUp && this.end < 3) yield this;
    const { bytes } = this;
    return this.end >= 3 && bytes[0] === 0xef && bytes[1] === 0xbb && bytes[2] === 0xbf ? 3 : 0;
  }

  /** Returns an unfilled buffer for the end of the input, or undefined if the input has no random access. */
  openTail(minPosition: number, maxBytes: number): ReadBuffer | undefined {
    const readTail = this.#readTail;
    const read = (): MaybePromise<Chunk> =>
      andThen(readTail!(minPosition, maxBytes), (bytes) => ({ bytes, last: true }));
    return readTail && new ReadBuffer(this.file, read);
  }

  #append({ bytes: chunk, last, progress, encoding, readTail, caughtUp = false }: Chunk): void {
    const length = this.end - this.start;
    const capacity = length + chunk.length + PADDING_BYTES;
    if (capacity > this.bytes.length) {
      const larger = allocateArray<Uint8Array>(Uint8Array, last ? capacity : capacity + (capacity >> 1));
      if (length > 0) larger.set(this.bytes.subarray(this.start, this.end));
      this.bytes = larger;
      this.view = new DataView(larger.buffer, larger.byteOffset, larger.length);
    } else if (this.start > 0) this.bytes.copyWithin(0, this.start, this.end);
    this.bytes.set(chunk, length);
    this.start = 0;
    this.end = length + chunk.length;
    this.ended = last;
    this.encoding = encoding ?? this.encoding;
    this.#readTail = readTail;
    this.isCaughtUp = caughtUp;
    this.#receivedBytes += chunk.length;
    this.#inputProgress = progress ?? this.#inputProgress;
  }
}
