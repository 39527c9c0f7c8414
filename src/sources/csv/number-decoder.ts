import type { Column } from '../../core/columns.ts';
import { formatValue } from '../../core/errors.ts';
import { allocateArray } from '../bytes/slab.ts';
import { failAmbiguous, type CellParser } from './cell-parsers.ts';
import type { CsvColumn } from './dialect.ts';
import { getSeparatorByte, parseNumberCell } from './parse-number.ts';
import type { Records } from './records.ts';
import { fillShortNumbers } from './short-numbers.ts';

/** Decodes one column of each batch of records. It may reuse its arrays for the next batch. */
export interface Decoder {
  decode(records: Records): Column;
}

/** Beyond this many distinct fractions, a column holds measurements, not labels such as version numbers. */
const MAX_CHECKED_KEYS = 2 ** 16;

/** The first cell of each distinct fraction, and its length in bytes. */
type KeyCells = Map<number, { cell: string; byteLength: number }>;

export class NumberDecoder implements Decoder {
  #numbers: Float64Array | undefined;
  /** Defined only for a group key. */
  readonly #keyCells: KeyCells | undefined;
  readonly #decimalByte: number;
  readonly #column: CsvColumn;
  readonly #index: number;
  readonly #parse: CellParser;

  constructor(column: CsvColumn, index: number, parse: CellParser, isGroupKey: boolean) {
    this.#column = column;
    this.#index = index;
    this.#parse = parse;
    this.#decimalByte = getSeparatorByte(column.numberFormat!.decimal);
    this.#keyCells = isGroupKey && column.numberFormat!.unit === null ? new Map() : undefined;
  }

  decode(records: Records): Column {
    let values: unknown[] | undefined;
    const numbers = this.decodeNumbers(
      records,
      (row, value) => ((values ??= new Array(records.count))[row] = value),
    );
    if (this.#keyCells) this.#checkKeys(records, numbers, this.#keyCells);
    if (!values) return { type: 'float64', values: numbers };
    for (let row = 0; row < records.count; row++)
      values[row] ??= Number.isNaN(numbers[row]) ? null : numbers[row];
    return { type: 'mixed', values };
  }

  /** Returns the numbers, with NaN for other cells. `onOtherValue` receives those that are not null. */
  decodeNumbers(records: Records, onOtherValue?: (row: number, value: unknown) => void): Float64Array {
    if (!this.#numbers || this.#numbers.length < records.count)
      this.#numbers = allocateArray<Float64Array>(Float64Array, records.count);
    const numbers = this.#numbers;
    const index = this.#index;
    const decimalByte = this.#decimalByte;
    const { thousands } = this.#column.numberFormat!;
    for (let row = 0; row < records.count;) {
      row = fillShortNumbers(records, index, decimalByte, numbers, row);
      // A cell that is not short is usually followed by more.
      const end = Math.min(row + 16, records.count);
      while (
        row < end &&
        !Number.isNaN((numbers[row] = parseNumberCell(records, row, index, decimalByte, thousands)))
      )
        row++;
      if (row >= end) continue;
      const cell = records.getString(row, index);
      const value = cell === '' ? null : this.#parse(cell, records, row);
      if (typeof value === 'number') numbers[row] = value;
      else if (value !== null) onOtherValue?.(row, value);
      row++;
    }
    return numbers;
  }

  /** Fails at a fraction that differs from an earlier one only in trailing zeros, such as 3.10 after 3.1. */
  #checkKeys(records: Records, numbers: Float64Array, keyCells: KeyCells): void {
    const { bounds, rowStarts } = records;
    for (let row = 0; row < records.count && keyCells.size < MAX_CHECKED_KEYS; row++) {
      const number = numbers[row]!;
      if (!(Math.abs(number - Math.trunc(number)) > 0)) continue;
      const byteLength = bounds[rowStarts[row]! + this.#index + 1]! - bounds[rowStarts[row]! + this.#index]!;
      const first = keyCells.get(number);
      if (first?.byteLength === byteLength) continue;
      const cell = records.getCell(row, this.#index);
      if (!first) keyCells.set(number, { cell, byteLength });
      else if (cell !== first.cell && cell.replace(/0+$/, '') === first.cell.replace(/0+$/, '')) {
        const problem = `${formatValue(cell)} and ${formatValue(first.cell)} are one number, but may be two groups.`;
        const hint = `Set the type of the column in types: 'text' keeps them apart, and 'number' merges them.`;
        failAmbiguous(records, row, this.#column.name, problem, 'types', hint);
      }
    }
  }
}
