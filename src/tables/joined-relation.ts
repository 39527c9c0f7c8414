import { merge, startWith, Subject, tap, type Observable, type Subscription } from 'rxjs';
import type { ScratchPools } from '../components/scratch-pool.ts';
import type { Column } from '../core/columns.ts';
import { TideError } from '../core/errors.ts';
import { setField } from '../core/field-access.ts';
import type { Scalar } from '../core/schema.ts';
import { findSuggestion, formatSuggestion, isTypoOf } from '../core/suggestions.ts';
import { ensureCapacity } from '../core/typed-arrays.ts';
import type { Row } from '../plan/request-types.ts';
import { BatchReader } from './batch-reader.ts';
import { IdList } from './id-list.ts';
import { LinkedLists } from './linked-lists.ts';
import { findRowWithField } from './missing-fields.ts';
import { NO_ROW, type Relation, type RelationStatus, type RowBatch } from './relation.ts';
import { createKeyReader } from './row-keys.ts';

export interface JoinSpec {
  readonly on: readonly string[];
  readonly as: string;
  readonly isInner: boolean;
}

/** The left rows that refer to one key of the right relation, which may have no row with that key. */
interface Referrers {
  readonly key: Scalar;
  head: number;
  rightId: number;
  /** It is in `#pendingReferrers`. */
  isPending: boolean;
}

/**
 * A many-to-one join. It copies no cell: a row has the id of its left row, and points to its right row.
 * Both sides may derive from one table, and then either may report a change first.
 */
export class JoinedRelation implements Relation {
  readonly keyFields: readonly string[];
  readonly changes = new Subject<RowBatch>();
  readonly commits: Observable<void>;
  readonly #left: Relation;
  readonly #right: Relation;
  readonly #spec: JoinSpec;
  readonly #lifetime: Subscription;
  readonly #reader = new BatchReader(this);
  readonly #referrersByKey = new Map<Scalar, Referrers>();
  readonly #referrerLists = new LinkedLists();
  /** By left id. Undefined if the row has no foreign key, or is retracted on the left. */
  #referrers: (Referrers | undefined)[] = [];
  /** By left id: the matching right row, and 1 if the joined row is currently inserted. */
  #rightIds = new Int32Array(1);
  #isInserted = new Uint8Array(1);
  /** The keys whose right rows are retracted, and not yet known to be written again or deleted. */
  readonly #pendingReferrers: Referrers[] = [];
  readonly #changedIds = new IdList();
  /** The fields of `on` that no left row has had. */
  readonly #unseenFields: Set<string>;
  #firstRow: { readonly offset: number; readonly names: readonly string[] } | undefined;
  #isConnected = false;

  constructor(left: Relation, right: Relation, spec: JoinSpec, lifetime: Subscription) {
    this.keyFields = left.keyFields;
    this.#left = left;
    this.#right = right;
    this.#spec = spec;
    this.#lifetime = lifetime;
    this.#unseenFields = new Set(spec.on);
    this.commits = merge(left.commits, right.commits).pipe(
      startWith(undefined),
      tap(() => {
        const error = this.#getFieldError();
        if (error) throw error;
      }),
    );
    lifetime.add(() => {
      this.#referrers = [];
      this.#referrersByKey.clear();
    });
  }

  get status(): RelationStatus {
    const [left, right] = [this.#left.status, this.#right.status];
    return {
      ...left,
      isLoading: left.isLoading || right.isLoading,
      isReady: left.isReady && right.isReady && !right.isLoading && !this.#getFieldError(),
      stop: left.stop && right.stop && (left.stop === 'Done' ? right.stop : left.stop),
    };
  }

  connect(): void {
    const left = this.#left;
    this.#right.connect();
    left.connect();
    if (this.#isConnected) return;
    this.#isConnected = true;
    for (const batch of new BatchReader(left).createBatches(left.getRowIds())) this.#insertLeft(batch);
    this.#lifetime.add(
      left.changes.subscribe((batch) => (batch.weights ? this.#retractLeft(batch) : this.#insertLeft(batch))),
    );
    this.#lifetime.add(
      this.#right.changes.subscribe((batch) =>
        batch.weights ? this.#retractRight(batch) : this.#insertRight(batch),
      ),
    );
  }

  applyDeferredChanges(): void {
    this.#right.applyDeferredChanges();
    this.#left.applyDeferredChanges();
  }

  #has(id: number): boolean {
    return this.#isInserted[id] === 1;
  }

  findRow(key: Scalar): number {
    const id = this.#left.findRow(key);
    return this.#has(id) ? id : NO_ROW;
  }

