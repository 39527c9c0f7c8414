import { firstValueFrom, lastValueFrom } from 'rxjs';
import { collectRecords, eachRecord, iterate, memoryStore, processRemote, remoteStore } from 'rx-tide';
import { streamHandler } from 'rx-tide/server';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { getRemoteClient, openRemoteStream } from '../../../src/http/client/remote-client.ts';
import { freePort } from '../../support/programs.js';
import { listen, startFaultyProxy } from '../../support/server.ts';

const WAIT_OPTIONS = { timeout: 30_000 };
const range = (count: number) => Array.from({ length: count }, (_, index) => index);

async function createFixture(handlerOptions = {}, storeOptions = {}) {
  const local = memoryStore();
  const handler = streamHandler(local, { authorize: () => true, ...handlerOptions });
  const paths: string[] = [];
  const url = await listen((request) => {
    paths.push(new URL(request.url).pathname);
    return handler(request);
  });
  const proxy = await startFaultyProxy(url);
  const remote = remoteStore(proxy.url, storeOptions);
  onTestFinished(() => remote.close());
  const states: string[] = [];
  remote.connection.subscribe((state) => states.push(state));
  const countRequests = (route: string) => paths.filter((path) => path === `/v1/${route}`).length;
  return { local, remote, proxy, states, countRequests, handler };
}

/** Follows a stream, and resolves once its tail is reached. */
async function followStream(stream) {
  const received = { values: [] as unknown[], behind: true, error: undefined as any };
  const subscription = stream.values().subscribe({
    next: (page) => {
      received.values.push(...page.values);
      received.behind = page.behind === true;
    },
    error: (error) => (received.error = error),
  });
  onTestFinished(() => subscription.unsubscribe());
  await vi.waitFor(() => expect(received.behind && !received.error).toBe(false), WAIT_OPTIONS);
  return Object.assign(received, { stop: () => subscription.unsubscribe() });
}

describe('remoteStore writes', () => {
  it('sends queued appends in one request, in order, each with its own outcome', async () => {
    const { remote, countRequests } = await createFixture();
    const stream = remote.stream('s');
    const outcomes = await Promise.allSettled([
      stream.append(['a', 'b']),
      stream.append(['x'], { expectedOffset: 0 }),
      stream.append(['c']),
      stream.close(),
    ]);
    expect(outcomes).toMatchObject([
      { value: { firstOffset: 0, lastOffset: 1 } },
      { reason: { code: 'OFFSET_CONFLICT', details: { head: 2 } } },
      { value: { firstOffset: 2, lastOffset: 2 } },
      { status: 'fulfilled' },
    ]);
    expect(countRequests('append')).toBe(1);
  });

  it('rejects only the plain appends of a request that do not fit', async () => {
    const stream = (await createFixture()).remote.stream('s');
    await stream.create({ maxRecords: 3 });
    expect(
      await Promise.allSettled([[1], [2, 3, 4], [], [5, 6]].map((each) => stream.append(each))),
    ).toMatchObject([
      { value: { firstOffset: 0, lastOffset: 0 } },
      { reason: { code: 'STREAM_FULL' } },
      { value: { firstOffset: 1, lastOffset: 0 } },
      { value: { firstOffset: 1, lastOffset: 2 } },
    ]);
  });

  it('aborts a list when the store is closed', async () => {
    const remote = remoteStore(await listen(() => new Promise(() => {})));
    const listing = remote.list();
    await remote.close();
    await expect(listing).rejects.toMatchObject({ code: 'STORE_CLOSED' });
    await expect(remote.list()).rejects.toMatchObject({ code: 'STORE_CLOSED' });
  });

  it('does not retry a plain append whose response is lost', async () => {
    const { local, remote, proxy } = await createFixture();
    proxy.dropNextAppendResponse();
    await expect(remote.stream('s').append([1])).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE' });
    expect((await local.stream('s').describe()).head).toBe(1);
  });

  it("stores a producer's batch once when its response is lost", async () => {
    const { local, remote, proxy } = await createFixture();
    proxy.dropNextAppendResponse();
    expect(await remote.stream('s').producer({ id: 'p' }).append([1, 2])).toEqual({
      firstOffset: 0,
      lastOffset: 1,
    });
    expect(proxy.getDroppedResponseCount()).toBe(1);
    expect((await local.stream('s').describe()).head).toBe(2);
  });

  it('retries after a rate limit', async () => {
    const { remote, countRequests } = await createFixture(
      { rateLimits: { requestsPerSecond: 2 } },
      { retryFor: 30_000 },
    );
    for (const value of range(4)) await remote.stream('s').append([value]);
    expect(countRequests('append')).toBeGreaterThan(4);
    expect((await remote.stream('s').describe()).head).toBe(4);
  });

  it.each([
    ['a line break', { authorization: 'secret\nmore' }],
    ['a Headers object', new Headers({ authorization: 'secret' })],
    ['the token alone', 'secret'],
  ])('rejects a headers function that returns %s, without revealing the secret', async (_, headers) => {
    const { remote } = await createFixture({}, { headers: () => headers });
    const expectedError = { code: 'INVALID_OPTION', message: expect.not.stringContaining('secret') };
    await expect(remote.stream('s').append([1])).rejects.toMatchObject(expectedError);
    await expect(remote.stream('s').take({ timeout: 5000 })).rejects.toMatchObject(expectedError);
  });

  it.each([
    ['fails', () => Promise.reject(new Error('no token yet'))],
    ['hangs', () => new Promise(() => {})],
  ])(
    'sends even a plain append when a headers function %s once',
    async (_, getFirstResult) => {
      let count = 0;
      const headers = () => (count++ === 0 ? getFirstResult() : {});
      const { remote } = await createFixture({}, { headers, heartbeat: 1000, retryFor: 30_000 });
      expect(await remote.stream('s').append([1])).toEqual({ firstOffset: 0, lastOffset: 0 });
    },
    15_000,
  );

  it('calls the headers function for each request', async () => {
    const received: unknown[] = [];
    let count = 0;
    const { remote } = await createFixture(
      { authorize: ({ request }) => !!received.push(request.headers.get('authorization')) },
      { headers: async () => ({ authorization: `Bearer ${++count}` }) },
    );
    await remote.stream('s').append([1]);
    await remote.list();
    expect(received).toEqual(['Bearer 1', 'Bearer 2']);
  });
});

