import type { Observable } from 'rxjs';
import { formatValue, type TideError } from '../../core/errors.ts';
import { stringValidator, checkOptions, type Validators } from '../../core/options.ts';
import type { Page } from '../../core/page.ts';
import type { SourceLocation } from '../../core/record-batch.ts';
import type { ByteInput } from '../bytes/input.ts';
import { ReadBuffer, type Coroutine } from '../bytes/read-buffer.ts';
import { defineReader } from '../bytes/reader.ts';
import type { BatchCoroutine, ParserContext } from '../bytes/reader.ts';
import { countLines, createLocatedError, createUtf8Error } from '../bytes/text.ts';
import { toByteInput, type ReaderInput } from '../bytes/to-input.ts';
import { headerValidator, type CsvOptions } from '../csv/options.ts';
import { createElementLocator, parseEachElement, tryParseRun, type ElementRun } from './element-runs.ts';
import { CLOSE_ARRAY, COMMA, OPEN_ARRAY, OPEN_OBJECT } from './elements.ts';
import { guessElementBoundary, skipWhitespace, trimWhitespace } from './elements.ts';
import { NDJSON_VALIDATORS, parseLineBatches, startsWithJsonLine, type NdjsonOptions } from './ndjson.ts';
import { BATCH_BYTES, createJsonError, type JsonRow } from './parse.ts';
import { PathScanner } from './path-scanner.ts';
import { assertNoHeader, convertToRecords, mayBeHeader, parseHeader } from './table.ts';

export interface JsonOptions extends NdjsonOptions {
  /** The path of the array in an object: `'data'` for `{"data":[…]}`, or `'response.docs'` for a nested one. */
  readonly rowsAt?: string | undefined;
  /**
   * For an array of arrays: `true` if the first has the column names, or the position of the one that has, or the
   * names; `false` to keep the arrays. Default: fail if the first array looks like column names.
   */
  readonly header?: CsvOptions['header'];
}

export const JSON_VALIDATORS: Validators<JsonOptions> = {
  ...NDJSON_VALIDATORS,
  rowsAt: stringValidator,
  header: headerValidator,
};

/** The number of bytes of an object that are searched for arrays to list in an error message. */
const MAX_SEARCH_BYTES = 2 ** 24;
const NDJSON_HINT = `For one value per line, use ndjson() or format: 'ndjson'.`;

function createMissingArrayError(
  location: SourceLocation,
  rowsAt: string | undefined,
  paths: string[],
): TideError {
  const problem =
    rowsAt === undefined
      ? 'the JSON must be an array of records.'
      : `there is no array at ${formatValue(rowsAt)}.`;
  const hint =
    paths.length > 0
      ? `Set rowsAt to an array within it: ${paths.map(formatValue).join(' or ')}.`
      : 'No array was found within it. To read it as one record, put [ ] around it.';
  return createLocatedError('MALFORMED_JSON', location, problem, {
    option: 'rowsAt',
    arrayPaths: paths,
    hint,
  });
}

/** Reads NDJSON as if its lines were the elements of an array, so that a copy of some of them is a JSON file. */
function* parseLinesAsElements(
  context: ParserContext,
  options: JsonOptions,
  firstLine: number,
): BatchCoroutine {
  for (const batch of parseLineBatches(context, options, firstLine)) {
    if (!(batch instanceof ReadBuffer) && batch.getBytes) {
      const { getBytes } = batch;
      batch.getBytes = (row) => {
        const bytes = getBytes(row);
        return bytes.subarray(0, trimWhitespace(bytes, 0, bytes.length));
      };
    }
    yield batch;
  }
}

