import { functionValidator, checkArgument } from '../core/options.ts';
import { createStepOperator, type StepOperator } from './fuse.ts';

/**
 * Transforms each record and preserves its offset.
 *
 * ```text
 * source                -a-b-c-|
 * mapRecords(toUpper)   -A-B-C-|    stop: 'Done', lastOffset: 2
 * ```
 *
 * @param project Returns the record to emit instead.
 * @throws `INVALID_OPTION` for an invalid argument. The read fails with `FUNCTION_THREW` if a function throws,
 *   and with `ASYNC_FUNCTION` if one returns a promise.
 */
export function mapRecords<T, Result>(project: (record: T) => Result): StepOperator<T, Result> {
  checkArgument('mapRecords', 'project', project, functionValidator);
  return createStepOperator({ project });
}
