import { lastValueFrom, map, type Observable } from 'rxjs';
import { pageMarbles } from 'rx-tide/testing';
import { vi } from 'vitest';
import { runMarbles } from './marbles.ts';

/** Runs a test in virtual time, with the page helpers beside RxJS's own. */
export function runPageMarbles(
  test: (helpers: ReturnType<typeof pageMarbles> & Parameters<typeof pageMarbles>[0]) => void,
) {
  runMarbles((helpers) => test({ ...helpers, ...pageMarbles(helpers) }));
}

/**
 * Everything that a source emits, and its error if it fails. The clock is frozen while it subscribes, so
 * that a busy machine cannot make a small synchronous source yield.
 */
export function recordEmissions<T>(source: Observable<T>, { realClock = false } = {}) {
  const clock = realClock ? undefined : vi.spyOn(performance, 'now').mockReturnValue(performance.now());
  const seen = { values: [] as T[], error: undefined as any, completed: false };
  const subscription = source.subscribe({
    next: (value) => seen.values.push(value),
    error: (error) => (seen.error = error),
    complete: () => (seen.completed = true),
  });
  clock?.mockRestore();
  return Object.assign(seen, { subscription });
}

/** The error that a source or a promise ends with. */
export function getRejection(work: Observable<unknown> | Promise<unknown>): Promise<any> {
  return (work instanceof Promise ? work : lastValueFrom(work)).then(
    (value) => Promise.reject(new Error(`Expected a failure, but got ${JSON.stringify(value)}`)),
    (error) => error,
  );
}

/** Another library's operator. It changes nothing, but ends fusion and drops the source's descriptor. */
export const passThrough = <T>() => map((value: T) => value);
