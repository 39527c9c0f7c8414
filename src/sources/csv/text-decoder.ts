import type { Column } from '../../core/columns.ts';
import { createUtf8Error, decodeUtf8 } from '../bytes/text.ts';
import { CellTable } from './cell-table.ts';
import type { Decoder } from './number-decoder.ts';
import type { Records } from './records.ts';
import type { CellParser } from './cell-parsers.ts';

/** Strings are sliced from decoded runs of this size, which limits both decoder calls and retained memory. */
const RUN_BYTES = 1024;
/** The memory of a dictionary entry, excluding its characters. */
const ENTRY_BYTES = 48;
/** For fewer records, creating a table costs more than it saves. */
const MIN_TABLE_RECORDS = 32;

/** Counts the UTF-16 code units that UTF-8 bytes decode to. */
function countCodeUnits(bytes: Uint8Array, start: number, end: number): number {
  let units = 0;
  for (let position = start; position < end; position++)
    units += bytes[position]! >= 0xf0 ? 2 : bytes[position]! >> 6 === 2 ? 0 : 1;
  return units;
}

/** Decodes a column of strings, dates or booleans, parsing each distinct cell once. */
export class TextColumnDecoder implements Decoder {
  #table: CellTable | undefined;
  #dictionary: unknown[] = [];
  #codes: Int32Array | undefined;
  /** The number of cells since the dictionary was last reset. */
  #cellCount = 0;
  #hasRepeats = true;
  readonly #column: number;
  readonly #read: CellParser;
  readonly #maxBytes: number;

  /** The dictionary is reset when it exceeds `maxBytes`, so that memory stays constant. */
  constructor(column: number, read: CellParser, maxBytes: number) {
    this.#column = column;
    this.#read = read;
    this.#maxBytes = maxBytes;
  }

  decode(records: Records): Column {
    if (!this.#table && records.count < MIN_TABLE_RECORDS) {
      const values: unknown[] = [];
      for (let index = 0; index < records.count; index++) {
        values.push(this.#parseValue(records.getString(index, this.#column), records, index));
      }
      return { type: 'mixed', values };
    }

    const table = (this.#table ??= new CellTable());
    const isUnique = table.size > 2 ** 15 && table.size === this.#cellCount;
    if (isUnique || table.byteLength + table.size * ENTRY_BYTES > this.#maxBytes) {
      this.#hasRepeats &&= table.size * 2 < this.#cellCount;
      this.#dictionary = [];
      this.#cellCount = 0;
      table.clear();
    }
    if (!this.#hasRepeats) {
      table.size = table.byteLength = 0;
      table.addAll(records, this.#column);
      return { type: 'mixed', values: this.#parseEntries(table, records, []) };
    }
    if (!this.#codes || this.#codes.length < records.count) this.#codes = new Int32Array(records.count);
    this.#cellCount += records.count;
    table.intern(records, this.#column, this.#codes);
    return {
      type: 'dictionary',
      codes: this.#codes,
      dictionary: this.#parseEntries(table, records, this.#dictionary),
    };
  }

  #parseValue(text: string, records: Records, index: number): unknown {
    return text === '' ? null : this.#read(text, records, index);
  }

  /** Appends the entries of `table` that `values` does not have yet. */
  #parseEntries(table: CellTable, records: Records, values: unknown[]): unknown[] {
    const { bytes, size } = table;
    while (values.length < size) {
      const runStart = table.getStart(values.length);
      let last = values.length + 1;
      while (last < size && table.getStart(last) - runStart < RUN_BYTES) last++;
      const run = decodeUtf8(bytes, runStart, table.getStart(last));
      const isAscii = run?.length === table.getStart(last) - runStart;

      for (let code = values.length, position = 0; code < last; code++) {
        const start = table.getStart(code);
        const length = table.getLength(code);
        const record = table.getFirstRecord(code);
        const units = isAscii ? length : countCodeUnits(bytes, start, start + length);
        const source =
          run === undefined
            ? decodeUtf8(bytes, start, start + length)
            : run.slice(position, position + units);
        position += units + 4 - (length & 3);
        if (source === undefined)
          values.push(records.fail(record, createUtf8Error(records.getLocation(record))));
        else values.push(this.#parseValue(records.unquote(source), records, record));
      }
    }
    return values;
  }
}
