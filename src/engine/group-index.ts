import type { BatchView } from '../components/batch-view.ts';
import { KeyIndex } from '../components/key-index.ts';
import { PairIndex } from '../components/pair-index.ts';
import { getZeroGroupIds } from '../components/scratch-pool.ts';
import type { Scalar } from '../core/schema.ts';
import type { Plan } from '../plan/plan.ts';

/** Assigns ids to the groups of a request, from 0, in order of first appearance. A level is the index of a grouper. */
export class GroupIndex {
  /** The distinct keys of each level. */
  readonly keyIndexes: readonly KeyIndex[];
  /** The number of rows with a null key, for each level. */
  readonly nullCounts: number[];
  /** Each level after the first pairs the id so far with the id of its own key. */
  readonly #pairIndexes: readonly PairIndex[];
  readonly #groupers: Plan['groupers'];

  constructor(groupers: Plan['groupers']) {
    this.#groupers = groupers;
    this.keyIndexes = groupers.map(() => new KeyIndex());
    this.nullCounts = groupers.map(() => 0);
    this.#pairIndexes = groupers.slice(1).map(() => new PairIndex());
  }

  get size(): number {
    return this.#pairIndexes.at(-1)?.size ?? this.keyIndexes[0]?.keys.length ?? 1;
  }

  getByteLength(): number {
    let byteLength = 0;
    for (const index of this.keyIndexes) byteLength += index.getByteLength();
    for (const index of this.#pairIndexes) byteLength += index.getByteLength();
    return byteLength;
  }

  /** Returns the group id of each row, and adds the groups that are new. */
  getIds(batch: BatchView): Int32Array {
    const { rowCount } = batch;
    let groupIds: Int32Array | undefined;
    for (let level = 0; level < this.#groupers.length; level++) {
      const { definition, params } = this.#groupers[level]!;
      const keyIndex = this.keyIndexes[level]!;
      const keyIds = keyIndex.getIds(batch, params.field!, definition.getKeys(batch, params));
      const { nullId } = keyIndex;
      let nullCount = 0;
      for (let row = 0; nullId >= 0 && row < rowCount; row++) nullCount += +(keyIds[row] === nullId);
      this.nullCounts[level]! += nullCount * (batch.source.weights?.[0] ?? 1);
      groupIds = groupIds
        ? this.#pairIndexes[level - 1]!.getIds(groupIds, keyIds, rowCount, batch.allocateInt32())
        : keyIds;
    }
    return groupIds ?? getZeroGroupIds(rowCount);
  }

  /** Returns the id of the group that has `getKey(level)` at each level, and adds it if it is new. */
  getId(getKey: (level: number) => Scalar): number {
    let groupId = 0;
    for (let level = 0; level < this.keyIndexes.length; level++) {
      const keyId = this.keyIndexes[level]!.getId(getKey(level));
      groupId = level === 0 ? keyId : this.#pairIndexes[level - 1]!.getId(groupId, keyId);
    }
    return groupId;
  }

  getKeyId(groupId: number, level: number): number {
    const pairIndexes = this.#pairIndexes;
    let id = groupId;
    for (let laterLevel = pairIndexes.length; laterLevel > level; laterLevel--)
      id = pairIndexes[laterLevel - 1]!.leftIds[id]!;
    return level === 0 ? id : pairIndexes[level - 1]!.rightIds[id]!;
  }

  getKey(groupId: number, level: number): Scalar {
    return this.keyIndexes[level]!.keys[this.getKeyId(groupId, level)]!;
  }

  /** Returns a string that identifies the group in any index of the same plan. */
  serializeKeys(groupId: number): string {
    return JSON.stringify(this.#groupers.map((_, level) => this.getKey(groupId, level)));
  }
}
