import { transport as defaultTransport } from '#transport';
import { catchError, defer, reduce, retry, switchMap, timeout, type Observable } from 'rxjs';
import { TideError } from '../../core/errors.ts';
import { createRetryConfig, type RetryOptions } from '../../core/retry.ts';
import { createBadResponseError, createConnectionError, createResponseError } from './errors.ts';
import { resolveHeaders, type HeaderRecord, type HeaderSource } from './headers.ts';
import { createFetchTransport } from './transports/fetch.ts';
import type { HttpRequest, HttpResponse } from './transports/transport.ts';
import { RESPONSE_TYPE } from './wire.ts';

/** A server's URL and the options for calling it. */
export interface Endpoint {
  /** Ends with a slash. */
  readonly url: string;
  readonly headers: HeaderSource;
  readonly fetch: typeof fetch | undefined;
  readonly heartbeat: number;
  readonly retryFor: number;
  /** The number of servers that have forwarded these requests. */
  readonly hopCount: number;
}

export interface ApiRequest {
  /** The path after `/v1/`. */
  readonly route: string;
  readonly query?: Readonly<Record<string, string | number | undefined>>;
  /** A request with a body is a POST, and any other is a GET. */
  readonly body?: string;
  readonly headers?: HeaderRecord;
  /** The content type that the response must have. Default: `RESPONSE_TYPE`. */
  readonly responseType?: string;
}

/** The idle timeout of a connection, as a multiple of the heartbeat interval. */
const IDLE_TIMEOUT_HEARTBEATS = 2.5;
/** The slowest upload that does not time out. Transports do not report upload progress. */
const MIN_UPLOAD_BYTES_PER_MS = 16;

function toHttpRequest(endpoint: Endpoint, request: ApiRequest, userHeaders: HeaderRecord): HttpRequest {
  const { route, query = {}, body } = request;
  const parameters = Object.entries(query).filter(([, value]) => value !== undefined);
  const search = parameters.map(([name, value]) => `${name}=${encodeURIComponent(value!)}`).join('&');
  const headers: Record<string, string> = { ...userHeaders, ...request.headers };
  if (endpoint.hopCount > 0) headers['tide-hops'] = String(endpoint.hopCount);
  const url = `${endpoint.url}v1/${route}${search && '?'}${search}`;
  return { url, method: body === undefined ? 'GET' : 'POST', headers, body };
}

const joinChunks = /* @__PURE__ */ reduce((text: string, chunk: string) => text + chunk, '');

function readBody(url: string, response: HttpResponse, expectedType = RESPONSE_TYPE): Observable<string> {
  if (response.status < 200 || response.status > 299) {
    const toError = switchMap((body: string) => Promise.reject(createResponseError(url, response, body)));
    return response.body.pipe(joinChunks, toError);
  }
  const contentType = response.getHeader('content-type');
  if (!contentType?.startsWith(expectedType)) throw createBadResponseError(url, contentType ?? 'no content');
  return response.body;
}

/** Sends one request and emits the chunks of its response. */
export function sendRequest(endpoint: Endpoint, request: ApiRequest): Observable<string> {
  const { url, heartbeat, fetch } = endpoint;
  const transport = fetch ? createFetchTransport(fetch) : defaultTransport;
  const idleTimeout = heartbeat * IDLE_TIMEOUT_HEARTBEATS;
  const uploadTimeout = (request.body?.length ?? 0) / MIN_UPLOAD_BYTES_PER_MS;
  const throwTimeout = (): never => {
    throw createConnectionError(url, `no data for ${idleTimeout} ms`);
  };
  return resolveHeaders(url, endpoint.headers, idleTimeout).pipe(
    switchMap((headers) =>
      transport(toHttpRequest(endpoint, request, headers)).pipe(
        switchMap((response) => readBody(url, response, request.responseType)),
        timeout({ first: idleTimeout + uploadTimeout, each: idleTimeout, with: throwTimeout }),
      ),
    ),
    catchError((error: unknown) => {
      throw error instanceof TideError ? error : createConnectionError(url, error);
    }),
  );
}

/** Emits the whole response. By default, transient errors are retried for the endpoint's `retryFor`. */
export function fetchText(
  endpoint: Endpoint,
  request: ApiRequest,
  options?: RetryOptions,
): Observable<string> {
  const text = sendRequest(endpoint, request).pipe(joinChunks);
  return defer(() => text.pipe(retry(createRetryConfig({ timeout: endpoint.retryFor, ...options }))));
}
