import type { OperatorFunction } from 'rxjs';
import { functionValidator, checkArgument } from '../core/options.ts';
import type { Input } from '../core/page.ts';
import type { FoldBounds } from './bounds.ts';
import { createEndOperator } from './fuse.ts';
import type { Fold, ReadResult } from './scan.ts';

/**
 * Folds the records, and emits one result that says why the read stopped.
 *
 * ```text
 * source                  -1-2-3-|
 * reduceRecords(add, 0)   -------(r|)    value: 6, stop: 'Done', lastOffset: 2
 * ```
 *
 * @param reducer Returns the next value from the current value and a record.
 * @param seed The initial value. Every subscription starts from it, so `reducer` must not mutate it.
 * @param bounds The stop conditions. `until` receives the value and the record. Default: none.
 * @throws `INVALID_OPTION` for an invalid argument. The read fails with `FUNCTION_THREW` if a function throws,
 *   and with `ASYNC_FUNCTION` if one returns a promise.
 */
export function reduceRecords<T, Value>(
  reducer: (value: Value, record: T) => Value,
  seed: Value,
  bounds: FoldBounds<T, Value> = {},
): OperatorFunction<Input<T>, ReadResult<Value>> {
  checkArgument('reduceRecords', 'reducer', reducer, functionValidator);
  return createEndOperator('reduceRecords', bounds, () => ({ reduce: reducer as Fold['reduce'], seed }));
}
