import { setTimeout as sleep } from 'node:timers/promises';
import { memoryStore } from 'rx-tide';
import { expect, it } from 'vitest';
import {
  createEncryptingCodec,
  waitUntil,
  fetchHistory,
  useTemporal,
  waitForActivity,
} from '../../support/temporal.ts';
import { bodies, createFilledStream, SECRET, range } from './fixtures/data.ts';

const temporal = useTemporal();

async function setUp(options = {}) {
  const store = memoryStore();
  const queue = temporal.createTaskQueue();
  await queue.startWorker(
    { store, replayFrom: 'history', allowUnencodedStore: true },
    { hasDefaults: true, ...options },
  );
  return { ...queue, store };
}

const countActivities = async (handle) =>
  (await fetchHistory(handle)).getEvents('activityTaskScheduled').length;

it('yields a backlog page by page, a marker each, with no body in History', async () => {
  const { start, store } = await setUp();
  const { name } = await createFilledStream(store, 2500);
  const handle = await start('follow', [name, { after: 99 }]);
  expect(await handle.result()).toEqual([
    { numbers: range(1100, 100) },
    { numbers: range(2100, 1100) },
    { numbers: range(2500, 2100), stop: 'Done' },
  ]);
  const { markers, bytes } = await fetchHistory(handle);
  expect(markers).toHaveLength(3);
  expect(bytes.includes(SECRET)).toBe(false);
  await temporal.replay(handle, { store });
});

it('begins before the first write, and holds no workflow task open while the stream is idle', async () => {
  const { start, store } = await setUp();
  const stream = store.stream('late');
  // With no task heartbeat for minutes, an update completes only if the task has ended.
  const handle = await start('follow', ['late', { every: 0 }], { workflowTaskTimeout: '2m' });
  await waitUntil(async () => expect(await countActivities(handle)).toBe(1));
  expect(await handle.executeUpdate('pages')).toEqual([]);
  await stream.append(bodies(2));
  await waitUntil(async () => expect(await countActivities(handle)).toBe(2));
  await stream.close();
  expect(await handle.result()).toEqual([{ numbers: [0, 1] }, { numbers: [], stop: 'Done' }]);
});

it('batches records at the tail into one page', async () => {
  const { start, store } = await setUp();
  const stream = await createFilledStream(store, 1, { close: false });
  const handle = await start('follow', [stream.name, { every: 30_000 }]);
  await waitForActivity(handle, 'rxTideWait');
  for (const body of bodies(50, 1)) await stream.append([body]).then(() => sleep(5));
  await stream.close();
  expect(await handle.result()).toEqual([{ numbers: [0] }, { numbers: range(50, 1), stop: 'Done' }]);
});

it('yields nothing more after Done, when each page is followed by continue-as-new', async () => {
  const { run, store } = await setUp();
  const { name } = await createFilledStream(store, 3);
  expect(await run('continueAfterEachPage', name)).toEqual(['none', 'Done']);
});

it('yields the records of an aborted stream, and then fails with STREAM_ABORTED', async () => {
  const { start, store } = await setUp();
  const stream = await createFilledStream(store, 1, { close: false });
  const handle = await start('followUntilError', [stream.name]);
  await waitForActivity(handle, 'rxTideWait');
  await stream.append(bodies(3, 1));
  await stream.close({ error: 'The model failed.' });
  expect(await handle.result()).toEqual([[0, 1, 2], 'STREAM_ABORTED']);
});

it.each([
  ['plain', {}],
  ['encrypted', { codecHeaders: true, dataConverter: { payloadCodecs: [createEncryptingCodec()] } }],
])('carries its cursor over continue-as-new in a header that is %s', async (_, options) => {
  const { start, store } = await setUp(options);
  const { name } = await createFilledStream(store, 7);
  const client = temporal.createClient(options.dataConverter);
  const handle = await start('follow', [name, { after: 0, maxRecords: 2 }, 1], { client });
  expect(await handle.result()).toEqual([
    { numbers: [1, 2] },
    { numbers: [3, 4] },
    { numbers: [5, 6], stop: 'Done' },
  ]);
  expect((await handle.describe()).runId).not.toBe(handle.firstExecutionRunId);
});

it('resumes from its cursor after a break, and rejects a stream that was recreated', async () => {
  const { start, store } = await setUp();
  const stream = await createFilledStream(store, 4, { close: false });
  const page = { page: stream.name, options: { maxRecords: 2 } };
  const handle = await start('runCommands', [page, page]);
  await waitUntil(async () =>
    expect(await handle.query('results')).toMatchObject([
      { $page: true, offsets: [0, 1], lastOffset: 1 },
      { $page: true, offsets: [2, 3], lastOffset: 3 },
    ]),
  );
  await stream.delete({ force: true });
  await stream.append(bodies(9));
  await handle.signal('do', page);
  await expect(handle.result()).rejects.toMatchObject({ cause: { type: 'RANGE_UNAVAILABLE' } });
});

it('keeps a cursor for each id, and rejects two loops on one', async () => {
  const { run, store } = await setUp();
  const { name } = await createFilledStream(store, 5);
  expect(await run('followTwice', name, { maxRecords: 2 }, { maxRecords: 2, id: 'other' })).toEqual([5, 5]);
  await expect(run('followTwice', name, { maxRecords: 2 }, { maxRecords: 2 })).rejects.toMatchObject({
    cause: { message: expect.stringContaining('{ id }') },
  });
});

it('ends with the workflow when that is cancelled while it waits', async () => {
  const { start } = await setUp();
  const handle = await start('follow', ['quiet', {}]);
  await waitUntil(async () => expect(await countActivities(handle)).toBe(1));
  await handle.cancel();
  await expect(handle.result()).rejects.toMatchObject({ cause: { name: 'CancelledFailure' } });
});
