/** Statistics of the numbers of one column over some rows. `termCount` counts the non-zero numbers. */
export interface ColumnStatistics {
  readonly sum: number;
  readonly count: number;
  readonly termCount: number;
  readonly min: number;
  readonly max: number;
}

export const EMPTY_STATISTICS: ColumnStatistics = {
  sum: 0,
  count: 0,
  termCount: 0,
  min: Infinity,
  max: -Infinity,
};

/** Returns `statistics` extended by `numbers[start, end)`, ignoring NaN. */
export function addNumbers(
  statistics: ColumnStatistics,
  numbers: Float64Array,
  start: number,
  end: number,
): ColumnStatistics {
  let { sum, count, termCount, min, max } = statistics;
  for (let index = start; index < end; index++) {
    const number = numbers[index]!;
    if (number !== number) continue;
    sum += number;
    count++;
    if (number !== 0) termCount++;
    if (number < min) min = number;
    if (number > max) max = number;
  }
  return { sum, count, termCount, min, max };
}

/** Tests a cell of a candidate summary row against the statistics of its column. */
export type SummaryTest = (statistics: ColumnStatistics, value: number) => boolean;

/** The total of rounded numbers differs slightly from their sum. */
const RELATIVE_TOLERANCE = 1e-3;

const isInRange: SummaryTest = ({ min, max }, value) => value >= min && value <= max;

export const isAnySum: SummaryTest = ({ sum, count }, value) =>
  count > 0 && Math.abs(value - sum) <= Math.abs(sum) * RELATIVE_TOLERANCE;
export const isSum: SummaryTest = (statistics, value) => value !== 0 && isAnySum(statistics, value);
export const isSumOfSeveral: SummaryTest = (statistics, value) =>
  statistics.termCount > 1 && isSum(statistics, value);

/** A fraction may be the mean rounded to its last digit. */
export const isMean: SummaryTest = (statistics, value) =>
  isAnySum(statistics, value * statistics.count) ||
  Math.abs(value - statistics.sum / statistics.count) <=
    0.5 / 10 ** (`${value}`.split('.')[1]?.length ?? Infinity);

/** Besides its sums, a total row may have a year, a rate or a mean. */
export const isSumOrInRange: SummaryTest = (statistics, value) =>
  isAnySum(statistics, value) || isInRange(statistics, value);
export const isSumOrMean: SummaryTest = (statistics, value) =>
  isAnySum(statistics, value) || isMean(statistics, value);

/** A sum that is unlikely to be a coincidence, unlike 1 + 2, 100 + 200 or 1 + 1 + 2. */
export const isSignificantSum: SummaryTest = (statistics, value) =>
  isSum(statistics, value) &&
  !isInRange(statistics, value) &&
  (statistics.termCount > 2 ? !/^-?[0-5]$/.test(`${value}`) : /[1-9]\.?\d[\d.]*[1-9]/.test(`${value}`));

/** A sum beyond the scale of ratings and small counts, in which one value often equals the sum of two others. */
export const isLargeSum: SummaryTest = (statistics, value) =>
  Math.abs(value) > 10 && isSumOfSeveral(statistics, value);

export const isSignificantMean: SummaryTest = (statistics, value) =>
  statistics.count > 2 && statistics.min < statistics.max && isMean(statistics, value);
