import type { Scalar } from '../../core/schema.ts';
import type { BatchView } from '../batch-view.ts';
import { createKeyMapper, type CellMapper } from '../coercion.ts';
import { createMembershipTest } from '../compare.ts';
import { FixedAccumulator } from './fixed-accumulator.ts';

/** The number of values of a field that equal `value`. */
export class MatchAccumulator extends FixedAccumulator {
  static readonly id = 'matches';
  static readonly retraction = 'inverse';
  #matchCells: CellMapper<number | null> | undefined;
  protected readonly width = 2;

  update(batch: BatchView, groupIds: Int32Array, sign = 1): void {
    const { state } = this;
    if (!this.#matchCells) {
      const isMatch = createMembershipTest([this.params.value as Scalar], batch.context.zone);
      this.#matchCells = createKeyMapper(this.field, (key) => (key === null ? null : Number(isMatch(key))));
    }
    const matches = this.#matchCells(batch, batch.getColumn(this.field));
    for (let row = 0; row < batch.rowCount; row++) {
      if (matches[row] === null) continue;
      state[groupIds[row]! * 2]! += sign;
      state[groupIds[row]! * 2 + 1]! += sign * matches[row]!;
    }
  }

  retract(batch: BatchView, groupIds: Int32Array): void {
    this.update(batch, groupIds, -1);
  }

  getMatchCount(groupId: number): number {
    return this.state[groupId * 2 + 1]!;
  }
}
