import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from '@temporalio/client';
import { memoryStore } from 'rx-tide';
import { diskStore } from 'rx-tide/node';
import { describe, expect, it, onTestFinished } from 'vitest';
import { createTempDirectory } from '../../support/directories.ts';
import { trackReads } from '../../support/track-reads.ts';
import {
  fetchHistory,
  measureDuration,
  useTemporal,
  waitForActivity,
  waitUntil,
} from '../../support/temporal.ts';
import { bodies, LONG_WAIT, range } from './fixtures/data.ts';

const temporal = useTemporal();

/** By workflow ID, how many tokens its fold has consumed. */
const foldedCounts = new Map<string, number>();

const countTokens = (workflowId: string) => (count: number) => {
  foldedCounts.set(workflowId, count + 1);
  return count + 1;
};

const createLargeResult = () => 'x'.repeat(950_000);

/** Starts a worker with the SDK's default options. */
async function setUp(store = memoryStore(), queue = temporal.createTaskQueue()) {
  await queue.startWorker(
    { store, functions: { countTokens, createLargeResult } },
    { hasDefaults: true, activities: { echo: async (value) => value } },
  );
  return { ...queue, store };
}

function produceTokens(stream) {
  const timer = setInterval(() => stream.append([{ n: 1 }]), 30);
  onTestFinished(() => clearInterval(timer));
}

it.each(['subscribe', 'reduce', 'loop', 'quickLoop'])(
  'handles a query, an update, a signal and a cancel in under a second during %s',
  async (mode) => {
    const { start, run, store } = await setUp();
    await run('unrelated');
    produceTokens(store.stream('tokens'));
    const [signaled, canceled] = await Promise.all(
      range(2).map(() => start('respondWhileReading', ['tokens', mode])),
    );
    await sleep(1000);
    // A fold reports nothing until it ends, so its progress is observed on the worker.
    const getTokenCount = (handle) =>
      mode === 'reduce' ? foldedCounts.get(handle.workflowId) : handle.query('tokenCount');
    for (const handle of [signaled, canceled]) {
      await waitUntil(async () => expect(await getTokenCount(handle)).toBeGreaterThan(10));
    }
    const durations = {
      query: await measureDuration(() => signaled.query('ping')),
      update: await measureDuration(() => signaled.executeUpdate('ping')),
      signal: await measureDuration(() => signaled.signal('stop').then(() => signaled.result())),
      cancel: await measureDuration(() =>
        expect(canceled.cancel().then(() => canceled.result())).rejects.toMatchObject({
          cause: { name: 'CancelledFailure' },
        }),
      ),
    };
    for (const [message, duration] of Object.entries(durations)) expect(duration, message).toBeLessThan(1000);
    await temporal.replay(signaled, { store });
  },
);

// Benchmark 33 runs 1,000 idle subscriptions. A default worker has 40 workflow task slots and 100 activity slots.
it.each([
  [200, 'reduce', true],
  [150, 'subscribe', false],
])(
  'runs an unrelated workflow in under a second beside %i workflows in %s',
  async (count, mode, hasTokens) => {
    const { start, run, store } = await setUp();
    const getReadCount = trackReads(store, 'tokens');
    if (hasTokens) produceTokens(store.stream('tokens'));
    const handles = await Promise.all(range(count).map(() => start('respondWhileReading', ['tokens', mode])));
    for (const handle of handles) await waitForActivity(handle, hasTokens ? 'rxTideAwaitRead' : 'rxTideWait');
    for (const { workflowId } of hasTokens ? handles : []) {
      await waitUntil(() => expect(foldedCounts.get(workflowId)).toBeGreaterThan(10));
    }
    await waitUntil(() => expect(getReadCount()).toBe(count));
    expect(await measureDuration(() => run('unrelated'))).toBeLessThan(1000);
  },
  120_000,
);

