import type { BatchView } from '../batch-view.ts';
import { DISTINCT_COUNT, KeyedAccumulator } from './keyed-accumulator.ts';
import { addCompensated, getCompensatedSum } from './sums.ts';

export const SUM = 2;
const WIDTH = 4;

/** The first value of `field` for each key in `by`, and the sum of those values. */
export class DistinctSumAccumulator extends KeyedAccumulator {
  static readonly id = 'firsts';
  static readonly retraction = 'multiset';
  protected readonly width = WIDTH;

  update(batch: BatchView, groupIds: Int32Array, sign = 1): void {
    const values = batch.getNumbers(this.field);
    const keyIds = this.keyIndex.getIds(batch, this.by);
    const { nullId } = this.keyIndex;
    const { state } = this;
    const { rowCount } = batch;
    for (let row = 0; row < rowCount; row++) {
      const value = values[row]!;
      if (value !== value || keyIds[row] === nullId) continue;
      state[groupIds[row]! * WIDTH]! += sign;
      this.addEntry(groupIds[row]!, keyIds[row]!, value, sign);
    }
  }

  protected addEntry(groupId: number, keyId: number, value: number, _sign?: number): void {
    if (this.entries.getId(groupId, keyId) < this.amounts.length) return;
    this.amounts.push(value);
    this.state[groupId * WIDTH + DISTINCT_COUNT]!++;
    addCompensated(this.state, groupId * WIDTH + SUM, value);
  }

  getSum(groupId: number): number {
    return getCompensatedSum(this.state, groupId * WIDTH + SUM);
  }
}
