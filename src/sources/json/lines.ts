import { TideError } from '../../core/errors.ts';
import type { Mutable } from '../../core/page.ts';
import type { SourceLocation } from '../../core/record-batch.ts';
import { getUtf8Length } from '../../core/size.ts';
import type { ParserContext } from '../bytes/reader.ts';
import { CR, createRecordSizeError, LF } from '../bytes/text.ts';
import type { SourceBatch } from '../define-source.ts';
import { OPEN_OBJECT } from './elements.ts';
import { createJsonError, describeSyntaxError, mayLosePrecision, parseLosslessJson } from './parse.ts';

export const JSON_HINT = `For a file that is one array, use json() or format: 'json'.`;

/** Complete lines of valid UTF-8: `buffer.bytes[start, end)`. */
export interface LineRange {
  readonly start: number;
  readonly end: number;
  readonly source: string;
  readonly firstLine: number;
}

/** Yields batches of one or more records and the errors of invalid lines, in file order. Returns the number of lines. */
export type LineParser = (range: LineRange) => Generator<Mutable<SourceBatch> | TideError, number, void>;

/** Returns the value of a line, undefined if it is blank, or a `TideError` if it is invalid. */
export function parseLine(
  text: string,
  line: number,
  { buffer: { file }, maxRecordBytes }: ParserContext,
  parse: (text: string) => unknown,
): unknown {
  if (text.length * 3 > maxRecordBytes && getUtf8Length(text) > maxRecordBytes)
    return createRecordSizeError({ file, line }, maxRecordBytes);
  if (text.charCodeAt(0) !== OPEN_OBJECT && text.trim() === '') return undefined;
  try {
    return parse(text);
  } catch (cause) {
    const hint = text.trim() === '[' ? JSON_HINT : 'Each line must contain one complete value.';
    return createJsonError({ file, line }, describeSyntaxError('line', cause), undefined, hint);
  }
}

function findLineStarts(bytes: Uint8Array, start: number, end: number): number[] {
  const starts = [start];
  for (let index = start; index < end - 1; index++) {
    if (bytes[index]! <= CR && (bytes[index] === LF || (bytes[index] === CR && bytes[index + 1] !== LF)))
      starts.push(index + 1);
  }
  return starts;
}

/** Creates a parser whose batches have complete records. */
export function createRowParser(context: ParserContext): LineParser {
  return function* ({ start, end, source, firstLine }) {
    const { bytes, file } = context.buffer;
    const lines = source.split(source.includes('\r') ? /\r\n?|\n/ : '\n');
    const parse = mayLosePrecision(source) ? parseLosslessJson : JSON.parse;
    let starts: number[] | undefined;
    for (let index = 0; index < lines.length;) {
      const rows: unknown[] = [];
      const lineIndexes: number[] = [];
      let error: TideError | undefined;
      for (; index < lines.length && !error; index++) {
        const value = parseLine(lines[index]!, firstLine + index, context, parse);
        if (value instanceof TideError) error = value;
        else if (value !== undefined) {
          rows.push(value);
          lineIndexes.push(index);
        }
      }
      const getLocation = (row: number): SourceLocation => ({ file, line: firstLine + lineIndexes[row]! });
      const getBytes = (row: number): Uint8Array => {
        starts ??= findLineStarts(bytes, start, end);
        return bytes.subarray(starts[lineIndexes[row]!], starts[lineIndexes[row]! + 1] ?? end);
      };
      if (rows.length > 0) yield { rows, getLocation, getBytes: context.raw ? getBytes : undefined };
      if (error) yield error;
    }
    return lines.length - 1;
  };
}
