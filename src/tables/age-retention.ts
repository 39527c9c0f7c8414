import type { SchedulerLike } from 'rxjs';
import { BatchContext } from '../components/batch-context.ts';
import { createBatchView } from '../components/batch-view.ts';
import type { Epoch } from '../components/epoch.ts';
import { SortedMultiset } from '../components/retraction/sorted-multiset.ts';
import { DAY } from '../components/time-zone.ts';
import { formatValue } from '../core/errors.ts';
import { FieldReader } from '../core/field-access.ts';
import type { ColumnarBatch } from '../core/record-batch.ts';
import { ensureCapacity } from '../core/typed-arrays.ts';
import { createChangeError, type ChangeGroup } from './changes.ts';
import type { RowBatch } from './relation.ts';

export interface AgeRetentionOptions {
  /** The time of a row: a `Date`, a date string or a number. A row without it is retained. */
  readonly field: string;
  /** A row is deleted this many milliseconds after its time, by the scheduler's clock. */
  readonly maxAge: number;
  /** The unit of a numeric time. Default: `'ms'`. */
  readonly epoch?: Epoch | undefined;
}

const YEAR = 365 * DAY;

/** Orders the rows of a table by time, to find those that have expired. */
export class AgeRetention {
  #times = new Float64Array(0);
  readonly #ids = new SortedMultiset<number>(
    (left, right) => this.#times[left]! - this.#times[right]! || left - right,
  );
  readonly #context = new BatchContext('UTC');
  readonly #options: AgeRetentionOptions;
  readonly #scheduler: SchedulerLike;

  constructor(options: AgeRetentionOptions, scheduler: SchedulerLike) {
    this.#options = options;
    this.#scheduler = scheduler;
  }

  /** Throws for a row whose time is invalid, before any change of its list is applied. */
  validate({ changes }: ChangeGroup): void {
    const { field, epoch } = this.#options;
    const reader = new FieldReader(field);
    const values = changes.map(({ row }) => reader.read(row));
    const getOffset = (row: number): number => changes[row]!.offset;
    const times = this.#readTimes({
      rowCount: values.length,
      getColumn: () => ({ type: 'mixed', values }),
      getOffset,
    });
    // Seconds that are read as milliseconds fall in 1970, and every such row would be deleted at once.
    const hasRealClock = this.#scheduler.now() > YEAR;
    const wrongUnitRow =
      epoch === undefined && hasRealClock
        ? values.findIndex((value, row) => typeof value === 'number' && times[row]! < YEAR)
        : -1;
    const { row = wrongUnitRow, expected = 'a time in milliseconds. Set retention.epoch' } =
      this.#context.invalidCells[0] ?? {};
    if (row >= 0)
      throw createChangeError(
        getOffset(row),
        `has ${formatValue(values[row])} in "${field}", which is not ${expected}.`,
      );
  }

  update(batch: RowBatch): void {
    const times = batch.weights ? undefined : this.#readTimes(batch);
    for (let row = 0; row < batch.rowCount; row++) {
      const id = batch.rowIds[row]!;
      if (times) (this.#times = ensureCapacity(this.#times, id + 1))[id] = times[row]!;
      if (Number.isNaN(this.#times[id])) continue;
      if (times) this.#ids.add(id);
      else this.#ids.delete(id);
    }
  }

  getExpiredIds(): Int32Array {
    const cutoff = this.#scheduler.now() - this.#options.maxAge;
    const expiredIds: number[] = [];
    for (const id of this.#ids) {
      if (this.#times[id]! > cutoff) break;
      expiredIds.push(id);
    }
    return Int32Array.from(expiredIds);
  }

  /** Returns the milliseconds until the next row expires. */
  getExpiryDelay(): number {
    return this.#ids.size > 0
      ? this.#times[this.#ids.getMin()]! + this.#options.maxAge - this.#scheduler.now()
      : Infinity;
  }

  #readTimes(batch: ColumnarBatch): Float64Array {
    return createBatchView(this.#context, batch).getInstants(
      this.#options.field,
      this.#options.epoch ?? 'ms',
    );
  }
}
