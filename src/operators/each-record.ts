import { mergeMap, type OperatorFunction } from 'rxjs';
import type { Input } from '../core/page.ts';
import { deriveResults, describeSource } from '../core/source.ts';
import { openPages } from './open-pages.ts';

/**
 * Emits the records one by one, for ordinary RxJS operators. It completes at any stop.
 *
 * ```text
 * source         -x----y-|     x: ['a', 'b'], y: ['c']
 * eachRecord()   -(ab)-c-|
 * ```
 */
export function eachRecord<T>(): OperatorFunction<Input<T>, T> {
  return (source) => {
    const origin = describeSource(source);
    return deriveResults(origin, (paused) =>
      openPages<T>(origin, { paused }).pipe(mergeMap((page) => page.values)),
    );
  };
}
