import type { BatchView } from '../batch-view.ts';
import type { CellDescription } from '../cell-errors.ts';
import type { Retraction } from '../mergeability.ts';

/** The parameters that determine an accumulator's state. Others, such as `p`, only affect how it is read. */
export interface AccumulatorParams {
  readonly field?: string | undefined;
  readonly by?: string | undefined;
  readonly value?: unknown;
  readonly options?: unknown;
}

/** Values whose type differs from that of most values of their field. */
export interface TypeMismatches {
  readonly count: number;
  readonly first: CellDescription;
  readonly expected: string;
}

/** The state of one aggregate for all groups, so that a batch is added in one loop. */
export interface Accumulator {
  /** The size of the state that grows with the input, in the units of `limits.bufferedValues`. */
  readonly bufferedValueCount: number;
  /** The type that the field is currently read as. When it changes, the value of every group may change. */
  readonly valueType?: string;
  getTypeMismatches?(): TypeMismatches | undefined;
  /** Grows to `groupCount` groups. */
  resize(groupCount: number): void;
  /** Adds row `i` to group `groupIds[i]`, in order. How rows are split into batches must not change any bit. */
  update(batch: BatchView, groupIds: Int32Array): void;
  /** `merge` accepts `start` and `end`, so that a large merge can be split into steps. */
  readonly supportsRangeMerge?: boolean;
  /** Adds each group `g` of `source`, or those in [start, end), to group `groupMap[g]`. `source` is not modified. */
  merge(source: this, groupMap: Int32Array, start?: number, end?: number): void;
  /** Returns the number of values in a group. */
  getCount(groupId: number): number;
  /** Estimates the memory of the state, in constant time. */
  getByteLength(): number;
  /** Returns what growing to `groupCount` groups and adding `valueCount` values would allocate in bulk. */
  predictGrowth(groupCount: number, valueCount: number): number;
  /** Returns plain JSON, from which `deserialize` restores the same bits. */
  serialize(): unknown;
  /** Restores into an empty accumulator of the saved size. Throws for anything that `serialize` cannot return. */
  deserialize(saved: unknown): void;
}

export interface AccumulatorType<Instance extends Accumulator = Accumulator> {
  /** Identifies the accumulator in saved states, so it never changes. */
  readonly id: string;
  /** The strategy of its variant in ../retraction. */
  readonly retraction: Retraction;
  new (params: AccumulatorParams): Instance;
}

/** A distinct value, or a row without its fields, counts as this many buffered values. */
export const ENTRY_WEIGHT = 8;
