import type { Accumulator } from '../accumulators/accumulator.ts';
import type { BatchView } from '../batch-view.ts';

/**
 * An accumulator from which rows can be removed. It is read like the accumulator that it extends, and can be the
 * source of a `merge`. It cannot be the target of one, or be deserialized.
 */
export interface RetractableAccumulator extends Accumulator {
  /** Removes rows that were added to the same groups with the same values. */
  retract(batch: BatchView, groupIds: Int32Array): void;
  /** Empties a group. */
  resetGroup(groupId: number): void;
}

/** Reports that the value of a group is no longer correct, and must be recomputed from its rows. */
export type MarkStale = (groupId: number) => void;
