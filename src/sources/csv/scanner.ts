import type { TideError } from '../../core/errors.ts';
import type { Mutable } from '../../core/page.ts';
import type { Coroutine } from '../bytes/read-buffer.ts';
import { allocateArray } from '../bytes/slab.ts';
import { createLocatedError, createRecordSizeError } from '../bytes/text.ts';
import type { CsvDialect, CsvSyntax } from './dialect.ts';
import { isBlank, type Records } from './records.ts';
import { AFTER_QUOTE, events, SeparatorSearch, BLOCK_BYTES, type SyntaxBytes } from './separators.ts';

// Declared here because V8 inlines a module-local constant into a loop, but not an imported one.
const LF = 10;
const CR = 13;
const QUOTE = 34;
const HASH = 35;
const APOSTROPHE = 39;
const BACKSLASH = 92;
/** UTF-8 has no such byte. */
const NO_DELIMITER = 0xff;
const BOM_FIRST_BYTE = 0xef;

const encoder = /* @__PURE__ */ new TextEncoder();

/** A scan stops after the record that reaches either limit. */
export interface ScanLimit {
  readonly records: number;
  readonly bytes: number;
}

/** The maximum size of a sample, which bounds the wait for very long records. */
const SAMPLE_BYTES = 2 ** 23;

/** How a scan splits cells and validates the width of records. */
export interface ScanOptions extends SyntaxBytes {
  readonly maxRecordBytes: number;
  /** The number of columns, or 0 to accept records of any width. */
  readonly width: number;
  /** The maximum number of cells, provided that those beyond `width` are empty. */
  readonly maxWidth: number;
  readonly ragged: boolean;
  /** A line that is skipped like a blank line. */
  readonly header: Uint8Array | undefined;
}

const toByte = (char: string | null): number => char?.charCodeAt(0) ?? -1;

/** Returns the options to scan records of any width. */
export function createScanOptions(
  { delimiter, quote, escape, comment, quoting }: CsvSyntax,
  maxRecordBytes: number,
): Mutable<ScanOptions> {
  return {
    delimiter: delimiter === null ? NO_DELIMITER : toByte(delimiter),
    quote: toByte(quote),
    escape: toByte(escape),
    comment: toByte(comment),
    quoting,
    maxRecordBytes,
    width: 0,
    maxWidth: Infinity,
    ragged: false,
    header: undefined,
  };
}

/** Returns the options to scan the data rows of a table with `width` columns. */
export function createRowScanOptions(
  dialect: CsvSyntax & Pick<CsvDialect, 'maxRowWidth' | 'repeatedHeader'>,
  width: number,
  ragged: boolean | undefined,
  maxRecordBytes: number,
): ScanOptions {
  const { maxRowWidth, repeatedHeader } = dialect;
  const options = createScanOptions(dialect, maxRecordBytes);
  options.width = width;
  options.maxWidth = maxRowWidth ?? Infinity;
  options.ragged = ragged ?? false;
  if (repeatedHeader !== null) {
    const bytes = allocateArray<Uint8Array>(Uint8Array, repeatedHeader.length * 3);
    options.header = bytes.subarray(0, encoder.encodeInto(repeatedHeader, bytes).written);
  }
  return options;
}

/** Returns whether the cells between two entries of `bounds` contain only blanks or `""`. */
function areEmpty({ buffer: { bytes }, bounds, quote }: Records, first: number, last: number): boolean {
  for (let cell = first; cell < last; cell++) {
    let position = bounds[cell]! + 1;
    const end = bounds[cell + 1]!;
    while (position < end && isBlank(bytes[position])) position++;
    if (position < end && bytes[position] === quote && bytes[position + 1] === quote) position += 2;
    while (position < end && isBlank(bytes[position])) position++;
    if (position < end) return false;
  }
  return true;
}

/** Returns whether `bytes[start, end)` equal `header`, ignoring a byte order mark. */
function isHeader(bytes: Uint8Array, start: number, end: number, header: Uint8Array | undefined): boolean {
  const from = bytes[start] === BOM_FIRST_BYTE && bytes[start + 1] === 0xbb ? start + 3 : start;
  return end - from === header?.length && header.every((byte, position) => byte === bytes[from + position]);
}

/** The reason that a scan ended. A number is the cell count of a record of the wrong width. */
type EndReason = 'full' | 'out of bytes' | 'in a quote' | 'after a quote' | 'too long' | number;

