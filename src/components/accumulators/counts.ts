import { fillNullMask } from '../../core/columns.ts';
import type { BatchView } from '../batch-view.ts';
import { FixedAccumulator } from './fixed-accumulator.ts';

/** Unrolled, because V8 repeats its checks of both arrays in each iteration, which costs more than the increment. */
function countRows(state: Float64Array, groupIds: Int32Array, rowCount: number, sign: number): void {
  let row = 0;
  for (; row < rowCount - 3; row += 4) {
    const first = groupIds[row]! << 1;
    const second = groupIds[row + 1]! << 1;
    const third = groupIds[row + 2]! << 1;
    const fourth = groupIds[row + 3]! << 1;
    state[first]! += sign;
    state[second]! += sign;
    state[third]! += sign;
    state[fourth]! += sign;
  }
  for (; row < rowCount; row++) state[groupIds[row]! << 1]! += sign;
}

/** The number of values and the number of nulls in a field. Without a field, every row counts as a value. */
export class CountAccumulator extends FixedAccumulator {
  static readonly id = 'counts';
  static readonly retraction = 'inverse';
  protected readonly width = 2;

  update(batch: BatchView, groupIds: Int32Array, sign = 1): void {
    const { state } = this;
    const { rowCount } = batch;
    if (this.params.field !== undefined) {
      const isNull = fillNullMask(batch.getColumn(this.field), rowCount, batch.allocateInt32());
      for (let row = 0; row < rowCount; row++) state[groupIds[row]! * 2 + isNull[row]!]! += sign;
    } else if (this.groupCount === 1) state[0]! += sign * rowCount;
    else countRows(state, groupIds, rowCount, sign);
  }

  retract(batch: BatchView, groupIds: Int32Array): void {
    this.update(batch, groupIds, -1);
  }

  getNullCount(groupId: number): number {
    return this.state[groupId * 2 + 1]!;
  }
}
