import { randomLcg } from 'd3-random';
import { concatPages, createTable, csv, defineComponent, fromRows, memoryStore } from 'rx-tide';
import { tableMarbles } from 'rx-tide/testing';
import {
  BehaviorSubject,
  concat,
  defer,
  lastValueFrom,
  map,
  NEVER,
  of,
  Subject,
  VirtualTimeScheduler,
} from 'rxjs';
import { TestScheduler } from 'rxjs/testing';
import { describe, expect, it, vi } from 'vitest';
import { applyChanges, createFedTable, record, recordQuery } from './support.ts';

const count = { aggregate: { n: { op: 'count' } } } as const;
const byKey = { groupBy: ['key'], aggregate: { sum: { op: 'sum', field: 'x' } } } as const;
const runMarbles = (test) =>
  new TestScheduler((actual, expected) => expect(actual).toEqual(expected)).run((helpers) =>
    test({ ...helpers, ...tableMarbles(helpers) }),
  );

describe('changes', () => {
  it('upsert, patch, delete and replace rows, and a list is atomic', () =>
    runMarbles(({ table, expectRows }) => {
      const changes = {
        a: [{ upsert: { id: 1, x: 1, note: 'a' } }, { upsert: { id: 2, x: 2 } }],
        b: { patch: { id: 1, x: 5, note: undefined } },
        c: { upsert: { id: 1, x: 6 } },
        d: { delete: 1 },
        e: {
          replace: [
            { id: 3, x: 3 },
            { id: 2, x: 2 },
          ],
        },
      };
      expectRows(table('-abcde|', changes, { key: 'id' }).observeQuery({}, { every: 0 })).toBe('sabcde(e|)', {
        s: [],
        a: [
          { id: 1, x: 1, note: 'a' },
          { id: 2, x: 2 },
        ],
        b: [
          { id: 1, x: 5, note: 'a' },
          { id: 2, x: 2 },
        ],
        c: [
          { id: 1, x: 6 },
          { id: 2, x: 2 },
        ],
        d: [{ id: 2, x: 2 }],
        e: [
          { id: 2, x: 2 },
          { id: 3, x: 3 },
        ],
      });
    }));

  it('are throttled by every, and the last is never dropped', () =>
    runMarbles(({ table, expectRows }) => {
      const rows = table('-aaa------a', { a: { upsert: { x: 1 } } });
      expectRows(rows.observeQuery(count, { every: 5 })).toBe('x----y----z', {
        x: [{ n: 0 }],
        y: [{ n: 3 }],
        z: [{ n: 4 }],
      });
    }));

  it('between two throttled chunks have the effect of applying each in turn', () => {
    const scheduler = new VirtualTimeScheduler();
    const [orders, customers] = [
      createFedTable({ key: 'id', scheduler }),
      createFedTable({ key: 'id', scheduler }),
    ];
    const joined = orders.table.joinTable(customers.table, { on: 'x', as: 'customer' });
    const query = recordQuery(joined, {}, { every: 10 });
    const [orderRows, customerRows, random] = [new Map(), new Map(), randomLcg(0.4)];
    const pick = () => Math.floor(random() * 8);
    for (const changeCount of [1, 2, 5, 40, 255, 700, 3]) {
      for (let index = 0; index < changeCount; index++) {
        const [{ send }, rows] = pick() < 6 ? [orders, orderRows] : [customers, customerRows];
        const row = { id: pick(), [pick() < 6 ? 'x' : 'y']: pick() };
        const change = [{ upsert: row }, { patch: row }, { delete: row.id }][index % 3];
        applyChanges(rows, [structuredClone(change)]);
        send(change);
        row.x = -1;
      }
      scheduler.flush();
      expect(query.last.rows).toEqual(
        [...orderRows.values()].map((row) => ({ ...row, customer: customerRows.get(row.x) ?? null })),
      );
    }
    orders.send({ upsert: { id: 'last' } });
    orders.send([{ upsert: { id: 'rejected' } }, { upsert: {} }]);
    expect(query.error.code).toBe('MISSING_KEY');
    expect(query.values.at(-1).rows.at(-1).id).toBe('last');
  });

  it('emit nothing if no result row changes, and unchanged rows keep their identity', () => {
    const { table, send } = createFedTable();
    const query = recordQuery(table, byKey);
    send([{ upsert: { id: 1, key: 'a', x: 1 } }, { upsert: { id: 2, key: 'b', x: 2 } }]);
    send([{ patch: { id: 1, note: 'new' } }, { delete: 99 }]);
    expect(query.values).toHaveLength(2);
    send({ patch: { id: 2, x: 3 } });
    expect(query.last.rows[0]).toBe(query.values[1].rows[0]);
    send({ delete: 2 });
    expect(query.last.rows).toEqual([{ key: 'a', sum: 1 }]);
  });

  it('pass only the difference of a replace to the queries', () => {
    const add = vi.fn((sum, value) => sum + value);
    const total = defineComponent({
      name: 'total',
      version: 1,
      mergeability: 'mergeable',
      init: () => 0,
      add,
      retract: (sum, value: any) => sum - value,
      merge: (left, right) => left + right,
      result: (sum) => sum,
    });
    const { table, send } = createFedTable();
    const createRows = () =>
      Array.from({ length: 100 }, (_, id) => ({ id, x: id, nested: { at: new Date(id) } }));
    const query = recordQuery(
      table,
      { aggregate: { total: { op: 'total', field: 'x' } } },
      { components: [total] },
    );
    send({ replace: createRows() });
    add.mockClear();
    send({ replace: createRows().with(7, { ...createRows()[7], x: 8 }) });
    expect([add.mock.calls.length, query.last.rows]).toEqual([1, [{ total: 4951 }]]);
  });

  it('are copied in and out', () => {
    const { table, send } = createFedTable();
    const query = recordQuery(table, {});
    const row = { id: 1, x: 1, address: { city: 'Oslo' }, at: new Date(5) };
    send({ upsert: row });
    [row.x, row.address.city] = [2, 'Lima'];
    row.at.setTime(6);
    query.last.rows[0].address.city = 'Rome';
    expect(recordQuery(table, { limit: 5 }).last.rows).toEqual([
      { id: 1, x: 1, address: { city: 'Oslo' }, at: new Date(5) },
    ]);
  });

  it('compare keys as groups do, and take a compound key as a list', () => {
    const { table, send } = createFedTable({ key: ['shop', 'item.id'] });
    const query = recordQuery(table, count);
    send([
      { upsert: { shop: 'é', item: { id: 7 } } },
      { upsert: { shop: 'e\u0301', item: { id: '7' } } },
      { upsert: { shop: 'é', item: { id: '07' } } },
    ]);
    expect(query.last.rows).toEqual([{ n: 2 }]);
    send({ delete: ['é', 7n] });
    expect(query.last.rows).toEqual([{ n: 1 }]);
  });

  it('do not drift after a huge value comes and goes', () => {
    const { table, send } = createFedTable();
    const query = recordQuery(table, {
      aggregate: Object.fromEntries(['sum', 'mean', 'variance'].map((op) => [op, { op, field: 'x' }])),
    });
    send([1, 2, 6].map((x) => ({ upsert: { id: x, x } })));
    send({ upsert: { id: 0, x: 1e299 } });
    send({ delete: 0 });
    expect(query.last.rows).toEqual([{ sum: 9, mean: 3, variance: 7 }]);
  });

  it('from a subscriber reach every subscriber in order', () => {
    const { table, send } = createFedTable();
    const chunks = table.observeQuery(count, { every: 0 });
    const first = record(
      chunks.pipe(map(({ rows: [{ n }] }) => (n === 1 && send({ upsert: { id: 2 } }), n))),
    );
    const second = record(chunks.pipe(map(({ rows: [{ n }] }) => n)));
    send({ upsert: { id: 1 } });
    expect([first.values, second.values]).toEqual([
      [0, 1, 2],
      [0, 1, 2],
    ]);
  });
});

