import { assertValid, checkBlockSize, reportMissingPeer } from './errors.ts';

/** Decompresses `bytes`, whose decompressed size is `byteLength`. The output never exceeds that size. */
export type Decompress<Result = Uint8Array> = (bytes: Uint8Array, byteLength: number) => Result;

/** Undefined in browsers. It is not imported, so that bundlers never see it. */
export const nodeZlib = globalThis.process?.getBuiltinModule?.('node:zlib') as
  typeof import('node:zlib') | undefined;

export function checkLength(bytes: Uint8Array, byteLength: number): Uint8Array {
  assertValid(
    bytes.length === byteLength,
    `a block decompresses to ${bytes.length} bytes instead of ${byteLength}`,
  );
  return bytes;
}

/** With one output chunk of the final size, zlib does not concatenate. The result is aligned for any typed array. */
export function createNodeDecompressor(
  method: 'zstdDecompressSync' | 'gunzipSync' | 'brotliDecompressSync',
): Decompress {
  return (bytes, byteLength) => {
    const output = nodeZlib![method](bytes, {
      maxOutputLength: byteLength || 1,
      chunkSize: Math.max(byteLength + 1, 64),
    });
    return output.byteOffset % 8 === 0 ? output : new Uint8Array(output);
  };
}

export async function loadZstd(): Promise<Decompress> {
  if (nodeZlib) return createNodeDecompressor('zstdDecompressSync');
  const { decompress } = await import('fzstd').catch(reportMissingPeer('In a browser, zstd', 'fzstd'));
  return (bytes, byteLength) => decompress(bytes, new Uint8Array(byteLength));
}

/** Parquet stores LZ4 blocks, and Arrow stores LZ4 frames. */
export async function loadLz4(container: 'block' | 'frame'): Promise<Decompress> {
  const { default: lz4 } = await import('lz4js').catch(reportMissingPeer('LZ4', 'lz4js'));
  return (bytes, byteLength) => {
    const output = new Uint8Array(byteLength);
    const length =
      container === 'frame'
        ? lz4.decompressFrame(bytes, output)
        : lz4.decompressBlock(bytes, output, 0, bytes.length, 0);
    assertValid(length === byteLength, 'an LZ4 block has the wrong length');
    return output;
  };
}

export async function decompressGzipStream(bytes: Uint8Array, byteLength: number): Promise<Uint8Array> {
  checkBlockSize('a gzip block', byteLength);
  const output = new Uint8Array(byteLength);
  let position = 0;
  const stream = new Blob([bytes as Uint8Array<ArrayBuffer>])
    .stream()
    .pipeThrough(new DecompressionStream('gzip'));
  // `set` throws if the output is longer than `byteLength`.
  await stream.pipeTo(
    new WritableStream({ write: (chunk) => output.set(chunk, (position += chunk.length) - chunk.length) }),
  );
  return output.subarray(0, position);
}
