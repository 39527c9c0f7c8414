// Compiled by ../types.spec.ts, and never run.
import { createTable, fromRows } from 'rx-tide';
import type { workerEngine } from 'rx-tide/worker';
import { map, NEVER, of, Subject } from 'rxjs';

interface Order {
  id: number;
  customerId: number;
  amount: number;
}
const events = new Subject<{ type: 'cancelled'; id: number } | { type: 'saved'; order: Order }>();
const orders = createTable(events, {
  key: 'id',
  toChange: (event) => (event.type === 'cancelled' ? { delete: event.id } : { patch: event.order }),
});
const customers = createTable(fromRows([{ id: 1, region: 'north' }]), { key: 'id' });
const joined = orders.joinTable(customers, { on: 'customerId', as: 'customer' });
const revenue = { op: 'median', field: 'amount' } as const;

joined.observeQuery({ groupBy: ['customer.region'], aggregate: { revenue } }).subscribe(({ rows: [row] }) => {
  row!['customer.region'] satisfies string | null;
  row!.revenue satisfies number | null;
});
joined.observeQuery(of({ limit: 5 }), { emit: 'deltas' }).subscribe(({ upserts: [row], request }) => {
  request.limit satisfies number;
  // @ts-expect-error A left join may have no match.
  row!.customer satisfies { region: string };
});
joined
  .observeQuery(
    of('north').pipe(
      map((region) => ({
        filters: [{ op: 'include', field: 'customer.region', values: [region] }],
        aggregate: { n: { op: 'count' } },
      })),
    ),
  )
  .subscribe(({ rows: [row] }) => row!.n satisfies number);
orders
  .joinTable(customers, { on: 'customerId', as: 'customer', type: 'inner' })
  .observeCrossfilter({ total: { aggregate: { revenue } }, largest: { sort: ['amount'] } }, NEVER)
  .subscribe(({ views }) => {
    views.total.rows[0]!.revenue satisfies number | null;
    views.largest.rows[0]!.customer.region satisfies string;
  });
joined
  .observeCrossfilter({ page: of({ sort: ['amount'], offset: 10, limit: 10 } as const) }, NEVER)
  .subscribe(({ views: { page } }) => {
    page.request.offset satisfies number;
    page.rows[0]!.customer?.region satisfies string | undefined;
  });

// The row is inferred from `toChange`, also where the source's values have no field `key`.
declare const engine: ReturnType<typeof workerEngine>;
const polls = new Subject<Order[]>();
const messages = new Subject<{ order: Order }>();
createTable(polls, { key: 'id', toChange: (rows) => ({ replace: rows }) })
  .observeQuery({ limit: 1 })
  .subscribe(({ rows }) => rows[0]!.amount satisfies number);
createTable(messages, { key: 'id', toChange: ({ order }) => ({ upsert: order }) })
  .observeQuery({ limit: 1 })
  .subscribe(({ rows }) => rows[0]!.amount satisfies number);
engine
  .createTable(messages, { key: 'id', toChange: ({ order }) => ({ upsert: order }) })
  .observeQuery({ limit: 1 })
  .subscribe(({ rows }) => rows[0]!.amount satisfies number);

// @ts-expect-error
createTable(messages, { key: 'di', toChange: ({ order }) => ({ upsert: order }) });
// @ts-expect-error
createTable(of({ id: 1 }), { key: 'di' });
// @ts-expect-error
orders.joinTable(customers, { on: 'customer', as: 'customer' });
// @ts-expect-error
joined.observeQuery({ groupBy: ['customer.regoin'] });
// @ts-expect-error
joined.observeCrossfilter({ view: { groupBy: ['amont'] } }, NEVER);
