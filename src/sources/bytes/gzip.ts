import type { Subscription } from 'rxjs';
import type { Chunk, ReadChunk } from './input.ts';
import { readStream } from './stream-input.ts';

/** The first byte of gzip data. It is a control character, which no text starts with. */
const GZIP_FIRST_BYTE = 0x1f;
/** A decompressor inflates all of a write at once, to up to 1,032 times its size. */
const WRITE_BYTES = 2 ** 15;

/** Decompresses `first` and the chunks of `read` that follow it. Progress is measured in compressed bytes. */
function decompressChunks(
  first: Chunk,
  read: ReadChunk,
  subscription: Subscription,
  name: string,
): ReadChunk {
  let [chunk, position, writtenBytes] = [first, 0, 0];
  let size = first.progress && first.bytes.length / first.progress;
  const compressed = new ReadableStream<Uint8Array<ArrayBuffer>>({
    async pull(controller) {
      while (position >= chunk.bytes.length && !chunk.last) {
        [chunk, position] = [await read(), 0];
        size = chunk.progress ? (writtenBytes + chunk.bytes.length) / chunk.progress : size;
      }
      if (position >= chunk.bytes.length) return controller.close();
      // The bytes are copied, since the input reuses its buffer.
      const bytes = new Uint8Array(chunk.bytes.subarray(position, (position += WRITE_BYTES)));
      writtenBytes += bytes.length;
      controller.enqueue(bytes);
    },
  });
  const readDecompressed = readStream(
    compressed.pipeThrough(new DecompressionStream('gzip')),
    subscription,
    name,
  );
  return async () => ({ ...(await readDecompressed()), progress: size && Math.min(writtenBytes / size, 1) });
}

/**
 * Decompresses an input whose name ends in `.gz`, unless it is already text, as it is after `fetch` has decoded a
 * response with `Content-Encoding: gzip`.
 */
export function decompressNamedGzip(
  read: ReadChunk,
  subscription: Subscription,
  name: string | undefined,
): ReadChunk {
  if (name === undefined || !/\.gz$/i.test(name)) return read;
  let readText: ReadChunk | undefined;
  return async () => {
    if (readText) return readText();
    const chunk = await read();
    if (chunk.bytes.length === 0) return chunk;
    readText = chunk.bytes[0] === GZIP_FIRST_BYTE ? decompressChunks(chunk, read, subscription, name) : read;
    return readText === read ? chunk : readText();
  };
}
