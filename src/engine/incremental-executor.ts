import type { SchedulerLike } from 'rxjs';
import { createBatchView, type BatchView } from '../components/batch-view.ts';
import type { ColumnarBatch } from '../core/record-batch.ts';
import type { Plan } from '../plan/plan.ts';
import type { Row } from '../plan/request-types.ts';
import type { EmitMode, ResultDelta } from '../plan/result-types.ts';
import { AggregateResult } from './aggregate-result.ts';
import { Executor, type ExecutorOutput } from './executor.ts';
import { RetractableAggregation } from './incremental/retractable-aggregation.ts';
import { RowIssueLog } from './incremental/row-issue-log.ts';
import type { RowReader, RowSource } from './incremental/row-source.ts';
import { TableRowOperator } from './incremental/table-row-operator.ts';
import { isRowRange } from './materializer.ts';
import { isDeepEqual } from './output-columns.ts';
import { runTaskSync } from './task.ts';

export type { RowSource };

/** The state is rebuilt once it has this many empty groups, and one for every four rows of the table. */
const MIN_EMPTY_GROUPS_FOR_REBUILD = 1024;

export type IncrementalOutput = ExecutorOutput['patch'];

/**
 * Maintains the result of a request over the rows of a table. After each flush it equals the buffered result over
 * the current rows. The patches are those of snapshots, for a request that returns records too.
 */
export class IncrementalExecutor {
  /** Whether the last flush was the first, or changed a row or an overlay. */
  isChanged = false;
  /** Undefined while the state is invalid. */
  #executor: Executor | undefined;
  #aggregation: RetractableAggregation | undefined;
  #lastOutput: IncrementalOutput | undefined;
  readonly #result: AggregateResult;
  readonly #rowOperator: TableRowOperator | undefined;
  /** False if one row can affect how all others are read, so that each change needs a rebuild. */
  readonly #isIncremental: boolean;
  readonly #reader: RowReader;
  readonly #plan: Plan;
  readonly #rows: RowSource;
  readonly #scheduler: SchedulerLike;

  constructor(plan: Plan, rows: RowSource, scheduler: SchedulerLike, emit: EmitMode) {
    this.#plan = plan;
    this.#rows = rows;
    this.#scheduler = scheduler;
    this.#isIncremental = plan.passes === 1 && !plan.window && plan.rowCountAccumulatorIndex === undefined;
    this.#reader = {
      scan: () => Iterator.from(rows.scan()).map((batch) => this.#prepareBatch(batch, true)),
      read: (rowIds) => this.#prepareBatch(rows.read(rowIds), false),
      getSequence: (rowId) => rows.getSequence(rowId),
    };
    this.#result = new AggregateResult(plan, emit !== 'deltas');
    this.#rowOperator = plan.kind === 'append' ? new TableRowOperator(plan, this.#reader) : undefined;
  }

  /** Applies a batch of insertions, or one of retractions. It never throws: an error that persists is thrown by `flush`. */
  push(batch: ColumnarBatch): void {
    if (!this.#isIncremental) return this.invalidate();
    try {
      this.#executor?.push(batch);
    } catch {
      // The rebuild fails in the same way, unless the row is gone by then, or empty groups exceeded a limit.
      this.invalidate();
    }
  }

  /** Discards the state. `push` does nothing until the next flush, which scans all rows. */
  invalidate(): void {
    this.#executor = this.#aggregation = undefined;
  }

  /** Returns what changed since the last flush. `rows` must have every change that was pushed. */
  flush(): IncrementalOutput {
    const lastOutput = this.#lastOutput;
    const maxEmptyGroups = Math.max(MIN_EMPTY_GROUPS_FOR_REBUILD, (this.#executor?.filter.rowCount ?? 0) / 4);
    if ((this.#aggregation?.emptyGroupCount ?? 0) > maxEmptyGroups || this.#aggregation?.hasStaleKey())
      this.invalidate();
    const executor = this.#executor ?? this.#rebuild();
    // Reading numbers that may be in another unit than milliseconds is an error at the end of a run.
    const epochError = executor.context.epochCheck.getPendingError();
    if (epochError) throw epochError;
    const { patch } = runTaskSync(executor.flush(true));
    this.isChanged =
      !lastOutput ||
      hasChanges(patch) ||
      (this.#plan.overlays.length > 0 && !isDeepEqual(patch.overlays, lastOutput.overlays));
    return (this.#lastOutput = patch);
  }

  /** Returns the rows of the last flush. With `emit: 'deltas'` they may be in any order. */
  getRows(): Row[] {
    return (this.#rowOperator ?? this.#result).getRows();
  }

  /** Returns the time after which the result changes without any change to the rows. Call `flush` then. */
  getExpiryDelay(): number {
    return this.#executor?.window?.getExpiryDelay() ?? Infinity;
  }

  getByteLength(): number {
    return this.#executor?.getByteLength() ?? 0;
  }

  #rebuild(): Executor {
    const plan = this.#plan;
    const aggregation =
      this.#isIncremental && !this.#rowOperator
        ? new RetractableAggregation(plan, this.#result, this.#reader)
        : undefined;
    this.#rowOperator?.clear();
    const executor = new Executor(plan, this.#scheduler, this.#result, aggregation ?? this.#rowOperator);
    if (this.#isIncremental) executor.issues = new RowIssueLog();
    for (let pass = 0; pass < plan.passes; pass++) {
      if (pass > 0) executor.beginNextPass();
      for (const batch of this.#rows.scan()) executor.push(batch);
    }
    aggregation?.clearStaleGroups();
    this.#aggregation = aggregation;
    return (this.#executor = executor);
  }

  #prepareBatch(batch: ColumnarBatch, needsFilter: boolean): BatchView {
    const { context, filter, project } = this.#executor!;
    const view = createBatchView(context, batch);
    return project.apply(needsFilter ? filter.apply(view) : view);
  }
}

function hasChanges({ edits, deletes }: ResultDelta): boolean {
  return deletes !== undefined || edits.length > 1 || (edits.length === 1 && !isRowRange(edits[0]!));
}
