import { ScratchPools } from '../components/scratch-pool.ts';
import type { Column } from '../core/columns.ts';
import { FieldReader } from '../core/field-access.ts';
import type { Row } from '../plan/request-types.ts';
import { copyRow } from './copy-row.ts';
import { NO_ROW, type Relation, type RowBatch } from './relation.ts';

/** Keeps the scratch arrays of a scan in the processor's cache. */
const BATCH_ROW_COUNT = 8192;

let retractionWeights = /* @__PURE__ */ new Int8Array(0);

/** Returns the column `name` of the rows `ids`. */
export function readColumn(relation: Relation, name: string, ids: Int32Array, scratch: ScratchPools): Column {
  const column = relation.gatherColumn(name, ids, scratch);
  if (column) return column;
  const reader = new FieldReader(name);
  const values = scratch.mixed.allocate(ids.length);
  for (let row = 0; row < ids.length; row++)
    values[row] = ids[row] === NO_ROW ? null : reader.read(relation.getRecord(ids[row]!));
  return { type: 'mixed', values };
}

/** Gathers each column on first use, so that all queries of a table share it. */
class LazyBatch implements RowBatch {
  readonly rowIds: Int32Array;
  readonly rowCount: number;
  readonly weights: Int8Array | undefined;
  readonly #relation: Relation;
  readonly #scratch: ScratchPools;
  readonly #names: string[] = [];
  readonly #columns: Column[] = [];
  #copiedRecords: Row[] | undefined;

  constructor(relation: Relation, scratch: ScratchPools, rowIds: Int32Array, weights: Int8Array | undefined) {
    this.#relation = relation;
    this.#scratch = scratch;
    this.rowIds = rowIds;
    this.rowCount = rowIds.length;
    this.weights = weights;
  }

  get records(): readonly Row[] {
    return (this.#copiedRecords ??= Array.from(this.rowIds, (id) => copyRow(this.#relation.getRecord(id))));
  }

  getColumn(name: string): Column {
    const index = this.#names.indexOf(name);
    if (index >= 0) return this.#columns[index]!;
    const column = readColumn(this.#relation, name, this.rowIds, this.#scratch);
    this.#names.push(name);
    this.#columns.push(column);
    return column;
  }

  getOffset(row: number): number {
    return this.#relation.getOffset(this.rowIds[row]!);
  }
}

/** Reads rows of a relation as batches. Each batch is valid until the next one is created. */
export class BatchReader {
  readonly #scratch = new ScratchPools();
  readonly #relation: Relation;

  constructor(relation: Relation) {
    this.#relation = relation;
  }

  createBatch(ids: Int32Array, isRetraction = false): RowBatch {
    if (isRetraction && retractionWeights.length < ids.length)
      retractionWeights = new Int8Array(2 * ids.length).fill(-1);
    this.#scratch.reset();
    return new LazyBatch(this.#relation, this.#scratch, ids, isRetraction ? retractionWeights : undefined);
  }

  /** Yields `ids` in batches of bounded size, and at least one batch. */
  *createBatches(ids: Int32Array, isRetraction = false): Generator<RowBatch> {
    for (let start = 0; start === 0 || start < ids.length; start += BATCH_ROW_COUNT) {
      const batchIds = ids.length > BATCH_ROW_COUNT ? ids.subarray(start, start + BATCH_ROW_COUNT) : ids;
      yield this.createBatch(batchIds, isRetraction);
    }
  }
}
