import * as v from 'valibot';
import { integer, type Scalar, type SchemaOutput } from '../../core/schema.ts';
import * as calendar from '../calendar.ts';
import { EPOCHS } from '../epoch.ts';
import { DAY, HOUR, MINUTE, SECOND, type TimeZone } from '../time-zone.ts';
import { defineGrouper, FILL_PARAM, GROUPER_PARAMS } from './grouper.ts';

/*
 * A key is the index of a bucket of wall-clock time, and is stored in saved states. When the clock is set back, the
 * second occurrence of a bucket has `REPEAT` added to its key.
 */
const REPEAT = 0.5;

/** All times are wall-clock milliseconds read as UTC. */
interface Unit {
  readonly getIndex: (time: number) => number;
  readonly getStart: (index: number) => number;
  readonly format: (index: number) => Scalar;
  /** It is shorter than a day, so a clock change can repeat or skip it. */
  readonly isTimeOfDay?: boolean;
}

const padInteger = (value: number, length: number): string => String(Math.floor(value)).padStart(length, '0');

const defineFixedUnit = (duration: number, labelLength: number): Unit => ({
  getIndex: (time) => Math.floor(time / duration),
  getStart: (index) => index * duration,
  format: (index) => new Date(index * duration).toISOString().slice(0, labelLength),
  isTimeOfDay: duration < DAY,
});

const defineMonthsUnit = (monthCount: number, format: Unit['format']): Unit => ({
  getIndex: (time) => Math.floor(calendar.getMonthIndex(time) / monthCount),
  getStart: (index) => calendar.getMonthStart(index * monthCount),
  format,
});

function formatWeek(epochWeek: number): string {
  const [year, week] = calendar.getIsoWeek(epochWeek);
  return `${padInteger(year, 4)}-W${padInteger(week, 2)}`;
}

const UNITS = {
  second: defineFixedUnit(SECOND, 19),
  minute: defineFixedUnit(MINUTE, 16),
  hour: defineFixedUnit(HOUR, 16),
  day: defineFixedUnit(DAY, 10),
  week: { getIndex: calendar.getEpochWeek, getStart: (week) => (week * 7 - 3) * DAY, format: formatWeek },
  month: defineMonthsUnit(1, (month) => `${padInteger(month / 12, 4)}-${padInteger((month % 12) + 1, 2)}`),
  quarter: defineMonthsUnit(3, (quarter) => `${padInteger(quarter / 4, 4)}-Q${(quarter % 4) + 1}`),
  year: defineMonthsUnit(12, (year) => padInteger(year, 4)),
  weekday: { getIndex: calendar.getWeekday, getStart: () => NaN, format: (weekday) => weekday },
} satisfies Record<string, Unit>;

const PARAMS = {
  ...GROUPER_PARAMS,
  unit: v.picklist(Object.keys(UNITS) as (keyof typeof UNITS)[]),
  epoch: v.optional(v.picklist(EPOCHS)),
  step: v.optional(integer(1, 100_000), 1),
  key: v.optional(v.picklist(['label', 'epoch']), 'label'),
  ...FILL_PARAM,
};
type Params = SchemaOutput<typeof PARAMS>;

const getUnit = ({ unit }: Params): Unit => UNITS[unit];
const getBucket = (wallTime: number, params: Params): number =>
  Math.floor(getUnit(params).getIndex(wallTime) / params.step);
const getWallStart = (key: number, params: Params): number =>
  getUnit(params).getStart(Math.floor(key) * params.step);

/** Whether all of a bucket occurs twice. One that contains the repeated time is only longer than usual. */
const isRepeated = (key: number, params: Params, zone: TimeZone): boolean =>
  getUnit(params).isTimeOfDay === true &&
  zone.isRepeated(getWallStart(key, params)) &&
  zone.isRepeated(getWallStart(key + 1, params) - 1);

const getStartInstant = (key: number, params: Params, zone: TimeZone): number =>
  zone.toInstant(getWallStart(key, params), !Number.isInteger(key));

function getKeyAt(instant: number, params: Params, zone: TimeZone): number {
  const wallTime = zone.toWallTime(instant);
  const bucket = getBucket(wallTime, params);
  return isRepeated(bucket, params, zone) && instant > zone.toInstant(wallTime) ? bucket + REPEAT : bucket;
}

export const date = defineGrouper({
  mergeability: 'mergeable',
  params: PARAMS,
  findInvalidParam({ unit, step, key }) {
    if (unit !== 'weekday' || (step === 1 && key === 'label')) return undefined;
    return [step === 1 ? 'key' : 'step', "a weekday is not a period of time. Use the unit 'day'."];
  },
  getKeys(batch, params) {
    const { field, epoch, step } = params;
    const { rowCount, context } = batch;
    const { getIndex, isTimeOfDay } = getUnit(params);
    const times = batch.getWallTimes(field, epoch);
    const values = calendar.mapTimes(times, rowCount, batch.allocateFloat64(), getIndex);
    for (let row = 0; step > 1 && row < rowCount; row++) values[row] = Math.floor(values[row]! / step);
    if (isTimeOfDay && context.zone.name !== 'UTC') {
      let instants: Float64Array | undefined;
      let [day, isNearChange] = [NaN, false];
      for (let row = 0; row < rowCount; row++) {
        const time = times[row]!;
        if (Number.isNaN(time)) continue;
        if (calendar.getEpochDay(time) !== day) {
          day = calendar.getEpochDay(time);
          isNearChange = context.zone.getOffsetChange(time) !== 0;
        }
        if (!isNearChange) continue;
        instants ??= batch.getInstants(field, epoch);
        values[row] = getKeyAt(instants[row]!, params, context.zone);
      }
    }
    return { type: 'float64', values };
  },
  getLabel(key, params, zone) {
    if (params.key === 'epoch') return getStartInstant(key, params, zone);
    const label = getUnit(params).format(Math.floor(key) * params.step);
    return isRepeated(key, params, zone)
      ? `${label}${zone.formatOffset(getStartInstant(key, params, zone))}`
      : label;
  },
  getPosition: (key, params, zone) => (params.unit === 'weekday' ? key : getStartInstant(key, params, zone)),
  getPositionAt: (instant, params, zone) =>
    params.unit === 'weekday' ? undefined : getStartInstant(getKeyAt(instant, params, zone), params, zone),
  *listKeys(first, last, params, zone) {
    if (params.unit === 'weekday') {
      for (let weekday = first; weekday <= last; weekday++) yield weekday;
      return;
    }
    // Near a clock change, wall-clock order differs from the order of instants by up to the size of the change.
    const getMargin = (instant: number): number => Math.abs(zone.getOffsetChange(instant));
    const lastBucket = getBucket(zone.toWallTime(last) + getMargin(last), params);
    let bucket = getBucket(zone.toWallTime(first) - getMargin(first), params);
    for (; bucket <= lastBucket; bucket++) {
      for (const key of isRepeated(bucket, params, zone) ? [bucket, bucket + REPEAT] : [bucket]) {
        const start = getStartInstant(key, params, zone);
        const isSkipped = getBucket(zone.toWallTime(start), params) !== bucket;
        if (start >= first && start <= last && !isSkipped) yield key;
      }
    }
  },
});
