import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { activityInfo } from '@temporalio/activity';
import { followGenerations, memoryStore } from 'rx-tide';
import { getOwnedStream } from 'rx-tide/temporal';
import { firstValueFrom } from 'rxjs';
import { describe, expect, it, onTestFinished } from 'vitest';
import {
  createEncryptingCodec,
  fetchHistory,
  measureDuration,
  reset,
  useTemporal,
  waitUntil,
} from '../../support/temporal.ts';
import { LONG_WAIT, readBodies } from './fixtures/data.ts';

const temporal = useTemporal();

async function produce(name: string, id: string) {
  const { attempt, workflowExecution } = activityInfo();
  await (await getOwnedStream(name)).producer({ id, attempt }).append([`${id} ${workflowExecution.runId}`]);
}

async function setUp(options = {}) {
  const store = memoryStore();
  const queue = temporal.createTaskQueue();
  const plugin = { store, replayFrom: 'store', allowUnencodedStore: true };
  const { stop } = await queue.startWorker(plugin, {
    hasDefaults: true,
    activities: { produce },
    ...options,
  });

  /** Starts a workflow that owns the stream, and waits for its first record. */
  async function startOwner(name: string, startOptions = {}) {
    const handle = await queue.start(
      'runCommands',
      [
        [
          [name, { owned: true }],
          ['append', [1]],
        ],
      ],
      startOptions,
    );
    await store.stream(name).take({ ...LONG_WAIT, maxRecords: 1 });
    return handle;
  }

  /** Reads the stream to its end, and returns the stop or the reason of the abort. */
  const readEnding = (name: string) =>
    store
      .stream(name)
      .take(LONG_WAIT)
      .then(
        ({ stop }) => stop,
        ({ code, details }) => `${code}: ${details.reason}`,
      );

  return { ...queue, store, stop, startOwner, readEnding };
}

const toAbort = (ending: string) => `STREAM_ABORTED: The workflow that owns the stream ${ending}.`;

describe('the end of the owner', () => {
  it('closes its stream within seconds, with the reason unless it completed', async () => {
    const { startOwner, readEnding, store } = await setUp();
    const endings = {
      completed: (handle) => handle.signal('do', 'return'),
      failed: (handle) => handle.signal('do', 'fail'),
      'was canceled': (handle) => handle.cancel(),
      'was terminated': (handle) => handle.terminate(),
      'timed out': (handle) => handle.result().catch(() => {}),
    };
    await Promise.all(
      Object.entries(endings).map(async ([ending, endWorkflow]) => {
        await endWorkflow(
          await startOwner(ending, ending === 'timed out' ? { workflowRunTimeout: '4s' } : {}),
        );
        expect(await measureDuration(() => readEnding(ending))).toBeLessThan(5000);
        expect(await readEnding(ending)).toBe(ending === 'completed' ? 'Done' : toAbort(ending));
      }),
    );
    await waitUntil(async () =>
      expect((await store.namespace('rx-tide-temporal-1').list()).streams).toEqual([]),
    );
  });

  it('closes a stream on which it made no call', async () => {
    const { start, readEnding, store } = await setUp();
    const failed = await start('ownWithoutCall', ['failed', true]);
    const terminated = await start('ownWithoutCall', ['terminated', false]);
    await waitUntil(async () =>
      expect((await fetchHistory(terminated)).getEvents('workflowTaskCompleted')).toHaveLength(1),
    );
    await terminated.terminate();
    expect(await readEnding('failed')).toBe(toAbort('failed'));
    expect(await readEnding('terminated')).toBe(toAbort('was terminated'));
    expect((await fetchHistory(failed)).events).toHaveLength(5);
    await temporal.replay(failed, { store });
  });

  it('closes a recreated stream only if it wrote that stream, and does not recreate a deleted one', async () => {
    const { startOwner, readEnding, store } = await setUp();
    const names = ['deleted', 'recreated', 'rewritten', 'reclaimed'];
    const handles = await Promise.all(names.map((name) => startOwner(name)));
    for (const name of names) await store.stream(name).delete();
    await store.stream('recreated').append([2]);
    await handles[2].signal('do', [
      ['rewritten', { owned: true }],
      ['append', [2]],
    ]);
    await store.stream('rewritten').take({ ...LONG_WAIT, maxRecords: 1 });
    const nextOwner = await startOwner('reclaimed');
    for (const handle of handles) await handle.terminate();
    await waitUntil(async () =>
      expect((await store.namespace('rx-tide-temporal-1').list()).streams).toHaveLength(1),
    );
    expect((await store.list()).streams).toMatchObject([
      { name: 'reclaimed', closed: false },
      { name: 'recreated', closed: false },
      { name: 'rewritten', closed: true },
    ]);
    await nextOwner.signal('do', 'fail');
    expect(await readEnding('reclaimed')).toBe(toAbort('failed'));
  });

  it('closes a stream that only its activity claimed', async () => {
    const { start, startWorker, stop, readEnding, store } = await setUp();
    await stop();
    const echo = async () => (await getOwnedStream('out')).name;
    await startWorker({ store }, { hasDefaults: true, activities: { echo } });
    await (await start('unrelated')).result();
    expect(await readEnding('out')).toBe('Done');
  });

  it('is not a continue-as-new, a retry or the end of a later workflow that also claims the stream', async () => {
    const { start, run, startOwner, readEnding, store } = await setUp();
    const continued = await startOwner('continued');
    await continued.signal('do', 'continue');
    await run('calls', [
      ['continued', { owned: true }],
      ['append', [2]],
    ]);
    await start('failFirstAttempt', ['retried'], { retry: { initialInterval: '4s' } });
    expect(await readEnding('retried')).toBe('Done');
    expect(await readBodies(store.stream('retried'))).toEqual([1, 2]);
    expect((await store.stream('continued').describe()).closed).toBe(false);
    await continued.signal('do', 'fail');
    expect(await readEnding('continued')).toBe(toAbort('failed'));
  });

  it('is detected by a worker that starts later, even if the workflow ID has been reused', async () => {
    const { start, startOwner, startWorker, readEnding, stop, store } = await setUp();
    const workflowId = `a "quoted" \\ id ${randomUUID()}`;
    const handle = await startOwner('out', { workflowId });
    await handle.signal('do', 'continue');
    await waitUntil(async () => expect((await handle.describe()).runId).not.toBe(handle.firstExecutionRunId));
    await stop();
    await handle.terminate();
    await start('runCommands', [], { workflowId });
    await sleep(1000);
    await startWorker({ store }, { hasDefaults: true });
    expect(await readEnding('out')).toBe(toAbort('was terminated'));
  });
});

