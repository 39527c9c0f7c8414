import type { AccumulatorParams, AccumulatorType } from '../accumulators/accumulator.ts';
import { CoMomentAccumulator } from '../accumulators/co-moments.ts';
import { DistinctSumAccumulator } from '../accumulators/distinct-sums.ts';
import { FrequencyTable } from '../accumulators/frequency-table.ts';
import { MinMaxAccumulator } from '../accumulators/min-max.ts';
import { HigherMomentAccumulator, MomentAccumulator } from '../accumulators/moments.ts';
import { NumericMinMax } from '../accumulators/numeric-min-max.ts';
import { PairSumAccumulator } from '../accumulators/pair-sums.ts';
import { SumAccumulator } from '../accumulators/sums.ts';
import { ValueBuffer } from '../accumulators/value-buffer.ts';
import { RetractableDistinctSums, RetractableFrequencyTable } from './keyed.ts';
import { RetractableCoMoments, RetractableMoments } from './moments.ts';
import { RetractableMinMax, RetractableNumericMinMax, RetractableValues } from './order-statistics.ts';
import type { MarkStale, RetractableAccumulator } from './retractable.ts';
import { RetractablePairSums, RetractableSums } from './sums.ts';

export type { MarkStale, RetractableAccumulator };

type Factory = (params: AccumulatorParams, markStale: MarkStale) => RetractableAccumulator;

/**
 * The accumulators that need extra state to retract. Each subclass adds only that state, so an append-only run pays
 * nothing for it, and an aggregator reads both in the same way.
 */
const FACTORIES = new Map<AccumulatorType, Factory>([
  [SumAccumulator, (params, markStale) => new RetractableSums(params, markStale)],
  [PairSumAccumulator, (params, markStale) => new RetractablePairSums(params, markStale)],
  [MomentAccumulator, (params, markStale) => new RetractableMoments(params, markStale, 2)],
  [HigherMomentAccumulator, (params, markStale) => new RetractableMoments(params, markStale, 4)],
  [CoMomentAccumulator, (params, markStale) => new RetractableCoMoments(params, markStale)],
  [NumericMinMax, (params, markStale) => new RetractableNumericMinMax(params, markStale)],
  [MinMaxAccumulator, (params, markStale) => new RetractableMinMax(params, markStale)],
  [ValueBuffer, (params) => new RetractableValues(params)],
  [FrequencyTable, (params) => new RetractableFrequencyTable(params)],
  [DistinctSumAccumulator, (params, markStale) => new RetractableDistinctSums(params, markStale)],
]);

/**
 * Creates the retractable variant of any accumulator. Before it reads a group that was passed to `markStale`, the
 * caller resets the group and adds its current rows in order of first insertion, ignoring `markStale` meanwhile.
 */
export function createRetractableAccumulator(
  type: AccumulatorType,
  params: AccumulatorParams,
  markStale: MarkStale,
): RetractableAccumulator {
  const accumulator =
    FACTORIES.get(type)?.(params, markStale) ?? (new type(params) as RetractableAccumulator);
  if (type.retraction !== 'recompute') return accumulator;
  accumulator.retract = ({ rowCount }, groupIds) => {
    for (let row = 0; row < rowCount; row++) markStale(groupIds[row]!);
  };
  return accumulator;
}
