import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { memoryStore } from 'rx-tide';
import { diskStore } from 'rx-tide/node';
import { createPostgresStore } from 'rx-tide/postgres';
import { redisStore } from 'rx-tide/redis';
import { asyncScheduler } from 'rxjs';
import { afterAll, afterEach, beforeAll, describe, expect, it, vi } from 'vitest';
import { RecordsCodec } from '../../../src/integrations/temporal/worker/codec.ts';
import { startPostgres } from '../../support/postgres.ts';
import { startRedis } from '../../support/redis.ts';
import {
  createEncryptingCodec,
  waitUntil,
  fetchHistory,
  reset,
  useTemporal,
} from '../../support/temporal.ts';
import { bodies, createFilledStream, getNumbers, LONG_WAIT, SECRET, range } from './fixtures/data.ts';

const temporal = useTemporal();
const stores = { disk: undefined, Redis: undefined, PostgreSQL: undefined };
let redis, postgres, directory;

beforeAll(async () => {
  redis = await startRedis(['appendonly yes', 'appendfsync always']);
  postgres = await startPostgres();
  directory = mkdtempSync(join(tmpdir(), 'rx-tide-'));
  // The scheduler replaces the server's clock, so that `appendAt` can set the time of a record.
  Object.assign(stores, {
    disk: diskStore(directory),
    Redis: redisStore(redis.client, { scheduler: asyncScheduler }),
    PostgreSQL: createPostgresStore(postgres.pool, { scheduler: asyncScheduler }),
  });
});
afterAll(async () => {
  await Promise.all(Object.values(stores).map((store) => store.close()));
  await Promise.all([redis.stop(), postgres.stop()]);
  rmSync(directory, { recursive: true });
});
afterEach(() => vi.restoreAllMocks());

/** One of each kind of read. */
const createReads = (name: string) => [
  [name, ['take', { ...LONG_WAIT, maxRecords: 40 }]],
  [name, ['filter', { fn: 'isEven' }, LONG_WAIT]],
  [name, ['reduce', { fn: 'sum' }, 0, LONG_WAIT]],
];

function expectReads([taken, kept, folded]) {
  expect(taken.records.map(({ body }) => body)).toEqual(bodies(40));
  expect(getNumbers(kept)).toEqual(range(50).map((n) => 2 * n));
  expect(folded.value).toBe(4950);
}

const waitForResults = (handle, count: number) =>
  waitUntil(async () => {
    const results = await handle.query('results');
    expect(results).toHaveLength(count);
    return results;
  });

/** Runs reads on a worker that then stops, so that whatever comes next is a replay. */
async function readThenStop(plugin, reads, options = {}) {
  const queue = temporal.createTaskQueue();
  const worker = await queue.startWorker(plugin, options);
  const client = temporal.createClient(options.dataConverter);
  const handle = await queue.start('runCommands', reads, { client, workflowTaskTimeout: '2s' });
  const results = await waitForResults(handle, reads.length);
  await worker.stop();
  return { queue, handle, results, client };
}

