import * as v from 'valibot';
import { CoMomentAccumulator } from '../components/accumulators/co-moments.ts';
import type { FixedAccumulator } from '../components/accumulators/fixed-accumulator.ts';
import { MomentAccumulator } from '../components/accumulators/moments.ts';
import { NumericMinMax } from '../components/accumulators/numeric-min-max.ts';
import { ValueBuffer } from '../components/accumulators/value-buffer.ts';
import { ONE_FIELD, TWO_FIELDS } from '../components/aggregators/aggregator.ts';
import type { Attribute } from '../components/attribute.ts';
import type { BatchView } from '../components/batch-view.ts';
import * as calendar from '../components/calendar.ts';
import { EPOCHS } from '../components/epoch.ts';
import { bisect } from '../core/bisect.ts';
import type { Entries } from '../core/schema.ts';
import { toFiniteOrNaN } from './expressions/kernels.ts';

const defineAttribute = <Params extends Entries, State extends FixedAccumulator>(
  definition: Attribute<Params, State>,
): Attribute<Params, State> => definition;

/** Returns `base + (value - origin) * factor / divisor` for each value of a field. */
function rescaleField(
  batch: BatchView,
  field: string,
  { origin = 0, factor = 1, divisor = 1, base = 0 },
): Float64Array {
  const [values, output] = [batch.getNumbers(field), batch.allocateFloat64()];
  for (let row = 0; row < batch.rowCount; row++)
    output[row] = toFiniteOrNaN(base + ((values[row]! - origin) * factor) / divisor);
  return output;
}

const getStandardScale = (moments: MomentAccumulator): { origin: number; divisor: number } => ({
  origin: moments.getMean(0),
  divisor: Math.sqrt(moments.getVariance(0, 0)),
});

const computeFitted = (
  batch: BatchView,
  { by }: { by: string },
  moments: CoMomentAccumulator,
): Float64Array =>
  rescaleField(batch, by, {
    origin: moments.getMeanBy(0),
    factor: moments.getSlope(0),
    base: moments.getMean(0),
  });

const getModulo = (value: number, period: number): number => value - Math.floor(value / period) * period;

const DATE_PARTS = {
  year: calendar.getYear,
  quarter: (time) => Math.floor((calendar.getMonthIndex(time) % 12) / 3) + 1,
  month: (time) => (calendar.getMonthIndex(time) % 12) + 1,
  week: (time) => calendar.getIsoWeek(calendar.getEpochWeek(time))[1],
  day: calendar.getDayOfMonth,
  weekday: calendar.getWeekday,
  hour: (time) => getModulo(calendar.getEpochHour(time), 24),
  minute: (time) => getModulo(calendar.getEpochMinute(time), 60),
} satisfies Record<string, (time: number) => number>;

export const ATTRIBUTES = {
  formula: defineAttribute({ params: { expression: v.string() } }),
  datePart: defineAttribute({
    params: {
      ...ONE_FIELD,
      part: v.picklist(Object.keys(DATE_PARTS) as (keyof typeof DATE_PARTS)[]),
      epoch: v.optional(v.picklist(EPOCHS)),
    },
    compute: (batch, { field, part, epoch }) =>
      calendar.mapTimes(
        batch.getWallTimes(field, epoch),
        batch.rowCount,
        batch.allocateFloat64(),
        DATE_PARTS[part],
      ),
  }),
  zscore: defineAttribute({
    params: ONE_FIELD,
    statistic: MomentAccumulator,
    compute: (batch, { field }, moments) => rescaleField(batch, field, getStandardScale(moments)),
  }),
  tscore: defineAttribute({
    params: ONE_FIELD,
    statistic: MomentAccumulator,
    compute: (batch, { field }, moments) =>
      rescaleField(batch, field, { ...getStandardScale(moments), factor: 10, base: 50 }),
  }),
  normalized: defineAttribute({
    params: ONE_FIELD,
    statistic: NumericMinMax,
    compute: (batch, { field }, range) =>
      rescaleField(batch, field, { origin: range.getMin(0), divisor: range.getMax(0) - range.getMin(0) }),
  }),
  fitted: defineAttribute({
    params: TWO_FIELDS,
    statistic: CoMomentAccumulator,
    compute: computeFitted,
  }),
  residual: defineAttribute({
    params: TWO_FIELDS,
    statistic: CoMomentAccumulator,
    compute(batch, params, moments) {
      const [output, values] = [computeFitted(batch, params, moments), batch.getNumbers(params.field)];
      for (let row = 0; row < batch.rowCount; row++) output[row] = toFiniteOrNaN(values[row]! - output[row]!);
      return output;
    },
  }),
  percentileRank: defineAttribute({
    params: ONE_FIELD,
    statistic: ValueBuffer,
    buffers: true,
    compute(batch, { field }, buffer) {
      const [values, sorted, output] = [
        batch.getNumbers(field),
        buffer.getSortedValues(),
        batch.allocateFloat64(),
      ];
      const otherCount = Math.max(sorted.length - 1, 1);
      for (let row = 0; row < batch.rowCount; row++) {
        const value = values[row]!;
        const rank = Number.isNaN(value) ? NaN : bisect(0, sorted.length, (index) => sorted[index]! >= value);
        output[row] = (100 * rank) / otherCount;
      }
      return output;
    },
  }),
};
