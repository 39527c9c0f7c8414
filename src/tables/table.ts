import { combineLatest, map, of, defer, type Observable } from 'rxjs';
import type { Component } from '../components/define-component.ts';
import {
  isAnyObservable,
  toObservable,
  type AnyObservable,
  type PlatformObservable,
} from '../core/observable.ts';
import {
  checkArgument,
  checkOptions,
  createEnumValidator,
  objectValidator,
  type Validator,
} from '../core/options.ts';
import { createMaterializer } from '../engine/materializer.ts';
import type { CheckedRequest, FieldName } from '../plan/checked-request.ts';
import type { ResultRow, Row, TideRequest } from '../plan/request-types.ts';
import type { ChunkPatch, EmitMode, EmittedChunk } from '../plan/result-types.ts';
import type { CrossfilterFilters } from './crossfilter.ts';
import {
  fieldsValidator,
  QUERY_VALIDATORS,
  toFieldList,
  type QueryOptions,
  type TableBackend,
} from './table-backend.ts';

/** A chunk of a query, with the request that it answers. */
export type QueryChunk<
  Request = TideRequest,
  T = Row,
  Custom extends Component = never,
  Emit extends EmitMode = 'snapshots',
> = EmittedChunk<ResultRow<Request, T, Custom>, Emit> & { readonly request: Request };

/** The request of a view that is a request, or an Observable of them. */
type ViewRequest<View> =
  View extends Observable<infer Request>
    ? Request
    : View extends PlatformObservable<infer Request>
      ? Request
      : View;

/** All views of a cross-filter at one moment, and the filters that they answer. */
export interface CrossfilterResult<
  Views = Readonly<Record<string, TideRequest>>,
  T = Row,
  Custom extends Component = never,
  Emit extends EmitMode = 'snapshots',
> {
  readonly views: { readonly [Name in keyof Views]: QueryChunk<ViewRequest<Views[Name]>, T, Custom, Emit> };
  readonly filters: CrossfilterFilters;
}

/** The options of `Table.joinTable`. */
export interface JoinOptions<
  On = string | readonly string[],
  As extends string = string,
  Type extends 'left' | 'inner' = 'left' | 'inner',
> {
  /** The field, or the fields in order, that hold the other table's key. */
  readonly on: On;
  /** The field that gets the matching row. */
  readonly as: As;
  /** `'left'` keeps a row without a match, with null. `'inner'` leaves it out. Default: `'left'`. */
  readonly type?: Type | undefined;
}

export type JoinedRow<T, Other, As extends string, Type> = T extends unknown
  ? { [Key in keyof T as Key extends As ? never : Key]: T[Key] } & {
      readonly [Key in As]: Type extends 'inner' ? Other : Other | null;
    }
  : never;

const aliasValidator: Validator = [
  'a field name without a dot',
  (value) => typeof value === 'string' && /^[^.]+$/.test(value),
];

const toRequests = (request: unknown): Observable<unknown> =>
  isAnyObservable(request) ? toObservable(request) : of(request);

/** The current rows of a keyed feed. Create one with `createTable`, or in a worker with `workerEngine`. */
export class Table<T = Row, Served extends Component = never> implements Disposable {
  /** @internal Never set. It makes tables of different row types incompatible for the compiler. */
  declare readonly $row?: T;
  // A `#private` field could not be read through a Proxy.
  private readonly backend: TableBackend;

  constructor(backend: TableBackend) {
    this.backend = backend;
  }

  /** @internal As for `Store`, it keeps Vue from wrapping the internal state in proxies. */
  get [Symbol.toStringTag](): string {
    return 'Table';
  }

  // This overload is first, because only the first one tried gives the callback of a `map` its literal types.
  /**
   * Emits the result of the latest request over the current rows, at once and whenever it changes. It completes when
   * the source has stopped and the requests have completed, or when the table is closed.
   *
   * @param requests Each replaces the last, and is answered from the rows held. An invalid one fails this query
   *   alone, with `INVALID_REQUEST`.
   * @param options `every` (16 ms), `emit` (`'snapshots'`) and `components`.
   * @throws `INVALID_OPTION` for an unknown or invalid option.
   */
  observeQuery<
    const Request extends TideRequest<NoInfer<Custom | Served>>,
    Custom extends Component = never,
    Emit extends EmitMode = 'snapshots',
  >(
    requests: AnyObservable<Request>,
    options?: QueryOptions<Custom, Emit>,
  ): Observable<QueryChunk<Request, T, Custom | Served, Emit>>;
  /**
   * Emits the result of a request over the current rows, at once and whenever it changes. It completes when the
   * source has stopped, or when the table is closed.
   *
   * @param request An invalid one fails this query alone, with `INVALID_REQUEST`.
   * @param options `every` (16 ms), `emit` (`'snapshots'`) and `components`.
   * @throws `INVALID_OPTION` for an unknown or invalid option.
   */
  observeQuery<
    const Request extends TideRequest<NoInfer<Custom | Served>>,
    Custom extends Component = never,
    Emit extends EmitMode = 'snapshots',
  >(
    request: CheckedRequest<Request, T, Custom | Served>,
    options?: QueryOptions<Custom, Emit>,
  ): Observable<QueryChunk<Request, T, Custom | Served, Emit>>;
  observeQuery(request: unknown, options: QueryOptions<Component> = {}): Observable<unknown> {
    checkOptions('observeQuery', options, QUERY_VALIDATORS);
    const patches = this.backend.observeQuery(toRequests(request), options);
    return defer(() => patches.pipe(map(createMaterializer(options.emit))));
  }

