import type { SchedulerLike } from 'rxjs';
import {
  countValidator,
  durationValidator,
  functionValidator,
  schedulerValidator,
  checkOptions,
  type Validators,
} from '../core/options.ts';

/** Limits on how much is read and for how long. None applies by default, and `Infinity` disables one. */
export interface Limits {
  /** Stops with `MaxRecords` once this many records have passed. */
  readonly maxRecords?: number | undefined;
  /** Stops with `MaxBytes` before the record that would exceed this total. The first record always passes. */
  readonly maxBytes?: number | undefined;
  /** Stops with `Idle` when no record arrives for this many milliseconds. 0 reads only what is available. */
  readonly idle?: number | undefined;
  /** Stops with `Timeout` this many milliseconds after subscription. */
  readonly timeout?: number | undefined;
  /** The clock of `idle` and `timeout`. Default: `asyncScheduler`. */
  readonly scheduler?: SchedulerLike | undefined;
}

/** The stop conditions of an operator that emits pages. */
export interface Bounds<T> extends Limits {
  /** Stops with `Match` after the first record for which this is true. */
  readonly until?: ((record: T) => boolean) | undefined;
}

/** The stop conditions of an operator that folds records into a value. */
export interface FoldBounds<T, Value> extends Limits {
  /** Stops with `Match` when this is true after a record was folded. */
  readonly until?: ((value: Value, record: T) => boolean) | undefined;
}

export const BOUND_VALIDATORS: Validators<Bounds<unknown>> = {
  until: functionValidator,
  maxRecords: countValidator,
  maxBytes: countValidator,
  idle: durationValidator,
  timeout: durationValidator,
  scheduler: schedulerValidator,
};

export function checkBounds(functionName: string, bounds: Limits): void {
  checkOptions<Bounds<unknown>>(functionName, bounds, BOUND_VALIDATORS);
}

export function isTimed({ idle = Infinity, timeout = Infinity }: Limits): boolean {
  return idle < Infinity || timeout < Infinity;
}

export function isCounted({ maxRecords = Infinity, maxBytes = Infinity }: Limits): boolean {
  return maxRecords < Infinity || maxBytes < Infinity;
}