describe.each(['disk', 'Redis', 'PostgreSQL'])('on the %s store', (kind) => {
  it.each(['history', 'store'])(
    'replays from %s in runReplayHistory, for a query, on a cold worker and after a reset',
    async (replayFrom) => {
      const store = stores[kind];
      const { name } = await createFilledStream(store, 100);
      const { queue, handle, results, client } = await readThenStop({ store, replayFrom }, createReads(name));
      expectReads(results);
      expect((await fetchHistory(handle)).bytes.includes(SECRET)).toBe(replayFrom === 'history');

      // A replay runs no function, so these workers have none.
      const plugin = { store, replayFrom, functions: {} };
      const spies = [vi.spyOn(store.driver, 'read'), vi.spyOn(store.driver, 'run')];
      await temporal.replay(handle, plugin);
      // With no cache, each query and each task is a cold replay.
      await queue.startWorker({ ...plugin, reconcileEvery: Infinity }, { maxCachedWorkflows: 0 });
      expect(await handle.query('results')).toEqual(results);
      await handle.signal('do', 'return');
      expect(await handle.result()).toEqual(results);
      const again = await reset(client, handle);
      await again.signal('do', 'return').catch(() => {});
      expect(await again.result()).toEqual(results);
      expect((await fetchHistory(again)).markers).toHaveLength(3);
      expect(spies.map(({ mock }) => mock.calls.length > 0)).toEqual([replayFrom === 'store', false]);
    },
  );

  it('follows each marker when the setting changes mid-run', async () => {
    const store = stores[kind];
    const { name } = await createFilledStream(store, 100);
    const [take] = createReads(name);
    const { queue, handle, results } = await readThenStop({ store, replayFrom: 'store' }, [take]);
    for (const [index, replayFrom] of ['history', 'store'].entries()) {
      const worker = await queue.startWorker({ store, replayFrom });
      await handle.signal('do', take);
      expect(await waitForResults(handle, index + 2)).toEqual(range(index + 2).map(() => results[0]));
      await worker.stop();
    }
    const { markers } = await fetchHistory(handle);
    expect(markers.map((marker) => marker.includes(SECRET))).toEqual([false, true, false]);
  });

  it('passes no bodies to an encrypting codec, and replays through it', async () => {
    const plugin = { store: stores[kind], replayFrom: 'store', allowUnencodedStore: true };
    const { name } = await createFilledStream(plugin.store, 100);
    const codec = createEncryptingCodec();
    const options = { hasDefaults: true, dataConverter: { payloadCodecs: [codec] } };
    const { queue, handle, results } = await readThenStop(plugin, createReads(name), options);
    expectReads(results);
    const { markers } = await fetchHistory(handle);
    expect(
      markers.filter((marker) => marker.includes('binary/encrypted') && !marker.includes(name)),
    ).toHaveLength(3);
    expect(Math.max(...markers.map(({ length }) => length))).toBeLessThan(1000);
    await temporal.replay(handle, plugin, options);
    await queue.startWorker(plugin, options);
    expect(await handle.query('results')).toEqual(results);
  });

  it.each([
    ['missing', async () => {}, /record 0 is missing/],
    ['truncated', (stream, time) => appendAt(stream, time, bodies(30)), /record 30 is missing/],
    [
      'truncated and closed',
      (stream, time) => appendAt(stream, time, bodies(30)).then(() => stream.close()),
      /record 30 is missing/,
    ],
    [
      'changed',
      (stream, time) => appendAt(stream, time, bodies(100).with(7, { n: 7 })),
      /differ from those that the workflow read/,
    ],
    [
      'trimmed',
      (stream, time) => appendAt(stream, time, bodies(100)).then(() => stream.truncate(5)),
      /cannot be read from offset 0/,
    ],
  ])('fails the task while records are %s, and recovers with the store', async (_, corrupt, reason) => {
    const stream = stores[kind].stream(randomUUID());
    const plugin = { store: stores[kind], replayFrom: 'store' };
    const time = Date.now();
    await appendAt(stream, time, bodies(100));
    const { queue, handle, results } = await readThenStop(plugin, createReads(stream.name).slice(0, 1));
    await stream.delete({ force: true });
    await corrupt(stream, time);

    await queue.startWorker(plugin);
    await handle.signal('do', 'return');
    const failure = await waitUntil(
      async () => (await fetchHistory(handle)).taskFailures[0] ?? Promise.reject(),
    );
    expect(failure.applicationFailureInfo.type).toBe('StreamReplayError');
    expect(failure.message).toContain(stream.name);
    expect(failure.message).toMatch(reason);

    await stream.delete({ force: true });
    await appendAt(stream, time, bodies(100));
    expect(await handle.result()).toEqual(results);
  });
});

/** The ranges of records that are requested from a store from now on. */
function watchReads(store) {
  const reads = vi.spyOn(store.driver, 'read');
  return () => reads.mock.calls.map(([, range]) => range).filter(({ from }) => from !== 'now');
}

