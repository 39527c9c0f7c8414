import type { OperatorFunction } from 'rxjs';
import type { Input } from '../core/page.ts';
import type { FoldBounds } from './bounds.ts';
import { createEndOperator } from './fuse.ts';
import type { ReadResult } from './scan.ts';

const increment = (count: unknown): number => (count as number) + 1;

/**
 * Counts the records, and emits the count once with the stop.
 *
 * ```text
 * source                         -a-b-------c
 * countRecords({ timeout: 6 })   ------(r|)      value: 2, stop: 'Timeout'
 * ```
 *
 * @param bounds The stop conditions. `until` receives the value and the record. Default: none.
 * @throws `INVALID_OPTION` for an invalid argument. The read fails with `FUNCTION_THREW` if a function throws,
 *   and with `ASYNC_FUNCTION` if one returns a promise.
 */
export function countRecords<T>(
  bounds: FoldBounds<T, number> = {},
): OperatorFunction<Input<T>, ReadResult<number>> {
  return createEndOperator('countRecords', bounds, () => ({
    reduce: increment,
    seed: 0,
    ignoresRecords: true,
  }));
}
