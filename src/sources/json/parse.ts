import { getErrorMessage, type TideError } from '../../core/errors.ts';
import { parseLosslessNumber } from '../../core/numbers.ts';
import type { SourceLocation } from '../../core/record-batch.ts';
import { createLocatedError } from '../bytes/text.ts';

/** A row of a JSON file. */
export type JsonRow = Record<string, unknown>;

/** The approximate number of bytes of JSON in a batch. */
export const BATCH_BYTES = 2 ** 16;

const LONG_INTEGER = /(?:^|[-:,[\s])\d\d\d\d\d\d\d\d\d\d\d\d\d\d\d\d/;
/** An escape, a quote, or a long number. A pattern for complete strings would overflow the stack on long ones. */
const TOKEN = /\\.|"|(?<![\d.e+-])-?\d{16}[\d.e+-]*/gi;

/** Returns whether `source` may contain an integer that `JSON.parse` would round. */
export function mayLosePrecision(source: string): boolean {
  return LONG_INTEGER.test(source);
}

/** Parses JSON. An integer that a double cannot represent becomes a string. */
export function parseLosslessJson(source: string): unknown {
  const value: unknown = JSON.parse(source);
  if (!mayLosePrecision(source)) return value;
  let inString = false;
  const quoted = source.replace(TOKEN, (token) => {
    if (token === '"') inString = !inString;
    return inString || token === '"' || parseLosslessNumber(token) !== undefined ? token : `"${token}"`;
  });
  return quoted.length === source.length ? value : JSON.parse(quoted);
}

export function createJsonError(
  location: SourceLocation,
  problem: string,
  option?: string,
  hint?: string,
): TideError {
  return createLocatedError('MALFORMED_JSON', location, problem, option ? { option, hint } : { hint });
}

/** Describes an error of `JSON.parse`, without its position, which is relative to the record. */
export function describeSyntaxError(subject: 'line' | 'element', error: unknown): string {
  const reason = getErrorMessage(error)
    .replace(/(?: in JSON)? at position.*/s, '')
    .replace(/\p{Cc}+/gu, ' ');
  return `this ${subject} is not valid JSON (${reason}).`;
}
