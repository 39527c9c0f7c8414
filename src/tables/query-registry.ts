import { defer, EMPTY, map, merge, Observable, of, share, Subject, switchMap, tap } from 'rxjs';
import type { Row } from '../plan/request-types.ts';
import { getPlanHash, type Plan } from '../plan/plan.ts';
import type { ChunkPatch } from '../plan/result-types.ts';
import { LiveView, type ViewOptions } from './live-view.ts';
import { observeFlushes } from './observe-flushes.ts';
import type { Relation } from './relation.ts';

/** A patch, with the request that it answers. */
export type QueryPatch = ChunkPatch & { readonly request: unknown };

interface SharedQuery {
  readonly view: LiveView;
  readonly patches: Observable<ChunkPatch>;
  readonly urgentTriggers: Subject<void>;
}

/** The queries that are running on one table. Those with the same request and options share one view. */
export class QueryRegistry {
  readonly #queries = new Map<string, SharedQuery>();
  readonly #relation: Relation;

  constructor(relation: Relation) {
    this.#relation = relation;
  }

  /** Emits the patches of the latest request. The first patch of a request deletes the rows of the one before it. */
  observePatches(
    requests: Observable<unknown>,
    createPlan: (request: unknown) => Plan,
    options: ViewOptions,
  ): Observable<QueryPatch> {
    return defer(() => {
      let sequence = 0;
      let emittedView: LiveView | undefined;
      let obsoleteRows: readonly Row[] | undefined;
      return requests.pipe(
        switchMap((request) => {
          obsoleteRows ??= options.emit === 'deltas' ? emittedView?.executor.getRows() : undefined;
          const { view, patches } = this.#getQuery(createPlan(request), options);
          const snapshot = view.getSnapshot();
          return (snapshot ? merge(patches, of(snapshot)) : patches).pipe(
            map((patch) => {
              const deletes = obsoleteRows ?? patch.deletes;
              [emittedView, obsoleteRows] = [view, undefined];
              return { ...patch, sequence: sequence++, deletes, request };
            }),
          );
        }),
      );
    });
  }

  #getQuery(plan: Plan, options: ViewOptions): SharedQuery {
    // The hash covers neither the order of the columns nor the limits.
    const key = JSON.stringify([
      getPlanHash(plan),
      plan.columns,
      plan.declaredAttributes,
      plan.limits,
      options.every,
      options.emit,
    ]);
    // A new subscriber starts from the current rows, not from the last throttled chunk. The flush may end the query.
    this.#queries.get(key)?.urgentTriggers.next();
    return this.#queries.getOrInsertComputed(key, () => {
      const view = new LiveView(this.#relation, plan, options);
      const urgentTriggers = new Subject<void>();
      const removeQuery = (): void => {
        if (this.#queries.get(key)?.view === view) this.#queries.delete(key);
      };
      // `finalize` would run too late for a subscriber that requests the query again from one of its notifications.
      const patches = new Observable<ChunkPatch>((subscriber) => {
        subscriber.add(removeQuery);
        observeFlushes(this.#relation, view, options, EMPTY, urgentTriggers)
          .pipe(tap({ error: removeQuery, complete: removeQuery }))
          .subscribe(subscriber);
      });
      return { view, patches: patches.pipe(share()), urgentTriggers };
    });
  }
}
