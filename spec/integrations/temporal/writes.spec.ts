import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { memoryStore, TideError } from 'rx-tide';
import { diskStore } from 'rx-tide/node';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { createTempDirectory } from '../../support/directories.ts';
import { trackReads } from '../../support/track-reads.ts';
import { createEncryptingCodec, waitUntil, fetchHistory, useTemporal } from '../../support/temporal.ts';
import { bodies, readBodies, createFilledStream, LONG_WAIT, SECRET, range } from './fixtures/data.ts';

const temporal = useTemporal();

async function setUp(plugin = {}, options = {}) {
  const store = memoryStore();
  const queue = temporal.createTaskQueue();
  const worker = await queue.startWorker({ store, ...plugin }, options);
  return { ...queue, store, stop: worker.stop, out: store.stream('out') };
}

const doubling = (from: string, options?) => [
  from,
  ['reduce', { fn: 'doubleInto', args: [{ appender: 'out', options }] }, 0, LONG_WAIT],
];

/** Makes the next commands of a type fail as an outage does: before they reach the store, or after. */
function failNext(store, type: string, times: number, when: 'before' | 'after') {
  const run = store.driver.run.bind(store.driver);
  const state = { left: times };
  vi.spyOn(store.driver, 'run').mockImplementation(async (name, command) => {
    if (command.type !== type || state.left === 0) return run(name, command);
    state.left--;
    if (when === 'after') await run(name, command);
    throw new TideError('STORE_UNAVAILABLE', 'The store did not respond.');
  });
  return state;
}

describe('append and close', () => {
  it('appends, returns the offsets and closes, with no body in History', async () => {
    const { start, out } = await setUp();
    const list = [
      ['out', ['append', bodies(2)]],
      ['out', ['append', bodies(3, 2), { kind: 'note' }]],
      ['out', ['close']],
    ];
    const handle = await start('calls', list);
    expect(await handle.result()).toEqual([
      { firstOffset: 0, lastOffset: 1 },
      { firstOffset: 2, lastOffset: 2 },
      null,
    ]);
    const { records, stop } = await out.take(LONG_WAIT);
    expect(records).toMatchObject(bodies(3).map((body, n) => ({ body, kind: n < 2 ? 'data' : 'note' })));
    expect(stop).toBe('Done');
    const { events, encodeEvent } = await fetchHistory(handle);
    expect(events.filter((event) => encodeEvent(event).includes(SECRET))).toEqual([events[0]]);
  });

  it('preserves the order of writes that are not awaited one by one', async () => {
    const { run, out } = await setUp();
    await run('runConcurrently', ...range(8).map((n) => ['out', ['append', [n]]]), ['out', ['close']]);
    expect(await readBodies(out)).toEqual(range(8));
    expect((await out.describe()).closed).toBe(true);
  });

  it.each([
    ['an append', () => ['out', ['append', [0, 2, 4]]]],
    ['an appender', doubling],
  ])(
    'publishes nothing of %s from a failed task, and publishes it once when the task succeeds',
    async (_, write) => {
      let staged = 0;
      const store = memoryStore({
        interceptors: [{ onAppend: ({ stream }) => stream === 'out' && staged++ }],
      });
      const { name } = await createFilledStream(store, 3);
      const queue = temporal.createTaskQueue();
      const broken = await queue.startWorker({ store }, { buildId: 'broken' });
      const handle = await queue.start(
        'failsItsTask',
        [write(name), ['quiet', ['take', { timeout: 50_000, idle: 200 }]]],
        { workflowTaskTimeout: '2s' },
      );
      await waitUntil(async () => {
        expect((await fetchHistory(handle)).taskFailures).toMatchObject([{ message: 'a bug' }]);
        expect(staged).toBeGreaterThan(1);
      });
      await broken.stop();
      expect(await readBodies(store.stream('out'))).toEqual([]);
      await queue.startWorker({ store }, { buildId: 'fixed' });
      await handle.result();
      expect(await readBodies(store.stream('out'))).toEqual([0, 2, 4]);
    },
  );

  it('writes once when the store is unavailable or its response is lost', async () => {
    const { run, store, out } = await setUp();
    for (const [index, [type, when]] of [
      ['stage', 'before'],
      ['stage', 'after'],
      ['publish', 'after'],
    ].entries()) {
      const outage = failNext(store, type, 2, when);
      expect(await run('calls', ['out', ['append', [index]]])).toEqual([
        { firstOffset: index, lastOffset: index },
      ]);
      expect(outage.left).toBe(0);
      vi.restoreAllMocks();
    }
    expect(await readBodies(out)).toEqual([0, 1, 2]);
  });

  it('rejects with a failure that the workflow can catch', async () => {
    const { run, out } = await setUp();
    const results = await run(
      'calls',
      ['out', ['append', 'text']],
      ['out', ['append', [{ n: 'NaN' }]]],
      ['a/../b', ['append', [1]]],
      ['out', ['append', []]],
      ['out', ['close']],
      ['out', ['append', [1]]],
    );
    const codes = [
      'INVALID_OPTION',
      'NOT_SERIALIZABLE',
      'INVALID_NAME',
      undefined,
      undefined,
      'STREAM_CLOSED',
    ];
    expect(results.map((result) => result?.failed)).toEqual(codes);
    expect(await readBodies(out)).toEqual([]);
  });
});

