// Random changes, requests and filters on joined tables, beside processBuffered over a plain Map of the rows.
import { DuckDBInstance } from '@duckdb/node-api';
import * as fc from 'fast-check';
import { defineComponent, fromRows, processBuffered } from 'rx-tide';
import { BehaviorSubject } from 'rxjs';
import { expect, it } from 'vitest';
import { createAllAggregates, listOperatorSpecs, expectClose } from '../support/requests.ts';
import { applyChanges, createFedTable, record, recordQuery } from './support.ts';

const nullable = (values) => fc.oneof({ arbitrary: values, weight: 6 }, fc.constant(null));
const smallId = (max) => fc.integer({ min: 1, max });
const createRow = (max, fields) =>
  fc.record({ id: smallId(max), ...fields }, { requiredKeys: ['id'], noNullPrototype: true });
const order = createRow(12, {
  customerId: nullable(smallId(5)),
  parentId: nullable(smallId(12)),
  key: nullable(fc.constantFrom('a', '__proto__', 10, '10', true, 'true')),
  x: nullable(
    fc.oneof(
      fc.integer({ min: -3, max: 5 }),
      fc.integer({ min: -1e5, max: 1e5 }).map((cents) => cents / 100),
    ),
  ),
  y: nullable(smallId(6)),
  day: nullable(fc.constantFrom('2024-01-31', '2024-02-01T10:00:00Z', '2025-12-29')),
  tags: fc.record({ size: smallId(2) }, { noNullPrototype: true }),
});
const customer = createRow(4, { region: nullable(fc.constantFrom('north', 'south')), bossId: smallId(4) });
const createChanges = (row, max) =>
  fc.array(
    fc.oneof(
      { arbitrary: row.map((upsert) => ({ upsert })), weight: 8 },
      { arbitrary: row.map((patch) => ({ patch })), weight: 4 },
      { arbitrary: smallId(max).map((id) => ({ delete: id })), weight: 4 },
      fc.array(row, { maxLength: 6 }).map((replace) => ({ replace })),
    ),
    { maxLength: 6 },
  );

const count = { n: { op: 'count' } };
const lastValue = defineComponent({
  name: 'lastValue',
  version: 1,
  mergeability: 'mergeable',
  init: () => null,
  add: (_, value) => value,
  merge: (left, right) => right ?? left,
  result: (state) => state,
});
const components = [lastValue];
const REQUESTS = [
  { aggregate: createAllAggregates() },
  { groupBy: ['customer.region', 'key'], aggregate: createAllAggregates() },
  {
    groupBy: ['customer.boss.region'],
    aggregate: { last: { op: 'lastValue', field: 'x' } },
    return: { components: false },
  },
  { groupBy: ['parent.key', 'tags.size'], aggregate: { ...count, sum: { op: 'sum', field: 'parent.x' } } },
  { groupBy: ['y'], aggregate: { mode: { op: 'mode', field: 'key' } } },
  { groupBy: ['y'], aggregate: count, sort: [{ field: 'n', desc: true }], offset: 1, limit: 2 },
  {},
  { where: 'x > 0', sort: [{ field: 'y', desc: true }], offset: 1, limit: 3 },
  { sort: ['customer.region'], limit: 4, return: { columns: ['id', 'customer.region'] } },
  ...listOperatorSpecs('groupers').map((grouper) => ({ groupBy: [grouper], aggregate: count })),
  ...listOperatorSpecs('filters').map((filter) => ({
    filters: [filter],
    groupBy: ['key'],
    aggregate: count,
  })),
  ...listOperatorSpecs('attributes').map((z) => ({
    attributes: { z },
    groupBy: ['key'],
    aggregate: { top: { op: 'max', field: 'z' } },
  })),
  ...listOperatorSpecs('overlays').map((overlay) => ({
    groupBy: ['y'],
    aggregate: { x: { op: 'sum', field: 'x' } },
    overlays: { overlay },
  })),
];
const VIEWS = {
  byRegion: { groupBy: ['customer.region'], aggregate: { ...count, p50: { op: 'median', field: 'x' } } },
  byX: { groupBy: [{ op: 'range', field: 'x', width: 2 }], aggregate: count },
  byDay: {
    groupBy: [{ op: 'date', field: 'day', unit: 'month' }],
    aggregate: { max: { op: 'max', field: 'x' } },
  },
  largest: { sort: [{ field: 'x', desc: true }], limit: 3, return: { columns: ['id', 'x'] } },
};
const createRange = (field, bound) =>
  fc.record(
    { op: fc.constant('range'), field: fc.constant(field), min: bound, max: bound },
    { requiredKeys: ['op', 'field'], noNullPrototype: true },
  );
