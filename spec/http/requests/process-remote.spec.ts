import { lastValueFrom, toArray } from 'rxjs';
import { memoryCache, memoryStore, processBuffered, processRemote, remoteStore } from 'rx-tide';
import { streamHandler } from 'rx-tide/server';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { listen, startFaultyProxy } from '../../support/server.ts';

const count = { n: { op: 'count' } } as const;
const byKey = { groupBy: ['key'], aggregate: { ...count, sum: { op: 'sum', field: 'x' } } } as const;
const createHits = (length: number, from = 0) =>
  Array.from({ length }, (_, index) => ({ key: `k${(from + index) % 3}`, x: from + index }));
const waitUntil = (check: () => unknown) => vi.waitFor(check, { timeout: 20_000, interval: 10 });

async function startServer(options: any = {}) {
  const read = { records: 0 };
  const store = memoryStore({
    interceptors: [{ onPage: ({ records }) => (read.records += records.length) }],
  });
  const start = () =>
    streamHandler(store, { authorize: () => true, ...options, requests: { every: 0, ...options.requests } });
  let handler = start();
  const url = await listen((request) => handler(request));
  onTestFinished(() => handler.drain());
  const restart = () => {
    const old = handler;
    handler = start();
    old.drain();
  };
  return {
    store,
    local: store.stream<any>('hits'),
    remote: remoteStore(url).stream<any>('hits'),
    url,
    read,
    restart,
  };
}

function observe(source) {
  const observed = {
    chunks: [] as any[],
    error: undefined as any,
    get rows() {
      return this.chunks.at(-1)?.rows;
    },
  };
  const subscription = source.subscribe({
    next: (chunk) => observed.chunks.push(chunk),
    error: (error) => (observed.error = error),
  });
  onTestFinished(() => subscription.unsubscribe());
  return Object.assign(observed, { stop: () => subscription.unsubscribe() });
}

describe('processRemote', () => {
  it.each([
    ['groups', byKey],
    [
      'a median and an overlay',
      {
        groupBy: ['key'],
        aggregate: { p50: { op: 'median', field: 'x' } },
        overlays: { share: { op: 'shareOfTotal', field: 'p50' } },
      },
    ],
    [
      'two passes',
      { attributes: { z: { op: 'zscore', field: 'x' } }, aggregate: { top: { op: 'max', field: 'z' } } },
    ],
    ['rows', { where: 'x % 500 == 0' }],
    ['sorted rows', { sort: [{ field: 'x', desc: true }], limit: 3, return: { columns: ['x'] } }],
  ])('ends with the buffered result, for %s', async (_, request: any) => {
    const { local, remote } = await startServer();
    await local.append(createHits(2500));
    await local.close();
    const chunks = await lastValueFrom(processRemote(remote, request).pipe(toArray()));
    const { rows, ...rest } = await processBuffered(local.values(), request);
    expect(chunks.at(-1)).toMatchObject(rest);
    expect(chunks[0].kind === 'append' ? chunks.flatMap((chunk) => chunk.rows) : chunks.at(-1)!.rows).toEqual(
      rows,
    );
    expect(chunks.map(({ sequence }) => sequence)).toEqual([...chunks.keys()]);
    expect(chunks.filter((chunk) => 'state' in chunk)).toEqual([]);
  });

  it('waits for the first write, follows the tail, and keeps unchanged rows', async () => {
    const { local, remote } = await startServer();
    const observed = observe(processRemote(remote, byKey));
    await waitUntil(() => expect(observed.rows).toEqual([]));
    await local.append(createHits(3));
    await waitUntil(() => expect(observed.rows).toHaveLength(3));
    const before = observed.rows;
    await local.append([{ key: 'k1', x: 10 }]);
    await waitUntil(() => expect(observed.rows[1]).toEqual({ key: 'k1', n: 2, sum: 11 }));
    expect(observed.rows[0]).toBe(before[0]);
    expect(observed.rows[2]).toBe(before[2]);
  });

  it('rejects a local stream, a bad request and a bad start', async () => {
    const { local, remote } = await startServer();
    expect(() => processRemote(local, byKey)).toThrow(/must be of a remoteStore/);
    expect(() => processRemote(remote, byKey, { after: 1, from: 'now' })).toThrow(/only one of/);
    await expect(lastValueFrom(processRemote(remote, { groupby: [] } as any))).rejects.toMatchObject({
      code: 'INVALID_REQUEST',
      details: { nearest: 'groupBy' },
    });
  });
});

