import type { SchedulerLike } from 'rxjs';
import type { Mutable } from '../core/page.ts';
import { IncrementalExecutor } from '../engine/incremental-executor.ts';
import type { Plan } from '../plan/plan.ts';
import type { ChunkPatch, EmitMode, Issue } from '../plan/result-types.ts';
import { BatchReader } from './batch-reader.ts';
import type { MissingFields } from './missing-fields.ts';
import type { Relation, RowBatch } from './relation.ts';

export interface ViewOptions {
  readonly scheduler: SchedulerLike;
  readonly every: number;
  readonly emit: EmitMode;
}

/** The result of one request over the rows of a relation, or over those that `getRowIds` selects. */
export class LiveView {
  /** The number of input rows, while the view is valid. */
  rowCount = 0;
  readonly executor: IncrementalExecutor;
  readonly #relation: Relation;
  readonly #fields: readonly string[];
  #lastPatch: ChunkPatch | undefined;

  constructor(
    relation: Relation,
    plan: Plan,
    { scheduler, emit }: ViewOptions,
    getRowIds = () => relation.getRowIds(),
  ) {
    const [scanner, reader] = [new BatchReader(relation), new BatchReader(relation)];
    const rows = {
      scan: () => {
        const ids = getRowIds();
        this.rowCount = ids.length;
        return scanner.createBatches(ids);
      },
      read: (ids: Int32Array) => reader.createBatch(ids),
      getSequence: (id: number) => relation.getSequence(id),
    };
    this.#relation = relation;
    this.#fields = [...plan.fields.keys()].sort();
    this.executor = new IncrementalExecutor(plan, rows, scheduler, emit);
  }

  push(batch: RowBatch): void {
    if (batch.rowCount === 0) return;
    this.rowCount += batch.weights ? -batch.rowCount : batch.rowCount;
    this.executor.push(batch);
  }

  /** Makes the next flush read all rows again. */
  invalidate(): void {
    this.executor.invalidate();
  }

  /**
   * Returns the next patch, or undefined if the result, the kinds of issues and the state of the source are unchanged.
   *
   * @param filterFields The fields of the filters that selected the input rows.
   */
  flush(missingFields: MissingFields, filterFields: readonly string[] = []): ChunkPatch | undefined {
    const lastPatch = this.#lastPatch;
    const { progress, lastOffset, isBehind, stop } = this.#relation.status;
    const output = this.executor.flush();
    const fields = filterFields.length > 0 ? [...new Set([...this.#fields, ...filterFields])] : this.#fields;
    const issues = [...output.issues, ...missingFields.getIssues(fields)];
    const isSameStatus = lastPatch && isBehind === !!lastPatch.behind && stop === lastPatch.stop;
    if (isSameStatus && !this.executor.isChanged && hasSameKinds(lastPatch.issues, issues)) return undefined;
    const sequence = (lastPatch?.sequence ?? -1) + 1;
    const patch: Mutable<ChunkPatch> = {
      kind: 'snapshot',
      sequence,
      progress,
      lastOffset,
      ...output,
      issues,
    };
    if (isBehind) patch.behind = true;
    if (stop) patch.stop = stop;
    return (this.#lastPatch = patch);
  }

  getExpiryDelay(): number {
    return this.executor.getExpiryDelay();
  }

  /** Returns the last result as a patch of an empty one, or undefined before the first flush. */
  getSnapshot(): ChunkPatch | undefined {
    return this.#lastPatch && { ...this.#lastPatch, edits: this.executor.getRows(), deletes: undefined };
  }
}

/** Compares issues by code and field. Their counts are ignored, since those may change with every row. */
function hasSameKinds(left: readonly Issue[], right: readonly Issue[]): boolean {
  return (
    left.length === right.length &&
    left.every(({ code, field }, index) => code === right[index]!.code && field === right[index]!.field)
  );
}
