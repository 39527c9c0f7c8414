import { TideError } from '../../core/errors.ts';
import { createStreamError } from '../state-machine/context.ts';
import {
  getFirstStoredOffset,
  sliceBatches,
  type BatchRange,
  type StoredBatch,
  type StreamState,
  type StreamView,
  type Table,
} from '../state-machine/state.ts';
import type { LoadRequest, StoredStream, StreamChange } from './backend.ts';
import { parseKey } from './keys.ts';

/** A `TideError` ends only one write, so the rest of a group commit still runs and records its own misses. */
const CACHE_MISS = /* @__PURE__ */ new TideError('STORE_FAILED', 'The snapshot is incomplete.');

interface LoadedTable {
  /** An undefined value marks an entry that is known to be absent. */
  readonly values: Map<string, string | undefined>;
  isComplete: boolean;
}

/** Returns the longest prefix of `batches` that starts at or below offset `from` and has no gap. */
function takeConsecutive(batches: readonly StoredBatch[], from: number): readonly StoredBatch[] {
  const gapIndex = batches.findIndex(({ first }, index) =>
    index === 0 ? first > from : first !== batches[index - 1]!.first + batches[index - 1]!.count,
  );
  return gapIndex < 0 ? batches : batches.slice(0, gapIndex);
}

/**
 * The loaded part of one stream at one version. Command handlers run on it as if it were complete: each miss is
 * recorded, and they run again on the snapshot that loads it.
 */
export class Snapshot implements StreamView {
  readonly version: string | undefined;
  readonly state: StreamState | undefined;
  /** The monotonic time of the load that this snapshot derives from. */
  readonly loadTime: number;
  hasMiss = false;
  private missedBatches: BatchRange | undefined;
  /** The keys that were accessed in each table, where undefined is the entire table. */
  private readonly accessedKeys = new Map<Table, Set<string | undefined>>();
  private readonly tables = new Map<Table, LoadedTable>();
  private batchRuns: (readonly StoredBatch[])[] = [];
  /** An offset that the state includes, and for which the backend returned no batch. */
  private missingOffset: number | undefined;

  constructor(version: string | undefined, state: StreamState | undefined, loadTime: number) {
    this.version = version;
    this.state = state;
    this.loadTime = loadTime;
  }

  /** Creates the snapshot of a load. Batches are immutable, so it keeps those of `previous` for the same stream. */
  static fromLoad(
    key: string,
    request: LoadRequest,
    stream: StoredStream | undefined,
    loadTime: number,
    previous: Snapshot | undefined,
  ): Snapshot {
    const snapshot = new Snapshot(stream?.version, stream?.state, loadTime);
    if (!stream) return snapshot;
    for (const [table, entryKey] of request.entries) {
      if (entryKey === undefined) snapshot.getTable(table).isComplete = true;
      else snapshot.getTable(table).values.set(entryKey, undefined);
    }
    for (const [table, entryKey, value] of stream.entries)
      snapshot.getTable(table).values.set(entryKey, value);
    const sameStream = previous?.state?.id === stream.state.id ? previous : undefined;
    snapshot.batchRuns = [...(sameStream?.batchRuns ?? [])];
    if (request.batches) snapshot.addBatches(key, request.batches.from, stream.batches, sameStream);
    return snapshot;
  }

  getEntry(table: Table, key: string): string | undefined {
    this.requireEntries(table, [key]);
    return this.tables.get(table)?.values.get(key);
  }

  getEntries(table: Table): Iterable<readonly [string, string | undefined]> {
    this.requireEntries(table, [undefined]);
    return this.tables.get(table)?.values ?? [];
  }

  requireEntries(table: Table, keys: readonly (string | undefined)[]): void {
    const accessedKeys = this.accessedKeys.getOrInsertComputed(table, () => new Set());
    for (const key of keys) accessedKeys.add(key);
    const { values, isComplete } = this.getTable(table);
    if (!this.state || isComplete || keys.every((key) => key !== undefined && values.has(key))) return;
    this.hasMiss = true;
    throw CACHE_MISS;
  }

  getBatches(from: number, to: number, maxBytes: number): StoredBatch[] {
    for (const run of this.batchRuns) {
      const batches = run[0]!.first <= from ? sliceBatches(run, from, to, maxBytes) : [];
      if (batches.length > 0) return batches;
    }
    this.hasMiss = true;
    this.missedBatches ??= { from, to, maxBytes };
    throw CACHE_MISS;
  }

  /** Returns the request for the first missed batches and every accessed entry, since the version may have changed. */
  getReloadRequest(isActive?: () => boolean): LoadRequest {
    const entries = [...this.accessedKeys].flatMap(([table, keys]) =>
      (keys.has(undefined) ? [undefined] : [...keys]).map((key) => [table, key] as const),
    );
    return { entries, batches: this.missedBatches, isActive };
  }

  /** Returns the snapshot after a commit. It keeps the written producers, so their next append needs no load. */
  applyChange({ version, state, entries }: StreamChange): Snapshot {
    const snapshot = new Snapshot(state && version, state, this.loadTime);
    for (const [table, key, value] of entries) {
      if (table === 'producers') snapshot.getTable(table).values.set(key, value);
    }
    return snapshot;
  }

  private addBatches(key: string, offset: number, loaded: readonly StoredBatch[], previous?: Snapshot): void {
    if (offset < getFirstStoredOffset(this.state!) || offset >= this.state!.head) return;
    const batches = takeConsecutive(loaded, offset);
    if (sliceBatches(batches, offset, offset + 1, 1).length > 0) return void this.batchRuns.push(batches);
    // A concurrent truncate may explain it once, in which case the next load has a higher floor.
    this.missingOffset = offset;
    if (previous?.missingOffset !== this.missingOffset) return;
    const description = `has lost the record at offset ${offset}: it was evicted or deleted from the storage.`;
    throw createStreamError(parseKey(key).name, 'STORE_FAILED', description, { offset });
  }

  private getTable(table: Table): LoadedTable {
    return this.tables.getOrInsertComputed(table, () => ({ values: new Map(), isComplete: false }));
  }
}