describe('a reset', () => {
  /** The workflow task that follows the timer, between the second and the third record. */
  const pickTaskAfterTimer = (tasks) => tasks.at(-4);
  const getRunId = async (handle) => (await handle.describe()).runId;

  it('of a finished writer forks a new generation at the reset point, and the base run still replays', async () => {
    const options = { dataConverter: { payloadCodecs: [createEncryptingCodec()] } };
    const { start, store, readEnding } = await setUp(options);
    const client = temporal.createClient(options.dataConverter);
    const generations = [];
    const subscription = followGenerations(store, 'out').subscribe((generation) =>
      generations.push(generation),
    );
    onTestFinished(() => subscription.unsubscribe());
    const { workflowId, firstExecutionRunId: baseId } = await start('writeInTurns', ['out'], { client });
    const base = client.workflow.getHandle(workflowId, baseId);
    await base.result();
    const baseBodies = ['first', 'second', 'third', 'fourth'].map((word) => `${word} ${baseId}`);

    const second = await reset(client, base, pickTaskAfterTimer);
    expect(await second.result()).toBe(2);
    const secondId = await getRunId(second);
    const third = await reset(client, base, (tasks) => tasks[0]);
    await third.result();
    const thirdId = await getRunId(third);

    expect(generations.map(({ generation }) => generation)).toEqual([1, 2, 3]);
    expect(await Promise.all(generations.map(({ stream }) => readBodies(stream)))).toEqual([
      baseBodies,
      [...baseBodies.slice(0, 2), `third ${secondId}`, `fourth ${secondId}`],
      baseBodies.map((body) => body.replace(baseId, thirdId)),
    ]);
    for (const { stream } of generations) expect(await readEnding(stream.name)).toBe('Done');
    expect((await firstValueFrom(followGenerations(store, 'out'))).generation).toBe(3);
    for (const handle of [base, second, third]) await temporal.replay(handle, { store }, options);
  });

  it('of a running writer tells the readers of the old generation where it continues', async () => {
    const { start, store, readEnding } = await setUp();
    const base = await start('writeInTurns', ['out', true]);
    await store.stream('out').take({ ...LONG_WAIT, maxRecords: 4 });
    const second = await reset(temporal.env.client, base, (tasks) => tasks[1]);
    expect(await readEnding('out')).toMatch(/STREAM_ABORTED.*was reset.*"out\/generation-2"/);
    const { records } = await store.stream('out/generation-2').take({ ...LONG_WAIT, maxRecords: 4 });
    const secondId = await getRunId(second);
    expect(records.map(({ body }) => body.endsWith(secondId))).toEqual([false, true, true, true]);
    await second.terminate();
    expect(await readEnding('out/generation-2')).toBe(toAbort('was terminated'));
  });

  it("moves a subscription's cursor to the new generation", async () => {
    const { start, store } = await setUp();
    const owned = ['out', { owned: true }];
    const page = { page: owned, options: { maxRecords: 1 } };
    const base = await start('runCommands', [
      [owned, ['append', ['a']]],
      page,
      [owned, ['append', ['b']]],
      page,
      'return',
    ]);
    await base.result();
    const second = await reset(temporal.env.client, base);
    expect((await second.result()).at(-1).values).toMatchObject([{ offset: 1, body: 'b' }]);
    expect(await readBodies(store.stream('out/generation-2'))).toEqual(['a', 'b']);
  });
});
