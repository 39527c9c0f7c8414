import { parseDate } from '../../core/dates.ts';
import {
  isNullToken,
  mayBeLabel,
  normalizeNumber,
  parseLosslessNumber,
  type DecimalSeparator,
} from '../../core/numbers.ts';
import { splitUnit } from '../../core/units.ts';
import { getDateReadings, isIdentifier, parseBoolean } from './cell-parsers.ts';
import type { CsvColumn, NumberFormat } from './dialect.ts';
import type { ColumnType, CsvDateOrder, CsvOptions } from './options.ts';
import { getSeparatorByte, parseNumberCell } from './parse-number.ts';
import type { Records } from './records.ts';

const IP_ADDRESS = /^(?:[12]?\d?\d\.){3}[12]?\d?\d$/;
const INTEGER_LIST = /^\d+(?:,\d+){2,}$/;
/** A fraction whose point cannot group thousands. This common case avoids the slower tests. */
const PLAIN_FRACTION = /^-?(?:0|[1-9]\d{0,13})\.\d\d?$/;

interface NumberStatistics {
  numberCount: number;
  /** The number of cells that are neither numbers nor null. */
  otherCount: number;
  /** The separator of the first cell that parses with only one. */
  decimal?: DecimalSeparator;
  /** A cell whose value depends on the separator. */
  ambiguousCell?: string;
  /** A non-zero integer of up to three digits occurs, as it does beside grouped thousands. */
  hasSmallIntegers?: boolean;
  /** An ambiguous cell ends in a zero, which a writer that omits the decimals of integers would have dropped. */
  hasTrailingZeros?: boolean;
  /** Some cell would lose information as a number: it is an identifier, or its unit differs from the others. */
  hasIdentifiers?: boolean;
  unit?: string;
}

interface DateStatistics {
  dateCount: number;
  otherCount: number;
  /** The orders that are consistent with the cells. */
  orders: CsvDateOrder[];
  /** Some cell has different values in the remaining orders. */
  ambiguousCell?: string;
}

/** Returns the element that all of `values` equal, undefined if there is none, and null if they differ. */
function getConsensus<Value>(values: readonly Value[]): Value | null | undefined {
  return values.every((value) => value === values[0]) ? values[0] : null;
}

/** Infers the type and the formats of each column from samples. Statistics are computed on demand. */
export class TypeDetector {
  readonly #numberStatistics: NumberStatistics[] = [];
  readonly #dateStatistics: DateStatistics[] = [];
  #fileDecimals: DecimalSeparator[] | undefined;
  #fileOrders: CsvDateOrder[] | undefined;
  readonly #samples: readonly Records[];
  readonly #rowCount: number;
  readonly #names: readonly string[];
  readonly #delimiter: string | null;
  readonly #options: CsvOptions;

  constructor(
    samples: readonly Records[],
    names: readonly string[],
    delimiter: string | null,
    options: CsvOptions,
  ) {
    this.#samples = samples;
    this.#rowCount = samples.reduce((sum, { count }) => sum + count, 0);
    this.#names = names;
    this.#delimiter = delimiter;
    this.#options = options;
  }

