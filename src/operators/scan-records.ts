import type { OperatorFunction } from 'rxjs';
import { functionValidator, checkArgument } from '../core/options.ts';
import type { Input } from '../core/page.ts';
import type { FoldBounds } from './bounds.ts';
import { createEndOperator } from './fuse.ts';
import type { Fold, RunningResult } from './scan.ts';

/**
 * Folds the records, and emits the result after each page that advanced `lastOffset`. Only the last has `stop`.
 *
 * ```text
 * source                -1-2-3-|
 * scanRecords(add, 0)   -1-3-6-(6|)    stop: 'Done', lastOffset: 2
 * ```
 *
 * @param reducer Returns the next value from the current value and a record.
 * @param seed The initial value. Every subscription starts from it, so `reducer` must not mutate it.
 * @param bounds The stop conditions. `until` receives the value and the record. Default: none.
 * @throws `INVALID_OPTION` for an invalid argument. The read fails with `FUNCTION_THREW` if a function throws,
 *   and with `ASYNC_FUNCTION` if one returns a promise.
 */
export function scanRecords<T, Value>(
  reducer: (value: Value, record: T) => Value,
  seed: Value,
  bounds: FoldBounds<T, Value> = {},
): OperatorFunction<Input<T>, RunningResult<Value>> {
  checkArgument('scanRecords', 'reducer', reducer, functionValidator);
  return createEndOperator('scanRecords', bounds, () => ({
    reduce: reducer as Fold['reduce'],
    seed,
    isRunning: true,
  }));
}
