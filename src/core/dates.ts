/** Which comes first in a date such as `03/04/2024`: the day or the month. */
export type DateOrder = 'dmy' | 'mdy';

export interface ParsedDate {
  /** Epoch milliseconds. For a string without a zone, the wall-clock time interpreted as UTC. */
  readonly time: number;
  readonly zoned: boolean;
}

interface DateParts extends ParsedDate {
  /** The digits after the seconds, as written. Undefined for a date without a time. */
  readonly fraction: string | undefined;
}

const DAY_MS = 86_400_000;
const MAX_DATE_LENGTH = 70;
const MONTHS = 'january february march april may june july august september october november december';
const MONTH_NAMES = /* @__PURE__ */ MONTHS.split(' ');
const MONTH_DAYS = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];

const WEEKDAY = /^(?:mon|tues?|wed(?:nes|s)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\.?,?\s+/i;
const YEAR_FIRST = /^(\d{4})([-/.])(\d\d?|[a-z]{3,9})\2(\d\d?)(?!\d)/i;
const YEAR_LAST = /^(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])/;
const DAY_NAME = /^(\d\d?)(?:st|nd|rd|th|\.)?[-/\s]?([a-z]{3,9})\.?,?[-/\s]?(\d{4}|\d\d)(?![\d:])/i;
const NAME_DAY = /^([a-z]{3,9})\.?[-/\s](\d\d?)(?:st|nd|rd|th)?(?:,\s?|[-/\s])(\d{4}|\d\d)(?![\d:])/i;
const TIME_OF_DAY =
  /^(?:T|,?\s+(?:at\s)?)(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)?(?:\s?([ap])\.?m\.?)?\s?(Z|UTC|GMT)?(?:([+-])(\d\d)(?::?([0-5]\d))?)?$/i;

/** Midnight of a day in epoch milliseconds, or NaN if the calendar has no such day. */
function getMidnight(year: number, month: number, day: number): number {
  const isLeapYear = year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0);
  if (!(day >= 1 && day <= (month === 2 && isLeapYear ? 29 : (MONTH_DAYS[month - 1] ?? 0)))) return NaN;
  // Years are counted from March, which puts the leap day last.
  const years = month > 2 ? year : year - 1;
  const leapDays = Math.floor(years / 4) - Math.floor(years / 100) + Math.floor(years / 400);
  const dayOfYear = Math.floor((153 * ((month + 9) % 12) + 2) / 5) + day - 1;
  return (years * 365 + leapDays + dayOfYear - 719_468) * DAY_MS;
}

function toMilliseconds(hour: number, minute: number, second: number): number {
  return hour < 24 && minute < 60 && second < 60 ? ((hour * 60 + minute) * 60 + second) * 1000 : NaN;
}

function parseTwoDigits(text: string, index: number): number {
  const tens = text.charCodeAt(index) - 48;
  const ones = text.charCodeAt(index + 1) - 48;
  return tens >>> 0 <= 9 && ones >>> 0 <= 9 ? tens * 10 + ones : NaN;
}

/** The time of `2024-03-01`, or that with `T10:30:00`, `.123` and a zone, parsed by position. Otherwise NaN. */
function parseIsoTime(text: string): number {
  if (text[4] !== '-' || text[7] !== '-') return NaN;
  const day = getMidnight(
    parseTwoDigits(text, 0) * 100 + parseTwoDigits(text, 2),
    parseTwoDigits(text, 5),
    parseTwoDigits(text, 8),
  );
  if (text.length === 10) return day;
  if ((text[10] !== 'T' && text[10] !== ' ') || text[13] !== ':' || text[16] !== ':') return NaN;
  const time =
    day + toMilliseconds(parseTwoDigits(text, 11), parseTwoDigits(text, 14), parseTwoDigits(text, 17));
  const length = text.length - getZoneLength(text);
  const utc = length === text.length - 6 ? time - parseZoneOffset(text, length) : time;
  if (length === 19) return utc;
  if (length < 23 || length > 29 || text[19] !== '.') return NaN;
  for (let index = 22; index < length - 1; index++) if (Number.isNaN(parseTwoDigits(text, index))) return NaN;
  return utc + parseTwoDigits(text, 20) * 10 + (parseTwoDigits(text, 21) % 10);
}

/** Returns the length of an ISO string's zone suffix, such as `Z` or `+02:00`, or 0. */
function getZoneLength(text: string): number {
  const { length } = text;
  if (text[length - 1] === 'Z') return 1;
  return length >= 25 && text[length - 3] === ':' && (text[length - 6] === '+' || text[length - 6] === '-')
    ? 6
    : 0;
}

function parseZoneOffset(text: string, index: number): number {
  return (
    toMilliseconds(parseTwoDigits(text, index + 1), parseTwoDigits(text, index + 4), 0) *
    (text[index] === '-' ? -1 : 1)
  );
}

function parseIsoParts(text: string): DateParts | undefined {
  const time = parseIsoTime(text);
  if (time !== time) return undefined;
  const zone = getZoneLength(text);
  return {
    time,
    zoned: zone > 0,
    fraction: text.length === 10 ? undefined : text.slice(20, text.length - zone),
  };
}