describe('remoteStore reads', () => {
  it('reports connecting, connected, reconnecting and idle', async () => {
    const { remote, proxy, states } = await createFixture();
    const received = await followStream(remote.stream('s'));
    proxy.resetConnections();
    await vi.waitFor(() => expect(states).toHaveLength(5), WAIT_OPTIONS);
    received.stop();
    expect(states).toEqual(['idle', 'connecting', 'connected', 'reconnecting', 'connected', 'idle']);
  });

  it('times out a stalled connection, but not an idle one with heartbeats', async () => {
    const { local, remote, proxy, states, countRequests } = await createFixture({}, { heartbeat: 400 });
    const received = await followStream(remote.stream('s'));
    proxy.stallConnections();
    await local.stream('s').append([1]);
    await vi.waitFor(() => expect(received.values).toEqual([1]), WAIT_OPTIONS);
    expect(states).toContain('reconnecting');
    const connections = countRequests('follow');
    expect((await remote.stream('s').take({ after: 0, idle: 2500, timeout: 30_000 })).stop).toBe('Idle');
    expect(countRequests('follow')).toBe(connections + 1);
  });

  it('does not count a lost connection as idle', async () => {
    const { remote, handler, states } = await createFixture();
    const result = remote.stream('s').take({ idle: 1500, timeout: 3000 });
    await vi.waitFor(() => expect(states).toContain('connected'), WAIT_OPTIONS);
    handler.drain();
    expect((await result).stop).toBe('Timeout');
  });

  it('is authorized again on each connection, without reporting reconnecting', async () => {
    let allowed = true;
    const { remote, states, countRequests } = await createFixture({
      authorize: () => allowed,
      connectionLifetime: 100,
    });
    const received = await followStream(remote.stream('s'));
    await vi.waitFor(() => expect(countRequests('follow')).toBeGreaterThan(2), WAIT_OPTIONS);
    allowed = false;
    await vi.waitFor(() => expect(received.error).toMatchObject({ code: 'FORBIDDEN' }), WAIT_OPTIONS);
    expect(states).not.toContain('reconnecting');
  });

  it.each([
    ['UNAUTHENTICATED', 'unauthenticated'],
    ['FORBIDDEN', false],
    ['RANGE_UNAVAILABLE', true],
  ])('fails with %s after one request', async (code, verdict) => {
    const { local, remote, countRequests } = await createFixture({ authorize: () => verdict });
    await local.stream('s').append([0, 1, 2]);
    await local.stream('s').truncate(2);
    await expect(lastValueFrom(remote.stream('s').read({ after: 0 }))).rejects.toMatchObject({ code });
    expect(countRequests('records')).toBe(1);
  });

  it('fails when the stream was deleted and created again while disconnected', async () => {
    const { local, remote, proxy } = await createFixture({}, { heartbeat: 200 });
    await local.stream('s').append(['old']);
    const received = await followStream(remote.stream('s'));
    proxy.stallConnections();
    await local.stream('s').delete();
    await local.stream('s').append(['new', 'newer']);
    await vi.waitFor(() => expect(received.error).toMatchObject({ code: 'RANGE_UNAVAILABLE' }), WAIT_OPTIONS);
    expect(received.values).toEqual(['old']);
  });

  it('shares one connection among stores and namespaces, where one read can fail independently', async () => {
    const { local, proxy, countRequests } = await createFixture();
    const readers = await Promise.all(
      range(20).map((n) => followStream(remoteStore(proxy.url).namespace(`n${n}`).stream('s'))),
    );
    proxy.resetConnections();
    const before = countRequests('follow');
    for (const n of range(20)) await local.namespace(`n${n}`).stream('s').append([n]);
    await vi.waitFor(
      () => expect(readers.map(({ values }) => values)).toEqual(range(20).map((n) => [n])),
      WAIT_OPTIONS,
    );
    await local.namespace('n0').stream('s').delete();
    await local.namespace('n1').stream('s').append(['more']);
    await vi.waitFor(() => expect(readers[1].values).toEqual([1, 'more']), WAIT_OPTIONS);
    expect(readers[0].error.code).toBe('RANGE_UNAVAILABLE');
    expect(countRequests('follow')).toBe(before + 1);
  });

  it('follows more streams than one connection has channels', async () => {
    const { local, remote } = await createFixture();
    const all = Promise.all(
      range(260).map((n) => firstValueFrom(remote.stream(`s${n}`).values().pipe(eachRecord()))),
    );
    await followStream(remote.stream('last'));
    for (const n of range(260)) await local.stream(`s${n}`).append([n]);
    expect(await all).toEqual(range(260));
  });

  it('lets a stalled consumer leave the connection, then catch up with nothing lost', async () => {
    const { local, remote, countRequests } = await createFixture();
    const pages = iterate(remote.stream('big').values(), { depth: 1 })[Symbol.asyncIterator]();
    while ((await pages.next()).value.behind);
    const other = await followStream(remote.stream('big'));
    const backlogs = countRequests('records');
    for (const n of range(100)) await local.stream('big').append([[n, 'x'.repeat(50_000)]]);
    await local.stream('big').close();
    await vi.waitFor(() => expect(other.values).toHaveLength(100), WAIT_OPTIONS);

    const numbers: number[] = [];
    for (let step; !(step = await pages.next()).done;) numbers.push(...step.value.values.map(([n]) => n));
    expect(numbers).toEqual(range(100));
    expect(countRequests('records')).toBeGreaterThan(backlogs);
  });

  it('waits for a permit when open reads are capped', async () => {
    const { local, remote, states } = await createFixture({ rateLimits: { openReads: 1 } });
    const first = await followStream(remote.stream('a'));
    const second = followStream(remote.stream('b'));
    await vi.waitFor(() => expect(states).toContain('reconnecting'), WAIT_OPTIONS);
    first.stop();
    const received = await second;
    await local.stream('b').append([1]);
    await vi.waitFor(() => expect(received.values).toEqual([1]), WAIT_OPTIONS);
  });

  it("frees the server's read on unsubscribe", async () => {
    const { remote, proxy } = await createFixture({ rateLimits: { openReads: 1 } });
    const poll = async () => (await fetch(`${proxy.url}/v1/stream/none?offset=now&live=long-poll`)).status;
    const received = await followStream(remote.stream('s'));
    expect(await poll()).toBe(429);
    received.stop();
    await vi.waitFor(async () => expect(await poll()).toBe(404), WAIT_OPTIONS);
  });

  it('returns any string unchanged, from a backlog and from the tail', async () => {
    const { remote } = await createFixture();
    const bodies = [
      '\n\nevent: end\ndata:\n\n',
      '\r',
      ' lead',
      '\u2028',
      '\ud800',
      '\ufeff',
      '😀',
      { ',\n': [] },
    ];
    const stream = remote.stream('odd ?&#%2F+/é');
    const live = await followStream(stream);
    await stream.append(bodies, { kind: 'é "kind"' });
    await stream.close();
    expect((await lastValueFrom(stream.values().pipe(collectRecords()))).value).toEqual(bodies);
    await vi.waitFor(() => expect(live.values).toEqual(bodies), WAIT_OPTIONS);
  });
});

