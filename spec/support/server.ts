import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { createInterface } from 'node:readline';
import { serve } from '@hono/node-server';
import { onTestFinished } from 'vitest';
import { CLI_PATH } from './cli.ts';
import { freePort } from './programs.js';

/** Serves a Fetch handler in this process, on loopback, until `close` is called. */
export async function openServer(fetch: (request: Request) => Response | Promise<Response>) {
  const server: any = serve({ fetch, port: 0, hostname: '127.0.0.1' });
  await once(server, 'listening');
  const close = () => {
    server.close();
    server.closeAllConnections();
  };
  return { url: `http://127.0.0.1:${server.address().port}`, close };
}

/** Serves a Fetch handler until the test ends, and returns its URL. */
export async function listen(fetch: (request: Request) => Response | Promise<Response>) {
  const { url, close } = await openServer(fetch);
  onTestFinished(close);
  return url;
}

/** Runs the built `rx-tide serve` until `stop` is called. */
export async function spawnServer(args: string[], port = 0, nodeFlags: string[] = []) {
  const child = spawn(process.execPath, [...nodeFlags, CLI_PATH, 'serve', '--port', String(port), ...args], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const exited = once(child, 'exit');
  const [url] = await Promise.race([
    once(createInterface(child.stdout), 'line'),
    exited.then(([code]) => Promise.reject(new Error(`rx-tide serve exited with ${code}`))),
  ]);
  const stop = async (signal: NodeJS.Signals = 'SIGKILL') => {
    child.kill(signal);
    return (await exited)[0];
  };
  return { url: url as string, port: Number(new URL(url).port), pid: child.pid!, stop };
}

/** Runs the built `rx-tide serve` until the test ends. It can be stopped, and started again on its port. */
export async function startServer(args: string[]) {
  let server = await spawnServer(args, await freePort());
  onTestFinished(() => server.stop());
  return {
    url: server.url,
    stop: (signal?: NodeJS.Signals) => server.stop(signal),
    start: async () => {
      server = await spawnServer(args, server.port);
    },
  };
}

/** Starts a TCP proxy in front of a server, for injecting network faults. It stops when the test ends. */
export async function startFaultyProxy(targetUrl: string) {
  const connections = new Set<{ client: Socket; isStalled: boolean }>();
  let responsesToDrop = 0;
  let droppedResponseCount = 0;
  const proxy = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ port: Number(new URL(targetUrl).port), host: '127.0.0.1', noDelay: true });
    const connection = { client, isStalled: false };
    let isAppending = false;
    connections.add(connection);
    client.on('data', (bytes) => {
      if (/^[A-Z]+ \//.test(bytes.toString('latin1', 0, 16))) isAppending = bytes.includes('POST /v1/append');
      if (!connection.isStalled) upstream.write(bytes);
    });
    upstream.on('data', (bytes) => {
      if (connection.isStalled) return;
      if (!isAppending || droppedResponseCount >= responsesToDrop) return void client.write(bytes);
      droppedResponseCount++;
      client.destroy();
    });
    upstream.on('error', () => {}).on('close', () => connection.isStalled || client.end());
    client.on('error', () => {}).on('close', () => connections.delete(connection) && upstream.destroy());
  }).listen(0, '127.0.0.1');
  await once(proxy, 'listening');
  const resetConnections = () => connections.forEach(({ client }) => client.resetAndDestroy());
  onTestFinished(() => {
    proxy.close();
    resetConnections();
  });
  return {
    url: `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`,
    resetConnections,
    /** The open connections stay open, but transfer no more data. */
    stallConnections: () => connections.forEach((connection) => (connection.isStalled = true)),
    /** The next append reaches the server, and its connection is closed instead of delivering the response. */
    dropNextAppendResponse: () => responsesToDrop++,
    getDroppedResponseCount: () => droppedResponseCount,
    getConnectionCount: () => connections.size,
  };
}
