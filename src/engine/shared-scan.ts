import {
  concat,
  concatMap,
  defer,
  EMPTY,
  filter,
  map,
  Observable,
  range,
  takeWhile,
  tap,
  type SchedulerLike,
} from 'rxjs';
import type { PauseSignal } from '../core/backpressure.ts';
import { TideError } from '../core/errors.ts';
import { fromIterator } from '../core/from-iterator.ts';
import { MemoryBudget } from '../core/memory-budget.ts';
import type { BatchPage } from '../core/record-batch.ts';
import type { SourceDescriptor } from '../core/source.ts';
import { forwardErrors } from '../core/subscribe.ts';
import { ResettableTimer } from '../core/timer.ts';
import { openPages } from '../operators/open-pages.ts';
import { checkBufferedValues } from '../plan/limits.ts';
import { ColumnStore } from './column-store.ts';
import { createFingerprinter } from './fingerprint.ts';
import type { IndexedPatch } from './materializer.ts';
import type { ResultView } from './plan-operator.ts';
import { createColumnPruner } from './pruning.ts';
import type { Run } from './run.ts';
import { serializeRun, type SavedRun } from './state.ts';
import { fromTask, runTaskSync, type Task } from './task.ts';
import { AdaptiveThrottle } from './throttle.ts';
import { Transposer } from './transposer.ts';

/** A patch of one of the requests that share a scan. */
export interface Emission extends IndexedPatch {
  readonly inputRowCount: number;
  /** Present with the last patch, unless that came from a cache. */
  readonly view?: ResultView | undefined;
}

export interface ScanOptions {
  readonly every: number;
  readonly scheduler: SchedulerLike;
  readonly paused: PauseSignal | undefined;
  /** Adds `state` to each patch. */
  readonly savesState: boolean;
  readonly getIdentity: () => string | undefined;
  readonly serverBudget: MemoryBudget | undefined;
  readonly threads?: number | 'auto' | undefined;
  /** The runs will be merged into others, so no last patch is emitted. */
  readonly isPartition?: boolean;
}

/** A source that can be scanned on several threads. */
export interface ThreadedSource extends SourceDescriptor<unknown> {
  /**
   * Adds a prefix of the records to `runs`, and emits an empty page with the position after each step. Unless a page
   * has a stop, the caller reads the rest.
   */
  readonly scanInParallel?: (runs: readonly Run[], options: ScanOptions) => Observable<BatchPage>;
}

/** Feeds the pages of one source to `runs`, in as many passes as they need, and emits their patches. */
export function scanSource(
  source: ThreadedSource,
  runs: readonly Run[],
  options: ScanOptions,
): Observable<Emission> {
  const { every, scheduler } = options;
  const fingerprinters = new Map<Run, (lastOffset: number) => number>();
  function getState(run: Run): SavedRun {
    const { array, identity } = source;
    const fingerprint =
      array && fingerprinters.getOrInsertComputed(run, () => createFingerprinter(array))(run.maxOffset);
    return {
      ...serializeRun(run, options.getIdentity()),
      ...(!identity && { anonymous: true }),
      ...(array && { fingerprint: fingerprint! }),
    };
  }
  const flush = (run: Run): Task<Emission> =>
    flushRun(run, runs.indexOf(run), options.savesState ? getState : undefined);

  return new Observable((subscriber) => {
    // The requests of a composition have the same limits, and share one budget.
    const budget = new MemoryBudget(
      runs[0]?.executor.plan.limits.memoryBytes ?? Infinity,
      options.serverBudget,
    );
    const trackers = new Map(runs.map((run) => [run, budget.createTracker()]));
    const trackMemory = (run: Run): void => {
      if (!subscriber.closed) trackers.get(run)!(run.executor.getByteLength());
    };
    subscriber.add(() => budget.release());
    runs.forEach(trackMemory);
    const openPass = createPassOpener(source, runs, options, getBatchDelay, budget.createTracker());
    const transposer = new Transposer(getFields(runs));
    const windowRuns = runs.filter(({ executor }) => executor.window);
    const throttle = new AdaptiveThrottle(every, scheduler, subscriber, () =>
      forwardErrors(subscriber, () => {
        for (const run of runs) if (run.canEmit) subscriber.next(runTaskSync(flush(run)));
        scheduleExpiry();
      }),
    );
    const expiryTimer = new ResettableTimer(scheduler, subscriber, () => {
      for (const run of windowRuns) run.isDirty = true;
      throttle.request();
    });

    /** Single records are buffered until just before the next chunk is due, so that the chunk includes them. */
    function getBatchDelay(): number | undefined {
      // A row limit must stop the source at the record that reaches it.
      if (every === 0 || runs.some(({ executor }) => executor.remainingRowCount < Infinity)) return undefined;
      if (every === Infinity) return 0;
      const delay = throttle.getDelay() - 1;
      return delay > 0 ? delay : undefined;
    }

    function scheduleExpiry(): void {
      const delays = windowRuns.map(({ executor, stop }) =>
        stop ? Infinity : executor.window!.getExpiryDelay(),
      );
      expiryTimer.set(Math.min(...delays));
    }

    function requestFlush(activeRuns: readonly Run[]): void {
      if (activeRuns.some((run) => run.canEmit))
        throttle.request(activeRuns.some(({ executor }) => executor.operator.isFull));
      else scheduleExpiry();
    }

    /** Emits each run that stops in this pass. */
    function scanPass(passIndex: number): Observable<Run> {
      let activeRuns = runs.filter((run) => !run.stop);
      if (activeRuns.length === 0) return EMPTY;
      if (passIndex > 0) for (const run of activeRuns) run.beginNextPass();
      const pages = defer(() => openPass(activeRuns, passIndex));
      return (source.scanInParallel ? concat(source.scanInParallel(runs, options), pages) : pages).pipe(
        // What was read before a failure is emitted, so that a consumer can resume from its offset.
        tap({ error: () => every < Infinity && throttle.runNow() }),
        map((page) => {
          const batch = transposer.createBatch(page);
          const endedRuns = activeRuns.filter((run) => {
            const hasEnded = run.consume(page, batch);
            trackMemory(run);
            return hasEnded;
          });
          if (endedRuns.length > 0) activeRuns = activeRuns.filter((run) => !endedRuns.includes(run));
          if (activeRuns.length > 0) requestFlush(activeRuns);
          return endedRuns;
        }),
        takeWhile(() => activeRuns.length > 0, true),
        filter((endedRuns) => endedRuns.length > 0),
        concatMap((endedRuns) => endedRuns.filter((run) => run.stop)),
      );
    }

    if (runs.some((run) => run.isDirty)) throttle.request();
    const passCount = Math.max(...runs.map(({ executor }) => executor.plan.passes));
    range(0, passCount)
      .pipe(
        concatMap(scanPass),
        concatMap((run) => (options.isPartition ? EMPTY : fromTask(flush(run), scheduler))),
      )
      .subscribe(subscriber);

    // A feed may stay quiet, whereas a source that can pause always sends a page. This chunk does not delay the next.
    for (const run of source.pausable || every === Infinity ? [] : runs) {
      if (run.sequence === 0 && !run.isDirty && !run.isBehind && !run.stop && !subscriber.closed)
        subscriber.next(runTaskSync(flush(run)));
    }
  });
}

