// Random changes, requests and filters on a throttled table that is larger than the size thresholds of its storage
// and its queries, beside processBuffered over a plain Map of the rows.
import { randomLcg } from 'd3-random';
import { fromRows, processBuffered } from 'rx-tide';
import { BehaviorSubject, VirtualTimeScheduler } from 'rxjs';
import { it } from 'vitest';
import { expectClose } from '../support/requests.ts';
import { applyChanges, createFedTable, record, recordQuery } from './support.ts';

const [ORDER_COUNT, CUSTOMER_COUNT, STEP_COUNT] = [10_000, 12, 30];
/** These do not fit the two-byte cells of a field. */
const WIDE_CELLS = [32_768, -32_768, 2 ** 31, 0.5, '17'];

const extremes = { n: { op: 'count' }, min: { op: 'min', field: 'x' }, max: { op: 'max', field: 'x' } };
const VIEWS = {
  byRegion: { groupBy: ['customer.region'], aggregate: { ...extremes, sum: { op: 'sum', field: 'y' } } },
  byX: { groupBy: [{ op: 'range', field: 'x', width: 5000 }], aggregate: extremes },
  byY: { groupBy: ['y'], aggregate: { median: { op: 'median', field: 'x' } } },
  total: { aggregate: extremes },
};

it.each([
  { seed: 0.1, type: 'left' },
  { seed: 0.2, type: 'inner' },
])(
  'has the buffered result after each throttled chunk of a $type join',
  { timeout: 120_000, tags: 'slow' },
  async ({ seed, type }) => {
    const random = randomLcg(seed);
    const getInteger = (limit) => Math.floor(random() * limit);
    const pickItem = (items) => items[getInteger(items.length)];
    const scheduler = new VirtualTimeScheduler();
    const [orders, customers] = [1, 2].map(() => ({
      ...createFedTable({ key: 'id', scheduler }),
      rows: new Map(),
    }));
    function sendChanges({ rows, send }, changes) {
      applyChanges(rows, structuredClone(changes));
      send(changes);
      for (const { upsert, patch } of changes) Object.assign(upsert ?? patch ?? {}, { x: 'modified later' });
    }
    const toKey = (index) => [index, -index, index + 0.5, index + 2 ** 31, `key${index}`][index % 5];
    const createOrder = (index, hasWideCells) => ({
      id: toKey(index),
      customerId: getInteger(CUSTOMER_COUNT),
      x: random() < 0.02 ? null : hasWideCells && random() < 0.01 ? pickItem(WIDE_CELLS) : getInteger(20_000),
      y: getInteger(9),
    });
    const createCustomer = (id) => ({ id, region: pickItem(['north', 'south', null]) });
    const createBrush = (field, limit) => {
      const min = getInteger(limit);
      return random() < 0.2 ? [] : [{ op: 'range', field, min, max: min + getInteger(limit) }];
    };
    const createPage = () => ({
      sort: [{ field: 'x', desc: random() < 0.5 }],
      offset: pickItem([0, 7, 2500]),
      limit: 5,
    });

    const table = orders.table.joinTable(customers.table, { on: 'customerId', as: 'customer', type });
    const [filters, page] = [new BehaviorSubject<any>({}), new BehaviorSubject(createPage())];
    const crossfilter = record(table.observeCrossfilter({ ...VIEWS, page }, filters, { every: 10 }));
    const query = recordQuery(table, VIEWS.byRegion, { every: 25 });
    sendChanges(
      customers,
      Array.from({ length: CUSTOMER_COUNT }, (_, id) => ({ upsert: createCustomer(id) })),
    );
    sendChanges(
      orders,
      Array.from({ length: ORDER_COUNT }, (_, index) => ({ upsert: createOrder(index, false) })),
    );

    for (let step = 0; step < STEP_COUNT; step++) {
      const createChange = () => {
        const order = createOrder(getInteger(ORDER_COUNT), step > STEP_COUNT / 2);
        return pickItem([
          { upsert: order },
          { upsert: order },
          { patch: { id: order.id, x: order.x } },
          { delete: order.id },
        ]);
      };
      const actions = [
        () => {
          for (let count = getInteger(300); count >= 0; count--) sendChanges(orders, [createChange()]);
        },
        () => sendChanges(orders, Array.from({ length: getInteger(3000) }, createChange)),
        () => {
          const sign = pickItem([1, -1]);
          const sortedRows = [...orders.rows.values()].sort((left, right) => sign * (left.x - right.x));
          sendChanges(
            orders,
            sortedRows.slice(0, pickItem([200, 2500])).map(({ id }) => ({ delete: id })),
          );
        },
        () => {
          const id = getInteger(CUSTOMER_COUNT);
          sendChanges(customers, [random() < 0.3 ? { delete: id } : { upsert: createCustomer(id) }]);
        },
        () => filters.next({ ...filters.value, byX: createBrush('x', 12_000) }),
        () => filters.next({ ...filters.value, byY: createBrush('y', 7) }),
        () => page.next(createPage()),
        () => recordQuery(orders.table, VIEWS.total).unsubscribe(),
      ];
      for (let count = 0; count < 4; count++) pickItem(actions)();
      scheduler.flush();

      const rows = [...orders.rows.values()]
        .map((row) => ({ ...row, customer: customers.rows.get(row.customerId) ?? null }))
        .filter((row) => type === 'left' || row.customer);
      const getExpectedRows = async (request) => (await processBuffered(fromRows(rows), request)).rows;
      expectClose(query.last.rows, await getExpectedRows(VIEWS.byRegion));
      for (const [name, request] of Object.entries({ ...VIEWS, page: page.value })) {
        const otherFilters = Object.entries<any>(filters.value).flatMap(([entry, specs]) =>
          entry === name ? [] : specs,
        );
        expectClose(
          crossfilter.last.views[name].rows,
          await getExpectedRows({ ...request, filters: otherFilters }),
        );
      }
    }
  },
);
