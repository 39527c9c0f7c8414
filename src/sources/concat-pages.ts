import {
  concatAll,
  defer,
  forkJoin,
  from,
  map,
  of,
  queueScheduler,
  subscribeOn,
  takeWhile,
  type Observable,
} from 'rxjs';
import type { BatchPage } from '../core/record-batch.ts';
import { isAnyObservable, type AnyObservable } from '../core/observable.ts';
import { observableValidator, offsetValidator, checkArgument, checkOptions } from '../core/options.ts';
import { DONE, createPage, type Input, type Mutable, type Page } from '../core/page.ts';
import { createSource, describeSource, type SourceDescriptor, type OpenOptions } from '../core/source.ts';
import { openPages } from '../operators/open-pages.ts';

interface ConcatOptions {
  /** Start after this offset of the joined read. */
  readonly after?: number | undefined;
}

function openParts<T>(
  parts: readonly SourceDescriptor<unknown>[],
  options: OpenOptions,
): Observable<Page<T>> {
  const { after = -1, passToken, ignoreTimeLimits, paused, rejectArrays } = options;
  const identities = options.identity === undefined ? [] : (JSON.parse(options.identity) as string[]);
  let shift = 0;

  function shiftPage(page: Page<T>, part: number): Page<T> {
    const shiftedOffsets = Array.from(page.offsets, (offset) => offset + shift);
    const skippedCount = shiftedOffsets.findLastIndex((offset) => offset <= after) + 1;
    const lastOffset = page.lastOffset + shift;
    const shifted: Mutable<BatchPage<T>> = {
      ...page,
      values: page.values.slice(skippedCount),
      offsets: shiftedOffsets.slice(skippedCount),
      lastOffset: Math.max(lastOffset, after),
    };
    // A part's cursor does not identify a position in the concatenation.
    delete shifted.cursor;
    if (lastOffset <= after) delete shifted.skipped;
    const fraction = page.stop === 'Done' ? 1 : page.progress;
    if (fraction !== undefined) shifted.progress = (part + fraction) / parts.length;
    if (part < parts.length - 1) {
      delete shifted.done;
      if (page.stop === 'Done') {
        delete shifted.stop;
        shift = lastOffset + 1;
      }
    }
    return shifted;
  }

  // A batch cannot start at `after`, so a read that skips records requests rows.
  const pushdown = after < 0 ? { columns: options.columns, rows: options.rows } : {};
  const reads = parts.map((part, index) =>
    openPages<T>(part, {
      ...pushdown,
      passToken,
      ignoreTimeLimits,
      paused,
      rejectArrays,
      identity: identities[index + 1],
    }).pipe(
      map((page) => shiftPage(page, index)),
      // Synchronous parts would otherwise be subscribed recursively, and overflow the stack.
      subscribeOn(queueScheduler),
    ),
  );
  const firstPage = of(createPage<T>(after, [], parts.length > 0 ? {} : DONE));
  return from([firstPage, ...reads]).pipe(
    concatAll(),
    takeWhile((page) => page.stop === undefined, true),
  );
}

/**
 * Concatenates reads, with consecutive offsets. The next read starts when one is `Done`. Any other stop ends
 * the concatenation, so an incomplete read is never reported as `Done`.
 *
 * ```text
 * first                        -a-b|
 * second                           -c-|
 * concatPages(first, second)   -a-b-c-|    stop: 'Done', lastOffset: 2
 * ```
 *
 * @param sources The reads in order, optionally followed by `{ after }`, an offset of the concatenation (default -1).
 * @throws `INVALID_OPTION` for an invalid argument.
 */
export function concatPages<T>(
  ...sources: AnyObservable<Input<T>>[] | [...AnyObservable<Input<T>>[], ConcatOptions]
): Observable<Page<T>> {
  const last = sources.at(-1);
  const hasOptions = last !== undefined && !isAnyObservable(last);
  const options = (hasOptions ? last : {}) as ConcatOptions;
  checkOptions('concatPages', options, { after: offsetValidator });
  const parts = (hasOptions ? sources.slice(0, -1) : sources).map((source) => {
    checkArgument('concatPages', 'each source', source, observableValidator);
    return describeSource(source as Observable<unknown>);
  });
  const immutable = parts.length > 0 && parts.every((part) => part.immutable && part.identity);
  const total = parts.reduce((sum, part) => sum + (part.estimatedTotal ?? NaN), 0);

  return createSource({
    open: (open) => defer(() => openParts<T>(parts, { ...open, after: open.after ?? options.after })),
    identity: immutable
      ? () =>
          forkJoin(parts.map((part) => part.identity!())).pipe(
            map((ids) => JSON.stringify([options.after ?? -1, ...ids])),
          )
      : undefined,
    immutable,
    estimatedTotal: Number.isNaN(total) ? undefined : Math.max(total - (options.after ?? -1) - 1, 0),
    replayable: parts.every((part) => part.replayable),
    seekable: parts.every((part) => part.replayable),
    pausable: parts.every((part) => part.pausable),
  });
}
