import { createHash } from 'node:crypto';
import { constants, fstatSync, type Stats } from 'node:fs';
import { open, type FileHandle } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { crc32 } from 'node:zlib';
import { defer, finalize, from, type Observable, type Subscription } from 'rxjs';
import { TideError } from '../../core/errors.ts';
import { findLastLineEnd, isLineBreak, readPrefixSample, readRangeSync } from '../../core/node/file-bytes.ts';
import { getFingerprint, isSameFingerprint, type Fingerprint } from '../../core/node/fingerprint.ts';
import { updateHash } from '../../core/node/hash-file.ts';
import { isMissing } from '../../core/node/system-errors.ts';
import { CHUNK_BYTES, createReadError, createSourceChangedError } from '../bytes/input.ts';
import type { ByteInput, Chunk, Digest, RangeReader, ReadChunk } from '../bytes/input.ts';

/** File timestamps are coarse. A write is certain to change them only if they are at least this old. */
const TIMESTAMP_GRANULARITY_MS = 2000;
/** An append updates the timestamps just before the size. */
const APPEND_DELAY_MS = 20;

/** The content that a read or a digest covers: the first `end` bytes of a file that may since have grown. */
interface Snapshot {
  readonly fingerprint: Fingerprint;
  readonly end: number;
  /** The SHA-256 of the content, if a digest took the snapshot. */
  readonly hash?: string;
}

interface OpenFile {
  readonly handle: FileHandle;
  readonly stats: Stats;
}

export function createFileError(path: string, cause: unknown): TideError {
  if (!isMissing(cause)) return createReadError(path, cause);
  return new TideError('FILE_NOT_FOUND', `There is no file at ${path}.`, { file: path }, { cause });
}

export function createDirectoryError(path: string): TideError {
  return createReadError(path, 'it is a directory, not a file');
}

async function openFile(path: string, subscription: Subscription): Promise<OpenFile> {
  const handle = await open(path);
  // Closing a read-only file cannot lose data.
  subscription.add(() => void handle.close().catch(() => {}));
  const stats = await handle.stat();
  if (stats.isDirectory()) throw createDirectoryError(path);
  return { handle, stats };
}

/** Returns whether the file has grown since `fingerprint`. Throws if it has changed in any other way. */
export async function checkAppendOnly(
  { fd }: FileHandle,
  fingerprint: Fingerprint,
  path: string,
  when = 'while it was read',
): Promise<boolean> {
  let stats = fstatSync(fd);
  if (isSameFingerprint(stats, fingerprint)) return false;
  if (stats.size === fingerprint.size) stats = await sleep(APPEND_DELAY_MS).then(() => fstatSync(fd));
  if (stats.ino !== fingerprint.ino || stats.size <= fingerprint.size)
    throw createSourceChangedError(path, when);
  return true;
}

/** For a file that has grown beyond `end`: returns `end`, or the start of the line that was half written there. */
function excludePartialLine({ fd }: FileHandle, end: number): number {
  return end === 0 || readRangeSync(fd, end - 1, end + 1).some(isLineBreak)
    ? end
    : (findLastLineEnd(fd, end) ?? 0);
}

async function computeHash({ fd }: FileHandle, end: number, signal?: AbortSignal): Promise<string> {
  return (await updateHash(createHash('sha256'), fd, 0, end, signal)).digest('hex');
}

export function createTailReader({ fd }: FileHandle, end: number): Chunk['readTail'] {
  return (minPosition, maxBytes) =>
    readRangeSync(fd, Math.min(Math.max(minPosition, end - maxBytes), end), end);
}

/** A pipe has no size and its timestamps change on every write. Files under /proc report a size of 0. */
function createSequentialReader(handle: FileHandle): ReadChunk {
  const buffer = Buffer.allocUnsafe(CHUNK_BYTES);
  return async () => {
    const { bytesRead } = await handle.read(buffer, 0, buffer.length, null);
    return { bytes: buffer.subarray(0, bytesRead), last: bytesRead === 0 };
  };
}

/**
 * Reads a snapshot. If the file has grown by the end, the snapshot is read again, and its checksum must be the same.
 * @param onEnd Receives the final end of the snapshot, before the last chunk is returned.
 */
