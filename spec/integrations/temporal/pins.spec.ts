import { randomUUID } from 'node:crypto';
import { memoryStore } from 'rx-tide';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { Reconciler } from '../../../src/integrations/temporal/worker/reconciler.ts';
import { createEncryptingCodec, waitUntil, reset, useTemporal } from '../../support/temporal.ts';
import { createFilledStream, LONG_WAIT, range } from './fixtures/data.ts';

const temporal = useTemporal();
const GRACE = 3_600_000;

afterEach(() => vi.restoreAllMocks());

async function setUp(plugin = {}, options = {}) {
  const store = memoryStore();
  const queue = temporal.createTaskQueue();
  await queue.startWorker(
    { store, replayFrom: 'store', reconcileEvery: Infinity, allowUnencodedStore: true, ...plugin },
    { hasDefaults: true, ...options },
  );
  const stream = await createFilledStream(store, 100, { close: false });
  const client = temporal.createClient(options.dataConverter);
  const errors = [];
  let ahead = 0;
  const reconciler = new Reconciler(
    store,
    client,
    GRACE,
    (error) => errors.push(error),
    () => Date.now() + ahead,
  );
  const pins = async () => (await stream.describe()).pins.map(({ offset }) => offset).sort((a, b) => a - b);

  /** Returns the pins that remain after a sweep `delay` milliseconds from now. */
  async function sweepAfter(delay: number) {
    ahead = delay;
    await reconciler.sweep(new AbortController().signal);
    return pins();
  }

  const take = (after: number) => [stream.name, ['take', { ...LONG_WAIT, after, maxRecords: 10 }]];
  const page = { page: stream.name, options: { after: 4, maxRecords: 10 } };

  async function drive(commands, startOptions = {}) {
    const handle = await queue.start('runCommands', commands, { client, ...startOptions });
    await waitForResults(handle, commands.length);
    return handle;
  }
  return { ...queue, store, stream, client, errors, pins, sweepAfter, take, page, drive };
}

function waitForResults(handle, count: number) {
  return waitUntil(async () => expect(await handle.query('results')).toHaveLength(count));
}

async function continueAsNew(handle) {
  await handle.signal('do', 'continue');
  await waitForResults(handle, 0);
}

it('pins the lowest offset that a run has read, so that it cannot be truncated or deleted', async () => {
  const { stream, drive, take, sweepAfter } = await setUp();
  await drive([take(29), take(9), take(49)]);
  expect(await sweepAfter(10 * GRACE)).toEqual([10]);
  await stream.truncate(10);
  await expect(stream.truncate(11)).rejects.toMatchObject({ code: 'STREAM_PINNED' });
  await expect(stream.delete()).rejects.toMatchObject({ code: 'STREAM_PINNED' });
});

it('pins from the floor before a read that has not returned', async () => {
  const { stream, start, pins } = await setUp();
  await stream.truncate(20);
  const handle = await start('calls', [[stream.name, ['take', LONG_WAIT]]]);
  await waitUntil(async () => expect(await pins()).toEqual([20]));
  await stream.close();
  expect(await handle.result()).toMatchObject([{ count: 80 }]);
});

it('pins nothing for records that are stored in History', async () => {
  const { drive, take, stream, pins, store } = await setUp({ replayFrom: 'history' });
  await drive([take(9)]);
  const other = temporal.createTaskQueue();
  await other.startWorker({ store, replayFrom: 'store' });
  await other.run('calls', [stream.name, ['reduce', { fn: 'sum' }, 0, { ...LONG_WAIT, idle: 0 }]]);
  expect(await pins()).toEqual([]);
});

