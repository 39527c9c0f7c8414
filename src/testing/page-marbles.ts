import { concat, last, map, of, takeWhile, type Observable } from 'rxjs';
import type { RunHelpers } from 'rxjs/testing';
import { DONE, createPage, type Page, type PageFlags, type StopReason } from '../core/page.ts';
import { createSource } from '../core/source.ts';
import { eachRecord } from '../operators/each-record.ts';

/** What a marble stands for: the records of a page, or those and its flags. */
export type PageSpec<T> = readonly T[] | (PageFlags & { readonly values?: readonly T[] });

export type PagedMarbles<T> = Observable<Page<T>> & Pick<ReturnType<RunHelpers['cold']>, 'subscriptions'>;

/** The helpers that `pageMarbles` returns. */
export interface PageMarbles {
  /**
   * A cold source of pages, with offsets from 0. A marble that `specs` does not name is a page of that one
   * letter, and `|` is an empty page with `Done`.
   */
  readonly pages: <T = string>(
    marbles: string,
    specs?: Readonly<Record<string, PageSpec<T>>>,
    error?: unknown,
  ) => PagedMarbles<T>;
  /** Asserts when a read stops, as `|`, and why: a reason, or any keys of its last emission. */
  readonly expectStop: <Last extends { readonly stop?: StopReason }>(
    read: Observable<Last>,
  ) => { toBe(marbles: string, expected: StopReason | Partial<Last>): void };
  /** Asserts the individual records of a read. */
  readonly expectRecords: (read: Observable<unknown>) => ReturnType<RunHelpers['expectObservable']>;
}

/**
 * Paged sources and expected stops as marbles, inside `TestScheduler.run`.
 *
 * ```ts
 * const { pages, expectStop } = pageMarbles(helpers);
 * expectStop(pages('-a-b------c').pipe(countRecords({ idle: 4 }))).toBe('-------|', 'Idle');
 * ```
 *
 * @param helpers The argument of the `TestScheduler.run` callback.
 */
export function pageMarbles({ cold, expectObservable }: RunHelpers): PageMarbles {
  return {
    pages<T>(marbles: string, specs: Readonly<Record<string, PageSpec<T>>> = {}, error?: unknown) {
      const letters = cold(marbles, undefined, error);
      const open = (): Observable<Page<T>> => {
        let after = -1;
        const toPage = (spec: PageSpec<T>): Page<T> => {
          const { values = [], ...flags } = Array.isArray(spec)
            ? { values: spec as T[] }
            : (spec as Exclude<PageSpec<T>, readonly T[]>);
          const page = createPage(
            after,
            values,
            'stop' in flags && flags.stop === 'Done' ? { ...flags, ...DONE } : flags,
          );
          after = page.lastOffset;
          return page;
        };
        return concat(letters.pipe(map((letter) => specs[letter] ?? [letter as T])), of(DONE)).pipe(
          map(toPage),
          takeWhile((page) => page.stop === undefined, true),
        );
      };
      const source = createSource({ open, replayable: true, seekable: false, pausable: false });
      return Object.assign(source, { subscriptions: letters.subscriptions });
    },
    expectStop: (read) => ({
      toBe(marbles, expected) {
        const expectedFields = typeof expected === 'string' ? { stop: expected } : expected;
        const pickFields = (result: object): unknown =>
          Object.fromEntries(Object.keys(expectedFields).map((key) => [key, Reflect.get(result, key)]));
        expectObservable(read.pipe(last(), map(pickFields))).toBe(marbles.replace('|', '(s|)'), {
          s: expectedFields,
        });
      },
    }),
    expectRecords: (read) => expectObservable(read.pipe(eachRecord())),
  };
}
