import type { DISTRIBUTIONS } from '../core/synth-spec.ts';
import type { OPERATORS } from './operator-table.ts';

type Operators = typeof OPERATORS & { distributions: typeof DISTRIBUTIONS };

/**
 * The description of each operator, for the manifest and docs/reference.md. It is separate from the definitions,
 * so that a bundle has it only if it has `manifest`.
 */
export const OPERATOR_SUMMARIES: {
  readonly [Kind in keyof Operators]: Record<keyof Operators[Kind], string>;
} = {
  filters: {
    include: 'Passes rows whose value is one of `values`, which may include null.',
    exclude: 'Excludes rows whose value is one of `values`. Nulls pass unless they are listed.',
    range: 'Passes numbers, dates or strings from `min` to `max`, inclusive. Either may be omitted.',
    isNull: 'Passes rows whose value is null, missing or NaN.',
    notNull: 'Passes rows that have a value.',
  },
  attributes: {
    formula: 'The value of an `expression`.',
    datePart: 'One `part` of a date, as a number. A week is the ISO week, and a weekday is 1 for Monday.',
    zscore: 'The distance from the mean in population standard deviations. Null at zero variance.',
    tscore: '50 plus 10 times the z-score.',
    normalized: 'From 0 at the minimum to 1 at the maximum. Null if they are equal.',
    fitted: 'What the least-squares line of `field` on `by` predicts for the row.',
    residual: '`field` minus its fitted value.',
    percentileRank: 'The percentage of the other values that are smaller, from 0 to 100.',
  },
  groupers: {
    category: 'One group for each value. A field name in `groupBy` is shorthand for this.',
    range:
      'Bins of one `width`. The key is the lower edge, which belongs to the bin. `fill` adds the empty bins.',
    date: "Calendar buckets of `step` units, with keys such as `2026-03-01T10:00`, `2026-03-01`, `2026-W09`, `2026-03`, `2026-Q1` and `2026`, or milliseconds with `key: 'epoch'`. A weekday is 1 for Monday to 7 for Sunday. `fill` adds the empty buckets.",
    quantile:
      'Bands with equal fractions of the rows, numbered from 1. Equal values share the band of the first.',
  },
  aggregators: {
    count: 'The number of values in `field`, or of rows without one.',
    nullCount: 'The number of rows in which `field` is null, missing or NaN.',
    frequency: 'The number of rows in which `field` equals `value`.',
    sum: 'The sum, compensated for rounding.',
    mean: 'The arithmetic mean.',
    ratio: 'The sum of `field` over the sum of `by`, in the rows that have both.',
    weightedMean: 'The mean of `field` with the weights in `by`.',
    min: 'The minimum number, date or string.',
    max: 'The maximum number, date or string.',
    range: 'The maximum number minus the minimum.',
    approxPercentile: 'A live percentile `p`, within 1% of the value.',
    median: 'The middle value, or the mean of the middle two.',
    percentile: 'The percentile `p` from 0 to 100, linear at (n - 1)p / 100.',
    variance: 'The sample variance, over n - 1. Null below two values.',
    stddev: 'The sample standard deviation, over n - 1. Null below two values.',
    variancePop: 'The population variance, over n.',
    stddevPop: 'The population standard deviation, over n.',
    skewness: 'The population skewness. Null at zero variance.',
    kurtosis: 'The population excess kurtosis, which is 0 for a normal distribution. Null at zero variance.',
    ciLower: "The lower bound of the mean at a `confidence`, by Student's t. Null below two values.",
    ciUpper: "The upper bound of the mean at a `confidence`, by Student's t. Null below two values.",
    slope: 'The least-squares slope of `field` on `by`.',
    intercept: 'The least-squares value of `field` where `by` is 0.',
    correlation: "Pearson's correlation of `field` and `by`. Null if either has zero variance.",
    approxDistinct: 'A live distinct count in bounded memory: exact up to 512, and within about 2% above.',
    distinctCount: 'The exact number of distinct values.',
    distinctSum: 'The sum of the first value of `field` for each key in `by`.',
    mode: 'The most frequent value. A tie goes to the smallest.',
  },
  overlays: {
    shareOfTotal: 'The value over the sum of all rows, from 0 to 1.',
    indexVsPrior: '100 times the value over that of the previous row.',
    deltaVsPrior: 'The value minus that of the previous row.',
    rollingMean: 'The mean of the last `window` rows, or of as many as there are so far.',
  },
  compositionOverlays: {
    indexVsSlot: '100 times the value in `slot` over that of the row with the same keys in `reference`.',
    deltaVsSlot: 'The value in `slot` minus that of the row with the same keys in `reference`.',
  },
  distributions: {
    uniform: 'Uniformly distributed from `min` to `max`.',
    normal: 'Normally distributed.',
    lognormal: 'Its logarithm is normal, with mean `mu` and standard deviation `sigma`.',
    poisson: 'Counts with a mean of `lambda`.',
    bernoulli: 'True with probability `p`.',
    category: 'One of `values`, uniformly or by `weights`.',
    sequence: '`start`, and `step` more for each row.',
    date: 'An ISO string, uniformly from `from` to `to`: a day if both are at midnight, and otherwise a second.',
  },
};