describe('remoteStore with a URL that is not an rx-tide server', () => {
  it('reports the URL when the connection is refused', async () => {
    const url = `http://127.0.0.1:${await freePort()}`;
    await expect(remoteStore(url, { retryFor: 0 }).list()).rejects.toMatchObject({
      code: 'STORE_UNAVAILABLE',
      message: expect.stringContaining(`${url}: ECONNREFUSED`),
    });
  });

  it('says what to leave out of a URL that ends in /v1', async () => {
    const { proxy } = await createFixture();
    await expect(remoteStore(`${proxy.url}/v1`).list()).rejects.toThrow('without /v1');
  });

  it.each([
    ['a page', () => new Response('<html>', { headers: { 'content-type': 'text/html' } })],
    ['a 404', () => new Response('no', { status: 404 })],
    ['other JSON', () => Response.json({ hello: 1 })],
    ['broken JSON', () => new Response('{', { headers: { 'content-type': 'application/json' } })],
    ['a redirect', () => new Response(null, { status: 302, headers: { location: '/login' } })],
  ])('fails with BAD_RESPONSE on %s', async (_, respond) => {
    const store = remoteStore(await listen(respond));
    const expectedError = { code: 'BAD_RESPONSE' };
    await expect(store.list()).rejects.toMatchObject(expectedError);
    await expect(store.stream('s').append([1])).rejects.toMatchObject(expectedError);
    await expect(lastValueFrom(store.stream('s').read())).rejects.toMatchObject(expectedError);
  });

  it.each([
    ['127.0.0.1:4437', {}],
    ['ftp://127.0.0.1', {}],
    ['http://127.0.0.1/v1/stream/prices', {}],
    ['http://me:secret@127.0.0.1', {}],
    ['http://127.0.0.1', { headers: { authorization: 'secret\nmore' } }],
    ['http://127.0.0.1', { headers: new Headers({ authorization: 'secret' }) }],
    ['http://127.0.0.1', { heartbeat: 0 }],
    ['http://127.0.0.1', { header: {} }],
  ])('rejects %s with %j, without revealing a secret', (url, options: any) => {
    expect(() => remoteStore(url, options)).toThrow(
      expect.objectContaining({ code: 'INVALID_OPTION', message: expect.not.stringContaining('secret') }),
    );
  });
});

