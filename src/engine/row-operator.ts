import type { BatchView } from '../components/batch-view.ts';
import { assertState, readIndexes, readKeys, readList } from '../components/saved-state.ts';
import { estimateByteLength } from '../core/byte-length.ts';
import { checkJson } from '../core/canonical.ts';
import { isRecord, type Scalar } from '../core/schema.ts';
import { countBufferedValues } from '../plan/limits.ts';
import type { Plan } from '../plan/plan.ts';
import type { Row } from '../plan/request-types.ts';
import { isDeepEqual } from './output-columns.ts';
import { appendOutputRows, createKeyColumns, storeKeyColumns } from './output-rows.ts';
import type { OperatorOutput, PlanOperator } from './plan-operator.ts';
import { createIds, sortIds, toSortKey, type SortColumn } from './sort.ts';
import { SortedResult, type ResultRows } from './sorted-result.ts';
import { collectItems, runTaskSync, type Task } from './task.ts';

/** Without this limit, a slow subscriber would receive ever larger chunks as the throttle slowed down to suit it. */
const MAX_PENDING_ROWS = 50_000;

/** A copy of a class instance keeps its class. A value that is not a record is returned as it is. */
function copyRow(row: Row): Row {
  return isRecord(row)
    ? (Object.setPrototypeOf({ ...row }, Object.getPrototypeOf(row) as object | null) as Row)
    : row;
}

/** Outputs the rows themselves, with their attributes. With a sort, or an overlay over all rows, it buffers them. */
export class RowOperator implements PlanOperator {
  #pendingRows: Row[] = [];
  #inputRowCount = 0;
  /** The size of the first `measuredRowCount` pending rows. */
  #rowByteLength = 0;
  #measuredRowCount = 0;
  /** The first sort key of the last row within the limit, once that is known and is a number. */
  #threshold: number | undefined;
  /** The columns that `sort` and `overlays` read, in the stored order of their names. */
  readonly #columns: Map<string, Scalar[]>;
  /** For a request with `sort` and `limit`: the emitted rows, and how many of `pendingRows` they account for. */
  #topRows: SortedResult | undefined;
  #flushedRowCount = 0;
  /** The number of rows up to the end of the limit. */
  readonly #end: number;
  readonly #plan: Plan;

  constructor(plan: Plan) {
    this.#plan = plan;
    this.#columns = createKeyColumns(plan);
    this.#end = plan.offset + plan.limit;
  }

  get bufferedValueCount(): number {
    return countBufferedValues(this.#pendingRows) + this.#columnLength * this.#columns.size;
  }

  get remainingRowCount(): number {
    return this.#plan.isBlocking ? Infinity : this.#end - this.#inputRowCount;
  }

  get isFull(): boolean {
    return !this.#plan.isBlocking && this.#pendingRows.length >= MAX_PENDING_ROWS;
  }

  get #columnLength(): number {
    return this.#plan.isBlocking
      ? this.#pendingRows.length
      : this.#columns.size > 0
        ? this.#inputRowCount
        : 0;
  }

