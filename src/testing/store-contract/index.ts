import { functionValidator, checkArgument, checkOptions } from '../../core/options.ts';
import { createId } from '../../stores/names.ts';
import type { Store } from '../../stores/store.ts';
import type { Stream } from '../../stores/stream.ts';
import { runContract } from '../run-contract.ts';
import { APPEND_TESTS } from './appends.ts';
import { CURSOR_TESTS } from './cursors.ts';
import { ENDING_TESTS } from './endings.ts';
import { RETENTION_TESTS } from './retention.ts';
import type { TestCases } from './helpers.ts';
import { PRODUCER_TESTS } from './producers.ts';
import { READ_TESTS } from './reads.ts';

/** The options of `checkStoreContract`. */
export interface StoreContractOptions {
  /** Your test runner's `it` or `test`. With it each test case is registered instead of run. */
  readonly test: (title: string, run: () => Promise<void>) => unknown;
}

type OpenStore = () => Store | Promise<Store>;

async function runTestCase(open: OpenStore, testCase: TestCases[string]): Promise<void> {
  await using store = await open();
  const name = `contract-${createId()}`;
  const streams: Stream[] = [];
  const createStream = (suffix: string): Stream => streams[streams.push(store.stream(name + suffix)) - 1]!;
  try {
    await testCase({ store, stream: createStream(''), createStream });
  } finally {
    await Promise.allSettled(streams.map((stream) => stream.delete({ force: true })));
  }
}

/**
 * Checks a store with default limits against the contract of all stores. It uses only streams named `contract-…`,
 * and deletes them afterwards.
 *
 * ```ts
 * await checkStoreContract(() => redisStore(client));     // rejects with every failure
 * checkStoreContract(() => redisStore(client), { test }); // one test for each case
 * ```
 * @param open Called for each test case. The store that it returns is closed afterwards.
 * @param options `test` registers the cases with a test runner.
 * @throws An `AggregateError` of the failures, without `options.test`.
 */
export function checkStoreContract(open: OpenStore): Promise<void>;
export function checkStoreContract(open: OpenStore, options: StoreContractOptions): void;
export function checkStoreContract(
  open: OpenStore,
  options: Partial<StoreContractOptions> = {},
): Promise<void> | void {
  checkArgument('checkStoreContract', 'open', open, ['a function that opens a store', functionValidator[1]]);
  checkOptions('checkStoreContract', options, { test: functionValidator });
  const testCases = Object.entries({
    ...APPEND_TESTS,
    ...PRODUCER_TESTS,
    ...READ_TESTS,
    ...CURSOR_TESTS,
    ...ENDING_TESTS,
    ...RETENTION_TESTS,
  });
  return runContract(
    'store',
    testCases.map(([title, testCase]) => [title, () => runTestCase(open, testCase)]),
    options.test,
  );
}