function* flushRun(run: Run, index: number, getState: ((run: Run) => SavedRun) | undefined): Task<Emission> {
  const { plan, filter: filterOperator } = run.executor;
  // A run that saves its state may be one shard of many, and the field may be in another shard.
  const typoError = run.stop === 'Done' && !getState && !plan.skipsInvalid && filterOperator.getTypoError();
  if (typoError) throw typoError;
  const { patch, view } = yield* run.flush();
  if (getState) patch.state = getState(run);
  return { index, patch, inputRowCount: filterOperator.rowCount, view };
}

function getFields(runs: readonly Run[]): string[] {
  return [...new Set(runs.flatMap(({ executor }) => [...executor.plan.fields.keys()]))];
}

/** Returns the function that opens the pages of a pass: from the source, or from a copy of the first pass. */
function createPassOpener(
  source: SourceDescriptor<unknown>,
  runs: readonly Run[],
  { paused, scheduler, getIdentity }: ScanOptions,
  getBatchDelay: () => number | undefined,
  trackMemory: (byteLength: number) => void,
): (activeRuns: readonly Run[], passIndex: number) => Observable<BatchPage> {
  const plans = runs.map(({ executor }) => executor.plan);
  // A resumed run has no copy of its earlier pages, so it reads the source again.
  const isResumed = runs.some((run) => run.executor.pass > 0 || run.lastOffset >= 0);
  const bufferingPlan = isResumed ? undefined : plans.find(({ buffers }) => buffers);
  const store = bufferingPlan && new ColumnStore(getFields(runs));
  const lateAttribute = plans.flatMap(({ attributes }) => attributes).find(({ pass }) => pass > 0);
  if (lateAttribute && !store && !source.replayable) {
    const { name, params } = lateAttribute;
    const message = `"${name}" (${params.op}) needs a second pass, and this source cannot be read again. Use a file, an array in fromRows or a stream, with only rx-tide steps after it.`;
    throw new TideError('NOT_REPEATABLE', message, { attribute: name });
  }

  return (activeRuns, passIndex) => {
    if (store && passIndex > 0) return fromIterator(() => store.replay(), { paused, scheduler });
    const { lastOffset, executor } = activeRuns[0]!;
    const pages = openPages(source, {
      after: lastOffset >= 0 ? lastOffset : undefined,
      columns: getFields(runs),
      groupKeys: runs.flatMap((run) => run.executor.plan.groupKeyFields),
      rows: activeRuns.some((run) => !run.executor.plan.columns),
      zeroCopy: !store,
      pruneColumns: createColumnPruner(plans),
      passToken: runs,
      // A later pass ends where the first did, however long that takes.
      ignoreTimeLimits: executor.pass > 0,
      identity: getIdentity(),
      paused,
      scheduler,
      rejectArrays: true,
      getBatchDelay,
    });
    if (!store) return pages;
    return pages.pipe(
      tap((page) => {
        store.append(page);
        checkBufferedValues(store.bufferedValueCount, bufferingPlan.limits);
        trackMemory(store.getByteLength());
      }),
    );
  };
}
