import {
  asyncScheduler,
  defer,
  Observable,
  Subscription,
  takeUntil,
  throwError,
  type SchedulerLike,
} from 'rxjs';
import type { Component } from '../components/define-component.ts';
import { checkArgument } from '../core/options.ts';
import { DEFAULT_EVERY_MS } from '../engine/execute.ts';
import type { RequestLimits } from '../plan/limits.ts';
import { planRequest } from '../plan/plan.ts';
import {
  observeCrossfilterPatches,
  type CrossfilterPatch,
  type Planner,
  type ViewRequests,
} from './crossfilter.ts';
import { JoinedRelation, type JoinSpec } from './joined-relation.ts';
import type { ViewOptions } from './live-view.ts';
import { QueryRegistry, type QueryPatch } from './query-registry.ts';
import type { Relation } from './relation.ts';
import { createClosedError, type QueryOptions, type TableBackend } from './table-backend.ts';

interface Settings {
  readonly limits?: RequestLimits | undefined;
  readonly scheduler?: SchedulerLike | undefined;
}

/** Runs the queries of a table on this thread. */
export class LocalBackend implements TableBackend {
  readonly keyFields: readonly string[];
  readonly #relation: Relation;
  readonly #lifetime: Subscription;
  readonly #settings: Settings;
  readonly #queries: QueryRegistry;

  constructor(relation: Relation, lifetime: Subscription, settings: Settings) {
    this.keyFields = relation.keyFields;
    this.#relation = relation;
    this.#lifetime = lifetime;
    this.#settings = settings;
    this.#queries = new QueryRegistry(relation);
  }

  observeQuery(requests: Observable<unknown>, options: QueryOptions<Component>): Observable<QueryPatch> {
    return this.#untilClosed(
      this.#queries.observePatches(requests, this.#createPlanner(options), this.#getViewOptions(options)),
    );
  }

  observeCrossfilter(
    views: Observable<ViewRequests>,
    filters: Observable<unknown>,
    options: QueryOptions<Component>,
  ): Observable<CrossfilterPatch> {
    return this.#untilClosed(
      observeCrossfilterPatches(
        this.#relation,
        views,
        filters,
        this.#createPlanner(options),
        this.#getViewOptions(options),
      ),
    );
  }

  join(other: TableBackend, spec: JoinSpec): TableBackend {
    checkArgument('joinTable', 'other', other, [
      'a table of the same thread',
      () => other instanceof LocalBackend,
    ]);
    const right = other as LocalBackend;
    const lifetime = new Subscription();
    const relation = new JoinedRelation(this.#relation, right.#relation, spec, lifetime);
    for (const parent of [this, right]) parent.#lifetime.add(lifetime);
    return new LocalBackend(relation, lifetime, this.#settings);
  }

  /** Subscribes to the source without waiting for a query. */
  connect(): void {
    this.#relation.connect();
  }

  close(): void {
    this.#lifetime.unsubscribe();
  }

  #untilClosed<T>(patches: Observable<T>): Observable<T> {
    const closing = new Observable<void>((subscriber) => {
      const listener = new Subscription(() => subscriber.next());
      this.#lifetime.add(listener);
      return listener;
    });
    return defer(() =>
      this.#lifetime.closed ? throwError(createClosedError) : patches.pipe(takeUntil(closing)),
    );
  }

  #createPlanner({ components }: QueryOptions<Component>): Planner {
    return (request, path) => planRequest(request, { components, limits: this.#settings.limits }, path);
  }

  #getViewOptions({ every = DEFAULT_EVERY_MS, emit = 'snapshots' }: QueryOptions<Component>): ViewOptions {
    return { every, emit, scheduler: this.#settings.scheduler ?? asyncScheduler };
  }
}