describe("a remote stream's address", () => {
  it('survives a structured clone, and opens the same stream', async () => {
    const authorize = ({ request }) => request.headers.get('x-key') === 'k';
    const { local, remote } = await createFixture({ authorize }, { headers: () => ({ 'x-key': 'k' }) });
    const address = await getRemoteClient(remote.namespace('a').namespace('b').stream('s'))!.getAddress();
    await openRemoteStream(structuredClone(address)).append([1]);
    expect((await local.namespace('a').namespace('b').stream('s').describe()).head).toBe(1);
    expect(getRemoteClient(local.stream('s'))).toBeUndefined();
  });
});

describe('processRemote', () => {
  const COUNT = { aggregate: { count: { op: 'count' } } } as const;

  it('starts after a cursor, and rejects it once the stream was recreated', async () => {
    const stream = (await createFixture()).remote.stream('s');
    await stream.append([{}, {}, {}]);
    await stream.close();
    const { cursor } = await stream.take({ timeout: 30_000, maxRecords: 1 });
    const countAfterCursor = () => lastValueFrom(processRemote(stream, COUNT, { after: cursor }));
    expect((await countAfterCursor()).rows).toEqual([{ count: 2 }]);
    await stream.delete();
    await stream.append([{}, {}]);
    await expect(countAfterCursor()).rejects.toMatchObject({ code: 'RANGE_UNAVAILABLE' });
  });

  it('fails with STREAM_ABORTED after a close with an error', async () => {
    const stream = (await createFixture()).remote.stream('s');
    await stream.append([{}]);
    await stream.close({ error: 'failed' });
    await expect(lastValueFrom(processRemote(stream, COUNT))).rejects.toMatchObject({
      code: 'STREAM_ABORTED',
    });
  });
});
