import { memoryStore } from 'rx-tide';
import { checkStoreContract } from 'rx-tide/testing';
import { expect, it } from 'vitest';
import { describeEachStore } from './each-store.ts';

describeEachStore((open) => checkStoreContract(open, { test: it }));

it('passes a correct store without a test runner', async () => {
  await expect(checkStoreContract(() => memoryStore())).resolves.toBeUndefined();
});

it('names each contract test that a faulty store fails', async () => {
  const ignoringExpectedOffset = () => {
    const store = memoryStore();
    const run = store.driver.run.bind(store.driver);
    store.driver.run = (name, command) =>
      run(name, command.type === 'append' ? { ...command, expectedOffset: undefined } : command);
    return store;
  };
  await expect(checkStoreContract(ignoringExpectedOffset)).rejects.toThrow(
    /fails 1 of \d+ contract tests:\n- accepts exactly one of the appends with the same expectedOffset: Expected OFFSET_CONFLICT/,
  );
});
