import type { Observable } from 'rxjs';
import type { ScratchPools } from '../components/scratch-pool.ts';
import type { Column } from '../core/columns.ts';
import type { StopReason } from '../core/page.ts';
import type { ColumnarBatch } from '../core/record-batch.ts';
import type { Scalar } from '../core/schema.ts';
import type { Row } from '../plan/request-types.ts';

/** The id of no row. All of its cells are null, so an unmatched join needs no special case. */
export const NO_ROW = 0;

/** Rows of a relation: all inserted, or all retracted if it has `weights`. */
export interface RowBatch extends ColumnarBatch {
  readonly rowIds: Int32Array;
}

/** The position of a relation in its source. */
export interface RelationStatus {
  readonly lastOffset: number;
  readonly progress: number;
  /** The source has more records waiting. */
  readonly isBehind: boolean;
  /** The source's initial contents have not all arrived, so a join with this relation would lack matches. */
  readonly isLoading: boolean;
  /** False while queries must not emit. */
  readonly isReady: boolean;
  readonly stop: StopReason | undefined;
}

/** The rows behind a table: stored, or joined. A row keeps its id until it is deleted, and then the id is reused. */
export interface Relation {
  /** Empty for a relation that only appends. */
  readonly keyFields: readonly string[];
  readonly status: RelationStatus;
  /**
   * Emits rows just before they are overwritten or deleted, and again after they are written. Every retraction is
   * followed by an insert, which may be empty. A batch is valid only during its emission.
   */
  readonly changes: Observable<RowBatch>;
  /**
   * Emits after each atomic list of changes, when all joins are consistent. It fails with the source.
   */
  readonly commits: Observable<void>;
  /** Call it before each query. It subscribes to the source once, and deletes the rows that expired while idle. */
  connect(): void;
  /** Call it before computing a result. Until then, the rows and `changes` may lag behind `status` and `commits`. */
  applyDeferredChanges(): void;
  /** Returns the id of the row with a key from `createKey`, or `NO_ROW`. */
  findRow(key: Scalar): number;
  /** Returns all ids, in order of first insertion. The array must not be modified, and is valid until the next change. */
  getRowIds(): Int32Array;
  getSequence(id: number): number;
  /** Returns the source offset of the last change to a row. */
  getOffset(id: number): number;
  /** Returns a new object, whose nested values are the stored ones. */
  getRecord(id: number): Row;
  /** Returns undefined if `name` must be resolved in each record, as a dotted path or ignoring case. */
  gatherColumn(name: string, ids: Int32Array, scratch: ScratchPools): Column | undefined;
}
