/** Why a read ended. If several apply at once, the first in this list has priority. */
export const STOP_REASONS = ['Match', 'Done', 'MaxRecords', 'MaxBytes', 'Idle', 'Timeout'] as const;
/**
 * Why a read ended. If several apply at once, the priority is `Match`, `Done`, `MaxRecords`, `MaxBytes`, `Idle`,
 * `Timeout`.
 */
export type StopReason = (typeof STOP_REASONS)[number];

/** Returns the stop with the higher priority. */
export function pickStop(
  left: StopReason | undefined,
  right: StopReason | undefined,
): StopReason | undefined {
  if (left === undefined || right === undefined) return left ?? right;
  return STOP_REASONS.indexOf(left) <= STOP_REASONS.indexOf(right) ? left : right;
}

/** Consecutive records of a read. The stop is a property of the last page, so it survives `pipe` and a worker boundary. */
export interface Page<T> {
  /** A brand that survives `structuredClone`. */
  readonly $page: true;
  /** Never set: it lets the record type be inferred through `pipe`. */
  readonly $of?: T;
  readonly values: readonly T[];
  /** `offsets[i]` belongs to `values[i]`. */
  readonly offsets: ArrayLike<number>;
  /** The offset of the last record consumed, even if it was filtered out. Resume with `after: lastOffset`. */
  readonly lastOffset: number;
  /** For a stream: resume with `after: cursor`. Unlike `lastOffset`, it detects that the stream was replaced. */
  readonly cursor?: string;
  /** How much of the input is consumed, from 0 to 1, where that is known. */
  readonly progress?: number;
  /** The source is connecting, or has more records available: `idle` is suspended until a page without this. */
  readonly behind?: true;
  /** The store has not responded yet, so `lastOffset` is unknown and a stop now is an error. */
  readonly connecting?: true;
  /** The record at `lastOffset` was malformed, and `onMalformed: 'skip'` left it out. This is its error message. */
  readonly skipped?: string;
  /** On the last page, and only there. */
  readonly stop?: StopReason;
  /** The source's last record was consumed. */
  readonly done?: true;
}

/** What operators take: pages of `T`, or plain values of `T`. */
export type Input<T> = (Omit<Page<unknown>, 'values'> & { readonly $of?: T }) | T;

export type Mutable<T> = { -readonly [Key in keyof T]: T[Key] };

export function isPage(value: unknown): value is Page<unknown> {
  return typeof value === 'object' && value !== null && (value as Partial<Page<unknown>>).$page === true;
}

/** Returns `count` consecutive offsets. */
export function createOffsets(first: number, count: number): number[] {
  const offsets = new Array<number>(count);
  for (let index = 0; index < count; index++) offsets[index] = first + index;
  return offsets;
}

/** Returns the cursor of another offset within the same page. A cursor ends with a colon and its offset. */
export function setCursorOffset(cursor: string, offset: number): string {
  return cursor.slice(0, cursor.lastIndexOf(':') + 1) + offset;
}

export type PageFlags = Pick<
  Page<unknown>,
  'cursor' | 'progress' | 'behind' | 'connecting' | 'stop' | 'done'
>;

/** The flags of a source's last page. */
export const DONE: PageFlags = { stop: 'Done', done: true };

/** Creates the page of the records that follow offset `after`. */
export function createPage<T>(after: number, values: readonly T[], flags?: PageFlags): Page<T> {
  const offsets = createOffsets(after + 1, values.length);
  return { $page: true, values, offsets, lastOffset: after + values.length, ...flags };
}

/** Returns the number of records in a page, without copying the offsets of an array view. */
export function getRecordCount(page: Page<unknown> & { batch?: { rowCount: number } | undefined }): number {
  return page.batch?.rowCount ?? page.offsets.length;
}

/** Adds `base` to the offsets of a page, which must be consecutive. */
export function shiftOffsets<T>(page: Page<T>, base: number): Page<T> {
  if (base === 0) return page;
  const offsets = createOffsets(base + (page.offsets[0] ?? 0), page.offsets.length);
  return { ...page, offsets, lastOffset: base + page.lastOffset };
}
