import { DistinctSumAccumulator } from '../accumulators/distinct-sums.ts';
import { FrequencyTable } from '../accumulators/frequency-table.ts';
import { HyperLogLog } from '../accumulators/hyperloglog.ts';
import { createFamily, ONE_FIELD, TWO_FIELDS } from './aggregator.ts';

const getDistinctCount = (values: Pick<HyperLogLog, 'getDistinctCount'>, id: number): number =>
  values.getDistinctCount(id);
const getSum = (sums: DistinctSumAccumulator, id: number): number => sums.getSum(id);

const common = { params: ONE_FIELD, exact: true } as const;
const defineSketch = createFamily({
  ...common,
  mergeability: 'mergeable',
  accumulator: HyperLogLog,
  approximate: true,
});
const defineFrequency = createFamily({ ...common, mergeability: 'partial', accumulator: FrequencyTable });
const defineSum = createFamily({
  mergeability: 'partial',
  params: TWO_FIELDS,
  accumulator: DistinctSumAccumulator,
});

/** Aggregates of the distinct values of a field. */
export const DISTINCT_VALUES = {
  approxDistinct: defineSketch(getDistinctCount),
  distinctCount: defineFrequency(getDistinctCount, {
    statistics: { distinct: getDistinctCount },
  }),
  distinctSum: defineSum(getSum, {
    statistics: { distinct: getDistinctCount, sum: getSum },
  }),
  mode: defineFrequency((table, id) => table.getMode(id), {
    statistics: { distinct: getDistinctCount, modeCount: (table, id) => table.getModeCount(id) },
  }),
};
