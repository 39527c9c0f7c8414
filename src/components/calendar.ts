import { DAY, HOUR, MINUTE } from './time-zone.ts';

/* These functions take wall-clock milliseconds read as UTC, so the zone of the machine has no effect. */

export const getEpochMinute = (time: number): number => Math.floor(time / MINUTE);
export const getEpochHour = (time: number): number => Math.floor(time / HOUR);
export const getEpochDay = (time: number): number => Math.floor(time / DAY);

/** Weeks begin on Monday, and 1970-01-01 was a Thursday. */
export const getEpochWeek = (time: number): number => Math.floor((getEpochDay(time) + 3) / 7);

/** Returns 1 for Monday to 7 for Sunday. */
export const getWeekday = (time: number): number => getEpochDay(time) + 4 - getEpochWeek(time) * 7;

const scratchDate = new Date(0);

/** Returns the number of months since the year 0. */
export function getMonthIndex(time: number): number {
  scratchDate.setTime(time);
  return scratchDate.getUTCFullYear() * 12 + scratchDate.getUTCMonth();
}

/** The inverse of `getMonthIndex`. */
export const getMonthStart = (monthIndex: number): number => new Date(0).setUTCFullYear(0, monthIndex);

export const getYear = (time: number): number => Math.floor(getMonthIndex(time) / 12);

export function getDayOfMonth(time: number): number {
  scratchDate.setTime(time);
  return scratchDate.getUTCDate();
}

/** Returns the ISO year and week number. A week belongs to the year of its Thursday. */
export function getIsoWeek(epochWeek: number): [year: number, week: number] {
  const thursday = new Date(epochWeek * 7 * DAY);
  const year = thursday.getUTCFullYear();
  return [year, Math.floor((epochWeek * 7 * DAY - thursday.setUTCMonth(0, 1)) / (7 * DAY)) + 1];
}

/** Fills `output` with `convert` of each time that is not null. */
export function mapTimes(
  times: Float64Array,
  rowCount: number,
  output: Float64Array,
  convert: (time: number) => number,
): Float64Array {
  let [previous, result] = [NaN, NaN];
  for (let row = 0; row < rowCount; row++) {
    // Adjacent rows often have the same date.
    if (times[row] !== previous) result = Number.isNaN((previous = times[row]!)) ? NaN : convert(previous);
    output[row] = result;
  }
  return output;
}