describe('shared scans', () => {
  it('read the stream once for all subscribers, early and late, each with its own order of columns', async () => {
    const { local, remote, read } = await startServer();
    await local.append(createHits(3000));
    const subscribers = Array.from({ length: 20 }, () => observe(processRemote(remote, byKey)));
    await waitUntil(() => subscribers.forEach(({ rows }) => expect(rows?.[0].n).toBe(1000)));
    const late = observe(
      processRemote(remote, { ...byKey, aggregate: { sum: byKey.aggregate.sum, ...count }, limit: 0 }),
    );
    await waitUntil(() => expect(late.rows).toEqual(subscribers[0].rows));
    await local.append(createHits(3));
    await waitUntil(() => [...subscribers, late].forEach(({ rows }) => expect(rows[0].n).toBe(1001)));
    expect(read.records).toBe(3003);
    expect(late.chunks.map(({ rows }) => Object.keys(rows[0]).join())).toEqual(['key,sum,n', 'key,sum,n']);
  });

  it('are separate for each namespace and start', async () => {
    const { store, local, remote, url } = await startServer();
    await local.append(createHits(5));
    await store.namespace('other').stream('hits').append(createHits(2));
    const request = { aggregate: count };
    const subscribers = [
      processRemote(remote, request),
      processRemote(remote, request, { after: 1 }),
      processRemote(remoteStore(url).namespace('other').stream('hits'), request),
    ].map(observe);
    await waitUntil(() => expect(subscribers.map(({ rows }) => rows?.[0].n)).toEqual([5, 3, 2]));
  });

  it('reject a client that may not read the stream', async () => {
    const { local, remote, url } = await startServer({
      authorize: ({ request }) => request.headers.has('x-member'),
    });
    await local.append(createHits(3));
    const member = observe(
      processRemote(remoteStore(url, { headers: { 'x-member': '1' } }).stream('hits'), byKey),
    );
    await waitUntil(() => expect(member.rows).toHaveLength(3));
    const unauthorized = observe(processRemote(remote, byKey));
    await waitUntil(() => expect(unauthorized.error?.code).toBe('FORBIDDEN'));
    expect(unauthorized.chunks).toEqual([]);
  });

  it("apply the server's limits", async () => {
    const { local, remote } = await startServer({ requests: { limits: { groups: 2 } } });
    await local.append(createHits(3));
    await expect(lastValueFrom(processRemote(remote, byKey))).rejects.toMatchObject({
      code: 'TOO_MANY_GROUPS',
    });
    expect(() =>
      streamHandler(memoryStore(), { authorize: () => true, requests: { limits: { group: 1 } as any } }),
    ).toThrow(/unknown option "group"/);
  });

  it('are limited by maxScans, and an idle one is evicted', async () => {
    const { local, remote, url } = await startServer({ requests: { maxScans: 1 } });
    await local.append(createHits(3));
    const first = observe(processRemote(remote, byKey));
    await waitUntil(() => expect(first.rows).toHaveLength(3));
    const other = remoteStore(url, { headers: { 'x-subscriber': '2' } });
    const states = observe(other.connection);
    const second = observe(processRemote(other.stream('hits'), { aggregate: count }));
    await waitUntil(() => expect(states.chunks).toContain('reconnecting'));
    expect(second.chunks).toEqual([]);
    first.stop();
    await waitUntil(() => expect(second.rows).toEqual([{ n: 3 }]));
  });

  it('send a stalled client the latest complete chunk, and queue no others for it', async () => {
    const store = memoryStore();
    const handler = streamHandler(store, { authorize: () => true, requests: { every: 0 } });
    onTestFinished(() => handler.drain());
    const stream = store.stream('hits');
    await stream.append(createHits(2000));
    const body = JSON.stringify([
      { stream: 'hits', process: { request: { groupBy: ['x'], aggregate: count } } },
    ]);
    const headers = { 'content-type': 'application/json' };
    const open = () => handler(new Request('http://localhost/v1/follow', { method: 'POST', headers, body }));
    const response = await open();
    const activeResponse = (await open()).text();
    for (let round = 0; round < 50; round++) await stream.append(createHits(2000));
    await stream.close();
    await activeResponse;
    const events = (await response.text())
      .split('\n\n')
      .filter((event) => /^event: 0 (chunk|patch)/.test(event));
    expect(events.length).toBeLessThan(5);
    expect(events.at(-1)).toContain('"stop":"Done"');
    expect(events.at(-1)).toContain('{"x":1999,"n":51}');
  });
});

describe('the connection', () => {
  it('is one for all requests, and a request that fails does so alone', async () => {
    const { local, url } = await startServer();
    await local.append(createHits(30));
    const calls: string[] = [];
    const counted = (input, init) => (calls.push(new URL(input).pathname), fetch(input, init));
    const remote = remoteStore(url, { fetch: counted }).stream('hits');
    const above = [...Array(20).keys()];
    const subscribers = above.map((x) =>
      observe(processRemote(remote, { where: `x >= ${x}`, aggregate: count })),
    );
    const bad = observe(processRemote(remote, { where: 'x >' }));
    const huge = observe(processRemote(remote, { where: `key == "${'k'.repeat(70_000)}"` }));
    await waitUntil(() =>
      expect(subscribers.map(({ rows }) => rows?.[0].n)).toEqual(above.map((x) => 30 - x)),
    );
    expect([bad.error.code, huge.error.code]).toEqual(['INVALID_REQUEST', 'BODY_TOO_LARGE']);
    expect(calls).toEqual(['/v1/follow']);
  });

  it('is joined by another when large requests would not fit in one call', async () => {
    const { local, remote } = await startServer();
    await local.append(createHits(30));
    const filters = [{ op: 'include', field: 'key', values: ['k0', 'é'.repeat(30_000)] }] as const;
    const subscribers = [...Array(20)].map(() =>
      observe(processRemote(remote, { filters, aggregate: count })),
    );
    await waitUntil(() =>
      expect(subscribers.every(({ rows, error }) => error ?? rows?.[0].n === 10)).toBe(true),
    );
    expect(subscribers.filter(({ error }) => error).map(({ error }) => error.code)).toEqual([]);
  });
});

