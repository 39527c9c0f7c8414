import type { MaybePromise } from './maybe-promise.ts';

/** Runs tasks one at a time, in order. A task starts synchronously when no earlier task is pending. */
export class SerialQueue {
  #tail: Promise<unknown> | undefined;

  run<Result>(task: () => MaybePromise<Result>): MaybePromise<Result> {
    // The next task starts exactly one microtask after the last one settles. Workflow Histories depend on that order.
    const start = (): MaybePromise<Result> => task();
    const result = this.#tail ? this.#tail.then(start, start) : task();
    if (result instanceof Promise) {
      const release = (): void => {
        if (this.#tail === result) this.#tail = undefined;
      };
      this.#tail = result;
      result.then(release, release);
    }
    return result;
  }
}
