import type { DecimalSeparator } from '../../core/numbers.ts';
import type { ColumnType, CsvDateOrder } from './options.ts';

/** The detected format of the numbers in a CSV column. */
export interface NumberFormat {
  /** Null if the sample does not determine it. A cell that depends on it is then `AMBIGUOUS_INPUT`. */
  readonly decimal: DecimalSeparator | null;
  /** True if the other separator is known to group thousands, so that `1,234` is not ambiguous. */
  readonly thousands: boolean;
  /** The currency or percent sign of the cells. */
  readonly unit: string | null;
}

/** What is detected about one column of a CSV file. */
export interface CsvColumn {
  readonly name: string;
  /** `'unknown'` if the sample has no value. Each cell is then a number, a boolean or a date if it parses as one. */
  readonly type: ColumnType | 'unknown';
  /** Present if the column has numbers. */
  readonly numberFormat?: NumberFormat;
  /** Present if the sample or an option determines the order of day, month and year. */
  readonly dateOrder?: CsvDateOrder;
}

/** A line of a CSV file that is not data, and why. */
export interface SkippedRow {
  readonly line: number;
  readonly reason: 'title' | 'units' | 'summary';
}

/** How the bytes of a CSV file are split into cells. */
export interface CsvSyntax {
  /** Null for a single column in which commas are part of the values. */
  readonly delimiter: string | null;
  readonly quote: string | null;
  /**
   * Where a quote is special. `'strict'`: at the start of any cell. `'cell'`: only around an entire cell.
   * `'line'`: only around an entire cell on one line.
   */
  readonly quoting: 'strict' | 'cell' | 'line';
  readonly escape: string | null;
  readonly comment: string | null;
}

/** Everything that is detected about a CSV file. It is frozen JSON, and it does not change during a read. */
export interface CsvDialect extends CsvSyntax {
  readonly encoding: string;
  /** Null if the file has no header. */
  readonly headerLine: number | null;
  /** The line of the first byte after the header, and its offset in the UTF-8 form of the file. */
  readonly dataLine: number;
  readonly dataOffset: number;
  /** The maximum number of cells in a row, of which those beyond the columns must be empty. Null for any number. */
  readonly maxRowWidth: number | null;
  /** A line that is skipped wherever it recurs, because it is the header of an appended file. */
  readonly repeatedHeader: string | null;
  readonly columns: readonly CsvColumn[];
  /** The columns that are searched for the label of a total above the footer. */
  readonly labelColumns: readonly number[];
  /** The columns in which a word such as "total" is ordinary content, not a label. */
  readonly totalWordColumns: readonly number[];
  /** True if the first row has the label of a total. */
  readonly mayStartWithTotal: boolean;
  /** The rows that are omitted, other than blank lines, comments and repeated headers. */
  readonly skippedRows: readonly SkippedRow[];
}
