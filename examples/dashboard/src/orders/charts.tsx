import type { ReactNode } from 'react';
import { Panel } from '../components/panel';
import { formatCompact, formatInteger } from '../format';
import { BarList } from './bar-list';
import { BrushChart } from './brush-chart';
import { updateSelection, type Selection } from './controls';
import { AMOUNT_STEP, type Dashboard } from './dashboard';
import { AMOUNT_LIMIT, CATEGORIES, DAY_MS, HISTORY_END_DAY, REGIONS, STATUSES } from './feed';
import {
  formatAmountBrush,
  formatCompactMoney,
  formatDay,
  formatDayBrush,
  formatDollars,
  formatFixedMoney,
} from './format';

interface Props {
  readonly dashboard: Dashboard | undefined;
  readonly selection: Selection;
}

const AMOUNT_AXIS = { first: 0, last: AMOUNT_LIMIT - AMOUNT_STEP, step: AMOUNT_STEP };

/** The linked charts. Each renders one view, and edits the entry of the selection that has the view's name. */
export function Charts({ dashboard, selection }: Props): ReactNode {
  const { overview, byDay, byAmount, byRegion, byCategory, byStatus, byCustomer } = dashboard ?? {};
  const days = overview?.rows ?? [];
  return (
    <>
      <Panel title="Revenue by day" note="UTC">
        {days.length > 0 && (
          <BrushChart
            label="Date"
            shape="area"
            // It spans the history from the start, so that it does not rescale under a brush while loading.
            axis={{ first: days[0]!.key!, last: Math.max(days.at(-1)!.key!, HISTORY_END_DAY), step: DAY_MS }}
            tickStep={14 * DAY_MS}
            buckets={byDay?.rows ?? []}
            brush={selection.byDay}
            onChange={(brush) => updateSelection({ byDay: brush })}
            formatKey={formatDay}
            formatBrush={formatDayBrush}
            formatValue={formatCompactMoney}
          />
        )}
      </Panel>
      <Panel title="Orders by amount">
        <BrushChart
          label="Amount"
          shape="bars"
          axis={AMOUNT_AXIS}
          tickStep={10 * AMOUNT_STEP}
          buckets={byAmount?.rows ?? []}
          brush={selection.byAmount}
          onChange={(brush) => updateSelection({ byAmount: brush })}
          formatKey={formatDollars}
          formatBrush={formatAmountBrush}
          formatValue={formatCompact}
        />
      </Panel>
      <Panel title="Region" note="Revenue">
        <BarList
          items={REGIONS.map((name) => ({
            name,
            value: byRegion?.rows.find((row) => row['customer.region'] === name)?.revenue ?? 0,
          }))}
          selectedNames={selection.byRegion}
          onChange={(names) => updateSelection({ byRegion: names })}
          formatValue={formatFixedMoney}
        />
      </Panel>
      <Panel title="Category" note="Revenue">
        <BarList
          items={CATEGORIES.map((name) => ({
            name,
            value: byCategory?.rows.find(({ category }) => category === name)?.revenue ?? 0,
          }))}
          selectedNames={selection.byCategory}
          onChange={(names) => updateSelection({ byCategory: names })}
          formatValue={formatFixedMoney}
        />
      </Panel>
      <Panel title="Status" note="Orders">
        <BarList
          items={STATUSES.map((name) => ({
            name,
            value: byStatus?.rows.find(({ status }) => status === name)?.count ?? 0,
          }))}
          selectedNames={selection.byStatus}
          onChange={(names) => updateSelection({ byStatus: names })}
          formatValue={formatInteger}
        />
      </Panel>
      <Panel title="Top ten customers" note="Revenue">
        <BarList
          items={
            byCustomer?.rows.map((row) => ({ name: row['customer.name']!, value: row.revenue ?? 0 })) ?? []
          }
          rowCount={10}
          emptyText={byCustomer && !byCustomer.behind ? 'No customer has a matching order.' : undefined}
          selectedNames={selection.byCustomer}
          onChange={(names) => updateSelection({ byCustomer: names })}
          formatValue={formatFixedMoney}
        />
      </Panel>
    </>
  );
}
