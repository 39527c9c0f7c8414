import type { OperatorFunction } from 'rxjs';
import type { Input } from '../core/page.ts';
import type { FoldBounds } from './bounds.ts';
import { createEndOperator } from './fuse.ts';
import type { ReadResult } from './scan.ts';

function appendRecord(records: unknown, record: unknown): unknown {
  (records as unknown[]).push(record);
  return records;
}

/**
 * Collects the records into an array, and emits it once with the stop.
 *
 * ```text
 * source                              -a-b-c-|
 * collectRecords({ maxRecords: 2 })   ---(r|)     value: ['a', 'b'], stop: 'MaxRecords'
 * ```
 *
 * @param bounds The stop conditions. `until` receives the value and the record. Default: none.
 * @throws `INVALID_OPTION` for an invalid argument. The read fails with `FUNCTION_THREW` if a function throws,
 *   and with `ASYNC_FUNCTION` if one returns a promise.
 */
export function collectRecords<T>(
  bounds: FoldBounds<T, readonly T[]> = {},
): OperatorFunction<Input<T>, ReadResult<T[]>> {
  return createEndOperator('collectRecords', bounds, () => ({ reduce: appendRecord, seed: [] }));
}