describe('owned streams', () => {
  it('have a quota of 10,000 records and 2 MiB by default', async () => {
    const { run, store, out } = await setUp();
    const [owned, small] = [
      ['out', { owned: true }],
      ['small', { owned: { maxRecords: 2 } }],
    ];
    const results = await run(
      'calls',
      [owned, ['append', range(10_000)]],
      [owned, ['append', [1]]],
      [small, ['append', [1, 2, 3]]],
      [small, ['append', [1, 2]]],
    );
    expect(results).toMatchObject([
      { lastOffset: 9999 },
      { failed: 'STREAM_FULL' },
      { failed: 'STREAM_FULL' },
      { lastOffset: 1 },
    ]);
    expect((await out.describe()).settings).toEqual({ maxRecords: 10_000, maxBytes: 2_097_152 });
    expect(await readBodies(store.stream('small'))).toEqual([1, 2]);
  });

  it('get their quota even when an activity wrote first', async () => {
    const { run, out } = await setUp();
    await out.append([1]);
    expect(
      await run('calls', [
        ['out', { owned: true }],
        ['take', { timeout: 50_000, idle: 0 }],
      ]),
    ).toMatchObject([{ count: 1 }]);
    expect((await out.describe()).settings.maxRecords).toBe(10_000);
  });

  it('reject all records of an appender that exceeds the quota', async () => {
    const { run, store, out } = await setUp();
    const { name } = await createFilledStream(store, 5);
    expect(await run('calls', doubling(name, { owned: { maxRecords: 4 } }))).toMatchObject([
      { failed: 'STREAM_FULL' },
    ]);
    expect(await readBodies(out)).toEqual([]);
  });
});

describe('appenders in functions', () => {
  it('have their records in the store before the call returns, over several batches', async () => {
    const store = memoryStore({ limits: { maxBatchBytes: 1000 } });
    const source = store.stream('in');
    for (let from = 0; from < 1000; from += 10) await source.append(bodies(from + 10, from));
    await source.close();
    const { run } = await setUp({ store });
    const [folded, read] = await run('calls', doubling('in'), [
      'out',
      ['take', { timeout: 50_000, idle: 0 }],
    ]);
    expect(folded).toEqual({ value: 1000, count: 1000, lastOffset: 999, stop: 'Done', done: true });
    expect(read.records.map(({ body }) => body)).toEqual(range(1000).map((n) => n * 2));
  });

  it('write nothing twice when an attempt fails', async () => {
    const { run, store, out } = await setUp();
    const { name } = await createFilledStream(store, 3);
    const outage = failNext(store, 'stage', 2, 'after');
    await run('calls', doubling(name));
    expect(outage.left).toBe(0);
    expect(await readBodies(out)).toEqual([0, 2, 4]);
  });

  it('can write to any namespace of the plugin store, but not to another store', async () => {
    const [store, other] = [memoryStore().namespace('app'), memoryStore().namespace('app')];
    const targets = { inner: store.namespace('inner').stream('out'), other: other.stream('out') };
    const copy = (to, failAt) => (record) => {
      targets[to].appender().append(record.offset);
      if (record.offset === failAt) throw new Error('boom');
      return false;
    };
    const { run } = await setUp({ store, functions: { copy } });
    const { name } = await createFilledStream(store, 3);
    const copying = (...args) => [name, ['filter', { fn: 'copy', args }, LONG_WAIT]];
    expect(await run('calls', copying('inner', 1), copying('inner'), copying('other'))).toMatchObject([
      { failed: 'FUNCTION_THREW' },
      { stop: 'Done' },
      { failed: 'INVALID_OPTION', message: expect.stringContaining('another store') },
    ]);
    expect(await readBodies(targets.inner)).toEqual([0, 1, 2]);
    expect(await readBodies(targets.other)).toEqual([]);
  });

  it('duplicate nothing when their worker is killed mid-fold', async () => {
    const directory = createTempDirectory();
    const limits = { maxBatchBytes: 1000 };
    const store = diskStore(join(directory, 'store'), { limits });
    onTestFinished(() => store.close());
    const source = store.stream('in');
    const append = (from, to) =>
      Promise.all(range(to / 10, from / 10).map((tens) => source.append(bodies(tens * 10 + 10, tens * 10))));
    await append(0, 1000);

    const queue = temporal.createTaskQueue();
    const { child, kill } = queue.spawnWorker(directory, limits);
    const handle = await queue.start('calls', [doubling('in')], { workflowTaskTimeout: '2s' });
    await once(child, 'message');
    await kill();
    expect(await readBodies(store.stream('out'))).toEqual([]);

    await append(1000, 1500);
    await source.close();
    await queue.startWorker({ store });
    expect(await handle.result()).toMatchObject([{ value: 1500, stop: 'Done' }]);
    expect(await readBodies(store.stream('out'))).toEqual(range(1500).map((n) => n * 2));
  });
});

