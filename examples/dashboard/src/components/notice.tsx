import type { ReactNode } from 'react';

interface Props {
  readonly tone: 'error' | 'warning';
  readonly title: string;
  readonly children: ReactNode;
  /** The click handler of each button that resolves the problem, by its label. */
  readonly actions?: Readonly<Record<string, () => void>>;
}

export function Notice({ tone, title, children, actions = {} }: Props): ReactNode {
  return (
    <div className="notice" data-tone={tone} role="alert">
      <div>
        <strong>{title}</strong>
        <p>{children}</p>
      </div>
      {Object.entries(actions).map(([label, onClick]) => (
        <button key={label} onClick={onClick}>
          {label}
        </button>
      ))}
    </div>
  );
}
