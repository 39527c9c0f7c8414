import type { BatchView } from '../batch-view.ts';
import { FixedAccumulator } from './fixed-accumulator.ts';

/** Returns the exact rounding error of `sum + value`, by Knuth's branch-free TwoSum. */
export function getRoundingError(sum: number, value: number): number {
  const next = sum + value;
  const roundedValue = next - sum;
  return sum - (next - roundedValue) + (value - roundedValue);
}

/** Adds `value` to the sum at `state[index]`, and the rounding error to the compensation at `state[index + 1]`. */
export function addCompensated(state: Float64Array, index: number, value: number): void {
  const sum = state[index]!;
  state[index] = sum + value;
  state[index + 1]! += getRoundingError(sum, value);
}

export function getCompensatedSum(state: Float64Array, index: number): number {
  return Number.isFinite(state[index]) ? state[index]! + state[index + 1]! : state[index]!;
}

export function mergeCompensated(
  state: Float64Array,
  index: number,
  source: Float64Array,
  sourceIndex: number,
): void {
  addCompensated(state, index, source[sourceIndex]!);
  state[index + 1]! += source[sourceIndex + 1]!;
}

/** A count and a compensated sum. */
export class SumAccumulator extends FixedAccumulator {
  static readonly id: string = 'sums';
  static readonly retraction = 'inverse';
  protected readonly width: number = 3;

  update(batch: BatchView, groupIds: Int32Array): void {
    const { state } = this;
    const { rowCount } = batch;
    const values = batch.getNumbers(this.field);
    for (let row = 0; row < rowCount; row++) {
      const value = values[row]!;
      if (value !== value) continue;
      const base = groupIds[row]! * 3;
      state[base]!++;
      addCompensated(state, base + 1, value);
    }
  }

  protected override mergeGroup(base: number, source: Float64Array, sourceBase: number): void {
    mergeCompensated(this.state, base + 1, source, sourceBase + 1);
  }

  getSum(groupId: number): number {
    return getCompensatedSum(this.state, groupId * this.width + 1);
  }

  getMean(groupId: number): number {
    return this.getSum(groupId) / this.getCount(groupId);
  }
}
