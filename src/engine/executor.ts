import type { SchedulerLike } from 'rxjs';
import { BatchContext } from '../components/batch-context.ts';
import { createBatchView, type BatchView } from '../components/batch-view.ts';
import { createInvalidValueError } from '../components/cell-errors.ts';
import { checkMemory } from '../core/memory-budget.ts';
import type { Mutable } from '../core/page.ts';
import type { ColumnarBatch } from '../core/record-batch.ts';
import { checkBufferedValues } from '../plan/limits.ts';
import type { Plan } from '../plan/plan.ts';
import type { ChunkPatch } from '../plan/result-types.ts';
import { AggregateOperator } from './aggregate-operator.ts';
import { AggregateResult } from './aggregate-result.ts';
import { FilterOperator } from './filter-operator.ts';
import { IssueLog } from './issues.ts';
import { computeOverlays } from './overlays.ts';
import type { PlanOperator, ResultView } from './plan-operator.ts';
import { ProjectOperator } from './project-operator.ts';
import { RowOperator } from './row-operator.ts';
import type { Task } from './task.ts';
import { WindowOperator } from './window-operator.ts';

export interface ExecutorOutput {
  /** The parts of a patch that do not depend on the source. */
  readonly patch: Pick<
    ChunkPatch,
    'edits' | 'deletes' | 'issues' | 'components' | 'overlays' | 'returned' | 'windowStart' | 'windowEnd'
  >;
  readonly view: ResultView | undefined;
}

/** The operators of one plan: window, filter, project, then aggregate or rows. It is driven by `push`, and has no source. */
export class Executor {
  pass = 0;
  filter: FilterOperator;
  issues = new IssueLog();
  readonly project: ProjectOperator;
  readonly window: WindowOperator | undefined;
  readonly operator: PlanOperator;
  readonly context: BatchContext;
  readonly plan: Plan;
  /** What has been emitted. An executor that replaces another takes it over, so that its deltas continue from there. */
  readonly result: AggregateResult;

  constructor(
    plan: Plan,
    scheduler: SchedulerLike,
    result = new AggregateResult(plan, true),
    operator?: PlanOperator,
  ) {
    this.plan = plan;
    this.result = result;
    this.context = new BatchContext(plan.timeZone, plan.limits.memoryBytes);
    this.filter = new FilterOperator(plan, this.context.zone);
    this.project = new ProjectOperator(plan, this.context.zone);
    this.window = plan.window && new WindowOperator(plan, result, this.issues, scheduler);
    this.operator = operator ?? this.window ?? createOperator(plan, result);
  }

  get isLastPass(): boolean {
    return this.pass === this.plan.passes - 1;
  }

  /** How many more filtered rows the request's `limit` allows. */
  get remainingRowCount(): number {
    return (this.isLastPass ? this.operator.remainingRowCount : undefined) ?? Infinity;
  }

  getByteLength(): number {
    return this.operator.getByteLength() + this.project.getByteLength() + this.context.getByteLength();
  }

  /** Processes the first `rowCount` rows of `batch`, or fewer if the limit is reached. Returns how many it processed. */
  push(batch: ColumnarBatch, rowCount = batch.rowCount): number {
    const { plan, operator, project, remainingRowCount } = this;
    let view = this.#applyFilters(batch, rowCount);
    if (view.rowCount >= remainingRowCount) {
      // The rows after the last one within the limit are not counted, and cannot fail the run.
      rowCount = view.getSourceRow(remainingRowCount - 1) + 1;
      view = this.#applyFilters(batch, rowCount);
    }
    this.filter.commit(batch, rowCount);
    if (view.rowCount > 0) {
      project.apply(view);
      if (this.isLastPass) operator.push(view);
    }
    this.issues.reportInvalidCells(view, plan.skipsInvalid);
    checkBufferedValues(operator.bufferedValueCount + project.bufferedValueCount, plan.limits);
    return rowCount;
  }

  #applyFilters(batch: ColumnarBatch, rowCount: number): BatchView {
    const view = createBatchView(this.context, batch, rowCount);
    return this.filter.apply(this.window?.advance(view) ?? view);
  }

  /** Resets the row counts and the issues, since the next pass reads every row again. */
  beginNextPass(): void {
    this.project.beginPass(++this.pass);
    this.filter = new FilterOperator(this.plan, this.context.zone);
    this.issues = new IssueLog();
  }

  /** Adds the state of an executor of the same plan, which must aggregate in one pass. */
  *merge(source: Executor): Task {
    yield* this.operator.merge!(source.operator);
    this.filter.merge(source.filter);
    this.issues.deserialize(source.issues.list());
    this.context.epochCheck.deserialize(source.context.epochCheck.serialize());
    checkBufferedValues(this.operator.bufferedValueCount, this.plan.limits);
    checkMemory(this.getByteLength(), this.plan.limits.memoryBytes);
  }

  /** Returns what changed since the last flush. Nothing may be pushed until the task has ended. */
  *flush(isFinal: boolean): Task<ExecutorOutput> {
    const { plan, filter, isLastPass } = this;
    if (isFinal) this.context.checkPendingTypes();
    // Before the last pass there are no rows, so an empty operator provides the components.
    const operator = isLastPass ? this.operator : createOperator(plan, new AggregateResult(plan, false));
    const { delta, components, typeMismatches = [], view } = yield* operator.flush(isFinal);
    const [mismatch] = typeMismatches;
    if (isFinal && mismatch && !plan.skipsInvalid)
      throw createInvalidValueError(mismatch.first, mismatch.expected);
    // The copies keep a subscriber's edits out of the log.
    const issues = (this.window?.addPendingIssues() ?? this.issues)
      .list(typeMismatches)
      .map((issue) => ({ ...issue }));
    issues.push(...filter.getMissingFieldIssues());
    const patch: Mutable<ExecutorOutput['patch']> = { edits: isLastPass ? delta.edits : [], issues };
    if (delta.deletes) patch.deletes = delta.deletes;
    if (components) patch.components = filter.getComponents(components);
    if (view && isLastPass && plan.overlays.length > 0)
      patch.overlays = yield* computeOverlays(plan, view, isFinal);
    if (isFinal) {
      patch.overlays ??= {};
      patch.returned = { columns: plan.columns?.slice() ?? null, precision: plan.output.precision ?? null };
    }
    return { patch: Object.assign(patch, this.window?.getBounds()), view };
  }
}

function createOperator(plan: Plan, result: AggregateResult): PlanOperator {
  return plan.kind === 'append' ? new RowOperator(plan) : new AggregateOperator(plan, result);
}
