import { first, map, type Observable, type SchedulerLike } from 'rxjs';
import { fromIterator } from '../core/from-iterator.ts';

/** A long computation that can be suspended. It yields after each short step, and returns its result. */
export type Task<Result = void> = Generator<void, Result, void>;

/** The number of rows in one step of a task. */
export const SLICE_LENGTH = 4096;

/** Calls `work` for consecutive ranges of the indexes below `count`, and yields between them. */
export function* forEachSlice(count: number, work: (start: number, end: number) => void): Task {
  for (let start = 0; start < count; start += SLICE_LENGTH) {
    if (start > 0) yield;
    work(start, Math.min(start + SLICE_LENGTH, count));
  }
}

/** Calls `work` for each index below `count`, and yields between slices. */
export function forEachIndex(count: number, work: (index: number) => void): Task {
  return forEachSlice(count, (start, end) => {
    for (let index = start; index < end; index++) work(index);
  });
}

/** Returns `getItem(index)` for each index below `count`. */
export function* collectItems<Item>(count: number, getItem: (index: number) => Item): Task<Item[]> {
  const items = new Array<Item>(count);
  yield* forEachIndex(count, (index) => (items[index] = getItem(index)));
  return items;
}

/** Runs a task to its end without yielding to the event loop. */
export function runTaskSync<Result>(task: Task<Result>): Result {
  let step = task.next();
  while (!step.done) step = task.next();
  return step.value;
}

/** Emits the result of a task: synchronously if it is short, and otherwise after yielding to the event loop between time slices. */
export function fromTask<Result>(task: Task<Result>, scheduler: SchedulerLike): Observable<Result> {
  return fromIterator(() => ({ next: () => ({ value: task.next() }) }), { scheduler }).pipe(
    first((step) => step.done === true),
    map((step) => step.value as Result),
  );
}
