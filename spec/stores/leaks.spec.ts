import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, it, onTestFinished } from 'vitest';
import { createTempDirectory } from '../support/directories.ts';
import { startPostgres } from '../support/postgres.ts';
import { freePort } from '../support/programs.js';
import { startRedis } from '../support/redis.ts';
import { startServer } from '../support/server.ts';

const script = new URL('fixtures/subscribe-often.js', import.meta.url);

/** Measures what 10,000 unsubscribed reads retain in a process, which must then exit by itself. */
async function measureLeaks(kind: string, location = '', mode = 'answered') {
  const args = ['--expose-gc', fileURLToPath(script), kind, location, mode];
  return JSON.parse((await promisify(execFile)(process.execPath, args)).stdout);
}

function expectNoLeaks({ resources, bytes }, timers = 0) {
  expect(resources.length, String(resources)).toBeLessThanOrEqual(timers);
  expect(bytes).toBeLessThan(10_000 * 100);
}

it('leaks nothing after 10,000 reads of the memory store', async () => {
  expectNoLeaks(await measureLeaks('memory'));
});

it('leaks nothing after 10,000 reads of the disk store', async () => {
  expectNoLeaks(await measureLeaks('disk', createTempDirectory()));
});

it('leaks nothing after 10,000 reads of the Redis store', async () => {
  const redis = await startRedis();
  onTestFinished(redis.stop);
  expectNoLeaks(await measureLeaks('redis', redis.url));
});

it('leaks nothing after 10,000 reads of a Redis that is down, except the reconnect timer', async () => {
  expectNoLeaks(await measureLeaks('redis', `redis://127.0.0.1:${await freePort()}`, 'down'), 1);
});

it('leaks nothing after 10,000 reads of the PostgreSQL store', async () => {
  const postgres = await startPostgres();
  onTestFinished(postgres.stop);
  expectNoLeaks(await measureLeaks('postgres', postgres.url));
});

it('leaks nothing after 10,000 reads of a server', async () => {
  const { url } = await startServer(['--dir', createTempDirectory()]);
  expectNoLeaks(await measureLeaks('remote', url));
});
