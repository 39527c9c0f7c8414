import { createTable, csv, fromRows } from 'rx-tide';
import { BehaviorSubject, NEVER, of, Subject, throwError } from 'rxjs';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { record, recordQuery } from '../tables/support.ts';
import { connectEngine, createSalesCsv, last } from './support.ts';

const count = { aggregate: { n: { op: 'count' } } } as const;
const waitUntil = (check) => vi.waitFor(check, { timeout: 20_000, interval: 5 });
const closeAfterTest = (table) => (onTestFinished(() => table.close()), table);

describe('a table in a worker', () => {
  it('joins a feed to a file, and emits what it would on the main thread', async () => {
    const { engine } = connectEngine();
    const text = 'id,region\n1,north\n2,south\n';
    const feed = new Subject<any>();
    const toChange = (event) => (event.isCancelled ? { delete: event.id } : { patch: event });
    const views = {
      byRegion: { groupBy: ['customer.region'], ...count },
      largest: { sort: [{ field: 'x', desc: true }], limit: 2 },
    };
    const filters = new BehaviorSubject<any>({
      byRegion: [{ op: 'include', field: 'customer.region', values: ['north'] }],
    });
    const [actual, expected] = [
      [
        engine.createTable(feed, { key: 'id', toChange }),
        engine.createTable(new Blob([text]), { key: 'id' }),
      ],
      [createTable(feed, { key: 'id', toChange }), createTable(csv(text), { key: 'id' })],
    ].map(([orders, customers]) =>
      record(
        closeAfterTest(orders)
          .joinTable(closeAfterTest(customers), { on: 'customerId', as: 'customer' })
          .observeCrossfilter(views, filters, { every: 0 }),
      ),
    );
    const getRows = ({ last: { views: chunks } }) => [chunks.byRegion.rows, chunks.largest.rows];
    const event = { id: 0, customerId: 1, x: 0 };
    for (let id = 0; id < 9; id++) feed.next(Object.assign(event, { id, customerId: 1 + (id % 2), x: id }));
    feed.next({ id: 8, isCancelled: true });
    await waitUntil(() => expect(getRows(actual)).toEqual(getRows(expected)));
    expect(actual.last.views.largest.rows.map(({ id }) => id)).toEqual([6, 4]);

    const { byRegion } = actual.last.views;
    filters.next({ byRegion: [] });
    await waitUntil(() => expect(actual.last.views.largest.rows.map(({ id }) => id)).toEqual([7, 6]));
    expect(actual.last.views.byRegion).toBe(byRegion);
  });

  describe.each(['worker', 'main'])(
    'a cross-filter view of changing requests, on the %s thread',
    (thread) => {
      const rows = Array.from({ length: 10 }, (_, id) => ({ id, at: `2026-03-01T${10 + id}:00:00Z` }));
      const createPage = (offset) => ({ sort: ['id'], offset, limit: 2, return: { columns: ['id'] } });
      const getIds = (pageRows) => pageRows.map(({ id }) => id);
      function observePages(filter, options) {
        const [pages, source] = [new Subject<any>(), fromRows(rows)];
        const table = thread === 'main' ? createTable(source) : connectEngine().engine.createTable(source);
        const filters = new BehaviorSubject({ search: [filter] });
        const results = record(
          closeAfterTest(table).observeCrossfilter({ count, page: pages }, filters, options),
        );
        return { pages, results };
      }

      it('answers each request under the filters, and keeps the other views', async () => {
        const { pages, results } = observePages({ op: 'range', field: 'id', min: 3 }, { every: 0 });
        pages.next(createPage(0));
        await waitUntil(() => expect(results.last.views.page.stop).toBe('Done'));
        const { views } = results.last;
        expect([views.count.rows, getIds(views.page.rows)]).toEqual([[{ n: 7 }], [3, 4]]);
        pages.next(createPage(2));
        await waitUntil(() => expect(results.last.views.page.request).toEqual(createPage(2)));
        expect(getIds(results.last.views.page.rows)).toEqual([5, 6]);
        expect(results.last.views.page.sequence).toBe(views.page.sequence + 1);
        expect(results.last.views.count).toBe(views.count);
      });

      it('deletes the rows of the previous request in its first delta', async () => {
        const { pages, results } = observePages(
          { op: 'range', field: 'id', min: 3 },
          { every: 0, emit: 'deltas' },
        );
        pages.next(createPage(0));
        await waitUntil(() => expect(results.last.views.page.stop).toBe('Done'));
        pages.next(createPage(2));
        await waitUntil(() => expect(getIds(results.last.views.page.upserts)).toEqual([5, 6]));
        expect(getIds(results.last.views.page.deletes)).toEqual([3, 4]);
      });

      it('evaluates the filters in the timeZone of the new request', async () => {
        const { pages, results } = observePages(
          { op: 'range', field: 'at', min: '2026-03-02' },
          { every: 0 },
        );
        pages.next(createPage(0));
        await waitUntil(() =>
          expect(results.last.views.count).toMatchObject({ rows: [{ n: 0 }], stop: 'Done' }),
        );
        pages.next({ ...createPage(0), timeZone: 'Asia/Tokyo' });
        await waitUntil(() => expect(getIds(results.last.views.page.rows)).toEqual([5, 6]));
        expect(results.last.views.count.rows).toEqual([{ n: 5 }]);
      });
    },
  );

  it('sends changes in bounded batches, and receives only deltas', async () => {
    const { engine, receivedMessages } = connectEngine();
    const rows = Array.from({ length: 30_000 }, (_, id) => ({ id: id % 20_000, key: id % 3 }));
    const table = closeAfterTest(engine.createTable(fromRows(rows), { key: 'id' }));
    expect(await last(table.observeQuery(count))).toMatchObject({
      rows: [{ n: 20_000 }],
      stop: 'Done',
      lastOffset: 29_999,
    });
    const requestCount = receivedMessages.filter(({ type }) => type === 'inputRequest').length;
    expect(requestCount).toBeGreaterThan(30_000 / 5000);
    expect(JSON.stringify(receivedMessages).length).toBeLessThan(50_000);
  });

  it('answers only the latest of the requests that arrive while it is busy', async () => {
    const table = closeAfterTest(connectEngine().engine.createTable(new Blob([createSalesCsv(100)])));
    await last(table.observeQuery(count));
    const requests = new Subject<any>();
    const query = recordQuery(table, requests, { emit: 'deltas' });
    for (let id = 0; id < 50; id++) requests.next({ ...count, where: `id < ${id}` });
    requests.complete();
    await waitUntil(() => expect(query.isComplete).toBe(true));
    expect(query.values).toMatchObject([{ upserts: [{ n: 49 }], request: { where: 'id < 49' } }]);
  });

  it('reports invalid changes, source errors and aborts, and closes', async () => {
    const { engine } = connectEngine();
    const getError = (table) => last(closeAfterTest(table).observeQuery(count)).catch((error) => error);
    expect(await getError(engine.createTable(of({ id: 1 }, {} as any), { key: 'id' }))).toMatchObject({
      code: 'MISSING_KEY',
      details: { offset: 1 },
    });
    expect((await getError(engine.createTable(throwError(() => new Error('offline'))))).message).toBe(
      'offline',
    );
    expect(await getError(engine.createTable(NEVER, { signal: AbortSignal.abort('aborted') }))).toBe(
      'aborted',
    );
    expect(() => engine.createTable(new Blob([]), { toChange: () => undefined })).toThrow(
      'toChange must be omitted',
    );
    expect(() =>
      createTable(NEVER, { key: 'id' }).joinTable(engine.createTable(NEVER, { key: 'id' }), {
        on: 'id',
        as: 'other',
      }),
    ).toThrow('same thread');

    const feed = new Subject();
    const table = engine.createTable(feed);
    const query = recordQuery(table, count);
    await waitUntil(() => expect(query.last?.rows).toEqual([{ n: 0 }]));
    table.close();
    expect([feed.observed, query.isComplete, (await getError(table)).code]).toEqual([
      false,
      true,
      'TABLE_CLOSED',
    ]);
  });
});

describe('a table in a worker that fails', () => {
  async function sendInvalidRow(row) {
    const feed = new Subject<any>();
    const log = recordQuery(closeAfterTest(connectEngine().engine.createTable(feed, { key: 'id' })), count);
    await waitUntil(() => expect(log.values).toHaveLength(1));
    feed.next({ id: 1 });
    feed.next(row);
    await waitUntil(() => expect([log.error !== undefined, feed.observed]).toEqual([true, false]));
    expect(log.values.at(-1).rows).toEqual([{ n: 1 }]);
    return log.error;
  }

  it('unsubscribes from its source on the main thread', async () => {
    expect(await sendInvalidRow({ amount: 5 })).toMatchObject({
      code: 'MISSING_KEY',
      details: { offset: 1 },
    });
  });

  it.each([Temporal.PlainDate.from('2026-01-01'), () => 0])(
    'names the offset of a cell that cannot be cloned: %s',
    async (cell) => {
      expect(await sendInvalidRow({ id: 2, cell })).toMatchObject({
        code: 'INVALID_CHANGE',
        details: { offset: 1 },
      });
    },
  );
});
