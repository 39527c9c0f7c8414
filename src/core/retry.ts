import {
  asyncScheduler,
  firstValueFrom,
  throwError,
  timer,
  type RetryConfig,
  type SchedulerLike,
} from 'rxjs';
import { getMonotonicTime } from './clock.ts';
import { TideError } from './errors.ts';
import { untilAborted } from './signal.ts';

export interface BackoffOptions {
  /** Upper bound of the first delay, in milliseconds. Default: 50. */
  readonly initialDelay?: number | undefined;
  /** Upper bound of every delay, in milliseconds, before `retryAfter` is added. Default: 2,000. */
  readonly maxDelay?: number | undefined;
}

export interface RetryOptions extends BackoffOptions {
  /** Selects the errors to retry, for example to exclude a write that is not idempotent. Default: `isTransientError`. */
  readonly shouldRetry?: ((error: unknown) => boolean) | undefined;
  /** Called with each error that will be retried, before the delay. */
  readonly onRetry?: ((error: unknown) => void) | undefined;
  /** No attempt starts later than this many milliseconds after the policy is created. Default: no limit. */
  readonly timeout?: number | undefined;
  readonly scheduler?: SchedulerLike | undefined;
}

export interface RetryAsyncOptions extends RetryOptions {
  /** Aborting it during a delay rejects with its reason. */
  readonly signal?: AbortSignal | undefined;
}

/** Whether the same call can succeed later without intervention. Adapters map their own errors to these codes. */
export function isTransientError(error: unknown): error is TideError {
  return error instanceof TideError && (error.code === 'STORE_UNAVAILABLE' || error.code === 'RATE_LIMITED');
}

/**
 * Returns the delay in milliseconds before a retry: exponential backoff with equal jitter, plus the error's
 * `details.retryAfter`.
 * @param retryCount The number of consecutive failures, starting at 1.
 */
export function getRetryDelay(retryCount: number, error?: unknown, options: BackoffOptions = {}): number {
  const { initialDelay = 50, maxDelay = 2000 } = options;
  const retryAfter = (error instanceof TideError && Number(error.details.retryAfter)) || 0;
  return retryAfter + Math.min(initialDelay * 2 ** (retryCount - 1), maxDelay) * (0.5 + Math.random() / 2);
}

/** Returns the retry policy as a config for RxJS `retry`. It has no attempt limit, and a value resets the backoff. */
export function createRetryConfig(options: RetryOptions = {}): RetryConfig {
  const { shouldRetry = isTransientError, onRetry, scheduler = asyncScheduler, timeout = Infinity } = options;
  const deadline = getMonotonicTime(scheduler) + timeout;
  return {
    resetOnSuccess: true,
    delay(error: unknown, retryCount) {
      const delay = getRetryDelay(retryCount, error, options);
      if (!shouldRetry(error) || getMonotonicTime(scheduler) + delay > deadline)
        return throwError(() => error);
      onRetry?.(error);
      return timer(delay, scheduler);
    },
  };
}

/** Calls `task` until it succeeds. Rejects with the last error if that is not retryable or `timeout` would be exceeded. */
export async function retryAsync<Result>(
  task: () => Result | PromiseLike<Result>,
  options: RetryAsyncOptions = {},
): Promise<Result> {
  const {
    shouldRetry = isTransientError,
    onRetry,
    scheduler = asyncScheduler,
    timeout = Infinity,
    signal,
  } = options;
  const deadline = performance.now() + timeout;
  for (let retryCount = 1; ; retryCount++) {
    try {
      return await task();
    } catch (error) {
      const delay = getRetryDelay(retryCount, error, options);
      if (!shouldRetry(error) || performance.now() + delay > deadline) throw error;
      onRetry?.(error);
      await firstValueFrom(timer(delay, scheduler).pipe(untilAborted(signal)));
    }
  }
}

export function sleep(delay: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, delay));
}
