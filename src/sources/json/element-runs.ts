import type { TideError } from '../../core/errors.ts';
import type { SourceLocation } from '../../core/record-batch.ts';
import type { ReadBuffer } from '../bytes/read-buffer.ts';
import type { ParserContext } from '../bytes/reader.ts';
import { countLines, createRecordSizeError, createUtf8Error, decodeUtf8 } from '../bytes/text.ts';
import { COMMA, findElementEnd, skipWhitespace, trimWhitespace } from './elements.ts';
import { BATCH_BYTES, createJsonError, describeSyntaxError, parseLosslessJson } from './parse.ts';

/** Consecutive array elements, from the start of the buffer to the comma or bracket at `end`. */
export interface ElementRun {
  readonly values: unknown[];
  readonly end: number;
  readonly lineCount: number;
  /** The error of the element that follows. */
  readonly error?: TideError | undefined;
}

/** Parses the bytes up to `end` in one call. Returns undefined unless they are a sequence of complete elements. */
export function tryParseRun({ bytes, start }: ReadBuffer, end: number): ElementRun | undefined {
  const source = end > start ? decodeUtf8(bytes, start, end) : undefined;
  if (source === undefined) return undefined;
  try {
    const values = parseLosslessJson(`[${source}]`) as unknown[];
    let lineCount = 0;
    if (source.includes('\r')) lineCount = countLines(bytes, start, end);
    else
      for (let index = source.indexOf('\n'); index >= 0; index = source.indexOf('\n', index + 1)) lineCount++;
    return values.length > 0 ? { values, end, lineCount } : undefined;
  } catch {
    return undefined;
  }
}

/** Finds and parses elements one at a time, up to the size of a batch or the first invalid element. */
export function parseEachElement({ buffer, maxRecordBytes }: ParserContext, line: number): ElementRun {
  const { bytes, start, file } = buffer;
  const values: unknown[] = [];
  let end = start - 1;
  let error: TideError | undefined;
  while (!error && end - start < BATCH_BYTES && (end < start || bytes[end] === COMMA)) {
    const elementStart = skipWhitespace(bytes, end + 1, buffer.end);
    const elementEnd = findElementEnd(bytes, elementStart, buffer.end);
    const getLocation = (): SourceLocation => ({ file, line: line + countLines(bytes, start, elementStart) });
    if ((elementEnd < 0 ? buffer.end : elementEnd) - elementStart > maxRecordBytes)
      error = createRecordSizeError(getLocation(), maxRecordBytes);
    else if (elementEnd < 0) {
      const problem = 'the array is never closed. The file is truncated, or a quote or a bracket is missing.';
      if (buffer.ended) error = createJsonError(getLocation(), problem);
      break;
    } else {
      const source = decodeUtf8(bytes, elementStart, elementEnd);
      try {
        if (source === undefined) error = createUtf8Error(getLocation());
        else if (source === '')
          error = createJsonError(getLocation(), 'no element follows this comma. Remove it.');
        else {
          values.push(parseLosslessJson(source));
          end = elementEnd;
        }
      } catch (cause) {
        error = createJsonError(getLocation(), describeSyntaxError('element', cause));
      }
    }
  }
  return { values, end, lineCount: countLines(bytes, start, end), error };
}

export interface ElementLocator {
  readonly getLocation: (index: number) => SourceLocation;
  readonly getBytes: (index: number) => Uint8Array;
}

/** Locates the elements of a run on demand, since most reads never need their positions. */
export function createElementLocator(
  { bytes, start, file }: ReadBuffer,
  end: number,
  line: number,
): ElementLocator {
  const ranges: { readonly start: number; readonly end: number; readonly line: number }[] = [];
  function getRange(index: number): (typeof ranges)[number] {
    while (ranges.length <= index) {
      const previous = ranges.at(-1) ?? { start, end: start - 1, line };
      const elementStart = skipWhitespace(bytes, previous.end + 1, end);
      const elementEnd = findElementEnd(bytes, elementStart, end);
      const elementLine = previous.line + countLines(bytes, previous.start, elementStart);
      ranges.push({ start: elementStart, end: elementEnd < 0 ? end : elementEnd, line: elementLine });
    }
    return ranges[index]!;
  }
  return {
    getLocation: (index) => ({ file, line: getRange(index).line }),
    getBytes: (index) =>
      bytes.subarray(getRange(index).start, trimWhitespace(bytes, start, getRange(index).end)),
  };
}
