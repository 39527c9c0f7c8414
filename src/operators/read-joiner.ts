import { TideError } from '../core/errors.ts';
import { createOffsets, type Mutable, type Page, type StopReason } from '../core/page.ts';
import { getPageTag, type Read } from '../core/read-tracking.ts';

const PAGE_KEYS = [
  '$page',
  'values',
  'offsets',
  'lastOffset',
  'cursor',
  'progress',
  'behind',
  'connecting',
  'skipped',
  'stop',
  'done',
];
const SINGLE_RECORDS_HINT =
  'RxJS operators receive pages: use filterRecords, mapRecords or takeRecords, or put eachRecord() first.';

/** How much of one source has arrived. A retry continues the state of the read that it repeats. */
interface ReadState {
  /** Undefined for pages without a tag, such as clones. */
  read: Read | undefined;
  nextIndex: number;
  /** In the source's own offsets. */
  lastOffset: number;
  hasRecords: boolean;
}

const createReadState = (read?: Read): ReadState => ({
  read,
  nextIndex: 0,
  lastOffset: -1,
  hasRecords: false,
});

export function createMissingStopError(lastOffset: number): TideError {
  const message = `The last page of a read is missing: the pages completed without a stop after offset ${lastOffset}. ${SINGLE_RECORDS_HINT} With catchError or switchMap, put this operator or request inside it.`;
  return new TideError('MISSING_STOP', message, { lastOffset });
}

export function createMissingPageError(problem: string, lastOffset: number): TideError {
  const message = `A page of the read is missing after offset ${lastOffset}: ${problem}. ${SINGLE_RECORDS_HINT} Share results instead of pages.`;
  return new TideError('MISSING_PAGE', message, { lastOffset });
}

/** Joins the pages of any number of reads, and plain values, into one read with consecutive offsets. */
export class ReadJoiner {
  /** The last offset of the joined read. The caller increments it for a plain value that it does not wrap. */
  lastOffset = -1;
  /** The states of the reads that have not stopped. */
  readonly openReads = new Set<ReadState>();
  /** Subsets of `openReads`, so that the cost of a page does not depend on the number of open reads. */
  readonly #behindReads = new Set<ReadState>();
  readonly #connectingReads = new Set<ReadState>();
  readonly #interruptedReads = new Set<ReadState>();
  readonly #states = new WeakMap<Read, ReadState>();
  #untaggedState: ReadState | undefined;
  #firstState: ReadState | undefined;
  #stop: StopReason = 'Done';
  #isDone = true;

