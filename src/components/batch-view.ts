import { isEncoded, type Column } from '../core/columns.ts';
import type { ColumnarBatch } from '../core/record-batch.ts';
import type { BatchContext } from './batch-context.ts';
import { describeCell, formatCellLocation, type CellDescription, type CellReporter } from './cell-errors.ts';
import type { Epoch } from './epoch.ts';
import type { ScratchPools } from './scratch-pool.ts';
import type { TimeRequest } from './time-coercion.ts';

/** Copies the rows that the first `rowCount` entries of `selection` list into arrays from `scratch`. */
export function gatherColumn(
  column: Column,
  selection: Int32Array,
  rowCount: number,
  scratch: ScratchPools,
): Column {
  if (isEncoded(column)) {
    const [source, codes] = [column.codes, scratch.int32.allocate(rowCount)];
    for (let row = 0; row < rowCount; row++) codes[row] = source[selection[row]!]!;
    return { type: column.type, codes, dictionary: column.dictionary } as Column;
  }
  if (column.type === 'mixed') {
    const [source, values] = [column.values, scratch.mixed.allocate(rowCount)];
    for (let row = 0; row < rowCount; row++) values[row] = source[selection[row]!];
    return { type: 'mixed', values };
  }
  const [source, values] = [column.values, scratch.float64.allocate(rowCount)];
  for (let row = 0; row < rowCount; row++) values[row] = source[selection[row]!]!;
  return column.type === 'float64' ? { type: 'float64', values } : { ...column, values };
}

/**
 * A selection of the rows of a batch, with typed access to its columns. A selection gathers a column from its
 * parent on first use, so every kernel runs over dense arrays. An array may be longer than `rowCount`, and is
 * valid until the next `createBatchView` with the same context. An invalid cell is reported, and reads as null.
 */
export class BatchView implements ColumnarBatch, CellReporter {
  readonly context: BatchContext;
  readonly source: ColumnarBatch;
  readonly rowCount: number;
  /** For each row, its index in the parent view. */
  readonly selection: Int32Array | undefined;
  readonly #parent: BatchView | undefined;
  #columns: Map<string, Column> | undefined;
  #conversions: Map<string, Float64Array> | undefined;

  constructor(
    context: BatchContext,
    source: ColumnarBatch,
    rowCount: number,
    parent?: BatchView,
    selection?: Int32Array,
  ) {
    this.context = context;
    this.source = source;
    this.rowCount = rowCount;
    this.#parent = parent;
    this.selection = selection;
  }

  /** A selection gathers them on each access. */
  get weights(): Int8Array | undefined {
    const { weights } = this.source;
    if (!weights || !this.#parent) return weights;
    const gathered = new Int8Array(this.rowCount);
    for (let row = 0; row < gathered.length; row++) gathered[row] = weights[this.getSourceRow(row)]!;
    return gathered;
  }

  /** Returns the index of a row in the source batch. */
  getSourceRow(row: number): number {
    return this.#parent ? this.#parent.getSourceRow(this.selection![row]!) : row;
  }

  getOffset(row: number): number {
    return this.source.getOffset(this.getSourceRow(row));
  }

  /** Only for a source batch that has `records`. */
  getRecord(row: number): unknown {
    const { records, recordStart = 0 } = this.source;
    return records![recordStart + this.getSourceRow(row)];
  }

  /** Selects the rows whose `mask` is 1. Returns this view if that is all of them. */
  filter(mask: Int32Array): BatchView {
    const { rowCount } = this;
    const selection = this.allocateInt32();
    let selectedCount = 0;
    // The store is unconditional, because a branch on the mask would often be mispredicted.
    for (let row = 0; row < rowCount; row++) {
      selection[selectedCount] = row;
      selectedCount += mask[row]!;
    }
    return selectedCount === rowCount ? this : this.select(selection, selectedCount);
  }

  /** Selects the first `rowCount` rows that `selection` lists. */
  select(selection: Int32Array, rowCount: number): BatchView {
    return new BatchView(this.context, this.source, rowCount, this, selection);
  }

  setColumn(name: string, column: Column): void {
    (this.#columns ??= new Map()).set(name, column);
  }

  getColumn(name: string): Column {
    let column = this.#columns?.get(name);
    if (column) return column;
    if (!this.#parent) return this.source.getColumn(name);
    this.setColumn(name, (column = this.gather(this.#parent.getColumn(name))));
    return column;
  }

  /** Returns this selection's rows of a column of the parent view. */
  gather(column: Column): Column {
    return gatherColumn(column, this.selection!, this.rowCount, this.context.scratch);
  }

  /** NaN is null. */
  getNumbers(field: string): Float64Array {
    const column = this.getColumn(field);
    if (column.type === 'float64') return column.values;
    return this.#convertOnce(`number ${field}`, () => this.context.toNumbers(this, field, column));
  }

  /** Returns epoch milliseconds. A date without a zone is taken to be in the request's time zone. */
  getInstants(field: string, epoch?: Epoch): Float64Array {
    return this.#getTimes({ field, epoch, output: 'instant' });
  }

  /** Returns wall-clock times in the request's time zone, as milliseconds to be read as UTC. */
  getWallTimes(field: string, epoch?: Epoch): Float64Array {
    return this.#getTimes({ field, epoch, output: 'wall' });
  }

  /** Reports a value that is not `expected`, such as `'a number'`. */
  reportInvalid(field: string, row: number, value: unknown, expected: string): void {
    this.context.invalidCells.push({ field, row: this.getSourceRow(row), value, expected });
  }

  describeCell(field: string, row: number, value: unknown): CellDescription {
    return describeCell(this.source, { field, row: this.getSourceRow(row), value });
  }

  reserveCache(byteLength: number): boolean {
    return this.context.reserveCache(byteLength);
  }

  formatCellLocation(field: string, row: number): string {
    return formatCellLocation(this.source, field, this.getSourceRow(row));
  }

  /** Returns a scratch array of at least `rowCount` items with arbitrary contents. */
  allocateInt32(): Int32Array {
    return this.context.scratch.int32.allocate(this.rowCount);
  }

  allocateFloat64(): Float64Array {
    return this.context.scratch.float64.allocate(this.rowCount);
  }

  #getTimes(request: TimeRequest): Float64Array {
    const { field, epoch, output } = request;
    return this.#convertOnce(`${output} ${epoch} ${field}`, () =>
      this.context.timeConverter.convert(this, this.getColumn(field), request, this.allocateFloat64()),
    );
  }

  #convertOnce(key: string, convert: () => Float64Array): Float64Array {
    return (this.#conversions ??= new Map()).getOrInsertComputed(key, convert);
  }
}

/** Returns a view of the first `rowCount` rows of `batch`, and invalidates the earlier views of `context`. */
export function createBatchView(
  context: BatchContext,
  batch: ColumnarBatch,
  rowCount = batch.rowCount,
): BatchView {
  context.reset();
  return new BatchView(context, batch, rowCount);
}
