import { countValidator, checkArgument } from '../core/options.ts';
import { createStepOperator, type StepOperator } from './fuse.ts';

/**
 * Passes the first `count` records, then stops with `MaxRecords`.
 *
 * ```text
 * source            -a-b-c-|
 * limitRecords(2)   -a-(b|)     stop: 'MaxRecords', lastOffset: 1
 * ```
 *
 * @param count A positive integer, or `Infinity`.
 * @throws `INVALID_OPTION` for an invalid argument.
 */
export function limitRecords<T>(count: number): StepOperator<T> {
  checkArgument('limitRecords', 'count', count, countValidator);
  return createStepOperator({ maxRecords: count });
}
