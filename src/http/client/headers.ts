import { catchError, defer, from, map, timeout, type Observable } from 'rxjs';
import { getErrorMessage, TideError } from '../../core/errors.ts';
import type { Validator } from '../../core/options.ts';

export type HeaderRecord = Readonly<Record<string, string>>;
export type HeaderSource = HeaderRecord | (() => HeaderRecord | Promise<HeaderRecord>);

function checkHeaders(value: unknown): HeaderRecord {
  const headers = value as HeaderRecord;
  try {
    const isPlainObject = Object.prototype.toString.call(value) === '[object Object]';
    if (
      isPlainObject &&
      Object.values(headers).every((header) => typeof header === 'string') &&
      new Headers(headers)
    )
      return headers;
  } catch {
    // The error of `Headers` quotes the value, which is probably a secret.
  }
  const message =
    'remoteStore: headers must be a plain object of valid header names and values, or a function that returns one.';
  throw new TideError('INVALID_OPTION', message, { option: 'headers' });
}

export const headersValidator: Validator = [
  'headers',
  (value) => typeof value === 'function' || !!checkHeaders(value),
];

/** Emits the headers for one request to `url`, never synchronously: a read that is cancelled at once sends nothing. */
export function resolveHeaders(
  url: string,
  source: HeaderSource,
  timeoutMs: number,
): Observable<HeaderRecord> {
  if (typeof source !== 'function') return from(Promise.resolve(source));
  return defer(async () => source()).pipe(
    timeout(timeoutMs),
    catchError((cause: unknown) => {
      const message = `The request to ${url} was not sent, because the headers function failed: ${getErrorMessage(cause)}`;
      throw new TideError('STORE_UNAVAILABLE', message, { url, sent: false }, { cause });
    }),
    map(checkHeaders),
  );
}
