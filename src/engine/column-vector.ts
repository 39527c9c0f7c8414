import { estimateByteLength, OBJECT_BYTES } from '../core/byte-length.ts';
import {
  getCell,
  isEncoded,
  type Column,
  type EncodedColumn,
  type TimestampColumn,
} from '../core/columns.ts';
import { ensureCapacity } from '../core/typed-arrays.ts';

/** A dictionary is compacted when it has grown past this size, twice its last compacted size and a fraction of the rows. */
const MIN_COMPACTION_SIZE = 1024;
const ROWS_PER_UNUSED_ENTRY = 16;

const isEncodable = (value: unknown): boolean =>
  value === null || typeof value === 'string' || typeof value === 'boolean';

/**
 * One growable column in which any row can be overwritten. It keeps the narrowest type that holds its cells:
 * numbers or timestamps, a dictionary of strings and booleans, or mixed values. Unused dictionary entries are freed.
 */
export class ColumnVector {
  rowCount = 0;
  /** For the copy of a source's field: how many rows precede the first that has the field, even as null. */
  leadingMissingCount = 0;
  #type: 'empty' | 'float64' | 'timestamp' | 'dictionary' | 'mixed' = 'empty';
  #format: TimestampColumn['format'] = 'utc';
  #numbers = new Float64Array(0);
  #codes = new Int32Array(0);
  #values: unknown[] = [];
  /** Code 0 is null. Consumers cache their work per array, so compaction replaces the array. */
  #dictionary: unknown[] = [null];
  #codesByValue = new Map<unknown, number>([[null, 0]]);
  #compactedSize = 0;
  /** The size of `values` or of the dictionary. */
  #heapByteLength = 0;
  /** The dictionary of the last appended column and, for each of its codes, this vector's code or 0. */
  #sourceDictionary: readonly unknown[] | undefined;
  #codeMap = new Int32Array(0);

