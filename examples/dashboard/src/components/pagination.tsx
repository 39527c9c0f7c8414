import type { ReactNode } from 'react';
import { formatInteger } from '../format';

interface Props {
  /** From 0. */
  readonly pageIndex: number;
  readonly pageSize: number;
  readonly rowCount: number;
  /** Whether `rowCount` is only a lower bound, as while a scan runs. */
  readonly isLowerBound?: boolean;
  readonly onChange: (pageIndex: number) => void;
}

/** The range of rows that a table shows, and the buttons that change it if there are several pages. */
export function Pagination({ pageIndex, pageSize, rowCount, isLowerBound, onChange }: Props): ReactNode {
  const lastPageIndex = Math.max(Math.ceil(rowCount / pageSize) - 1, 0);
  if (lastPageIndex === 0 && pageIndex === 0) return `${formatInteger(rowCount)} in all`;
  const endRow = Math.min((pageIndex + 1) * pageSize, rowCount);
  const startRow = Math.min(pageIndex * pageSize + 1, endRow);
  // A disabled button would lose the focus, so one that has no effect is only `aria-disabled`.
  const renderButton = (label: string, symbol: string, requestedIndex: number): ReactNode => {
    const targetIndex = Math.max(Math.min(requestedIndex, lastPageIndex), 0);
    return (
      <button
        className="icon"
        aria-label={label}
        aria-disabled={targetIndex === pageIndex}
        onClick={() => onChange(targetIndex)}
      >
        {symbol}
      </button>
    );
  };
  return (
    <span className="pagination" role="group" aria-label="Pages">
      <span aria-live="polite">
        {formatInteger(startRow)}–{formatInteger(endRow)} of {formatInteger(rowCount)}
        {isLowerBound && '+'}
      </span>
      {renderButton('First page', '«', 0)}
      {renderButton('Previous page', '‹', pageIndex - 1)}
      {renderButton('Next page', '›', pageIndex + 1)}
      {renderButton(isLowerBound ? 'Last known page' : 'Last page', '»', lastPageIndex)}
    </span>
  );
}
