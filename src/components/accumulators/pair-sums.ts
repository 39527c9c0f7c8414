import type { BatchView } from '../batch-view.ts';
import { FixedAccumulator } from './fixed-accumulator.ts';
import { addCompensated, getCompensatedSum, mergeCompensated } from './sums.ts';

/** Over the rows that have both: the sums of `field`, of `by`, and of their product. */
export class PairSumAccumulator extends FixedAccumulator {
  static readonly id = 'pairSums';
  static readonly retraction = 'inverse';
  protected readonly width = 7;

  update(batch: BatchView, groupIds: Int32Array, sign = 1): void {
    const { state } = this;
    const { rowCount } = batch;
    const values = batch.getNumbers(this.field);
    const weights = batch.getNumbers(this.by);
    for (let row = 0; row < rowCount; row++) {
      const value = values[row]!;
      const weight = weights[row]!;
      if (value !== value || weight !== weight) continue;
      const base = groupIds[row]! * 7;
      state[base]! += sign;
      this.addToSum(base + 1, sign * value);
      this.addToSum(base + 3, sign * weight);
      this.addToSum(base + 5, sign * value * weight);
    }
  }

  protected addToSum(index: number, value: number): void {
    addCompensated(this.state, index, value);
  }

  protected override mergeGroup(base: number, source: Float64Array, sourceBase: number): void {
    for (const index of [1, 3, 5]) mergeCompensated(this.state, base + index, source, sourceBase + index);
  }

  getSum(groupId: number): number {
    return getCompensatedSum(this.state, groupId * 7 + 1);
  }

  getSumBy(groupId: number): number {
    return getCompensatedSum(this.state, groupId * 7 + 3);
  }

  getWeightedSum(groupId: number): number {
    return getCompensatedSum(this.state, groupId * 7 + 5);
  }
}
