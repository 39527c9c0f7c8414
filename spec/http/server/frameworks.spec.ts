import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import express from 'express';
import Fastify from 'fastify';
import { memoryStore, remoteStore, type Store } from 'rx-tide';
import { streamHandler } from 'rx-tide/server';
import { checkStoreContract } from 'rx-tide/testing';
import { describe, expect, it, onTestFinished } from 'vitest';

const createListener = (store: Store, basePath?: string) =>
  getRequestListener(streamHandler(store, { authorize: () => true, basePath }));

async function serveExpress(store: Store, parsesBodyFirst = false) {
  const app = express();
  if (parsesBodyFirst) app.use(express.json());
  const server = app.use('/streams', createListener(store)).use(express.json()).listen(0, '127.0.0.1');
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, 'listening');
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}/streams`;
}

async function serveFastify(store: Store, parsesBodyFirst = false) {
  const app = Fastify({ forceCloseConnections: true });
  const listener = createListener(store, '/streams');
  await app.register(async (scope) => {
    if (!parsesBodyFirst) {
      scope.removeAllContentTypeParsers();
      scope.addContentTypeParser('*', (_request, _body, done) => done(null));
    }
    scope.all('/streams/*', (request, reply) => listener(request.raw, reply.hijack().raw));
  });
  onTestFinished(() => app.close());
  return `${await app.listen({ port: 0, host: '127.0.0.1' })}/streams`;
}

describe.each([
  ['Express', serveExpress],
  ['Fastify', serveFastify],
])('in %s', { tags: 'slow' }, (_, serve) => {
  checkStoreContract(async () => remoteStore(await serve(memoryStore())), { test: it });

  it.each([
    ['with a length', () => '[1]'],
    ['chunked', () => new Blob(['[1]']).stream()],
  ])('reports a body, sent %s, that a parser has consumed, and writes nothing', async (_, createBody) => {
    const store = memoryStore();
    await store.stream('s').create();
    const headers = { 'content-type': 'application/json', 'stream-closed': 'true' };
    const init = { method: 'POST', headers, body: createBody(), duplex: 'half' };
    const response = await fetch(`${await serve(store, true)}/v1/stream/s`, init);
    expect((await response.json()).error).toMatchObject({
      code: 'BODY_CONSUMED',
      message: expect.stringContaining('body parser'),
    });
    expect(await store.stream('s').describe()).toMatchObject({ head: 0, closed: false });
  });
});