/** The second stage of a scan, which assembles records from the events of the separator search. */
class RecordAssembler {
  /** The entry of `bounds` at which the next record starts. */
  #first = 0;
  /** The number of line breaks inside quotes in that record. */
  #quotedLineCount = 0;
  hasShortRows = false;
  readonly #stopPosition: number;
  readonly #records: Records;
  readonly #options: ScanOptions;
  readonly #scanLimit: ScanLimit;

  constructor(records: Records, options: ScanOptions, scanLimit: ScanLimit) {
    this.#records = records;
    this.#options = options;
    this.#scanLimit = scanLimit;
    this.#stopPosition = records.next + Math.min(scanLimit.bytes, records.buffer.end + 2);
  }

  consumeEvents(eventCount: number): EndReason | undefined {
    const records = this.#records;
    const stopPosition = this.#stopPosition;
    const limit = this.#scanLimit.records;
    const { bounds, rowStarts, rowEnds, lines } = records;
    const { bytes, end, ended } = records.buffer;
    const { delimiter, quote, comment, width, maxRecordBytes, header } = this.#options;
    const [headerFirstByte, headerLength] = header ? [header[0]!, header.length] : [0, -1];
    const eventList = events;
    let first = this.#first;
    let { count, next: start } = records;
    let line = records.nextLine - records.firstLine;
    let endReason: EndReason | undefined;

    for (let event = 0; event < eventCount && endReason === undefined; event++) {
      const last = eventList[event]!;
      if (last <= first) {
        // Otherwise this is the LF of a CRLF, which was consumed with its CR.
        if (last === AFTER_QUOTE)
          endReason = eventList[event + 1]! - start > maxRecordBytes ? 'too long' : 'after a quote';
        else if (last < 0 && !records.buffer.isSheet) this.#quotedLineCount++;
        continue;
      }
      const position = bounds[last]!;
      const isCr = bytes[position] === CR;
      // A CR in the last byte may be the start of a CRLF.
      if (position + 1 >= end && !ended && (isCr || position === end)) break;
      if (position - start > maxRecordBytes) {
        endReason = 'too long';
        break;
      }
      const firstByte = bytes[start]!;
      const mayBeHeader =
        ((firstByte ^ headerFirstByte) | ((position - start) ^ headerLength)) === 0 ||
        firstByte === BOM_FIRST_BYTE;
      const isFilled =
        (firstByte > QUOTE && firstByte !== delimiter && firstByte !== quote) ||
        !areEmpty(records, first, last);
      if (isFilled && firstByte !== comment && !(mayBeHeader && isHeader(bytes, start, position, header))) {
        if (last - first === width || this.#acceptsWidth(first, last)) {
          rowStarts[count] = first;
          rowEnds[count] = last;
          lines[count++] = line;
          // A single cell that starts with "# " in a wider table is a comment.
        } else if (last - first > 1 || firstByte !== HASH || bytes[start + 1] !== 32) {
          endReason = last - first;
          break;
        }
      }
      const extra = isCr && bytes[position + 1] === LF ? 1 : 0;
      first = last + extra;
      start = position + extra + 1;
      line += this.#quotedLineCount + 1;
      this.#quotedLineCount = 0;
      if (count === limit || start > stopPosition) endReason = 'full';
    }

    this.#first = first;
    records.count = count;
    records.next = Math.min(start, end);
    records.nextLine = records.firstLine + line;
    return endReason;
  }

