import { LRUCache } from 'lru-cache';
import { sumSizes } from '../../state-machine/records.ts';
import type { BatchRange, StoredBatch, StreamState } from '../../state-machine/state.ts';

/** Upper bound on the size of one fetch, however much batch sizes vary within a stream. */
const MAX_FETCH_BYTES = 16 * 1024 * 1024;
const INITIAL_ENTRY_COUNT = 8;

interface Statistics {
  /** The mean record count and byte size of the batches of the last read. */
  readonly count: number;
  readonly bytes: number;
  readonly largest: number;
}

/** XRANGE limits a range by entries, not by records or bytes, so the entry count is estimated from the last read. */
export class BatchStatistics {
  private readonly statisticsByKey = new LRUCache<string, Statistics>({ max: 10_000 });

  estimateEntryCount(key: string, { from, to, maxBytes }: BatchRange): number {
    const statistics = this.statisticsByKey.get(key);
    const maxCount = statistics
      ? Math.min(
          (to - from) / statistics.count,
          maxBytes / statistics.bytes,
          MAX_FETCH_BYTES / statistics.largest,
        )
      : Math.min(to - from, INITIAL_ENTRY_COUNT);
    return Math.max(Math.floor(maxCount), 1);
  }

  update(key: string, { largest }: StreamState, batches: readonly StoredBatch[]): void {
    if (batches.length === 0) return;
    const { count, bytes } = sumSizes(batches);
    this.statisticsByKey.set(key, { count: count / batches.length, bytes: bytes / batches.length, largest });
  }
}
