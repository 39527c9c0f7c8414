import { readFileSync } from 'node:fs';
import { filter, firstValueFrom } from 'rxjs';
import { compose, composeStream, csv, facet, iterate, json, memoryCache, memoryStore, ndjson } from 'rx-tide';
import { defineComponent, processStream, remoteStore, TideError } from 'rx-tide';
import { streamHandler } from 'rx-tide/server';
import { serveEngine, workerEngine } from 'rx-tide/worker';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { getDatasetPath } from '../support/directories.ts';
import { listen } from '../support/server.ts';
import { all, connectEngine, last, createSalesCsv } from './support.ts';

const sales = new File([createSalesCsv(30_000)], 'sales.csv');
const count = { n: { op: 'count' } } as const;
const byRegion = {
  groupBy: ['region'],
  aggregate: { ...count, p50: { op: 'median', field: 'price' } },
} as const;
const readDatasetFile = (name: string) => new File([readFileSync(getDatasetPath(name))], name);

describe('a worker emits the chunks of the main thread', () => {
  it.each([
    ['groups', byRegion],
    ['sorted groups', { ...byRegion, sort: [{ field: 'region', desc: true }], limit: 7 }],
    ['a count alone', { aggregate: count }],
    ['more groups than one message holds', { groupBy: ['id'], aggregate: count }],
    ['whole rows', { where: 'qty == 3' }],
    ['some columns, to a limit', { where: 'qty == 3', return: { columns: ['id'] }, limit: 1500 }],
    [
      'two passes',
      {
        attributes: { z: { op: 'zscore', field: 'price' } },
        where: 'qty > 1',
        aggregate: { top: { op: 'max', field: 'z' } },
      },
    ],
  ])('for %s, from the file and from cached columns', async (_, request: any) => {
    const { engine } = connectEngine();
    const expected = await all(csv(sales).pipe(processStream(request, { every: 0 })));
    expect(expected.length).toBeGreaterThan(1);
    expect(await all(engine.processStream(sales, request, { every: 0 }))).toEqual(expected);
    expect(await all(engine.processStream(sales, request, { every: 0 }))).toEqual(expected);
  });

  it.each([
    ['more groups than one message holds', { groupBy: ['id'], aggregate: count }],
    [
      'groups that leave a top N',
      { groupBy: ['id'], aggregate: count, sort: [{ field: 'id', desc: true }], limit: 2500 },
    ],
  ])('as deltas, for %s', async (_, request: any) => {
    const options = { every: 0, emit: 'deltas' } as const;
    const expected = await all(csv(sales).pipe(processStream(request, options)));
    expect(expected.some(({ upserts }) => upserts.length > 2000)).toBe(true);
    expect(await all(connectEngine().engine.processStream(sales, request, options))).toEqual(expected);
  });

  it('for compose, composeStream and facet', async () => {
    const { engine } = connectEngine();
    const composition = { requests: [byRegion, { groupBy: ['qty'], aggregate: count }] } as const;
    expect(await all(engine.compose(sales, composition))).toEqual(
      await all(compose(csv(sales), composition)),
    );
    expect(await all(engine.composeStream(sales, composition, { every: 0 }))).toEqual(
      await all(composeStream(csv(sales), composition, { every: 0 })),
    );
    const spec = { fields: ['region', 'price'] };
    expect(await all(engine.facet(sales, spec))).toEqual(await all(facet(csv(sales), spec)));
  });

  it('for JSON and NDJSON, detected by name or by format, and with reader options', async () => {
    const { engine } = connectEngine();
    const cars = readDatasetFile('cars.json');
    const request = { groupBy: ['Origin'], aggregate: { hp: { op: 'mean', field: 'Horsepower' } } } as const;
    const lines = new Blob([
      JSON.parse(await cars.text())
        .map((car) => `${JSON.stringify(car)}\n`)
        .join(''),
    ]);
    for (const eachRequest of [request, { groupBy: ['Year', 'Colour'] }]) {
      const options = { every: Infinity };
      expect(await last(engine.processStream(cars, eachRequest, options))).toEqual(
        await last(json(cars).pipe(processStream(eachRequest, options))),
      );
      expect(
        await last(engine.processStream(lines, eachRequest, { ...options, read: { format: 'ndjson' } })),
      ).toEqual(await last(ndjson(lines).pipe(processStream(eachRequest, options))));
    }
    const zips = new Blob(['zip\n10\n9\n']);
    expect((await last(engine.processStream(zips, { groupBy: ['zip'] }))).rows).toEqual([
      { zip: 9 },
      { zip: 10 },
    ]);
    const asText = await last(engine.processStream(zips, { groupBy: ['zip'] }, { read: { types: 'text' } }));
    expect(asText.rows).toEqual([{ zip: '10' }, { zip: '9' }]);
  });

  it('with the components passed to serveEngine', async () => {
    const product = defineComponent({
      name: 'product',
      version: 1,
      mergeability: 'mergeable',
      init: () => 1,
      add: (state, value) => state * Number(value),
      merge: (left, right) => left * right,
      result: (state) => state,
    });
    const { engine } = connectEngine({ components: [product] });
    const request: any = { aggregate: { all: { op: 'product', field: 'x' } } };
    expect((await last(engine.processStream(new Blob(['x\n2\n3\n7\n']), request))).rows).toEqual([
      { all: 42 },
    ]);
  });
});

