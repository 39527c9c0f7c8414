/**
 * A bounded store of strings by key, for results and checkpoints. It may evict any entry, and a corrupt entry
 * is a miss. A synchronous cache keeps a run in virtual time.
 */
export interface Cache {
  /** Returns the value of `key`, or undefined for a miss. */
  get(key: string): string | undefined | Promise<string | undefined>;
  /** Stores `value` under `key`, and evicts other entries if the cache is full. */
  set(key: string, value: string): void | Promise<void>;
  /** Removes the entry of `key`, if it exists. */
  delete(key: string): void | Promise<void>;
}