  /** Copies the first `count` rows of `column` to the end. */
  append(column: Column, count: number): void {
    const start = this.rowCount;
    const isNumeric = column.type === 'float64' || column.type === 'timestamp';
    if (start === 0 && isNumeric) this.#type = column.type;
    if (start === 0 && column.type === 'timestamp') this.#format = column.format;
    this.#resize(start + count);
    if (
      isNumeric &&
      column.type === this.#type &&
      (column.type === 'float64' || column.format === this.#format)
    )
      this.#numbers.set(column.values.subarray(0, count), start);
    else if (isEncoded(column)) this.#appendCodes(column, start, count);
    else for (let row = 0; row < count; row++) this.set(start + row, getCell(column, row));
  }

  /** Overwrites one cell. A row past the end extends the vector with nulls. Setting null frees the cell's value. */
  set(row: number, cell: unknown): void {
    // This case is short enough for V8 to inline.
    if (this.#type === 'float64' && row < this.#numbers.length && Number.isFinite(cell)) {
      this.#numbers[row] = cell as number;
      if (row >= this.rowCount) this.rowCount = row + 1;
    } else this.#setAnyCell(row, cell);
  }

  #setAnyCell(row: number, cell: unknown): void {
    const value = cell === undefined || cell !== cell ? null : cell;
    if (row >= this.rowCount) this.#resize(row + 1);
    if (!this.#canHold(value)) {
      const isNumber = Number.isFinite(value);
      if (this.#type === 'empty' && isNumber) this.#type = 'float64';
      else this.#convert(isEncodable(value) && this.#hasOnlyNulls() ? 'dictionary' : 'mixed');
    }
    if (this.#type === 'dictionary') {
      this.#codes[row] = this.#encode(value);
      this.#compactIfDue();
    } else if (this.#type === 'mixed') {
      this.#heapByteLength += estimateByteLength(value) - estimateByteLength(this.#values[row]);
      this.#values[row] = value;
    } else this.#numbers[row] = (value as number | null) ?? NaN;
  }

  get(row: number): unknown {
    if (this.#type === 'dictionary') return this.#dictionary[this.#codes[row]!];
    if (this.#type === 'mixed') return this.#values[row];
    const value = this.#numbers[row]!;
    return this.#type === 'timestamp' ? getCell(this.getColumn(), row) : value === value ? value : null;
  }

  /** Returns all rows as a column. Its arrays are not copied, so it is valid until the next write. */
  getColumn(): Column {
    const type = this.#type;
    const values = this.#numbers;
    if (type === 'dictionary') return { type, codes: this.#codes, dictionary: this.#dictionary };
    if (type === 'mixed') return { type, values: this.#values };
    return type === 'timestamp' ? { type, values, format: this.#format } : { type: 'float64', values };
  }

  /** Frees the spare capacity, for a vector that will not grow again. */
  trim(): void {
    this.#numbers = this.#numbers.slice(0, this.rowCount);
    this.#codes = this.#codes.slice(0, this.rowCount);
    [this.#sourceDictionary, this.#codeMap] = [undefined, new Int32Array(0)];
  }

  getByteLength(): number {
    const arrayByteLength = this.#numbers.byteLength + this.#codes.byteLength + this.#codeMap.byteLength;
    return OBJECT_BYTES + arrayByteLength + this.#heapByteLength;
  }

  #canHold(value: unknown): boolean {
    if (value === null || this.#type === 'mixed') return true;
    return this.#type === 'dictionary'
      ? isEncodable(value)
      : this.#type === 'float64' && Number.isFinite(value);
  }

  #hasOnlyNulls(): boolean {
    return this.#type !== 'dictionary' && this.#numbers.subarray(0, this.rowCount).every(Number.isNaN);
  }

  #resize(rowCount: number): void {
    if (this.#type === 'dictionary') this.#codes = ensureCapacity(this.#codes, rowCount);
    else if (this.#type === 'mixed') {
      this.#heapByteLength += (rowCount - this.rowCount) * estimateByteLength(null);
      while (this.#values.length < rowCount) this.#values.push(null);
    } else if (rowCount > this.#numbers.length) {
      // Spare capacity is filled with null once, so that appending a row costs no call.
      this.#numbers = ensureCapacity(this.#numbers, rowCount).fill(NaN, this.rowCount);
    }
    this.rowCount = rowCount;
  }

  #appendCodes({ codes, dictionary }: EncodedColumn, start: number, count: number): void {
    if (dictionary !== this.#sourceDictionary)
      [this.#sourceDictionary, this.#codeMap] = [dictionary, new Int32Array(0)];
    const codeMap = (this.#codeMap = ensureCapacity(this.#codeMap, dictionary.length));
    for (let row = 0; row < count; row++) {
      const code = codes[row]!;
      if (codeMap[code]! > 0) this.#codes[start + row] = codeMap[code]!;
      else {
        this.set(start + row, dictionary[code]);
        if (this.#type === 'dictionary') codeMap[code] = this.#codes[start + row]!;
      }
    }
  }

  #encode(value: unknown): number {
    let code = this.#codesByValue.get(value);
    if (code === undefined) {
      this.#codesByValue.set(value, (code = this.#dictionary.push(value) - 1));
      this.#heapByteLength += OBJECT_BYTES + estimateByteLength(value);
    }
    return code;
  }

  /** Drops the unused dictionary entries. A column whose values rarely repeat becomes mixed, which is smaller. */
  #compactIfDue(): void {
    const threshold = Math.max(
      MIN_COMPACTION_SIZE,
      2 * this.#compactedSize,
      this.rowCount / ROWS_PER_UNUSED_ENTRY,
    );
    if (this.#dictionary.length <= threshold) return;
    this.#convert('dictionary');
    this.#compactedSize = this.#dictionary.length;
    if (this.#compactedSize > 32 * MIN_COMPACTION_SIZE && this.#compactedSize > this.rowCount / 2)
      this.#convert('mixed');
  }

  #convert(type: 'dictionary' | 'mixed'): void {
    const { rowCount } = this;
    const column = this.getColumn();
    this.#type = type;
    this.#numbers = new Float64Array(0);
    this.#codes = new Int32Array(type === 'dictionary' ? rowCount : 0);
    this.#dictionary = [null];
    this.#codesByValue = new Map([[null, 0]]);
    this.#codeMap.fill(0);
    this.#heapByteLength = 0;
    for (let row = 0; row < rowCount; row++) {
      const value = getCell(column, row);
      if (type === 'dictionary') this.#codes[row] = this.#encode(value);
      else this.#heapByteLength += estimateByteLength((this.#values[row] = value));
    }
  }
}
