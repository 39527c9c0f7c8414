import { TideError, type ErrorDetails } from '../../core/errors.ts';
import { formatLocation, type SourceLocation } from '../../core/record-batch.ts';

export const LF = 10;
export const CR = 13;
export const QUOTE = 34;

const utf8Decoder = /* @__PURE__ */ new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });

/** Decodes `bytes[start, end)`. Returns undefined if they are not valid UTF-8. */
export function decodeUtf8(bytes: Uint8Array, start: number, end: number): string | undefined {
  try {
    return utf8Decoder.decode(bytes.subarray(start, end));
  } catch {
    return undefined;
  }
}

/** Counts the line terminators in `bytes[start, end)`. */
export function countLines(bytes: Uint8Array, start: number, end: number): number {
  let lineCount = 0;
  for (let index = start; index < end; index++) {
    if (bytes[index] === LF || (bytes[index] === CR && bytes[index + 1] !== LF)) lineCount++;
  }
  return lineCount;
}

/** Creates an error whose message starts with its location: `sales.csv line 12, column "price": `. */
export function createLocatedError(
  code: TideError['code'],
  location: SourceLocation & { readonly column?: string | undefined },
  problem: string,
  { hint, ...details }: ErrorDetails & { readonly hint?: string | undefined } = {},
): TideError {
  const column =
    location.column === undefined ? '' : `, column ${JSON.stringify(location.column.slice(0, 80))}`;
  const message = `${formatLocation(location)}${column}: ${problem}`;
  return new TideError(code, message, { ...location, ...details }, { hint });
}

export function createUtf8Error(location: SourceLocation): TideError {
  const hint = `If it is a text file, set encoding, such as 'windows-1252' or 'shift_jis'.`;
  return createLocatedError('BAD_ENCODING', location, 'the bytes are not UTF-8.', {
    option: 'encoding',
    hint,
  });
}

export function createRecordSizeError(location: SourceLocation, limit: number): TideError {
  const details = {
    option: 'maxRecordBytes',
    limit,
    hint: 'Check for an unclosed quote, or raise maxRecordBytes.',
  };
  return createLocatedError(
    'INPUT_TOO_LARGE',
    location,
    `this record is longer than ${limit} bytes.`,
    details,
  );
}