describe('the messages', () => {
  it('have only the rows that changed, and the other rows keep their identity', async () => {
    const { engine, receivedMessages } = connectEngine();
    const chunks = await all(
      engine.processStream(sales, { groupBy: ['region'], aggregate: count }, { every: 0 }),
    );
    expect(chunks.at(-1).rows).toHaveLength(30);
    expect(chunks.at(-1).rows[0]).toBe(chunks[0].rows[0]);
    // The regions come one after another, so each page changes at most one that it did not begin.
    const rows = receivedMessages
      .flatMap((message) => (message.patch ?? message).edits ?? [])
      .filter((edit) => !Array.isArray(edit));
    expect(rows.length).toBeGreaterThanOrEqual(30);
    expect(rows.length).toBeLessThanOrEqual(30 + chunks.length);
  });

  it('pause for a slow consumer, and lose nothing', async () => {
    const { engine, receivedMessages } = connectEngine();
    const file = new Blob([createSalesCsv(150_000)]);
    const chunks = () => receivedMessages.filter(({ type }) => type === 'patch').length;
    let rows = 0;
    for await (const chunk of iterate(
      engine.processStream(file, { return: { columns: ['id'] } }, { every: 0 }),
    )) {
      if (rows === 0) {
        await last(engine.processStream(file, { aggregate: count }, { every: Infinity }));
        expect(chunks()).toBeLessThan(16);
      }
      rows += chunk.rows.length;
    }
    expect(rows).toBe(150_000);
    expect(chunks()).toBeGreaterThan(30);
  });
});

describe('unsubscribing', () => {
  it('cancels the scan, down to its download', async () => {
    const cancel = vi.fn();
    const body = () =>
      new ReadableStream({ start: (to) => to.enqueue(Buffer.from(createSalesCsv(9000))), cancel });
    const url = new URL(await listen(() => new Response(body())));
    const chunk = await firstValueFrom(connectEngine().engine.processStream(url, byRegion));
    expect(chunk.stop).toBeUndefined();
    await vi.waitFor(() => expect(cancel).toHaveBeenCalled(), 10_000);
  });
});

describe('a remote stream', () => {
  it('is followed with fresh headers, and checkpointed in a cache of the page', async () => {
    const store = memoryStore();
    const stream = store.namespace('shop').stream('sales');
    await stream.append([{ qty: 1 }, { qty: 2 }]);
    const tokens = new Set();
    const authorize = ({ request }) => !!tokens.add(request.headers.get('authorization'));
    let headerCallCount = 0;
    const remote = remoteStore(await listen(streamHandler(store, { authorize })), {
      headers: () => ({ authorization: `token ${++headerCallCount}` }),
    });
    const { engine } = connectEngine();
    const checkpoint = memoryCache();
    const set = vi.spyOn(checkpoint, 'set');
    const request = { aggregate: { qty: { op: 'sum', field: 'qty' } } } as const;
    const run = engine.processStream(remote.namespace('shop').stream('sales'), request, { checkpoint });
    expect((await firstValueFrom(run.pipe(filter(({ lastOffset }) => lastOffset === 1)))).rows).toEqual([
      { qty: 3 },
    ]);
    expect(set).toHaveBeenCalled();

    // Only the checkpoint knows of these two now.
    await stream.truncate(2);
    await stream.append([{ qty: 4 }]);
    await stream.close();
    expect(await last(run)).toMatchObject({ rows: [{ qty: 7 }], stop: 'Done' });
    expect(tokens.size).toBeGreaterThan(2);
  });
});

describe('errors', () => {
  it('keep their class, code and location, from cached columns too, and the engine continues', async () => {
    const { engine } = connectEngine();
    const file = new File(['name,price\n"two\nlines",1\n\nb,2\nc,oops\n'], 'shop.csv');
    const request = { aggregate: { sum: { op: 'sum', field: 'price' } } } as const;
    const failure = () => last(engine.processStream(file, request)).catch((error) => error);
    const first = await failure();
    expect(first).toBeInstanceOf(TideError);
    expect(first).toMatchObject({
      code: 'INVALID_VALUE',
      message: expect.stringContaining('shop.csv line 6'),
    });
    expect((await last(engine.processStream(file, { ...request, onInvalid: 'skip' }))).rows).toEqual([
      { sum: 3 },
    ]);
    expect((await failure()).toJSON()).toEqual(first.toJSON());
  });

  it('name a bad request, input or option', async () => {
    const { engine } = connectEngine();
    await expect(last(engine.processStream(sales, { where: 'qty >' }))).rejects.toMatchObject({
      code: 'INVALID_REQUEST',
    });
    await expect(last(engine.processStream(sales, {}, { read: { format: 'xml' as any } }))).rejects.toThrow(
      /format must be one of/,
    );
    await expect(last(engine.processStream(sales, { where: (() => true) as any }))).rejects.toThrow(
      /request.where is of type function/,
    );
    expect(() => engine.processStream('sales.csv' as any, {})).toThrow(/input must be a File/);
    expect(() => engine.processStream(memoryStore().stream('s'), {})).toThrow(
      /not a stream of a local store/,
    );
    expect(() => engine.compose(sales, { requests: [] }, { every: 1 } as any)).toThrow(
      /unknown option "every"/,
    );
    expect(() => serveEngine()).toThrow(/port must be a MessagePort/);
  });

  it('end a run whose options cannot be cloned, while a request may be a proxy', async () => {
    const { engine } = connectEngine();
    const read: any = { decimal: () => ',' };
    await expect(last(engine.processStream(sales, {}, { read }))).rejects.toThrow(/could not be cloned/);
    expect((await last(engine.processStream(sales, new Proxy({ aggregate: count }, {})))).rows).toEqual([
      { n: 30_000 },
    ]);
  });

  it('report a worker that does not call serveEngine', async () => {
    const { port1 } = new MessageChannel();
    onTestFinished(() => port1.close());
    await expect(last(workerEngine(port1, { timeout: 1000 }).processStream(sales, {}))).rejects.toMatchObject(
      {
        code: 'WORKER_FAILED',
        message: expect.stringContaining('must call serveEngine()'),
      },
    );
  });
});