  detectColumn(column: number, explicitType: ColumnType | undefined): CsvColumn {
    const name = this.#names[column]!;
    const type = explicitType ?? this.#detectType(column);
    if (type === 'date') return { name, type, ...this.#detectDateOrder(column) };
    const hasNumbers =
      type === 'number' || type === 'unknown' || this.#getNumberStatistics(column).numberCount > 0;
    return hasNumbers ? { name, type, numberFormat: this.#detectNumberFormat(column) } : { name, type };
  }

  /** Returns whether more rows could settle the type, the decimal separator or the date order of `column`. */
  isUndetermined({ type, numberFormat, dateOrder }: CsvColumn, column: number): boolean {
    if (type === 'date') return !dateOrder && this.#getDateStatistics(column).ambiguousCell !== undefined;
    return type === 'unknown' || (type === 'number' && numberFormat!.decimal === null);
  }

  #detectType(column: number): CsvColumn['type'] {
    const { numberCount, otherCount, hasIdentifiers, ambiguousCell, unit, decimal } =
      this.#getNumberStatistics(column);
    if (numberCount + otherCount === 0) return 'unknown';
    if (hasIdentifiers) return 'text';
    if (otherCount === 0) return 'number';
    if (numberCount > otherCount) {
      // An occasional word makes a column text, unless its numbers could not be parsed without its format.
      const needsFormat = ambiguousCell ?? decimal ?? this.#options.decimal;
      return unit ||
        ambiguousCell?.includes(',') ||
        (needsFormat && this.#detectNumberFormat(column).decimal !== '.')
        ? 'number'
        : 'text';
    }
    if (this.#everyCell(column, (cell) => typeof parseBoolean(cell) === 'boolean')) return 'boolean';
    const dates = this.#getDateStatistics(column);
    return dates.dateCount > dates.otherCount ? 'date' : 'text';
  }

  #detectNumberFormat(column: number): NumberFormat {
    const {
      ambiguousCell = '',
      hasSmallIntegers,
      hasTrailingZeros,
      unit = null,
      decimal,
    } = this.#getNumberStatistics(column);
    const knownDecimal = this.#options.decimal ?? decimal;
    if (knownDecimal) return { decimal: knownDecimal, thousands: true, unit };
    this.#fileDecimals ??= this.#names
      .map((_, index) => this.#getNumberStatistics(index))
      .filter((other) => other.decimal && other.numberCount > other.otherCount && !other.hasIdentifiers)
      .map((other) => other.decimal!);
    const fileDecimal = getConsensus(this.#fileDecimals);
    const hasComma = ambiguousCell.includes(',');
    // Files with decimal commas are saved with semicolons, and money rarely has three decimals.
    const needsEvidence =
      this.#delimiter === ';' ||
      hasComma ||
      (unit !== null && unit !== '%') ||
      (hasSmallIntegers && hasTrailingZeros);
    if (fileDecimal === '.' || (fileDecimal && needsEvidence))
      return { decimal: fileDecimal, thousands: true, unit };
    const thousands = this.#delimiter === ',' && hasSmallIntegers === true;
    return {
      decimal: fileDecimal === undefined && (!needsEvidence || (hasComma && thousands)) ? '.' : null,
      thousands,
      unit,
    };
  }

  #detectDateOrder(column: number): Pick<CsvColumn, 'dateOrder'> {
    const getOrder = ({ orders, ambiguousCell }: DateStatistics): CsvDateOrder[] =>
      // A date with points and a four-digit year has the day first by convention.
      orders.length === 1 ? orders : ambiguousCell && parseDate(ambiguousCell) ? ['dmy'] : [];
    const statistics = this.#getDateStatistics(column);
    let dateOrder = this.#options.dateOrder ?? getOrder(statistics)[0];
    if (!dateOrder && statistics.ambiguousCell) {
      const allStatistics = this.#names.map((_, index) => this.#getDateStatistics(index));
      this.#fileOrders ??= allStatistics.flatMap(({ dateCount, otherCount, orders }) =>
        dateCount > otherCount && orders.length === 1 ? orders : [],
      );
      dateOrder = statistics.orders.find((order) => order === getConsensus(this.#fileOrders!));
    }
    return dateOrder ? { dateOrder } : {};
  }

  /** Calls `visit` with each cell of `column` that is not null, until it returns false. */
  #everyCell(
    column: number,
    visit: (cell: string) => boolean,
    skipsCell?: (records: Records, row: number) => boolean,
  ): boolean {
    for (const records of this.#samples) {
      for (let row = 0; row < records.count; row++) {
        const cell = skipsCell?.(records, row) ? '' : records.getCell(row, column);
        if (!isNullToken(cell) && !visit(cell)) return false;
      }
    }
    return true;
  }

  /** Returns false once so many cells do not match a type that the remaining ones need not be tested. */
  #isPlausible(matchCount: number, otherCount: number): boolean {
    return otherCount <= matchCount + 10 && otherCount * 2 < this.#rowCount;
  }

  #getNumberStatistics(column: number): NumberStatistics {
    if (this.#numberStatistics[column]) return this.#numberStatistics[column];
    const statistics: NumberStatistics = (this.#numberStatistics[column] = { numberCount: 0, otherCount: 0 });
    let labelCount = 0;
    // Most cells add no information, and are counted without creating a string.
    const countPlainNumber = (records: Records, row: number): boolean => {
      const number = parseNumberCell(records, row, column, getSeparatorByte(statistics.decimal), true);
      if (number !== 0 && Math.abs(number) < 1000) statistics.hasSmallIntegers = true;
      return number === number && ++statistics.numberCount > 0;
    };
    const countCell = (cell: string): boolean => {
      if (PLAIN_FRACTION.test(cell)) return (statistics.decimal ??= '.') && ++statistics.numberCount > 0;
      if (!/\d|\p{Sc}|[＋-９]/u.test(cell))
        return this.#isPlausible(statistics.numberCount, ++statistics.otherCount);
      const [amount, unit] = splitUnit(cell);
      const mayBeNumber = /^[-+−.,(\d＋-９]/.test(amount) && !IP_ADDRESS.test(amount);
      const withPoint = mayBeNumber ? normalizeNumber(amount, '.') : undefined;
      const withComma = mayBeNumber ? normalizeNumber(amount, ',') : undefined;
      const plain = withPoint ?? withComma;
      if (plain === undefined) {
        statistics.hasIdentifiers ||= mayBeNumber && INTEGER_LIST.test(cell);
        return this.#isPlausible(statistics.numberCount, ++statistics.otherCount);
      }
      statistics.numberCount++;
      if (mayBeLabel(cell)) labelCount++;
      const isLongId = /^[-+]?\d{16,}(?:\.0*)?$/.test(plain) && !Number.isSafeInteger(Number(plain));
      const hasOtherUnit = unit !== undefined && unit !== (statistics.unit ??= unit);
      if (hasOtherUnit || isIdentifier(amount) || isLongId || parseLosslessNumber(plain) === undefined)
        statistics.hasIdentifiers = true;
      else if (withPoint === undefined || withComma === undefined)
        statistics.decimal ??= withPoint ? '.' : ',';
      else if (withPoint === withComma) statistics.hasSmallIntegers ||= /^-?[1-9]\d{0,2}$/.test(plain);
      else {
        statistics.ambiguousCell ??= amount;
        statistics.hasTrailingZeros ||= amount.endsWith('0');
      }
      return true;
    };
    this.#everyCell(column, countCell, countPlainNumber);
    statistics.hasIdentifiers ||= labelCount > 0 && labelCount === statistics.numberCount;
    return statistics;
  }

  #getDateStatistics(column: number): DateStatistics {
    if (this.#dateStatistics[column]) return this.#dateStatistics[column];
    const statistics: DateStatistics = (this.#dateStatistics[column] = {
      dateCount: 0,
      otherCount: 0,
      orders: ['dmy', 'mdy', 'ymd'],
    });
    let previousCell = '';
    this.#everyCell(column, (cell) => {
      if (cell !== previousCell) {
        const readings = getDateReadings(cell, this.#options.dateOrder);
        if (readings.length === 0) return this.#isPlausible(statistics.dateCount, ++statistics.otherCount);
        const remaining = readings.filter(({ order }) => statistics.orders.includes(order));
        if (remaining.length > 0) statistics.orders = remaining.map(({ order }) => order);
        if (remaining.some(({ date }) => date !== remaining[0]!.date)) statistics.ambiguousCell ??= cell;
        previousCell = cell;
      }
      return ++statistics.dateCount * 2 <= this.#rowCount || statistics.orders.length > 1;
    });
    return statistics;
  }
}
