import type { Entries, SchemaOutput } from '../core/schema.ts';
import type { AccumulatorType } from './accumulators/accumulator.ts';
import type { FixedAccumulator } from './accumulators/fixed-accumulator.ts';
import type { BatchView } from './batch-view.ts';

/** A derived column. */
export interface Attribute<
  Params extends Entries = Entries,
  State extends FixedAccumulator = FixedAccumulator,
> {
  readonly params: Params;
  /** The statistic over all rows that the attribute needs. An earlier pass collects it, as group 0. */
  readonly statistic?: AccumulatorType<State>;
  /** The later pass reads a buffer, not the source. */
  readonly buffers?: true;
  /** Returns the value of each row, with NaN for null. A formula has no `compute`: its expression is compiled. */
  compute?(batch: BatchView, params: SchemaOutput<Params>, statistic: State): Float64Array;
}