  /**
   * Emits linked views. Each is filtered by every entry of the latest filters but the one of its own name, so an
   * entry that names no view filters them all. A view that has not changed keeps its identity, or with
   * `emit: 'deltas'` has an empty delta.
   *
   * @param views By name, a request or an Observable of them, such as the pages of a drill-down. A new request
   *   replaces only its view. Nothing is emitted until each view has a request.
   * @param filters Lists of filters by name. Until it emits there are none.
   * @param options `every` (16 ms), `emit` (`'snapshots'`) and `components`.
   * @throws `INVALID_OPTION` for an invalid argument. An invalid request or filter fails the Observable.
   */
  observeCrossfilter<
    const Views extends Readonly<
      Record<
        string,
        TideRequest<NoInfer<Custom | Served>> | AnyObservable<TideRequest<NoInfer<Custom | Served>>>
      >
    >,
    Custom extends Component = never,
    Emit extends EmitMode = 'snapshots',
  >(
    views: Views & {
      [Name in keyof Views]: NoInfer<
        Views[Name] extends AnyObservable<unknown> ? unknown : CheckedRequest<Views[Name], T, Custom | Served>
      >;
    },
    filters: AnyObservable<CrossfilterFilters>,
    options: QueryOptions<Custom, Emit> = {},
  ): Observable<CrossfilterResult<Views, T, Custom | Served, Emit>> {
    checkArgument('observeCrossfilter', 'views', views, objectValidator);
    checkArgument('observeCrossfilter', 'filters', filters, [
      'an Observable, such as of({})',
      isAnyObservable,
    ]);
    checkOptions('observeCrossfilter', options, QUERY_VALIDATORS);
    const requests = Object.entries(views).map(([name, view]) =>
      toRequests(view).pipe(map((request) => [name, request] as const)),
    );
    const latestRequests =
      requests.length > 0
        ? combineLatest(requests).pipe(map((entries) => Object.fromEntries(entries)))
        : of({});
    const patches = this.backend.observeCrossfilter(latestRequests, toObservable(filters), options);
    return defer(() => {
      const materializers = new Map<string, (patch: ChunkPatch) => object>();
      const chunks = new Map<string, object>();
      return patches.pipe(
        map((update) => {
          if (options.emit === 'deltas')
            for (const [name, chunk] of chunks) chunks.set(name, { ...chunk, upserts: [], deletes: [] });
          for (const [name, patch] of update.patches) {
            if (!materializers.has(name)) materializers.set(name, createMaterializer(options.emit));
            chunks.set(name, materializers.get(name)!(patch));
          }
          return { views: Object.fromEntries(chunks), filters: update.filters };
        }),
      );
    }) as Observable<CrossfilterResult<Views, T, Custom | Served, Emit>>;
  }

  /**
   * Returns a table in which each row has its match from `other`. A change to either side updates its queries. They
   * emit nothing until `other` has loaded. Closing either side closes the joined table.
   *
   * @param other A table with a key, on the same thread.
   * @param options `on`, `as` and `type`.
   * @throws `INVALID_OPTION` for an invalid argument. A field of `on` that no row has fails the queries with
   *   `UNKNOWN_COLUMN`.
   */
  joinTable<Other, const On extends string, const As extends string, Type extends 'left' | 'inner' = 'left'>(
    other: Table<Other, Served>,
    options: JoinOptions<(On & FieldName<T, On>) | readonly (On & FieldName<T, On>)[], As, Type>,
  ): Table<JoinedRow<T, Other, As, Type>, Served> {
    checkArgument('joinTable', 'other', other, [
      'a table with a key',
      () => other instanceof Table && other.backend.keyFields.length > 0,
    ]);
    checkOptions<JoinOptions>('joinTable', options, {
      on: fieldsValidator,
      as: aliasValidator,
      type: createEnumValidator('left', 'inner'),
    });
    const { keyFields } = other.backend;
    const on = toFieldList(options.on);
    checkArgument('joinTable', 'as', options.as, aliasValidator);
    checkArgument('joinTable', 'on', options.on, [
      `one field for each of the other table's key (${keyFields.join(', ')})`,
      () => on.length === keyFields.length,
    ]);
    return new Table(
      this.backend.join(other.backend, { on, as: options.as, isInner: options.type === 'inner' }),
    );
  }

  /** Unsubscribes from the source, completes the queries and frees the rows. A later query fails with `TABLE_CLOSED`. */
  close(): void {
    this.backend.close();
  }

  /** Calls `close`. */
  [Symbol.dispose](): void {
    this.close();
  }
}