  getRowIds(): Int32Array {
    const ids = this.#left.getRowIds();
    if (!this.#spec.isInner) return ids;
    // `Int32Array.prototype.filter` is many times slower than this loop.
    const [isInserted, matchedIds] = [this.#isInserted, new Int32Array(ids.length)];
    let length = 0;
    for (let row = 0; row < ids.length; row++)
      if (isInserted[ids[row]!] === 1) matchedIds[length++] = ids[row]!;
    return matchedIds.subarray(0, length);
  }

  getSequence(id: number): number {
    return this.#left.getSequence(id);
  }

  getOffset(id: number): number {
    return this.#left.getOffset(id);
  }

  getRecord(id: number): Row {
    const record = this.#left.getRecord(id);
    const rightId = this.#rightIds[id]!;
    setField(record, this.#spec.as, rightId === NO_ROW ? null : this.#right.getRecord(rightId));
    return record;
  }

  gatherColumn(name: string, ids: Int32Array, scratch: ScratchPools): Column | undefined {
    const { as } = this.#spec;
    if (!name.startsWith(as) || (name.length > as.length && name[as.length] !== '.'))
      return this.#left.gatherColumn(name, ids, scratch);
    if (name === as) return undefined;
    const rightIds = scratch.int32.allocate(ids.length).subarray(0, ids.length);
    for (let row = 0; row < ids.length; row++) rightIds[row] = this.#rightIds[ids[row]!]!;
    return this.#right.gatherColumn(name.slice(as.length + 1), rightIds, scratch);
  }

  /** A foreign key may be absent from some rows, so a field is unknown only if it is misspelled or the source has ended. */
  #getFieldError(): TideError | undefined {
    const left = this.#left;
    const unseenFields = this.#unseenFields;
    const firstRow = this.#firstRow;
    if (!firstRow || unseenFields.size === 0) return undefined;
    for (const field of unseenFields) {
      const nearest = findSuggestion(field, firstRow.names);
      if (left.status.stop !== 'Done' && !(nearest && isTypoOf(field, nearest))) continue;
      const message = `joinTable: no row has the field "${field}" of \`on\`, from offset ${firstRow.offset} to ${left.status.lastOffset}.${formatSuggestion(nearest)}`;
      return new TideError('UNKNOWN_COLUMN', message, { field, nearest, offset: firstRow.offset });
    }
    return undefined;
  }

  #retractLeft({ rowIds }: RowBatch): void {
    for (const id of rowIds) {
      this.#retractRow(id);
      const referrers = this.#referrers[id];
      if (!referrers) continue;
      this.#referrers[id] = undefined;
      referrers.head = this.#referrerLists.remove(referrers.head, id);
      if (referrers.head === NO_ROW) this.#referrersByKey.delete(referrers.key);
    }
    this.#emitRows(true);
  }

  #insertLeft(batch: RowBatch): void {
    const readKey = createKeyReader(batch, this.#spec.on);
    for (const field of batch.rowCount > 0 ? this.#unseenFields : []) {
      this.#firstRow ??= {
        offset: batch.getOffset(0),
        names: Object.keys(this.#left.getRecord(batch.rowIds[0]!)),
      };
      if (findRowWithField(this.#left, field, batch.rowIds) !== NO_ROW) this.#unseenFields.delete(field);
    }
    for (let row = 0; row < batch.rowCount; row++) {
      const id = batch.rowIds[row]!;
      const key = readKey(row);
      while (this.#referrers.length <= id) this.#referrers.push(undefined);
      this.#rightIds = ensureCapacity(this.#rightIds, id + 1);
      this.#isInserted = ensureCapacity(this.#isInserted, id + 1);
      if (key === null) {
        this.#insertRow(id, NO_ROW);
        continue;
      }
      let referrers = this.#referrersByKey.get(key);
      if (!referrers)
        this.#referrersByKey.set(
          key,
          (referrers = { key, head: NO_ROW, rightId: this.#right.findRow(key), isPending: false }),
        );
      referrers.head = this.#referrerLists.append(referrers.head, id);
      this.#referrers[id] = referrers;
      if (!referrers.isPending) this.#insertRow(id, referrers.rightId);
    }
    this.#emitRows(false);
  }

  /** Retracts the left rows that refer to the keys of `batch`, until the next `insertRight`. */
  #retractRight(batch: RowBatch): void {
    const readKey = createKeyReader(batch, this.#right.keyFields);
    for (let row = 0; row < batch.rowCount; row++) {
      const referrers = this.#referrersByKey.get(readKey(row));
      if (!referrers || referrers.isPending) continue;
      referrers.isPending = true;
      this.#pendingReferrers.push(referrers);
      const { head } = referrers;
      for (let id = head; id !== NO_ROW; id = this.#referrerLists.getNext(head, id)) this.#retractRow(id);
    }
    this.#emitRows(true);
  }

  #insertRight(batch: RowBatch): void {
    // The left rows that a new key matches were inserted without a match.
    this.#retractRight(batch);
    for (const referrers of this.#pendingReferrers.splice(0)) {
      const { key, head } = referrers;
      referrers.isPending = false;
      referrers.rightId = this.#right.findRow(key);
      for (let id = head; id !== NO_ROW; id = this.#referrerLists.getNext(head, id))
        this.#insertRow(id, referrers.rightId);
    }
    this.#emitRows(false);
  }

  #retractRow(id: number): void {
    if (!this.#has(id)) return;
    this.#isInserted[id] = 0;
    this.#changedIds.push(id);
  }

  #insertRow(id: number, rightId: number): void {
    this.#rightIds[id] = rightId;
    if (rightId === NO_ROW && this.#spec.isInner) return;
    this.#isInserted[id] = 1;
    this.#changedIds.push(id);
  }

  #emitRows(isRetraction: boolean): void {
    const ids = this.#changedIds.drain();
    if (isRetraction && ids.length === 0) return;
    for (const batch of this.#reader.createBatches(ids, isRetraction)) this.changes.next(batch);
  }
}
