import { pipeline, Readable } from 'node:stream';
import { createGunzip, createZstdDecompress } from 'node:zlib';
import type { Subscription } from 'rxjs';
import { LAST_CHUNK, createReadError, type ByteInput, type ReadChunk } from '../bytes/input.ts';
import { createOneShotInput } from '../bytes/stream-input.ts';
import { isZstdName } from '../formats.ts';

function readNodeStream(stream: Readable, subscription: Subscription, name: string | undefined): ReadChunk {
  subscription.add(() => stream.destroy());
  const chunks: AsyncIterator<Uint8Array | string> = stream[Symbol.asyncIterator]();
  return async () => {
    const { done, value } = await chunks.next().catch((error: unknown) => {
      throw createReadError(name, error);
    });
    return done ? LAST_CHUNK : { bytes: typeof value === 'string' ? Buffer.from(value) : value, last: false };
  };
}

/** Creates an input from a Node.js stream, such as standard input. `openStream` is called when the read starts. */
export function createNodeStreamInput(openStream: () => Readable, name: string | undefined): ByteInput {
  const input = createOneShotInput((subscription) => readNodeStream(openStream(), subscription, name));
  return { ...input, name, live: true };
}

/** Decompresses `input` as it is read. Progress is measured in compressed bytes. */
export function decompressInput(input: ByteInput): ByteInput {
  function open(subscription: Subscription, version?: string, passToken?: object): ReadChunk {
    const read = input.open(subscription, version, passToken);
    const createDecompressor = isZstdName(input.name ?? '') ? createZstdDecompress : createGunzip;
    const decompressor = createDecompressor({ chunkSize: 2 ** 18 });
    let size: number | undefined;
    async function* readCompressed(): AsyncGenerator<Buffer> {
      for (let receivedBytes = 0, isLast = false; !isLast;) {
        const chunk = await read();
        receivedBytes += chunk.bytes.length;
        size = chunk.progress ? receivedBytes / chunk.progress : size;
        isLast = chunk.last;
        yield Buffer.from(chunk.bytes);
      }
    }
    // An error in either stream destroys `decompressor`, and so reaches the reader below.
    pipeline(Readable.from(readCompressed(), { objectMode: false }), decompressor, () => {});
    const readDecompressed = readNodeStream(decompressor, subscription, input.name);
    return async () => ({
      ...(await readDecompressed()),
      progress: size && Math.min(decompressor.bytesWritten / size, 1),
    });
  }
  return { ...input, open, openRanges: undefined };
}
