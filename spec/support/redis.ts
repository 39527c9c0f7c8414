import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { freePort, program } from './programs.js';

export interface RedisServer {
  port: number;
  url: string;
  pid: number;
  /** Connected, for inspecting the server or for `redisStore(server.client)`. */
  client: Redis;
  /** Kills it, as a crash would. Its files stay until `stop`. */
  kill: () => Promise<void>;
  /** Starts it again on the same port and files. */
  restart: () => Promise<void>;
  stop: () => Promise<void>;
}

/** Starts a real Redis on a free loopback port, with these lines of configuration. Call `stop` when done. */
export async function startRedis(config: string[] = [], { sentinel = false } = {}): Promise<RedisServer> {
  const binary = program('redis-server', { conda: 'redis-server', debian: 'redis-server' });
  const directory = mkdtempSync(join(tmpdir(), 'rx-tide-redis-'));
  const file = join(directory, 'redis.conf');
  const port = await freePort();
  const defaults = sentinel ? [] : ['save ""', 'appendonly yes', 'repl-diskless-sync-delay 0'];
  writeFileSync(
    file,
    [`port ${port}`, 'bind 127.0.0.1', `dir "${directory}"`, ...defaults, ...config, ''].join('\n'),
  );
  const client = new Redis(port, '127.0.0.1', {
    lazyConnect: true,
    retryStrategy: () => 50,
    maxRetriesPerRequest: null,
  });
  client.on('error', () => {});

  const server: RedisServer = {
    port,
    url: `redis://127.0.0.1:${port}`,
    pid: 0,
    client,
    kill: async () => {},
    async restart() {
      const child = spawn(binary, [file, ...(sentinel ? ['--sentinel'] : [])], {
        stdio: ['ignore', 'pipe', 'ignore'],
      });
      let log = '';
      child.stdout.on('data', (text) => (log = (log + text).slice(-2000)));
      const exited = once(child, 'close');
      const kill = () => child.kill('SIGKILL');
      process.once('exit', kill);
      server.pid = child.pid!;
      server.kill = async () => {
        process.off('exit', kill);
        kill();
        await exited;
      };
      if ((await Promise.race([client.ping(), exited])) !== 'PONG')
        throw new Error(`Redis did not start:\n${log}`);
    },
    async stop() {
      client.disconnect();
      await server.kill();
      rmSync(directory, { recursive: true, force: true });
    },
  };
  await server.restart();
  return server;
}
