import { useMemo, useState, type ReactNode } from 'react';
import { formatValue } from '../format';
import { Statistic, type ValueStatus } from '../components/statistic';
import { getAggregateColumns, type AggregateColumn } from './aggregate-columns';
import type { QueryResult } from './engine';
import { GroupTable } from './group-table';
import { ResultChart } from './result-chart';

interface Props {
  readonly result: QueryResult;
  readonly isStale: boolean;
  readonly hasFailed: boolean;
}

export function Results({ result, isStale, hasFailed }: Props): ReactNode {
  const { chunk, query } = result;
  const aggregates = useMemo(() => getAggregateColumns(query), [query]);
  const [selectedKey, setSelectedKey] = useState('aggregate0');
  const selectedAggregate = aggregates.find(({ key }) => key === selectedKey) ?? aggregates[0]!;
  // `operator` is null for an aggregate that needs all rows, until the last chunk.
  const getOverallValue = (key: string): unknown => chunk.components!.aggregate[key]!.operator?.value;

  function getStatus(key: string): ValueStatus {
    if (chunk.stop) return 'final';
    if (hasFailed) return 'incomplete';
    return getOverallValue(key) === undefined ? 'pending' : 'running';
  }

  function renderTile({ key, label, format, isApproximate }: AggregateColumn): ReactNode {
    const value = getOverallValue(key);
    return (
      <button
        key={key}
        className="card tile"
        aria-pressed={key === selectedAggregate.key}
        onClick={() => setSelectedKey(key)}
      >
        <Statistic
          label={label}
          value={value === undefined ? value : formatValue(value, format)}
          statuses={isApproximate ? [getStatus(key), 'approximate'] : [getStatus(key)]}
        />
      </button>
    );
  }

  return (
    <div className="stack results" data-stale={isStale}>
      <div className="tiles" role="group" aria-label="Aggregate to chart">
        {aggregates.map(renderTile)}
      </div>
      {query.groups.length > 0 && (
        <>
          <ResultChart chunk={chunk} groups={query.groups} aggregate={selectedAggregate} />
          <GroupTable result={result} aggregates={aggregates} />
        </>
      )}
    </div>
  );
}
