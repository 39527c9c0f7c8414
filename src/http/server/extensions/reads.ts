import { checkRange } from '../../../stores/checks.ts';
import type { Range } from '../../../stores/driver.ts';
import { encodeReadResponse, LINES_TYPE, MAX_RESPONSE_BYTES, RESPONSE_TYPE } from '../../client/wire.ts';
import { readBacklog } from '../backlog.ts';
import { parseInteger, parseJson } from '../body.ts';
import type { RequestContext } from '../context.ts';
import { createJsonResponse, createResponse } from '../responses.ts';

export async function listStreams({ driver, query }: RequestContext): Promise<Response> {
  const list = await driver.list({
    prefix: query.get('prefix') ?? undefined,
    after: query.get('after') ?? undefined,
    limit: parseInteger('limit', query.get('limit')),
    pinned: query.get('pinned') === 'true',
  });
  return createJsonResponse(list, 200, { 'content-type': RESPONSE_TYPE });
}

/** A catch-up read. Unlike the protocol's, it includes each record's metadata. */
export async function readRecords({ driver, name, query }: RequestContext): Promise<Response> {
  const range = parseJson(query.get('range') ?? '{}', 'range') as Range;
  checkRange(range);
  const byteLength = Math.min(parseInteger('bytes', query.get('bytes')) ?? 0, MAX_RESPONSE_BYTES);
  const responses = await readBacklog(driver, name, range, byteLength);
  return createResponse(200, responses.map(encodeReadResponse).join(''), { 'content-type': LINES_TYPE });
}
