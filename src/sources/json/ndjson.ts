import type { Observable } from 'rxjs';
import { TideError } from '../../core/errors.ts';
import { checkOptions, createEnumValidator, type Validators } from '../../core/options.ts';
import type { Page } from '../../core/page.ts';
import type { SourceLocation } from '../../core/record-batch.ts';
import type { ByteInput } from '../bytes/input.ts';
import type { Coroutine, ReadBuffer } from '../bytes/read-buffer.ts';
import { defineReader, READER_VALIDATORS } from '../bytes/reader.ts';
import type { BatchCoroutine, ParserContext, ReaderOptions } from '../bytes/reader.ts';
import { CR, createRecordSizeError, createUtf8Error, decodeUtf8, LF } from '../bytes/text.ts';
import { toByteInput, type ReaderInput } from '../bytes/to-input.ts';
import type { SourceBatch } from '../define-source.ts';
import { ColumnScanner } from './column-scanner.ts';
import { skipWhitespace } from './elements.ts';
import { createRowParser, JSON_HINT, parseLine, type LineParser } from './lines.ts';
import { BATCH_BYTES, createJsonError, type JsonRow } from './parse.ts';

/** The options of `ndjson`. */
export interface NdjsonOptions extends ReaderOptions {
  /**
   * `'skip'` leaves out each line of NDJSON that is not valid JSON or not UTF-8. A request counts them in `issues`.
   * Default: `'error'`.
   */
  readonly onMalformed?: 'error' | 'skip' | undefined;
}

export const NDJSON_VALIDATORS: Validators<NdjsonOptions> = {
  ...READER_VALIDATORS,
  onMalformed: createEnumValidator('error', 'skip'),
};

/**
 * Returns the end of the last complete line within `maxBytes`, or else the end of the first line. Returns `start`
 * if no line is complete yet.
 */
function findBatchEnd({ bytes, start, end, ended }: ReadBuffer, maxBytes: number): number {
  if (ended && end - start <= maxBytes) return end;
  // A CR in the last byte may be the start of a CRLF.
  const isLineEnd = (index: number): boolean =>
    bytes[index] === LF || (bytes[index] === CR && index + 1 < end && bytes[index + 1] !== LF);
  const limit = Math.min(start + maxBytes, end);
  for (let index = limit - 1; index >= start; index--) if (isLineEnd(index)) return index + 1;
  for (let index = limit; index < end; index++) if (isLineEnd(index)) return index + 1;
  return ended ? end : start;
}

const isArrayOfRows = (value: unknown): boolean =>
  Array.isArray(value) && Object.prototype.toString.call(value[0]) === '[object Object]';

/** Returns whether the next line is a complete JSON value and more content follows it. It consumes nothing. */
export function* startsWithJsonLine(context: ParserContext): Coroutine<boolean> {
  const { buffer, maxRecordBytes } = context;
  for (;;) {
    const { bytes, start } = buffer;
    const end = findBatchEnd(buffer, 1);
    if (end > start && skipWhitespace(bytes, end, buffer.end) < buffer.end) {
      const text = decodeUtf8(bytes, start, end);
      return text !== undefined && !(parseLine(text, 1, context, JSON.parse) instanceof TideError);
    }
    if (buffer.ended || buffer.end - start > maxRecordBytes) return false;
    yield* buffer.waitForBytes();
  }
}

function createLineParser(context: ParserContext): LineParser {
  if (context.needsRows || context.raw) return createRowParser(context);
  const scanner = new ColumnScanner(context, context.columns!);
  return (range) => scanner.parseLines(range);
}

function* parseNdjsonBatches(context: ParserContext, options: NdjsonOptions): BatchCoroutine {
  const { buffer } = context;
  buffer.start = yield* buffer.waitForBom();
  if (context.raw) yield { preamble: buffer.bytes.slice(0, buffer.start) };
  yield* parseLineBatches(context, options, context.firstLine ?? 1);
}

/** Parses the rest of the buffer, which starts at `firstLine`. */
export function* parseLineBatches(
  context: ParserContext,
  { onMalformed }: NdjsonOptions,
  firstLine: number,
): BatchCoroutine {
  const { buffer, maxRecordBytes } = context;
  const { file } = buffer;
  const parseLines = createLineParser(context);
  let line = firstLine;
  let hasRows = false;
  let maxBytes = BATCH_BYTES;
  let onlyArrayLocation: SourceLocation | undefined;

  function skipLine(error: TideError): SourceBatch {
    if (onMalformed !== 'skip' || error.code === 'INPUT_TOO_LARGE') throw error;
    return { skipped: error.message };
  }

  while (!buffer.ended || buffer.start < buffer.end) {
    const { bytes, start } = buffer;
    const end = findBatchEnd(buffer, maxBytes);
    if (end === start) {
      if (buffer.end - end > maxRecordBytes + 1) throw createRecordSizeError({ file, line }, maxRecordBytes);
      yield* buffer.waitForBytes();
      continue;
    }
    const source = decodeUtf8(bytes, start, end);
    if (source === undefined && maxBytes > 1) {
      // Continue one line at a time, to emit the rows before the invalid line and to report its number.
      maxBytes = 1;
      continue;
    }
    buffer.start = end;
    if (source === undefined) {
      yield skipLine(createUtf8Error({ file, line: line++ }));
      maxBytes = BATCH_BYTES;
      continue;
    }

    const results = parseLines({ start, end, source, firstLine: line });
    let result = results.next();
    for (; !result.done; result = results.next()) {
      const batch = result.value;
      if (batch instanceof TideError) {
        yield skipLine(batch);
        continue;
      }
      const isOnlyRow: boolean = !hasRows && (batch.rows?.length ?? batch.rowCount) === 1;
      const isOnlyArray = isOnlyRow && isArrayOfRows(batch.rows ? batch.rows[0] : batch.parseRecord!(0));
      onlyArrayLocation = isOnlyArray ? batch.getLocation!(0) : undefined;
      hasRows = true;
      yield batch;
    }
    line += result.value;
  }
  if (onlyArrayLocation)
    throw createJsonError(onlyArrayLocation, 'the only line is an array of rows.', undefined, JSON_HINT);
}

export function createNdjsonReader<Row>(
  functionName: string,
  input: ByteInput,
  options: NdjsonOptions,
): Observable<Page<Row>> {
  checkOptions(functionName, options, NDJSON_VALIDATORS);
  const ownOptions = { ...options };
  return defineReader('ndjson', input, ownOptions, (context) => parseNdjsonBatches(context, ownOptions));
}

/**
 * Reads one JSON value from each line. An integer that a double cannot represent becomes a string.
 *
 * ```ts
 * ndjson('{"id":1}\n{"id":9007199254740993}\n'); // { id: 1 }, { id: '9007199254740993' }
 * ```
 *
 * @param input The content as a string or bytes, or a `Blob`, `URL`, `Response` or `ReadableStream`.
 * @param options See {@link NdjsonOptions}.
 * @returns A cold source of pages. It fails with `MALFORMED_JSON`, `BAD_ENCODING`, `INPUT_TOO_LARGE` or
 * `READ_FAILED`, after the rows that precede the error.
 * @throws `INVALID_OPTION` if `input` or an option is invalid.
 */
export function ndjson<Row = JsonRow>(
  input: ReaderInput,
  options: NdjsonOptions = {},
): Observable<Page<NoInfer<Row>>> {
  return createNdjsonReader('ndjson', toByteInput('ndjson', input), options);
}