describe('the source', () => {
  it('is subscribed to once, from the first query until the table is closed', () => {
    const feed = new Subject<any>();
    const subscribe = vi.fn(() => feed);
    const table = createTable(defer(subscribe), { key: 'id' });
    expect(subscribe).not.toHaveBeenCalled();
    recordQuery(table, count).unsubscribe();
    feed.next({ id: 1 });
    const query = recordQuery(table, count);
    expect([subscribe.mock.calls.length, query.last.rows]).toEqual([1, [{ n: 1 }]]);
    table[Symbol.dispose]();
    expect([feed.observed, query.isComplete]).toEqual([false, true]);
    expect(recordQuery(table, count).error).toMatchObject({ code: 'TABLE_CLOSED' });
  });

  it('may be history and then live values, and its stop ends the queries', async () => {
    const live = new Subject<any>();
    const query = recordQuery(
      createTable(concat(csv('id,key,x\n1,a,1\n2,a,2\n'), live), { key: 'id' }),
      byKey,
    );
    await vi.waitFor(() => expect(live.observed).toBe(true));
    live.next({ id: 1, key: 'b', x: 5 });
    live.complete();
    expect(query.last).toMatchObject({
      rows: [
        { key: 'a', sum: 2 },
        { key: 'b', sum: 5 },
      ],
      stop: 'Done',
      lastOffset: 2,
    });
    expect(query.isComplete).toBe(true);
  });

  it('may be a stream, whose tail is followed', async () => {
    const stream = memoryStore().stream<any>('orders');
    await stream.append([{ id: 1 }, { id: 1 }]);
    using table = createTable(stream.values(), { key: 'id' });
    const result = lastValueFrom(table.observeQuery(count));
    await stream.append([{ id: 2 }]);
    await stream.close();
    expect(await result).toMatchObject({ rows: [{ n: 2 }], stop: 'Done' });
  });

  it('fails every query with its error or the abort reason, after the last rows', () =>
    runMarbles(({ table, expectRows, cold }) => {
      const values = { x: [{ n: 0 }], y: [{ n: 1 }] };
      expectRows(table('-a#', { a: { upsert: {} } }).observeQuery(count)).toBe('x-(y#)', values);
      const controller = new AbortController();
      cold('---a').subscribe(() => controller.abort('aborted'));
      expectRows(createTable(NEVER, { signal: controller.signal }).observeQuery(count)).toBe(
        'x--#',
        values,
        'aborted',
      );
    }));
});

