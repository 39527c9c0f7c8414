import { checkOptions } from '../../../core/options.ts';
import {
  compareKeys,
  type LoadRequest,
  type LoadResult,
  type StoreBackend,
  type StreamChange,
  type StreamWatcher,
  type TableEntry,
} from '../../local/backend.ts';
import { CREATE_STORE_VALIDATORS, createStore, type CreateStoreOptions } from '../../local/create-store.ts';
import {
  findBatchIndex,
  sliceBatches,
  type StoredBatch,
  type StreamState,
  type Table,
} from '../../state-machine/state.ts';
import type { Store } from '../../store.ts';

/** The options of `memoryStore`. */
export type MemoryStoreOptions = CreateStoreOptions;

interface MemoryStream {
  readonly version: string;
  readonly state: StreamState;
  readonly dueTime: number | undefined;
  readonly batches: StoredBatch[];
  readonly tables: Map<Table, Map<string, TableEntry>>;
}

class MemoryBackend implements StoreBackend {
  readonly synchronous = true;
  private readonly streams = new Map<string, MemoryStream>();
  private readonly watchers = new Map<string, StreamWatcher>();

  load(key: string, request: LoadRequest): LoadResult {
    const stream = this.streams.get(key);
    if (!stream) return { stream };
    const entries = request.entries.flatMap(([table, entryKey]) => {
      const tableEntries = stream.tables.get(table) ?? new Map<string, TableEntry>();
      if (entryKey === undefined) return [...tableEntries.values()];
      return tableEntries.has(entryKey) ? [tableEntries.get(entryKey)!] : [];
    });
    const range = request.batches;
    const batches = range ? sliceBatches(stream.batches, range.from, range.to, range.maxBytes) : [];
    return { stream: { version: stream.version, state: stream.state, entries, batches } };
  }

  commit(key: string, change: StreamChange): boolean {
    const { version, state, dueTime, trimBefore } = change;
    const previous = this.streams.get(key);
    if (previous?.version !== change.expectedVersion) return false;
    const { batches = [], tables = new Map<Table, Map<string, TableEntry>>() } =
      (!change.clear && previous) || {};
    for (const batch of change.batches) batches.push(batch);
    if (trimBefore !== undefined) batches.splice(0, findBatchIndex(batches, trimBefore));
    for (const [table, entryKey, value] of change.entries) {
      const tableEntries = tables.getOrInsertComputed(table, () => new Map());
      if (value === undefined) tableEntries.delete(entryKey);
      else tableEntries.set(entryKey, [table, entryKey, value]);
    }
    if (state) this.streams.set(key, { version, state, dueTime, batches, tables });
    else this.streams.delete(key);
    this.watchers.get(key)?.onChange();
    return true;
  }

  list(prefix: string, after: string, limit: number): [string, StreamState][] {
    return [...this.streams.keys()]
      .filter((key) => key.startsWith(prefix) && compareKeys(key, after) > 0)
      .sort(compareKeys)
      .slice(0, limit)
      .map((key) => [key, this.streams.get(key)!.state]);
  }

  listDue(now: number, limit: number): string[] {
    const dueKeys = this.streams.keys().filter((key) => (this.streams.get(key)!.dueTime ?? Infinity) <= now);
    return dueKeys.take(limit).toArray();
  }

  watch(key: string, watcher: StreamWatcher): () => void {
    this.watchers.set(key, watcher);
    return () => this.watchers.delete(key);
  }

  close(): void {
    this.streams.clear();
  }
}

/**
 * Stores streams in memory, for tests and for one tab. An append reaches its readers before it returns, so
 * it works in virtual time.
 *
 * ```ts
 * const prices = memoryStore().stream<number>('prices');
 * await prices.append([101, 102]);
 * ```
 * @param options `limits`, `interceptors`, `codec` and the `scheduler` that provides the clock.
 */
export function memoryStore(options: MemoryStoreOptions = {}): Store {
  checkOptions('memoryStore', options, CREATE_STORE_VALIDATORS);
  return createStore(new MemoryBackend(), options);
}