describe('live appenders', () => {
  const doubleLive = (name: string) => [
    name,
    ['reduce', { fn: 'doubleInto', args: [{ appender: 'out', live: true }] }, 0, LONG_WAIT],
  ];

  it('make records visible while the fold runs, and retry as a new producer attempt', async () => {
    const { start, startWorker, stop, store, out } = await setUp();
    const source = await createFilledStream(store, 2, { close: false });
    const handle = await start('calls', [doubleLive(source.name)]);
    await waitUntil(async () => expect(await readBodies(out)).toEqual([0, 2]));
    await stop();
    await source.append(bodies(3, 2));
    await source.close();
    await startWorker({ store });
    expect(await handle.result()).toMatchObject([{ value: 3, stop: 'Done' }]);
    const { producers } = await out.describe();
    expect(producers).toMatchObject([{ attempt: 2, finished: true }]);
    const { records } = await out.take({ ...LONG_WAIT, untilFinished: producers[0].id });
    expect(records.map(({ attempt, body }) => [attempt, body])).toEqual([
      [1, 0],
      [1, 2],
      [2, 0],
      [2, 2],
      [2, 4],
    ]);
    await temporal.replay(handle, { store });
  });

  it('stop reading when their fold is canceled', async () => {
    const { start, store, out } = await setUp();
    const source = await createFilledStream(store, 1, { close: false });
    const getReadCount = trackReads(store, source.name);
    const handle = await start('cancellable', [doubleLive(source.name)]);
    await waitUntil(async () => expect(await readBodies(out)).toEqual([0]));
    expect(getReadCount()).toBe(1);
    await handle.signal('ping');
    expect(await handle.result()).toBe('cancelled');
    await waitUntil(() => expect(getReadCount()).toBe(0));
  });
});

describe('a worker with a payload codec', () => {
  const options = { hasDefaults: true, dataConverter: { payloadCodecs: [createEncryptingCodec()] } };

  it('fails at start-up if the store has no codec, unless that is allowed', async () => {
    await expect(setUp({}, options)).rejects.toMatchObject({
      code: 'INVALID_OPTION',
      details: { option: 'allowUnencodedStore' },
    });
    await setUp({ allowUnencodedStore: true }, options);
  });

  it("stores what a workflow appends through the store's codec", async () => {
    const directory = createTempDirectory();
    const reverse = (bytes) => bytes.toReversed();
    const store = diskStore(directory, { codec: { encode: reverse, decode: reverse } });
    onTestFinished(() => store.close());
    const { start } = await setUp({ store }, options);
    const client = temporal.createClient(options.dataConverter);
    await (await start('calls', [['out', ['append', bodies(2)]]], { client })).result();
    expect(await readBodies(store.stream('out'))).toEqual(bodies(2));
    const files = readdirSync(directory).map((name) => readFileSync(join(directory, name)));
    expect(Buffer.concat(files).includes(SECRET)).toBe(false);
  });
});

it('appends equal bodies again for each call and each run', async () => {
  const { run, out } = await setUp();
  const name = randomUUID();
  await run('calls', ['out', ['append', [name]]], ['out', ['append', [name]]]);
  await run('calls', ['out', ['append', [name]]]);
  expect(await readBodies(out)).toEqual([name, name, name]);
});
