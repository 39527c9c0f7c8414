import { functionValidator, checkArgument } from '../core/options.ts';
import { checkBounds, type Bounds } from './bounds.ts';
import { createStepOperator, type StepOperator } from './fuse.ts';

/**
 * Passes the records that satisfy `predicate`. Dropped records still advance `lastOffset`, and `until` receives them.
 *
 * ```text
 * source                                      -a-B-c-D-e-|
 * filterRecords(isUpper, { maxRecords: 2 })   ---B---(D|)    stop: 'MaxRecords', lastOffset: 3
 * ```
 *
 * @param predicate Returns true to pass a record. A type guard narrows the record type.
 * @param bounds The stop conditions. Default: none.
 * @throws `INVALID_OPTION` for an invalid argument. The read fails with `FUNCTION_THREW` if a function throws,
 *   and with `ASYNC_FUNCTION` if one returns a promise.
 */
export function filterRecords<T, Narrowed extends T>(
  predicate: (record: T) => record is Narrowed,
  bounds?: Bounds<T>,
): StepOperator<T, Narrowed>;
export function filterRecords<T>(predicate: (record: T) => boolean, bounds?: Bounds<T>): StepOperator<T>;
export function filterRecords<T>(predicate: (record: T) => boolean, bounds: Bounds<T> = {}): StepOperator<T> {
  checkArgument('filterRecords', 'predicate', predicate, functionValidator);
  checkBounds('filterRecords', bounds);
  return createStepOperator({ ...bounds, predicate });
}
