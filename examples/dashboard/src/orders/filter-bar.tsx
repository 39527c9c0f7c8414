import { useRef, type ReactNode } from 'react';
import { updateControls, updateSelection, type Selection } from './controls';
import { formatAmountBrush, formatDayBrush } from './format';

/** Lists the active filters. Each has a button that removes it. */
export function FilterBar({ selection }: { readonly selection: Selection }): ReactNode {
  const clearButton = useRef<HTMLButtonElement>(null);
  const { byDay, byAmount, ...lists } = selection;
  const labels = [
    ['byDay', byDay && formatDayBrush(byDay)],
    ['byAmount', byAmount && formatAmountBrush(byAmount)],
    ...Object.entries(lists).map(([name, values]) => [name, values?.join(', ')]),
  ].filter((entry): entry is [string, string] => entry[1] !== undefined);

  function removeFilter(name: string): void {
    updateSelection({ [name]: undefined });
    // The focused button is about to be unmounted.
    clearButton.current!.focus();
  }

  return (
    <div className="filter-bar" role="group" aria-label="Filters">
      <div>
        {labels.length === 0 && <span className="muted">Drag on a chart, or click a bar.</span>}
        {labels.map(([name, label]) => (
          <button key={name} aria-label={`Remove the filter ${label}`} onClick={() => removeFilter(name)}>
            {label}
            <span aria-hidden="true">×</span>
          </button>
        ))}
      </div>
      <button
        ref={clearButton}
        className="link"
        aria-disabled={labels.length === 0}
        onClick={() => updateControls({ selection: {}, pageIndex: 0 })}
      >
        Clear filters
      </button>
    </div>
  );
}