  /** Validates a page and returns it with the offsets of the joined read, and without its stop. */
  joinPage<T>(page: Page<T>): Page<T> {
    this.#checkShape(page);
    const state = this.#advanceState(page);
    const previousOffset = state.lastOffset;
    const shift = this.lastOffset - previousOffset;
    if (page.stop === 'Done' && page.lastOffset < previousOffset) {
      const message = `The retried source ended at offset ${page.lastOffset}, but its first attempt reached offset ${previousOffset}. Put retry after this operator or request, so that it restarts.`;
      throw new TideError('SOURCE_CHANGED', message, { lastOffset: previousOffset });
    }

    let { values, offsets } = page;
    if (shift !== 0 || offsets[0]! <= previousOffset) {
      const newOffsets = Array.from(offsets).filter((offset) => offset > previousOffset);
      values = values.slice(values.length - newOffsets.length);
      offsets = newOffsets.map((offset) => offset + shift);
    }
    state.lastOffset = Math.max(page.lastOffset, previousOffset);
    state.hasRecords ||= values.length > 0;
    this.lastOffset = state.lastOffset + shift;
    this.#removeState(state);
    if (page.stop) this.#stopRead(state, page);
    else this.#addState(state, page);

    const joined = this.#createJoinedPage(values, offsets);
    // Several reads have no known total size, and no position that one source could resume from.
    const isOnlyRead =
      (this.#firstState ??= state) === state && shift === 0 && page.lastOffset >= previousOffset;
    if (isOnlyRead && page.progress !== undefined) joined.progress = page.progress;
    if (isOnlyRead && page.cursor) joined.cursor = page.cursor;
    if (page.skipped !== undefined && page.lastOffset > previousOffset) joined.skipped = page.skipped;
    return joined;
  }

  /** Returns plain values as the next page of the joined read. */
  joinValues<T>(values: readonly T[]): Page<T> {
    const offsets = createOffsets(this.lastOffset + 1, values.length);
    this.lastOffset += values.length;
    return this.#createJoinedPage(values, offsets);
  }

  /** Returns `lastPage` with the stop of the joined read: `Done` if every read was, or else the first other stop. */
  addStop<T>(lastPage: Page<T>): Page<T> {
    return { ...lastPage, stop: this.#stop, ...(this.#isDone && { done: true }) };
  }

  #createJoinedPage<T>(values: readonly T[], offsets: ArrayLike<number>): Mutable<Page<T>> {
    const page: Mutable<Page<T>> = { $page: true, values, offsets, lastOffset: this.lastOffset };
    if (this.#behindReads.size > 0) page.behind = true;
    // A consumer ignores a connecting page, so a page with the records of another read is never one.
    if (this.#connectingReads.size > 0 && values.length === 0) page.connecting = true;
    return page;
  }

  #checkShape(page: Page<unknown>): void {
    const key = Object.keys(page).find((name) => !PAGE_KEYS.includes(name));
    if (key === undefined && Array.isArray(page.values) && page.values.length === page.offsets?.length)
      return;
    const problem =
      key === undefined ? 'its values do not match its offsets' : `it has the property "${key}"`;
    const message = `The page after offset ${this.lastOffset} was rewritten: ${problem}. ${SINGLE_RECORDS_HINT}`;
    throw new TideError('INVALID_PAGE', message, { lastOffset: this.lastOffset });
  }

  /** Returns the state of the page's read, and throws unless the page is the next one of that read. */
  #advanceState(page: Page<unknown>): ReadState {
    const tag = getPageTag(page);
    if (!tag) {
      const state = (this.#untaggedState ??= createReadState());
      if ((page.offsets[0] ?? page.lastOffset + 1) > state.lastOffset) return state;
      throw createMissingPageError('the offsets of copied pages went backward', this.lastOffset);
    }
    const { read, index } = tag;
    const state = this.#states.getOrInsertComputed(read, () => this.#startRead(read));
    if (state.read !== read || index !== state.nextIndex)
      throw createMissingPageError(
        `expected page ${state.nextIndex}, but received page ${index}`,
        this.lastOffset,
      );
    state.nextIndex++;
    if (!state.hasRecords || read.startOffset === undefined || read.startOffset <= state.lastOffset)
      return state;
    throw createMissingPageError(`the retry starts after offset ${read.startOffset}`, state.lastOffset);
  }

  #addState(state: ReadState, { behind, connecting }: Page<unknown>): void {
    this.openReads.add(state);
    if (behind) this.#behindReads.add(state);
    if (connecting) this.#connectingReads.add(state);
    if (state.read?.isInterrupted) this.#interruptedReads.add(state);
  }

  #removeState(state: ReadState): void {
    for (const states of [this.openReads, this.#behindReads, this.#connectingReads, this.#interruptedReads])
      states.delete(state);
  }

  #stopRead(state: ReadState, { stop, done }: Page<unknown>): void {
    if (state === this.#untaggedState) this.#untaggedState = undefined;
    if (this.#stop === 'Done') this.#stop = stop!;
    this.#isDone &&= done ?? stop === 'Done';
  }

  #startRead(read: Read): ReadState {
    read.interruptListeners.push(() => {
      const state = this.#states.get(read);
      if (state?.read === read && this.openReads.has(state)) this.#interruptedReads.add(state);
    });
    const interrupted = [...this.#interruptedReads];
    const state =
      this.#findState(read, 'repeats') ??
      interrupted.find(
        (candidate) =>
          // Behind `share`, a retry is not linked to the failed read. A new source may also resume at its offset.
          (candidate.read!.sourceId === read.sourceId && 'error' in candidate.read!) ||
          (candidate.hasRecords && candidate.lastOffset === read.startOffset),
      );
    // These reads leave no partial result that a later read could duplicate or contradict.
    for (const other of interrupted)
      if (!other.hasRecords || other.read!.hasOnlyPlainValues) this.#removeState(other);

    if (state && !state.read!.hasOnlyPlainValues) {
      if (state.hasRecords) checkRetry(state, read);
      return Object.assign(state, { read, nextIndex: 0 });
    }
    const replaced = this.#findState(read, 'replaces');
    if (replaced && this.openReads.has(replaced) && !replaced.read!.isRepeated) {
      const message = `A read was interrupted after offset ${this.lastOffset} and another source replaced it, so the result would mix the two. Put this operator or request inside switchMap or catchError. To retry, subscribe to the same source again, not to a new one from defer.`;
      throw new TideError('SOURCE_SWITCHED', message, { lastOffset: this.lastOffset });
    }
    return createReadState(read);
  }

  /** Follows `link` to the latest earlier read that delivered a page, and returns its state if it still owns it. */
  #findState(read: Read, link: 'repeats' | 'replaces'): ReadState | undefined {
    let previous = read[link];
    while (previous && !this.#states.has(previous)) previous = previous[link];
    const state = previous && this.#states.get(previous);
    return state?.read === previous ? state : undefined;
  }
}

/** Throws unless `read` yields the records of the state's read again, or starts directly after them. */
function checkRetry({ read: previous, lastOffset }: ReadState, read: Read): void {
  const { error } = previous!;
  if (error instanceof TideError && error.code === 'SOURCE_CHANGED') throw error;
  if (read.replayable || read.startOffset === lastOffset) return;
  const message = `A read was retried after offset ${lastOffset}, but its source cannot be read again from the start. Put retry directly after a file, an array or a stream, or after this operator or request.`;
  throw new TideError('NOT_REPEATABLE', message, { lastOffset });
}
