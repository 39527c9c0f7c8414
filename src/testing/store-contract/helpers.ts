import type { Observable } from 'rxjs';
import { canonicalJson } from '../../core/canonical.ts';
import type { ErrorCode } from '../../core/codes/index.ts';
import { getErrorMessage, type ErrorDetails, type TideError } from '../../core/errors.ts';
import type { Page } from '../../core/page.ts';
import { retryAsync } from '../../core/retry.ts';
import type { Store } from '../../stores/store.ts';
import type { Stream } from '../../stores/stream.ts';
import type { StreamRecord } from '../../stores/types.ts';

/** The fixtures of one test case. */
export interface TestContext {
  readonly store: Store;
  /** A stream that does not exist yet. */
  readonly stream: Stream;
  /** Returns another new stream, whose name starts with that of `stream`. */
  readonly createStream: (suffix: string) => Stream;
}

/** Test cases by title. */
export type TestCases = Readonly<Record<string, (context: TestContext) => Promise<void>>>;

const TIMEOUT_MS = 20_000;

/** Options that read the available records without waiting. */
export const READ_AVAILABLE = { timeout: TIMEOUT_MS, idle: 0, maxRecords: Infinity, maxBytes: Infinity };
/** Options that wait for new records. */
export const WAIT_FOR_RECORDS = { timeout: TIMEOUT_MS, idle: Infinity };

export function assertEqual(actual: unknown, expected: unknown): void {
  const [actualJson, expectedJson] = [actual, expected].map((value) => canonicalJson(value ?? null));
  if (actualJson !== expectedJson)
    throw new Error(`Expected ${expectedJson!.slice(0, 500)}, but got ${actualJson!.slice(0, 500)}`);
}

/** Compares only the fields that `expected` has. */
export function assertMatches(actual: object, expected: object): void {
  assertEqual(Object.fromEntries(Object.entries(actual).filter(([key]) => key in expected)), expected);
}

export async function assertRejects(
  call: Promise<unknown>,
  code: ErrorCode,
  details: ErrorDetails = {},
): Promise<void> {
  const error = await call.then(
    () => undefined,
    (reason: TideError) => reason,
  );
  if (error?.code !== code)
    throw new Error(`Expected ${code}, but got ${error ? getErrorMessage(error) : 'success'}`);
  assertMatches(error.details, details);
}

/** Retries `check` until it does not throw. */
export async function waitUntil(check: () => unknown): Promise<void> {
  await retryAsync(check, { shouldRetry: () => true, initialDelay: 10, maxDelay: 10, timeout: TIMEOUT_MS });
}

export function getBodies(records: readonly StreamRecord[]): unknown[] {
  return records.map(({ body }) => body);
}

export async function readBodies(stream: Stream, after?: number): Promise<unknown[]> {
  return getBodies((await stream.take({ ...READ_AVAILABLE, after })).records);
}

export function createRange(count: number): number[] {
  return Array.from({ length: count }, (_, index) => index);
}

export interface ObservedRead<T> {
  readonly pages: Page<T>[];
  readonly values: T[];
  /** Settles as the read does. */
  readonly ended: Promise<void>;
}

/** Subscribes, and waits for the store's first response. */
export async function observeRead<T>(source: Observable<Page<T>>): Promise<ObservedRead<T>> {
  const pages: Page<T>[] = [];
  const values: T[] = [];
  const ended = source.forEach((page) => {
    pages.push(page);
    values.push(...page.values);
  });
  ended.catch(() => {});
  await waitUntil(() =>
    assertEqual(
      pages.some(({ connecting }) => !connecting),
      true,
    ),
  );
  return { pages, values, ended };
}
