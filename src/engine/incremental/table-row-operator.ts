import type { BatchView } from '../../components/batch-view.ts';
import type { Scalar } from '../../core/schema.ts';
import type { Plan } from '../../plan/plan.ts';
import type { Row } from '../../plan/request-types.ts';
import { DirtySet } from '../dirty-set.ts';
import { isDeepEqual } from '../output-columns.ts';
import { appendOutputRows, createKeyColumns, storeKeyColumns } from '../output-rows.ts';
import type { OperatorOutput, PlanOperator, ResultView } from '../plan-operator.ts';
import { SortedResult } from '../sorted-result.ts';
import { forEachSlice, runTaskSync, type Task } from '../task.ts';
import { RowCandidates } from './row-candidates.ts';
import { getRowId, isRetraction, type RowReader } from './row-source.ts';

/** Maintains the result of a request that returns a table's records. It sorts only those near the limit, and reads only the visible ones. */
export class TableRowOperator implements PlanOperator {
  readonly bufferedValueCount = 0;
  readonly #result: SortedResult;
  readonly #columns: Map<string, Scalar[]>;
  readonly #dirtySet = new DirtySet();
  /** The rows that pass the filters and may be visible. */
  readonly #candidates: RowCandidates;
  #view: ResultView | undefined;
  readonly #reader: RowReader;
  readonly #plan: Plan;

  constructor(plan: Plan, reader: RowReader) {
    this.#plan = plan;
    this.#reader = reader;
    this.#candidates = new RowCandidates(plan.offset + plan.limit);
    this.#columns = createKeyColumns(plan);
    this.#result = new SortedResult(plan, true);
    const binding = this.#result.bind({
      getIdCount: () => this.#candidates.idCount,
      exists: (id) => this.#candidates.has(id),
      getReader: (name) => {
        const keys = this.#columns.get(name)!;
        return (id) => keys[id];
      },
      tieBreakers: [(id) => reader.getSequence(id)],
      reusesIds: true,
      createRows(ids, start, end) {
        const rows: Row[] = [];
        appendOutputRows(plan, reader.read(ids.subarray(start, end)), rows);
        return rows;
      },
      isSameRow: isDeepEqual,
    });
    runTaskSync(binding);
  }

  getByteLength(): number {
    return this.#candidates.idCount * (24 + 16 * this.#columns.size);
  }

  getRows(): Row[] {
    return this.#result.getRows();
  }

  /** Retracts every row. */
  clear(): void {
    const candidates = this.#candidates;
    for (let id = 0; id < candidates.idCount; id++) if (candidates.has(id)) this.#dirtySet.add(id);
    candidates.clear();
  }

  push(batch: BatchView): void {
    const [candidates, dirtySet] = [this.#candidates, this.#dirtySet];
    if (isRetraction(batch)) {
      for (let row = 0; row < batch.rowCount; row++) {
        const id = getRowId(batch, row);
        if (candidates.delete(id)) dirtySet.add(id);
      }
      return;
    }
    const [ranks, mask] = [this.#getRanks(batch), batch.allocateInt32()];
    for (let row = 0; row < batch.rowCount; row++) {
      const id = getRowId(batch, row);
      if ((mask[row] = +candidates.add(id, ranks[row]!))) dirtySet.add(id);
    }
    this.#storeKeys(batch.filter(mask));
  }

  /** Returns the first sort key of each row as an ascending number, or NaN where the row must not be skipped. */
  #getRanks(batch: BatchView): Float64Array {
    const { sort, overlays, limit } = this.#plan;
    const ranks = batch.allocateFloat64();
    // An overlay reads all rows, and a mixed column must be validated by `storeKeyColumns`.
    const columns =
      limit < Infinity && overlays.length === 0 ? sort.map(({ field }) => batch.getColumn(field)) : [];
    if (columns[0]?.type !== 'float64' || columns.some(({ type }) => type === 'mixed'))
      return ranks.fill(NaN, 0, batch.rowCount);
    const [{ values }, sign] = [columns[0], sort[0]!.desc ? -1 : 1];
    for (let row = 0; row < batch.rowCount; row++)
      ranks[row] = Number.isFinite(values[row]) ? sign * values[row]! : NaN;
    return ranks;
  }

  #storeKeys(batch: BatchView): void {
    storeKeyColumns(this.#plan, batch, this.#columns, (row) => getRowId(batch, row));
  }

  *flush(): Task<OperatorOutput> {
    const changedIds = this.#candidates.updateThreshold();
    if (changedIds.length > 0) {
      for (const id of changedIds) this.#dirtySet.add(id);
      const addedIds = new Int32Array(changedIds.filter((id) => this.#candidates.has(id)));
      yield* forEachSlice(addedIds.length, (start, end) =>
        this.#storeKeys(this.#reader.read(addedIds.subarray(start, end))),
      );
    }
    const dirtyIds = this.#dirtySet.drain();
    const components = this.#plan.output.components ? { groups: [], aggregate: {} } : undefined;
    // Most changes to a large table affect no candidate.
    const visibleCount = dirtyIds.length === 0 && this.#view?.visibleIds.length;
    if (visibleCount) return { delta: { edits: [[0, visibleCount]] }, view: this.#view, components };
    const { delta, view } = yield* this.#result.flush(dirtyIds, false);
    return { delta, view: (this.#view = view), components };
  }
}
