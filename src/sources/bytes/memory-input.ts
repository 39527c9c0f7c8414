import { sha256 } from '@noble/hashes/sha2.js';
import { defer, last, map, of, takeWhile, tap, type Observable, type Subscription } from 'rxjs';
import { fromIterator } from '../../core/from-iterator.ts';
import { andThen } from '../../core/maybe-promise.ts';
import { CHUNK_BYTES, createReadError, createSourceChangedError } from './input.ts';
import type { ByteInput, Chunk, Digest, ReadChunk } from './input.ts';
import { allocateArray } from './slab.ts';

const encoder = /* @__PURE__ */ new TextEncoder();

function computeDigest(open: ByteInput['open']): Observable<Digest> {
  return defer(() => {
    const hash = sha256.create();
    return fromIterator((subscription) => {
      const read = open(subscription);
      return { next: (): unknown => andThen(read(), (value) => ({ value })) } as Iterator<Chunk>;
    }).pipe(
      tap(({ bytes }) => hash.update(bytes)),
      takeWhile((chunk) => !chunk.last, true),
      last(),
      map(() => ({ hash: hash.digest().toHex() })),
    );
  });
}

/** Creates an input whose content cannot change, so that it is hashed at most once. */
function createImmutableInput(open: ByteInput['open'], { name, decoded }: Partial<ByteInput>): ByteInput {
  let cachedDigest: Digest | undefined;
  const digest = (): Observable<Digest> =>
    cachedDigest ? of(cachedDigest) : computeDigest(open).pipe(tap((result) => (cachedDigest = result)));
  return { name, decoded, replayable: true, open, digest };
}

export function createStringInput(content: string): ByteInput {
  const readTail: Chunk['readTail'] = (minPosition, maxBytes) =>
    encoder.encode(content.slice(Math.max(minPosition, content.length - maxBytes)));
  function open(): ReadChunk {
    const buffer = allocateArray<Uint8Array>(Uint8Array, Math.min(content.length * 3, CHUNK_BYTES));
    let position = 0;
    return () => {
      // The slice is one code unit longer than can fit, so it never splits a surrogate pair that is written.
      const { read, written } = encoder.encodeInto(
        content.slice(position, position + CHUNK_BYTES + 1),
        buffer,
      );
      position += read;
      const progress = position / content.length || 1;
      return { bytes: buffer.subarray(0, written), last: position === content.length, progress, readTail };
    };
  }
  return createImmutableInput(open, { decoded: true });
}

export function createBytesInput(content: Uint8Array): ByteInput {
  const readTail: Chunk['readTail'] = (minPosition, maxBytes) =>
    content.subarray(Math.max(minPosition, content.length - maxBytes));
  function open(): ReadChunk {
    let position = 0;
    return () => {
      const bytes = content.subarray(position, (position += CHUNK_BYTES));
      return {
        bytes,
        last: position >= content.length,
        progress: Math.min(position / content.length, 1),
        readTail,
      };
    };
  }
  return { replayable: true, open, digest: () => computeDigest(open) };
}

/** A stream's error omits the cause, but `arrayBuffer` reports whether a `File` was modified after selection. */
async function throwBlobError(blob: Blob, name: string | undefined, streamError: unknown): Promise<never> {
  const cause: unknown = await blob
    .slice(0, 1)
    .arrayBuffer()
    .then(
      () => streamError,
      (error: unknown) => error,
    );
  const isModified = cause instanceof Error && cause.name === 'NotReadableError';
  throw isModified ? createSourceChangedError(name, 'after it was selected') : createReadError(name, cause);
}

/** Returns the `length` bytes at `position`, or fewer if the blob ends early. Calls must be sequential. */
type ReadBlobRange = (position: number, length: number) => Promise<Uint8Array>;

/** Streams into one buffer, which is several times cheaper than a slice and a new buffer for each chunk. */
function createBlobReader(blob: Blob, subscription: Subscription): ReadBlobRange {
  let reader: ReadableStreamBYOBReader;
  try {
    reader = blob.stream().getReader({ mode: 'byob' });
  } catch {
    // Not every browser exposes a blob as a byte stream.
    return async (position, length) =>
      new Uint8Array(await blob.slice(position, position + length).arrayBuffer());
  }
  subscription.add(() => void reader.cancel().catch(() => {}));
  let buffer = new ArrayBuffer(Math.min(blob.size, CHUNK_BYTES));
  return async (_position, length) => {
    let byteCount = 0;
    while (byteCount < length) {
      const { done, value } = await reader.read(new Uint8Array(buffer, byteCount, length - byteCount));
      if (done) return new Uint8Array(0);
      buffer = value.buffer;
      byteCount += value.length;
    }
    return new Uint8Array(buffer, 0, byteCount);
  };
}

/** Chunks have a fixed size however the bytes arrive, so that every read produces the same pages. */
export function createBlobInput(blob: Blob): ByteInput {
  const { name, size } = blob as Blob & Partial<File>;
  const readTail: Chunk['readTail'] = (minPosition, maxBytes) =>
    blob
      .slice(Math.max(minPosition, size - maxBytes))
      .arrayBuffer()
      .then(
        (buffer) => new Uint8Array(buffer),
        (error: unknown) => throwBlobError(blob, name, error),
      );
  function open(subscription: Subscription): ReadChunk {
    const read = createBlobReader(blob, subscription);
    let position = 0;
    return async () => {
      const length = Math.min(CHUNK_BYTES, size - position);
      const bytes = await read(position, length).catch((error: unknown) => throwBlobError(blob, name, error));
      if (bytes.length < length) await throwBlobError(blob, name, 'it is shorter than its size');
      position += length;
      return { bytes, last: position === size, progress: position / (size || 1), readTail };
    };
  }
  return createImmutableInput(open, { name });
}
