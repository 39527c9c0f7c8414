import type { TideError } from '../core/errors.ts';
import { createInvalidValueError, type CellReporter } from './cell-errors.ts';
import { assertState, readList } from './saved-state.ts';
import { DAY } from './time-zone.ts';

/** The units of a date that is written as a number. */
export const EPOCHS = ['ms', 's', 'spreadsheet', 'year'] as const;
export type Epoch = (typeof EPOCHS)[number];

/** The spreadsheet serial number of 1970-01-01. */
const UNIX_EPOCH_SERIAL = 25_569;

export const TO_MILLISECONDS: Record<Epoch, (value: number) => number> = {
  ms: (milliseconds) => milliseconds,
  s: (seconds) => Math.round(seconds * 1000),
  spreadsheet: (serial) => Math.round((serial - UNIX_EPOCH_SERIAL) * DAY),
  year: (year) => (Number.isInteger(year) ? new Date(0).setUTCFullYear(year) : NaN),
};

/** As milliseconds, such a number is within a year of 1970, so it is far more likely to be in another unit. */
export const isNearUnixEpoch = (value: number): boolean => Math.abs(value) < 365 * DAY;

/** `202403011030`, with or without seconds. As milliseconds it would fall in 1976, or after 2500. */
const COMPACT_DATE_TIME = /^(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d[0-2]\d(?:[0-5]\d){1,2}$/;
/** A field is rejected once this many of its numbers, or all of them, are implausible as milliseconds. */
const MAX_IMPLAUSIBLE_COUNT = 100;

/** Detects fields without an `epoch` whose numbers are not the milliseconds that they default to. */
export class EpochCheck {
  readonly #confirmedFields = new Set<string>();
  readonly #pendingByField = new Map<string, { count: number; readonly error: TideError }>();

  isConfirmed(field: string): boolean {
    return this.#confirmedFields.has(field);
  }

  /** Declares that a field is in milliseconds. */
  confirm(field: string): void {
    this.#pendingByField.delete(field);
    this.#confirmedFields.add(field);
  }

  /** Returns whether `value` confirms that the field is in milliseconds. */
  checkValue(batch: CellReporter, field: string, row: number, value: number): boolean {
    const isCompact = COMPACT_DATE_TIME.test(String(value));
    if (!isNearUnixEpoch(value) && !isCompact) {
      this.confirm(field);
      return true;
    }
    const [expected, hint] = isCompact
      ? [
          'likely to be milliseconds, but a date and time without separators',
          "In a CSV file give the column the type 'date'. If it is milliseconds, set epoch: 'ms'.",
        ]
      : [
          'a likely date: as milliseconds, all of the field would fall in 1970',
          "Name its unit with epoch: 's', 'ms', 'spreadsheet' or 'year'.",
        ];
    const pending = this.#pendingByField.getOrInsertComputed(field, () => ({
      count: 0,
      error: createInvalidValueError(batch.describeCell(field, row, value), expected, 'epoch', hint),
    }));
    if (++pending.count >= MAX_IMPLAUSIBLE_COUNT) throw pending.error;
    return false;
  }

  /** Returns the error to throw if no plausible value follows. No chunk is emitted while there is one. */
  getPendingError(): TideError | undefined {
    return this.#pendingByField.values().next().value?.error;
  }

  /** Returns the confirmed fields. No state is saved while an error is pending. */
  serialize(): string[] {
    return [...this.#confirmedFields].sort();
  }

  deserialize(saved: unknown): void {
    for (const field of readList(saved)) {
      assertState(typeof field === 'string', 'a field name', field);
      this.#confirmedFields.add(field);
    }
  }
}
