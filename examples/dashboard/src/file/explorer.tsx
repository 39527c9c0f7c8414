import { useState, type ReactNode } from 'react';
import { NEVER } from 'rxjs';
import { TideError, type InferredColumn } from 'rx-tide';
import { useLive } from 'rx-tide/react';
import { formatInteger } from '../format';
import { Notice } from '../components/notice';
import { AggregateControls, GroupControls } from './controls';
import { runQuery, type QueryResult } from './engine';
import { FilterControl } from './filter-control';
import { adaptQuery, createInitialQuery, type Query } from './query';
import { ReadError } from './read-error';
import { Results } from './results';
import type { Source } from './source';
import { TableSelect } from './source-controls';

interface Props {
  readonly source: Source;
  readonly columns: readonly InferredColumn[];
  /** Whether `columns` were read with the previous options of `source`. */
  readonly hasStaleColumns: boolean;
  readonly schemaError: unknown;
  readonly isSample: boolean;
  readonly onSource: (source: Source) => void;
  /** The button that opens another file. */
  readonly children: ReactNode;
}

function formatRowCount(result: QueryResult | undefined, hasFailed: boolean): string {
  const { total = 0, filtered = 0 } = result?.chunk.components?.run ?? {};
  const prefix = filtered < total ? `${formatInteger(filtered)} of ` : '';
  const suffix = result?.chunk.stop ? `in ${result.seconds.toFixed(2)} s` : hasFailed ? 'read' : 'so far';
  return `${prefix}${formatInteger(total)} ${total === 1 ? 'row' : 'rows'} ${suffix}`;
}

export function Explorer(props: Props): ReactNode {
  const { source, columns, hasStaleColumns, schemaError, isSample, onSource, children } = props;
  const [isWide] = useState(() => matchMedia('(width >= 900px)').matches);
  const [editedQuery, setEditedQuery] = useState<Query>();
  const query = editedQuery ? adaptQuery(editedQuery, columns) : createInitialQuery(columns);
  const changeQuery = (change: Partial<Query>): void => setEditedQuery({ ...query, ...change });
  const {
    value: result,
    error: queryError,
    stale,
  } = useLive(
    () => (hasStaleColumns ? NEVER : runQuery(source, query)),
    [source, hasStaleColumns, JSON.stringify(query)],
  );

  const currentResult = stale ? undefined : result;
  const filterError =
    queryError instanceof TideError && queryError.details.path === 'where' ? queryError : undefined;
  const readError = (filterError ? undefined : queryError) ?? schemaError;
  const controlProps = { columns, query, onChange: changeQuery };
  return (
    <div className="explorer">
      <details className="card" open={isWide}>
        <summary>Groups, aggregates and filter</summary>
        <div>
          <GroupControls {...controlProps} />
          <AggregateControls {...controlProps} />
          <FilterControl {...controlProps} runError={filterError} />
          {children}
        </div>
      </details>
      <div className="stack">
        <div className="heading">
          <h1 tabIndex={-1}>{source.name}</h1>
          {isSample && <span className="tag">Generated orders</span>}
          <TableSelect source={source} onSource={onSource} />
          <span className="row-count">{formatRowCount(currentResult, !!(queryError ?? schemaError))}</span>
          <progress aria-label="Fraction of the file read" value={currentResult?.chunk.progress ?? 0} />
        </div>
        {readError !== undefined && (
          <ReadError
            error={readError}
            source={source}
            onSource={onSource}
            onSkip={() => changeQuery({ skipInvalid: true })}
          />
        )}
        {currentResult?.chunk.issues
          .filter(({ code }) => code === 'INVALID_VALUE')
          .map(({ field, count, message }) => (
            <Notice key={field} tone="warning" title={`${formatInteger(count)} skipped in “${field}”`}>
              {message}
            </Notice>
          ))}
        {result && <Results result={result} isStale={stale} hasFailed={queryError !== undefined} />}
      </div>
    </div>
  );
}
