import type { ReactNode } from 'react';
import { Placeholder } from '../components/statistic';
import { formatInteger } from '../format';
import type { Dashboard } from './dashboard';
import { formatDollars, formatFraction, formatMoney } from './format';

function Tile(props: { label: string; value: string | undefined; detail: string | undefined }): ReactNode {
  return (
    <div className="card tile">
      <span className="label">{props.label}</span>
      <span className="value">{props.value ?? <Placeholder />}</span>
      <span className="detail">{props.detail}</span>
    </div>
  );
}

/** The totals of the filtered orders, beside those of all orders. */
export function Totals({ dashboard }: { readonly dashboard: Dashboard | undefined }): ReactNode {
  const totals = dashboard?.totals.rows[0];
  const isFiltered = Object.values(dashboard?.filters ?? {}).some((filters) => filters?.length);
  // The overview is a separate query, so it can be a few events ahead of the totals or behind them.
  const allRows = (isFiltered ? dashboard?.overview : dashboard?.totals)?.rows ?? [];
  const allCount = allRows.reduce((sum, { count }) => sum + count, 0);
  const allRevenue = allRows.reduce((sum, { revenue }) => sum + (revenue ?? 0), 0);
  const formatMean = (revenue: number, count: number): string =>
    count > 0 ? formatMoney(revenue / count) : '–';
  return (
    <div className="tiles">
      <Tile
        label="Revenue"
        value={totals && formatDollars(totals.revenue ?? 0)}
        detail={totals && `of ${formatDollars(allRevenue)}`}
      />
      <Tile
        label="Orders"
        value={totals && formatInteger(totals.count)}
        detail={totals && `of the latest ${formatInteger(allCount)}`}
      />
      <Tile
        label="Average order"
        value={totals && formatMean(totals.revenue ?? 0, totals.count)}
        detail={totals && `${formatMean(allRevenue, allCount)} overall`}
      />
      <Tile
        label="Delivered"
        value={totals && formatFraction(totals.delivered, totals.count)}
        detail={totals && `${formatInteger(totals.delivered)} orders`}
      />
    </div>
  );
}
