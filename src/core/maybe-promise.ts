export type MaybePromise<T> = T | Promise<T>;

/** Calls `next` synchronously unless `value` is a promise, so in-memory sources and stores run in virtual time. */
export function andThen<T, Result>(
  value: MaybePromise<T>,
  next: (value: T) => MaybePromise<Result>,
): MaybePromise<Result> {
  return value instanceof Promise ? value.then(next) : next(value);
}
