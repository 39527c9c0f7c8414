import { defer, map, type MonoTypeOperatorFunction } from 'rxjs';

interface AppendChunk {
  readonly kind: 'append';
  readonly rows: readonly unknown[];
  readonly sequence: number;
}

function isAppendChunk(value: unknown): value is AppendChunk {
  const { kind, rows, sequence } = (value ?? {}) as Partial<AppendChunk>;
  return kind === 'append' && Array.isArray(rows) && typeof sequence === 'number';
}

/**
 * Converts each `append` chunk to a `snapshot` of all the rows of its run, for a consumer that keeps only the
 * latest value, such as a signal or an `async` pipe. Other values pass unchanged. The rows restart when
 * `sequence` does not increase, which means that `switchMap` or `retry` has started another run.
 *
 * ```ts
 * const chunk = toSignal(csv(file).pipe(processStream({ where: 'price > 100' }), accumulateRows()));
 * ```
 */
export function accumulateRows<T>(): MonoTypeOperatorFunction<T> {
  return (source) =>
    defer(() => {
      let previous: AppendChunk | undefined;
      let rows: readonly unknown[] = [];
      return source.pipe(
        map((value) => {
          if (!isAppendChunk(value)) return value;
          if (value !== previous) {
            if (previous && value.sequence <= previous.sequence) rows = [];
            if (value.rows.length > 0) rows = rows.concat(value.rows);
            previous = value;
          }
          return { ...value, kind: 'snapshot', rows } as T;
        }),
      );
    });
}
