import { asyncScheduler, Observable, Subject, type SchedulerLike, type Subscription } from 'rxjs';
import { TideError } from '../core/errors.ts';
import type { Page } from '../core/page.ts';
import { untilAborted } from '../core/signal.ts';
import { describeSource } from '../core/source.ts';
import { forwardErrors, subscribeWithin } from '../core/subscribe.ts';
import { ResettableTimer } from '../core/timer.ts';
import { subscribeToInput } from '../operators/input.ts';
import { resolveLimits, type RequestLimits } from '../plan/limits.ts';
import { AgeRetention, type AgeRetentionOptions } from './age-retention.ts';
import { ChangeParser } from './changes.ts';
import { StoredRelation } from './stored-relation.ts';

/** When the initial contents of a source have arrived. */
export type Loading = 'none' | 'untilCaughtUp' | 'untilStop';

/** A Subject is live by nature, and a file or an array is finite. Any other source may be a pending response. */
export function describeLoading(source: Observable<unknown>): Loading {
  if (source instanceof Subject) return 'none';
  const { immutable, estimatedTotal } = describeSource(source);
  return immutable || estimatedTotal !== undefined ? 'untilStop' : 'untilCaughtUp';
}

export interface TableWriterOptions {
  readonly keyFields: readonly string[];
  /** Default: that of `source`. In a worker it is that of the main thread's source. */
  readonly loading?: Loading | undefined;
  readonly toChange?: ((value: never) => unknown) | undefined;
  readonly retention?: (Partial<AgeRetentionOptions> & { readonly maxRows?: number }) | undefined;
  readonly limits?: RequestLimits | undefined;
  readonly scheduler?: SchedulerLike | undefined;
  readonly signal?: AbortSignal | undefined;
}

/** Applies the values of a source to a stored relation, one page or list at a time, and enforces its retention. */
export class TableWriter {
  readonly relation: StoredRelation;
  readonly #source: Observable<unknown>;
  readonly #options: TableWriterOptions;
  readonly #lifetime: Subscription;
  readonly #parser: ChangeParser;
  readonly #ageRetention: AgeRetention | undefined;
  readonly #expiryTimer: ResettableTimer;
  readonly #maxBytes: number;
  readonly #loading: Loading;
  readonly #commits = new Subject<void>();
  #isConnected = false;

  constructor(source: Observable<unknown>, options: TableWriterOptions, lifetime: Subscription) {
    const { keyFields, retention, scheduler = asyncScheduler } = options;
    this.#loading = options.loading ?? describeLoading(source);
    const isLoading = this.#loading !== 'none';
    const status = {
      lastOffset: -1,
      progress: 0,
      isBehind: false,
      isLoading,
      isReady: true,
      stop: undefined,
    };
    const commits = new Observable<void>((subscriber) => {
      this.#commits.subscribe(subscriber);
      this.#scheduleExpiry();
      return () => this.#scheduleExpiry();
    });
    const relation = (this.relation = new StoredRelation(keyFields, status, commits, () => this.#connect()));
    const ageRetention =
      retention?.field === undefined
        ? undefined
        : new AgeRetention(retention as AgeRetentionOptions, scheduler);
    this.#source = source;
    this.#options = options;
    this.#lifetime = lifetime;
    this.#parser = new ChangeParser(keyFields);
    this.#ageRetention = ageRetention;
    this.#maxBytes = resolveLimits(options.limits).memoryBytes;
    this.#expiryTimer = new ResettableTimer(scheduler, lifetime, () => this.#commit());
    if (ageRetention) relation.changes.subscribe((batch) => ageRetention.update(batch));
    lifetime.add(() => relation.clear());
  }

  #connect(): void {
    const options = this.#options;
    const commits = this.#commits;
    // Without a query there is no timer, so rows expire when the next one begins.
    if (this.#isConnected) return commits.observed ? undefined : this.#commit();
    this.#isConnected = true;
    const reading = new Observable<never>((subscriber) =>
      subscribeToInput(
        subscriber,
        describeSource(this.#source),
        { scheduler: options.scheduler, groupKeys: options.keyFields },
        {
          nextValue: (value, offset) =>
            forwardErrors(subscriber, () => {
              this.#parse(value, offset);
              this.#applyChanges({ lastOffset: offset });
            }),
          nextPage: (page) =>
            forwardErrors(subscriber, () => {
              for (let index = 0; index < page.values.length; index++)
                this.#parse(page.values[index], page.offsets[index]!);
              this.#applyChanges(page);
              if (page.stop) subscriber.complete();
            }),
          error: (error) => subscriber.error(error),
        },
      ),
    );
    subscribeWithin(this.#lifetime, reading.pipe(untilAborted(options.signal)), {
      error: (error: unknown) => commits.error(error),
    });
  }

  #parse(value: unknown, offset: number): void {
    const { toChange } = this.#options;
    if (toChange) this.#parser.addChanges(toChange(value as never), offset);
    else this.#parser.addUpsert(value, offset);
  }

  #applyChanges({ lastOffset, progress, behind, connecting, stop }: Partial<Page<unknown>>): void {
    const { relation } = this;
    const ageRetention = this.#ageRetention;
    const groups = this.#parser.drain();
    for (const group of groups) ageRetention?.validate(group);
    // Retention applies after each list, and a join checks its fields against the first rows.
    const canDefer = !stop && !this.#options.retention && relation.store.ids.size > 0;
    for (const group of groups)
      if (canDefer) relation.defer(group);
      else relation.apply(group);
    if (stop) relation.applyDeferredChanges();
    const { status } = relation;
    const wasEmpty = status.lastOffset < 0;
    const isBehind = !stop && (behind ?? connecting ?? false);
    status.lastOffset = connecting ? status.lastOffset : lastOffset!;
    status.progress = stop === 'Done' ? 1 : (progress ?? status.progress);
    status.isBehind = isBehind;
    const hasMore = isBehind || (!stop && (this.#loading === 'untilStop' || (progress ?? 1) < 1));
    status.isLoading = hasMore && (status.isLoading || wasEmpty);
    status.stop = stop;
    this.#commit();
    relation.copyDeferredRows();
    this.#checkMemory();
  }

  #commit(): void {
    const { relation } = this;
    if (this.#ageRetention) relation.deleteRows(this.#ageRetention.getExpiredIds());
    const excessCount = relation.store.ids.size - (this.#options.retention?.maxRows ?? Infinity);
    if (excessCount > 0) relation.deleteRows(relation.store.ids.getOldest(excessCount));
    this.#scheduleExpiry();
    this.#commits.next();
  }

  /** The timer runs only while a query observes the table, so that an idle table does not keep its process alive. */
  #scheduleExpiry(): void {
    if (this.#ageRetention)
      this.#expiryTimer.set(this.#commits.observed ? this.#ageRetention.getExpiryDelay() : Infinity);
  }

  #checkMemory(): void {
    const { relation } = this;
    const limit = this.#maxBytes;
    if (relation.getByteLength() <= limit) return;
    const offset = relation.status.lastOffset;
    const message = `The table exceeds ${limit} bytes at offset ${offset}, with ${relation.store.ids.size} rows. Set retention, drop unused fields in toChange, or raise limits.memoryBytes.`;
    throw new TideError('MEMORY_LIMIT_EXCEEDED', message, { limit, offset, option: 'memoryBytes' });
  }
}
