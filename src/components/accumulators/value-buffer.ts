import quickselect from 'quickselect';
import { ensureCapacity, getGrowthByteLength } from '../../core/typed-arrays.ts';
import type { BatchView } from '../batch-view.ts';
import { assertState, readIndexes, readList, readNumbers, serializeNumbers } from '../saved-state.ts';
import { FixedAccumulator } from './fixed-accumulator.ts';

/** Interpolates linearly at rank (count - 1)p / 100. Returns NaN if `count` is 0. */
export function interpolatePercentile(
  count: number,
  p: number,
  getValueAtRank: (rank: number) => number,
): number {
  if (count === 0) return NaN;
  const rank = ((count - 1) * p) / 100;
  const low = getValueAtRank(Math.floor(rank));
  return Number.isInteger(rank) ? low : low + (getValueAtRank(Math.ceil(rank)) - low) * (rank % 1);
}

/** `values[i]` belongs to group `groupIds[i]`. */
export interface GroupedValues {
  readonly values: Float64Array;
  readonly groupIds: Int32Array;
}

/** The values with those of each group adjacent. Group `g` ends before index `ends[g]`. */
interface Partitions {
  readonly values: Float64Array;
  readonly ends: Int32Array;
}

/** An accumulator of class `none`: every number in one typed array, partitioned by group only when it is read. */
export class ValueBuffer extends FixedAccumulator {
  static readonly id = 'values';
  static readonly retraction = 'multiset';
  #size = 0;
  #values = new Float64Array(0);
  #groupIds = new Int32Array(0);
  #partitions: Partitions | undefined;
  #sortedValues: Float64Array | undefined;
  protected readonly width = 1;

  override get bufferedValueCount(): number {
    return this.#size;
  }

  update(batch: BatchView, rowGroupIds: Int32Array): void {
    const { rowCount } = batch;
    const numbers = batch.getNumbers(this.field);
    this.#reserve(rowCount);
    const { state } = this;
    const values = this.#values;
    const groupIds = this.#groupIds;
    let size = this.#size;
    for (let row = 0; row < rowCount; row++) {
      const value = numbers[row]!;
      if (value !== value) continue;
      state[rowGroupIds[row]!]!++;
      values[size] = value;
      groupIds[size++] = rowGroupIds[row]!;
    }
    this.#size = size;
  }

  #reserve(extraCount: number): void {
    this.#values = ensureCapacity(this.#values, this.#size + extraCount);
    this.#groupIds = ensureCapacity(this.#groupIds, this.#size + extraCount);
  }

  override merge(source: this, groupMap: Int32Array): void {
    super.merge(source, groupMap);
    const { values, groupIds } = source.getGroupedValues();
    this.#reserve(values.length);
    this.#values.set(values, this.#size);
    for (let index = 0; index < values.length; index++)
      this.#groupIds[this.#size++] = groupMap[groupIds[index]!]!;
  }

  protected getGroupedValues(): GroupedValues {
    return { values: this.#values.subarray(0, this.#size), groupIds: this.#groupIds.subarray(0, this.#size) };
  }

  /** Partitions a copy of the values by a counting sort. */
  #getPartitions(): Partitions {
    const { groupCount } = this;
    const size = this.#size;
    const groupIds = this.#groupIds;
    const partitions = this.#partitions;
    if (partitions?.values.length === size && partitions.ends.length === groupCount) return partitions;
    if (groupCount === 1)
      return (this.#partitions = { values: this.#values.slice(0, size), ends: Int32Array.of(size) });
    const ends = new Int32Array(groupCount);
    for (let id = 1; id < groupCount; id++) ends[id] = ends[id - 1]! + this.getCount(id - 1);
    const [source, values] = [this.#values, new Float64Array(size)];
    for (let index = 0; index < size; index++) values[ends[groupIds[index]!]!++] = source[index]!;
    return (this.#partitions = { values, ends });
  }

  /** It uses selection, which takes linear time. */
  getPercentile(groupId: number, p: number): number {
    const count = this.getCount(groupId);
    const { values, ends } = this.#getPartitions();
    const end = ends[groupId]!;
    let selectedIndex = -1;
    return interpolatePercentile(count, p, (rank) => {
      if (selectedIndex < 0) {
        quickselect(
          values as unknown as number[],
          (selectedIndex = end - count + rank),
          end - count,
          end - 1,
        );
        return values[selectedIndex]!;
      }
      // The next rank is the minimum of the values after the selected one.
      let min = Infinity;
      for (let index = selectedIndex + 1; index < end; index++)
        if (values[index]! < min) min = values[index]!;
      return min;
    });
  }

  /** Returns the values of all groups in ascending order. */
  getSortedValues(): Float64Array {
    if (this.#sortedValues?.length !== this.#size)
      this.#sortedValues = this.#values.slice(0, this.#size).sort();
    return this.#sortedValues;
  }

  override getByteLength(): number {
    return super.getByteLength() + this.#values.byteLength + this.#groupIds.byteLength;
  }

  override predictGrowth(groupCount: number, valueCount: number): number {
    const size = this.#size + valueCount;
    const bufferGrowth = getGrowthByteLength(this.#values, size) + getGrowthByteLength(this.#groupIds, size);
    return super.predictGrowth(groupCount, valueCount) + bufferGrowth;
  }

  override equals(other: this): boolean {
    const values = this.#values.subarray(0, this.#size);
    return super.equals(other) && values.every((value, index) => value === other.#values[index]);
  }

  override serialize(): unknown {
    const { values, groupIds } = this.getGroupedValues();
    return [super.serialize(), [...groupIds], serializeNumbers(values)];
  }

  override deserialize(saved: unknown): void {
    const [counts, groupIds, values] = readList(saved, 3);
    super.deserialize(counts);
    this.#groupIds = Int32Array.from(readIndexes(groupIds, this.groupCount));
    this.#values = Float64Array.from(readNumbers(values, this.#groupIds.length));
    this.#size = this.#values.length;
    const remainingCounts = this.state.slice(0, this.groupCount);
    for (const groupId of this.#groupIds) remainingCounts[groupId]!--;
    const isValid = remainingCounts.every((count) => count === 0) && this.#values.every(Number.isFinite);
    assertState(isValid, 'as many finite values in each group as its count');
  }
}
