import type { ErrorCode } from '../../core/codes/index.ts';
import { getErrorMessage, TideError, type ErrorData } from '../../core/errors.ts';
import type { HttpResponse } from './transports/transport.ts';

/** Whether the server is known not to have run the request, so that even a non-idempotent one can be retried. */
export function wasNotProcessed({ code, details }: TideError): boolean {
  return code === 'RATE_LIMITED' || details.draining === true || details.sent === false;
}

/** @param cause A transport's error, or a description of the failure. */
export function createConnectionError(url: string, cause: unknown): TideError {
  // Node's fetch fails with "fetch failed" and puts the system error, such as ECONNREFUSED, in `cause`.
  const rootCause = (cause as Error | undefined)?.cause ?? cause;
  const code = (rootCause as { code?: unknown } | undefined)?.code;
  const reason = typeof code === 'string' ? code : getErrorMessage(rootCause);
  const message = `No response from ${new URL(url).origin}: ${reason}. Check that the server is running and, from a browser, that it allows this origin.`;
  const details = code === 'ECONNREFUSED' ? { url, sent: false } : { url };
  return new TideError('STORE_UNAVAILABLE', message, details, { cause });
}

export function createBadResponseError(url: string, received: string): TideError {
  const message = `${url} responded with ${received}. Pass the URL at which streamHandler is mounted, without /v1.`;
  return new TideError('BAD_RESPONSE', message, { url });
}

/** Returns the error in a response of an rx-tide server, or undefined for any other body, such as a proxy's page. */
function parseErrorBody(body: string): TideError | undefined {
  try {
    const { error } = JSON.parse(body) as { error: ErrorData };
    const isValid = typeof error.code === 'string' && typeof error.details === 'object';
    return isValid && error.code !== 'UNKNOWN_ROUTE' ? TideError.fromJSON(error) : undefined;
  } catch {
    return undefined;
  }
}

const STATUS_ERRORS: Partial<Record<number, [code: ErrorCode, problem: string]>> = {
  401: ['UNAUTHENTICATED', 'requires credentials. Pass them in headers.'],
  403: ['FORBIDDEN', 'rejected the credentials.'],
  413: ['BODY_TOO_LARGE', "is behind a proxy that rejected the body's size. Raise its limit."],
  429: ['RATE_LIMITED', 'is rate limiting requests.'],
};

function createStatusError(url: string, status: number): TideError {
  if (status >= 500 || status === 408) return createConnectionError(url, `status ${status}`);
  const [code, problem] = STATUS_ERRORS[status] ?? [];
  if (code) return new TideError(code, `${url} ${problem}`, { url });
  // A browser reports a redirect as status 0.
  return createBadResponseError(url, status < 400 ? 'a redirect' : `status ${status}`);
}

/** Converts a response with a status outside 2xx. A `Retry-After` header becomes `details.retryAfter`. */
export function createResponseError(url: string, response: HttpResponse, body: string): TideError {
  const { status, getHeader } = response;
  const error = parseErrorBody(body) ?? createStatusError(url, status);
  const retryAfter = 1000 * Number(getHeader('retry-after'));
  return retryAfter > 0 ? new TideError(error.code, error.message, { ...error.details, retryAfter }) : error;
}
