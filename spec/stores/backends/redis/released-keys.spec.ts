import { readFileSync } from 'node:fs';
import { redisStore } from 'rx-tide/redis';
import { expect, it, onTestFinished } from 'vitest';
import { startRedis } from '../../../support/redis.ts';
import { readBodies, closeAfterTest, READ_AVAILABLE } from '../../each-store.ts';

/** One Redis command per line. Together they restore the keys that release 0.1.0 wrote. */
const FIXTURE_URL = new URL('../../fixtures/redis-format-1.ndjson', import.meta.url);

it('opens every kind of key that release 0.1.0 wrote', async () => {
  const { client, stop } = await startRedis();
  onTestFinished(stop);
  for (const line of readFileSync(FIXTURE_URL, 'utf8').trimEnd().split('\n')) {
    const [command, ...args] = JSON.parse(line);
    await client.call(command, args);
  }
  const keyKinds = new Set((await client.keys('*')).map((key) => key.split(':')[2]));
  expect([...keyKinds].sort().join(' ')).toBe('due log names parts pins producers receipt stages states');

  const store = closeAfterTest(redisStore(client));
  const orders = store.stream('orders');
  const time = Date.UTC(2027, 0, 1);
  expect((await orders.take(READ_AVAILABLE)).records).toEqual([
    { offset: 1, body: { id: 1, name: 'é😀' }, kind: 'data', time },
    { offset: 2, body: { a: 1, b: 2 }, kind: 'sale', time, producerId: 'till', attempt: 2, sequence: 0 },
    { offset: 3, body: 'published', kind: 'data', time },
    { offset: 4, body: null, kind: 'data', time, producerId: 'late', attempt: 0, sequence: 0 },
  ]);
  expect(await orders.describe()).toMatchObject({
    floor: 1,
    head: 5,
    settings: { maxRecords: 100, meta: { team: 'sales' } },
    pins: [
      { consumer: 'audit', offset: 1 },
      { fork: true },
      { consumer: 'leased', offset: 2, expiresAt: time + 4e12, note: 'a note' },
    ],
    producers: [
      { id: 'late', finished: true },
      { id: 'till', attempt: 2, sequence: 0, finished: false },
    ],
  });
  expect((await store.list()).streams.map(({ name }) => name)).toEqual(['branch', 'orders', 'orphan']);
  expect(await readBodies(store.stream('branch'))).toEqual([{ id: 1, name: 'é😀' }, 'own']);
  expect(await readBodies(store.stream('orphan'))).toEqual(['inherited']);
  expect(await store.namespace('team').stream('orders').take(READ_AVAILABLE)).toMatchObject({
    count: 1,
    stop: 'Done',
  });
  await expect(store.stream('deleted').describe()).rejects.toMatchObject({ code: 'STREAM_GONE' });
  await expect(store.stream('expired').describe()).rejects.toMatchObject({ code: 'STREAM_NOT_FOUND' });

  const resend = { kind: 'sale', producer: { id: 'till', attempt: 2, sequence: 0 } };
  expect(await orders.append([{ b: 2, a: 1 }], resend)).toEqual({ firstOffset: 2, lastOffset: 2 });
  const run = (command) => store.driver.run('orders', command);
  await expect(run({ type: 'append', bodies: [], token: 'a' })).rejects.toMatchObject({
    code: 'TOKEN_CONFLICT',
  });
  expect(await run({ type: 'publish', key: 'done' })).toMatchObject({ firstOffset: 3, duplicate: true });
  await run({ type: 'publish', key: 'later' });
  expect(await readBodies(orders, 4)).toEqual(['staged', 'part 1']);
  await expect.poll(() => client.keys('*:log:\0expired')).toEqual([]);
});
