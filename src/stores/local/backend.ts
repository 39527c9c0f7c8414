import type { MaybePromise } from '../../core/maybe-promise.ts';
import type { BatchRange, StoredBatch, StreamState, Table } from '../state-machine/state.ts';

/** An entry of one of a stream's key-value tables. */
export type TableEntry = readonly [table: Table, key: string, value: string];

/** What `StoreBackend.load` must return besides the stream's state. */
export interface LoadRequest {
  /** The table entries to load. An undefined `key` selects the entire table. */
  readonly entries: readonly (readonly [table: Table, key: string | undefined])[];
  /** The batches to load, if any. */
  readonly batches: BatchRange | undefined;
  /** Returns false once nobody waits for the result, so that a backend can stop retrying. */
  readonly isActive?: (() => boolean) | undefined;
}

/** One stream as of one commit. */
export interface StoredStream {
  /** The `version` of that commit. */
  readonly version: string;
  readonly state: StreamState;
  /** The requested entries that exist. Additional entries are allowed. */
  readonly entries: Iterable<TableEntry>;
  /**
   * Consecutive batches, starting with the one that contains the offset `from`. Returning fewer or more than requested
   * is allowed, as long as that first batch is included.
   */
  readonly batches: readonly StoredBatch[];
}

/** The result of `StoreBackend.load`. */
export interface LoadResult {
  /** Undefined if the stream does not exist. */
  readonly stream: StoredStream | undefined;
  /** The server's time in milliseconds since 1970. A backend that returns it provides the store's clock. */
  readonly time?: number | undefined;
}

/** The changes of one commit, to be applied in this order. */
export interface StreamChange {
  /** The stored version that the commit is conditional on. Undefined means that the stream must not exist. */
  readonly expectedVersion: string | undefined;
  /** Delete all of the stream's existing batches and entries. It is always set when `state` is undefined. */
  readonly clear: boolean;
  /** Batches to append. */
  readonly batches: readonly StoredBatch[];
  /** Delete the batches whose records all have lower offsets than this. */
  readonly trimBefore: number | undefined;
  /** Entries to set. An undefined `value` deletes the entry. */
  readonly entries: readonly (readonly [table: Table, key: string, value: string | undefined])[];
  /** The new state, which is JSON. Undefined deletes the stream. */
  readonly state: StreamState | undefined;
  /** The new version, unique among all commits. */
  readonly version: string;
  /** The time from which `listDue` must return the stream. Undefined means never. */
  readonly dueTime: number | undefined;
}

/** The callbacks that a backend calls for a stream that it watches. */
export interface StreamWatcher {
  /** The stream may have changed. A spurious call is harmless. */
  onChange(): void;
  /** Notifications may be missed until the next call of `onChange`. */
  onDisconnect(): void;
  /** The stream cannot be watched. Its live reads fail with `error`. */
  onError(error: unknown): void;
}

/**
 * The storage of a store. It contains no stream logic: the state machine runs on what `load` returns, and `commit`
 * stores the outcome unless another writer came first. A key is the namespace, a NUL character and the stream name.
 * A backend reports a failure as a `TideError`: `STORE_UNAVAILABLE` if a commit may have been stored, otherwise
 * `STORE_FULL`, `STORE_FORMAT` or `STORE_FAILED`.
 */
export interface StoreBackend {
  /** Returns a consistent snapshot of one stream that includes every acknowledged commit. */
  load(key: string, request: LoadRequest): MaybePromise<LoadResult>;
  /**
   * Applies `change` atomically and durably, notifies the stream's watchers in every process, and returns true. If the
   * stored version is not `expectedVersion`, it changes nothing and returns false.
   */
  commit(key: string, change: StreamChange): MaybePromise<boolean>;
  /** Returns the first `limit` streams whose keys start with `prefix` and follow `after`, in UTF-8 byte order. */
  list(
    prefix: string,
    after: string,
    limit: number,
  ): MaybePromise<(readonly [key: string, state: StreamState])[]>;
  /** Returns up to `limit` keys of streams whose `dueTime` is at most `now`. */
  listDue(now: number, limit: number): MaybePromise<string[]>;
  /** Returns a function that stops watching. A key has at most one watcher at a time. */
  watch(key: string, watcher: StreamWatcher): () => void;
  /** Releases the backend's resources. No commit is in flight. */
  close(): MaybePromise<void>;
  /** Commits each write at once, instead of grouping the writes of one event-loop iteration. Default: false. */
  readonly synchronous?: boolean;
  /** Returns `load` and `commit` inside the caller's transaction, for `append(bodies, { transaction })`. */
  withTransaction?(transaction: object): StreamStorage;
  /**
   * Runs `task` with a `load` and `commit` that hold the stream's lock. A write uses it after repeated conflicts, since
   * compare-and-set never succeeds against overlapping transactions that queue for that lock.
   */
  withLock?<Result>(key: string, task: (storage: StreamStorage) => MaybePromise<Result>): Promise<Result>;
}

export type StreamStorage = Pick<StoreBackend, 'load' | 'commit' | 'withLock'>;

/** Compares strings in UTF-8 byte order, which differs from `<` only above the surrogate range. */
export function compareKeys(left: string, right: string): number {
  let index = 0;
  while (index < left.length && left[index] === right[index]) index++;
  return (left.codePointAt(index) ?? -1) - (right.codePointAt(index) ?? -1);
}
