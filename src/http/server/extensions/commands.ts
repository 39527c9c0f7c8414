import { LRUCache } from 'lru-cache';
import { checkJson } from '../../../core/canonical.ts';
import { checkCommand } from '../../../stores/checks.ts';
import { isPlainAppend, type AppendResult, type Command } from '../../../stores/driver.ts';
import {
  getRoute,
  isIdempotent,
  LINES_TYPE,
  MAX_COMMANDS,
  RESPONSE_TYPE,
  type Outcome,
} from '../../client/wire.ts';
import { createBadRequestError, getBodyLimit, parseJson, readText } from '../body.ts';
import type { RequestContext, ServerContext } from '../context.ts';
import { createResponse } from '../responses.ts';

/** The last minute's responses to appends and deletes that had an `Idempotency-Key`. */
const responseCaches = new WeakMap<ServerContext, LRUCache<string, Promise<string>>>();
const CACHE_OPTIONS = { max: 10_000, maxSize: 100_000, ttl: 60_000, ttlResolution: 0 };

/** Decodes a request's commands, and checks that each is well-formed, belongs to `route` and has JSON bodies. */
function decodeCommands(text: string, route: string): Command[] {
  const lines = text.split('\n');
  const hasCarriageReturn = text.includes('\r');
  const headers = parseJson(lines[0]!);
  const maxCount = route === 'append' ? MAX_COMMANDS : 1;
  if (!Array.isArray(headers) || headers.length === 0 || headers.length > maxCount)
    throw createBadRequestError(`The first line must be an array of 1 to ${maxCount} commands.`);
  let lineIndex = 1;
  function takeBodies(count: unknown): string[] {
    if (
      typeof count !== 'number' ||
      !Number.isInteger(count) ||
      count < 0 ||
      lineIndex + count > lines.length
    )
      throw createBadRequestError('"bodies" must be the number of lines that contain the bodies.');
    const bodies = lines.slice(lineIndex, (lineIndex += count));
    checkJson(
      bodies.map((body) => parseJson(body)),
      'bodies',
    );
    // JSON allows a carriage return between tokens, but SSE would treat it as a line ending.
    return hasCarriageReturn ? bodies.map((body) => body.replaceAll('\r', ' ')) : bodies;
  }
  const commands = headers.map((header: { bodies?: unknown } | number | null): Command => {
    if (typeof header === 'number' && route === 'append')
      return { type: 'append', bodies: takeBodies(header) };
    if (typeof header === 'object' && header?.bodies !== undefined) header.bodies = takeBodies(header.bodies);
    const command = header as Command;
    checkCommand(command);
    if (getRoute(command) !== route)
      throw createBadRequestError(`Send this command to /v1/${getRoute(command)}.`);
    return command;
  });
  if (lines.slice(lineIndex).some(Boolean)) throw createBadRequestError('There are more lines than bodies.');
  return commands;
}

/** Starts all commands in order, so that they share a group commit. Each succeeds or fails independently. */
async function runCommands(
  { server, driver, name }: RequestContext,
  commands: readonly Command[],
): Promise<string> {
  const outcomes = commands.map((command) =>
    driver.runWellFormed(name, command).then(
      (result): Outcome => (isPlainAppend(command) ? (result as AppendResult).firstOffset : { result }),
      (error: unknown): Outcome => ({ error: server.toPublicError(error) }),
    ),
  );
  return JSON.stringify(await Promise.all(outcomes));
}

function runCommandsOnce(
  context: RequestContext,
  route: string,
  commands: readonly Command[],
): Promise<string> {
  const { server, request, namespace, name } = context;
  const idempotencyKey = request.headers.get('idempotency-key');
  if (idempotencyKey === null || commands.every(isIdempotent)) return runCommands(context, commands);
  if (idempotencyKey.length > 100)
    throw createBadRequestError('Idempotency-Key is longer than 100 characters.');
  const cache = responseCaches.getOrInsertComputed(server, () => new LRUCache(CACHE_OPTIONS));
  const key = `${route}\0${namespace}\0${name}\0${idempotencyKey}`;
  let response = cache.get(key);
  if (!response) cache.set(key, (response = runCommands(context, commands)), { size: commands.length });
  return response;
}

export async function handleCommands(context: RequestContext, route: string): Promise<Response> {
  const { server, request, namespace, driver } = context;
  const commands = decodeCommands(await readText(request, LINES_TYPE, getBodyLimit(driver.limits)), route);
  const [first] = commands;
  if (first?.type === 'create' && first.fork)
    await server.authorizeAccess({ request, namespace, stream: first.fork.name, action: 'read' }, 'normal');
  return createResponse(200, await runCommandsOnce(context, route, commands), {
    'content-type': RESPONSE_TYPE,
  });
}