const filters = fc.record(
  {
    byRegion: fc
      .subarray(['north', 'south', null])
      .map((values) => [{ op: 'include', field: 'customer.region', values }]),
    byX: fc.array(createRange('x', fc.integer({ min: -4, max: 6 })), { minLength: 1, maxLength: 2 }),
    byDay: createRange(
      'day',
      fc.constantFrom('2024-01-31T00:00:00Z', '2024-02-01T10:00:00Z', '2024-02-01', '2026-01-01T00:00:00Z'),
    ).map((range) => [range]),
    search: createRange('y', smallId(6)).map((range) => [range]),
  },
  { requiredKeys: [], noNullPrototype: true },
);
const step = fc.oneof(
  { arbitrary: fc.record({ orders: createChanges(order, 12) }), weight: 4 },
  { arbitrary: fc.record({ customers: createChanges(customer, 4) }), weight: 2 },
  { arbitrary: fc.record({ filters }), weight: 2 },
  fc.record({ request: fc.constantFrom(...REQUESTS) }),
);

function createModel(type: 'left' | 'inner') {
  const feeds = { orders: createFedTable(), customers: createFedTable() };
  const rows = { orders: new Map(), customers: new Map() };
  const withBoss = feeds.customers.table.joinTable(feeds.customers.table, { on: 'bossId', as: 'boss' });
  const table = feeds.orders.table
    .joinTable(withBoss, { on: 'customerId', as: 'customer', type })
    .joinTable(feeds.orders.table, { on: 'parentId', as: 'parent' });
  const getCustomer = (id) => {
    const row = rows.customers.get(id);
    return row ? { ...row, boss: rows.customers.get(row.bossId) ?? null } : null;
  };
  return {
    table,
    apply(name: string, changes) {
      applyChanges(rows[name], changes);
      feeds[name].send(changes);
    },
    getRows: () =>
      [...rows.orders.values()]
        .map((row) => ({
          ...row,
          customer: getCustomer(row.customerId),
          parent: rows.orders.get(row.parentId) ?? null,
        }))
        .filter((row) => type === 'left' || row.customer),
  };
}

const getMissingFields = ({ issues }) =>
  issues.flatMap(({ code, field }) => (code === 'UNKNOWN_COLUMN' ? field : [])).sort();

/** With `state`, a field that no row has is an issue and never a suspected typo, as in a table. */
async function expectCurrent(chunk, rows, request) {
  const expected = await processBuffered(fromRows(rows), request, { components, state: true });
  expectClose(
    { rows: chunk.rows, overlays: chunk.overlays, missingFields: getMissingFields(chunk) },
    { rows: expected.rows, overlays: expected.overlays, missingFields: getMissingFields(expected) },
  );
}

const sortAsJson = (rows) => rows.map((row) => JSON.stringify(row)).sort();

function applyDeltas(deltas) {
  const rows = new Map();
  let getKey;
  for (const { upserts, deletes, request } of deltas) {
    const names =
      request.groupBy?.map((grouper) => grouper.field ?? grouper) ?? (request.aggregate ? [] : ['id']);
    const getNextKey = (row) => JSON.stringify(names.map((name) => row[name]));
    for (const row of deletes) expect(rows.delete((getKey ?? getNextKey)(row))).toBe(true);
    for (const row of upserts) rows.set(getNextKey(row), row);
    getKey = getNextKey;
  }
  return [...rows.values()];
}

const joinType = fc.constantFrom('left', 'inner');

it(
  'has the buffered result of every operator after every change',
  { timeout: 120_000, tags: 'slow' },
  async () => {
    const changeStep = step.filter((each) => 'orders' in each || 'customers' in each);
    const property = fc.asyncProperty(
      joinType,
      fc.array(changeStep, { minLength: 8, maxLength: 14 }),
      async (type, steps) => {
        const model = createModel(type);
        const queries = REQUESTS.map((request) => recordQuery(model.table, request, { components }));
        for (const [[name, changes]] of steps.map(Object.entries)) {
          model.apply(name, changes);
          for (const [index, request] of REQUESTS.entries())
            await expectCurrent(queries[index].last, model.getRows(), request);
        }
      },
    );
    await fc.assert(property, { numRuns: 25 });
  },
);

