import { functionValidator, checkArgument } from '../core/options.ts';
import { createStepOperator, type StepOperator } from './fuse.ts';

/**
 * Passes records up to and including the first that matches, then stops with `Match`.
 *
 * ```text
 * source             -a-b-c-d-|
 * untilRecord(isC)   -a-b-(c|)    stop: 'Match', lastOffset: 2
 * ```
 *
 * @param predicate Returns true for the last record to pass.
 * @throws `INVALID_OPTION` for an invalid argument. The read fails with `FUNCTION_THREW` if a function throws,
 *   and with `ASYNC_FUNCTION` if one returns a promise.
 */
export function untilRecord<T>(predicate: (record: T) => boolean): StepOperator<T> {
  checkArgument('untilRecord', 'predicate', predicate, functionValidator);
  return createStepOperator({ until: predicate });
}
