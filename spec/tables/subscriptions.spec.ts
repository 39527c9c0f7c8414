import { createTable } from 'rx-tide';
import { BehaviorSubject, catchError, firstValueFrom, NEVER, of, VirtualTimeScheduler } from 'rxjs';
import { describe, expect, it } from 'vitest';
import { createFedTable, record, recordQuery } from './support.ts';

const count = { aggregate: { n: { op: 'count' } } } as const;
const sum = { aggregate: { sum: { op: 'sum', field: 'amount' } } } as const;

describe('a shared query', () => {
  it('counts the rows that arrived while its first subscriber had switched to another request', () => {
    const { table, send } = createFedTable();
    const requests = new BehaviorSubject<any>(count);
    const results: unknown[] = [];
    table.observeQuery(requests, { every: 0 }).subscribe(({ rows }) => {
      if (results.push(rows) > 1) return;
      requests.next({ limit: 1 });
      send({ upsert: { id: 1 } });
      requests.next(count);
    });
    send({ upsert: { id: 2 } });
    expect(results).toEqual([[{ n: 0 }], [], [{ id: 1 }], [{ n: 1 }], [{ n: 2 }]]);
  });

  it('starts a later subscriber from the current rows while its chunks are throttled', async () => {
    const { table, send } = createFedTable();
    const first = recordQuery(table, count, { every: 60_000 });
    send({ upsert: { id: 1 } });
    const { rows } = await firstValueFrom<any>(table.observeQuery(count, { every: 60_000 }));
    expect([rows, first.last.rows]).toEqual([[{ n: 1 }], [{ n: 1 }]]);
  });
});

describe('an issue', () => {
  const listIssues = ({ issues }) =>
    issues.map(({ code, field, count: rowCount }) => [code, field, rowCount]);

  it('emits a chunk when it appears or disappears, although no result row changes', () => {
    const { table, send } = createFedTable();
    const log = recordQuery(table, sum);
    for (const upsert of [{ id: 1 }, { id: 2 }, { id: 3, amount: 0 }]) send({ upsert });
    expect(log.values.map(listIssues)).toEqual([[], [['UNKNOWN_COLUMN', 'amount', 1]], []]);
  });

  it('names an unknown field of a cross-filter entry in the views that it filters', () => {
    const { table, send } = createFedTable();
    const filters = new BehaviorSubject<any>({});
    const log = record(table.observeCrossfilter({ own: count, other: count }, filters, { every: 0 }));
    const setBrush = (field, max) => filters.next({ own: [{ op: 'range', field, max }] });
    send([{ upsert: { id: 1, amount: 5 } }, { upsert: { id: 2, amount: 7 } }]);
    for (const max of [6, 8]) {
      setBrush('amuont', max);
      expect(listIssues(log.last.views.other)).toEqual([['UNKNOWN_COLUMN', 'amuont', 2]]);
      expect(log.last.views.other.issues[0].message).toContain('"amount"');
      expect(log.last.views.own.issues).toEqual([]);
    }
    setBrush('amount', 6);
    expect(log.last.views.other).toMatchObject({ rows: [{ n: 1 }], issues: [] });
  });
});

it('emits each delta of a cross-filter view once', () => {
  const { table, send } = createFedTable({});
  const views = { large: { where: 'amount > 5' }, count };
  const log = record(table.observeCrossfilter(views, new BehaviorSubject({}), { every: 0, emit: 'deltas' }));
  for (const amount of [9, 1, 2]) send({ upsert: { amount } });
  expect(log.values.map((result) => result.views.large.upserts)).toEqual([[], [{ amount: 9 }], [], []]);
});

it('applies filters that a subscriber has made by modifying the emitted ones', () => {
  const { table, send } = createFedTable();
  const filters = new BehaviorSubject<any>({ search: [{ op: 'range', field: 'id', min: 1 }] });
  const log = record(table.observeCrossfilter({ count }, filters, { every: 0 }));
  send([1, 2, 3].map((id) => ({ upsert: { id } })));
  log.last.filters.search[0].min = 3;
  filters.next(log.last.filters);
  expect(log.last.views.count.rows).toEqual([{ n: 1 }]);
});

it('counts each row once in a query that replaces a cross-filter that failed during a large change', () => {
  const { table, send } = createFedTable();
  const observeCount = (filters) => table.observeCrossfilter({ count }, of(filters), { every: 0 });
  const log = record(
    observeCount({ search: [{ op: 'range', field: 'x', min: 1 }] }).pipe(catchError(() => observeCount({}))),
  );
  send(Array.from({ length: 10_000 }, (_, id) => ({ upsert: { id, x: id === 5 ? 'five' : id } })));
  expect(log.values.map(({ views }) => views.count.rows[0].n)).toEqual([0, 10_000]);
});

describe('retention by age, after the source has stopped', () => {
  function createJoin() {
    const scheduler = new VirtualTimeScheduler();
    const { table, send } = createFedTable({ key: 'id', scheduler });
    const offers = createTable(of({ id: 1, at: 0 }), {
      key: 'id',
      retention: { field: 'at', maxAge: 100 },
      scheduler,
    });
    const joined = table.joinTable(offers, { on: 'offerId', as: 'offer', type: 'inner' });
    const log = recordQuery(joined, count);
    send({ upsert: { id: 7, offerId: 1 } });
    return { scheduler, offers, joined, log };
  }

  it('deletes rows from a running join and a running cross-filter', () => {
    const { scheduler, offers, log } = createJoin();
    const crossfilter = record(offers.observeCrossfilter({ count }, NEVER, { every: 0 }));
    scheduler.flush();
    expect(log.values.map(({ rows }) => rows[0].n)).toEqual([0, 1, 0]);
    expect(crossfilter.values.map(({ views }) => views.count.rows[0].n)).toEqual([1, 0]);
    expect(scheduler.now()).toBe(100);
  });

  it('has no timer without a query, and deletes rows before the next one', () => {
    const { scheduler, joined, log } = createJoin();
    log.unsubscribe();
    expect(scheduler.actions).toEqual([]);
    scheduler.frame = 100;
    expect(recordQuery(joined, count).values.map(({ rows }) => rows)).toEqual([[{ n: 0 }]]);
  });
});
