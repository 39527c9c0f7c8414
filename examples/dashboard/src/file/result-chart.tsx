import type { ReactNode } from 'react';
import type { Chunk } from 'rx-tide';
import { formatValue, formatInteger } from '../format';
import { Bar } from '../components/statistic';
import { Panel } from '../components/panel';
import { TimeChart } from '../components/time-chart';
import { formatKey, type AggregateColumn } from './aggregate-columns';
import { GROUPS_PER_REQUEST, type Group } from './query';

const MAX_LINES = 6;
const MAX_BARS = 10;

interface Props {
  readonly chunk: Chunk;
  readonly groups: readonly Group[];
  readonly aggregate: AggregateColumn;
}

const toNumber = (value: unknown): number | null => (typeof value === 'number' ? value : null);

/** A line for each of the second group's largest keys. */
function Lines({ chunk, groups, aggregate: { key, label, format } }: Props): ReactNode {
  const series = new Map<string, { rows: number; values: Map<unknown, unknown> }>();
  for (const row of chunk.rows) {
    const name = groups.length > 1 ? formatKey(row.group1) : label;
    const line = series.get(name) ?? series.set(name, { rows: 0, values: new Map() }).get(name)!;
    line.rows += row.rows as number;
    line.values.set(row.group0, row[key]);
  }
  const dates = [...new Set(chunk.rows.map((row) => row.group0))].filter((date) => typeof date === 'string');
  const lines = [...series]
    .sort(([, left], [, right]) => right.rows - left.rows)
    .slice(0, MAX_LINES)
    .sort(([left], [right]) => left.localeCompare(right))
    .map(([name, { values }]) => ({ name, values: dates.map((date) => toNumber(values.get(date))) }));
  const notes = [
    series.size > MAX_LINES && `The ${MAX_LINES} lines with the most rows`,
    chunk.rows.length > GROUPS_PER_REQUEST && `The first ${formatInteger(chunk.rows.length)} groups`,
  ];
  return (
    <Panel title={label} note={notes.filter(Boolean).join('. ') || `By ${groups[0]!.unit}`}>
      <TimeChart
        label={`${label} over time`}
        axis={groups[0]!.unit!}
        times={dates.map((date) => Date.parse(date))}
        lines={lines}
        format={format}
      />
    </Panel>
  );
}

function Bars({ chunk, groups, aggregate: { key, label, format } }: Props): ReactNode {
  const getMagnitude = (row: Chunk['rows'][number]): number => Math.abs(toNumber(row[key]) ?? 0);
  const rows = chunk.rows
    .toSorted((left, right) => getMagnitude(right) - getMagnitude(left))
    .slice(0, MAX_BARS);
  const scope =
    chunk.rows.length > GROUPS_PER_REQUEST
      ? ` of the ${formatInteger(chunk.rows.length)} groups with the most rows`
      : '';
  return (
    <Panel title={label} note={chunk.rows.length > MAX_BARS && `The ${MAX_BARS} largest${scope}`}>
      <ol className="bars">
        {rows.map((row, index) => (
          <li key={index} data-negative={(toNumber(row[key]) ?? 0) < 0}>
            <span>{groups.map((_, level) => formatKey(row[`group${level}`])).join(' · ')}</span>
            <Bar fraction={getMagnitude(row) / getMagnitude(rows[0]!)} />
            <span>{formatValue(row[key], format)}</span>
          </li>
        ))}
      </ol>
    </Panel>
  );
}

export function ResultChart(props: Props): ReactNode {
  const { chunk, groups, aggregate } = props;
  const [firstRow] = chunk.rows;
  if (firstRow && aggregate.key in firstRow)
    return groups[0]!.unit ? <Lines {...props} /> : <Bars {...props} />;
  return (
    <Panel title={aggregate.label}>
      <p className="empty">
        {firstRow
          ? 'This aggregate needs every row, so it is computed at the end.'
          : `No row ${chunk.stop ? 'passes' : 'has yet passed'} the filter.`}
      </p>
    </Panel>
  );
}
