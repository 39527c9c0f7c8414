import { asyncScheduler, Observable, subscribeOn, Subscriber, type Observer } from 'rxjs';
import type { Page } from './page.ts';
import { subscribeWithin } from './subscribe.ts';

/** One subscription to a paged source, by code outside this library. */
export interface Read {
  /** Equal for all the reads of one Observable. */
  readonly sourceId: object;
  readonly replayable: boolean;
  /** The offset just before the first record that the source consumed. */
  startOffset?: number;
  /** Its records were plain values of another library's Observable, so its offsets are not positions in a source. */
  hasOnlyPlainValues?: boolean;
  /** It failed, or was unsubscribed, before its stop. */
  isInterrupted?: boolean;
  readonly interruptListeners: (() => void)[];
  error?: unknown;
  /** The read of the same source that this one repeats, in an attempt that `retry` discarded. */
  repeats?: Read | undefined;
  isRepeated?: boolean;
  /** The interrupted read instead of which `retry`, `catchError` or `switchMap` subscribed to this one. */
  replaces?: Read | undefined;
}

export interface PageTag {
  readonly read: Read;
  /** The index of the page in its read. */
  readonly index: number;
}

/** The reads upstream of one RxJS subscriber. */
interface Scope {
  readonly readsBySource: WeakMap<object, Read[]>;
  /** The `readsBySource` of each discarded attempt, newest first. */
  readonly discardedAttempts: Scope['readsBySource'][];
  interruption?: { readonly read: Read; readonly path: readonly Subscriber<never>[]; isHandled?: boolean };
  replacedRead?: Read;
  unobservedReads?: Set<Read>;
}

class Identity {
  constructor(target: object) {
    return target;
  }
}

/**
 * Adds a private field to a page's `offsets`, which `Identity` makes the `this` of the constructor. The tag is
 * invisible to deep equality and survives `{ ...page, values }`. A WeakMap would cost several times as much.
 */
class TaggedOffsets extends Identity {
  readonly #tag: PageTag;

  constructor(offsets: ArrayLike<number>, tag: PageTag) {
    super(offsets);
    this.#tag = tag;
  }

  static getTag(offsets: object): PageTag | undefined {
    return #tag in offsets ? offsets.#tag : undefined;
  }
}

/** RxJS's `concatMap` subscribes to its next source inside the previous one, if that completes synchronously. */
const MAX_NESTED_SUBSCRIPTIONS = 50;
let nestedSubscriptionCount = 0;

const scopes = new WeakMap<Subscriber<never>, Scope>();

export function getPageTag(page: Page<unknown>): PageTag | undefined {
  return TaggedOffsets.getTag(page.offsets);
}

function getScope(subscriber: Subscriber<never>): Scope {
  return scopes.getOrInsertComputed(subscriber, () => ({
    readsBySource: new WeakMap(),
    discardedAttempts: [],
  }));
}

/**
 * Returns a live set of the reads upstream of `subscriber` that emitted records which no code has accessed.
 * If all the pages of a read are dropped, no tag arrives, so this is the only evidence of the loss.
 */
export function getUnobservedReads(subscriber: Subscriber<never>): ReadonlySet<Read> {
  return (getScope(subscriber).unobservedReads ??= new Set());
}

/** Returns `subscriber` and the subscribers downstream of it, which RxJS 7 links through `destination`. */
function getDownstreamPath(subscriber: Subscriber<never>): Subscriber<never>[] {
  const path: Subscriber<never>[] = [];
  for (let node: unknown = subscriber; node instanceof Subscriber; node = Reflect.get(node, 'destination'))
    path.push(node);
  return path;
}

/**
 * Links a new read to the attempt that it replaces. Pages alone cannot distinguish the second read of `a` in
 * `concat(a, b).pipe(retry())`, which repeats the first, from that in `concat(a, b.pipe(retry()), a)`.
 */
function registerRead(read: Read, path: readonly Subscriber<never>[]): void {
  for (const subscriber of path) {
    const scope = getScope(subscriber);
    const { interruption } = scope;
    const attempt = interruption?.path[interruption.path.indexOf(subscriber) - 1];
    if (interruption && !interruption.isHandled && attempt?.closed) {
      interruption.isHandled = true;
      scope.discardedAttempts.unshift(getScope(attempt).readsBySource);
      scope.replacedRead = interruption.read;
    }
    for (const readsBySource of scope.discardedAttempts)
      read.repeats ??= readsBySource.get(read.sourceId)?.find((previous) => !previous.isRepeated);
    read.replaces ??= scope.replacedRead;
    scope.readsBySource.getOrInsert(read.sourceId, []).push(read);
  }
  if (read.repeats) read.repeats.isRepeated = true;
}

function interruptRead(read: Read): void {
  read.isInterrupted = true;
  for (const listener of read.interruptListeners.splice(0)) listener();
}

/** Returns an equal page that calls `onAccess` when a property other than the brand is read. */
function watchAccess<T>(page: Page<T>, onAccess: () => void): Page<T> {
  const watched = { $page: true } as Page<T>;
  for (const key of Object.keys(page).filter((name) => name !== '$page')) {
    Object.defineProperty(watched, key, {
      enumerable: true,
      configurable: true,
      get: () => (onAccess(), Reflect.get(page, key)),
      set(value) {
        Reflect.set(page, key, value);
      },
    });
  }
  return Object.defineProperty(watched, Symbol.for('nodejs.util.inspect.custom'), { value: () => page });
}

/** Creates an Observable that starts a `Read` for each subscription, and tags each page with it. */
export function trackReads<T>(
  replayable: boolean,
  open: (read: Read) => Observable<Page<T>>,
): Observable<Page<T>> {
  const sourceId = {};
  return new Observable((subscriber) => {
    const read: Read = { sourceId, replayable, interruptListeners: [] };
    const path = getDownstreamPath(subscriber);
    registerRead(read, path);
    let { unobservedReads } = getScope(path.at(-1)!);
    unobservedReads?.delete(read.repeats!);
    let index = 0;
    let hasStopped = false;

    subscriber.add(() => {
      if (hasStopped) return;
      interruptRead(read);
      const interruption = { read, path };
      for (const node of path) getScope(node).interruption = interruption;
    });
    const observer: Observer<Page<T>> = {
      next(input) {
        let page = getPageTag(input) ? { ...input, offsets: Array.from(input.offsets) } : input;
        new TaggedOffsets(page.offsets, { read, index: index++ });
        setStartOffset(read, page);
        hasStopped = page.stop !== undefined;
        if (unobservedReads && page.offsets.length > 0) {
          const reads = unobservedReads.add(read);
          page = watchAccess(page, () => reads.delete(read));
          unobservedReads = undefined;
        }
        subscriber.next(page);
      },
      error: (error: unknown) => {
        // `share` lets a retry subscribe before this subscription is torn down.
        read.error = error;
        interruptRead(read);
        subscriber.error(error);
      },
      complete: () => subscriber.complete(),
    };
    const pages = open(read);
    const isTooDeep = ++nestedSubscriptionCount > MAX_NESTED_SUBSCRIPTIONS;
    try {
      subscribeWithin(subscriber, isTooDeep ? pages.pipe(subscribeOn(asyncScheduler)) : pages, observer);
    } finally {
      nestedSubscriptionCount--;
    }
  });
}

/** Sets `read.startOffset` from the first page that has a known offset. A step calls it before it filters. */
export function setStartOffset(read: Read | undefined, page: Page<unknown>): void {
  if (read && !page.connecting) read.startOffset ??= page.lastOffset - page.offsets.length;
}
