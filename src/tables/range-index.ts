import { ensureCapacity } from '../core/typed-arrays.ts';
import type { DirtySet } from '../engine/dirty-set.ts';

const BUCKET_COUNT = 16_384;
/** Rows without a value, which no range contains. */
const NULL_BUCKET = BUCKET_COUNT;
const SAMPLE_SIZE = 2000;
/** This fraction of the rows at each end falls in the outermost bucket, so that outliers do not widen the others. */
const OUTLIER_FRACTION = 0.002;
/** The index is stale once its unsorted rows outnumber both this count and this fraction of its sorted rows. */
const [MIN_STALE_COUNT, STALE_FRACTION] = [4096, 1 / 16];

/** Yields the values of the rows `ids` in order, with NaN for null. Each array is valid until the next. */
export type ValueReader = (ids: Int32Array) => Iterable<Float64Array>;

/**
 * Finds a superset of the rows whose value is in a range. Rows are counting-sorted into buckets of equal width, and
 * later writes are only listed. An entry is never removed, so the caller must check each row that it gets.
 */
export class RangeIndex {
  readonly #origin: number;
  readonly #scale: number;
  readonly #sortedIds: Int32Array;
  readonly #bucketStarts = new Int32Array(BUCKET_COUNT + 3);
  /** Pairs of a bucket and a row id. */
  #recentEntries = new Int32Array(0);
  #recentCount = 0;

  constructor(ids: Int32Array, readValues: ValueReader) {
    const sampleSize = Math.min(ids.length, SAMPLE_SIZE);
    const sampleIds = new Int32Array(sampleSize).map(
      (_, index) => ids[Math.floor((index * ids.length) / sampleSize)]!,
    );
    const sample = Float64Array.from(Iterator.from(readValues(sampleIds)).flatMap((values) => values))
      .filter(Number.isFinite)
      .sort();
    const outlierCount = Math.floor(sample.length * OUTLIER_FRACTION);
    const scale = BUCKET_COUNT / (sample.at(-1 - outlierCount)! - sample[outlierCount]!);
    this.#origin = sample[outlierCount] ?? 0;
    this.#scale = Number.isFinite(scale) && scale > 0 ? scale : 1;

    const buckets = new Uint16Array(ids.length);
    let start = 0;
    for (const values of readValues(ids))
      this.#countValues(values, buckets.subarray(start, (start += values.length)));
    this.#sortedIds = sortByBucket(ids, buckets, this.#bucketStarts);
  }

  get isStale(): boolean {
    return this.#recentCount > Math.max(MIN_STALE_COUNT, this.#sortedIds.length * STALE_FRACTION);
  }

  add(ids: Int32Array, values: Float64Array): void {
    const entries = ensureCapacity(this.#recentEntries, 2 * (this.#recentCount + ids.length));
    for (let row = 0; row < ids.length; row++) {
      entries[2 * this.#recentCount] = this.#getBucket(values[row]!);
      entries[2 * this.#recentCount++ + 1] = ids[row]!;
    }
    this.#recentEntries = entries;
  }

  /** Adds every row with a value from `min` to `max` to `candidates`, among others. */
  addCandidates(min: number, max: number, candidates: DirtySet): void {
    const [first, last] = [this.#getBucket(min), this.#getBucket(max)];
    const ids = this.#sortedIds.subarray(this.#bucketStarts[first], this.#bucketStarts[last + 1]);
    for (let index = 0; index < ids.length; index++) candidates.add(ids[index]!);
    const entries = this.#recentEntries;
    for (let index = 0; index < 2 * this.#recentCount; index += 2)
      if ((entries[index]! - first) >>> 0 <= last - first) candidates.add(entries[index + 1]!);
  }

  /** Each count is stored two buckets on, so that placing the rows leaves each bucket's start at its own index. */
  #countValues(values: Float64Array, buckets: Uint16Array): void {
    for (let row = 0; row < values.length; row++)
      this.#bucketStarts[(buckets[row] = this.#getBucket(values[row]!)) + 2]!++;
  }

  #getBucket(value: number): number {
    const position = (value - this.#origin) * this.#scale;
    if (position >= BUCKET_COUNT) return BUCKET_COUNT - 1;
    return position >= 0 ? position | 0 : position < 0 ? 0 : NULL_BUCKET;
  }
}

/** Returns `ids` in the order of their `buckets`, and turns the counts in `bucketStarts` into start indexes. */
function sortByBucket(ids: Int32Array, buckets: Uint16Array, bucketStarts: Int32Array): Int32Array {
  for (let bucket = 2; bucket < bucketStarts.length; bucket++)
    bucketStarts[bucket]! += bucketStarts[bucket - 1]!;
  const sortedIds = new Int32Array(ids.length);
  for (let row = 0; row < ids.length; row++) sortedIds[bucketStarts[buckets[row]! + 1]!++] = ids[row]!;
  return sortedIds;
}
