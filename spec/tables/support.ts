import { createTable } from 'rx-tide';
import { Subject } from 'rxjs';
import { onTestFinished } from 'vitest';

/** A table whose source takes a change, or an atomic list of them. */
export function createFedTable(options: any = { key: 'id' }) {
  const feed = new Subject<any>();
  const table: any = createTable(feed, { toChange: (change) => change, ...options });
  onTestFinished(() => table.close());
  return { table, feed, send: (changes) => feed.next(changes) };
}

/** Records all notifications of `source` until the test ends. */
export function record(source) {
  const log = {
    values: [] as any[],
    error: undefined as any,
    isComplete: false,
    get last() {
      if (this.error) throw this.error;
      return this.values.at(-1);
    },
  };
  const subscription = source.subscribe({
    next: (value) => log.values.push(value),
    error: (error) => (log.error = error),
    complete: () => (log.isComplete = true),
  });
  onTestFinished(() => subscription.unsubscribe());
  return Object.assign(log, { unsubscribe: () => subscription.unsubscribe() });
}

export const recordQuery = (table, request, options = {}) =>
  record(table.observeQuery(request, { every: 0, ...options }));

/** The reference for a table: a Map, which keeps its keys in order of first insertion. */
export function applyChanges(rows: Map<unknown, any>, changes: any[]) {
  for (const change of changes) {
    if (change.upsert) rows.set(change.upsert.id, change.upsert);
    else if (change.patch) {
      const fields = Object.entries(change.patch).filter(([, value]) => value !== undefined);
      rows.set(change.patch.id, { ...rows.get(change.patch.id), ...Object.fromEntries(fields) });
    } else if (change.replace) {
      for (const id of rows.keys()) if (!change.replace.some((row) => row.id === id)) rows.delete(id);
      for (const row of change.replace) rows.set(row.id, row);
    } else rows.delete(change.delete);
  }
}
