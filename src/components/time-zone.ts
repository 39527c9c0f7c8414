import { TideError } from '../core/errors.ts';

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** The range of a `Temporal.Instant`, in epoch milliseconds. */
const MAX_INSTANT = 8.64e15;

/** Converts between instants and wall-clock times of one zone. Any zone but UTC needs the global `Temporal`. */
export class TimeZone {
  readonly name: string;
  /** A lookup in `Temporal` takes microseconds, so the offset at the start of each UTC day is cached. */
  readonly #offsetsByDay = new Map<number, number>();

  constructor(name: string) {
    this.name = name;
    if (name === 'UTC' || typeof Temporal !== 'undefined') return;
    throw new TideError(
      'INVALID_REQUEST',
      `timeZone "${name}" needs the Temporal API, which this runtime does not have.`,
      { path: 'timeZone', polyfill: 'temporal-polyfill' },
      {
        hint: "Install temporal-polyfill and import 'temporal-polyfill/global' first, or use timeZone 'UTC'.",
      },
    );
  }

  /** Returns the wall-clock time as milliseconds to be read as UTC. */
  toWallTime(instant: number): number {
    if (this.name === 'UTC') return instant;
    const day = Math.floor(instant / DAY);
    const offset = this.#getDayOffset(day);
    return instant + (offset === this.#getDayOffset(day + 1) ? offset : this.#getOffset(instant));
  }

  /**
   * Returns the instant of a wall-clock time. A time that the clock skips is moved forward by the size of the change.
   *
   * @param prefersLater Selects the second occurrence of a time that repeats.
   */
  toInstant(wallTime: number, prefersLater = false): number {
    if (this.name === 'UTC') return wallTime;
    const earlier = wallTime - this.#getDayOffset(Math.floor(wallTime / DAY) - 1);
    const later = earlier - this.getOffsetChange(wallTime);
    if (later === earlier || this.toWallTime(later) !== wallTime) return earlier;
    return prefersLater || this.toWallTime(earlier) !== wallTime ? later : earlier;
  }

  /** Whether a wall-clock time occurs twice, because the clock is set back. */
  isRepeated(wallTime: number): boolean {
    return this.toInstant(wallTime, true) > this.toInstant(wallTime);
  }

  /** Returns by how much the offset changes between a day or more before `time` and a day or more after it. */
  getOffsetChange(time: number): number {
    const day = Math.floor(time / DAY);
    return this.name === 'UTC' ? 0 : this.#getDayOffset(day + 2) - this.#getDayOffset(day - 1);
  }

  /** Returns the offset at an instant, such as `-05:00`. */
  formatOffset(instant: number): string {
    return Temporal.Instant.fromEpochMilliseconds(instant).toZonedDateTimeISO(this.name).offset;
  }

  #getDayOffset(day: number): number {
    let offset = this.#offsetsByDay.get(day);
    if (offset === undefined) this.#offsetsByDay.set(day, (offset = this.#getOffset(day * DAY)));
    return offset;
  }

  #getOffset(instant: number): number {
    if (!(Math.abs(instant) <= MAX_INSTANT)) return NaN;
    const zoned = Temporal.Instant.fromEpochMilliseconds(Math.floor(instant)).toZonedDateTimeISO(this.name);
    return zoned.offsetNanoseconds / 1e6;
  }
}

/** Returns the name in its canonical letter case, or undefined if there is no such zone. Aliases are kept. */
export function normalizeTimeZoneName(name: string): string | undefined {
  if (name === 'UTC') return name;
  try {
    const { timeZone } = new Intl.DateTimeFormat('en', { timeZone: name }).resolvedOptions();
    return timeZone.toLowerCase() === name.toLowerCase() ? timeZone : name;
  } catch {
    return undefined;
  }
}
