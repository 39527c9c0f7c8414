import { OBJECT_BYTES } from '../../core/byte-length.ts';
import type { BatchView } from '../batch-view.ts';
import { assertState, readIndexes, readList, readNumbers } from '../saved-state.ts';
import { ObjectAccumulator } from './object-accumulator.ts';
import { interpolatePercentile } from './value-buffer.ts';

/*
 * A bucket is a 64th of a power of two, taken from the exponent and leading mantissa bits of a double. That is faster
 * than a logarithm, and the same on every machine. A range of a million to one takes 1,276 buckets.
 */
const SHIFT = 14;
/** Up to this many values are kept as they are, so that a small group is exact. */
const MAX_EXACT_COUNT = 256;
/** Just under 1%, for rounding. A bucket's ends differ by less than twice this. */
const MAX_RELATIVE_ERROR = 0.0099;
const doubleView = new DataView(new ArrayBuffer(8));

/** Buckets are numbered in the order of their values, with 0 for zero. */
function getBucketNumber(value: number): number {
  if (value === 0) return 0;
  doubleView.setFloat64(0, value);
  const magnitude = ((doubleView.getInt32(0) & 0x7fffffff) >>> SHIFT) + 1;
  return value < 0 ? -magnitude : magnitude;
}

/** Returns the lowest and the highest value that a bucket can hold. */
function getBucketEdges(bucketNumber: number): [min: number, max: number] {
  if (bucketNumber === 0) return [0, 0];
  const [inner, outer] = [0, -1].map((lowBits) => {
    doubleView.setInt32(0, ((Math.abs(bucketNumber) - 1) << SHIFT) | (lowBits & ((1 << SHIFT) - 1)));
    doubleView.setInt32(4, lowBits);
    return doubleView.getFloat64(0);
  }) as [number, number];
  return bucketNumber > 0 ? [inner, outer] : [-outer, -inner];
}

/** `min` and `max` are the observed ends. */
interface Bucket {
  count: number;
  min: number;
  max: number;
}

/** Exact (the values) or approximate (the buckets by number). */
type Sketch = number[] | Map<number, Bucket>;

/** Interpolates between the ends of a bucket, and stays within the error bound of every value between them. */
function estimateValue({ count, min, max }: Bucket, rank: number): number {
  const estimate = min + (max - min) * (count > 1 ? rank / (count - 1) : 0.5);
  const [low, high] = [max - MAX_RELATIVE_ERROR * Math.abs(max), min + MAX_RELATIVE_ERROR * Math.abs(min)];
  return Math.min(Math.max(estimate, low), high);
}

/** A histogram with logarithmic buckets, for percentiles with a bounded relative error. */
export class LogHistogram extends ObjectAccumulator<Sketch> {
  static readonly id = 'logBuckets';
  static readonly retraction = 'recompute';
  #valueCount = 0;
  #bucketCount = 0;

  override get bufferedValueCount(): number {
    return this.#bucketCount;
  }

  update(batch: BatchView, groupIds: Int32Array): void {
    const { state, states } = this;
    const { rowCount } = batch;
    const values = batch.getNumbers(this.field);
    for (let row = 0; row < rowCount; row++) {
      const value = values[row]!;
      if (value !== value) continue;
      const groupId = groupIds[row]!;
      state[groupId]!++;
      states[groupId] = this.#addValue(states[groupId]!, value + 0);
    }
  }

