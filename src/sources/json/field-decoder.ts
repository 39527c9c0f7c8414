import { getCell, type Column } from '../../core/columns.ts';
import type { CsvColumn } from '../csv/dialect.ts';
import { NumberDecoder } from '../csv/number-decoder.ts';
import type { Records } from '../csv/records.ts';
import { TextColumnDecoder } from '../csv/text-decoder.ts';
import { parseLosslessJson } from './parse.ts';

/** Flags for the kinds of value that the cells of a field hold. */
export const VALUE_KINDS = { number: 1, stringOrBoolean: 2, container: 4 } as const;

const NUMBER_FORMAT: CsvColumn['numberFormat'] = { decimal: '.', thousands: false, unit: null };

const parseCell = (cell: string): unknown =>
  cell.startsWith('"') && !cell.includes('\\') ? cell.slice(1, -1) : parseLosslessJson(cell);

/** Decodes one field of each batch with the decoders of the CSV reader. A cell is a valid JSON value, or empty for null. */
export class FieldDecoder {
  readonly #column: number;
  readonly #numberDecoder: NumberDecoder;
  readonly #textDecoder: TextColumnDecoder;
  #hasInfinity = false;

  constructor(name: string, column: number, maxDictionaryBytes: number) {
    const parseNumber = (cell: string): unknown => {
      const value = parseLosslessJson(cell);
      this.#hasInfinity ||= value === Infinity || value === -Infinity;
      return value;
    };
    const description = { name, type: 'number', numberFormat: NUMBER_FORMAT } as CsvColumn;
    this.#column = column;
    this.#numberDecoder = new NumberDecoder(description, column, parseNumber, false);
    this.#textDecoder = new TextColumnDecoder(column, parseCell, maxDictionaryBytes);
  }

  /**
   * @param kinds The `VALUE_KINDS` of the cells.
   * @param parsedValues By row: the values of the lines that `JSON.parse` read, whose cells are empty.
   */
  decode(records: Records, kinds: number, parsedValues: readonly (readonly [number, unknown])[]): Column {
    const column = this.#decodeCells(records, kinds);
    if (parsedValues.length === 0) return column;
    if (column.type === 'float64' && parsedValues.every(([, value]) => Number.isFinite(value ?? 0))) {
      for (const [row, value] of parsedValues)
        column.values[row] = (value as number | null | undefined) ?? NaN;
      return column;
    }
    const values = new Array<unknown>(records.count);
    for (let row = 0; row < records.count; row++) values[row] = getCell(column, row);
    for (const [row, value] of parsedValues) values[row] = value;
    return { type: 'mixed', values };
  }

  #decodeCells(records: Records, kinds: number): Column {
    if (kinds <= VALUE_KINDS.number) {
      this.#hasInfinity = false;
      const column = this.#numberDecoder.decode(records);
      if (!this.#hasInfinity) return column;
    } else if (kinds < VALUE_KINDS.container) return this.#textDecoder.decode(records);
    // A float64 column cannot hold 1e999, and a dictionary would share one object between rows.
    const values = Array.from({ length: records.count }, (_, row) =>
      parseCell(records.getString(row, this.#column) || 'null'),
    );
    return { type: 'mixed', values };
  }
}
