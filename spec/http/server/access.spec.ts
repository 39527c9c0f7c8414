import { Hono } from 'hono';
import { mount } from 'hono/mount';
import { lastValueFrom } from 'rxjs';
import { memoryStore, remoteStore } from 'rx-tide';
import { streamHandler } from 'rx-tide/server';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { createRouter } from '../../../src/http/server/handler.ts';
import { ROUTES } from '../../../src/http/server/routes.ts';
import { ServerContext } from '../../../src/http/server/context.ts';
import { listen } from '../../support/server.ts';
import {
  BASE_URL,
  createCommandRequest,
  createFollowRequest,
  createPutRequest,
  createSpiedStore,
} from './requests.ts';

const ACTIONS_BY_ROUTE = {
  'GET /v1/stream/*': 'read',
  'PUT /v1/stream/*': 'write',
  'POST /v1/stream/*': 'write',
  'DELETE /v1/stream/*': 'write',
  'GET /v1/list': 'read',
  'GET /v1/records': 'read',
  'POST /v1/follow': 'read',
  'POST /v1/describe': 'read',
  'POST /v1/create': 'write',
  'POST /v1/append': 'write',
  'POST /v1/finish': 'write',
  'POST /v1/stage': 'write',
  'POST /v1/publish': 'write',
  'POST /v1/discard': 'write',
  'POST /v1/truncate': 'write',
  'POST /v1/delete': 'write',
  'POST /v1/force-delete': 'admin',
  'POST /v1/import': 'admin',
  'POST /v1/pin': 'admin',
  'POST /v1/unpin': 'admin',
};
const ALLOW_ALL = { authorize: () => true };

function createRouteRequest(route: string) {
  const [method, path] = route.split(' ');
  const body = method === 'POST' ? JSON.stringify([{ namespace: 'ns', stream: 's', range: {} }]) : undefined;
  const headers = { 'content-type': 'application/json' };
  return new Request(`${BASE_URL}${path.replace('*', 's')}?namespace=ns&stream=s`, { method, headers, body });
}

afterEach(() => vi.useRealTimers());

describe('the route table', () => {
  it('has every route of the router, each with its class', () => {
    const routed = createRouter(new ServerContext(memoryStore(), ALLOW_ALL)).routes.map(
      ({ method, path }) => `${method} ${path}`,
    );
    expect(routed.sort()).toEqual([...Object.keys(ACTIONS_BY_ROUTE), 'GET /health'].sort());
    expect(Object.fromEntries(ROUTES.map((row) => [`${row.method} ${row.path}`, row.action]))).toEqual(
      ACTIONS_BY_ROUTE,
    );
  });

  it.each(Object.entries({ ...ACTIONS_BY_ROUTE, 'HEAD /v1/stream/*': 'read' }))(
    'authorizes %s as %s, and rejects before any store call',
    async (route, action) => {
      for (const [verdict, status] of [
        ['unauthenticated', 401],
        [false, 403],
        [undefined, 403],
        ['yes', 403],
      ]) {
        const { store, calls } = createSpiedStore();
        const authorize = vi.fn(async () => verdict as any);
        expect((await streamHandler(store, { authorize })(createRouteRequest(route))).status).toBe(status);
        const stream = route.endsWith('list') ? undefined : 's';
        expect(authorize).toHaveBeenCalledExactlyOnceWith({
          request: expect.any(Request),
          namespace: 'ns',
          stream,
          action,
        });
        expect(calls).toEqual([]);
      }
    },
  );
});

