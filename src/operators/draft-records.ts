import { isDraftable, type Draft } from 'immer';
import type { OperatorFunction } from 'rxjs';
import { getImmer } from '../core/immer.ts';
import { functionValidator, checkArgument } from '../core/options.ts';
import type { Input } from '../core/page.ts';
import type { FoldBounds } from './bounds.ts';
import { createEndOperator } from './fuse.ts';
import { assertNotPromise } from './record-loop.ts';
import type { RunningResult } from './scan.ts';

/**
 * Like `scanRecords`, but `recipe` mutates an immer draft. Emitted values never change, and the parts that a
 * page did not modify keep their identity.
 *
 * ```text
 * source                                     -a-b-|
 * draftRecords((all, r) => all.push(r), [])  -x-y-(y|)    x: ['a'], y: ['a', 'b']
 * ```
 *
 * @param recipe Mutates the draft for one record. Its result is ignored.
 * @param seed The initial value: a plain object, array, Map or Set. It is never mutated.
 * @param bounds The stop conditions. `until` receives the value and the record. Default: none.
 * @throws `INVALID_OPTION` for an invalid argument. The read fails with `FUNCTION_THREW` if a function throws,
 *   and with `ASYNC_FUNCTION` if one returns a promise.
 */
export function draftRecords<T, Value extends object>(
  recipe: (draft: Draft<Value>, record: T) => unknown,
  seed: Value,
  bounds: FoldBounds<T, Value> = {},
): OperatorFunction<Input<T>, RunningResult<Value>> {
  checkArgument('draftRecords', 'recipe', recipe, functionValidator);
  checkArgument('draftRecords', 'seed', seed, ['a plain object, array, Map or Set', isDraftable]);
  return createEndOperator('draftRecords', bounds, () => {
    let visitedRecords: T[] = [];
    return {
      seed,
      isRunning: true,
      reduce(draft, record) {
        visitedRecords.push(record as T);
        assertNotPromise(recipe(draft as Draft<Value>, record as T));
        return draft;
      },
      wrapPage(value, reducePage) {
        visitedRecords = [];
        let foldedCount = 0;
        const next = getImmer().produce(value as Value, (draft) => void (foldedCount = reducePage(draft)));
        if (foldedCount === visitedRecords.length) return next;
        // The record that failed may have partly modified the draft, so the records before it are folded again.
        return getImmer().produce(value as Value, (draft) => {
          for (const record of visitedRecords.slice(0, foldedCount)) recipe(draft, record);
        });
      },
    };
  });
}
