import type { ReactNode } from 'react';

interface PanelProps {
  readonly title: string;
  readonly note?: ReactNode;
  readonly children: ReactNode;
}

export function Panel({ title, note, children }: PanelProps): ReactNode {
  return (
    <section className="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        <span className="muted">{note}</span>
      </header>
      {children}
    </section>
  );
}

/** The title of a view. `generated` describes the data that is synthetic. */
export function Heading(props: { title: string; generated?: string; children: ReactNode }): ReactNode {
  return (
    <div className="heading">
      <h1 tabIndex={-1}>{props.title}</h1>
      {props.generated && <span className="tag">{props.generated}</span>}
      <p>{props.children}</p>
    </div>
  );
}