describe('queries', () => {
  it('answer a new request at once, and complete when the source and the requests have', () => {
    const requests = new BehaviorSubject<any>(count);
    const query = recordQuery(createTable(of({ key: 'a', x: 1 }, { key: 'b', x: 2 })), requests);
    requests.next({ ...count, where: 'x > 1' });
    expect(query.values.map(({ rows, request, sequence }) => [rows[0].n, request.where, sequence])).toEqual([
      [2, undefined, 0],
      [1, 'x > 1', 1],
    ]);
    expect(query.isComplete).toBe(false);
    requests.complete();
    expect(query.isComplete).toBe(true);
  });

  it('share the state of an equal request', () => {
    const add = vi.fn((total) => total + 1);
    const components = [
      defineComponent({
        name: 'total',
        version: 1,
        mergeability: 'mergeable',
        init: () => 0,
        add,
        merge: (left, right) => left + right,
        result: (total) => total,
      }),
    ];
    const { table, send } = createFedTable();
    const open = (where) =>
      recordQuery(table, { where, aggregate: { total: { op: 'total', field: 'id' } } }, { components });
    const first = open('id>0');
    send({ upsert: { id: 1 } });
    const callCount = add.mock.calls.length;
    const second = open('id > 0');
    expect([second.last.rows, add.mock.calls.length]).toEqual([first.last.rows, callCount]);
    for (const query of [first, second]) query.unsubscribe();
    send({ upsert: { id: 2 } });
    expect(add).toHaveBeenCalledTimes(callCount);
  });

  it('show a key in the form of its first current row', () => {
    const { table, send } = createFedTable();
    const query = recordQuery(
      table,
      { groupBy: ['zip'], aggregate: { n: { op: 'count' } } },
      { emit: 'deltas' },
    );
    send([{ upsert: { id: 1, zip: 10 } }, { upsert: { id: 2, zip: '10' } }]);
    expect(query.last.upserts).toEqual([{ zip: 10, n: 2 }]);
    send({ delete: 1 });
    expect(query.last).toMatchObject({ upserts: [{ zip: '10', n: 1 }], deletes: [{ zip: 10, n: 2 }] });
    send({ delete: 2 });
    send({ upsert: { id: 3, zip: 10 } });
    expect(query.last.upserts).toEqual([{ zip: 10, n: 1 }]);
  });

  it('report a missing field again when the last row that had it is deleted', () => {
    const { table, send } = createFedTable();
    const query = recordQuery(table, { aggregate: { sum: { op: 'sum', field: 'tip' } } });
    send([{ upsert: { id: 1, tips: 1 } }, { upsert: { id: 2, tip: 3 } }, { upsert: { id: 3, tip: null } }]);
    send({ delete: 2 });
    expect(query.last.issues).toEqual([]);
    send({ delete: 3 });
    expect(query.last.issues).toEqual([
      { code: 'UNKNOWN_COLUMN', field: 'tip', count: 1, message: expect.stringContaining('"tips"') },
    ]);
    send({ patch: { id: 1, tip: 2 } });
    expect(query.last.issues).toEqual([]);
  });

  it('fail alone for an invalid request or cell', () => {
    const { table, send } = createFedTable();
    const [valid, sum, invalid] = [count, byKey, { where: 'x >' }].map((request) =>
      recordQuery(table, request),
    );
    send({ upsert: { id: 1, key: 'a', x: 'many' } });
    expect([valid.last.rows, sum.error.code, invalid.error.code]).toEqual([
      [{ n: 1 }],
      'INVALID_VALUE',
      'INVALID_REQUEST',
    ]);
  });
});

