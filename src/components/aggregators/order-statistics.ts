import { between } from '../../core/schema.ts';
import { LogHistogram } from '../accumulators/log-histogram.ts';
import { MinMaxAccumulator } from '../accumulators/min-max.ts';
import { NumericMinMax } from '../accumulators/numeric-min-max.ts';
import { ValueBuffer } from '../accumulators/value-buffer.ts';
import { toFiniteOrNull } from '../coercion.ts';
import { createFamily, ONE_FIELD } from './aggregator.ts';

const getMin = (values: MinMaxAccumulator | NumericMinMax, id: number) => values.getMin(id);
const getMax = (values: MinMaxAccumulator | NumericMinMax, id: number) => values.getMax(id);
const getPercentile = (values: ValueBuffer | LogHistogram, id: number, { p }: { p: number }) =>
  toFiniteOrNull(values.getPercentile(id, p));

const common = {
  mergeability: 'mergeable',
  params: ONE_FIELD,
  statistics: { min: getMin, max: getMax },
} as const;
const params = { ...ONE_FIELD, p: between(0, 100) };

const defineMinMax = createFamily({ ...common, accumulator: MinMaxAccumulator });
const defineRange = createFamily({ ...common, accumulator: NumericMinMax });
const defineExact = createFamily({
  mergeability: 'none',
  params,
  accumulator: ValueBuffer,
  alternative: 'approxPercentile',
});
const defineSketch = createFamily({
  mergeability: 'mergeable',
  params,
  accumulator: LogHistogram,
  approximate: true,
});

export const ORDER_STATISTICS = {
  min: defineMinMax(getMin),
  max: defineMinMax(getMax),
  range: defineRange((values, id) => toFiniteOrNull(values.getMax(id) - values.getMin(id))),
  approxPercentile: defineSketch(getPercentile, {
    statistics: { buckets: (sketch, id) => sketch.getBucketCount(id) },
  }),
  median: defineExact((values, id) => toFiniteOrNull(values.getPercentile(id, 50)), { params: ONE_FIELD }),
  percentile: defineExact(getPercentile),
};