it('delivers a record within 5 s of the kill of the worker under an idle subscription', async () => {
  const directory = createTempDirectory();
  const store = diskStore(join(directory, 'store'));
  onTestFinished(() => store.close());
  const queue = temporal.createTaskQueue();
  const { kill } = queue.spawnWorker(directory);
  const handle = await queue.start('runCommands', [{ page: 'idle' }, 'return']);
  await waitForActivity(handle, 'rxTideWait');
  await setUp(store, queue);
  // Longer than the lease timeout: the activities of a live worker are not retried.
  await sleep(4000);
  expect((await handle.describe()).raw.pendingActivities).toMatchObject([{ attempt: 1 }]);
  await kill();
  await store.stream('idle').append(bodies(1));
  expect(await measureDuration(() => handle.result())).toBeLessThan(5000);
  expect(await handle.result()).toMatchObject([{ offsets: [0] }]);
});

describe('the limits of the server', () => {
  async function setUpBacklog(recordCount: number) {
    const fixture = await setUp();
    const stream = fixture.store.stream('backlog');
    for (const _ of range(recordCount / 1000)) await stream.append(range(1000).map(() => 'x'.repeat(198)));
    await stream.close();
    return fixture;
  }

  it.each([
    ['a take loop over 20,000 records of 200 bytes', 'takeAll', [], 20_000],
    ['25 concurrent reads of 250 kB', 'takeConcurrently', [25, LONG_WAIT], 25_000],
    ['250 concurrent reads', 'takeConcurrently', [250, { ...LONG_WAIT, after: 19_998 }], 250],
  ])(
    'do not terminate %s',
    async (_, workflow, args, recordCount) => {
      const { start, store } = await setUpBacklog(20_000);
      // The default client cannot fetch a History page above 4 MB.
      const client = new Client({ connection: temporal.env.nativeConnection });
      const handle = await start(workflow, ['backlog', ...args], { client });
      expect(await handle.result()).toBe(recordCount);
      const { taskFailures, getEvents } = await fetchHistory(handle);
      // The server may restart a task, without a failure, when results that arrive during it fill its buffer.
      expect(taskFailures.filter(Boolean).map(({ message }) => message)).toEqual([]);
      expect(getEvents('workflowTaskCompleted').length).toBeGreaterThan(1);
      await temporal.replay(handle, { store });
    },
    120_000,
  );

  it('reject the waiting reads above 1,000', { timeout: 120_000 }, async () => {
    const { start } = await setUp();
    const read = ['empty', ['take', { timeout: 'Infinity', idle: 'Infinity' }]];
    const handle = await start('firstOf', Array(1100).fill(read));
    expect(await handle.result()).toMatchObject({ failed: 'LIMIT_EXCEEDED', details: { limit: 1000 } });
  });

  it('reject waiting reads whose arguments exceed one gRPC message', async () => {
    const { run } = await setUp();
    expect(await run('reduceConcurrently', 'empty', 6, 900_000)).toContain('LIMIT_EXCEEDED');
  });

  it('reject waiting reads whose results exceed History', { timeout: 120_000 }, async () => {
    const { start, store } = await setUp();
    const handle = await start('reduceConcurrently', ['large', 60, 0]);
    await waitUntil(async () => expect((await handle.describe()).raw.pendingActivities).toHaveLength(60));
    await store.stream('large').append([{ n: 1 }]);
    await store.stream('large').close();
    expect(new Set(await handle.result())).toEqual(new Set(['Done', 'LIMIT_EXCEEDED']));
  });

  it('fail a call with LIMIT_EXCEEDED before History is full', { timeout: 120_000 }, async () => {
    const { run, store } = await setUp();
    await store.stream('large').append(['x'.repeat(900_000)]);
    await store.stream('large').close();
    await expect(run('takeUntilRejected', 'large')).rejects.toMatchObject({
      cause: { type: 'LIMIT_EXCEEDED', message: expect.stringContaining('continueAsNew') },
    });
  });
});