it(
  'follows changing requests and filters, with deltas that add up to the snapshots',
  { timeout: 120_000, tags: 'slow' },
  async () => {
    const property = fc.asyncProperty(
      joinType,
      fc.array(step, { maxLength: 40, size: 'max' }),
      async (type, steps) => {
        const model = createModel(type);
        const requests = new BehaviorSubject<any>(REQUESTS[1]);
        const deltaRequests = new BehaviorSubject<any>(REQUESTS[1]);
        const filterValues = new BehaviorSubject<any>({});
        const snapshots = recordQuery(model.table, requests, { components });
        const deltas = recordQuery(model.table, deltaRequests, { components, emit: 'deltas' });
        const crossfilter = record(model.table.observeCrossfilter(VIEWS, filterValues, { every: 0 }));
        for (const [[name, value]] of steps.map(Object.entries)) {
          const emissionCount = crossfilter.values.length;
          if (name === 'filters') filterValues.next(value);
          else if (name !== 'request') model.apply(name, value);
          else
            for (const subject of value.overlays ? [requests] : [requests, deltaRequests])
              subject.next(value);

          expect(snapshots.last.request).toBe(requests.value);
          await expectCurrent(snapshots.last, model.getRows(), requests.value);
          expect(deltas.last.request).toBe(deltaRequests.value);
          if (deltaRequests.value === requests.value)
            expectClose(
              sortAsJson(applyDeltas(deltas.values)).map((json) => JSON.parse(json)),
              sortAsJson(snapshots.last.rows).map((json) => JSON.parse(json)),
            );
          expect(crossfilter.values.length - emissionCount).toBeLessThanOrEqual(1);
          expect(crossfilter.last.filters).toEqual(filterValues.value);
          for (const [view, request] of Object.entries(VIEWS)) {
            const others = Object.entries<any>(filterValues.value).flatMap(([entry, specs]) =>
              entry === view ? [] : specs,
            );
            await expectCurrent(crossfilter.last.views[view], model.getRows(), {
              ...request,
              filters: others,
            });
          }
        }
      },
    );
    await fc.assert(property, { numRuns: 120 });
  },
);

it('agrees with a SQL join in DuckDB after thousands of changes', { tags: 'slow' }, async () => {
  const connection = await (await DuckDBInstance.create(':memory:', { threads: '1' })).connect();
  const [orders, customers] = [createFedTable(), createFedTable()];
  const aggregate = Object.fromEntries(
    ['count', 'sum', 'mean', 'min', 'max', 'stddev', 'median', 'distinctCount'].map((op) => [
      op,
      { op, field: 'x' },
    ]),
  );
  const query = recordQuery(orders.table.joinTable(customers.table, { on: 'other', as: 'customer' }), {
    groupBy: ['customer.other'],
    aggregate,
  });
  await connection.run(
    'create table orders (id int primary key, other int, x double); create table customers (id int primary key, other int, x double); begin',
  );
  const changes = await fc.sample(
    fc.tuple(fc.noBias(fc.nat(9)), fc.noBias(fc.nat(400)), fc.noBias(fc.nat(40)), fc.noBias(fc.nat(1e5))),
    { numRuns: 3000 },
  );
  for (const [kind, number, other, cents] of changes) {
    const [name, { send }, id] =
      kind < 8 ? ['orders', orders, number] : ['customers', customers, number % 40];
    const row = { id, other: name === 'orders' ? other : other % 6, x: cents / 100 };
    const isDelete = cents % 5 === 0;
    send(isDelete ? { delete: id } : { upsert: row });
    await connection.run(
      isDelete
        ? `delete from ${name} where id = ${id}`
        : `insert or replace into ${name} values (${Object.values(row).join()})`,
    );
  }
  const reader = await connection.runAndReadAll(`
    select c.other "customer.other", count(o.x)::int count, sum(o.x) sum, avg(o.x) mean, min(o.x) min, max(o.x) max,
      stddev_samp(o.x) stddev, quantile_cont(o.x, 0.5) median, count(distinct o.x)::int "distinctCount"
    from orders o left join customers c on o.other = c.id group by 1 order by 1 nulls last`);
  expect(query.last.rows).toHaveLength(7);
  expectClose(query.last.rows, reader.getRowObjectsJS());
});
