import type { Column } from '../../core/columns.ts';
import { TideError } from '../../core/errors.ts';
import type { ParserContext } from '../bytes/reader.ts';
import { Records } from '../csv/records.ts';
import type { SourceBatch } from '../define-source.ts';
import { FieldDecoder, VALUE_KINDS } from './field-decoder.ts';
import { LineShapes } from './line-shapes.ts';
import { parseLine, type LineParser, type LineRange } from './lines.ts';
import { parseLosslessJson } from './parse.ts';

const LF = 10;
const CR = 13;

/** The memory for the dictionaries of all fields. */
const DICTIONARY_BYTES = 2 ** 23;
const BATCH_RECORDS = 4096;

/** The kind of a value by its first byte, or 0 for null. */
const KINDS_BY_BYTE = /* @__PURE__ */ Uint8Array.from({ length: 128 }, (_, byte) => {
  const char = String.fromCharCode(byte);
  if ('"tf'.includes(char)) return VALUE_KINDS.stringOrBoolean;
  return '[{'.includes(char) ? VALUE_KINDS.container : char === 'n' ? 0 : VALUE_KINDS.number;
});

/**
 * Validates each line, and decodes only the named fields. A line of an unknown shape is read by `JSON.parse`.
 *
 * Field `i` is cell `2 * i` of `records`, since its values are not adjacent. The cell is empty for null, and its
 * bounds are 0 if the line lacks the field.
 */
export class ColumnScanner {
  readonly #context: ParserContext;
  readonly #fields: readonly string[];
  readonly #shapes: LineShapes;
  readonly #records: Records;
  readonly #decoders: readonly FieldDecoder[];
  /** For each field, the `VALUE_KINDS` of its cells in the batch. */
  readonly #kinds: Int32Array;
  /** The position of each record's line. */
  readonly #lineStarts: number[] = [];
  /** By row: the records of the batch that `JSON.parse` read. */
  readonly #parsedRecords = new Map<number, unknown>();

