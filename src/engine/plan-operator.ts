import type { TypeMismatches } from '../components/accumulators/accumulator.ts';
import type { BatchView } from '../components/batch-view.ts';
import type { Components, ResultDelta } from '../plan/result-types.ts';
import type { SortColumn } from './sort.ts';
import type { Task } from './task.ts';

/** All rows of a result, before `limit` and rounding. Overlays are computed from it. */
export interface ResultView {
  /** Every row id is below it. */
  readonly rowCount: number;
  /** Returns false for an unused id. Absent means that all are used. */
  readonly exists?: (id: number) => boolean;
  /** The ids of the rows that the result has, in its order. */
  readonly visibleIds: Int32Array;
  /** They give the order of the rows before `sort`. Absent means the order of their ids. */
  readonly keyColumns?: readonly SortColumn[];
  /** Returns a function from a row id to its value in the column. */
  readonly getReader: (name: string) => (id: number) => unknown;
}

export interface OperatorOutput {
  readonly delta: ResultDelta;
  /** Absent with `return.components: false`. */
  readonly components?: Pick<Components, 'groups' | 'aggregate'> | undefined;
  readonly typeMismatches?: readonly TypeMismatches[];
  /** Present with a snapshot of an ordered result, and in the final output of a request of kind `append`. */
  readonly view?: ResultView | undefined;
}

/** The last operator of a plan. It takes the filtered and projected rows, and maintains the result. */
export interface PlanOperator {
  /** Counted against `limits.bufferedValues`. */
  readonly bufferedValueCount: number;
  /** How many more rows it accepts before the scan can stop. Absent means any number. */
  readonly remainingRowCount?: number;
  /** True if so many rows await a flush that the flush must not be throttled. */
  readonly isFull?: boolean;
  /** Estimates the memory of the state and of the result, for `limits.memoryBytes`. */
  getByteLength(): number;
  /** Only the operators of a table accept a batch with `weights`. */
  push(batch: BatchView): void;
  /** Returns what changed since the last flush. Nothing may be pushed until the task has ended. */
  flush(isFinal: boolean): Task<OperatorOutput>;
  /** Adds the state of an operator of the same plan. Only aggregating operators have it. */
  merge?(source: object): Task;
  /** The operators of a table have no saved state. */
  serialize?(): unknown;
  deserialize?(state: unknown): void;
}

/** Rounds a number to `precision` significant digits, and returns any other value as it is. */
export function roundValue(value: unknown, precision: number | undefined): unknown {
  return typeof value === 'number' && precision !== undefined ? Number(value.toPrecision(precision)) : value;
}
