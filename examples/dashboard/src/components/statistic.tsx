import type { CSSProperties, ReactNode } from 'react';

export type ValueStatus =
  'running' | 'approximate' | 'pending' | 'final' | 'incomplete' | 'catching up' | 'stale';

const DESCRIPTIONS: Record<ValueStatus, string> = {
  running: 'True for the rows read so far',
  approximate: 'From a sketch of fixed size',
  pending: 'It needs every row, so it is computed at the end',
  final: 'It covers every row',
  incomplete: 'The read failed before its end',
  'catching up': 'Newer records have not been read yet',
  stale: 'It is no longer being updated',
};

export function Badge({ status }: { readonly status: ValueStatus }): ReactNode {
  return (
    <span className="badge" data-status={status} title={DESCRIPTIONS[status]}>
      {status}
    </span>
  );
}

/** Shown in place of a value that is pending. */
export function Placeholder(): ReactNode {
  return <span className="placeholder" role="img" aria-label="pending" />;
}

interface StatisticProps {
  readonly label: string;
  /** Undefined while it is pending. Its font size is reduced until it fits. */
  readonly value: string | undefined;
  readonly statuses: readonly ValueStatus[];
}

export function Statistic({ label, value, statuses }: StatisticProps): ReactNode {
  return (
    <>
      <span className="label">{label}</span>
      <span className="value" style={{ '--length': value?.length ?? 1 } as CSSProperties}>
        {value ?? <Placeholder />}
      </span>
      <span className="badges">
        {statuses.map((status) => (
          <Badge key={status} status={status} />
        ))}
      </span>
    </>
  );
}

/** `fraction` is from 0 to 1. */
export function Bar({ fraction }: { readonly fraction: number }): ReactNode {
  return (
    <span className="bar">
      <span style={{ transform: `scaleX(${fraction || 0})` }} />
    </span>
  );
}