describe('authorize', () => {
  it('is required', () => {
    expect(() => streamHandler(memoryStore(), {} as any)).toThrow(/authorize must be a function/);
    expect(() => (streamHandler as any)(memoryStore())).toThrow(/authorize must be a function/);
  });

  it('responds with 500 when it throws, without revealing the cause', async () => {
    const onError = vi.fn();
    const authorize = () => Promise.reject(new Error('password hunter2'));
    const response = await streamHandler(memoryStore(), { authorize, onError })(createPutRequest('s'));
    expect(response.status).toBe(500);
    expect(await response.text()).not.toContain('hunter2');
    expect(onError).toHaveBeenCalledWith(new Error('password hunter2'));
  });

  it.each([
    ['delete', { type: 'delete', force: true }],
    ['describe', { type: 'delete' }],
    ['append', { type: 'unpin', consumer: 'c' }],
  ])('cannot be bypassed by sending another command to /v1/%s', async (route, body) => {
    const { store, calls } = createSpiedStore();
    expect(
      (await streamHandler(store, ALLOW_ALL)(createCommandRequest(route, JSON.stringify([body])))).status,
    ).toBe(400);
    expect(calls).toEqual([]);
  });

  it("is called for read access to a fork's parent", async () => {
    const store = memoryStore();
    await store.stream('secret').append([1]);
    const handler = streamHandler(store, { authorize: ({ stream }) => stream === 's' });
    const fork = [{ type: 'create', settings: {}, fork: { name: 'secret' } }];
    expect((await handler(createPutRequest('s', { 'stream-forked-from': '/v1/stream/secret' }))).status).toBe(
      403,
    );
    expect((await handler(createCommandRequest('create', JSON.stringify(fork)))).status).toBe(403);
    expect((await store.list()).streams.map(({ name }) => name)).toEqual(['secret']);
  });

  it('is called separately for each read of a shared connection', async () => {
    const store = memoryStore();
    for (const name of ['mine', 'theirs']) {
      await store.stream(name).append([`body of ${name}`]);
      await store.stream(name).close();
    }
    const handler = streamHandler(store, { authorize: ({ stream }) => stream === 'mine' });
    const reads = ['theirs', 'mine'].map((stream) => ({ stream, range: {} }));
    const text = await (await handler(createFollowRequest(reads))).text();
    expect(text).toContain('body of mine');
    expect(text).toContain('FORBIDDEN');
    expect(text).not.toContain('body of theirs');
  });

  it('sends each read of a shared connection its own error', async () => {
    const reads = ['first', 'second'].map((stream) => ({ stream, process: { [`${stream}Mistake`]: 1 } }));
    const text = await (await streamHandler(memoryStore(), ALLOW_ALL)(createFollowRequest(reads))).text();
    expect(text).toMatch(/event: 0 error\n.*firstMistake/);
    expect(text).toMatch(/event: 1 error\n.*secondMistake/);
  });

  it('does not let a foreign page append with a request that needs no preflight', async () => {
    const handler = streamHandler(memoryStore(), { ...ALLOW_ALL, cors: ['https://friend.test'] });
    await handler(createPutRequest('s', { 'content-type': 'text/plain' }));
    const postFrom = async (origin) =>
      (
        await handler(
          new Request(`${BASE_URL}/v1/stream/s`, { method: 'POST', headers: { origin }, body: 'x' }),
        )
      ).status;
    expect(await postFrom('https://foreign.test')).toBe(403);
    expect(await postFrom('https://friend.test')).toBe(204);
    expect(await postFrom(BASE_URL)).toBe(204);
  });
});

describe('rate limits', () => {
  it('shed listing first and appends last, in one namespace, until the bucket refills', async () => {
    vi.useFakeTimers({ toFake: ['performance'] });
    const handler = streamHandler(memoryStore(), { ...ALLOW_ALL, rateLimits: { requestsPerSecond: 20 } });
    const list = (namespace = 'a') => handler(new Request(`${BASE_URL}/v1/list?namespace=${namespace}`));
    const read = () => handler(new Request(`${BASE_URL}/v1/records?namespace=a/inner&stream=s`));
    const append = () =>
      handler(createCommandRequest('append', '[{"type":"append","bodies":1}]\n1', 'namespace=a&stream=s'));
    async function countAccepted(send) {
      for (let count = 0; ; count++) if ((await send()).status !== 200) return count;
    }
    expect([await countAccepted(list), await countAccepted(read), await countAccepted(append)]).toEqual([
      10, 5, 5,
    ]);
    const response = await append();
    expect([response.status, response.headers.get('retry-after')]).toEqual([429, '1']);
    expect((await list('b')).status).toBe(200);
    vi.advanceTimersByTime(1000);
    expect((await list()).status).toBe(200);
  });

  it('may be a function of the namespace, which applies from the next request', async () => {
    const limits = { free: 1, paid: 1000 };
    const rateLimits = (namespace) => ({ openReads: limits[namespace] });
    const handler = streamHandler(memoryStore(), { ...ALLOW_ALL, rateLimits });
    const getStatus = async (namespace) =>
      (await handler(createFollowRequest([{ namespace, stream: 's', range: {} }]))).status;
    const statuses: number[] = [];
    for (const namespace of ['free', 'free/nested', 'paid', 'paid'])
      statuses.push(await getStatus(namespace));
    limits.free = 2;
    expect([...statuses, await getStatus('free')]).toEqual([200, 429, 200, 200, 200]);
    handler.drain();
  });

  it('release the permit of a rejected request', async () => {
    const handler = streamHandler(memoryStore(), { ...ALLOW_ALL, rateLimits: { openReads: 1 } });
    expect(
      (await handler(createFollowRequest([{ stream: 's', process: { request: { nonsense: 1 } } }]))).status,
    ).toBe(400);
    expect((await handler(createFollowRequest([{ stream: 's', range: {} }]))).status).toBe(200);
    handler.drain();
  });

  it('cap open reads, and release a permit when its reader disconnects', async () => {
    const handler = streamHandler(memoryStore(), { ...ALLOW_ALL, rateLimits: { openReads: 2 } });
    await handler(createPutRequest('s'));
    const open = (live, signal?) =>
      handler(new Request(`${BASE_URL}/v1/stream/s?offset=now&live=${live}`, { signal }));
    const controller = new AbortController();
    const first = await open('sse');
    const poll = open('long-poll', controller.signal);
    expect((await open('sse')).status).toBe(429);
    controller.abort();
    await poll;
    await first.body!.cancel();
    const again = [await open('sse'), await open('sse'), await open('sse')];
    expect(again.map(({ status }) => status)).toEqual([200, 200, 429]);
    handler.drain();
  });
});

