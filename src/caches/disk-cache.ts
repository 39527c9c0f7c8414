import { hash, randomBytes } from 'node:crypto';
import { lstat, mkdir, readdir, readFile, rename, rm, utimes, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { deserialize, serialize } from 'node:v8';
import type { Cache } from '../core/cache.ts';
import { countValidator, checkOptions } from '../core/options.ts';
import { resolvePath } from '../core/node/paths.ts';
import { getSystemErrorCode, ignoreMissing, createWriteError } from '../core/node/system-errors.ts';

/** The options of `diskCache`. */
export interface DiskCacheOptions {
  /** The size limit. Eviction is least recently used. Default: 256 MiB. */
  readonly maxBytes?: number | undefined;
}

/** An entry is this line, the SHA-256 of the rest, and its key and value. Another version is a miss. */
const HEADER = /* @__PURE__ */ Buffer.from('rx-tide cache 1\n');
const BODY_START = 16 + 32;
/** No other file is counted or removed. A partial file left by a crash is evicted like an entry. */
const ENTRY_FILE_NAME = /^[\da-f]{64}\.tide(?:\.[\da-f]{12}\.partial)?$/;
const BLOCK_BYTES = 4096;
/** The fraction of `maxBytes` that a process writes between two evictions, and that an eviction leaves free. */
const HEADROOM = 0.1;

const getDiskUsage = (bytes: number): number => Math.max(1, Math.ceil(bytes / BLOCK_BYTES)) * BLOCK_BYTES;

function encodeEntry(key: string, value: string): Buffer {
  const body = serialize([key, value]);
  return Buffer.concat([HEADER, hash('sha256', body, 'buffer'), body]);
}

function decodeEntry(key: string, entry: Buffer): string | undefined {
  const body = entry.subarray(BODY_START);
  const expected = Buffer.concat([HEADER, hash('sha256', body, 'buffer')]);
  if (!expected.equals(entry.subarray(0, BODY_START))) return undefined;
  const [storedKey, value] = deserialize(body) as [string, string];
  return storedKey === key ? value : undefined;
}

/** Removes the least recently used entries, except `newestPath`, until the total is at most `maxBytes`. */
async function evictEntries(directory: string, maxBytes: number, newestPath: string): Promise<void> {
  const paths = (await readdir(directory))
    .filter((name) => ENTRY_FILE_NAME.test(name))
    .map((name) => join(directory, name));
  const stats = await Promise.all(paths.map((path) => lstat(path).catch(ignoreMissing)));
  const entries = stats.flatMap((entry, index) =>
    entry?.isFile() ? [{ path: paths[index]!, stats: entry }] : [],
  );
  let total = entries.reduce((sum, entry) => sum + getDiskUsage(entry.stats.size), 0);
  for (const entry of entries.sort((left, right) => left.stats.mtimeMs - right.stats.mtimeMs)) {
    if (total <= maxBytes) return;
    if (entry.path === newestPath) continue;
    await rm(entry.path, { force: true });
    total -= getDiskUsage(entry.stats.size);
  }
}

/** Sets the mtime explicitly, because file system timestamps are too coarse to order consecutive accesses. */
async function recordAccess(path: string): Promise<void> {
  const seconds = (performance.timeOrigin + performance.now()) / 1000;
  // A read-only cache still returns hits.
  await utimes(path, seconds, seconds).catch(() => {});
}

/**
 * Caches results and checkpoints in a directory, which several processes may share. Each entry is one checksummed
 * file that is written with an atomic rename, so there are no locks and a corrupt entry is a miss.
 *
 * ```ts
 * await processBuffered(readRows('sales.csv'), request, { cache: diskCache('.cache/results') });
 * ```
 *
 * @param dir A path or a `file:` URL. The directory is created at the first write.
 * @param options The size limit.
 * @returns A cache whose `set` and `delete` reject with `WRITE_FAILED` if the directory is not writable.
 * @throws `INVALID_OPTION` for an invalid argument.
 */
export function diskCache(dir: string | URL, options: DiskCacheOptions = {}): Cache {
  checkOptions('diskCache', options, { maxBytes: countValidator });
  const directory = resolvePath('diskCache', 'dir', dir);
  const { maxBytes = 256 * 1024 * 1024 } = options;
  const getEntryPath = (key: string): string => join(directory, `${hash('sha256', key)}.tide`);
  let bytesSinceEviction = Infinity;

  async function removeEntry(key: string): Promise<void> {
    await rm(getEntryPath(key), { force: true }).catch((cause: unknown) => {
      throw createWriteError(getEntryPath(key), cause);
    });
  }

  return {
    async get(key) {
      const path = getEntryPath(key);
      const value = await readFile(path)
        .then((entry) => decodeEntry(key, entry))
        .catch(() => undefined);
      if (value !== undefined) await recordAccess(path);
      return value;
    },

    async set(key, value) {
      const entry = encodeEntry(key, value);
      if (getDiskUsage(entry.length) > maxBytes * (1 - HEADROOM)) return removeEntry(key);
      const path = getEntryPath(key);
      const partialPath = `${path}.${randomBytes(6).toHex()}.partial`;
      try {
        await mkdir(directory, { recursive: true, mode: 0o700 });
        await writeFile(partialPath, entry, { flag: 'wx', mode: 0o600 });
        await recordAccess(partialPath);
        await rename(partialPath, path);
        bytesSinceEviction += getDiskUsage(entry.length);
        if (bytesSinceEviction <= maxBytes * HEADROOM) return;
        bytesSinceEviction = 0;
        await evictEntries(directory, maxBytes * (1 - HEADROOM), path);
      } catch (cause) {
        await rm(partialPath, { force: true }).catch(() => {});
        // Another process may evict the partial file or clear the directory. A cache may drop any entry.
        if (getSystemErrorCode(cause) !== 'ENOENT') throw createWriteError(path, cause);
      }
    },

    delete: removeEntry,
  };
}
