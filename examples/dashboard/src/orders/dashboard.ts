// All of the dashboard's data flow: two tables in a worker, a join and a cross-filter.
import { concatPages, fromBatches, fromRows, type Change, type FilterSpec } from 'rx-tide';
import { workerEngine } from 'rx-tide/worker';
import {
  combineLatest,
  defer,
  distinctUntilChanged,
  EMPTY,
  filter,
  finalize,
  interval,
  map,
  throttle,
  timer,
  type ObservedValueOf,
} from 'rxjs';
import { controls, type Brush, type Controls, type Selection } from './controls';
import { CUSTOMERS, DAY_MS, OrderFeed, type Order, type OrderEvent } from './feed';

export const PAGE_SIZE = 10;
/** The width of a bucket of the histogram, in cents. */
export const AMOUNT_STEP = 2500;
const TICK_MS = 100;
const LOADING_RENDER_MS = 100;

const engine = workerEngine(new Worker(new URL('./tables.worker.ts', import.meta.url), { type: 'module' }));

const count = { op: 'count' } as const;
const revenue = { op: 'sum', field: 'amount' } as const;

const VIEWS = {
  totals: {
    aggregate: { count, revenue, delivered: { op: 'frequency', field: 'status', value: 'Delivered' } },
  },
  byDay: {
    groupBy: [{ op: 'date', field: 'placedAt', unit: 'day', key: 'epoch', fill: true, as: 'key' }],
    aggregate: { value: revenue },
  },
  byAmount: {
    groupBy: [{ op: 'range', field: 'amount', width: AMOUNT_STEP, as: 'key' }],
    aggregate: { value: count },
  },
  byRegion: { groupBy: ['customer.region'], aggregate: { revenue } },
  byCategory: { groupBy: ['category'], aggregate: { revenue } },
  byStatus: { groupBy: ['status'], aggregate: { count } },
  byCustomer: {
    groupBy: ['customer.name'],
    aggregate: { revenue },
    sort: [{ field: 'revenue', desc: true }],
    limit: 10,
  },
} as const;

/** The unfiltered rows, for the range of the time axis and the totals that the filtered ones are compared to. */
const OVERVIEW = { groupBy: VIEWS.byDay.groupBy, aggregate: { count, revenue } } as const;

function toChange(event: OrderEvent): Change<Order> {
  if (event.type === 'created') return { upsert: event.order };
  return event.type === 'edited' ? { patch: event.fields } : { delete: event.id };
}

const toRangeFilter = (field: string, step: number, brush?: Brush): FilterSpec[] =>
  brush ? [{ op: 'range', field, min: brush[0], max: brush[1] + step - 1 }] : [];

const toIncludeFilter = (field: string, values?: readonly string[]): FilterSpec[] =>
  values ? [{ op: 'include', field, values }] : [];

/** An entry filters every view but the one of its name. */
const toFilters = (selection: Selection) => ({
  byDay: toRangeFilter('placedAt', DAY_MS, selection.byDay),
  byAmount: toRangeFilter('amount', AMOUNT_STEP, selection.byAmount),
  byRegion: toIncludeFilter('customer.region', selection.byRegion),
  byCategory: toIncludeFilter('category', selection.byCategory),
  byStatus: toIncludeFilter('status', selection.byStatus),
  byCustomer: toIncludeFilter('customer.name', selection.byCustomer),
});

const toPageRequest = ({ sortField, pageIndex }: Controls) =>
  ({ sort: [{ field: sortField, desc: true }], offset: pageIndex * PAGE_SIZE, limit: PAGE_SIZE }) as const;

/**
 * Emits every view whenever the orders or the controls change it. Each subscription has its own feed and tables.
 *
 * @param rowCount The number of orders to load and to retain.
 */
export function observeDashboard(rowCount: number) {
  return defer(() => {
    const feed = new OrderFeed(rowCount);
    const ticks = interval(TICK_MS).pipe(
      filter(() => !controls.value.isPaused),
      map(() => feed.createTick()),
    );
    // The history is generated only as fast as the worker accepts it.
    const events = concatPages(fromRows(feed.readHistory()), fromBatches(ticks));

    const orders = engine.createTable(events, { key: 'id', toChange, retention: { maxRows: rowCount } });
    const customers = engine.createTable(fromRows(CUSTOMERS), { key: 'id' });
    const joined = orders.joinTable(customers, { on: 'customerId', as: 'customer', type: 'inner' });

    const filters = controls.pipe(
      map(({ selection }) => selection),
      distinctUntilChanged(),
      map(toFilters),
    );
    const page = controls.pipe(
      distinctUntilChanged(
        (left, right) => left.sortField === right.sortField && left.pageIndex === right.pageIndex,
      ),
      map(toPageRequest),
    );
    return combineLatest([
      joined.observeCrossfilter({ ...VIEWS, page }, filters),
      orders.observeQuery(OVERVIEW),
    ]).pipe(
      map(([result, overview]) => ({ ...result.views, filters: result.filters, overview })),
      // Rendering every frame would slow the history down.
      throttle(({ totals }) => (totals.behind ? timer(LOADING_RENDER_MS) : EMPTY), { trailing: true }),
      finalize(() => {
        orders.close();
        customers.close();
      }),
    );
  });
}

/** Returns true if `dashboard` is the result for other controls than `current`. */
export function isStale({ filters, page }: Dashboard, current: Controls): boolean {
  return (
    JSON.stringify([filters, page.request]) !==
    JSON.stringify([toFilters(current.selection), toPageRequest(current)])
  );
}

export type Dashboard = ObservedValueOf<ReturnType<typeof observeDashboard>>;
