import type { TideError } from '../../core/errors.ts';
import { isTransientError, retryAsync } from '../../core/retry.ts';
import { MAX_TIMER_MS } from '../../core/timer.ts';

const MAX_RETRY_DELAY_MS = 400;

export interface RetryCallOptions {
  readonly timeout: number;
  /** Returning false ends the retries. */
  readonly isActive: () => boolean;
  readonly createTimeoutError: () => TideError;
}

/** Retries an idempotent call to a server while it fails transiently. The timeout also covers an attempt that hangs. */
export function retryCall<Result>(
  attempt: () => Promise<Result>,
  options: RetryCallOptions,
): Promise<Result> {
  const { promise, resolve, reject } = Promise.withResolvers<Result>();
  let isTimedOut = false;
  const timer = setTimeout(
    () => {
      isTimedOut = true;
      reject(options.createTimeoutError());
    },
    Math.min(options.timeout, MAX_TIMER_MS),
  );
  retryAsync(() => (isTimedOut ? promise : attempt()), {
    maxDelay: MAX_RETRY_DELAY_MS,
    shouldRetry: (error) => isTransientError(error) && !isTimedOut && options.isActive(),
  }).then(resolve, reject);
  return promise.finally(() => clearTimeout(timer));
}