  #addValue(sketch: Sketch, value: number): Sketch {
    if (!Array.isArray(sketch)) return this.#addToBucket(sketch, value, value, 1);
    this.#valueCount++;
    return sketch.push(value) > MAX_EXACT_COUNT ? this.#toBuckets(sketch) : sketch;
  }

  #addToBucket(buckets: Map<number, Bucket>, min: number, max: number, count: number): Sketch {
    const bucketNumber = getBucketNumber(min);
    const bucket = buckets.get(bucketNumber);
    if (!bucket) {
      this.#bucketCount++;
      return buckets.set(bucketNumber, { count, min, max });
    }
    bucket.count += count;
    if (min < bucket.min) bucket.min = min;
    if (max > bucket.max) bucket.max = max;
    return buckets;
  }

  #toBuckets(sketch: Sketch): Map<number, Bucket> {
    if (!Array.isArray(sketch)) return sketch;
    const buckets = new Map<number, Bucket>();
    for (const value of sketch) this.#addToBucket(buckets, value, value, 1);
    this.#valueCount -= sketch.length;
    return buckets;
  }

  override resetGroup(groupId: number): void {
    const sketch = this.states[groupId]!;
    if (Array.isArray(sketch)) this.#valueCount -= sketch.length;
    else this.#bucketCount -= sketch.size;
    super.resetGroup(groupId);
  }

  protected createState(): Sketch {
    return [];
  }

  protected mergeStates(target: Sketch, source: Sketch): Sketch {
    if (Array.isArray(source)) return source.reduce((sketch, value) => this.#addValue(sketch, value), target);
    const buckets = this.#toBuckets(target);
    for (const { min, max, count } of source.values()) this.#addToBucket(buckets, min, max, count);
    return buckets;
  }

  /** Returns `[values]` or `[mins, maxes, counts, 2]`. The last item is the version of the bucket format. */
  protected serializeState(sketch: Sketch): unknown {
    if (Array.isArray(sketch)) return [[...sketch]];
    const columns = (['min', 'max', 'count'] as const).map((key) =>
      Array.from(sketch.values(), (bucket) => bucket[key]),
    );
    return [...columns, 2];
  }

  protected deserializeState(saved: unknown): Sketch {
    const parts = readList(saved);
    if (parts.length === 3) return this.#deserializeVersion1(parts);
    const mins = readNumbers(parts[0]);
    assertState(mins.every(Number.isFinite), 'finite values');
    if (parts.length === 1) return this.mergeStates([], mins);
    assertState(parts[3] === 2, 'bucket format 2', parts[3]);
    return this.#createBuckets(mins, readNumbers(parts[1], mins.length), parts[2]);
  }

  /** Version 1 is `[[min, max], bucketNumbers, counts]`. It has no ends for a bucket, so its edges are used. */
  #deserializeVersion1([range, bucketNumbers, counts]: unknown[]): Sketch {
    const [min, max] = readNumbers(range, 2) as [number, number];
    const edges = readNumbers(bucketNumbers).map(getBucketEdges);
    if (edges.length === 0) return [];
    return this.#createBuckets(
      edges.map(([low]) => Math.max(low, min)),
      edges.map(([, high]) => Math.min(high, max)),
      counts,
    );
  }

  #createBuckets(mins: readonly number[], maxes: readonly number[], counts: unknown): Sketch {
    const buckets = new Map<number, Bucket>();
    for (const [index, count] of readIndexes(counts, Infinity, mins.length).entries()) {
      const [min, max] = [mins[index]!, maxes[index]!];
      assertState(min <= max && getBucketNumber(min) === getBucketNumber(max), 'the two ends of one bucket');
      this.#addToBucket(buckets, min, max, count);
    }
    return buckets;
  }

  override deserialize(saved: unknown): void {
    super.deserialize(saved);
    for (const [groupId, sketch] of this.states.entries()) {
      const count = Array.isArray(sketch)
        ? sketch.length
        : sketch.values().reduce((sum, bucket) => sum + bucket.count, 0);
      assertState(
        count === this.getCount(groupId),
        `${this.getCount(groupId)} values in group ${groupId}`,
        count,
      );
    }
  }

  getPercentile(groupId: number, p: number): number {
    const sketch = this.states[groupId]!;
    const count = this.getCount(groupId);
    if (Array.isArray(sketch)) {
      const sorted = Float64Array.from(sketch).sort();
      return interpolatePercentile(count, p, (rank) => sorted[rank]!);
    }
    const buckets = Array.from(Int32Array.from(sketch.keys()).sort(), (bucketNumber) =>
      sketch.get(bucketNumber)!,
    );
    return interpolatePercentile(count, p, (rank) => {
      if (rank === 0 || rank === count - 1) return rank === 0 ? buckets[0]!.min : buckets.at(-1)!.max;
      let [index, rankInBucket] = [0, rank];
      for (; rankInBucket >= buckets[index]!.count; index++) rankInBucket -= buckets[index]!.count;
      return estimateValue(buckets[index]!, rankInBucket);
    });
  }

  getBucketCount(groupId: number): number {
    const sketch = this.states[groupId]!;
    return (Array.isArray(sketch) ? new Set(sketch.map(getBucketNumber)) : sketch).size;
  }

  override getByteLength(): number {
    return super.getByteLength() + 12 * this.#valueCount + 3 * OBJECT_BYTES * this.#bucketCount;
  }
}
