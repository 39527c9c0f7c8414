import { Subject, type Observable } from 'rxjs';
import type { ScratchPools } from '../components/scratch-pool.ts';
import type { Column } from '../core/columns.ts';
import type { Mutable } from '../core/page.ts';
import type { Scalar } from '../core/schema.ts';
import { ensureCapacity } from '../core/typed-arrays.ts';
import { isDeepEqual } from '../engine/output-columns.ts';
import type { Row } from '../plan/request-types.ts';
import { BatchReader } from './batch-reader.ts';
import type { ChangeGroup, RowChange } from './changes.ts';
import { IdList } from './id-list.ts';
import { NO_ROW, type Relation, type RelationStatus, type RowBatch } from './relation.ts';
import { RowKeyMap } from './row-key-map.ts';
import { createKeyReader } from './row-keys.ts';
import { RowStore } from './row-store.ts';

/** A batch of this many changes amortizes the fixed cost of passing it through a query. */
const MAX_DEFERRED_CHANGES = 256;

/** A relation that holds its rows, and applies changes to them by key. */
export class StoredRelation implements Relation {
  readonly keyFields: readonly string[];
  readonly changes = new Subject<RowBatch>();
  readonly commits: Observable<void>;
  readonly connect: () => void;
  readonly status: Mutable<RelationStatus>;
  store = new RowStore();
  #idsByKey = new RowKeyMap();
  readonly #reader = new BatchReader(this);
  /** The rows that the current group has changed, as a list and by id. */
  readonly #touchedIds = new IdList();
  #isTouched = new Uint8Array(0);
  readonly #pendingIds = new IdList();
  #deferredChanges: RowChange[] = [];
  /** How many of `#deferredChanges` no longer share their rows with the source. */
  #copiedCount = 0;

  constructor(
    keyFields: readonly string[],
    status: RelationStatus,
    commits: Observable<void>,
    connect: () => void,
  ) {
    this.keyFields = keyFields;
    this.status = status;
    this.commits = commits;
    this.connect = connect;
  }

  apply({ changes, replacesAll }: ChangeGroup): void {
    this.applyDeferredChanges();
    this.#applyChanges(replacesAll ? this.#prepareReplace(changes) : changes);
  }

