import { getErrorMessage } from '../core/errors.ts';

export type ContractTest = readonly [title: string, run: () => Promise<void>];

async function runAll(subject: string, tests: readonly ContractTest[]): Promise<void> {
  const failures: Error[] = [];
  for (const [title, run] of tests)
    await run().catch((cause: unknown) =>
      failures.push(new Error(`${title}: ${getErrorMessage(cause)}`, { cause })),
    );
  if (failures.length === 0) return;
  const list = failures.map(({ message }) => `\n- ${message}`).join('');
  throw new AggregateError(
    failures,
    `The ${subject} fails ${failures.length} of ${tests.length} contract tests:${list}`,
  );
}

/** Registers each test with `register`. Without it, runs them all and rejects with every failure. */
export function runContract(
  subject: string,
  tests: readonly ContractTest[],
  register: ((...test: ContractTest) => unknown) | undefined,
): Promise<void> | void {
  if (!register) return runAll(subject, tests);
  for (const test of tests) register(...test);
}
