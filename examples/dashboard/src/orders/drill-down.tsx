import { memo, useEffect, type ReactNode } from 'react';
import { Pagination } from '../components/pagination';
import { Panel } from '../components/panel';
import { updateControls, type Controls } from './controls';
import { PAGE_SIZE, type Dashboard } from './dashboard';
import { formatMoney, formatTime } from './format';

const SORT_LABELS = { amount: 'Largest', placedAt: 'Newest' } as const;

/** An unchanged row keeps its identity from chunk to chunk, so `memo` skips it. */
const OrderRow = memo(({ order }: { readonly order: Dashboard['page']['rows'][number] }) => (
  <tr>
    <th scope="row">#{order.id}</th>
    <td>{order.customer.name}</td>
    <td className="optional">{formatTime(order.placedAt)}</td>
    <td className="optional">{order.category}</td>
    <td className="optional">
      <span className="order-status" data-status={order.status}>
        {order.status}
      </span>
    </td>
    <td className="number">{formatMoney(order.amount)}</td>
  </tr>
));

interface Props extends Pick<Controls, 'sortField' | 'pageIndex'> {
  readonly dashboard: Dashboard | undefined;
}

/** One page of the orders that pass all filters. */
export function DrillDown({ dashboard, sortField, pageIndex }: Props): ReactNode {
  const rowCount = dashboard?.totals.rows[0]?.count ?? 0;
  const lastPageIndex = Math.max(Math.ceil(rowCount / PAGE_SIZE) - 1, 0);
  // Cancellations can remove the current page.
  useEffect(() => {
    if (pageIndex > lastPageIndex) updateControls({ pageIndex: lastPageIndex });
  }, [pageIndex, lastPageIndex]);

  const sortButtons = (
    <span className="segments" role="group" aria-label="Sort order">
      {(['amount', 'placedAt'] as const).map((field) => (
        <button
          key={field}
          aria-pressed={field === sortField}
          onClick={() => updateControls({ sortField: field, pageIndex: 0 })}
        >
          {SORT_LABELS[field]}
        </button>
      ))}
    </span>
  );
  return (
    <Panel title="Matching orders" note={sortButtons}>
      <div className="scroller drill-down">
        <table>
          <thead>
            <tr>
              <th>Order</th>
              <th>Customer</th>
              <th className="optional">Placed</th>
              <th className="optional">Category</th>
              <th className="optional">Status</th>
              <th className="number">Amount</th>
            </tr>
          </thead>
          <tbody>
            {dashboard?.page.rows.map((order) => (
              <OrderRow key={order.id} order={order} />
            ))}
          </tbody>
        </table>
        {dashboard && rowCount === 0 && !dashboard.totals.behind && (
          <p className="muted">No order passes these filters.</p>
        )}
      </div>
      <footer>
        <Pagination
          pageIndex={pageIndex}
          pageSize={PAGE_SIZE}
          rowCount={rowCount}
          onChange={(index) => updateControls({ pageIndex: index })}
        />
      </footer>
    </Panel>
  );
}