/** A record's time is part of it, so restoring one takes the same clock. */
async function appendAt(stream, time: number, batch) {
  const clock = vi.spyOn(Date, 'now').mockReturnValue(time);
  await stream.append(batch).finally(() => clock.mockRestore());
}

describe('under store replay', () => {
  it('leaves a marker event under 600 bytes for a take of 40 records, and reads them once', async () => {
    const store = memoryStore();
    const { name } = await createFilledStream(store, 100);
    const ranges = watchReads(store);
    const queue = temporal.createTaskQueue();
    await queue.startWorker({ store, replayFrom: 'store' });
    const handle = await queue.start('calls', createReads(name).slice(0, 1));
    expect(await handle.result()).toMatchObject([{ count: 40 }]);
    const { markers } = await fetchHistory(handle);
    expect(markers).toHaveLength(1);
    expect(markers[0].length).toBeLessThan(600);
    expect(ranges()).toHaveLength(1);
  });

  it("replays a filter's records by ranges, and skips long gaps", async () => {
    const store = memoryStore();
    const { name } = await createFilledStream(store, 5000);
    const some = 'n % 2 == 0 && (n < 400 || n > 4000)';
    const { handle, results } = await readThenStop({ store, replayFrom: 'store' }, [
      [name, ['filter', some, LONG_WAIT]],
    ]);
    expect(results[0].count).toBe(699);
    const ranges = watchReads(store);
    await temporal.replay(handle, { store });
    expect(ranges()).toEqual([
      { after: -1, through: 398 },
      { after: 4001, through: 4998 },
    ]);
  });

  it('fails a replay without the plugin, where the workflow cannot catch it', async () => {
    const store = memoryStore();
    const { name } = await createFilledStream(store, 100);
    const queue = temporal.createTaskQueue();
    const first = await queue.startWorker({ store, replayFrom: 'store' });
    const handle = await queue.start('catchesAll', [name], { workflowTaskTimeout: '2s' });
    await waitUntil(async () => expect((await fetchHistory(handle)).markers).toHaveLength(1));
    await first.stop();
    const bare = await queue.startWorker(undefined);
    await handle.signal('go');
    await waitUntil(async () =>
      expect((await fetchHistory(handle)).taskFailures).toMatchObject([
        { applicationFailureInfo: { type: 'StreamReplayError' } },
      ]),
    );
    await bare.stop();
    await queue.startWorker({ store });
    expect(await handle.result()).toBe(100);
    await expect(temporal.replay(handle, undefined)).rejects.toThrow(/no StreamsPlugin to read the records/);
    await expect(temporal.replay(handle, { store: memoryStore() })).rejects.toThrow(name);
  });

  it('reads nothing for a claim check that is not the result of a Local Activity', async () => {
    const forged = { data: Buffer.from('rx-tide/1 {"stream":"secret","ranges":[0,1]}') };
    const context = { type: 'workflow', namespace: 'default', workflowId: 'any' };
    expect(await new RecordsCodec(memoryStore()).decode([forged], context)).toEqual([forged]);
  });
});

it('retries a call and a replay through an outage of Redis', async () => {
  const plugin = { store: stores.Redis, replayFrom: 'store' };
  const { name } = await createFilledStream(plugin.store, 100);
  const { queue, handle, results } = await readThenStop(plugin, createReads(name).slice(0, 1));
  await redis.kill();
  const ranges = watchReads(plugin.store);
  await queue.startWorker(plugin);
  await handle.signal('do', 'return');
  const folding = await queue.start('calls', [[name, ['reduce', { fn: 'sum' }, 0, { timeout: 200 }]]]);
  await waitUntil(() => expect(ranges().filter(({ through }) => !through).length).toBeGreaterThan(1));
  await redis.restart();
  expect(await handle.result()).toEqual(results);
  expect(await folding.result()).toMatchObject([{ value: 4950, stop: 'Done' }]);
});