it('responds with 503 and Retry-After while draining', async () => {
  const handler = streamHandler(memoryStore(), ALLOW_ALL);
  handler.drain();
  const init = { method: 'POST', headers: { 'content-type': 'application/json' }, body: '[1]\n1' };
  const { status, headers } = await handler(new Request(`${BASE_URL}/v1/append?stream=s`, init));
  expect([status, headers.get('retry-after'), headers.get('connection')]).toEqual([503, '1', 'close']);
});

describe('namespaces', () => {
  it('isolate streams of the same name', async () => {
    const store = memoryStore();
    const handler = streamHandler(store, ALLOW_ALL);
    await handler(createPutRequest('s?namespace=a/b', { 'content-type': 'application/json' }, '[1]'));
    expect((await store.namespace('a').namespace('b').stream('s').describe()).head).toBe(1);
    for (const query of ['', '?namespace=a']) {
      expect((await handler(new Request(`${BASE_URL}/v1/stream/s${query}`))).status).toBe(404);
    }
  });

  it('are forwarded to the server where they are active, for both kinds of client', async () => {
    const [localStore, upstreamStore] = [memoryStore(), memoryStore()];
    const active = remoteStore(await listen(streamHandler(upstreamStore, ALLOW_ALL))).namespace('eu');
    const url = await listen(
      streamHandler(localStore, { ...ALLOW_ALL, namespaces: (name) => (name === 'eu' ? active : undefined) }),
    );
    await remoteStore(url).namespace('eu').stream('s').append(['first']);
    await remoteStore(url).namespace('us').stream('s').append(['here']);
    const poll = fetch(
      `${url}/v1/stream/s?namespace=eu&live=long-poll&offset=0000000000000000_0000000000000001`,
    );
    await upstreamStore.namespace('eu').stream('s').append(['second']);
    expect(await (await poll).json()).toEqual(['second']);
    expect((await localStore.namespace('eu').list()).streams).toEqual([]);
    expect((await upstreamStore.namespace('us').list()).streams).toEqual([]);
  });

  it.each([
    [401, 'SERVER_FAILED'],
    [403, 'SERVER_FAILED'],
    [413, 'BODY_TOO_LARGE'],
    [429, 'RATE_LIMITED'],
  ])('do not reveal the URL of an upstream proxy that responds with %i', async (status, code) => {
    const proxy = await listen(() => new Response('no', { status }));
    const active = remoteStore(proxy, { retryFor: 0 });
    const handler = streamHandler(memoryStore(), {
      ...ALLOW_ALL,
      namespaces: () => active,
      onError: () => {},
    });
    const text = await (await handler(createPutRequest('s?namespace=eu'))).text();
    expect(text).not.toContain(new URL(proxy).host);
    expect(JSON.parse(text).error.code).toBe(code);
  });

  it('fail when two servers forward to each other', async () => {
    const peers: any[] = [];
    const serve = (index) =>
      listen(
        streamHandler(memoryStore(), { ...ALLOW_ALL, namespaces: (name) => peers[index].namespace(name) }),
      );
    const urls = [await serve(0), await serve(1)];
    peers.push(remoteStore(urls[1]), remoteStore(urls[0]));
    const store = remoteStore(urls[0]).namespace('eu');
    const loop = { code: 'FORWARDING_LOOP' };
    await expect(store.stream('s').append([1])).rejects.toMatchObject(loop);
    await expect(store.list()).rejects.toMatchObject(loop);
    await expect(lastValueFrom(store.stream('s').read())).rejects.toMatchObject(loop);
  });
});

it('rejects the duplex route of release 0.1.0, whose client then sends plain requests', async () => {
  const response = await streamHandler(memoryStore(), ALLOW_ALL)(createCommandRequest('duplex', ''));
  expect(response.status).toBe(404);
});

it('responds to /health without authorization, with 503 once the store fails or the server drains', async () => {
  const store = memoryStore();
  const handler = streamHandler(store, { authorize: () => false, basePath: '/api' });
  const getHealth = async () => {
    const response = await handler(new Request(`${BASE_URL}/api/health`));
    return [response.status, (await response.json()).status];
  };
  expect(await getHealth()).toEqual([200, 'ok']);
  await store.close();
  expect(await getHealth()).toEqual([503, 'store unavailable']);
  handler.drain();
  expect(await getHealth()).toEqual([503, 'draining']);
});

describe('mounting', () => {
  it.each([
    ['in Hono', (store) => new Hono().all('/api/*', mount(streamHandler(store, ALLOW_ALL))).fetch],
    ['under a basePath', (store) => streamHandler(store, { ...ALLOW_ALL, basePath: '/api' })],
  ])('works %s', async (_, createHandler) => {
    const url = `${await listen(createHandler(memoryStore()))}/api`;
    await remoteStore(url).stream('a/v1/stream/b').append([1]);
    const headers = { 'stream-forked-from': '/api/v1/stream/a/v1/stream/b' };
    await fetch(`${url}/v1/stream/fork`, { method: 'PUT', headers });
    expect(await (await fetch(`${url}/v1/stream/fork`)).json()).toEqual([1]);
  });
});
