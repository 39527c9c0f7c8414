import { useState, useSyncExternalStore, type ReactNode } from 'react';
import { useLive } from 'rx-tide/react';
import { Notice } from '../components/notice';
import { formatInteger, getErrorMessage } from '../format';
import { Charts } from './charts';
import { controls, subscribeToControls, updateControls } from './controls';
import { isStale, observeDashboard } from './dashboard';
import { DrillDown } from './drill-down';
import { FilterBar } from './filter-bar';
import { Totals } from './totals';

const ROW_COUNTS = [10_000, 100_000, 1_000_000];
const DEFAULT_ROW_COUNT = 100_000;
const [MIN_ROW_COUNT, MAX_ROW_COUNT] = [1000, 2_000_000];

/** @param props.rows The `rows` parameter of the URL: the number of orders. */
export function OrdersView({ rows }: { readonly rows: string | null }): ReactNode {
  const isRowsValid =
    Number.isInteger(Number(rows)) && Number(rows) >= MIN_ROW_COUNT && Number(rows) <= MAX_ROW_COUNT;
  const rowCount = isRowsValid ? Number(rows) : DEFAULT_ROW_COUNT;
  const [attemptCount, setAttemptCount] = useState(0);
  const current = useSyncExternalStore(subscribeToControls, () => controls.value);
  const { selection, sortField, pageIndex, isPaused } = current;
  const live = useLive(() => observeDashboard(rowCount), [rowCount, attemptCount]);

  const dashboard = live.stale ? undefined : live.value;
  const eventCount = (dashboard?.overview.lastOffset ?? -1) + 1;
  const isLoading = eventCount < rowCount || dashboard?.totals.behind;
  const state = live.status === 'error' ? 'failed' : isLoading ? 'loading' : isPaused ? 'paused' : 'live';

  return (
    <div className="stack orders" data-state={state} data-stale={dashboard && isStale(dashboard, current)}>
      <div className="heading">
        <h1>Orders</h1>
        <span className="feed-state" role="status">
          {state}
        </span>
        <span className="muted event-count">
          {isLoading
            ? `${formatInteger(eventCount)} of ${formatInteger(rowCount)} generated orders`
            : `${formatInteger(eventCount)} generated events`}
        </span>
        <div className="actions">
          <select
            aria-label="Number of orders"
            value={rowCount}
            onChange={({ target }) => (location.hash = `#/orders?rows=${target.value}`)}
          >
            {[...new Set([...ROW_COUNTS, rowCount])].map((count) => (
              <option key={count} value={count}>
                {formatInteger(count)} orders
              </option>
            ))}
          </select>
          <button onClick={() => updateControls({ isPaused: !isPaused })}>
            {isPaused ? 'Resume' : 'Pause'}
          </button>
        </div>
        {state === 'loading' && <progress aria-label="Loading orders" max={rowCount} value={eventCount} />}
      </div>
      {rows !== null && !isRowsValid && (
        <Notice tone="warning" title="The rows parameter was ignored">
          It must be an integer from {MIN_ROW_COUNT} to {MAX_ROW_COUNT}, not “{rows}”.
        </Notice>
      )}
      {state === 'failed' && (
        <Notice
          tone="error"
          title="The dashboard has stopped"
          actions={{ Reload: () => setAttemptCount(attemptCount + 1) }}
        >
          {getErrorMessage(live.error)}
        </Notice>
      )}
      <Totals dashboard={dashboard} />
      <FilterBar selection={selection} />
      <div className="orders-grid">
        <Charts dashboard={dashboard} selection={selection} />
        <DrillDown dashboard={dashboard} sortField={sortField} pageIndex={pageIndex} />
      </div>
      <p className="muted small">
        Orders are created, edited and canceled in a table in a worker, and joined to their customers. Only
        the result rows that change reach this page.
      </p>
    </div>
  );
}
