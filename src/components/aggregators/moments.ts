import * as v from 'valibot';
import { CoMomentAccumulator } from '../accumulators/co-moments.ts';
import { HigherMomentAccumulator, MomentAccumulator } from '../accumulators/moments.ts';
import { toFiniteOrNull } from '../coercion.ts';
import { createFamily, ONE_FIELD, TWO_FIELDS } from './aggregator.ts';
import { getCriticalT } from './student-t.ts';

const statistics = {
  mean: (moments: MomentAccumulator, id: number): number => moments.getMean(id),
  m2: (moments: MomentAccumulator, id: number): number => moments.getM2(id),
};
const common = { mergeability: 'mergeable', params: ONE_FIELD, statistics } as const;
const confidence = v.optional(v.pipe(v.number(), v.gtValue(0), v.ltValue(1)), 0.95);

const defineMoment = createFamily({ ...common, accumulator: MomentAccumulator });
const defineHigherMoment = createFamily({ ...common, accumulator: HigherMomentAccumulator });
const defineRegression = createFamily({
  mergeability: 'mergeable',
  params: TWO_FIELDS,
  accumulator: CoMomentAccumulator,
  statistics: {
    mean: (moments, id) => moments.getMean(id),
    meanBy: (moments, id) => moments.getMeanBy(id),
    m2: (moments, id) => moments.getM2(id),
    m2By: (moments, id) => moments.getM2By(id),
    coMoment: (moments, id) => moments.getCoMoment(id),
  },
});

/** `sign` is -1 for the lower bound of the confidence interval of the mean, and 1 for the upper. */
const defineBound = (sign: number) =>
  defineMoment(
    (moments, id, params) => {
      const count = moments.getCount(id);
      const margin =
        getCriticalT(params.confidence, count - 1) * Math.sqrt(moments.getVariance(id, 1) / count);
      return toFiniteOrNull(moments.getMean(id) + sign * margin);
    },
    { params: { ...ONE_FIELD, confidence } },
  );

function getCorrelation(moments: CoMomentAccumulator, id: number): number | null {
  const coefficient = moments.getCoMoment(id) / Math.sqrt(moments.getM2(id)) / Math.sqrt(moments.getM2By(id));
  // Rounding can take a perfect correlation slightly past 1.
  return Number.isFinite(coefficient) ? Math.max(-1, Math.min(coefficient + 0, 1)) : null;
}

/** Dispersion, shape and least-squares regression. */
export const MOMENTS = {
  variance: defineMoment((moments, id) => toFiniteOrNull(moments.getVariance(id, 1))),
  stddev: defineMoment((moments, id) => toFiniteOrNull(Math.sqrt(moments.getVariance(id, 1)))),
  variancePop: defineMoment((moments, id) => toFiniteOrNull(moments.getVariance(id, 0))),
  stddevPop: defineMoment((moments, id) => toFiniteOrNull(Math.sqrt(moments.getVariance(id, 0)))),
  skewness: defineHigherMoment(
    (moments, id) =>
      toFiniteOrNull(moments.getM3(id) / moments.getCount(id) / moments.getVariance(id, 0) ** 1.5),
    { statistics: { ...statistics, m3: (moments, id) => moments.getM3(id) } },
  ),
  kurtosis: defineHigherMoment(
    (moments, id) =>
      toFiniteOrNull(moments.getM4(id) / moments.getCount(id) / moments.getVariance(id, 0) ** 2 - 3),
    { statistics: { ...statistics, m4: (moments, id) => moments.getM4(id) } },
  ),
  ciLower: defineBound(-1),
  ciUpper: defineBound(1),
  slope: defineRegression((moments, id) => toFiniteOrNull(moments.getSlope(id))),
  intercept: defineRegression((moments, id) =>
    toFiniteOrNull(moments.getMean(id) - moments.getSlope(id) * moments.getMeanBy(id)),
  ),
  correlation: defineRegression(getCorrelation),
};
