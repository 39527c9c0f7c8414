import { createHash, hash as hashOnce } from 'node:crypto';
import { closeSync, constants, fstatSync, openSync, read, readSync, type Stats } from 'node:fs';
import { promisify } from 'node:util';

const readAsync = /* @__PURE__ */ promisify(read);

/** Up to this size, a synchronous read costs less than a round trip to the thread pool. */
export const MAX_SYNC_READ_BYTES = 256 * 1024;
const CHUNK_BYTES = 1024 * 1024;
let syncReadBuffer: Buffer | undefined;

export interface HashOptions {
  readonly maxBytes?: number | undefined;
  readonly signal?: AbortSignal | undefined;
  /** Called synchronously with the stats of the opened file. */
  readonly onOpen?: (stats: Stats) => void;
  /** Replaces the full read of a file above `MAX_SYNC_READ_BYTES`. */
  readonly hashLargeFile?: ((file: number, stats: Stats) => Promise<string | undefined>) | undefined;
}

function hashSync(file: number, size: number): string {
  const buffer = (syncReadBuffer ??= Buffer.allocUnsafe(MAX_SYNC_READ_BYTES));
  let filled = 0;
  for (let count = -1; filled < size && count !== 0; filled += count) {
    count = readSync(file, buffer, filled, size - filled, filled);
  }
  return hashOnce('sha256', buffer.subarray(0, filled));
}

/** Adds the bytes `[start, end)` of an open file to `hash`, and returns it. */
export async function updateHash<Hash extends { update(bytes: Uint8Array): unknown }>(
  hash: Hash,
  file: number,
  start: number,
  end: number,
  signal?: AbortSignal,
): Promise<Hash> {
  const bufferBytes = Math.min(CHUNK_BYTES, end - start);
  const buffers = [Buffer.allocUnsafe(bufferBytes), Buffer.allocUnsafe(bufferBytes)];
  const readChunk = (position: number) =>
    readAsync(file, buffers.reverse()[0]!, 0, Math.min(bufferBytes, end - position), position);
  // The next chunk is read while this one is hashed.
  for (let position = start, next = readChunk(start); ;) {
    const { buffer, bytesRead } = await next;
    signal?.throwIfAborted();
    if (bytesRead === 0) return hash;
    position += bytesRead;
    next = readChunk(position);
    hash.update(buffer.subarray(0, bytesRead));
  }
}

/**
 * Returns the SHA-256 of a file in hex, or undefined if it is not a regular file. It covers the size that the file had
 * when it was opened, so it ends even while the file grows.
 */
export async function hashFile(
  path: string,
  { maxBytes = Infinity, signal, onOpen, hashLargeFile }: HashOptions = {},
): Promise<string | undefined> {
  // Opening a named pipe would otherwise wait for its writer.
  const file = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
  try {
    const stats = fstatSync(file);
    if (!stats.isFile()) return undefined;
    onOpen?.(stats);
    const size = Math.min(stats.size, maxBytes);
    if (size <= MAX_SYNC_READ_BYTES) return hashSync(file, size);
    if (hashLargeFile && size === stats.size) return await hashLargeFile(file, stats);
    return (await updateHash(createHash('sha256'), file, 0, size, signal)).digest('hex');
  } finally {
    closeSync(file);
  }
}
