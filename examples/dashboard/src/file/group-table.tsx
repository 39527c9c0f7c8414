import { memo, useState, type ReactNode } from 'react';
import { EMPTY } from 'rxjs';
import type { Chunk } from 'rx-tide';
import { useLive } from 'rx-tide/react';
import { formatValue, getErrorMessage } from '../format';
import { Pagination } from '../components/pagination';
import { Panel } from '../components/panel';
import { Placeholder } from '../components/statistic';
import { formatKey, type AggregateColumn } from './aggregate-columns';
import { runQuery, type QueryResult } from './engine';
import { formatGroup, GROUPS_PER_REQUEST, type Group } from './query';

const PAGE_SIZE = 100;

interface RowProps {
  readonly row: Chunk['rows'][number];
  readonly groups: readonly Group[];
  readonly aggregates: readonly AggregateColumn[];
}

/** A row that has not changed is the same object, so React skips it. */
const TableRow = memo(({ row, groups, aggregates }: RowProps) => (
  <tr>
    {groups.map((_, index) => (
      <th key={index} scope="row">
        <span className="name">{formatKey(row[`group${index}`])}</span>
      </th>
    ))}
    {aggregates.map(({ key, format }) => (
      <td key={key}>{key in row ? formatValue(row[key], format) : <Placeholder />}</td>
    ))}
  </tr>
));

interface Props {
  readonly result: QueryResult;
  readonly aggregates: readonly AggregateColumn[];
}

/** Pages through all groups. Those past the rows of `result` are requested with an `offset`. */
export function GroupTable({ result: { chunk, source, query }, aggregates }: Props): ReactNode {
  const [selection, setSelection] = useState({ query, pageIndex: 0 });
  const pageIndex = selection.query === query ? selection.pageIndex : 0;
  const startIndex = (pageIndex * PAGE_SIZE) % GROUPS_PER_REQUEST;
  const offset = pageIndex * PAGE_SIZE - startIndex;
  const offsetRun = useLive(
    () => (offset > 0 ? runQuery(source, query, offset) : EMPTY),
    [source, query, offset],
  );
  const offsetChunk = offsetRun.stale ? undefined : offsetRun.value?.chunk;
  const { rows = [], stop } = (offset > 0 ? offsetChunk : chunk) ?? {};

  const pagination = (
    <Pagination
      pageIndex={pageIndex}
      pageSize={PAGE_SIZE}
      rowCount={offset + Math.max(rows.length, offset > 0 ? 1 : 0)}
      isLowerBound={!stop || rows.length > GROUPS_PER_REQUEST}
      onChange={(index) => setSelection({ query, pageIndex: index })}
    />
  );
  return (
    <Panel title="Groups" note={pagination}>
      <div key={pageIndex} className="scroller" tabIndex={0} role="group" aria-label="Table of groups">
        <table>
          <thead>
            <tr>
              {query.groups.map((group, index) => (
                <th key={index}>{formatGroup(group)}</th>
              ))}
              {aggregates.map(({ key, label }) => (
                <th key={key} className="number">
                  {label}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.slice(startIndex, startIndex + PAGE_SIZE).map((row) => (
              <TableRow
                key={JSON.stringify([row.group0, row.group1])}
                row={row}
                groups={query.groups}
                aggregates={aggregates}
              />
            ))}
          </tbody>
        </table>
        {offsetRun.status === 'error' && <p className="empty">{getErrorMessage(offsetRun.error)}</p>}
      </div>
    </Panel>
  );
}
