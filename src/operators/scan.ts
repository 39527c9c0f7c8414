import { Observable, type Subscriber } from 'rxjs';
import type { PauseSignal } from '../core/backpressure.ts';
import { TideError } from '../core/errors.ts';
import {
  getRecordCount,
  createPage,
  pickStop,
  setCursorOffset,
  type Mutable,
  type StopReason,
} from '../core/page.ts';
import type { BatchPage } from '../core/record-batch.ts';
import type { OpenOptions, SourceDescriptor } from '../core/source.ts';
import { isTimed } from './bounds.ts';
import { Deadlines } from './deadlines.ts';
import { subscribeToInput, type InputObserver } from './input.ts';
import { RecordLoop, type Reducer, type Step } from './record-loop.ts';

/** The result of a fold so far. Only the last one has `stop`. */
export interface RunningResult<Value> {
  readonly value: Value;
  /** The number of records that were folded. */
  readonly count: number;
  /** The offset of the last record consumed. Resume with `after: lastOffset`. */
  readonly lastOffset: number;
  /** For a stream: resume with `after: cursor`. Unlike `lastOffset`, it detects that the stream was replaced. */
  readonly cursor?: string;
  readonly stop?: StopReason;
  /** The source ended and its last record was consumed. */
  readonly done: boolean;
}

/** The final result of a fold, with the reason that the read stopped. */
export interface ReadResult<Value> extends RunningResult<Value> {
  readonly stop: StopReason;
}

/** The end of a chain that emits results instead of pages. */
export interface Fold extends Reducer {
  readonly seed: unknown;
  /** Emits after each page that advanced `lastOffset`, and not only at the stop. */
  readonly isRunning?: boolean;
  /** The result depends only on the number of records. */
  readonly ignoresRecords?: boolean;
  /** Wraps the folding of a page. `reducePage` mutates its argument and returns the number of records folded. */
  readonly wrapPage?: (value: unknown, reducePage: (value: unknown) => number) => unknown;
}

const NO_RECORDS: RecordLoop['output'] = { values: [], offsets: [] };

