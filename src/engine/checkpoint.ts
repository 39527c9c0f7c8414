import { catchError, concatMap, map, Observable, of, tap, type SchedulerLike } from 'rxjs';
import type { Cache } from '../core/cache.ts';
import { TideError } from '../core/errors.ts';
import { andThen } from '../core/maybe-promise.ts';
import type { Plan } from '../plan/plan.ts';
import type { Issue } from '../plan/result-types.ts';
import { Executor } from './executor.ts';
import { createCacheKey, ignoreFailure, readEntry } from './result-cache.ts';
import { Run } from './run.ts';
import type { Emission } from './shared-scan.ts';
import { deserializeRun, serializeRun } from './state.ts';
import { AdaptiveThrottle } from './throttle.ts';

const SAVE_INTERVAL_MS = 1000;
/** Unlike a cached result, a checkpoint may be all that is left of its records, so its key outlives engine versions. */
const KEY_VERSION = 1;

interface CheckpointOptions {
  readonly scheduler: SchedulerLike;
  readonly getIdentity: () => string | undefined;
  readonly createRun: (plan: Plan) => Run;
  readonly scan: (run: Run) => Observable<Emission>;
}

/** Emits the saved result at once, reads only the records after it, and saves state and offset together as it runs. */
export function scanWithCheckpoint(
  cache: Cache,
  plan: Plan,
  { scheduler, getIdentity, createRun, scan }: CheckpointOptions,
): Observable<Emission> {
  if (plan.kind === 'append' || plan.passes > 1) {
    const message =
      'A checkpoint needs a request that aggregates in one pass: rows are not saved, and a statistic would go stale.';
    throw new TideError('INVALID_OPTION', message, { option: 'checkpoint' });
  }
  // Another request, or a stream that was deleted and created again, has another key.
  const getKey = (): string | undefined =>
    getIdentity() && createCacheKey('checkpoint', plan, getIdentity()!, KEY_VERSION);

  const issues = new Map<Issue['code'], Issue>();
  const reportIssue = (code: Issue['code'], message: string): unknown =>
    issues.set(code, { code, field: '', count: 1, message });

  function scanAndSave(run: Run): Observable<Emission> {
    let savedOffset = run.lastOffset;
    let verifiedLength = 0;

    /** Emits once. A cache may drop a large entry without an error, so an entry larger than any before is read back. */
    function save(): Observable<unknown> {
      const key = getKey();
      if (
        key === undefined ||
        run.lastOffset === savedOffset ||
        run.executor.context.epochCheck.getPendingError()
      )
        return of(undefined);
      savedOffset = run.lastOffset;
      let json = '';
      return ignoreFailure(() =>
        andThen(cache.set(key, (json = JSON.stringify(serializeRun(run, getIdentity())))), () => json),
      ).pipe(
        concatMap((written) =>
          written && written.length > verifiedLength ? ignoreFailure(() => cache.get(key)) : of(written),
        ),
        tap((stored) => {
          if (stored === undefined || stored !== json) {
            reportIssue(
              'CHECKPOINT_NOT_SAVED',
              `The cache did not keep the checkpoint of ${json.length} characters, so the next run may read from the start. Check the cache, and raise its maxBytes.`,
            );
          } else {
            verifiedLength = Math.max(verifiedLength, json.length);
            issues.delete('CHECKPOINT_NOT_SAVED');
          }
        }),
      );
    }

    return new Observable((subscriber) => {
      const throttle = new AdaptiveThrottle(
        SAVE_INTERVAL_MS,
        scheduler,
        subscriber,
        () => void save().subscribe(),
      );
      return scan(run)
        .pipe(
          tap(({ patch }) => patch.stop ?? throttle.request()),
          // The last patch waits for its save, so that it can report a failure.
          concatMap((emission) => (emission.patch.stop ? save().pipe(map(() => emission)) : of(emission))),
          map(({ patch, ...emission }) => ({
            ...emission,
            patch: { ...patch, issues: [...patch.issues, ...issues.values()] },
          })),
        )
        .subscribe(subscriber);
    });
  }

  function restoreRun(state: unknown): Run {
    const run = createRun(plan);
    deserializeRun(run, state);
    run.isDirty = run.isBehind = true;
    return run;
  }

  return readEntry(cache, getKey(), restoreRun).pipe(
    concatMap((run) => {
      if (!run) return scanAndSave(createRun(plan));
      const checkpointOffset = run.lastOffset;
      return scanAndSave(run).pipe(
        catchError((error: unknown) => {
          const isTrimmed =
            error instanceof TideError &&
            error.code === 'RANGE_UNAVAILABLE' &&
            run.lastOffset === checkpointOffset;
          if (!isTrimmed) throw error;
          // The records after the checkpoint are gone, but a read from the start may still succeed.
          reportIssue(
            'CHECKPOINT_DISCARDED',
            `The records after the checkpoint at offset ${checkpointOffset} have been trimmed, so the result covers only the records that the source still has.`,
          );
          const restartedRun = new Run(new Executor(plan, scheduler, run.executor.result));
          restartedRun.sequence = run.sequence;
          return scanAndSave(restartedRun);
        }),
      );
    }),
  );
}
