import type { Scalar } from '../../core/schema.ts';
import type { BatchView } from '../batch-view.ts';
import { compareKeys } from '../keys.ts';
import { DISTINCT_COUNT, KeyedAccumulator } from './keyed-accumulator.ts';

export const MODE_COUNT = 2;
export const MODE_KEY_ID = 3;
const WIDTH = 4;

/** The number of occurrences of each value. */
export class FrequencyTable extends KeyedAccumulator {
  static readonly id = 'tallies';
  static readonly retraction = 'multiset';
  protected readonly width = WIDTH;

  update(batch: BatchView, groupIds: Int32Array, sign = 1): void {
    const keyIds = this.keyIndex.getIds(batch, this.field);
    const { nullId } = this.keyIndex;
    const { state } = this;
    const { rowCount } = batch;
    for (let row = 0; row < rowCount; row++) {
      if (keyIds[row] === nullId) continue;
      state[groupIds[row]! * WIDTH]! += sign;
      this.addEntry(groupIds[row]!, keyIds[row]!, sign);
    }
  }

  protected addEntry(groupId: number, keyId: number, amount: number): void {
    const { state, amounts } = this;
    const base = groupId * WIDTH;
    const entry = this.entries.getId(groupId, keyId);
    if (entry === amounts.length) {
      amounts.push(0);
      state[base + DISTINCT_COUNT]!++;
    }
    this.offerMode(base, keyId, (amounts[entry]! += amount));
  }

  /** Makes a key the mode if it is more frequent, or as frequent and smaller. */
  protected offerMode(base: number, keyId: number, count: number): void {
    const { state } = this;
    if (count < state[base + MODE_COUNT]!) return;
    const { keys } = this.keyIndex;
    if (
      count > state[base + MODE_COUNT]! ||
      compareKeys(keys[keyId]!, keys[state[base + MODE_KEY_ID]!]!) < 0
    ) {
      state[base + MODE_COUNT] = count;
      state[base + MODE_KEY_ID] = keyId;
    }
  }

  getMode(groupId: number): Scalar {
    return this.getCount(groupId) > 0
      ? this.keyIndex.keys[this.state[groupId * WIDTH + MODE_KEY_ID]!]!
      : null;
  }

  getModeCount(groupId: number): number {
    return this.state[groupId * WIDTH + MODE_COUNT]!;
  }
}
