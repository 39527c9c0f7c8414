import {
  concatMap,
  defer,
  EMPTY,
  exhaustMap,
  finalize,
  of,
  repeat,
  tap,
  timer,
  type OperatorFunction,
} from 'rxjs';
import { fromIterator } from '../core/from-iterator.ts';

/**
 * Queues jobs by path, and passes them to `processJobs` in a later tick and in time slices. A job is merged with
 * the pending job for its path, so the backlog never exceeds the number of paths.
 */
export function queueByPath<Job extends { readonly path: string }, Result>(
  mergeJobs: (pending: Job | undefined, next: Job) => Job,
  processJobs: (jobs: Iterable<Job>, signal: AbortSignal) => Iterator<Result> | AsyncIterator<Result>,
): OperatorFunction<Job, Result> {
  return (source) =>
    defer(() => {
      const queue = new Map<string, Job>();
      const controller = new AbortController();

      function enqueue(job: Job): void {
        const merged = mergeJobs(queue.get(job.path), job);
        queue.delete(job.path);
        queue.set(job.path, merged);
      }

      function* dequeueAll(): Generator<Job> {
        for (const job of queue.values()) {
          queue.delete(job.path);
          yield job;
        }
      }

      const drain = timer(0).pipe(
        concatMap(() => fromIterator(() => processJobs(dequeueAll(), controller.signal))),
        repeat({ delay: () => (queue.size > 0 ? of(0) : EMPTY) }),
      );
      return source.pipe(
        tap(enqueue),
        exhaustMap(() => drain),
        finalize(() => controller.abort()),
      );
    });
}
