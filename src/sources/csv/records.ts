import type { SourceLocation } from '../../core/record-batch.ts';
import type { TideError } from '../../core/errors.ts';
import { ensureCapacity } from '../../core/typed-arrays.ts';
import { CR, LF, createUtf8Error, decodeUtf8 } from '../bytes/text.ts';
import type { ReadBuffer } from '../bytes/read-buffer.ts';
import { allocateArray } from '../bytes/slab.ts';
import type { CellRows } from '../tabular/cells.ts';

/** A file up to this size is decoded in one call, and its cells are sliced from the result. */
const SMALL_FILE_BYTES = 4096;
const EMPTY: Int32Array = /* @__PURE__ */ new Int32Array(0);

export const isBlank = (byte: number | undefined): boolean => byte === 32 || byte === 9;

const allocateInt32 = (length: number): Int32Array => allocateArray<Int32Array>(Int32Array, length);

/** Resolves the escapes in the content of a quoted cell. Returns undefined if it has an unescaped quote. */
function unescape(content: string, quote: string, escape: string): string | undefined {
  let result = '';
  for (let index = 0; index < content.length; index++) {
    const [char, next] = [content[index], content[index + 1]];
    if ((char === escape && (next === quote || next === escape)) || (char === quote && next === quote))
      index++;
    else if (char === quote) return undefined;
    result += content[index];
  }
  return result;
}

/**
 * The positions of the cells of consecutive records in a buffer, without blank records. Cell `column` of record
 * `index` lies between the separators at `bounds[rowStarts[index] + column]` and the next bound.
 */
export class Records implements CellRows {
  count = 0;
  bounds = EMPTY;
  rowStarts = EMPTY;
  rowEnds = EMPTY;
  lines = EMPTY;
  /** `lines` are relative to this line, so that they fit in 32 bits for any file. */
  firstLine = 1;
  /** The position at which the next scan starts. */
  next = 0;
  nextLine = 1;
  /** True if the scan stopped at its limit, not at the end of the buffer. */
  reachedLimit = false;
  /** The error of the record that follows the last one. */
  error: TideError | undefined;
  /** The quote and escape bytes of the scan, or -1. */
  quote = -1;
  escape = -1;
  #decodedFile: string | false | undefined;
  readonly buffer: ReadBuffer;

  constructor(buffer: ReadBuffer) {
    this.buffer = buffer;
  }

  /** True if more input would not change these records. */
  get isComplete(): boolean {
    return this.reachedLimit || this.error !== undefined || this.buffer.ended || this.buffer.isCaughtUp;
  }

  reset(from: number, line: number): void {
    this.count = 0;
    this.next = from;
    this.firstLine = this.nextLine = line;
  }

  /** Returns `bounds`, grown to at least `entries` elements. */
  reserve(entries: number): Int32Array {
    return (this.bounds = ensureCapacity(this.bounds, entries, allocateInt32));
  }

  reserveRecords(count: number): void {
    if (count <= this.rowStarts.length) return;
    this.rowStarts = ensureCapacity(this.rowStarts, count, allocateInt32);
    this.rowEnds = ensureCapacity(this.rowEnds, count, allocateInt32);
    this.lines = ensureCapacity(this.lines, count, allocateInt32);
  }

  getWidth(index: number): number {
    return this.rowEnds[index]! - this.rowStarts[index]!;
  }

  getLine(index: number): number {
    return this.firstLine + this.lines[index]!;
  }

  getLocation(index: number): SourceLocation {
    return { file: this.buffer.file, line: this.getLine(index) };
  }

  getStart(index: number): number {
    return this.bounds[this.rowStarts[index]!]! + 1;
  }

  /** Returns the end position of a record, including its line terminator. */
  getEnd(index: number): number {
    const { bytes, end } = this.buffer;
    const position = this.bounds[this.rowEnds[index]!]!;
    return Math.min(bytes[position] === CR && bytes[position + 1] === LF ? position + 2 : position + 1, end);
  }

