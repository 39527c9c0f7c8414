import { estimateByteLength, OBJECT_BYTES } from '../../core/byte-length.ts';
import { compareStrings } from '../keys.ts';
import { assertState, readIndexes, readList, readNumbers } from '../saved-state.ts';

/** A string that is ordered by `rank` first: the time of a date, or else 0. */
export interface RankedString {
  readonly rank: number;
  readonly value: string;
}

export const compareRanked = (left: RankedString, right: RankedString): number =>
  left.rank - right.rank || compareStrings(left.value, right.value);

/** The minimum and maximum string of each group. */
export class StringMinMax {
  readonly groups: ({ count: number; min: RankedString; max: RankedString } | undefined)[] = [];
  #byteLength = 0;

  add(groupId: number, min: RankedString, max = min, count = 1): void {
    while (this.groups.length <= groupId) this.groups.push(undefined);
    let group = this.groups[groupId];
    if (!group) {
      group = this.groups[groupId] = { count: 0, min, max };
      this.#byteLength += 3 * OBJECT_BYTES + estimateByteLength(min.value) + estimateByteLength(max.value);
    }
    group.count += count;
    const previousLength = group.min.value.length + group.max.value.length;
    if (compareRanked(min, group.min) < 0) group.min = min;
    if (compareRanked(max, group.max) > 0) group.max = max;
    this.#byteLength += 2 * (group.min.value.length + group.max.value.length - previousLength);
  }

  merge(source: StringMinMax, groupMap: Int32Array): void {
    source.groups.forEach((group, id) => group && this.add(groupMap[id]!, group.min, group.max, group.count));
  }

  getByteLength(): number {
    return this.#byteLength;
  }

  serialize(): unknown {
    return this.groups.map((group) =>
      group ? [group.count, group.min.rank, group.max.rank, group.min.value, group.max.value] : null,
    );
  }

  deserialize(saved: unknown, groupCount: number): void {
    for (const [groupId, entry] of readList(saved).entries()) {
      if (entry === null) continue;
      const [count, savedMinRank, savedMaxRank, min, max] = readList(entry, 5);
      const [minRank, maxRank] = readNumbers([savedMinRank, savedMaxRank]) as [number, number];
      assertState(groupId < groupCount, `a group id below ${groupCount}`, groupId);
      assertState(typeof min === 'string' && typeof max === 'string', 'a minimum and a maximum string');
      this.add(
        groupId,
        { rank: minRank, value: min },
        { rank: maxRank, value: max },
        readIndexes([count], Infinity)[0],
      );
    }
  }
}
