import { once } from 'node:events';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { memoryStore, remoteStore } from 'rx-tide';
import { streamHandler } from 'rx-tide/server';
import { afterEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { createTempDirectory } from '../../support/directories.ts';
import { spawnServer } from '../../support/server.ts';
import { BASE_URL, createFollowRequest } from './requests.ts';

const ALLOW_ALL = { authorize: () => true };
const WAIT_OPTIONS = { timeout: 100_000 };
const MB = 1e6;
const range = (count: number) => Array.from({ length: count }, (_, index) => index);
const createLargeBody = (label: unknown) => `<${String(label)}>${'x'.repeat(50_000)}`;

afterEach(() => vi.useRealTimers());

describe('a slow reader', () => {
  it('applies backpressure to the store, and receives every record', async () => {
    let read = 0;
    const store = memoryStore({ interceptors: [{ onPage: ({ records }) => void (read += records.length) }] });
    await store.stream('s').create();
    const response = await streamHandler(store, ALLOW_ALL)(createFollowRequest([{ stream: 's', range: {} }]));
    for (const n of range(100)) await store.stream('s').append([createLargeBody(n)]);
    await store.stream('s').close();
    expect(read).toBe(1);
    expect((await response.text()).match(/<\d+>/g)).toEqual(range(100).map((n) => `<${n}>`));
  });

  it('does not let a busy stream starve a quiet one on its connection', async () => {
    const store = memoryStore();
    for (const n of range(100)) await store.stream('busy').append([createLargeBody(n)]);
    await store.stream('quiet').append([createLargeBody('quiet')]);
    for (const name of ['busy', 'quiet']) await store.stream(name).close();
    const response = await streamHandler(
      store,
      ALLOW_ALL,
    )(createFollowRequest(['busy', 'quiet'].map((stream) => ({ stream, range: {} }))));
    expect((await response.text()).match(/<\w+>/g)!.slice(0, 3)).toContain('<quiet>');
  });

  it('is disconnected after a timeout, which releases its permit and every timer', async () => {
    vi.useFakeTimers();
    const store = memoryStore();
    await store.stream('s').append([createLargeBody(0)]);
    const handler = streamHandler(store, { ...ALLOW_ALL, rateLimits: { openReads: 1 } });
    const open = () => handler(new Request(`${BASE_URL}/v1/stream/s?offset=-1&live=sse`));
    const stalled = await open();
    await vi.advanceTimersByTimeAsync(61_000);
    expect((await open()).status).toBe(429);
    await vi.advanceTimersByTimeAsync(60_000);
    await expect(stalled.text()).rejects.toThrow('stalled');
    expect(vi.getTimerCount()).toBe(0);
    expect((await open()).status).toBe(200);
  });

  it("leaves the server's memory bounded, among 2,000 live readers of which 100 stall", async () => {
    const directory = createTempDirectory();
    const report = join(directory, 'memory');
    const probe = `import fs from 'node:fs'; process.on('SIGUSR2', () => { gc(); gc();
      const { heapUsed, external } = process.memoryUsage();
      fs.writeFileSync(${JSON.stringify(`${report}.new`)}, String(heapUsed + external));
      fs.renameSync(${JSON.stringify(`${report}.new`)}, ${JSON.stringify(report)}); })`;
    const flags = ['--expose-gc', '--import', `data:text/javascript,${encodeURIComponent(probe)}`];
    const server = await spawnServer(['--dir', join(directory, 'streams')], 0, flags);
    onTestFinished(() => server.stop());
    async function measureMemory() {
      rmSync(report, { force: true });
      process.kill(server.pid, 'SIGUSR2');
      await vi.waitUntil(() => existsSync(report), WAIT_OPTIONS);
      return Number(readFileSync(report, 'utf8'));
    }
    /** Half use the protocol, and half use the route of remoteStore. */
    async function openReader(stream: string, index: number) {
      const headers = { 'content-type': 'application/json' };
      const sent =
        index % 2
          ? request(`${server.url}/v1/stream/${stream}?offset=now&live=sse`).end()
          : request(`${server.url}/v1/follow`, { method: 'POST', headers }).end(
              JSON.stringify([{ stream, range: {} }]),
            );
      onTestFinished(() => void sent.destroy());
      const [response] = await once(sent, 'response');
      expect(response.statusCode).toBe(200);
      return response.on('error', () => {});
    }

    const store = remoteStore(server.url);
    const [ticks, bulk] = [store.stream('ticks'), store.stream('bulk')];
    await Promise.all([ticks.create(), bulk.create()]);
    const idle = await measureMemory();
    await Promise.all(range(100).map((index) => openReader('bulk', index)));
    const notifiedReaders = new Set();
    for (const round of range(19)) {
      for (const response of await Promise.all(
        range(100).map((index) => openReader('ticks', round + index)),
      )) {
        response.on('data', (bytes) => bytes.includes('last tick') && notifiedReaders.add(response));
      }
    }
    let bulkCount = 0;
    const reading = bulk.values().forEach(({ values }) => (bulkCount += values.length));
    async function appendMegabytes(megabytes: number) {
      for (const n of range(megabytes)) await bulk.append(range(20).map(() => createLargeBody(n)));
      return measureMemory();
    }
    // The first fills the sockets' buffers. Queued for the stalled readers, the second would be 50 MB or 2.5 GB.
    const saturated = await appendMegabytes(10);
    const later = await appendMegabytes(50);
    expect(later - saturated).toBeLessThan(15 * MB);
    expect(later - idle).toBeLessThan(150 * MB);

    await Promise.all([ticks.append(['last tick']), bulk.close(), reading]);
    expect(bulkCount).toBe(1200);
    await vi.waitFor(() => expect(notifiedReaders.size).toBe(1900), WAIT_OPTIONS);
  }, 120_000);
});