describe('through lost connections', () => {
  it('rows come exactly once, and a limit counts across them', async () => {
    const { local, url } = await startServer();
    const link = await startFaultyProxy(url);
    await local.append(createHits(2));
    const observed = observe(
      processRemote(remoteStore(link.url).stream('hits'), { limit: 7, return: { columns: ['x'] } }),
    );
    const xs = () => observed.chunks.flatMap(({ rows }) => rows.map(({ x }) => x));
    for (const from of [2, 4, 6]) {
      await waitUntil(() => expect(xs()).toHaveLength(from));
      link.resetConnections();
      await local.append(createHits(2, from));
    }
    await waitUntil(() => expect(observed.chunks.at(-1).stop).toBe('MaxRecords'));
    expect(xs()).toEqual([0, 1, 2, 3, 4, 5, 6]);
  });

  it("from: 'now' keeps its first offset", async () => {
    const { local, remote, restart } = await startServer();
    await local.append(createHits(10));
    const observed = observe(processRemote(remote, { aggregate: count }, { from: 'now' }));
    await waitUntil(() => expect(observed.rows).toEqual([{ n: 0 }]));
    restart();
    await local.append(createHits(2));
    await waitUntil(() => expect(observed.rows).toEqual([{ n: 2 }]));
  });

  it('results never regress while a restarted server reads again', async () => {
    const { local, remote, restart } = await startServer();
    await local.append(createHits(6000));
    const observed = observe(processRemote(remote, byKey));
    await waitUntil(() => expect(observed.rows?.[0].n).toBe(2000));
    const before = observed.rows;
    restart();
    await local.append(createHits(1));
    await waitUntil(() => expect(observed.rows[0].n).toBe(2001));
    const totals = observed.chunks.map(({ components }) => components.run.total);
    expect(totals).toEqual(totals.toSorted((left, right) => left - right));
    expect(observed.rows[1]).toBe(before[1]);
  });

  it('deltas applied by key give the snapshot, and delete only the groups that are gone', async () => {
    const { local, url } = await startServer();
    const link = await startFaultyProxy(url);
    const request = { ...byKey, sort: [{ field: 'sum', desc: true }], limit: 2 } as const;
    await local.append([
      { key: 'a', x: 3 },
      { key: 'b', x: 2 },
      { key: 'c', x: 1 },
    ]);
    const observed = observe(
      processRemote(remoteStore(link.url).stream('hits'), request, { emit: 'deltas' }),
    );
    const getLastDelta = () => observed.chunks.at(-1);
    await waitUntil(() => expect(getLastDelta()?.upserts).toHaveLength(2));
    await local.append([{ key: 'c', x: 9 }]);
    await waitUntil(() =>
      expect(getLastDelta()).toMatchObject({
        kind: 'delta',
        upserts: [{ key: 'c', sum: 10 }],
        deletes: [{ key: 'b', sum: 2 }],
      }),
    );
    link.resetConnections();
    await local.append([
      { key: 'b', x: 5 },
      { key: 'c', x: 1 },
    ]);
    await waitUntil(() =>
      expect(getLastDelta()).toMatchObject({
        upserts: [
          { key: 'c', sum: 11 },
          { key: 'b', sum: 7 },
        ],
        deletes: [{ key: 'a', sum: 3 }],
      }),
    );
  });

  it('a server with a persistent checkpoint reads only what is new', async () => {
    const { local, remote, restart, read } = await startServer({ requests: { checkpoint: memoryCache() } });
    await local.append(createHits(900));
    const observed = observe(processRemote(remote, { aggregate: count }));
    await waitUntil(() => expect(observed.rows).toEqual([{ n: 900 }]));
    restart();
    await local.append(createHits(5));
    await waitUntil(() => expect(observed.rows).toEqual([{ n: 905 }]));
    expect(read.records).toBe(905);
  });

  it('a stream that was recreated is an error, and a new subscriber sees only the new one', async () => {
    const { local, remote, restart } = await startServer({ requests: { checkpoint: memoryCache() } });
    await local.append(createHits(9));
    const observed = observe(processRemote(remote, { aggregate: count }));
    await waitUntil(() => expect(observed.rows).toEqual([{ n: 9 }]));
    restart();
    await local.delete();
    await local.append(createHits(20));
    await waitUntil(() => expect(observed.error?.code).toBe('RANGE_UNAVAILABLE'));
    const fresh = observe(processRemote(remote, { aggregate: count }));
    await waitUntil(() => expect(fresh.rows).toEqual([{ n: 20 }]));
  });
});
