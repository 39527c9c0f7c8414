import { memoryStore, remoteStore } from 'rx-tide';
import { streamHandler } from 'rx-tide/server';
import { expect, it, onTestFinished } from 'vitest';
import { listen } from '../../support/server.ts';
import { waitUntil, fetchHistory, useTemporal } from '../../support/temporal.ts';
import { readBodies, createFilledStream, LONG_WAIT, SECRET, range } from './fixtures/data.ts';

const temporal = useTemporal();

/** A worker whose store is a server. `backingStore` is the server's store. */
async function startRemoteWorker(handlerOptions = {}, plugin = {}) {
  const backingStore = memoryStore();
  const handler = streamHandler(backingStore, { authorize: () => true, ...handlerOptions });
  const statuses: number[] = [];
  const url = await listen(async (request) => {
    const response = await handler(request);
    // The worker also polls its metadata in the background.
    if (!request.url.includes('/list')) statuses.push(response.status);
    return response;
  });
  const store = remoteStore(url, { retryFor: 0 });
  onTestFinished(() => store.close());
  const queue = temporal.createTaskQueue();
  await queue.startWorker({ store, reconcileEvery: Infinity, ...plugin });
  return { backingStore, store, queue, statuses };
}

it('reads, appends from a function and from the workflow, and closes', async () => {
  const { backingStore, queue } = await startRemoteWorker();
  const { name } = await createFilledStream(backingStore, 5);
  const out = ['out', { owned: true }];
  const doubleInto = { fn: 'doubleInto', args: [{ appender: 'out', options: out[1] }] };
  expect(
    await queue.run(
      'calls',
      [name, ['reduce', doubleInto, 0, LONG_WAIT]],
      [out, ['append', ['end']]],
      [out, ['close']],
    ),
  ).toMatchObject([{ value: 5, stop: 'Done' }, { firstOffset: 5 }, null]);
  expect(await readBodies(backingStore.stream('out'))).toEqual([0, 2, 4, 6, 8, 'end']);
  expect(await backingStore.stream('out').describe()).toMatchObject({
    closed: true,
    settings: { maxRecords: 10_000 },
  });
});

it('subscribes under a pin, replays from the server, and releases the pin', async () => {
  const { backingStore, store, queue } = await startRemoteWorker({}, { pinGrace: 0, reconcileEvery: 100 });
  const stream = await createFilledStream(backingStore, 5, { close: false });
  const handle = await queue.start('follow', [stream.name, {}]);
  await waitUntil(async () => expect((await stream.describe()).pins).toMatchObject([{ offset: 0 }]));
  await stream.close();
  expect((await handle.result()).flatMap(({ numbers }) => numbers)).toEqual(range(5));
  expect((await fetchHistory(handle)).bytes.includes(SECRET)).toBe(false);
  await temporal.replay(handle, { store });
  await waitUntil(async () => expect((await stream.describe()).pins).toEqual([]));
});

it('retries after a rate limit', async () => {
  const { backingStore, queue, statuses } = await startRemoteWorker({ rateLimits: { requestsPerSecond: 1 } });
  const results = await queue.run('calls', ['out', ['append', [1]]], ['out', ['append', [2]]]);
  expect(results).toMatchObject([{ firstOffset: 0 }, { firstOffset: 1 }]);
  expect(await readBodies(backingStore.stream('out'))).toEqual([1, 2]);
  expect(statuses).toContain(429);
});

it.each([
  ['a token that has expired', 401, () => 'unauthenticated'],
  ['a server that fails', 500, () => Promise.reject(new Error('the user table is unavailable'))],
])('publishes a staged batch after %s', async (_, status, reject) => {
  let failuresLeft = 2;
  const authorize = ({ request }) =>
    request.url.includes('/publish') && failuresLeft-- > 0 ? reject() : true;
  const { backingStore, queue, statuses } = await startRemoteWorker({ authorize, onError: () => {} });
  expect(await queue.run('calls', ['out', ['append', [1]]])).toMatchObject([{ firstOffset: 0 }]);
  expect(await readBodies(backingStore.stream('out'))).toEqual([1]);
  expect(statuses).toContain(status);
});

it('fails a call once when its token may not pin', async () => {
  const authorize = ({ action }) => action !== 'admin';
  const { backingStore, queue, statuses } = await startRemoteWorker({ authorize }, { replayFrom: 'store' });
  const { name } = await createFilledStream(backingStore, 5);
  expect(await queue.run('calls', [name, ['take', LONG_WAIT]])).toMatchObject([{ failed: 'FORBIDDEN' }]);
  expect(statuses).toEqual([403]);
});
