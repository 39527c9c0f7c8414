import { createHash, type Hash } from 'node:crypto';
import type { Stats } from 'node:fs';
import { getMonotonicTime } from '../core/clock.ts';
import { readPrefixSample } from '../core/node/file-bytes.ts';
import { isSameFingerprint } from '../core/node/fingerprint.ts';
import { updateHash } from '../core/node/hash-file.ts';

/** The state of a large file when it was hashed. */
export interface ContentVersion {
  readonly stats: Stats;
  /** Versions have the same lineage if the later one is the earlier one with bytes appended. */
  readonly lineage: symbol;
}

interface HashedFile extends ContentVersion {
  readonly hash: Hash;
  readonly sample: Buffer;
  /** When the next append causes a full read, which detects an edit that the sample missed. */
  readonly verifyTime: number;
}

/** A smaller file is always hashed in full, which takes a few milliseconds. */
const MIN_INCREMENTAL_BYTES = 2 ** 22;
/** Verifying an appended file takes at most 1% of the time, and happens at most every 10 s. */
const VERIFY_IDLE_FACTOR = 100;
const MIN_VERIFY_INTERVAL_MS = 10_000;
/** Hashing large files again in full takes at most 10% of the time, after a burst of three. */
const REHASH_IDLE_FACTOR = 10;
const REHASH_BURST = 3;

/** Hashes the large files of one watcher. An append costs its new bytes, and full reads are rate-limited. */
export class ContentHasher {
  readonly #files = new Map<string, HashedFile>();
  readonly #scheduleRecheck: (path: string, delay: number) => void;
  #nextRehashTime = -Infinity;

  constructor(scheduleRecheck: (path: string, delay: number) => void) {
    this.#scheduleRecheck = scheduleRecheck;
  }

  getVersion(path: string): ContentVersion | undefined {
    return this.#files.get(path);
  }

  delete(path: string): void {
    this.#files.delete(path);
  }

  /** Returns the SHA-256 of the open file, or undefined if the rate limit postpones it to a recheck. */
  async hash(
    path: string,
    descriptor: number,
    stats: Stats,
    signal: AbortSignal,
  ): Promise<string | undefined> {
    const previous = this.#files.get(path);
    const startTime = getMonotonicTime();
    const sample = readPrefixSample(descriptor, stats.size);
    const mayBeAppend =
      previous?.stats.ino === stats.ino &&
      stats.size >= previous.stats.size &&
      previous.sample.equals(readPrefixSample(descriptor, previous.stats.size));
    const isRateLimited = previous !== undefined && stats.size >= MIN_INCREMENTAL_BYTES;

    if (isRateLimited) {
      const verifyTime = Math.max(previous.verifyTime, this.#nextRehashTime);
      // A write that does not change the size is an edit.
      const isAppend =
        mayBeAppend && (stats.size > previous.stats.size || isSameFingerprint(stats, previous.stats));
      const delay = (isAppend ? verifyTime : this.#nextRehashTime) - startTime;
      if (delay > 0) {
        this.#scheduleRecheck(path, delay);
        if (!isAppend) return undefined;
        const hash = await updateHash(
          previous.hash.copy(),
          descriptor,
          previous.stats.size,
          stats.size,
          signal,
        );
        this.#files.set(path, { ...previous, stats, hash, sample });
        return hash.copy().digest('hex');
      }
    }

    const prefixEnd = mayBeAppend ? previous.stats.size : 0;
    const hash = await updateHash(createHash('sha256'), descriptor, 0, prefixEnd, signal);
    const isAppend = mayBeAppend && hash.copy().digest().equals(previous.hash.copy().digest());
    await updateHash(hash, descriptor, prefixEnd, stats.size, signal);
    const endTime = getMonotonicTime();
    const duration = endTime - startTime;
    const idleTime = duration * REHASH_IDLE_FACTOR;
    if (isRateLimited)
      this.#nextRehashTime =
        Math.max(this.#nextRehashTime, startTime - (REHASH_BURST - 1) * idleTime) + idleTime;
    const verifyTime = endTime + Math.max(duration * VERIFY_IDLE_FACTOR, MIN_VERIFY_INTERVAL_MS);
    this.#files.set(path, {
      stats,
      lineage: isAppend ? previous.lineage : Symbol(path),
      hash,
      sample,
      verifyTime,
    });
    return hash.copy().digest('hex');
  }
}