  constructor(context: ParserContext, fields: readonly string[]) {
    this.#context = context;
    this.#fields = fields;
    this.#shapes = new LineShapes(fields);
    this.#records = new Records(context.buffer);
    this.#kinds = new Int32Array(fields.length);
    this.#decoders = fields.map(
      (field, index) => new FieldDecoder(field, index * 2, DICTIONARY_BYTES / fields.length),
    );
  }

  *parseLines({ start, end, firstLine }: LineRange): ReturnType<LineParser> {
    const records = this.#records;
    const { buffer } = records;
    // The scanners stop at a line terminator, which the last line may lack.
    if (end === buffer.end) buffer.bytes[end] = LF;
    records.reset(start, firstLine);
    while (records.next < end) {
      records.reset(records.next, records.nextLine);
      this.#kinds.fill(0);
      this.#parsedRecords.clear();
      let error: TideError | undefined;
      while (!error && records.next < end && records.count < BATCH_RECORDS) {
        records.reserveRecords(Math.min(records.count * 2 + 16, BATCH_RECORDS));
        records.reserve(records.rowStarts.length * this.#fields.length * 2);
        if (!this.#scanKnownLines(end)) error = this.#parseUnknownLine();
      }
      if (records.count > 0) yield this.#createBatch();
      if (error) yield error;
    }
    return records.nextLine - firstLine;
  }

  /** Adds records up to `end` or the capacity of `records`. Returns false if it stopped earlier, at an unknown line. */
  #scanKnownLines(end: number): boolean {
    const records = this.#records;
    const shapes = this.#shapes;
    const kinds = this.#kinds;
    const lineStarts = this.#lineStarts;
    const { bounds, rowStarts, lines } = records;
    const { view } = records.buffer;
    const { valueBounds } = shapes;
    const { maxRecordBytes } = this.#context;
    const fieldCount = kinds.length;
    const capacity = Math.min(rowStarts.length, BATCH_RECORDS);
    let { count, next } = records;
    let lineIndex = records.nextLine - records.firstLine;
    for (; next < end && count < capacity; count++) {
      const lineEnd = shapes.match(view, next);
      if (lineEnd < 0 || lineEnd - next > maxRecordBytes) break;
      const { valueIndexes } = shapes;
      const rowStart = Math.imul(count, fieldCount << 1);
      for (let field = 0; field < fieldCount; field++) {
        const cell = rowStart + (field << 1);
        const valueIndex = valueIndexes[field]!;
        if (valueIndex < 0) {
          bounds[cell] = bounds[cell + 1] = 0;
          continue;
        }
        const valueStart = valueBounds[valueIndex << 1]!;
        const kind = KINDS_BY_BYTE[view.getUint8(valueStart)]!;
        kinds[field]! |= kind;
        bounds[cell] = valueStart - 1;
        bounds[cell + 1] = kind === 0 ? valueStart : valueBounds[(valueIndex << 1) + 1]!;
      }
      rowStarts[count] = rowStart;
      lineStarts[count] = next;
      lines[count] = lineIndex++;
      next = skipTerminator(view, lineEnd);
    }
    records.count = count;
    records.next = next;
    records.nextLine = records.firstLine + lineIndex;
    return next >= end || count === capacity;
  }

  /** Parses the next line with `JSON.parse`, and learns its shape. Returns its error, if it is invalid. */
  #parseUnknownLine(): TideError | undefined {
    const records = this.#records;
    const { next: start, nextLine: line, count: row, buffer } = records;
    const end = findLineEnd(buffer.bytes, start);
    const value = parseLine(records.decode(start, end)!, line, this.#context, parseLosslessJson);
    const isRecord = value !== undefined && !(value instanceof TideError);
    if (isRecord) {
      this.#shapes.learn(buffer, start, end);
      // The caller scans the line again, so that its columns stay typed.
      if (this.#shapes.match(buffer.view, start) >= 0) return undefined;
      const width = this.#fields.length * 2;
      records.bounds.fill(0, row * width, (row + 1) * width);
      records.rowStarts[row] = row * width;
      records.lines[row] = line - records.firstLine;
      this.#lineStarts[row] = start;
      this.#parsedRecords.set(records.count++, value);
    }
    records.next = skipTerminator(buffer.view, end);
    records.nextLine++;
    return isRecord ? undefined : value;
  }

  #createBatch(): SourceBatch {
    const records = this.#records;
    const fields = this.#fields;
    const parsedRecords = this.#parsedRecords;
    const lineStarts = this.#lineStarts;
    const { readers } = this.#shapes;
    const columns: Column[] = [];
    const decodeField = (field: number): Column =>
      this.#decoders[field]!.decode(
        records,
        this.#kinds[field]!,
        Array.from(parsedRecords, ([row, record]) => [row, readers[field]!.read(record)] as const),
      );
    return {
      rowCount: records.count,
      getColumn: (name) => (columns[fields.indexOf(name)] ??= decodeField(fields.indexOf(name))),
      hasField(name, end, start = 0) {
        const field = fields.indexOf(name);
        for (let row = start; row < end; row++) {
          if (records.bounds[records.rowStarts[row]! + field * 2 + 1] !== 0) return true;
          if (readers[field]!.read(parsedRecords.get(row)) !== undefined) return true;
        }
        return false;
      },
      parseRecord: (row) =>
        parseLosslessJson(
          records.decode(lineStarts[row]!, findLineEnd(records.buffer.bytes, lineStarts[row]!))!,
        ),
      getLocation: (row) => records.getLocation(row),
    };
  }
}

function findLineEnd(bytes: Uint8Array, start: number): number {
  let end = start;
  while (bytes[end] !== LF && bytes[end] !== CR) end++;
  return end;
}

function skipTerminator(view: DataView, position: number): number {
  return view.getUint8(position) === CR && view.getUint8(position + 1) === LF ? position + 2 : position + 1;
}