describe('release', () => {
  it.each([
    ['COMPLETED', (handle) => handle.signal('do', 'return')],
    ['FAILED', (handle) => handle.signal('do', 'fail')],
    ['CANCELLED', (handle) => handle.cancel()],
    ['TERMINATED', (handle) => handle.terminate()],
    ['TIMED_OUT', async () => {}],
  ])('happens one grace period after the workflow is %s', async (status, end) => {
    const { start, take, pins, sweepAfter, errors } = await setUp();
    const handle = await start(
      'runCommands',
      [take(9)],
      status === 'TIMED_OUT' ? { workflowRunTimeout: '3s' } : {},
    );
    await waitUntil(async () => expect(await pins()).toEqual([10]));
    await end(handle);
    await waitUntil(async () => expect((await handle.describe()).status.name).toBe(status));
    expect(await sweepAfter(GRACE / 2)).toEqual([10]);
    expect(await sweepAfter(GRACE + 1000)).toEqual([]);
    expect(errors).toEqual([]);
  });

  it('is done by the worker in the background', async () => {
    const { drive, take, pins } = await setUp({ pinGrace: 100, reconcileEvery: 100 });
    const handle = await drive([take(9)]);
    expect(await pins()).toEqual([10]);
    await handle.terminate();
    await waitUntil(async () => expect(await pins()).toEqual([]));
  });

  it('applies to an earlier workflow of the same id, and not to the running one', async () => {
    const { drive, take, sweepAfter } = await setUp();
    const workflowId = `odd/id ${'é'.repeat(400)}${randomUUID()}`;
    await (await drive([take(9)], { workflowId })).terminate();
    await drive([take(19)], { workflowId });
    expect(await sweepAfter(0)).toEqual([10, 20]);
    expect(await sweepAfter(GRACE + 1000)).toEqual([20]);
  });

  it('happens one grace period after the server has deleted the workflow', async () => {
    const { drive, take, sweepAfter, client } = await setUp();
    await drive([take(9)]);
    const unknown = client.workflow.getHandle('forgotten');
    vi.spyOn(client.workflow, 'getHandle').mockReturnValue(unknown);
    expect(await sweepAfter(10 * GRACE)).toEqual([10]);
    expect(await sweepAfter(11 * GRACE + 1000)).toEqual([]);
  });

  it('is skipped when the server is unreachable, and for the pins of other consumers', async () => {
    const { drive, take, sweepAfter, client, stream, errors, store } = await setUp();
    await (await drive([take(9)])).terminate();
    await stream.pin('a-consumer', 50);
    const note = JSON.stringify({ workflowId: 'elsewhere', firstRunId: 'a', startedAt: 0 });
    await store.driver.run(stream.name, {
      type: 'pin',
      consumer: `temporal/1/${randomUUID()}/a`,
      offset: 60,
      note,
    });
    vi.spyOn(client.workflowService, 'describeWorkflowExecution').mockRejectedValueOnce(
      new Error('unreachable'),
    );
    expect(await sweepAfter(10 * GRACE)).toEqual([10, 50, 60]);
    expect(errors).toHaveLength(1);
    expect(await sweepAfter(20 * GRACE)).toEqual([50, 60]);
    expect(await sweepAfter(30 * GRACE)).toEqual([50, 60]);
  });
});

describe('continue-as-new', () => {
  it.each([
    ['a subscription', 'page', {}],
    ['a take', 'take', {}],
    [
      'an encrypted header',
      'page',
      { codecHeaders: true, dataConverter: { payloadCodecs: [createEncryptingCodec()] } },
    ],
  ])("moves the pin to the successor's cursor after the grace period, for %s", async (_, how, options) => {
    const { drive, page, take, sweepAfter } = await setUp({}, options);
    const handle = await drive(how === 'page' ? [page, page] : [take(4), take(14)]);
    await continueAsNew(handle);
    expect(await sweepAfter(GRACE / 2)).toEqual([5]);
    expect(await sweepAfter(GRACE + 1000)).toEqual([25]);
    expect(await sweepAfter(10 * GRACE)).toEqual([25]);
    await handle.terminate();
    expect(await sweepAfter(GRACE + 1000)).toEqual([]);
  });

  it('releases a stream that was read to its end', async () => {
    const { drive, stream, sweepAfter } = await setUp();
    await stream.close();
    await continueAsNew(await drive([{ page: stream.name }]));
    expect(await sweepAfter(GRACE / 2)).toEqual([0]);
    expect(await sweepAfter(GRACE + 1000)).toEqual([]);
  });

  it('releases a stream whose cursor is not carried', async () => {
    const { drive, stream, sweepAfter } = await setUp();
    await continueAsNew(await drive([{ page: stream.name, options: { carry: false, maxRecords: 10 } }]));
    expect(await sweepAfter(GRACE / 2)).toEqual([0]);
    expect(await sweepAfter(GRACE + 1000)).toEqual([]);
  });

  it('merges the pins of many runs at their lowest offset', async () => {
    const { drive, take, store, stream, sweepAfter } = await setUp();
    await drive([take(89)]);
    const [{ consumer, note }] = (await stream.describe()).pins;
    const owner = JSON.parse(note);
    for (const run of range(50)) {
      const earlier = JSON.stringify({ ...owner, startedAt: owner.startedAt - 1000 + run });
      await store.driver.run(stream.name, {
        type: 'pin',
        consumer: `${consumer}-${run}`,
        offset: run,
        note: earlier,
      });
    }
    expect(await sweepAfter(0)).toEqual([...range(21), 90]);
    expect(await sweepAfter(GRACE + 1000)).toEqual([90]);
  });
});

describe('reset', () => {
  it('retains the pin although the base run is terminated', async () => {
    const { drive, take, sweepAfter, client } = await setUp();
    const handle = await drive([take(9)]);
    await handle.signal('do', take(49));
    await waitForResults(handle, 2);
    const again = await reset(client, handle);
    await waitForResults(again, 2);
    expect(await sweepAfter(10 * GRACE)).toEqual([10]);
    await again.terminate();
    expect(await sweepAfter(GRACE + 1000)).toEqual([]);
  });

  it('retains the pin of a run that is reset after a continue-as-new', async () => {
    const { drive, take, sweepAfter, client } = await setUp();
    const handle = await drive([take(9)]);
    await continueAsNew(handle);
    await handle.signal('do', take(49));
    await waitForResults(handle, 1);
    expect(await sweepAfter(0)).toEqual([10, 50]);
    const again = await reset(
      client,
      client.workflow.getHandle(handle.workflowId, handle.firstExecutionRunId),
      (tasks) => tasks[0],
    );
    await waitForResults(again, 1);
    expect(await sweepAfter(10 * GRACE)).toEqual([10, 50]);
    expect(await sweepAfter(12 * GRACE)).toEqual([10]);
  });
});
