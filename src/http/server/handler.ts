import { Hono } from 'hono';
import { cors } from 'hono/cors';
import { formatValue, TideError } from '../../core/errors.ts';
import { checkArgument, type Validator } from '../../core/options.ts';
import { Store } from '../../stores/store.ts';
import { createBadRequestError } from './body.ts';
import { checkHealth } from './health.ts';
import { checkHandlerOptions, type StreamHandlerOptions } from './options.ts';
import { parseStreamName } from './protocol/path.ts';
import { createErrorResponse } from './responses.ts';
import { ROUTES, type Route } from './routes.ts';
import { ServerContext } from './context.ts';

/** A Fetch handler. */
export interface StreamHandler {
  (request: Request): Promise<Response>;
  /** Ends live reads, which then reconnect, and responds to new requests with 503. Writes in progress finish. */
  drain(): void;
}

const storeValidator: Validator = ['a store', (value) => value instanceof Store];

/** The headers that a page of another origin may read. */
const EXPOSED_HEADERS = [
  ...['Next-Offset', 'Cursor', 'Up-To-Date', 'Closed', 'TTL', 'Expires-At'].map((name) => `Stream-${name}`),
  ...['Epoch', 'Seq', 'Expected-Seq', 'Received-Seq'].map((name) => `Producer-${name}`),
  'Stream-SSE-Data-Encoding',
  'ETag',
  'Location',
  'Retry-After',
];

/** A request's URL is normalized, so its query can be extracted without parsing it again. */
const QUERY_PATTERN = /^[^?#]*([^#]*)/;

async function dispatchRequest(server: ServerContext, route: Route, request: Request): Promise<Response> {
  if (server.isDraining) {
    throw new TideError('STORE_UNAVAILABLE', 'The server is shutting down and did not run the request.', {
      draining: true,
    });
  }
  if (route.streamIn === 'body') return route.handle(server, request);
  const { action, priority } = route;
  const query = new URLSearchParams(QUERY_PATTERN.exec(request.url)![1]);
  const namespace = query.get('namespace') ?? '';
  const stream =
    route.streamIn === 'path'
      ? parseStreamName(new URL(request.url).pathname, server.options.basePath)
      : route.streamIn === 'query'
        ? query.get('stream')
        : undefined;
  if (stream === null) throw createBadRequestError('The "stream" parameter is required.');
  const driver = await server.authorizeAccess({ request, namespace, stream, action }, priority);
  return route.handle({ server, request, query, namespace, name: stream ?? '', driver });
}

export function createRouter(server: ServerContext): Hono {
  const { basePath = '/', cors: origins = [] } = server.options;
  const app = new Hono().basePath(basePath);
  if (origins.length > 0)
    app.use(cors({ origin: [...origins], exposeHeaders: EXPOSED_HEADERS, maxAge: 7200 }));
  for (const route of ROUTES) {
    app.on(route.method, route.path, ({ req }) =>
      dispatchRequest(server, route, req.raw).catch((error: unknown) =>
        createErrorResponse(server.toPublicError(error)),
      ),
    );
  }
  app.get('/health', () => checkHealth(server));
  app.notFound(({ req }) => {
    const message = `There is no route ${req.method} ${formatValue(req.path)}. Streams are at /v1/stream/{name}.`;
    return createErrorResponse(new TideError('UNKNOWN_ROUTE', message));
  });
  return app;
}

/**
 * Serves a store over HTTP, on the Durable Streams protocol and with the extensions that `remoteStore` uses.
 * The result can be mounted wherever a Fetch handler can.
 *
 * ```ts
 * const handler = streamHandler(diskStore('streams'), { authorize: ({ action }) => action === 'read' });
 * serve({ fetch: handler, hostname: '127.0.0.1' });
 * ```
 *
 * @param store The store to serve. The handler never closes it.
 * @param options `authorize` is required.
 * @throws `INVALID_OPTION` if `store` is not a store, or an option is invalid.
 */
export function streamHandler(store: Store, options: StreamHandlerOptions): StreamHandler {
  checkArgument('streamHandler', 'store', store, storeValidator);
  checkHandlerOptions(options);
  const server = new ServerContext(store, options);
  const app = createRouter(server);
  return Object.assign(async (request: Request) => app.fetch(request), { drain: () => server.drain() });
}
