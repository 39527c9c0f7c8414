import { once } from 'node:events';
import { createServer, type AddressInfo } from 'node:net';
import { memoryStore, remoteStore } from 'rx-tide';
import { streamHandler } from 'rx-tide/server';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { bundle } from '../../support/browser.ts';
import { freePort } from '../../support/programs.js';
import { listen } from '../../support/server.ts';

const serveStore = (store = memoryStore()) => listen(streamHandler(store, { authorize: () => true }));

it("sends with Node's own client, unless a fetch is passed", async () => {
  const url = await serveStore();
  const spy = vi.spyOn(globalThis, 'fetch');
  onTestFinished(() => spy.mockRestore());
  await remoteStore(url).list();
  expect(spy).not.toHaveBeenCalled();
  await remoteStore(url, { fetch }).list();
  expect(spy).toHaveBeenCalledOnce();
});

it.each(['rx-tide', 'rx-tide/worker', 'rx-tide/react', 'rx-tide/server'])(
  'keeps that client out of a bundle of %s',
  async (entry) => expect(await bundle(`export * from '${entry}';`)).not.toMatch(/node:https?/),
);

describe.each([
  ['node:http', {}],
  ['fetch', { fetch }],
])('over %s', (_, options) => {
  it('transfers a large multi-byte string in both directions', async () => {
    const stream = remoteStore(await serveStore(), options).stream('s');
    const body = 'é😀'.repeat(100_000);
    await stream.append([body]);
    expect((await stream.take({ maxRecords: 1, timeout: 30_000 })).records[0].body).toBe(body);
  });

  it('receives an error response while it is still uploading', async () => {
    const stream = remoteStore(await serveStore(), { ...options, limits: { maxBatchBytes: 1e8 } }).stream(
      's',
    );
    await expect(stream.append(Array(10).fill('x'.repeat(1e6)))).rejects.toMatchObject({
      code: 'BODY_TOO_LARGE',
    });
    expect(await stream.append([1])).toEqual({ firstOffset: 0, lastOffset: 0 });
  });

  it('rejects only the append that is too large, when queued appends together exceed the body limit', async () => {
    const local = memoryStore({ limits: { maxBatchBytes: 20_000 } });
    const url = await listen(streamHandler(local, { authorize: () => true }));
    const stream = remoteStore(url, options).stream('s');
    const bodies = Array.from({ length: 30 }, (_, index) => '潮'.repeat(index === 10 ? 110_000 : 5000));
    const outcomes = await Promise.all(
      bodies.map((body) =>
        stream.append([body]).then(
          ({ firstOffset }) => firstOffset,
          ({ code }) => code,
        ),
      ),
    );
    expect(outcomes).toEqual(
      bodies.map((_, index) => (index === 10 ? 'BODY_TOO_LARGE' : index - Number(index > 10))),
    );
  });

  it('reports ECONNREFUSED', async () => {
    const store = remoteStore(`http://127.0.0.1:${await freePort()}`, { ...options, retryFor: 0 });
    await expect(store.list()).rejects.toThrow('ECONNREFUSED');
  });

  it('follows no redirect', async () => {
    const location = await serveStore();
    const url = await listen(() => new Response(null, { status: 307, headers: { location } }));
    await expect(remoteStore(url, options).list()).rejects.toThrow('a redirect');
  });

  it('fails on a truncated response', async () => {
    const head =
      'HTTP/1.1 200 OK\r\ncontent-type: application/vnd.rx-tide+json\r\ncontent-length: 99\r\n\r\n';
    const server = createServer((socket) => socket.once('data', () => socket.end(`${head}{"streams":[]}`)));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    await expect(remoteStore(url, { ...options, retryFor: 0 }).list()).rejects.toMatchObject({
      code: 'STORE_UNAVAILABLE',
    });
  });
});