function createSnapshotReader(
  handle: FileHandle,
  snapshot: Snapshot,
  path: string,
  onEnd: (end: number) => void,
): ReadChunk {
  const { fingerprint, end, hash } = snapshot;
  const buffer = Buffer.allocUnsafe(Math.min(end, CHUNK_BYTES));
  const sample = end > CHUNK_BYTES ? readPrefixSample(handle.fd, end) : undefined;
  const readTail = createTailReader(handle, end);
  let [position, checksum] = [0, 0];

  async function isUnchanged(): Promise<boolean> {
    if (hash !== undefined) return (await computeHash(handle, end)) === hash;
    let actual = 0;
    await updateHash({ update: (bytes) => (actual = crc32(bytes, actual)) }, handle.fd, 0, end);
    return actual === checksum;
  }

  return async () => {
    // The last chunk is a full one, so that it contains a half-written line.
    const length = (end - position) % CHUNK_BYTES || Math.min(end - position, CHUNK_BYTES);
    const { bytesRead } = await handle.read(buffer, 0, length, position);
    let bytes = buffer.subarray(0, bytesRead);
    const last = (position += bytesRead) === end || bytesRead === 0;
    if (hash === undefined) checksum = crc32(bytes, checksum);
    const hasGrown = await checkAppendOnly(handle, fingerprint, path);
    let isValid = !hasGrown || sample?.equals(readPrefixSample(handle.fd, end)) !== false;
    const finalEnd = hasGrown && last ? excludePartialLine(handle, end) : end;
    if (hasGrown && last) {
      // A digest covers a half-written line if the file did not grow while it was hashed.
      isValid &&=
        (finalEnd === end || (hash === undefined && end - finalEnd <= bytesRead)) && (await isUnchanged());
      bytes = bytes.subarray(0, bytesRead - (end - finalEnd));
    }
    if (!isValid) throw createSourceChangedError(path, 'while it was read');
    if (last) onEnd(finalEnd);
    return { bytes, last, progress: position / end || 1, readTail };
  };
}

/** Creates the input of a file. A read covers the size that the file had at its start, and tolerates appends. */
export function createFileInput(path: string): ByteInput {
  /** The reads of one subscription, and the passes of one request, cover the same bytes. */
  const snapshots = new WeakMap<object, Snapshot>();
  let cachedDigest: Digest | undefined;
  const throwFileError = (error: unknown): never => {
    throw createFileError(path, error);
  };
  const parseVersion = (version: string | undefined): Snapshot | undefined =>
    version ? (JSON.parse(version) as Snapshot) : undefined;

  async function openReader(
    subscription: Subscription,
    version: string | undefined,
    passToken: object,
  ): Promise<ReadChunk> {
    const { handle, stats } = await openFile(path, subscription);
    const earlier = parseVersion(version) ?? snapshots.get(passToken);
    if (!earlier && (!stats.isFile() || stats.size === 0)) return createSequentialReader(handle);
    if (earlier) await checkAppendOnly(handle, earlier.fingerprint, path, 'since it was first read');
    const snapshot = earlier ?? { fingerprint: getFingerprint(stats), end: stats.size };
    snapshots.set(passToken, snapshot);
    return createSnapshotReader(handle, snapshot, path, (end) =>
      snapshots.set(passToken, { ...snapshot, end }),
    );
  }

  function openChunks(
    subscription: Subscription,
    version?: string,
    passToken: object = subscription,
  ): ReadChunk {
    let read: ReadChunk | undefined;
    const readChunk = async () => (read ??= await openReader(subscription, version, passToken))();
    return () => readChunk().catch(throwFileError);
  }

  /** A file with a footer or an index cannot be appended to, so any change is an error. */
  async function openRanges(subscription: Subscription, version?: string): Promise<RangeReader> {
    const { handle, stats } = await openFile(path, subscription).catch(throwFileError);
    const fingerprint = parseVersion(version)?.fingerprint ?? stats;
    async function read(start: number, end: number): Promise<Uint8Array> {
      const bytes = Buffer.allocUnsafeSlow(end - start);
      const { bytesRead } = await handle.read(bytes, 0, bytes.length, start).catch(throwFileError);
      if (bytesRead < bytes.length || !isSameFingerprint(fstatSync(handle.fd), fingerprint))
        throw createSourceChangedError(path, 'while it was read');
      return new Uint8Array(bytes.buffer);
    }
    return { size: stats.size, read };
  }

  async function computeDigest(signal: AbortSignal): Promise<Digest> {
    await using handle = await open(path, constants.O_RDONLY | constants.O_NONBLOCK);
    const stats = await handle.stat();
    if (!stats.isFile()) throw createReadError(path, 'it is not a regular file');
    const fingerprint = getFingerprint(stats);
    if (isSameFingerprint(parseVersion(cachedDigest?.version)?.fingerprint, fingerprint))
      return cachedDigest!;
    const isStable = Date.now() - stats.ctimeMs > TIMESTAMP_GRANULARITY_MS;
    let hash = await computeHash(handle, stats.size, signal);
    const end = (await checkAppendOnly(handle, fingerprint, path))
      ? excludePartialLine(handle, stats.size)
      : stats.size;
    if (end < stats.size) hash = await computeHash(handle, end, signal);
    const digest = { hash, version: JSON.stringify({ fingerprint, end, hash } satisfies Snapshot) };
    if (isStable) cachedDigest = digest;
    return digest;
  }

  const digest = (): Observable<Digest> =>
    defer(() => {
      const controller = new AbortController();
      return from(computeDigest(controller.signal).catch(throwFileError)).pipe(
        finalize(() => controller.abort()),
      );
    });

  return { name: path, replayable: true, open: openChunks, openRanges, digest };
}
