import { Subscription, type Observable } from 'rxjs';
import { toObservable, type AnyObservable } from '../core/observable.ts';
import { checkArgument, observableValidator } from '../core/options.ts';
import type { Input } from '../core/page.ts';
import { LocalBackend } from './local-backend.ts';
import { toFieldList } from './table-backend.ts';
import { checkTableOptions, type TableOptions } from './table-options.ts';
import { TableWriter, type Loading } from './table-writer.ts';
import { Table } from './table.ts';

export function createLocalBackend(
  source: Observable<unknown>,
  options: TableOptions<never, unknown> & { readonly loading?: Loading },
): LocalBackend {
  const lifetime = new Subscription();
  const { relation } = new TableWriter(source, { ...options, keyFields: toFieldList(options.key) }, lifetime);
  return new LocalBackend(relation, lifetime, options);
}

/**
 * Keeps the current rows of a feed, and maintains queries over them incrementally. The table subscribes to `source`
 * at its first query, and stays subscribed until it is closed. The changes of one page or list are atomic.
 *
 * ```ts
 * const orders = createTable(events$, {
 *   key: 'id',
 *   toChange: (event) => (event.type === 'cancelled' ? { delete: event.id } : { upsert: event.order }),
 * });
 * orders.observeQuery({ groupBy: ['region'], aggregate: { n: { op: 'count' } } }).subscribe(render);
 * ```
 *
 * @param source An Observable of values or pages. Its error fails every query, as do `MISSING_KEY`, `INVALID_CHANGE`
 *   and `MEMORY_LIMIT_EXCEEDED`.
 * @param options `key`, `toChange`, `retention`, `limits`, `scheduler` and `signal`.
 * @throws `INVALID_OPTION` for an invalid argument.
 */
export function createTable<Value, T, const Key extends string = string>(
  source: AnyObservable<Input<Value>>,
  options: TableOptions<Value, T, Key> & { readonly toChange: object },
): Table<T>;
/** Without `toChange`, each value of `source` is a row. */
export function createTable<Value, T = Value, const Key extends string = string>(
  source: AnyObservable<Input<Value>>,
  options?: TableOptions<Value, T, Key>,
): Table<T>;
// The first overload has no default for `T`: `key` would be checked against it before `T` is inferred from `toChange`.
export function createTable(source: AnyObservable<unknown>, options: unknown = {}): Table<unknown> {
  checkArgument('createTable', 'source', source, observableValidator);
  checkTableOptions(options as object);
  return new Table(createLocalBackend(toObservable(source), options as object));
}
