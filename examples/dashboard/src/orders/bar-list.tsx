import type { ReactNode } from 'react';

interface Props {
  readonly items: readonly { readonly name: string; readonly value: number }[];
  /** Undefined if the list has no filter. */
  readonly selectedNames: readonly string[] | undefined;
  readonly onChange: (selectedNames: readonly string[] | undefined) => void;
  readonly formatValue: (value: number) => string;
  /** The number of rows to reserve height for, so that a filter does not shift the layout. */
  readonly rowCount?: number;
  /** Shown if `items` is empty. */
  readonly emptyText?: string | undefined;
}

/** A horizontal bar chart whose bars are toggle buttons. */
export function BarList({
  items,
  selectedNames,
  onChange,
  formatValue,
  rowCount = items.length,
  emptyText,
}: Props): ReactNode {
  const maxValue = Math.max(1, ...items.map(({ value }) => value));

  function toggleName(name: string): void {
    const names = new Set(selectedNames).symmetricDifference(new Set([name]));
    onChange(names.size > 0 ? [...names] : undefined);
  }

  if (items.length === 0 && emptyText) return <p className="empty">{emptyText}</p>;
  return (
    <div
      className="bar-list"
      data-filtered={selectedNames !== undefined}
      style={{ gridTemplateRows: `repeat(${rowCount}, 1fr)` }}
    >
      {items.map(({ name, value }) => (
        <button
          key={name}
          aria-pressed={selectedNames?.includes(name) ?? false}
          onClick={() => toggleName(name)}
        >
          <span className="name">{name}</span>
          <span className="track">
            <span style={{ scale: `${value / maxValue} 1` }} />
          </span>
          <span>{formatValue(value)}</span>
        </button>
      ))}
    </div>
  );
}
