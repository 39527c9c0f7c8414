import { parseDate, toCanonicalDate } from '../../core/dates.ts';
import { formatValue } from '../../core/errors.ts';
import { isNullToken, normalizeNumber, parseLosslessNumber } from '../../core/numbers.ts';
import { divideByHundred, splitUnit } from '../../core/units.ts';
import { createLocatedError } from '../bytes/text.ts';
import type { CsvColumn } from './dialect.ts';
import type { CsvDateOrder, CsvOptions } from './options.ts';
import type { Records } from './records.ts';

/** Converts a non-empty cell to its value. A cell that does not fit the type stays a string. Parsers are stateless. */
export type CellParser = (cell: string, records: Records, row: number) => unknown;

/** Returns whether a numeric string would lose information as a number: `00501`, `0E8`, `482913e1` or a phone number. */
export const isIdentifier = (cell: string): boolean =>
  /^[-+−(]?0(?:\d|e[1-9])|^\+\d{8,}$|^\d\d+e[0-2]$/i.test(cell.normalize('NFKC'));

/** Truncates `records` at `row` with an `AMBIGUOUS_INPUT` error. */
export function failAmbiguous(
  records: Records,
  row: number,
  column: string,
  problem: string,
  option: string,
  hint: string,
): null {
  const location = { ...records.getLocation(row), column };
  return records.fail(row, createLocatedError('AMBIGUOUS_INPUT', location, problem, { option, hint }));
}

export function parseBoolean(cell: string): boolean | string {
  const word = cell.length < 12 ? cell.trim().toLowerCase() : '';
  return word === 'true' || (word === 'false' ? false : cell);
}

const DECIMAL_HINT = `Set decimal to '.' or ',', or make the column text with types.`;

/**
 * @param isLenient True if a cell that contradicts the decimal separator stays a string instead of failing the read.
 * @param acceptsIdentifiers True to parse `007` as 7.
 */
export function createNumberParser(
  { name, numberFormat }: CsvColumn,
  isLenient: boolean,
  acceptsIdentifiers: boolean,
): CellParser {
  const { decimal, thousands, unit } = numberFormat!;
  return (source, records, row) => {
    const cell = source.trim();
    if (isNullToken(cell)) return source;
    const [amount, cellUnit] = unit === null ? [cell] : splitUnit(cell);
    if ((cellUnit ?? unit) !== unit || (!acceptsIdentifiers && isIdentifier(amount))) return source;
    let plain = normalizeNumber(amount, decimal ?? '.');
    if (plain === undefined || decimal === null || (!thousands && amount.includes(','))) {
      const other = normalizeNumber(amount, decimal === ',' ? '.' : ',');
      if (plain !== undefined && other !== undefined && plain !== other) {
        const problem = `${formatValue(cell)} could be ${Number(plain)} or ${Number(other)}.`;
        return isLenient && decimal
          ? source
          : failAmbiguous(records, row, name, problem, 'decimal', DECIMAL_HINT);
      }
      if (decimal === null) plain ??= other;
      else if (plain === undefined && other !== undefined && !isLenient) {
        const problem = `${formatValue(cell)} does not fit the decimal separator ${formatValue(decimal)} of other rows.`;
        return failAmbiguous(records, row, name, problem, 'decimal', DECIMAL_HINT);
      }
    }
    if (plain === undefined) return source;
    return parseLosslessNumber(cellUnit === '%' ? divideByHundred(plain) : plain) ?? source;
  };
}

const SHORT_YEAR_FIRST = /^(\d\d)([-/.])(\d\d?|[a-z]{3,9})\2(\d\d?)(?![\d:])/i;
/** Points and a one-digit part: `1.2.10` is more often a version than a date. */
const VERSION = /^(?:\d\d\.)?\d\./;
/** `20240301`, `202403011030` or `20240301T103000Z`. Such digits are a date only if `types` says so. */
const COMPACT_DATE = /^([12]\d{3})(\d\d)(\d\d)(?:[T ]?(\d\d)(\d\d)(\d\d)?(Z|[+-]\d{4})?)?$/;
const DATE_ORDERS = ['dmy', 'mdy', 'ymd'] as const;

export interface DateReading {
  readonly order: CsvDateOrder;
  readonly date: string;
  /** True if the year has two digits. `date` then has a provisional century. */
  readonly hasShortYear: boolean;
}

/** Returns the canonical date of `cell` in each order in which it is valid, or only in `explicitOrder`. */
export function getDateReadings(cell: string, explicitOrder: CsvDateOrder | undefined): DateReading[] {
  if (!/\d\D+\d/.test(cell)) return [];
  const orders = explicitOrder ? [explicitOrder] : DATE_ORDERS;
  const yearFirst = /^\d{4}/.test(cell) ? toCanonicalDate(cell) : undefined;
  if (yearFirst) return orders.map((order) => ({ order, date: yearFirst, hasShortYear: false }));
  return orders.flatMap((order): DateReading[] => {
    let date = order === 'ymd' ? undefined : toCanonicalDate(cell, order);
    if (date) return [{ order, date, hasShortYear: false }];
    if (!explicitOrder && VERSION.test(cell)) return [];
    if (order !== 'ymd') date = toCanonicalDate(cell, order, true);
    // By convention, 28-May-15 has the day first, and a date with the year first is padded with zeros.
    else if (SHORT_YEAR_FIRST.test(cell) && (explicitOrder || /^\d\d\W\d\d\W\d\d/.test(cell)))
      date = toCanonicalDate(cell.replace(SHORT_YEAR_FIRST, '$4$2$3$2$1'), 'dmy', true);
    return date ? [{ order, date, hasShortYear: true }] : [];
  });
}

function parseCompactDate(cell: string): string | undefined {
  const [, year, month, day, hour, minute, second = '00', zone = ''] = COMPACT_DATE.exec(cell) ?? [];
  return (
    year && toCanonicalDate(`${year}-${month}-${day}${hour ? `T${hour}:${minute}:${second}${zone}` : ''}`)
  );
}

/** @param isExplicit True if `types` makes the column a date column. */
export function createDateParser(
  { name, type, dateOrder }: CsvColumn,
  options: CsvOptions,
  isExplicit: boolean,
): CellParser {
  const { centuryStart } = options;
  const order = dateOrder ?? options.dateOrder;
  return (cell, records, row) => {
    const fail = (problem: string, option: string, hint: string): unknown =>
      type === 'unknown'
        ? cell
        : failAmbiguous(records, row, name, `${formatValue(cell)} ${problem}`, option, hint);
    const date =
      (isExplicit ? parseCompactDate(cell) : undefined) ??
      (order === 'ymd' || (!order && cell[4] !== '-') ? undefined : toCanonicalDate(cell, order));
    if (date) return date;
    const readings = getDateReadings(cell, options.dateOrder);
    if (readings.length === 0) return cell;
    const reading = order ? readings.find((candidate) => candidate.order === order) : readings[0];
    const dates = [...new Set(readings.map((candidate) => candidate.date))];
    if (!reading || (!order && dates.length > 1 && !parseDate(cell))) {
      const orders = new Set([order ?? [], ...readings.map((candidate) => candidate.order)].flat());
      const hint = `Set dateOrder to ${[...orders].map((candidate) => `'${candidate}'`).join(' or ')}, or make the column text with types.`;
      return fail(
        reading ? `could be ${dates.join(' or ')}.` : `does not fit the date order '${order}' of other rows.`,
        'dateOrder',
        hint,
      );
    }
    if (!reading.hasShortYear) return reading.date;
    const year = Number(reading.date.slice(2, 4));
    if (centuryStart === undefined && year >= 40 && year <= 68)
      return fail(
        `could be in 19${year} or 20${year}.`,
        'centuryStart',
        'Set centuryStart to the earliest possible year, such as 1930 or 2000.',
      );
    const start = centuryStart ?? 1969;
    return `${start + ((year - (start % 100) + 100) % 100)}${reading.date.slice(4)}`;
  };
}
