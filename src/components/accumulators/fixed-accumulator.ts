import { ensureCapacity, getGrowthByteLength } from '../../core/typed-arrays.ts';
import type { BatchView } from '../batch-view.ts';
import { assertState, readNumbers, serializeNumbers } from '../saved-state.ts';
import type { Accumulator, AccumulatorParams } from './accumulator.ts';

/** An empty accumulator with its typed array. A window has one for each aggregate and pane. */
const INSTANCE_BYTES = 320;

/** An accumulator with `width` adjacent numbers per group, initially 0. The first is the count. */
export abstract class FixedAccumulator implements Accumulator {
  protected state = new Float64Array(0);
  protected groupCount = 0;
  protected readonly field: string;
  protected readonly by: string;
  protected readonly params: AccumulatorParams;
  protected abstract readonly width: number;

  constructor(params: AccumulatorParams) {
    this.params = params;
    this.field = params.field!;
    this.by = params.by!;
  }

  get bufferedValueCount(): number {
    return 0;
  }

  abstract update(batch: BatchView, groupIds: Int32Array): void;

  /** Merges the group at `source[sourceBase]` into that at `state[base]`, except its count. Default: addition. */
  protected mergeGroup(base: number, source: Float64Array, sourceBase: number): void {
    for (let index = 1; index < this.width; index++) this.state[base + index]! += source[sourceBase + index]!;
  }

  /** A subclass that overrides `merge` has state outside the array, which it merges in one call. */
  get supportsRangeMerge(): boolean {
    return this.merge === FixedAccumulator.prototype.merge;
  }

  merge(source: this, groupMap: Int32Array, start = 0, end = source.groupCount): void {
    const { width, state } = this;
    for (let groupId = start; groupId < end; groupId++) {
      const base = groupMap[groupId]! * width;
      this.mergeGroup(base, source.state, groupId * width);
      state[base]! += source.getCount(groupId);
    }
  }

  resize(groupCount: number): void {
    this.groupCount = groupCount;
    this.state = ensureCapacity(this.state, groupCount * this.width);
  }

  resetGroup(groupId: number): void {
    this.state.fill(0, groupId * this.width, (groupId + 1) * this.width);
  }

  getCount(groupId: number): number {
    return this.state[groupId * this.width]!;
  }

  getByteLength(): number {
    return INSTANCE_BYTES + this.state.byteLength;
  }

  predictGrowth(groupCount: number, _valueCount: number): number {
    return getGrowthByteLength(this.state, groupCount * this.width);
  }

  /** Whether two accumulators of the same size have identical bits. */
  equals(other: this): boolean {
    return this.state.every((value, index) => Object.is(value, other.state[index]));
  }

  serialize(): unknown {
    return serializeNumbers(this.state.subarray(0, this.groupCount * this.width));
  }

  deserialize(saved: unknown): void {
    this.state.set(readNumbers(saved, this.groupCount * this.width));
    for (let groupId = 0; groupId < this.groupCount; groupId++) {
      const count = this.getCount(groupId);
      assertState(Number.isSafeInteger(count) && count >= 0, 'a count', count);
    }
  }
}