describe('retention', () => {
  it('deletes the first inserted rows beyond maxRows, within the same list', () => {
    const { table, send } = createFedTable({ key: 'id', retention: { maxRows: 2 } });
    const query = recordQuery(table, {});
    send([1, 2, 1, 3].map((id) => ({ upsert: { id } })));
    send({ upsert: { id: 1 } });
    expect(query.values.map(({ rows }) => rows.map(({ id }) => id))).toEqual([[], [2, 3], [3, 1]]);
  });

  it('deletes a row maxAge after its time, by the clock', () =>
    runMarbles(({ table, expectRows }) => {
      const changes = {
        a: [
          { upsert: { id: 1, at: 1 } },
          { upsert: { id: 2, at: new Date(0) } },
          { upsert: { id: 3, at: -9 } },
          { upsert: { id: 4 } },
        ],
        b: { patch: { id: 1, at: 3 } },
      };
      const rows = table('-a-b', changes, { key: 'id', retention: { field: 'at', maxAge: 5 } });
      expectRows(rows.observeQuery(count, { every: 0 })).toBe(
        '03---2--1',
        [0, 1, 2, 3].map((n) => [{ n }]),
      );
    }));

  it.each([
    ['soon', 'is not a date'],
    [1_800_000_000, 'Set retention.epoch'],
  ])('rejects the time %j', (at, message) => {
    const { table, send } = createFedTable({ retention: { field: 'at', maxAge: 1000 } });
    const query = recordQuery(table, count);
    send({ upsert: { at } });
    expect(query.error).toMatchObject({ code: 'INVALID_CHANGE', message: expect.stringContaining(message) });
  });
});

