import type { BatchContext } from '../components/batch-context.ts';
import { createBatchView } from '../components/batch-view.ts';
import { FilterOperator } from '../engine/filter-operator.ts';
import { IssueLog } from '../engine/issues.ts';
import type { Plan } from '../plan/plan.ts';
import type { RowBatch } from './relation.ts';

/** Evaluates the filters of a plan for each row of a batch. */
export class RowFilter {
  readonly plan: Plan;
  readonly #context: BatchContext;
  readonly #operator: FilterOperator;

  /** `context` must have the time zone of `plan`. */
  constructor(plan: Plan, context: BatchContext) {
    this.plan = plan;
    this.#context = context;
    this.#operator = new FilterOperator(plan, context.zone);
  }

  /** Returns 0 for each row that passes, and `bit` for the others. The array is valid until the context is used again. */
  findFailures(batch: RowBatch, bit: number): Int32Array {
    const view = createBatchView(this.#context, batch);
    const passing = this.#operator.apply(view);
    if (this.#context.invalidCells.length > 0)
      new IssueLog().reportInvalidCells(view, this.plan.skipsInvalid);
    const failures = view.allocateInt32().fill(bit, 0, batch.rowCount);
    for (let row = 0; row < passing.rowCount; row++) failures[passing.getSourceRow(row)] = 0;
    return failures;
  }
}