  /**
   * Holds a few changes back, so that those between two results reach the queries as one batch. Call
   * `copyDeferredRows` before their source can modify them.
   */
  defer(group: ChangeGroup): void {
    if (group.replacesAll || group.changes.length >= MAX_DEFERRED_CHANGES) return this.apply(group);
    if (this.#deferredChanges.length === 0) this.#deferredChanges = group.changes;
    else if (this.#deferredChanges.push(...group.changes) >= MAX_DEFERRED_CHANGES)
      this.applyDeferredChanges();
  }

  copyDeferredRows(): void {
    const changes = this.#deferredChanges;
    for (; this.#copiedCount < changes.length; this.#copiedCount++) {
      const { type, key, row, offset } = changes[this.#copiedCount]!;
      changes[this.#copiedCount] = { type, key, row: row && { ...row }, offset };
    }
  }

  applyDeferredChanges(): void {
    const changes = this.#deferredChanges;
    if (changes.length === 0) return;
    [this.#deferredChanges, this.#copiedCount] = [[], 0];
    this.#applyChanges(changes);
  }

  /** Retracts each row that `changes` affect, writes them in order, and inserts the rows that remain. */
  #applyChanges(changes: readonly RowChange[]): void {
    this.store.ids.reclaimIfDue();
    this.#findRows(changes);
    if (this.#touchedIds.length > 0) this.#emitRows(this.#touchedIds.toArray(), true);
    this.#writeRows(changes, this.#pendingIds.drain());
    if (this.#touchedIds.length === 0) return;
    this.#releaseRows(this.#touchedIds.drain());
    this.#emitRows(this.#pendingIds.drain(), false);
  }

  /** Appends the current id of each change's row to `pendingIds`, and touches the rows that exist. */
  #findRows(changes: readonly RowChange[]): void {
    for (const { key } of changes) {
      const id = key === null ? NO_ROW : this.findRow(key);
      this.#pendingIds.push(id);
      if (id !== NO_ROW) this.#touch(id);
    }
  }

  #writeRows(changes: readonly RowChange[], previousIds: Int32Array): void {
    const { store } = this;
    const idsByKey = this.#idsByKey;
    for (let index = 0; index < changes.length; index++) {
      const { type, key, row, offset } = changes[index]!;
      let id = previousIds[index]!;
      // An earlier change may have inserted or deleted the row. A deleted id is not reused within this loop.
      if (key !== null && !store.ids.has(id)) id = this.findRow(key);
      if (id === NO_ROW) {
        if (type === 'delete') continue;
        this.#touch((id = store.insert(row!, offset)));
        if (key !== null) idsByKey.add(key, id);
      } else if (type === 'upsert') store.write(id, row!, offset);
      else if (type === 'patch') store.merge(id, row!, offset);
      else {
        idsByKey.delete(key);
        store.delete(id);
      }
    }
  }

  /** Clears the touched mark of the rows `ids`, and appends those that still exist to `pendingIds`. */
  #releaseRows(ids: Int32Array): void {
    for (let index = 0; index < ids.length; index++) {
      const id = ids[index]!;
      this.#isTouched[id] = 0;
      if (this.store.ids.has(id)) this.#pendingIds.push(id);
    }
  }

  deleteRows(ids: Int32Array): void {
    if (ids.length === 0) return;
    this.#emitRows(ids, true);
    for (const batch of this.keyFields.length > 0 ? this.#reader.createBatches(ids) : []) {
      const readKey = createKeyReader(batch, this.keyFields);
      for (let row = 0; row < batch.rowCount; row++) this.#idsByKey.delete(readKey(row));
    }
    for (const id of ids) this.store.delete(id);
    this.#emitRows(ids.subarray(0, 0), false);
  }

  /** Frees all rows, without retracting them. */
  clear(): void {
    this.store = new RowStore();
    this.#deferredChanges = [];
    this.#idsByKey = new RowKeyMap();
  }

  findRow(key: Scalar): number {
    return this.#idsByKey.get(key);
  }

  getRowIds(): Int32Array {
    return this.store.ids.getAll();
  }

  getSequence(id: number): number {
    return this.store.getSequence(id);
  }

  getOffset(id: number): number {
    return this.store.getOffset(id);
  }

  getRecord(id: number): Row {
    return this.store.getRecord(id);
  }

  gatherColumn(name: string, ids: Int32Array, scratch: ScratchPools): Column | undefined {
    return this.store.gatherColumn(name, ids, scratch);
  }

  getByteLength(): number {
    return this.store.getByteLength() + this.#idsByKey.getByteLength();
  }

  /** Deletes the rows that `upserts` do not have, and returns the upserts that change something. */
  #prepareReplace(upserts: readonly RowChange[]): RowChange[] {
    const retainedIds = new Set<number>();
    const changes = upserts.filter(({ key, row }) => {
      const id = this.findRow(key);
      const isRepeated = retainedIds.has(id);
      retainedIds.add(id);
      return id === NO_ROW || isRepeated || !isDeepEqual(this.getRecord(id), row);
    });
    this.deleteRows(this.getRowIds().filter((id) => !retainedIds.has(id)));
    return changes;
  }

  #touch(id: number): void {
    if (id >= this.#isTouched.length) this.#isTouched = ensureCapacity(this.#isTouched, id + 1);
    if (this.#isTouched[id]) return;
    this.#isTouched[id] = 1;
    this.#touchedIds.push(id);
  }

  #emitRows(ids: Int32Array, isRetraction: boolean): void {
    if (this.changes.observed)
      for (const batch of this.#reader.createBatches(ids, isRetraction)) this.changes.next(batch);
  }
}