  /** Returns whether a record whose width differs from the header is valid. */
  #acceptsWidth(first: number, last: number): boolean {
    const { width, maxWidth, ragged } = this.#options;
    if (width === 0) return true;
    if (last - first < width) return (this.hasShortRows = ragged);
    return ragged || (last - first <= maxWidth && areEmpty(this.#records, first + width, last));
  }
}

/** Moves the bounds of each short record to the end of `bounds`, and pads them with empty cells up to `width`. */
function padShortRows(records: Records, width: number): void {
  const { rowStarts, rowEnds } = records;
  for (let index = 0, free = rowEnds[records.count - 1]! + 1; index < records.count; index++) {
    if (records.getWidth(index) >= width) continue;
    const bounds = records.reserve(free + width + 1);
    bounds.fill(bounds[rowEnds[index]!]!, free, free + width + 1);
    bounds.copyWithin(free, rowStarts[index]!, rowEnds[index]!);
    rowStarts[index] = free;
    rowEnds[index] = free + width;
    free += width + 1;
  }
}

function createScanError(
  { buffer, next, nextLine }: Records,
  endReason: EndReason,
  options: ScanOptions,
): TideError | undefined {
  const { width, maxRecordBytes, quote, quoting } = options;
  const location = { file: buffer.file, line: nextLine };
  const isUnfinished = endReason === 'in a quote' || endReason === 'out of bytes';
  if (endReason === 'too long' || (isUnfinished && buffer.end - next > maxRecordBytes + 1))
    return createRecordSizeError(location, maxRecordBytes);
  if (endReason === 'full' || endReason === 'out of bytes' || (isUnfinished && !buffer.ended))
    return undefined;

  const problem =
    typeof endReason === 'number'
      ? `this row has ${endReason} ${endReason === 1 ? 'cell' : 'cells'}, but the header has ${width}.`
      : isUnfinished
        ? 'a quote in this row is never closed.'
        : 'a quoted cell has text after its closing quote.';
  const createError = (option: string, hint: string): TideError =>
    createLocatedError('MALFORMED_CSV', location, problem, { option, hint });
  // The hint depends only on the bytes that were needed to find the error, and so not on how the input arrives.
  const afterQuote = endReason === 'after a quote' ? events[events.indexOf(AFTER_QUOTE) + 1]! : undefined;
  const row = buffer.bytes.subarray(next, afterQuote ?? buffer.end);
  const line = row.subarray(
    0,
    (row.findIndex((byte) => byte === LF || byte === CR) + 1 || row.length + 1) - 1,
  );
  if (line[0] === HASH) return createError('comment', `If it is a comment, set comment: '#'.`);
  if (options.escape < 0 && line.some((byte, index) => byte === BACKSLASH && line[index + 1] === quote))
    return createError('escape', `If a backslash escapes quotes, set escape: '\\\\'.`);
  if (typeof endReason !== 'number')
    return createError(
      'quote',
      'Double each quote inside a quoted cell, or set quote: false if quotes are ordinary text.',
    );
  if (quoting !== 'strict' && line.includes(quote))
    return createError('quote', `If a quoted cell continues on the next line, set quote: '"'.`);
  if (
    endReason > width &&
    line.some((byte, index) => byte === APOSTROPHE && (index === 0 || line[index - 1] === options.delimiter))
  )
    return createError('quote', `If apostrophes enclose cells, set quote: "'".`);
  return createError(
    'ragged',
    'Fix the row or set ragged: true. If the layout was detected incorrectly, set delimiter or header.',
  );
}

/** Fills `records`, starting at byte `from`, which is on line `line`. */
export function scanRecords(
  records: Records,
  options: ScanOptions,
  from: number,
  line: number,
  scanLimit: ScanLimit,
): Records {
  const { bytes, view, end } = records.buffer;
  // The LF sentinel terminates an unterminated last row, and the zeros hide stale bytes from the block reads.
  bytes[end] = LF;
  for (let position = end + 1; position < end + 33; position++) bytes[position] = 0;
  records.reset(from, line);
  records.quote = options.quote;
  records.escape = options.escape;
  const separators = new SeparatorSearch(options, end);
  const lines = new RecordAssembler(records, options, scanLimit);

  let endReason: EndReason | undefined;
  for (let position = from; position <= end && endReason === undefined; position += BLOCK_BYTES) {
    const to = Math.min(position + BLOCK_BYTES, end + 1);
    const bounds = records.reserve(separators.last + (to - position) + 2);
    bounds[0] = from - 1;
    const eventCount = separators.search(bytes, view, position, to, bounds);
    records.reserveRecords(records.count + eventCount);
    endReason = lines.consumeEvents(eventCount);
  }
  endReason ??= separators.inQuotes ? 'in a quote' : 'out of bytes';
  if (lines.hasShortRows) padShortRows(records, options.width);
  records.reachedLimit = endReason === 'full';
  records.error = createScanError(records, endReason, options);
  return records;
}

/** Scans up to `count` records, and waits until more input cannot change them. */
export function* sampleRecords(
  records: Records,
  options: ScanOptions,
  from: number,
  line: number,
  count: number,
): Coroutine<Records> {
  const limit = { records: count, bytes: SAMPLE_BYTES };
  while (!scanRecords(records, options, from, line, limit).isComplete)
    yield* records.buffer.waitForBytes(true);
  return records;
}
