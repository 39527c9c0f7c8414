import type { ErrorCode } from '../../core/codes/index.ts';
import { TideError } from '../../core/errors.ts';

export type HeaderRecord = Record<string, string>;

/** Creates every response, with headers that keep a browser from executing, rendering or embedding stored content. */
export function createResponse(status: number, body: BodyInit | null, headers?: HeaderRecord): Response {
  return new Response(body, {
    status,
    headers: {
      'cache-control': 'no-store',
      'content-security-policy': "default-src 'none'; sandbox",
      'cross-origin-resource-policy': 'same-origin',
      'x-content-type-options': 'nosniff',
      ...headers,
    },
  });
}

export function createJsonResponse(value: unknown, status = 200, headers?: HeaderRecord): Response {
  return createResponse(status, JSON.stringify(value), { 'content-type': 'application/json', ...headers });
}

/**
 * Any other code is 409 for a conflict, and otherwise 400.
 * The protocol's clients retry 429 and 5xx without limit, so a full stream is 413.
 */
const CODES_BY_STATUS: Readonly<Record<number, readonly ErrorCode[]>> = {
  401: ['UNAUTHENTICATED'],
  403: ['FORBIDDEN', 'PRODUCER_FENCED'],
  404: ['STREAM_NOT_FOUND', 'STAGE_NOT_FOUND', 'UNKNOWN_ROUTE'],
  409: [
    'LIMIT_EXCEEDED',
    'PRODUCER_FINISHED',
    'STREAM_ABORTED',
    'STREAM_CLOSED',
    'STREAM_IMPORTING',
    'STREAM_PINNED',
  ],
  410: ['RANGE_UNAVAILABLE', 'STREAM_GONE'],
  413: ['BATCH_TOO_LARGE', 'BODY_TOO_LARGE', 'RECORD_TOO_LARGE', 'STREAM_FULL'],
  429: ['RATE_LIMITED'],
  500: ['SERVER_FAILED'],
  503: ['STORE_UNAVAILABLE'],
  507: ['STORE_FULL'],
  508: ['FORWARDING_LOOP'],
};

function getStatus({ code }: TideError): number {
  if (code.endsWith('_CONFLICT')) return 409;
  return Number(Object.entries(CODES_BY_STATUS).find(([, codes]) => codes.includes(code))?.[0] ?? 400);
}

const INTERNAL_CODES = new Set<ErrorCode>(['STORE_FAILED', 'STORE_FORMAT', 'CODEC_FAILED']);

/** Returns the error to send to a client. Errors that could reveal a path, a host or a secret go to `onError` instead. */
export function toPublicError(error: unknown, onError: (error: unknown) => void): TideError {
  if (error instanceof TideError) {
    const { code, details } = error;
    if ((code === 'STORE_UNAVAILABLE' && !details.draining) || code === 'STORE_CLOSED') {
      return new TideError('STORE_UNAVAILABLE', "The server's store did not respond. Retry the request.");
    }
    if (code === 'STORE_FULL') return new TideError(code, "The server's store is full. Nothing was written.");
    // An error with a URL is about the server that a namespace is forwarded to.
    const isUpstream = details.url !== undefined;
    if (isUpstream && (code === 'RATE_LIMITED' || code === 'BODY_TOO_LARGE')) {
      return new TideError(code, "The server's store rejected the request. Send fewer or smaller requests.");
    }
    if (!isUpstream && !INTERNAL_CODES.has(code)) return error;
  }
  onError(error);
  return new TideError('SERVER_FAILED', 'The server failed. Its log has the cause.');
}

export function createErrorResponse(
  error: TideError,
  status = getStatus(error),
  headers?: HeaderRecord,
): Response {
  return createJsonResponse({ error }, status, {
    ...(status === 401 && { 'www-authenticate': 'Bearer' }),
    ...(status === 429 && { 'retry-after': '1' }),
    // A load balancer's next connection goes to another server. An immediate retry could reach this one as it closes.
    ...(error.details.draining === true && { connection: 'close', 'retry-after': '1' }),
    ...headers,
  });
}
