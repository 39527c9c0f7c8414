import type { Mutable } from '../../core/page.ts';
import { SEPARATOR, type Batch } from '../batch.ts';
import { sliceBatches, type StoredBatch, type StreamState, type StreamView, type Table } from './state.ts';

/** Limits of a stored batch of more than one record. They bound how much a read loads beyond its range. */
export const MAX_STORED_BATCH_RECORDS = 1000;
export const MAX_STORED_BATCH_BYTES = 64 * 1024;

const EMPTY_VIEW: StreamView = {
  state: undefined,
  getEntry: () => undefined,
  getEntries: () => [],
  requireEntries: () => {},
  getBatches: () => [],
};

export function fitsOneBatch(left: Batch, right: Batch): boolean {
  return (
    left.count + right.count <= MAX_STORED_BATCH_RECORDS && left.bytes + right.bytes <= MAX_STORED_BATCH_BYTES
  );
}

function canMerge(left: StoredBatch, right: StoredBatch): boolean {
  return (
    left.time === right.time &&
    left.kind === right.kind &&
    left.producer === right.producer &&
    fitsOneBatch(left, right)
  );
}

/** Uncommitted changes over a snapshot of one stream. The commands of a group commit share one transaction. */
export class Transaction {
  state: StreamState | undefined;
  /** The stream's stored batches and entries are to be deleted. */
  cleared = false;
  /** The floor was raised. */
  trimmed = false;
  added: Mutable<StoredBatch>[] = [];
  readonly tables = new Map<Table, Map<string, string | undefined>>();
  /** Approximate number of bytes to commit. */
  byteCount = 0;
  /** The states of the deleted streams. If one was a fork, its parent must be unpinned after the commit. */
  readonly deletedStates: StreamState[] = [];
  private view: StreamView;

  constructor(view: StreamView) {
    this.view = view;
    this.state = view.state;
  }

  get changed(): boolean {
    return this.cleared || this.state !== this.view.state || this.tables.size > 0;
  }

  getValue<Value>(table: Table, key: string): Value | undefined {
    const writtenEntries = this.tables.get(table);
    const json = writtenEntries?.has(key) ? writtenEntries.get(key) : this.view.getEntry(table, key);
    return json === undefined ? undefined : (JSON.parse(json) as Value);
  }

  /** Loads several entries in one round trip, ahead of `getValue`. */
  prefetchEntries(table: Table, keys: readonly string[]): void {
    this.view.requireEntries(table, keys);
  }

  /** Returns all values of `table`, sorted by key. */
  getValues<Value>(table: Table): Value[] {
    return [...new Map([...this.view.getEntries(table), ...(this.tables.get(table) ?? [])])]
      .sort(([left], [right]) => (left < right ? -1 : 1))
      .flatMap(([, json]) => (json === undefined ? [] : [JSON.parse(json) as Value]));
  }

  /** An undefined `value` deletes the entry. */
  setValue(table: Table, key: string, value: object | undefined): void {
    const json = value && JSON.stringify(value);
    this.byteCount += json?.length ?? 0;
    this.tables.getOrInsertComputed(table, () => new Map()).set(key, json);
  }

  getBatches(from: number, to: number, maxBytes: number): readonly StoredBatch[] {
    if (from < (this.added[0]?.first ?? Infinity)) return this.view.getBatches(from, to, maxBytes);
    return sliceBatches(this.added, from, to, maxBytes);
  }

  getBatchAt(offset: number): StoredBatch {
    return this.getBatches(offset, offset + 1, Infinity)[0]!;
  }

  /** Merges `batch` into the previous one if only their bodies differ. Returns the byte size of the stored batch. */
  addBatch(batch: StoredBatch): number {
    this.byteCount += batch.bytes;
    const previous = this.added.at(-1);
    if (!previous || !canMerge(previous, batch)) {
      this.added.push(batch);
      return batch.bytes;
    }
    previous.count += batch.count;
    previous.text += SEPARATOR + batch.text;
    return (previous.bytes += batch.bytes);
  }

  updateState(changes: Partial<StreamState>): void {
    this.state = { ...this.state!, ...changes };
  }

  deleteStream(): void {
    this.deletedStates.push(this.state!);
    [this.view, this.state, this.added] = [EMPTY_VIEW, undefined, []];
    [this.cleared, this.trimmed] = [true, false];
    this.tables.clear();
  }
}