function* parseJsonBatches(context: ParserContext, options: JsonOptions): BatchCoroutine {
  const { rowsAt, header } = options;
  const { buffer } = context;
  const { file } = buffer;
  let line = 1;

  /** Consumes whitespace, and returns the byte that follows it, if any. */
  function* peekByte(): Coroutine<number | undefined> {
    for (;;) {
      const index = skipWhitespace(buffer.bytes, buffer.start, buffer.end);
      // The last byte is not consumed until another arrives, since it may be the CR of a CRLF.
      const consumedEnd = index < buffer.end ? index : Math.max(index - 1, buffer.start);
      line += countLines(buffer.bytes, buffer.start, consumedEnd);
      buffer.start = consumedEnd;
      if (index < buffer.end) return buffer.bytes[index];
      if (buffer.ended) return undefined;
      yield* buffer.waitForBytes();
    }
  }

  buffer.start = yield* buffer.waitForBom();
  const bom = buffer.bytes.slice(0, buffer.start);
  const firstByte = yield* peekByte();
  const location = { file, line };
  if (firstByte === undefined)
    throw createJsonError(location, 'the input contains no JSON, not even an empty array.');
  if (firstByte >= 0xfe) throw createUtf8Error(location);
  const preamble = Uint8Array.of(...bom, OPEN_ARRAY);
  if (firstByte === OPEN_OBJECT && rowsAt === undefined && !header && (yield* startsWithJsonLine(context))) {
    if (context.raw) yield { preamble };
    return yield* parseLinesAsElements(context, options, line);
  }
  const pathScanner = new PathScanner(buffer, (lineCount) => (line += lineCount));
  if (firstByte === OPEN_ARRAY) {
    if (rowsAt !== undefined)
      throw createJsonError(location, 'the JSON is itself the array.', 'rowsAt', 'Omit rowsAt.');
  } else if (firstByte !== OPEN_OBJECT) {
    throw createJsonError(location, 'the JSON must be an array of records.', 'format', NDJSON_HINT);
  } else if (!(yield* pathScanner.seek(rowsAt, rowsAt === undefined ? MAX_SEARCH_BYTES : Infinity))) {
    if (pathScanner.depth > 0 || (yield* peekByte()) === undefined)
      throw createMissingArrayError(location, rowsAt, pathScanner.arrayPaths);
    const problem = 'the JSON must be an array of records, not a sequence of values.';
    throw createJsonError(location, problem, 'format', NDJSON_HINT);
  }
  buffer.start++;
  if (context.raw) yield { preamble };

  let separator = yield* peekByte();
  if (separator === CLOSE_ARRAY) buffer.start++;
  else separator = COMMA;
  let names = typeof header === 'object' ? parseHeader(header, location) : [];
  let pendingHeaderRows = typeof header === 'object' ? 0 : Number(header ?? 0);
  for (let isFirstRun = true, missCount = 0; separator === COMMA;) {
    yield* peekByte();
    const { bytes, start, end, ended } = buffer;
    const maxBytes = Math.min(BATCH_BYTES, context.maxRecordBytes);
    const boundary =
      ended && end - start <= maxBytes
        ? trimWhitespace(bytes, start, end) - 1
        : guessElementBoundary(bytes, start, Math.min(start + maxBytes, end));
    // Each wrong guess costs a parse, so guessing stops in a file whose structure defeats it.
    const isPlausible = missCount < 4 && (bytes[boundary] === COMMA || bytes[boundary] === CLOSE_ARRAY);
    const guessedRun: ElementRun | undefined = isPlausible ? tryParseRun(buffer, boundary) : undefined;
    if (boundary > 0) missCount = guessedRun ? 0 : missCount + 1;
    const run: ElementRun = guessedRun ?? parseEachElement(context, line);
    const { values } = run;
    const isEmpty = values.length === 0;
    if (isFirstRun && header === undefined) {
      // The second element is needed to decide whether the first is a header.
      const isOnlyElement = values.length === 1 && bytes[run.end] === COMMA && run.end - start < BATCH_BYTES;
      if (isOnlyElement && !run.error && mayBeHeader(values[0])) {
        yield* buffer.waitForBytes();
        continue;
      }
      assertNoHeader(values, { file, line });
    }
    if (!isEmpty) {
      const locator = createElementLocator(buffer, run.end, line);
      let { getLocation, getBytes } = locator;
      let widthError: TideError | undefined;
      if (header) {
        const headerRows = values.splice(0, pendingHeaderRows);
        if (headerRows.length > 0 && (pendingHeaderRows -= headerRows.length) === 0)
          names = parseHeader(headerRows.at(-1), getLocation(headerRows.length - 1));
        getLocation = (index) => locator.getLocation(index + headerRows.length);
        // A copy of some of the arrays would lack the header, so each one is written as a record.
        getBytes = (index) => new TextEncoder().encode(JSON.stringify(values[index]));
        widthError = convertToRecords(values, names, getLocation);
      }
      separator = bytes[run.end];
      buffer.start = run.end + 1;
      line += run.lineCount;
      isFirstRun = false;
      yield { rows: values, getLocation, getBytes: context.raw ? getBytes : undefined };
      if (widthError) throw widthError;
    }
    if (run.error) throw run.error;
    if (isEmpty) yield* buffer.waitForBytes();
  }
  if (separator !== CLOSE_ARRAY)
    throw createJsonError({ file, line }, 'this } has no matching {. Remove it.');
  if (pathScanner.depth > 0) yield* pathScanner.seek(undefined);
  if (pathScanner.depth > 0)
    throw createJsonError({ file, line }, 'the object is never closed. The file is truncated.');
  if ((yield* peekByte()) === undefined) return;
  const [container, hint] =
    rowsAt === undefined ? ['array', NDJSON_HINT] : ['object', 'Put each object in a separate file.'];
  throw createJsonError({ file, line }, `there is more content after the ${container}.`, undefined, hint);
}

export function createJsonReader<Row>(
  functionName: string,
  input: ByteInput,
  options: JsonOptions,
): Observable<Page<Row>> {
  checkOptions(functionName, options, JSON_VALIDATORS);
  const ownOptions = { ...options };
  return defineReader('json', input, ownOptions, (context) => parseJsonBatches(context, ownOptions));
}

/**
 * Reads the elements of a JSON array as they arrive, so the array need not fit in memory. Two or more objects, each on
 * its own line, are read as NDJSON.
 *
 * ```ts
 * json('[{"id":1},{"id":2}]'); // { id: 1 }, { id: 2 }
 * json('{"data":[{"id":1}]}', { rowsAt: 'data' }); // { id: 1 }
 * ```
 *
 * @param input The content as a string or bytes, or a `Blob`, `URL`, `Response` or `ReadableStream`.
 * @param options See {@link JsonOptions}.
 * @returns A cold source of pages. It fails with `MALFORMED_JSON`, `AMBIGUOUS_INPUT`, `BAD_ENCODING`,
 * `INPUT_TOO_LARGE` or `READ_FAILED`, after the rows that precede the error.
 * @throws `INVALID_OPTION` if `input` or an option is invalid.
 */
export function json<Row = JsonRow>(
  input: ReaderInput,
  options: JsonOptions = {},
): Observable<Page<NoInfer<Row>>> {
  return createJsonReader('json', toByteInput('json', input), options);
}