  /** Returns the content of a cell, or undefined if it is not UTF-8. */
  tryGetString(index: number, column: number): string | undefined {
    const position = this.rowStarts[index]! + column;
    const source = this.decode(this.bounds[position]! + 1, this.bounds[position + 1]!);
    return source && this.unquote(source);
  }

  /** Returns the trimmed content of a cell, for detection. Invalid UTF-8 becomes a NUL character. */
  getCell(index: number, column: number): string {
    return column < this.getWidth(index) ? (this.tryGetString(index, column)?.trim() ?? '\0') : '';
  }

  hasGapAfter(index: number): boolean {
    return index + 1 < this.count && this.getEnd(index) < this.getStart(index + 1);
  }

  /** Returns whether a space follows each delimiter of a record, as it follows a comma in a sentence. */
  isSentence(index: number): boolean {
    for (let cell = this.rowStarts[index]! + 1; cell < this.rowEnds[index]!; cell++)
      if (this.buffer.bytes[this.bounds[cell]! + 1] !== 32) return false;
    return true;
  }

  /** Returns the content of a cell. Invalid UTF-8 truncates the records with an error. */
  getString(index: number, column: number): string {
    return (
      this.tryGetString(index, column) ?? this.fail(index, createUtf8Error(this.getLocation(index))) ?? ''
    );
  }

  /** Truncates the records at `index`, unless an earlier error has. The preceding records are still emitted. */
  fail(index: number, error: TideError): null {
    if (index < this.count) [this.count, this.error] = [index, error];
    return null;
  }

  /** Removes the records at `indexes`. */
  remove(indexes: readonly number[]): void {
    if (indexes.length === 0) return;
    const removed = new Set(indexes);
    let retainedCount = 0;
    for (let index = 0; index < this.count; index++) {
      if (removed.has(index)) continue;
      for (const list of [this.rowStarts, this.rowEnds, this.lines]) list[retainedCount] = list[index]!;
      retainedCount++;
    }
    this.count = retainedCount;
  }

  /** Trims and unquotes the source text of a cell. */
  unquote(source: string): string {
    // Most cells have neither a quote nor whitespace at their ends.
    const first = source.charCodeAt(0);
    const last = source.charCodeAt(source.length - 1);
    if (first > 32 && first < 128 && last > 32 && last < 128 && first !== this.quote) return source;
    const text = source.trim();
    if (text.charCodeAt(0) !== this.quote || text.length < 2 || text.at(-1) !== text[0]) return text;
    // The scanner treats a quote after any other whitespace as an ordinary character.
    if (text !== source && /^[ \t]*[^\S \t]/.test(source)) return text;
    const [quote, inner] = [text[0]!, text.slice(1, -1)];
    if (this.escape >= 0) return unescape(inner, quote, String.fromCharCode(this.escape)) ?? text;
    const parts = inner.includes(quote) ? inner.split(quote + quote) : undefined;
    // An undoubled quote inside means that the outer quotes are part of the value.
    return !parts ? inner : parts.some((part) => part.includes(quote)) ? text : parts.join(quote);
  }

  decode(start: number, end: number): string | undefined {
    if (start >= end) return '';
    const { bytes, ended, end: length } = this.buffer;
    if (ended && length <= SMALL_FILE_BYTES) {
      if (this.#decodedFile === undefined) {
        const text = decodeUtf8(bytes, 0, length);
        this.#decodedFile = text?.length === length && text;
      }
      if (this.#decodedFile) return this.#decodedFile.slice(start, end);
    }
    // A call to the decoder costs more than concatenating a few ASCII characters.
    if (end - start > 12) return decodeUtf8(bytes, start, end);
    let text = '';
    for (let position = start; position < end; position++) {
      if (bytes[position]! > 127) return decodeUtf8(bytes, start, end);
      text += String.fromCharCode(bytes[position]!);
    }
    return text;
  }
}
