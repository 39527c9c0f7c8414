import { memoryStore } from 'rx-tide';
import { VirtualTimeScheduler } from 'rxjs';
import { describe, expect, it } from 'vitest';
import { createClaimCheck, loadRecords } from '../../../src/integrations/temporal/worker/claim-checks.ts';

const DIGITS = '9007199254740993';
/** Release 0.1.0 produced it for the record that `createStoreWithId(DIGITS)` stores. */
const RELEASED_CLAIM_CHECK: any = {
  count: 1,
  stream: 'ids',
  ranges: [0, 1],
  digest: '0d8lFUvHVBITldUeztKCew',
};

async function createStoreWithId(id: string) {
  const store = memoryStore({ scheduler: new VirtualTimeScheduler() });
  await store.driver.run('ids', { type: 'append', bodies: [`{"id":${id},"text":"${DIGITS}"}`] });
  await store.stream('ids').close();
  return store;
}

describe('a claim check over an integer that a double cannot represent', () => {
  it('loads the rounded number if release 0.1.0 created it', async () => {
    const [record] = await loadRecords(await createStoreWithId(DIGITS), RELEASED_CLAIM_CHECK);
    expect(record.body).toEqual({ id: 2 ** 53, text: DIGITS });
  });

  it('loads the digits if this release created it', async () => {
    const store = await createStoreWithId(DIGITS);
    const { records } = await store.stream('ids').take({ timeout: 5000 });
    const [record] = await loadRecords(store, createClaimCheck('ids', { count: 1 } as any, records));
    expect(record.body).toEqual({ id: DIGITS, text: DIGITS });
  });

  it('is rejected if the record differs', async () => {
    const store = await createStoreWithId('9007199254740997');
    await expect(loadRecords(store, RELEASED_CLAIM_CHECK)).rejects.toThrow('records 0 to 0 differ');
  });
});
