import { defer, type Observable } from 'rxjs';
import type { PauseSignal } from './backpressure.ts';
import { toObservable, type AnyObservable } from './observable.ts';
import type { Page } from './page.ts';
import { trackReads, type Read } from './read-tracking.ts';

export type { PauseSignal };

/** Bounds on the values of a field that are not null, as cells. A `time` is an ISO 8601 string. */
export type ValueRange =
  | { readonly type: 'number'; readonly min: number; readonly max: number }
  | { readonly type: 'string' | 'time'; readonly min: string; readonly max: string };

export type GetValueRange = (field: string) => ValueRange | undefined;

export interface OpenOptions {
  /**
   * For a source with statistics. If the consumer's filters reject every row of a partition, it returns the only
   * columns that need their values there. The source may then emit nulls for the others, and empty row objects.
   */
  readonly pruneColumns?: ((getRange: GetValueRange) => readonly string[] | undefined) | undefined;
  /** Start after this offset, instead of where the source would. Only for a seekable source. */
  readonly after?: number | undefined;
  /** The only fields that will be read. A source that can decode them alone emits pages with a `batch`. */
  readonly columns?: readonly string[] | undefined;
  /** The fields whose values are used as group keys, or as the key of a table. */
  readonly groupKeys?: readonly string[] | undefined;
  /** With `columns`: fill `values` with whole rows as well. */
  readonly rows?: boolean | undefined;
  /** An earlier result of `identity`. The read fails with `SOURCE_CHANGED` if the source no longer matches it. */
  readonly identity?: string | undefined;
  /** Reads that share it are passes over the same records. Later passes start at the first pass's offset. */
  readonly passToken?: object | undefined;
  readonly paused?: PauseSignal | undefined;
  /** Steps disable their `idle` and `timeout`: the consumer ends the read itself. */
  readonly ignoreTimeLimits?: boolean | undefined;
  /** The consumer emits no page, so a source over an array may emit views of it instead of copies. */
  readonly zeroCopy?: boolean | undefined;
  /** The consumer cannot use an array as a record, so a plain value that is an array is an error. */
  readonly rejectArrays?: boolean | undefined;
  /** The subscription that this opening serves. A step reports what it knows about its input there. */
  readonly read?: Read | undefined;
}

/** The capabilities of an rx-tide source. Backpressure, pushdown, second passes and caches depend on it. */
export interface SourceDescriptor<Emission> {
  /** A cold Observable of the read. */
  readonly open: (options: OpenOptions) => Observable<Emission>;
  /**
   * Emits once, and completes: an identifier of these records, which covers reader options and the start. It is
   * undefined for a stream that does not exist yet.
   */
  readonly identity?: (() => Observable<string | undefined>) | undefined;
  /** The identity is a hash of all the content, so a result can be cached under it. A stream's is not. */
  readonly immutable?: boolean | undefined;
  /** The identity is that of a source before some steps, whose functions cannot be compared. It is no cache key. */
  readonly hasOpaqueSteps?: boolean | undefined;
  /** The hash of the spec from which the records are generated. */
  readonly specHash?: string | undefined;
  /** The array that it reads, by offset. An array has no identity, so a saved state has a fingerprint of its rows. */
  readonly array?: readonly unknown[] | undefined;
  /** Each read starts at the head of a stream as it is then, so an earlier read's position does not apply. */
  readonly startsAtHead?: boolean | undefined;
  /** The expected number of records, where that is known before reading. */
  readonly estimatedTotal?: number | undefined;
  /** Opening it again yields the same records from the start. */
  readonly replayable: boolean;
  /** It supports `after`. */
  readonly seekable: boolean;
  /** It supports `paused`. */
  readonly pausable: boolean;
  /** It may emit plain values, or the pages of several reads. Any other source emits the pages of one read. */
  readonly isForeign?: boolean | undefined;
}

const descriptors = new WeakMap<object, SourceDescriptor<unknown>>();

/** Creates the public Observable of a descriptor. */
export function createSource<Emission>(descriptor: SourceDescriptor<Emission>): Observable<Emission> {
  const { open, isForeign, replayable } = descriptor;
  const source = isForeign
    ? defer(() => open({}))
    : (trackReads(replayable, (read) => open({ read }) as Observable<Page<unknown>>) as Observable<Emission>);
  descriptors.set(source, descriptor);
  return source;
}

/** Returns the descriptor of any Observable. One from another library can only be subscribed to. */
export function describeSource<Emission>(source: AnyObservable<Emission>): SourceDescriptor<Emission> {
  return (
    (descriptors.get(source) as SourceDescriptor<Emission> | undefined) ?? {
      open: () => toObservable(source),
      isForeign: true,
      replayable: false,
      seekable: false,
      pausable: false,
    }
  );
}

/** Creates an Observable of results computed from a source. It forwards the pause signal, and no other option. */
export function deriveResults<Emission>(
  { pausable }: Pick<SourceDescriptor<unknown>, 'pausable'>,
  open: (paused: PauseSignal | undefined) => Observable<Emission>,
): Observable<Emission> {
  return createSource({
    open: ({ paused }) => open(pausable ? paused : undefined),
    isForeign: true,
    replayable: false,
    seekable: false,
    pausable,
  });
}
