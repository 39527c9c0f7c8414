import { once } from 'node:events';
import type { Server } from 'node:http';
import { isIPv6, type AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { createAdaptorServer } from '@hono/node-server';
import { firstValueFrom, fromEvent, merge } from 'rxjs';
import { getErrorMessage, TideError } from '../../core/errors.ts';
import { streamHandler } from '../../http/server/handler.ts';
import { printLines, warn } from '../output.ts';
import { createLoopbackAuthorizer } from './loopback.ts';
import { openStore, type StoreFlags } from './open-store.ts';
import { createTokenAuthorizer } from './tokens.ts';

export interface ServeFlags extends StoreFlags {
  readonly port: number;
  readonly host: string;
  readonly cors?: string[];
  readonly tokens?: string;
}

const DRAIN_TIMEOUT_MS = 10_000;
/** Time for active writers to receive a retryable rejection. An append on a closing connection cannot be retried. */
const GRACE_PERIOD_MS = 250;
/** Longer than the idle timeout of proxies and clients, so that they never send on a connection that is closing. */
const KEEP_ALIVE_TIMEOUT_MS = 75_000;
/** A live read has heartbeats, so this closes only a stalled socket. */
const SOCKET_TIMEOUT_MS = 40_000;

/** Returns the server's URL. */
async function startListening(server: Server, { port, host }: ServeFlags): Promise<string> {
  await once(server.listen({ port, host, backlog: 4096 }), 'listening').catch((error: unknown) => {
    const message = `Cannot listen on ${host} port ${port}: ${getErrorMessage(error)}. Change --port or --host.`;
    throw new TideError('INVALID_OPTION', message, { option: 'port' });
  });
  return `http://${isIPv6(host) ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`;
}

/** Waits for the requests in flight, and aborts them after `DRAIN_TIMEOUT_MS`. */
async function closeServer(server: Server): Promise<void> {
  using _idleTimer = setInterval(() => server.closeIdleConnections(), 20);
  using _drainTimer = setTimeout(() => server.closeAllConnections(), DRAIN_TIMEOUT_MS);
  await once(server.close(), 'close');
}

export async function runServe(flags: ServeFlags): Promise<void> {
  const { host, tokens, cors = [] } = flags;
  const authorize =
    tokens === undefined ? createLoopbackAuthorizer(host, cors) : await createTokenAuthorizer(tokens);
  await using resources = new AsyncDisposableStack();
  const store = await openStore(flags, resources);
  const handler = streamHandler(store, { authorize, cors, onError: (error) => warn(getErrorMessage(error)) });
  const server = createAdaptorServer({
    fetch: handler,
    serverOptions: { keepAliveTimeout: KEEP_ALIVE_TIMEOUT_MS },
  }) as Server;
  server.timeout = SOCKET_TIMEOUT_MS;
  const url = await startListening(server, flags);
  // The first signal removes both listeners, so a second one terminates the process.
  const stopSignal = firstValueFrom(merge(fromEvent(process, 'SIGTERM'), fromEvent(process, 'SIGINT')));
  await printLines([url]);
  await stopSignal;
  handler.drain();
  await sleep(GRACE_PERIOD_MS);
  await closeServer(server);
}