/** One subscription to a chain of steps. It decides at which record, and why, the chain stops. */
class Scan implements InputObserver {
  readonly #loop: RecordLoop;
  readonly #deadlines: Deadlines | undefined;
  #isConnecting = false;
  #hasStarted = false;
  #hasStopped = false;
  #lastOffset = -1;
  #cursor: string | undefined = undefined;
  #progress: number | undefined = undefined;
  /** Wraps each plain value for a fold, which never emits a page and so can reuse it. */
  readonly #wrapperPage = {
    $page: true as const,
    values: [null] as unknown[],
    offsets: [0],
    lastOffset: 0,
  };
  readonly #fold: Fold | undefined;
  readonly #subscriber: Subscriber<unknown>;

  constructor(
    steps: readonly Step[],
    fold: Fold | undefined,
    subscriber: Subscriber<unknown>,
    paused: PauseSignal | undefined,
  ) {
    this.#fold = fold;
    this.#subscriber = subscriber;
    this.#loop = new RecordLoop(steps, fold);
    this.#loop.value = fold?.seed;
    if (steps.some(isTimed)) {
      const deadlines = new Deadlines(steps, subscriber, (stop) => this.#emit(NO_RECORDS, { stop }));
      subscriber.add(paused?.subscribe(() => deadlines.setPaused(paused.value)));
      this.#deadlines = deadlines;
    }
  }

  nextValue(value: unknown, offset: number): void {
    if (!this.#fold) return this.nextPage(createPage(offset - 1, [value]));
    const wrapperPage = this.#wrapperPage;
    wrapperPage.values[0] = value;
    wrapperPage.offsets[0] = wrapperPage.lastOffset = offset;
    if (this.#hasStopped) return;
    const index = this.#processPage(wrapperPage);
    // A value that raised no stop or error changes only the offset, unless results or timers depend on it.
    if (index === 1 && !this.#deadlines && !this.#fold.isRunning) this.#lastOffset = offset;
    else this.#finishPage(wrapperPage, index);
  }

  error(error: unknown): void {
    if (!this.#hasStopped) this.#subscriber.error(error);
  }

  nextPage(page: BatchPage<unknown>): void {
    if (!this.#hasStopped && !this.#subscriber.closed) this.#finishPage(page, this.#processPage(page));
  }

  #processPage(page: BatchPage<unknown>): number {
    const wrapPage = this.#fold?.wrapPage;
    return wrapPage ? this.#processWrappedPage(wrapPage, page) : this.#loop.processPage(page);
  }

  /** Advances the offset, decides the stop and emits. `index` is the result of `RecordLoop.processPage`. */
  #finishPage(page: BatchPage<unknown>, index: number): void {
    const loop = this.#loop;
    const previousOffset = this.#lastOffset;
    const recordCount = getRecordCount(page);
    const isUnconsumed = loop.stop === 'MaxBytes' || loop.error !== undefined;
    this.#lastOffset = index < recordCount ? page.offsets[index]! - (isUnconsumed ? 1 : 0) : page.lastOffset;
    // The page's stop and `done` apply only if its last record was consumed.
    const isFullyConsumed = this.#lastOffset === page.lastOffset;
    // A first page without records only reports where the read starts.
    const hasAdvanced = (recordCount > 0 || this.#hasStarted) && this.#lastOffset > previousOffset;
    this.#cursor = page.cursor;
    this.#isConnecting = page.connecting === true;
    this.#hasStarted = !this.#isConnecting;
    if (page.progress !== undefined) {
      const fraction = (this.#lastOffset - previousOffset) / (page.lastOffset - previousOffset);
      const previous = this.#progress ?? 0;
      this.#progress = isFullyConsumed ? page.progress : previous + (page.progress - previous) * fraction;
    }

    const behind = page.behind === true;
    let stop = isFullyConsumed ? pickStop(loop.stop, page.stop) : loop.stop;
    if (this.#deadlines && !loop.error) {
      const overdueStop = this.#deadlines.notifyPage(this.#lastOffset > previousOffset, behind);
      stop = pickStop(stop, stop === 'Timeout' && this.#deadlines.isIdle() ? 'Idle' : overdueStop);
    }
    if (stop !== undefined || !this.#fold || (hasAdvanced && this.#fold.isRunning)) {
      this.#emit(loop.output, {
        behind,
        stop,
        done: isFullyConsumed && (page.done ?? page.stop === 'Done'),
        skipped: page.skipped,
      });
    }
    if (loop.error) this.#subscriber.error(loop.error);
  }

  #processWrappedPage(wrapPage: NonNullable<Fold['wrapPage']>, page: BatchPage<unknown>): number {
    const loop = this.#loop;
    let index = 0;
    loop.value = wrapPage(loop.value, (value) => {
      const previousCount = loop.count;
      loop.value = value;
      index = loop.processPage(page);
      return loop.count - previousCount;
    });
    return index;
  }

  #emit(
    { values, offsets, batch }: RecordLoop['output'],
    {
      behind,
      stop,
      done = false,
      skipped,
    }: { behind?: boolean; stop?: StopReason | undefined; done?: boolean; skipped?: string | undefined },
  ): void {
    const subscriber = this.#subscriber;
    const lastOffset = this.#lastOffset;
    if (stop && this.#isConnecting) {
      const message = `The read stopped with ${stop} before its store responded. Check that the store is reachable, or increase the timeout.`;
      return subscriber.error(new TideError('NO_ANSWER', message, { stop }));
    }
    this.#hasStopped = stop !== undefined;
    const cursor = this.#cursor && setCursorOffset(this.#cursor, lastOffset);
    if (this.#fold) {
      subscriber.next({
        value: this.#loop.value,
        count: this.#loop.count,
        lastOffset,
        ...(cursor && { cursor }),
        ...(stop && { stop }),
        done,
      });
    } else {
      const page: Mutable<BatchPage<unknown>> = { $page: true, values, offsets, lastOffset };
      if (batch) page.batch = batch;
      if (cursor) page.cursor = cursor;
      if (skipped !== undefined) page.skipped = skipped;
      if (this.#progress !== undefined) page.progress = this.#progress;
      if (behind && !stop) page.behind = true;
      if (this.#isConnecting) page.connecting = true;
      if (stop) page.stop = stop;
      if (done) page.done = true;
      subscriber.next(page);
    }
    if (stop) subscriber.complete();
  }
}

/** Opens `source` and runs `steps` over it in one loop. It emits pages, or the results of `fold`. */
export function scan<Emission>(
  source: SourceDescriptor<unknown>,
  options: OpenOptions,
  steps: readonly Step[],
  fold?: Fold,
): Observable<Emission> {
  const scheduler = steps.find((step) => step.scheduler)?.scheduler;
  return new Observable<Emission>((subscriber) => {
    const observer = new Scan(steps, fold, subscriber, source.pausable ? options.paused : undefined);
    subscribeToInput(subscriber, source, { ...options, scheduler }, observer);
  });
}
