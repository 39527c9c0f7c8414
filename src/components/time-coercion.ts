import { getCell, type Column } from '../core/columns.ts';
import { parseDate, type ParsedDate } from '../core/dates.ts';
import { parseNumber } from '../core/numbers.ts';
import { AMBIGUOUS_DATE } from './ambiguous-dates.ts';
import type { CellReporter } from './cell-errors.ts';
import { createCellMapper, EXPECTED_DATE, type CellMapper, type ConversionFailure } from './coercion.ts';
import { EpochCheck, TO_MILLISECONDS, type Epoch } from './epoch.ts';
import { formatDateValue } from './keys.ts';
import { DAY, type TimeZone } from './time-zone.ts';

const SHORT_DATE = /^\d\d?[/.-]\d\d?[/.-]\d\d/;
/** The years 0 to 9999, whose keys sort as strings. */
const [MIN_TIME, MAX_TIME] = [-62_167_219_200_000 + DAY, 253_402_300_800_000 - DAY];

/** A number is in the unit of the request's `epoch`. */
type ParsedTime = ParsedDate | number | null;

export interface TimeRequest {
  readonly field: string;
  readonly epoch: Epoch | undefined;
  /** `instant` is epoch milliseconds. `wall` is the wall-clock time in the zone, as milliseconds read as UTC. */
  readonly output: 'instant' | 'wall';
}

function parseTime(cell: unknown): ParsedTime | ConversionFailure {
  if (typeof cell === 'number') return cell;
  if (typeof cell === 'string') {
    const parsed = parseDate(cell) ?? parseNumber(cell);
    if (parsed !== undefined) return parsed;
    return SHORT_DATE.test(cell) ? AMBIGUOUS_DATE : EXPECTED_DATE;
  }
  if (cell instanceof Date) return { time: cell.getTime(), zoned: true };
  const isoString = formatDateValue(cell);
  if (isoString) return parseDate(isoString) ?? parseDate(`${isoString}-01`) ?? EXPECTED_DATE;
  return cell == null ? null : typeof cell === 'bigint' ? Number(cell) : EXPECTED_DATE;
}

/** Converts columns to times for one run. A time without a zone is taken to be in `zone`. */
export class TimeConverter {
  readonly epochCheck = new EpochCheck();
  readonly #parsersByField = new Map<string, CellMapper<ParsedTime>>();
  readonly #zone: TimeZone;

  constructor(zone: TimeZone) {
    this.#zone = zone;
  }

  /** Fills `times`, with NaN for null and for invalid cells. */
  convert(batch: CellReporter, column: Column, request: TimeRequest, times: Float64Array): Float64Array {
    const { field, epoch, output } = request;
    const { rowCount } = batch;
    if (column.type === 'timestamp') {
      const isInstant = column.format === 'utc';
      for (let row = 0; row < rowCount; row++) {
        const time = column.values[row]!;
        times[row] = time === time ? this.#applyZone(time, isInstant, output) : NaN;
      }
      return times;
    }
    const cells = column.type === 'float64' ? column.values : this.#getParser(field)(batch, column);
    const toMilliseconds = TO_MILLISECONDS[epoch ?? 'ms'];
    const areNumbersInstants = epoch !== 'spreadsheet' && epoch !== 'year';
    let isUnitKnown = epoch !== undefined || this.epochCheck.isConfirmed(field);
    for (let row = 0; row < rowCount; row++) {
      const cell = cells[row] as ParsedTime;
      times[row] = NaN;
      if (cell === null || cell !== cell) continue;
      const isNumber = typeof cell === 'number';
      const time = isNumber ? toMilliseconds(cell) : cell.time;
      if (time >= MIN_TIME && time <= MAX_TIME) {
        if (isNumber && !isUnitKnown) isUnitKnown = this.epochCheck.checkValue(batch, field, row, cell);
        times[row] = this.#applyZone(time, isNumber ? areNumbersInstants : cell.zoned, output);
      } else batch.reportInvalid(field, row, getCell(column, row), EXPECTED_DATE.expected);
    }
    return times;
  }

  #getParser(field: string): CellMapper<ParsedTime> {
    return this.#parsersByField.getOrInsertComputed(field, () => createCellMapper(field, parseTime));
  }

  #applyZone(time: number, isInstant: boolean, output: TimeRequest['output']): number {
    if (isInstant === (output === 'instant')) return time;
    return isInstant ? this.#zone.toWallTime(time) : this.#zone.toInstant(time);
  }
}
