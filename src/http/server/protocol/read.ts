import { concatBytes } from '@noble/hashes/utils.js';
import { catchError, filter, firstValueFrom, map, merge, of, takeUntil, timer } from 'rxjs';
import { formatValue, TideError } from '../../../core/errors.ts';
import { fromAbortSignal } from '../../../core/signal.ts';
import { joinBatchText } from '../../../stores/batch.ts';
import { getRangeAfter, type Range, type ReadResponse } from '../../../stores/driver.ts';
import { createStreamError } from '../../../stores/state-machine/context.ts';
import { readBacklog, readOnce } from '../backlog.ts';
import { createBadRequestError } from '../body.ts';
import type { RequestContext } from '../context.ts';
import {
  createEventStreamResponse,
  encodeEvent,
  LIVE_PAGE_LIMIT,
  type EventSource,
} from '../event-stream.ts';
import { createResponse, type HeaderRecord } from '../responses.ts';
import { getStreamType, JSON_TYPE, toBytes } from './content.ts';
import { formatOffset, getNextCursor, getPositionHeaders, parseOffset } from './offsets.ts';

const MAX_RESPONSE_BYTES = 1024 * 1024;
/** A page could load these types with a script or link element, regardless of the other headers. */
const EXECUTABLE_TYPE = /(java|ecma|j|live)script|^text\/css$|^application\/wasm$/;

function parseRange(query: URLSearchParams): Range {
  const tokens = query.getAll('offset');
  if (tokens.length > 1) throw createBadRequestError('Pass only one offset.');
  if (tokens.length === 0 && query.has('live'))
    throw createBadRequestError('A live read requires an offset.');
  const [token = '-1'] = tokens;
  return token === '-1' ? {} : token === 'now' ? { from: 'now' } : { after: parseOffset(token) - 1 };
}

/** Like `readBacklog`, but a missing stream is an error, because the protocol does not wait for one. */
async function readExisting(
  { driver, name }: RequestContext,
  range: Range,
  byteLength: number,
): Promise<ReadResponse[]> {
  const responses = await readBacklog(driver, name, range, byteLength).catch(async (error: unknown) => {
    if (!(error instanceof TideError) || error.code !== 'RANGE_UNAVAILABLE') throw error;
    const current = await readOnce(driver, name, { from: 'now' });
    if (current.id !== undefined) throw error;
    return [current];
  });
  if (responses[0]!.id === undefined) throw createStreamError(name, 'STREAM_NOT_FOUND', 'does not exist.');
  return responses;
}

function getProgressHeaders({ lastOffset, behind, done }: ReadResponse): HeaderRecord {
  return { ...getPositionHeaders(lastOffset + 1, done), ...(!behind && { 'stream-up-to-date': 'true' }) };
}

function createDataResponse(
  { request, query }: RequestContext,
  responses: readonly ReadResponse[],
  extraHeaders?: HeaderRecord,
): Response {
  const last = responses.at(-1)!;
  const batches = responses.flatMap((response) => response.batches);
  const type = getStreamType(last.meta);
  const headers = { ...getProgressHeaders(last), ...extraHeaders };
  if (query.get('offset') !== 'now') {
    const endOffset = last.lastOffset + 1;
    headers.etag = `"${last.id}:${batches[0]?.first ?? endOffset}:${endOffset}${last.done ? ':c' : last.behind ? ':m' : ''}"`;
    headers['cache-control'] = 'private, no-cache';
    if (request.headers.get('if-none-match')?.includes(headers.etag))
      return createResponse(304, null, headers);
  }
  headers['content-type'] = EXECUTABLE_TYPE.test(type) ? 'text/plain' : type;
  if (type === JSON_TYPE) return createResponse(200, `[${joinBatchText(batches)}]`, headers);
  return createResponse(200, toBytes(batches), { ...headers, 'content-disposition': 'attachment' });
}

async function readByLongPoll(context: RequestContext, range: Range): Promise<Response> {
  const { server, request, query, namespace, name, driver } = context;
  const permit = server.rateLimiter.acquireReadPermit(namespace);
  try {
    let responses = await readExisting(context, range, MAX_RESPONSE_BYTES);
    const hasUpdate = ({ batches, done }: ReadResponse): boolean => batches.length > 0 || done;
    if (!hasUpdate(responses[0]!)) {
      const ended = merge(
        timer(server.connectionLifetime / 3),
        server.draining,
        fromAbortSignal(request.signal),
      );
      const updates = driver
        .read(name, getRangeAfter(range, responses[0]!))
        .pipe(filter(hasUpdate), takeUntil(ended));
      responses = [await firstValueFrom(updates, { defaultValue: responses[0]! })];
    }
    const cursorHeader = { 'stream-cursor': getNextCursor(query.get('cursor')) };
    if (responses[0]!.batches.length > 0) return createDataResponse(context, responses, cursorHeader);
    return createResponse(204, null, { ...getProgressHeaders(responses[0]!), ...cursorHeader });
  } finally {
    permit.unsubscribe();
  }
}