describe('invalid input', () => {
  const cyclic: any = { id: 3 };
  cyclic.self = cyclic;
  it.each([
    [{ upsert: { x: 1 } }, 'MISSING_KEY', 'its field "id" is undefined'],
    [{ patch: { id: {} } }, 'MISSING_KEY', 'its field "id" is [Object]'],
    [{ replace: [{ id: null }] }, 'MISSING_KEY', 'its field "id" is null'],
    [{ upsert: 5 }, 'INVALID_CHANGE', 'must have an object as its row'],
    [{ insert: { id: 3 } }, 'INVALID_CHANGE', 'the keys [insert]'],
    [{ upsert: { id: 3 }, delete: 3 }, 'INVALID_CHANGE', 'the keys [upsert, delete]'],
    [{ delete: [1, 2] }, 'INVALID_CHANGE', 'must delete by a key'],
    [{ delete: undefined }, 'INVALID_CHANGE', 'must delete by a key'],
    [null, 'INVALID_CHANGE', 'not null'],
    [{ upsert: cyclic }, 'INVALID_CHANGE', 'cyclic'],
  ])('is a typed error with its offset, and its list is not applied: %#', (change, code, message) => {
    const { table, send } = createFedTable();
    const query = recordQuery(table, {});
    send({ upsert: { id: 1 } });
    send([{ upsert: { id: 2 } }, { delete: 1 }, change]);
    for (const { error, values } of [query, recordQuery(table, { limit: 9 })]) {
      expect(error).toMatchObject({
        code,
        details: { offset: 1 },
        message: expect.stringContaining(message),
      });
      expect(values.at(-1).rows).toEqual([{ id: 1 }]);
    }
  });

  it('past limits.memoryBytes fails the table', async () => {
    const rows = Array.from({ length: 20_000 }, (_, id) => ({ id, text: `${id}`.padEnd(500) }));
    const table = createTable(fromRows(rows), { key: 'id', limits: { memoryBytes: 5e6 } });
    await expect(lastValueFrom(table.observeQuery(count))).rejects.toMatchObject({
      code: 'MEMORY_LIMIT_EXCEEDED',
      details: { offset: expect.toSatisfy((offset) => offset > 2000 && offset < 10_000) },
    });
  });

  it.each([{ key: [] }, { key: 5 }, { retention: {} }, { retention: { field: 'at' } }, { keys: 'id' }])(
    'in the options throws: %j',
    (options: any) => {
      expect(() => createTable(NEVER, options)).toThrow(expect.objectContaining({ code: 'INVALID_OPTION' }));
    },
  );

  it('in the type of the filters throws, with an example of valid filters', () => {
    expect(() => createTable(NEVER).observeCrossfilter({ count }, {} as never)).toThrow(
      'filters must be an Observable, such as of({})',
    );
  });
});

describe('joinTable', () => {
  const byRegion = { groupBy: ['customer.region'], ...count };

  it('emits nothing until the other table has loaded', () =>
    runMarbles(({ table, expectRows, cold }) => {
      const orders = table('-a', { a: { upsert: { customerId: 2 } } });
      const pages = cold('----p|').pipe(map(() => ({ replace: [{ id: 2, region: 'north' }] })));
      const customers = createTable(pages, { key: 'id', toChange: (change: any) => change });
      const joined = orders.joinTable(customers, { on: 'customerId', as: 'customer' });
      expectRows(joined.observeQuery(byRegion, { every: 0 })).toBe('----x', {
        x: [{ 'customer.region': 'north', n: 1 }],
      });
    }));

  it('waits for every page of a file, and stops when both sides have', async () => {
    const createCustomers = (start) =>
      fromRows(
        Array.from({ length: 20_000 }, (_, index) => ({ id: start + index, region: 'north' })),
        { pageSize: 100 },
      );
    const customers = createTable(concatPages(createCustomers(0), createCustomers(20_000)), { key: 'id' });
    const joined = createTable(of({ customerId: 39_999 })).joinTable(customers, {
      on: 'customerId',
      as: 'customer',
    });
    const query = recordQuery(joined, byRegion);
    await vi.waitFor(() => expect(query.isComplete).toBe(true), 20_000);
    expect(query.values.map(({ rows }) => rows)).toEqual(
      query.values.map(() => [{ 'customer.region': 'north', n: 1 }]),
    );
    expect(query.last.stop).toBe('Done');
  });

  it('matches a compound key', async () => {
    const prices = createTable(of({ shop: 'a', item: 1, price: 5 }, { shop: 'b', item: 1, price: 7 }), {
      key: ['shop', 'item'],
    });
    const sales = createTable(of({ store: 'b', sku: '1' }, { store: 'c', sku: '1' }));
    const { rows } = await lastValueFrom(
      sales.joinTable(prices, { on: ['store', 'sku'], as: 'offer', type: 'inner' }).observeQuery({}),
    );
    expect(rows).toEqual([{ store: 'b', sku: '1', offer: { shop: 'b', item: 1, price: 7 } }]);
  });

  it('fails for an unknown field, and closes with either side', () => {
    const [orders, customers] = [createFedTable(), createFedTable()];
    const [misspelled, valid] = ['custmerId', 'customerId'].map((on) =>
      recordQuery(orders.table.joinTable(customers.table, { on, as: 'customer' }), byRegion),
    );
    orders.send({ upsert: { id: 1, customerId: 1 } });
    expect(misspelled.error).toMatchObject({
      code: 'UNKNOWN_COLUMN',
      details: { nearest: 'customerId', offset: 0 },
    });
    expect(misspelled.values.flatMap(({ rows }) => rows)).toEqual([]);
    customers.table.close();
    expect(valid.isComplete).toBe(true);
    expect(() => orders.table.joinTable(createTable(NEVER), { on: 'id', as: 'other' })).toThrow(
      'a table with a key',
    );
    expect(() => orders.table.joinTable(orders.table, { on: ['a', 'b'], as: 'other' })).toThrow(
      'one field for each',
    );
  });
});

