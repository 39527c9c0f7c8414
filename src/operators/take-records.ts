import { checkBounds, type Bounds } from './bounds.ts';
import { createStepOperator, type StepOperator } from './fuse.ts';

/**
 * Passes records until a bound stops it.
 *
 * ```text
 * source                     -a-b-------c
 * takeRecords({ idle: 4 })   -a-b---(s|)     stop: 'Idle', lastOffset: 1
 * ```
 *
 * @param bounds The stop conditions. Default: none.
 * @throws `INVALID_OPTION` for an invalid argument. The read fails with `FUNCTION_THREW` if a function throws,
 *   and with `ASYNC_FUNCTION` if one returns a promise.
 */
export function takeRecords<T>(bounds: Bounds<T> = {}): StepOperator<T> {
  checkBounds('takeRecords', bounds);
  return createStepOperator(bounds);
}
