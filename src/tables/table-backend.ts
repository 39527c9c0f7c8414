import type { Observable } from 'rxjs';
import type { Component } from '../components/define-component.ts';
import { TideError } from '../core/errors.ts';
import { createEnumValidator, durationValidator, type Validator, type Validators } from '../core/options.ts';
import { PARSE_VALIDATORS } from '../engine/execute.ts';
import type { EmitMode, EmitOptions } from '../plan/result-types.ts';
import type { CrossfilterPatch, ViewRequests } from './crossfilter.ts';
import type { JoinSpec } from './joined-relation.ts';
import type { QueryPatch } from './query-registry.ts';

/** The options of `Table.observeQuery` and `Table.observeCrossfilter`. */
export interface QueryOptions<
  Custom extends Component = never,
  Emit extends EmitMode = EmitMode,
> extends EmitOptions<Emit> {
  /** The minimum interval between chunks, in milliseconds. With 0, each list of changes emits synchronously. Default: 16. */
  readonly every?: number | undefined;
  /** Custom aggregators. For a table in a worker, pass them to `serveEngine` instead. */
  readonly components?: readonly Custom[] | undefined;
}

/** What runs the operations of a `Table`: this thread, or a worker. Results are patches in both cases. */
export interface TableBackend {
  readonly keyFields: readonly string[];
  observeQuery(requests: Observable<unknown>, options: QueryOptions<Component>): Observable<QueryPatch>;
  observeCrossfilter(
    views: Observable<ViewRequests>,
    filters: Observable<unknown>,
    options: QueryOptions<Component>,
  ): Observable<CrossfilterPatch>;
  join(other: TableBackend, spec: JoinSpec): TableBackend;
  close(): void;
}

export const QUERY_VALIDATORS: Validators<QueryOptions> = {
  every: durationValidator,
  emit: /* @__PURE__ */ createEnumValidator('snapshots', 'deltas'),
  components: PARSE_VALIDATORS.components,
};

export const fieldsValidator: Validator = [
  'a field name, or a list of them',
  (value) =>
    toFieldList(value as string).length > 0 &&
    toFieldList(value as string).every((field) => typeof field === 'string'),
];

export function toFieldList(fields: string | readonly string[] | undefined): readonly string[] {
  return fields === undefined ? [] : [fields].flat();
}

export function createClosedError(): TideError {
  return new TideError(
    'TABLE_CLOSED',
    'The table is closed, and its rows are freed. Create another with createTable.',
  );
}
