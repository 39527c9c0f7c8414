import { handleCommands } from './extensions/commands.ts';
import { followStreams } from './extensions/follow.ts';
import { listStreams, readRecords } from './extensions/reads.ts';
import type { Action } from './options.ts';
import { createStream } from './protocol/create.ts';
import { readStream } from './protocol/read.ts';
import { appendToStream, deleteStream } from './protocol/write.ts';
import type { Priority } from './rate-limit.ts';
import type { RequestContext } from './context.ts';

interface RouteBase {
  /** A GET route also handles HEAD. */
  readonly method: 'GET' | 'PUT' | 'POST' | 'DELETE';
  readonly path: string;
  readonly action: Action;
  /** Under a rate limit, `low` is shed first and `high` last. */
  readonly priority: Priority;
}

/** `streamIn` is the part of the request that has the stream's name. `handle` is called after authorization, except with `body`: then it authorizes each stream itself. */
export type Route =
  | (RouteBase & {
      readonly streamIn: 'path' | 'query' | 'none';
      readonly handle: (context: RequestContext) => Promise<Response>;
    })
  | (RouteBase & { readonly streamIn: 'body'; readonly handle: typeof followStreams });

const STREAM_PATH = '/v1/stream/*';

function createCommandRoute(name: string, action: Action, priority: Priority): Route {
  const handle = (context: RequestContext): Promise<Response> => handleCommands(context, name);
  return { method: 'POST', path: `/v1/${name}`, action, priority, streamIn: 'query', handle };
}

/** The router is built from this table, so every route has an access class. */
// prettier-ignore
export const ROUTES: readonly Route[] = [
  // The Durable Streams protocol.
  { method: 'GET',    path: STREAM_PATH,   action: 'read',  priority: 'normal', streamIn: 'path',  handle: readStream },
  { method: 'PUT',    path: STREAM_PATH,   action: 'write', priority: 'normal', streamIn: 'path',  handle: createStream },
  { method: 'POST',   path: STREAM_PATH,   action: 'write', priority: 'high',   streamIn: 'path',  handle: appendToStream },
  { method: 'DELETE', path: STREAM_PATH,   action: 'write', priority: 'normal', streamIn: 'path',  handle: deleteStream },
  // The extensions that `remoteStore` uses.
  { method: 'GET',    path: '/v1/list',    action: 'read',  priority: 'low',    streamIn: 'none',  handle: listStreams },
  { method: 'GET',    path: '/v1/records', action: 'read',  priority: 'normal', streamIn: 'query', handle: readRecords },
  { method: 'POST',   path: '/v1/follow',  action: 'read',  priority: 'normal', streamIn: 'body',  handle: followStreams },
  createCommandRoute('describe',     'read',  'normal'),
  createCommandRoute('create',       'write', 'normal'),
  createCommandRoute('append',       'write', 'high'),
  createCommandRoute('finish',       'write', 'high'),
  createCommandRoute('stage',        'write', 'high'),
  createCommandRoute('publish',      'write', 'high'),
  createCommandRoute('discard',      'write', 'normal'),
  createCommandRoute('truncate',     'write', 'normal'),
  createCommandRoute('delete',       'write', 'normal'),
  createCommandRoute('force-delete', 'admin', 'normal'),
  createCommandRoute('import',       'admin', 'normal'),
  createCommandRoute('pin',          'admin', 'normal'),
  createCommandRoute('unpin',        'admin', 'normal'),
];