describe('observeCrossfilter', () => {
  const views = {
    byX: { groupBy: [{ op: 'range', field: 'x', width: 5000 }], ...count },
    total: { aggregate: { ...count.aggregate, sum: { op: 'sum', field: 'x' } } },
  };
  const brush = (min, max) => ({ byX: [{ op: 'range', field: 'x', min, max }] });

  it('stays right under a moving brush while more rows change than its index holds, and a view keeps its identity', () => {
    const { table, send } = createFedTable();
    const values = new Map<number, number>();
    const write = (start, length, seed) =>
      send(
        Array.from({ length }, (_, index) => {
          const [id, x] = [start + index, ((start + index) * seed) % 10_007];
          if (id % 11 === seed % 11) return (values.delete(id), { delete: id });
          return (values.set(id, x), { upsert: { id, x } });
        }),
      );
    const filters = new BehaviorSubject<any>({});
    const result = record(table.observeCrossfilter(views, filters, { every: 0 }));
    write(0, 20_000, 7919);
    for (let move = 0; move < 30; move++) {
      write(move * 800, 1000, 31 + move);
      const { byX } = result.last.views;
      const [min, max] = move % 7 === 6 ? [9000, 9500] : [move * 100, 3000 + move * 150];
      filters.next(brush(min, max));
      const selected = [...values.values()].filter((x) => x >= min && x <= max);
      expect(result.last.views.total.rows).toEqual([
        { n: selected.length, sum: selected.reduce((sum, x) => sum + x, 0) },
      ]);
      expect(result.last.views.byX).toBe(byX);
    }
  });

  it('answers only the latest of the filters that arrive within every', () =>
    runMarbles(({ cold, expectObservable }) => {
      const filters = cold('-abc|', { a: brush(0, 1), b: brush(0, 2), c: brush(0, 3) });
      const results = createTable(of({ x: 1 }, { x: 2 }, { x: 3 }, { x: 4 })).observeCrossfilter(
        views as any,
        filters,
        { every: 10 },
      );
      expectObservable(results.pipe(map(({ views: { total } }) => total.rows[0].n))).toBe('x---(y|)', {
        x: 4,
        y: 3,
      });
    }));

  it('fails for an invalid view or filter, and names it', () => {
    const { table } = createFedTable();
    expect(record(table.observeCrossfilter({ bad: { where: '>' } }, NEVER)).error.message).toContain(
      'views.bad.where',
    );
    expect(record(table.observeCrossfilter(views, of({ byX: [{ op: 'rnge' }] }))).error.message).toContain(
      'filters.byX',
    );
  });
});