function parseMonth(text: string): number {
  const name = text.toLowerCase();
  return Number(text) || MONTH_NAMES.findIndex((month) => month.startsWith(name)) + 1;
}

function parseYear(text: string, shortYears: boolean): number {
  const year = Number(text);
  if (text.length === 4) return year;
  return shortYears ? year + (year < 69 ? 2000 : 1900) : NaN;
}

/** Returns the midnight of the date at the start of `text`, and the date's length in characters. */
function parseLeadingDay(text: string, order: DateOrder | undefined, shortYears: boolean): [number, number] {
  let year: string | undefined, month: string | undefined, day: string | undefined;
  let match: RegExpExecArray | null;
  if ((match = YEAR_FIRST.exec(text))) [, year, , month, day] = match;
  else if ((match = YEAR_LAST.exec(text))) {
    [, day, , month, year] = match;
    const [first, second] = [Number(day), Number(month)];
    if (order === undefined && match[2] !== '.') {
      if (first <= 12 && second <= 12 && first !== second) return [NaN, 0];
      if (second > 12) [day, month] = [month, day];
    } else if (order === 'mdy') [day, month] = [month, day];
  } else if ((match = DAY_NAME.exec(text))) [, day, month, year] = match;
  else if ((match = NAME_DAY.exec(text))) [, month, day, year] = match;
  else return [NaN, 0];
  return [getMidnight(parseYear(year!, shortYears), parseMonth(month!), Number(day)), match[0].length];
}

function parseDateParts(
  input: string,
  order: DateOrder | undefined,
  shortYears: boolean,
): DateParts | undefined {
  if (input.length > MAX_DATE_LENGTH) return undefined;
  const text = input.trim().replace(WEEKDAY, '');
  const [day, length] = parseLeadingDay(text, order, shortYears);
  if (Number.isNaN(day)) return undefined;
  if (length === text.length) return { time: day, zoned: false, fraction: undefined };

  const clock = TIME_OF_DAY.exec(text.slice(length));
  if (!clock) return undefined;
  const [, hours, minutes, seconds = 0, fraction = '', meridiem, utc, sign, zoneHours = 0, zoneMinutes = 0] =
    clock;
  let hour = Number(hours);
  if (meridiem) hour = hour > 12 ? NaN : (hour % 12) + (meridiem.toLowerCase() === 'p' ? 12 : 0);
  const offset = toMilliseconds(Number(zoneHours), Number(zoneMinutes), 0) * (sign === '-' ? -1 : 1);
  const milliseconds = Number(fraction.slice(0, 3).padEnd(3, '0'));
  const time = day + toMilliseconds(hour, Number(minutes), Number(seconds)) + milliseconds - offset;
  return Number.isNaN(time) ? undefined : { time, zoned: Boolean(utc ?? sign), fraction };
}

/**
 * Parses `2024-03-01`, `2024/03/01`, `1 Mar 2024`, `Mar 1, 2024`, `01.03.2024` or `3/13/2024`, with or without
 * a time and a zone. Returns undefined for an impossible date, and for one that needs an `order` and has none.
 */
export function parseDate(text: string, order?: DateOrder): ParsedDate | undefined {
  const time = parseIsoTime(text);
  if (time === time) return { time, zoned: getZoneLength(text) > 0 };
  const parts = parseDateParts(text, order, false);
  return parts && { time: parts.time, zoned: parts.zoned };
}

/**
 * Returns a date in canonical form: `2024-03-01`, `2024-03-01T10:30:00`, or in UTC with a `Z` if it had a zone. A
 * fraction of a second keeps all its digits. With `shortYears`, 69 to 99 are 1969 to 1999, and 00 is 2000.
 */
export function toCanonicalDate(text: string, order?: DateOrder, shortYears = false): string | undefined {
  const iso = parseIsoParts(text);
  const parts = iso ?? parseDateParts(text, order, shortYears);
  if (!parts) return undefined;
  const { time, zoned, fraction } = parts;
  // An ISO string that needs no conversion to UTC already has the canonical digits.
  const digits = iso && getZoneLength(text) < 6 ? text : new Date(time).toISOString();
  // An offset can move a date outside the four-digit years.
  if (digits[4] !== '-') return undefined;
  if (fraction === undefined) return digits.slice(0, 10);
  // Zeros before a Z are preserved: without them the string would sort after later times in the same second.
  const keepsFraction = fraction !== '' && (zoned || /[1-9]/.test(fraction));
  if (digits === text && text[10] === 'T' && (keepsFraction ? iso : fraction === '')) return text;
  return `${digits.slice(0, 10)}T${digits.slice(11, 19)}${keepsFraction ? `.${fraction}` : ''}${zoned ? 'Z' : ''}`;
}

/** Whether `text` is a date in day-first or month-first order. Two-digit years are allowed. */
export function isDateInSomeOrder(text: string): boolean {
  return (toCanonicalDate(text, 'dmy', true) ?? toCanonicalDate(text, 'mdy', true)) !== undefined;
}
