import { getMonotonicTime } from '../../core/clock.ts';
import { andThen, type MaybePromise } from '../../core/maybe-promise.ts';
import { getRetryDelay, sleep } from '../../core/retry.ts';
import { createId } from '../names.ts';
import { getDueTime, type BatchRange } from '../state-machine/state.ts';
import { Transaction } from '../state-machine/transaction.ts';
import type { LoadRequest, StreamChange, StreamStorage } from './backend.ts';
import { Snapshot } from './snapshot.ts';
import type { StoreClock } from './store-clock.ts';

const MAX_CACHED_SNAPSHOTS = 10_000;
/** A cached snapshot is reloaded after this time, which resynchronizes the clock of a store that only writes. */
const MAX_SNAPSHOT_AGE_MS = 10_000;
/** Conflicts up to this count are retried without a delay. */
const IMMEDIATE_RETRY_COUNT = 2;
/** After this many conflicts, a write takes the stream's lock if the backend has one. */
const LOCK_CONFLICT_COUNT = 8;
const CONFLICT_BACKOFF = { initialDelay: 2, maxDelay: 8 };

/**
 * Runs transactions on a backend with optimistic concurrency control. It loads what a callback needs by running it
 * again after each miss, and it is synchronous whenever the backend is.
 */
export class TransactionRunner {
  /** The snapshot after each stream's last commit. The next commit usually succeeds on it, in one round trip. */
  private readonly cachedSnapshots: Map<string, Snapshot> | undefined;
  private readonly writerId = createId();
  private commitCount = 0;
  private readonly storage: StreamStorage;
  private readonly clock: StoreClock;

  constructor(
    storage: StreamStorage,
    clock: StoreClock,
    { cachesSnapshots }: { readonly cachesSnapshots: boolean },
  ) {
    this.storage = storage;
    this.clock = clock;
    this.cachedSnapshots = cachesSnapshots ? new Map() : undefined;
  }

  /** Runs `callback` on the current snapshot, and discards its changes. `prefetch` names batches that it will read. */
  read<Result>(
    key: string,
    callback: (transaction: Transaction) => Result,
    prefetch?: BatchRange,
    isActive?: () => boolean,
  ): MaybePromise<Result> {
    const attempt = (snapshot: Snapshot): MaybePromise<Result> => {
      try {
        return callback(new Transaction(snapshot));
      } catch (error) {
        if (!snapshot.hasMiss) throw error;
      }
      return andThen(this.load(key, snapshot.getReloadRequest(isActive), snapshot), attempt);
    };
    return andThen(this.load(key, { entries: [], batches: prefetch, isActive }), attempt);
  }

  /** Commits the changes of `callback`, and returns its transaction. After a conflict, it runs `callback` again. */
  write(key: string, callback: (transaction: Transaction) => void): MaybePromise<Transaction> {
    const cached = this.cachedSnapshots?.get(key);
    this.cachedSnapshots?.delete(key);
    let conflictCount = 0;
    const reload = (snapshot?: Snapshot): MaybePromise<Transaction> =>
      andThen(
        this.load(key, snapshot?.getReloadRequest() ?? { entries: [], batches: undefined }, snapshot),
        attempt,
      );
    const attempt = (snapshot: Snapshot): MaybePromise<Transaction> => {
      const transaction = new Transaction(snapshot);
      try {
        callback(transaction);
      } catch (error) {
        if (!snapshot.hasMiss) throw error;
      }
      // Without a commit to verify its version, a cached snapshot may be stale.
      if (snapshot.hasMiss || (snapshot === cached && !transaction.changed)) return reload(snapshot);
      if (!transaction.changed) return transaction;
      const change = this.createChange(snapshot, transaction);
      return andThen(this.storage.commit(key, change), (isCommitted) => {
        if (isCommitted) {
          if (change.state) this.cacheSnapshot(key, snapshot.applyChange(change));
          return transaction;
        }
        if (++conflictCount <= IMMEDIATE_RETRY_COUNT) return reload(snapshot);
        if (conflictCount === LOCK_CONFLICT_COUNT && this.storage.withLock) {
          return this.storage.withLock(key, (storage) =>
            new TransactionRunner(storage, this.clock, { cachesSnapshots: false }).write(key, callback),
          );
        }
        const delay = getRetryDelay(conflictCount - IMMEDIATE_RETRY_COUNT, undefined, CONFLICT_BACKOFF);
        return sleep(delay).then(() => reload(snapshot));
      });
    };
    return cached && getMonotonicTime() - cached.loadTime < MAX_SNAPSHOT_AGE_MS ? attempt(cached) : reload();
  }

  private load(key: string, request: LoadRequest, previous?: Snapshot): MaybePromise<Snapshot> {
    const requestTime = getMonotonicTime();
    return andThen(this.storage.load(key, request), ({ stream, time }) => {
      this.clock.synchronize(time, requestTime);
      return Snapshot.fromLoad(key, request, stream, requestTime, previous);
    });
  }

  private createChange(
    snapshot: Snapshot,
    { state, cleared, trimmed, added, tables }: Transaction,
  ): StreamChange {
    const dueTime = getDueTime(state);
    return {
      expectedVersion: snapshot.version,
      clear: cleared,
      batches: trimmed ? added.filter(({ first, count }) => first + count > state!.floor) : added,
      trimBefore: trimmed ? state!.floor : undefined,
      entries: [...tables].flatMap(([table, values]) =>
        [...values].map(([key, value]) => [table, key, value] as const),
      ),
      state,
      version: `${this.writerId}.${this.commitCount++}`,
      dueTime: dueTime < Infinity ? dueTime : undefined,
    };
  }

  private cacheSnapshot(key: string, snapshot: Snapshot): void {
    const { cachedSnapshots } = this;
    if (cachedSnapshots?.size === MAX_CACHED_SNAPSHOTS) cachedSnapshots.clear();
    cachedSnapshots?.set(key, snapshot);
  }
}