/** Returns the last three bytes before `range`, which is the most that an incomplete UTF-8 character can have. */
async function readPrecedingBytes(
  { driver, name }: RequestContext,
  { after = -1 }: Range,
): Promise<Uint8Array> {
  let bytes = new Uint8Array();
  for (let offset = after; offset >= 0 && bytes.length < 3 && after - offset < 3; offset--) {
    const response = await readOnce(driver, name, { after: offset - 1, through: offset }).catch(
      (error: TideError) => {
        if (error.code !== 'RANGE_UNAVAILABLE') throw error;
      },
    );
    if (!response) break;
    bytes = concatBytes(toBytes(response.batches), bytes) as typeof bytes;
  }
  return bytes.subarray(-3);
}

async function readBySse(context: RequestContext, range: Range): Promise<Response> {
  const { server, query, namespace, name, driver } = context;
  const { id, meta, lastOffset } = (await readExisting(context, { ...range, pageSize: 1 }, 0))[0]!;
  const start = range.from === 'now' ? { after: lastOffset } : range;
  const type = getStreamType(meta);
  const isBinary = type !== JSON_TYPE && !type.startsWith('text/');
  const streamCursor = getNextCursor(query.get('cursor'));
  const decoder = new TextDecoder('utf-8', { ignoreBOM: true });
  // The previous connection may have ended in the middle of a character, whose first bytes it did not send.
  if (type.startsWith('text/')) decoder.decode(await readPrecedingBytes(context, start), { stream: true });

  function formatData({ batches }: ReadResponse): string {
    if (type === JSON_TYPE) return `[${joinBatchText(batches).replaceAll('\n', '')}]`;
    return isBinary ? toBytes(batches).toBase64() : decoder.decode(toBytes(batches), { stream: true });
  }
  function encodeEvents(response: ReadResponse): Uint8Array {
    const control = {
      streamNextOffset: formatOffset(response.lastOffset + 1),
      ...(response.done ? { streamClosed: true } : { streamCursor }),
      ...(!response.behind && { upToDate: true }),
    };
    const controlEvent = encodeEvent('control', JSON.stringify(control));
    return response.batches.length > 0
      ? concatBytes(encodeEvent('data', formatData(response)), controlEvent)
      : controlEvent;
  }
  const openSource: EventSource = (paused) =>
    driver.read(name, { ...start, id, ...LIVE_PAGE_LIMIT }, paused).pipe(
      map(encodeEvents),
      // The protocol's clients ignore this event. They reconnect, and get the error as a status.
      catchError((error: unknown) => of(encodeEvent('error', JSON.stringify(server.toPublicError(error))))),
    );
  return createEventStreamResponse(context, openSource, {
    permits: server.rateLimiter.acquireReadPermit(namespace),
    headers: isBinary ? { 'stream-sse-data-encoding': 'base64' } : {},
  });
}

async function readMetadata({ driver, name }: RequestContext): Promise<Response> {
  const { head, closed, settings } = await driver.run(name, { type: 'describe' });
  const { ttl, expiresAt, meta } = settings;
  return createResponse(200, null, {
    'content-type': getStreamType(meta),
    ...getPositionHeaders(head, closed),
    ...(ttl !== undefined && { 'stream-ttl': String(Math.ceil(ttl / 1000)) }),
    ...(expiresAt !== undefined && { 'stream-expires-at': new Date(expiresAt).toJSON() ?? '' }),
  });
}

/** Handles HEAD, and GET as a catch-up read, a long poll or SSE. */
export async function readStream(context: RequestContext): Promise<Response> {
  if (context.request.method === 'HEAD') return readMetadata(context);
  const range = parseRange(context.query);
  const live = context.query.get('live');
  if (live === null)
    return createDataResponse(context, await readExisting(context, range, MAX_RESPONSE_BYTES));
  if (live === 'long-poll') return readByLongPoll(context, range);
  if (live === 'sse') return readBySse(context, range);
  throw createBadRequestError(`live must be long-poll or sse, not ${formatValue(live)}.`);
}
