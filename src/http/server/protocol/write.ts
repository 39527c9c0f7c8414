import { TideError } from '../../../core/errors.ts';
import type { AppendCommand } from '../../../stores/driver.ts';
import { createStreamError } from '../../../stores/state-machine/context.ts';
import type { ProducerStamp, StreamSettings } from '../../../stores/types.ts';
import { createBadRequestError, getBodyLimit, readBody, parseInteger } from '../body.ts';
import { createErrorResponse, createResponse } from '../responses.ts';
import type { RequestContext } from '../context.ts';
import { toBodies, JSON_TYPE, parseMediaType, getStreamType } from './content.ts';
import { hasClosedHeader, getPositionHeaders } from './offsets.ts';

/** A page of any origin can post these types without a CORS preflight. */
const FORM_TYPES = new Set(['text/plain', 'application/x-www-form-urlencoded', 'multipart/form-data']);

function parseProducer({ headers }: Request): ProducerStamp | undefined {
  const id = headers.get('producer-id');
  const attempt = parseInteger('Producer-Epoch', headers.get('producer-epoch'));
  const sequence = parseInteger('Producer-Seq', headers.get('producer-seq'));
  if (id === null && attempt === undefined && sequence === undefined) return undefined;
  if (id && attempt !== undefined && sequence !== undefined) return { id, attempt, sequence };
  throw createBadRequestError('Pass all of Producer-Id, Producer-Epoch and Producer-Seq, or none.');
}

/** Prevents cross-site request forgery when `authorize` trusts a cookie. */
function checkOrigin({ server, request: { headers, url } }: RequestContext): void {
  const origin = headers.get('origin');
  if (origin === null || server.options.cors?.includes(origin)) return;
  if (headers.get('sec-fetch-site') === 'same-origin' || origin === new URL(url).origin) return;
  throw new TideError('FORBIDDEN', 'A page of another origin may not append. List the origin in cors.');
}

async function parseAppendCommand(context: RequestContext): Promise<AppendCommand> {
  const { request, driver } = context;
  const command = {
    type: 'append',
    producer: parseProducer(request),
    close: hasClosedHeader(request),
    token: request.headers.get('stream-seq') ?? undefined,
    mustExist: true,
    looseDedup: true,
  } as const;
  const bytes = await readBody(request, getBodyLimit(driver.limits));
  if (bytes.length === 0 && command.close) return { ...command, bodies: [] };
  const type = parseMediaType(request);
  if (type === undefined) throw createBadRequestError('An append requires a Content-Type.');
  if (FORM_TYPES.has(type)) checkOrigin(context);
  const bodies = toBodies(bytes, type);
  if (bodies.length === 0) throw createBadRequestError('There is nothing to append.');
  return { ...command, bodies, ifMeta: { contentType: type === JSON_TYPE ? null : type } };
}

/** The protocol's clients read the cause of a rejected append from the headers. */
function createAppendErrorResponse(error: unknown): Response {
  if (!(error instanceof TideError)) throw error;
  const { stream, settings, head, attempt, expected, received, newAttempt } = error.details;
  switch (error.code) {
    case 'STREAM_CLOSED':
      return createErrorResponse(error, 409, getPositionHeaders(head as number, true));
    case 'PRODUCER_FENCED':
      return createErrorResponse(error, 403, { 'producer-epoch': String(attempt) });
    case 'SETTINGS_CONFLICT': {
      const type = getStreamType((settings as StreamSettings).meta);
      const problem = `has type ${type}. Append with Content-Type: ${type}.`;
      throw createStreamError(stream as string, error.code, problem);
    }
    case 'SEQUENCE_CONFLICT':
      return createErrorResponse(error, newAttempt ? 400 : 409, {
        'producer-expected-seq': String(expected),
        'producer-received-seq': String(received),
      });
    default:
      throw error;
  }
}

/** Handles POST: appends, closes, or does both atomically. */
export async function appendToStream(context: RequestContext): Promise<Response> {
  const command = await parseAppendCommand(context);
  const { producer, bodies } = command;
  return context.driver.run(context.name, command).then(
    ({ head, closed, duplicate, sequence }) =>
      createResponse(producer && !duplicate && bodies.length > 0 ? 200 : 204, null, {
        ...getPositionHeaders(head, closed),
        ...(producer && { 'producer-epoch': String(producer.attempt), 'producer-seq': String(sequence) }),
      }),
    createAppendErrorResponse,
  );
}

export async function deleteStream({ driver, name }: RequestContext): Promise<Response> {
  const { existed } = await driver.run(name, { type: 'delete' });
  if (!existed) throw createStreamError(name, 'STREAM_NOT_FOUND', 'does not exist.');
  return createResponse(204, null);
}
