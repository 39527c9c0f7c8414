import * as v from 'valibot';
import { finite } from '../../core/schema.ts';
import { CountAccumulator } from '../accumulators/counts.ts';
import { MatchAccumulator } from '../accumulators/matches.ts';
import { PairSumAccumulator } from '../accumulators/pair-sums.ts';
import { SumAccumulator } from '../accumulators/sums.ts';
import { toFiniteOrNull } from '../coercion.ts';
import { createFamily, ONE_FIELD, TWO_FIELDS } from './aggregator.ts';

const mergeability = 'mergeable';
const getSum = (sums: SumAccumulator | PairSumAccumulator, id: number): number => sums.getSum(id);
const getSumBy = (sums: PairSumAccumulator, id: number): number => sums.getSumBy(id);

const defineCount = createFamily({
  mergeability,
  params: ONE_FIELD,
  accumulator: CountAccumulator,
  exact: true,
});
const defineSum = createFamily({ mergeability, params: ONE_FIELD, accumulator: SumAccumulator });
const definePairSum = createFamily({ mergeability, params: TWO_FIELDS, accumulator: PairSumAccumulator });
const defineMatch = createFamily({
  mergeability,
  params: ONE_FIELD,
  accumulator: MatchAccumulator,
  exact: true,
});

/** Counts, sums and their quotients. */
export const TOTALS = {
  count: defineCount((counts, id) => counts.getCount(id), { params: { field: v.optional(v.string()) } }),
  nullCount: defineCount((counts, id) => counts.getNullCount(id)),
  frequency: defineMatch((matches, id) => matches.getMatchCount(id), {
    params: { ...ONE_FIELD, value: v.union([v.string(), finite(), v.boolean()]) },
    statistics: { matches: (matches, id) => matches.getMatchCount(id) },
  }),
  sum: defineSum(getSum, { statistics: { sum: getSum } }),
  mean: defineSum((sums, id) => toFiniteOrNull(sums.getMean(id)), {
    statistics: { sum: getSum, mean: (sums, id) => sums.getMean(id) },
  }),
  ratio: definePairSum((sums, id) => toFiniteOrNull(sums.getSum(id) / sums.getSumBy(id)), {
    statistics: { sum: getSum, sumBy: getSumBy },
  }),
  weightedMean: definePairSum((sums, id) => toFiniteOrNull(sums.getWeightedSum(id) / sums.getSumBy(id)), {
    statistics: { weightedSum: (sums, id) => sums.getWeightedSum(id), sumBy: getSumBy },
  }),
};
