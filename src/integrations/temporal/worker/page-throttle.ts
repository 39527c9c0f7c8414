import {
  defer,
  filter,
  mergeMap,
  race,
  Subject,
  take,
  timer,
  type Observable,
  type Subscription,
} from 'rxjs';

const MAX_PAGES_IN_PROGRESS = 4;
/** A run that has not waited again by then is doing other work, or has moved to another worker. */
const PERMIT_TIMEOUT_MS = 250;

/**
 * Limits how many busy subscriptions of one worker process a page at once. Each page costs a workflow task, so
 * without a limit they would fill the task queue ahead of signals and other workflows. Under load, pages grow instead.
 */
export class PageThrottle {
  readonly #requests = new Subject<{ runId: string; grant: () => void }>();
  readonly #releases = new Subject<string>();
  readonly #subscription: Subscription;

  constructor() {
    const holdPermit = ({ runId, grant }: { runId: string; grant: () => void }): Observable<unknown> =>
      defer(() => {
        grant();
        return race(this.#releases.pipe(filter((id) => id === runId)), timer(PERMIT_TIMEOUT_MS)).pipe(
          take(1),
        );
      });
    this.#subscription = this.#requests.pipe(mergeMap(holdPermit, MAX_PAGES_IN_PROGRESS)).subscribe();
  }

  /** Resolves when the run may be woken. Permits are granted in order. */
  acquire(runId: string): Promise<void> {
    return new Promise((grant) => this.#requests.next({ runId, grant }));
  }

  /** Releases the run's permit, if it holds one. */
  release(runId: string): void {
    this.#releases.next(runId);
  }

  /** Drops the queued requests, whose promises never settle. */
  close(): void {
    this.#subscription.unsubscribe();
  }
}
