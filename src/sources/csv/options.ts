import type { DateOrder } from '../../core/dates.ts';
import type { DecimalSeparator } from '../../core/numbers.ts';
import {
  booleanValidator,
  createEnumValidator,
  type Validator,
  type Validators,
} from '../../core/options.ts';
import { READER_VALIDATORS, type ReaderOptions } from '../bytes/reader.ts';

/** The type of a CSV column. `'text'` yields strings, and `'date'` yields ISO 8601 strings. */
export type ColumnType = 'text' | 'number' | 'date' | 'boolean';

/** The order of day, month and year. `'ymd'` is needed only for a two-digit year, as in `17/06/09`. */
export type CsvDateOrder = DateOrder | 'ymd';

/** Unless a default is stated, an omitted option is detected from the file. */
export interface CsvOptions extends ReaderOptions {
  /** One ASCII character. Comma, semicolon, tab and pipe are detected. Default for a `.tsv` file: a tab. */
  readonly delimiter?: string | undefined;
  /** The character that encloses a cell, or `false` if none does. Default: `'"'`. */
  readonly quote?: string | false | undefined;
  /** The character that escapes a quote inside a quoted cell, such as a backslash. A doubled quote always does. */
  readonly escape?: string | undefined;
  /** Lines that start with this character are skipped. */
  readonly comment?: string | undefined;
  /**
   * The line number of the header, or `true` for the first row. For a file without a header: the column names, or
   * `false` for `column1`, `column2` and so on.
   */
  readonly header?: boolean | number | readonly string[] | undefined;
  /** The decimal separator. */
  readonly decimal?: DecimalSeparator | undefined;
  /** The order of day, month and year in a date such as `01/02/2024`. */
  readonly dateOrder?: CsvDateOrder | undefined;
  /** The earliest year that two digits can mean. Default: 69 to 39 are 1969 to 2039, and 40 to 68 are errors. */
  readonly centuryStart?: number | undefined;
  /** The types of some columns, by name, such as `{ zip: 'text' }`, or `'text'` for all. */
  readonly types?: 'text' | Readonly<Record<string, ColumnType>> | undefined;
  /** Pad short rows with null and truncate long rows, instead of failing. Default: false. */
  readonly ragged?: boolean | undefined;
  /** How to treat the row beneath the header. Default: fail if it looks like units or a second header row. */
  readonly unitsRow?: 'skip' | 'keep' | undefined;
  /** How to treat totals, subtotals and footnotes. Default: fail if there are any. */
  readonly totalRow?: 'skip' | 'keep' | undefined;
}

const isPunctuation = (value: unknown): boolean =>
  typeof value === 'string' && /^[!-+/:<-@[-^`{}~]$/.test(value);
const PUNCTUATION = 'one ASCII punctuation character';

const TYPES: readonly unknown[] = ['text', 'number', 'date', 'boolean'];

export const headerValidator: Validator = [
  'true, false, a line number or a list of names',
  (value) =>
    Array.isArray(value)
      ? value.length > 0 && value.every((name) => typeof name === 'string')
      : typeof value === 'boolean' || (Number.isSafeInteger(value) && (value as number) > 0),
];

export const CSV_VALIDATORS: Validators<CsvOptions> = {
  ...READER_VALIDATORS,
  delimiter: [
    'one ASCII character other than a letter, a digit, a quote, a point, a minus or a line end',
    (value) => typeof value === 'string' && /^[^\w".\-\r\n\u0080-\uffff]$/.test(value),
  ],
  quote: [`${PUNCTUATION}, or false`, (value) => value === false || isPunctuation(value)],
  escape: [PUNCTUATION, isPunctuation],
  comment: [PUNCTUATION, (value) => value === ';' || isPunctuation(value)],
  header: headerValidator,
  decimal: /* @__PURE__ */ createEnumValidator('.', ','),
  dateOrder: /* @__PURE__ */ createEnumValidator('dmy', 'mdy', 'ymd'),
  centuryStart: [
    'a four-digit year up to 9900',
    (value) => Number.isInteger(value) && (value as number) >= 1000 && (value as number) <= 9900,
  ],
  types: [
    `'text', or an object that maps column names to 'text', 'number', 'date' or 'boolean'`,
    (value) =>
      value === 'text' ||
      (Object.prototype.toString.call(value) === '[object Object]' &&
        Object.values(value as object).every((type) => TYPES.includes(type))),
  ],
  ragged: booleanValidator,
  unitsRow: /* @__PURE__ */ createEnumValidator('skip', 'keep'),
  totalRow: /* @__PURE__ */ createEnumValidator('skip', 'keep'),
};
