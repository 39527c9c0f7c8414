import { KeyIndex } from '../key-index.ts';
import { PairIndex } from '../pair-index.ts';
import { readIndexes, readKeys, readList, readNumbers } from '../saved-state.ts';
import { ENTRY_WEIGHT } from './accumulator.ts';
import { FixedAccumulator } from './fixed-accumulator.ts';

/** The index of the number of distinct keys in the state of a group. */
export const DISTINCT_COUNT = 1;

/** An accumulator of class `partial`: one amount per group and key, merged by union in order of appearance. */
export abstract class KeyedAccumulator extends FixedAccumulator {
  readonly keyIndex = new KeyIndex();
  /** An entry is a pair of a group id and a key id. */
  protected readonly entries = new PairIndex();
  protected readonly amounts: number[] = [];

  override get bufferedValueCount(): number {
    return this.entries.size * ENTRY_WEIGHT;
  }

  /** Records an amount for a group and key, and updates the group's statistics except its count. */
  protected abstract addEntry(groupId: number, keyId: number, amount: number): void;

  protected hasEntry(_entry: number): boolean {
    return true;
  }

  getDistinctCount(groupId: number): number {
    return this.state[groupId * this.width + DISTINCT_COUNT]!;
  }

  /** The statistics are derived from the entries. */
  protected override mergeGroup(): void {}

  override merge(source: this, groupMap: Int32Array): void {
    const { leftIds, rightIds } = source.entries;
    const { amounts } = source;
    const keyMap = source.keyIndex.keys.map((key) => this.keyIndex.getId(key));
    for (let entry = 0; entry < amounts.length; entry++)
      if (source.hasEntry(entry))
        this.addEntry(groupMap[leftIds[entry]!]!, keyMap[rightIds[entry]!]!, amounts[entry]!);
    super.merge(source, groupMap);
  }

  override getByteLength(): number {
    const { keyIndex, entries, amounts } = this;
    return super.getByteLength() + keyIndex.getByteLength() + entries.getByteLength() + 8 * amounts.length;
  }

  override serialize(): unknown {
    const { leftIds, rightIds } = this.entries;
    return [
      Array.from({ length: this.groupCount }, (_, groupId) => this.getCount(groupId)),
      this.amounts.map((_, entry) => leftIds[entry]),
      this.amounts.map((_, entry) => this.keyIndex.keys[rightIds[entry]!]),
      this.amounts.map((amount) => amount + 0),
    ];
  }

  override deserialize(saved: unknown): void {
    const [counts, savedGroupIds, savedKeys, amounts] = readList(saved, 4);
    const groupIds = readIndexes(savedGroupIds, this.groupCount);
    const keys = readKeys(savedKeys, groupIds.length);
    for (const [entry, amount] of readNumbers(amounts, groupIds.length).entries())
      this.addEntry(groupIds[entry]!, this.keyIndex.getId(keys[entry]), amount);
    for (const [groupId, count] of readIndexes(counts, Infinity, this.groupCount).entries())
      this.state[groupId * this.width] = count;
  }
}
