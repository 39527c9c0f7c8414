import { isDateInSomeOrder, parseDate, type ParsedDate } from '../core/dates.ts';
import { ConversionFailure } from './coercion.ts';

/** Three numbers, or a month name before a digit. A string that does not match cannot be a date. */
export const DATE_CANDIDATE =
  /\d[-/.] ?\d\d?[-/.] ?\d|(?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec).{0,15}\d/i;
/** `1.2.30` and `01-02-03` are as often versions and identifiers as dates. */
const IDENTIFIER_CANDIDATE = /^\s*\d\d?[.-]\d\d?[.-]\d\d(?!\d)/;

export const AMBIGUOUS_DATE = new ConversionFailure(
  'a date, or not without knowing which part is the day (in a CSV file, set dateOrder)',
);

/** As `parseDate`, but faster for a string that is not a date. */
export const tryParseDate = (value: string): ParsedDate | undefined =>
  DATE_CANDIDATE.test(value) ? parseDate(value) : undefined;

/** Whether a string such as `01/02/2024` or `1/2/24` is a date whose value depends on the order of its parts. */
export function isAmbiguousDate(value: string): boolean {
  return (
    DATE_CANDIDATE.test(value) &&
    !IDENTIFIER_CANDIDATE.test(value) &&
    !parseDate(value) &&
    isDateInSomeOrder(value)
  );
}