  /** Rows that are emitted as they come are not counted, since `MAX_PENDING_ROWS` bounds them. */
  getByteLength(): number {
    const pendingRows = this.#pendingRows;
    while (this.#plan.isBlocking && this.#measuredRowCount < pendingRows.length)
      this.#rowByteLength += estimateByteLength(pendingRows[this.#measuredRowCount++]);
    return this.#rowByteLength + 16 * this.#columnLength * this.#columns.size;
  }

  push(batch: BatchView): void {
    const plan = this.#plan;
    const pendingRows = this.#pendingRows;
    const candidates = this.#filterCandidates(batch);
    const skippedCount = plan.isBlocking ? 0 : Math.max(plan.offset - this.#inputRowCount, 0);
    const firstId = this.#columnLength;
    this.#inputRowCount += batch.rowCount;
    appendOutputRows(plan, candidates, pendingRows, skippedCount);
    storeKeyColumns(plan, candidates, this.#columns, (row) => firstId + row);
    if (plan.isBlocking && plan.overlays.length === 0 && pendingRows.length > 2 * this.#end + 1000)
      this.#compact();
  }

  /** Drops the rows that are sure to sort after the limit. A mixed column is left for `storeKeyColumns` to validate. */
  #filterCandidates(batch: BatchView): BatchView {
    const threshold = this.#threshold;
    if (
      threshold === undefined ||
      this.#plan.sort.some(({ field }) => batch.getColumn(field).type === 'mixed')
    )
      return batch;
    const { field, desc } = this.#plan.sort[0]!;
    const column = batch.getColumn(field);
    if (column.type !== 'float64') return batch;
    const { values } = column;
    const mask = batch.allocateInt32();
    for (let row = 0; row < batch.rowCount; row++)
      mask[row] = +(desc ? values[row]! >= threshold : values[row]! <= threshold);
    return batch.filter(mask);
  }

  /** Keeps only the rows up to the end of the limit. */
  #compact(): void {
    const ids = Array.from(runTaskSync(this.#sortPendingRows()));
    const lastKey = this.#columns.get(this.#plan.sort[0]!.field)![ids.at(-1)!];
    this.#threshold = typeof lastKey === 'number' ? lastKey : undefined;
    this.#pendingRows = ids.map((id) => this.#pendingRows[id]!);
    this.#rowByteLength = this.#measuredRowCount = 0;
    for (const [field, keys] of this.#columns)
      this.#columns.set(
        field,
        ids.map((id) => keys[id] as Scalar),
      );
    if (!this.#topRows) return;
    const newIds = new Map(ids.map((id, newId) => [id, newId]));
    runTaskSync(this.#topRows.bind(this.#describeRows(false), (id) => newIds.get(id)));
    this.#flushedRowCount = 0;
  }

  *#sortPendingRows(): Task<Int32Array> {
    const { sort, skipsInvalid } = this.#plan;
    const sortColumns: SortColumn[] = [];
    for (const { field, desc } of sort) {
      const values = this.#columns.get(field)!;
      sortColumns.push({
        keys: yield* collectItems(values.length, (id) => toSortKey(values[id], field, skipsInvalid)),
        desc,
      });
    }
    return yield* sortIds(createIds(this.#columnLength), sortColumns, this.#end);
  }

  #getReader(name: string): (id: number) => unknown {
    return (id) => this.#columns.get(name)![id];
  }

  /** Before the last flush the subscriber gets copies, so that its edits do not reach the buffered rows. */
  #describeRows(isFinal: boolean): ResultRows {
    const getRow = (id: number): Row => (isFinal ? this.#pendingRows[id]! : copyRow(this.#pendingRows[id]!));
    return {
      getIdCount: () => this.#pendingRows.length,
      exists: () => true,
      getReader: (name) => this.#getReader(name),
      tieBreakers: [],
      createRows: (ids, start, end) => Array.from(ids.subarray(start, end), getRow),
      isSameRow: isDeepEqual,
    };
  }

  *#flushTopRows(isFinal: boolean): Task<OperatorOutput> {
    const isRebound = !this.#topRows || isFinal;
    this.#topRows ??= new SortedResult(this.#plan, true);
    if (isRebound) yield* this.#topRows.bind(this.#describeRows(isFinal));
    const start = isRebound ? 0 : this.#flushedRowCount;
    this.#flushedRowCount = this.#pendingRows.length;
    return yield* this.#topRows.flush(createIds(this.#flushedRowCount - start, start), false);
  }

  *flush(isFinal: boolean): Task<OperatorOutput> {
    const plan = this.#plan;
    const pendingRows = this.#pendingRows;
    const components = plan.output.components ? { groups: [], aggregate: {} } : undefined;
    if (plan.chunkKind === 'snapshot') return { ...(yield* this.#flushTopRows(isFinal)), components };
    if (!plan.isBlocking) this.#pendingRows = [];
    if (!isFinal) return { delta: { edits: plan.isBlocking ? [] : pendingRows }, components };
    const visibleIds = (yield* this.#sortPendingRows()).subarray(plan.offset);
    const edits = plan.isBlocking
      ? yield* collectItems(visibleIds.length, (index) => pendingRows[visibleIds[index]!]!)
      : pendingRows;
    return {
      delta: { edits },
      components,
      view: { rowCount: this.#columnLength, visibleIds, getReader: (name) => this.#getReader(name) },
    };
  }

  serialize(): unknown {
    checkJson(this.#pendingRows, 'rows');
    return structuredClone([this.#inputRowCount, this.#pendingRows, [...this.#columns.values()]]);
  }

  deserialize(state: unknown): void {
    const { isBlocking } = this.#plan;
    const [inputRowCount, pendingRows, columns] = readList(state, 3);
    this.#inputRowCount = readIndexes([inputRowCount], isBlocking ? Infinity : this.#end + 1)[0]!;
    this.#pendingRows = [...readList(pendingRows)] as Row[];
    assertState(isBlocking || this.#pendingRows.length === 0, 'no pending rows');
    const keyLists = readList(columns, this.#columns.size);
    for (const [index, field] of [...this.#columns.keys()].entries())
      this.#columns.set(field, [...readKeys(keyLists[index], this.#columnLength)]);
  }
}
