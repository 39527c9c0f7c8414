import { OBJECT_BYTES } from '../../core/byte-length.ts';
import { readList } from '../saved-state.ts';
import { FixedAccumulator } from './fixed-accumulator.ts';

/** About the size of an empty Set, Map or array with its first items. */
const EMPTY_STATE_BYTES = 4 * OBJECT_BYTES;

/** An accumulator with a count and one object per group: for sketches and custom components. */
export abstract class ObjectAccumulator<State> extends FixedAccumulator {
  protected readonly states: State[] = [];
  protected readonly width = 1;

  protected abstract createState(): State;
  /** May modify and return `target`. The result shares no mutable part with `source`. */
  protected abstract mergeStates(target: State, source: State): State;
  protected abstract serializeState(state: State): unknown;
  protected abstract deserializeState(saved: unknown): State;

  override resize(groupCount: number): void {
    super.resize(groupCount);
    while (this.states.length < groupCount) this.states.push(this.createState());
  }

  override resetGroup(groupId: number): void {
    super.resetGroup(groupId);
    this.states[groupId] = this.createState();
  }

  override merge(source: this, groupMap: Int32Array): void {
    super.merge(source, groupMap);
    for (const [groupId, state] of source.states.entries()) {
      const targetId = groupMap[groupId]!;
      this.states[targetId] = this.mergeStates(this.states[targetId]!, state);
    }
  }

  override getByteLength(): number {
    return super.getByteLength() + EMPTY_STATE_BYTES * this.groupCount;
  }

  override predictGrowth(groupCount: number, valueCount: number): number {
    return super.predictGrowth(groupCount, valueCount) + EMPTY_STATE_BYTES * (groupCount - this.groupCount);
  }

  override serialize(): unknown {
    return [super.serialize(), this.states.map((state) => this.serializeState(state))];
  }

  override deserialize(saved: unknown): void {
    const [counts, states] = readList(saved, 2);
    super.deserialize(counts);
    for (const [groupId, state] of readList(states, this.groupCount).entries())
      this.states[groupId] = this.deserializeState(state);
  }
}
