import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { remoteStore } from 'rx-tide';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { createTempDirectory } from '../../support/directories.ts';
import { startNginx } from '../../support/nginx.ts';
import { startRedis } from '../../support/redis.ts';
import { startServer, startFaultyProxy } from '../../support/server.ts';

const WAIT_OPTIONS = { timeout: 40_000, interval: 10 };
const range = (count: number) => Array.from({ length: count }, (_, index) => index);

/** Injects each fault while a producer and a reader are running, and checks that finished recover. */
async function checkRecovery(writeUrl: string, readUrl: string, faults: (() => unknown)[]) {
  const [writer, reader] = [writeUrl, readUrl].map((url) => remoteStore(url, { heartbeat: 300 }));
  const received: unknown[] = [];
  const reading = reader
    .stream('s')
    .values()
    .forEach(({ values }) => received.push(...values));
  const producer = writer.stream('s').producer({ id: 'p' });
  let written = 0;
  let isWriting = true;
  const writing = (async () => {
    for (; isWriting; written += 2) await producer.append([written, written + 1]);
    await writer.stream('s').close();
  })();
  const finished = Promise.all([reading, writing]);
  onTestFinished(async () => {
    await Promise.all([writer.close(), reader.close()]);
  });
  for (const fault of [() => {}, ...faults]) {
    await fault();
    const expectedCount = written + 20;
    await Promise.race([
      finished,
      vi.waitFor(() => expect(received.length).toBeGreaterThan(expectedCount), WAIT_OPTIONS),
    ]);
  }
  isWriting = false;
  await finished;
  expect(received).toEqual(range(written));
}

const restart = (server, signal?) => () => server.stop(signal).then(server.start);

describe('a reader and a producer see every record once and in order', () => {
  it('through killed servers, reset and stalled connections and lost responses', async () => {
    const server = await startServer(['--dir', createTempDirectory()]);
    const proxy = await startFaultyProxy(server.url);
    const faults = [
      restart(server),
      proxy.resetConnections,
      proxy.stallConnections,
      proxy.dropNextAppendResponse,
    ];
    await checkRecovery(proxy.url, proxy.url, [...faults, ...faults, restart(server, 'SIGTERM')]);
    expect(proxy.getDroppedResponseCount()).toBe(2);
  });

  it('behind nginx with its default settings', async () => {
    const server = await startServer(['--dir', createTempDirectory()]);
    const proxy = await startFaultyProxy(server.url);
    const url = await startNginx(proxy.url);
    await checkRecovery(url, url, [
      restart(server),
      proxy.resetConnections,
      proxy.stallConnections,
      proxy.dropNextAppendResponse,
    ]);
    expect(proxy.getDroppedResponseCount()).toBe(1);
  });

  async function startTwoServers() {
    const redis = await startRedis();
    onTestFinished(redis.stop);
    return Promise.all(range(2).map(() => startServer(['--redis', redis.url])));
  }

  it('from one of two servers over one Redis to the other', async () => {
    const [first, second] = await startTwoServers();
    await checkRecovery(first.url, second.url, [restart(first), restart(second)]);
  });

  it.each([0, 1])('when server %i of two behind a load balancer is killed', async (serverIndex) => {
    const servers = await startTwoServers();
    const url = await startNginx(...servers.map((server) => server.url));
    await checkRecovery(url, url, [servers[serverIndex].stop]);
  });
});

it('times out a stalled connection after a garbage collection', async () => {
  setFlagsFromString('--expose-gc');
  const collectGarbage = runInNewContext('gc');
  const server = await startServer(['--dir', createTempDirectory()]);
  const proxy = await startFaultyProxy(server.url);
  await checkRecovery(server.url, proxy.url, [collectGarbage, collectGarbage, proxy.stallConnections]);
});

describe('behind nginx with its default settings', () => {
  it('a single small record is not buffered, and queued appends fit its body limit', async () => {
    const server = await startServer(['--dir', createTempDirectory()]);
    // With so few heartbeats, no later traffic could push a buffered record through in time.
    const store = remoteStore(await startNginx(server.url), { heartbeat: 30_000 });
    const stream = store.stream('s');
    const received: unknown[] = [];
    let behind = true;
    const reading = stream
      .values()
      .forEach((page) => (received.push(...page.values), (behind = !!page.behind)));
    await vi.waitFor(() => expect(behind).toBe(false), WAIT_OPTIONS);
    await stream.append(['one']);
    await vi.waitFor(() => expect(received).toEqual(['one']), WAIT_OPTIONS);

    await Promise.all(range(40).map(() => stream.append(['€'.repeat(25_000)])));
    await expect(stream.append(range(3).map(() => 'x'.repeat(500_000)))).rejects.toMatchObject({
      code: 'BODY_TOO_LARGE',
    });
    await stream.close();
    await reading;
    expect(received).toHaveLength(41);
  });
});
