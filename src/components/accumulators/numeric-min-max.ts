import type { BatchView } from '../batch-view.ts';
import { FixedAccumulator } from './fixed-accumulator.ts';

/** The minimum and maximum of a numeric field. */
export class NumericMinMax extends FixedAccumulator {
  static readonly id = 'extent';
  static readonly retraction = 'multiset';
  protected readonly width = 3;

  update(batch: BatchView, groupIds: Int32Array): void {
    this.addNumbers(batch.getNumbers(this.field), groupIds, batch.rowCount);
  }

  /** Returns the number of values that were not null. */
  addNumbers(values: Float64Array, groupIds: Int32Array, rowCount: number): number {
    const { state } = this;
    let addedCount = 0;
    for (let row = 0; row < rowCount; row++) {
      const value = values[row]!;
      if (value !== value) continue;
      const base = groupIds[row]! * 3;
      addedCount++;
      const isFirst = state[base]!++ === 0;
      if (isFirst || value < state[base + 1]!) state[base + 1] = value;
      if (isFirst || value > state[base + 2]!) state[base + 2] = value;
    }
    return addedCount;
  }

  protected override mergeGroup(base: number, source: Float64Array, sourceBase: number): void {
    const { state } = this;
    if (source[sourceBase] === 0) return;
    const [min, max] = [source[sourceBase + 1]!, source[sourceBase + 2]!];
    if (state[base] === 0 || min < state[base + 1]!) state[base + 1] = min;
    if (state[base] === 0 || max > state[base + 2]!) state[base + 2] = max;
  }

  getMin(groupId: number): number {
    return this.getCount(groupId) > 0 ? this.state[groupId * 3 + 1]! : NaN;
  }

  getMax(groupId: number): number {
    return this.getCount(groupId) > 0 ? this.state[groupId * 3 + 2]! : NaN;
  }
}
