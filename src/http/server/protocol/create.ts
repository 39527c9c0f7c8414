import { formatValue, TideError } from '../../../core/errors.ts';
import type { Batch } from '../../../stores/batch.ts';
import type { CreateCommand } from '../../../stores/driver.ts';
import { createStreamError } from '../../../stores/state-machine/context.ts';
import { fitsOneBatch } from '../../../stores/state-machine/transaction.ts';
import type { StreamSettings } from '../../../stores/types.ts';
import { createBadRequestError, getBodyLimit, readBody, parseInteger } from '../body.ts';
import { readOnce } from '../backlog.ts';
import { createErrorResponse, createResponse } from '../responses.ts';
import type { RequestContext } from '../context.ts';
import { toBodies, toBytes, JSON_TYPE, parseMediaType, getStreamType } from './content.ts';
import { hasClosedHeader, parseOffset, getPositionHeaders } from './offsets.ts';
import { parseStreamName } from './path.ts';

type Expiry = Pick<StreamSettings, 'ttl' | 'expiresAt'>;

/** The initial type, expiry and content of a new stream. */
interface Origin {
  readonly type: string;
  readonly expiry?: Expiry;
  readonly fork?: CreateCommand['fork'];
  /** The prefix of a record with which a fork of a byte stream starts. */
  readonly prefix?: Uint8Array;
}

const RFC_3339 = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/i;

function parseExpiry({ headers }: Request): Expiry | undefined {
  const seconds = parseInteger('Stream-TTL', headers.get('stream-ttl'));
  const time = headers.get('stream-expires-at');
  if (time === null) return seconds === undefined ? undefined : { ttl: seconds * 1000 };
  if (seconds !== undefined) throw createBadRequestError('Pass Stream-TTL or Stream-Expires-At, not both.');
  // Date.parse accepts February 30 as a day in March.
  const day = time.slice(0, 10);
  const expiresAt = RFC_3339.test(time) && new Date(day).toJSON()?.startsWith(day) ? Date.parse(time) : NaN;
  if (Number.isNaN(expiresAt))
    throw createBadRequestError(`Stream-Expires-At must be an RFC 3339 time, not ${formatValue(time)}.`);
  return { expiresAt };
}

/**
 * Returns whether the `count` records from `offset` belong to one append. A store splits an append only into batches
 * that are full, and gives them all the same timestamp.
 */
async function isWithinAppend(
  { driver }: RequestContext,
  name: string,
  offset: number,
  count: number,
): Promise<boolean> {
  const { batches, lastOffset } = await readOnce(driver, name, { after: offset - 1 });
  const end = offset + count;
  const isContinuation = (batch: Batch, index: number): boolean =>
    batch.time === batches[0]!.time && (index === 0 || !fitsOneBatch(batches[index - 1]!, batch));
  if (!batches.filter(({ first }) => first < end).every(isContinuation)) return false;
  if (end <= lastOffset + 1) return true;
  const [lastBatch] = (await readOnce(driver, name, { after: end - 2, pageSize: 1 })).batches;
  return lastBatch !== undefined && lastBatch.time === batches[0]!.time;
}

async function resolveOrigin(context: RequestContext): Promise<Origin> {
  const { server, request, namespace, driver } = context;
  const { headers } = request;
  const requestedType = parseMediaType(request);
  const path = headers.get('stream-forked-from');
  const token = headers.get('stream-fork-offset');
  const subOffset = parseInteger('Stream-Fork-Sub-Offset', headers.get('stream-fork-sub-offset'));
  if (path === null) {
    if (token !== null || subOffset !== undefined)
      throw createBadRequestError('A fork offset requires Stream-Forked-From.');
    return { type: requestedType ?? 'application/octet-stream' };
  }
  const name = parseStreamName(path, server.options.basePath);
  const offset = token === null || token === '-1' ? undefined : parseOffset(token);
  if (subOffset && token === null)
    throw createBadRequestError('Stream-Fork-Sub-Offset requires Stream-Fork-Offset.');
  await server.authorizeAccess({ request, namespace, stream: name, action: 'read' }, 'normal');

  const { settings, floor } = await driver.run(name, { type: 'describe' });
  const type = getStreamType(settings.meta);
  if (requestedType !== undefined && requestedType !== type) {
    const problem = `has type ${type}, so its fork cannot have type ${requestedType}.`;
    throw createStreamError(name, 'SETTINGS_CONFLICT', problem);
  }
  const origin = { type, expiry: { ttl: settings.ttl, expiresAt: settings.expiresAt } };
  if (token === null) return { ...origin, fork: { name } };
  const start = offset ?? floor;
  if (!subOffset) return { ...origin, fork: { name, offset: start } };
  const overshootError = createBadRequestError('Stream-Fork-Sub-Offset is past the end of that append.');
  if (type === JSON_TYPE) {
    if (!(await isWithinAppend(context, name, start, subOffset))) throw overshootError;
    return { ...origin, fork: { name, offset: start + subOffset } };
  }
  const record = toBytes((await readOnce(driver, name, { after: start - 1, pageSize: 1 })).batches);
  if (subOffset > record.length) throw overshootError;
  return { ...origin, fork: { name, offset: start }, prefix: record.subarray(0, subOffset) };
}

async function createOrConfirm(context: RequestContext): Promise<Response> {
  const { request, namespace, name, driver } = context;
  const requestedExpiry = parseExpiry(request);
  const close = hasClosedHeader(request);
  const bytes = await readBody(request, getBodyLimit(driver.limits));
  const { type, expiry, fork, prefix } = await resolveOrigin(context);
  const meta =
    type === JSON_TYPE
      ? undefined
      : { contentType: type, ...(prefix && { forkBytes: String(prefix.length) }) };
  const bodies = [...(prefix ? toBodies(prefix, type) : []), ...toBodies(bytes, type)];
  const settings = { ...(requestedExpiry ?? expiry), meta };
  const { created, head, closed } = await driver.run(name, { type: 'create', settings, bodies, close, fork });
  if (closed !== close)
    throw createStreamError(name, 'SETTINGS_CONFLICT', `exists, and is ${closed ? 'closed' : 'open'}.`);

  const location = new URL(request.url);
  location.search = namespace === '' ? '' : new URLSearchParams({ namespace }).toString();
  return createResponse(created ? 201 : 200, null, {
    'content-type': type,
    ...getPositionHeaders(head, closed),
    ...(created && { location: location.href }),
  });
}

/** Handles PUT: creates a stream or a fork, or confirms that it exists with the requested settings. */
export function createStream(context: RequestContext): Promise<Response> {
  return createOrConfirm(context).catch((error: unknown) => {
    if (error instanceof TideError && error.code === 'STREAM_GONE') return createErrorResponse(error, 409);
    if (error instanceof TideError && error.code === 'RANGE_UNAVAILABLE')
      return createErrorResponse(error, 400);
    throw error;
  });
}
