import { formatValue, TideError } from '../core/errors.ts';
import { getByteLength } from './batch.ts';

const MAX_NAME_BYTES = 512;
/** Control characters, and lone surrogates, which UTF-8 cannot encode. */
export const UNPRINTABLE_PATTERN = /[\p{Cc}\p{Cs}]/u;
/** URL resolution removes these segments, so a request would address another stream. */
const DOT_SEGMENT_PATTERN = /(?:^|\/)\.\.?(?:\/|$)/;

/** Returns 96 random bits as hexadecimal. */
export function createId(): string {
  return crypto.getRandomValues(new Uint8Array(12)).toHex();
}

function findNameProblem(name: unknown): string | undefined {
  if (typeof name !== 'string' || name === '') return 'it must be a non-empty string';
  if (name.length > MAX_NAME_BYTES || getByteLength(name) > MAX_NAME_BYTES) {
    return `it is longer than ${MAX_NAME_BYTES} bytes`;
  }
  if (UNPRINTABLE_PATTERN.test(name)) return 'it contains a control character or a lone surrogate';
  return DOT_SEGMENT_PATTERN.test(name) ? 'it contains a "." or ".." path segment' : undefined;
}

function assertValidName(kind: string, name: unknown, problem = findNameProblem(name)): void {
  if (problem) throw new TideError('INVALID_NAME', `Invalid ${kind} name ${formatValue(name)}: ${problem}.`);
}

export function checkName(name: string): void {
  assertValidName('stream', name);
}

/** Returns the path of the namespace `name` inside `parentPath`. The root namespace has the path `''`. */
export function getInnerNamespace(parentPath: string, name: string): string {
  assertValidName('namespace', name);
  if (name.includes('/')) assertValidName('namespace', name, 'it contains a slash');
  const path = parentPath === '' ? name : `${parentPath}/${name}`;
  assertValidName('namespace', path);
  return path;
}
