import { retry } from 'rxjs';
import { TestScheduler } from 'rxjs/testing';
import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { TideError } from '../../src/core/errors.ts';
import { createRetryConfig, getRetryDelay, retryAsync } from '../../src/core/retry.ts';

const unavailableError = new TideError('STORE_UNAVAILABLE', 'No response.');
const permanentError = new TideError('STREAM_CLOSED', 'Closed.');

beforeEach(() => void vi.spyOn(Math, 'random').mockReturnValue(1));
afterEach(() => {
  vi.restoreAllMocks();
  vi.useRealTimers();
});

describe('getRetryDelay', () => {
  it('doubles from initialDelay up to maxDelay', () => {
    const delays = [1, 2, 3, 7, 5000].map((retryCount) => getRetryDelay(retryCount));
    expect(delays).toEqual([50, 100, 200, 2000, 2000]);
    expect(getRetryDelay(5, undefined, { initialDelay: 1, maxDelay: 8 })).toBe(8);
  });

  it('applies jitter to the backoff but not to retryAfter', () => {
    vi.mocked(Math.random).mockReturnValue(0);
    expect(getRetryDelay(1, new TideError('RATE_LIMITED', '', { retryAfter: 1000 }))).toBe(1025);
  });
});

describe('createRetryConfig', () => {
  const runMarbles: TestScheduler['run'] = (callback) =>
    new TestScheduler((actual, expected) => expect(actual).toEqual(expected)).run(callback);

  it('resubscribes after a transient error, and resets the backoff after a value', () =>
    runMarbles(({ cold, expectObservable }) => {
      const retried = cold('a#', undefined, unavailableError).pipe(retry(createRetryConfig()));
      expectObservable(retried, '110ms !').toBe('a 50ms a 50ms a');
    }));

  it('forwards any other error', () =>
    runMarbles(({ cold, expectObservable }) => {
      const retried = cold('-#', undefined, permanentError).pipe(retry(createRetryConfig()));
      expectObservable(retried).toBe('-#', undefined, permanentError);
    }));
});

describe('retryAsync', () => {
  it('retries transient errors until the task succeeds', async () => {
    const task = vi.fn().mockRejectedValueOnce(unavailableError).mockResolvedValue('result');
    const onRetry = vi.fn();
    expect(await retryAsync(task, { onRetry, initialDelay: 1 })).toBe('result');
    expect(onRetry.mock.calls).toEqual([[unavailableError]]);
  });

  it('rejects with an error that is not transient', async () => {
    await expect(retryAsync(() => Promise.reject(permanentError))).rejects.toBe(permanentError);
  });

  it('rejects with the last error when the next attempt would start after timeout', async () => {
    vi.useFakeTimers();
    const task = vi.fn().mockRejectedValue(unavailableError);
    const outcome = retryAsync(task, { timeout: 200 }).catch((error: unknown) => error);
    await vi.runAllTimersAsync();
    expect(await outcome).toBe(unavailableError);
    expect(task).toHaveBeenCalledTimes(3);
  });

  it('rejects with the reason of a signal that aborts during a delay', async () => {
    const controller = new AbortController();
    const options = { signal: controller.signal, onRetry: () => controller.abort('reason') };
    await expect(retryAsync(() => Promise.reject(unavailableError), options)).rejects.toBe('reason');
  });
});
