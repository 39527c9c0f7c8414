import { parseDate, toCanonicalDate } from '../core/dates.ts';
import type { Scalar } from '../core/schema.ts';
import { DATE_CANDIDATE } from './ambiguous-dates.ts';
import { getEpochDay, getMonthIndex, getMonthStart } from './calendar.ts';
import { DAY } from './time-zone.ts';

/** Wall-clock milliseconds read as UTC. The end is exclusive. */
type Period = readonly [start: number, end: number];

const YEAR_OR_MONTH = /^(\d{4})(?:-(0[1-9]|1[0-2]))?$/;

/** Parses a year such as `2026`, a month such as `2026-03`, or a day in any format without a time. */
export function parsePeriod(value: Scalar): Period | undefined {
  if (typeof value !== 'string') return undefined;
  const [, year, month] = YEAR_OR_MONTH.exec(value) ?? [];
  if (year) {
    const monthIndex = Number(year) * 12 + Number(month ?? 1) - 1;
    return [getMonthStart(monthIndex), getMonthStart(monthIndex + (month ? 1 : 12))];
  }
  if (!DATE_CANDIDATE.test(value) || toCanonicalDate(value)?.length !== 10) return undefined;
  const { time } = parseDate(value)!;
  return [time, time + DAY];
}

/** Returns the day, the month and the year that contain a wall-clock time. */
export function getEnclosingPeriods(wallTime: number): Period[] {
  const [day, month] = [getEpochDay(wallTime), getMonthIndex(wallTime)];
  const january = month - (month % 12);
  return [
    [day * DAY, (day + 1) * DAY],
    [getMonthStart(month), getMonthStart(month + 1)],
    [getMonthStart(january), getMonthStart(january + 12)],
  ];
}
