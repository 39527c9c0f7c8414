import { randomUUID } from 'node:crypto';
import { defineComponent, memoryStore, TideError } from 'rx-tide';
import { StreamsPlugin } from 'rx-tide/temporal';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import {
  bundleWorkflows,
  waitUntil,
  fetchHistory,
  useTemporal,
  waitForActivity,
} from '../../support/temporal.ts';
import { trackReads } from '../../support/track-reads.ts';
import { bodies, createFilledStream, getNumbers, LONG_WAIT, SECRET, range } from './fixtures/data.ts';

const temporal = useTemporal();
const BODY_BYTES = `{"n":0,"text":"${SECRET}"}`.length;

function useWorker(replayFrom) {
  const store = memoryStore();
  let worker;
  const shared = {
    store,
    queue: undefined,
    /** The result of one call, and the markers that it left. */
    call: async (...call) => {
      const handle = await shared.queue.start('calls', [call]);
      const [result] = await handle.result();
      return [result, (await fetchHistory(handle)).markers];
    },
  };
  beforeAll(async () => {
    shared.queue = temporal.createTaskQueue();
    worker = await shared.queue.startWorker({ store, replayFrom }, { isShared: true });
  });
  afterAll(() => worker.stop());
  return shared;
}

describe.each(['history', 'store'])('with replayFrom %s', (replayFrom) => {
  const on = useWorker(replayFrom);
  const { store, call } = on;
  const mean = { aggregate: { sum: { op: 'sum', field: 'n' } } };
  const even = [['pipeline'], ['filter', { fn: 'isEven' }]];
  const total = (numbers) => numbers.reduce((sum, n) => sum + n, 0);

  // For each call: its chain, whether it filters even records, its actual value, and its expected value.
  const CALLS = {
    take: [(options) => [['take', options]], false, getNumbers, (kept) => kept],
    filter: [(options) => [['filter', { fn: 'isEven' }, options]], true, getNumbers, (kept) => kept],
    reduce: [(options) => [['reduce', { fn: 'sum' }, 0, options]], false, ({ value }) => value, total],
    process: [(options) => [['process', mean, options]], false, ({ rows }) => rows[0].sum, total],
    records: [(options) => [...even, ['records', options]], true, getNumbers, (kept) => kept],
    collect: [
      (options) => [...even, ['collect', options]],
      true,
      ({ value }) => getNumbers({ records: value }),
      (kept) => kept,
    ],
    count: [(options) => [...even, ['count', options]], true, ({ value }) => value, (kept) => kept.length],
    'reduce of a pipeline': [
      (options) => [...even, ['reduce', { fn: 'sum' }, 0, options]],
      true,
      ({ value }) => value,
      total,
    ],
  };

  // On records 0 to 9: the bounds, and the lastOffset when all are kept and when the even ones are.
  const STOPS = {
    Match: [{ until: 'n == 4' }, 4, 4],
    Done: [{}, 9, 9],
    MaxRecords: [{ maxRecords: 3 }, 2, 4],
    MaxBytes: [{ maxBytes: 3 * BODY_BYTES + 1 }, 2, 5],
    Idle: [{ idle: 20 }, 9, 9],
    Timeout: [{ timeout: 50, idle: 'Infinity' }, 9, 9],
  };

  it.each(Object.keys(CALLS))(
    'returns each stop of %s with its lastOffset, in one marker each',
    async (name) => {
      const [chain, evenOnly, getActual, expected] = CALLS[name];
      const [open, closed] = [
        await createFilledStream(store, 10, { close: false }),
        await createFilledStream(store, 10),
      ];
      const stops = Object.entries(STOPS);
      const handle = await on.queue.start(
        'calls',
        stops.map(([stop, [bounds]]) => [
          (stop === 'Done' ? closed : open).name,
          ...chain({ ...LONG_WAIT, ...bounds }),
        ]),
      );
      const results = await handle.result();
      for (const [index, [stop, [, ofAll, ofEven]]] of stops.entries()) {
        const lastOffset = (evenOnly ? ofEven : ofAll) as number;
        expect(results[index]).toMatchObject({ stop, lastOffset });
        expect(getActual(results[index])).toEqual(
          expected(range(lastOffset + 1).filter((n) => !evenOnly || n % 2 === 0)),
        );
      }
      expect((await fetchHistory(handle)).markers).toHaveLength(stops.length);
    },
  );

  it('returns the same result as the call outside a workflow', async () => {
    const stream = await createFilledStream(store, 5);
    const options = { ...LONG_WAIT, after: 1 };
    expect((await call(stream.name, ['take', options]))[0]).toEqual({
      ...(await stream.take(options)),
      cursor: undefined,
    });
  });

  it('returns `after` as lastOffset when no record arrived', async () => {
    const { name } = await createFilledStream(store, 5, { close: false });
    const [result] = await call(name, ['take', { timeout: 50_000, idle: 0, after: 4 }]);
    expect(result).toEqual({ records: [], count: 0, lastOffset: 4, stop: 'Idle', done: false });
  });

  it('runs a pipeline of four steps in one marker', async () => {
    const { name } = await createFilledStream(store, 100);
    const steps = [
      ['filter', 'n > 2'],
      ['map', { fn: 'numberOf' }],
      ['until', { fn: 'above', args: [50] }],
      ['limit', 3],
    ];
    const [result, markers] = await call(name, ['pipeline'], ...steps, ['collect', LONG_WAIT]);
    expect(result).toEqual({ value: [3, 4, 5], count: 3, lastOffset: 5, stop: 'MaxRecords', done: false });
    expect(markers).toHaveLength(1);
    expect(markers[0].includes(SECRET)).toBe(false);
  });

  it('stops take at 1,000 records and after an idle second, and applies no record limit to reduce', async () => {
    const { name } = await createFilledStream(store, 1500, { close: false });
    const [taken] = await call(name, ['take', { timeout: 50_000 }]);
    expect(taken).toMatchObject({ count: 1000, stop: 'MaxRecords' });
    const [folded] = await call(name, ['reduce', { fn: 'sum' }, 0, { timeout: 50_000 }]);
    expect(folded).toMatchObject({ value: (1499 * 1500) / 2, stop: 'Idle' });
  });

  it('limits bytes only where records enter History', async () => {
    const stream = store.stream(randomUUID());
    await stream.append(range(15).map(() => 'x'.repeat(100_000)));
    await stream.close();
    const lengths = [['pipeline'], ['count', LONG_WAIT]];
    expect((await call(stream.name, ...lengths))[0].value).toBe(15);
    const [byDefault] = await call(stream.name, ['take', LONG_WAIT]);
    expect(byDefault.count).toBe(replayFrom === 'store' ? 15 : 2);
    const [unlimited] = await call(stream.name, ['take', { ...LONG_WAIT, maxBytes: 'Infinity' }]);
    expect(unlimited).toMatchObject(replayFrom === 'store' ? { count: 15 } : { failed: 'RESULT_TOO_LARGE' });
  });

  it('continues a slow read in a regular Activity, and replays it', async () => {
    const stream = await createFilledStream(store, 2, { close: false });
    const handle = await on.queue.start('calls', [[stream.name, ['take', LONG_WAIT]]]);
    await waitForActivity(handle, 'rxTideAwaitRead');
    await stream.append(bodies(4, 2));
    await stream.close();
    expect(await handle.result()).toEqual([{ ...(await stream.take(LONG_WAIT)), cursor: undefined }]);
    // The last event is the workflow's own result.
    const { events, encodeEvent } = await fetchHistory(handle);
    expect(Buffer.concat(events.slice(0, -1).map(encodeEvent)).includes(SECRET)).toBe(
      replayFrom === 'history',
    );
    await temporal.replay(handle, { store });
  });

  it('waits for a stream that does not exist yet', async () => {
    const stream = store.stream(randomUUID());
    const first = ['filter', { fn: 'is', args: [7] }, { ...LONG_WAIT, maxRecords: 1 }];
    const handle = await on.queue.start('calls', [[stream.name, first]]);
    await waitUntil(async () =>
      expect((await fetchHistory(handle)).getEvents('workflowTaskStarted')).not.toEqual([]),
    );
    for (const body of bodies(10)) await stream.append([body]);
    expect(getNumbers((await handle.result())[0])).toEqual([7]);
  });
});

describe('functions', () => {
  const on = useWorker('history');
  const { store, call } = on;

  it('lets an expression name the fields of a body, with or without `body`', async () => {
    const stream = store.stream(randomUUID());
    await stream.append([{ kind: 'text' }, { kind: 'tool_call' }, 7, null]);
    await stream.close();
    for (const [expression, offset, after] of [
      ['kind == "tool_call"', 1, -1],
      ['body.kind == "tool_call"', 1, -1],
      ['body == 7', 2, 1],
    ]) {
      expect(
        (await call(stream.name, ['filter', expression, { ...LONG_WAIT, after }]))[0].records,
      ).toMatchObject([{ offset }]);
    }
  });

  it('passes the accumulated value to the `until` of a fold', async () => {
    const { name } = await createFilledStream(store, 10);
    const [result] = await call(name, [
      'reduce',
      { fn: 'sum' },
      0,
      { ...LONG_WAIT, until: { fn: 'above', args: [5] } },
    ]);
    expect(result).toMatchObject({ value: 6, lastOffset: 3, stop: 'Match' });
  });

  it('runs a request that needs two passes over an open stream', async () => {
    const { name } = await createFilledStream(store, 3, { close: false });
    const request = { attributes: { z: { op: 'normalized', field: 'n' } }, return: { columns: ['z'] } };
    const [result] = await call(name, ['process', request, { timeout: 50_000, idle: 0 }]);
    expect(result).toMatchObject({ rows: [{ z: 0 }, { z: 0.5 }, { z: 1 }], stop: 'Idle', lastOffset: 2 });
  });

  it('covers the same records in each pass while the stream grows', async () => {
    let next = 3;
    const growing = await createFilledStream(store, 3, { close: false });
    const request = {
      attributes: { z: { op: 'normalized', field: 'n' } },
      aggregate: { top: { op: 'max', field: 'z' }, n: { op: 'count' } },
    };
    const writer = setInterval(() => growing.append([{ n: next++ }]), 2);
    const [result] = await call(growing.name, ['process', request, { timeout: 100 }]).finally(() =>
      clearInterval(writer),
    );
    expect(result).toMatchObject({ rows: [{ top: 1, n: result.lastOffset + 1 }], stop: 'Timeout' });
  });

  const filter = (predicate) => ['filter', predicate, LONG_WAIT];
  it.each([
    ['a closure', filter('closure'), 'UNKNOWN_FUNCTION', /closure.*proxyFunctions<typeof functions>/],
    [
      'a closure as until',
      ['take', { ...LONG_WAIT, until: 'closure' }],
      'UNKNOWN_FUNCTION',
      /until: a closure/,
    ],
    ['an unknown name', filter({ fn: 'isEvn' }), 'UNKNOWN_FUNCTION', /Did you mean "isEven".*StreamsPlugin/],
    ['a name of Object', filter({ fn: 'toString' }), 'UNKNOWN_FUNCTION', /no function "toString"/],
    ['an async function', filter({ fn: 'isAsync' }), 'ASYNC_FUNCTION', /"isAsync".*in an activity/],
    ['a promise', filter({ fn: 'returnsPromise' }), 'ASYNC_FUNCTION', /"returnsPromise".*in an activity/],
    ['a throw', filter({ fn: 'throwsAt', args: [2] }), 'FUNCTION_THREW', /offset 2: boom/],
    ['missing arguments', filter({ fn: 'is' }), 'INVALID_OPTION', /fns\.is\(\.\.\.\)/],
    ['unexpected arguments', filter({ fn: 'add', args: [1] }), 'INVALID_OPTION', /Pass it uncalled/],
    ['a NaN argument', filter({ fn: 'is', args: ['NaN'] }), 'NOT_SERIALIZABLE', /is: arguments\[0\] is NaN/],
    ['an invalid expression', filter('n >'), 'INVALID_REQUEST', /column 4/],
    ['an expression on a wrong type', filter('text * 2 > 1'), 'INVALID_VALUE', /Offset 0, field "text"/],
    [
      'a value that JSON would change',
      ['reduce', { fn: 'toMap' }, 0, LONG_WAIT],
      'NOT_SERIALIZABLE',
      /value is a Map/,
    ],
    [
      'a result above 1 MiB',
      ['reduce', { fn: 'repeat', args: [220_000] }, '', LONG_WAIT],
      'RESULT_TOO_LARGE',
      /1 MiB.*maxRecords/,
    ],
    [
      'a seed above 1 MiB',
      ['reduce', { fn: 'sum' }, 'x'.repeat(2 ** 20), LONG_WAIT],
      'LIMIT_EXCEEDED',
      /seed and function arguments.*1 MiB/,
    ],
    ['no timeout', ['take', {}], 'INVALID_OPTION', /timeout must be/],
    ['an unknown option', ['take', { ...LONG_WAIT, signal: 1 }], 'INVALID_OPTION', /unknown option "signal"/],
    ['a bad request', ['process', { groupby: [] }, LONG_WAIT], 'INVALID_REQUEST', /groupBy/],
    ['an offset past the end', ['take', { ...LONG_WAIT, after: 9 }], 'RANGE_UNAVAILABLE', /offset 10/],
  ])('fails the call once for %s', async (_, link, failed, message) => {
    const { name } = await createFilledStream(store, 5);
    const [result, markers] = await call(name, link);
    expect(result).toMatchObject({ failed, message: expect.stringMatching(message) });
    expect(markers.length).toBeLessThan(2);
    for (const marker of markers) expect(marker.toString()).toContain('"attempt":1,');
  });

  it('fails the call when a function throws after the read has moved to a regular Activity', async () => {
    const stream = await createFilledStream(store, 2, { close: false });
    const handle = await on.queue.start('calls', [[stream.name, filter({ fn: 'throwsAt', args: [2] })]]);
    await waitForActivity(handle, 'rxTideAwaitRead');
    await stream.append(bodies(3, 2));
    expect(await handle.result()).toMatchObject([{ failed: 'FUNCTION_THREW' }]);
  });

  it('fails the workflow, not its task, when nothing catches the error', async () => {
    await expect(on.queue.run('uncaught', 'any')).rejects.toMatchObject({
      cause: { type: 'UNKNOWN_FUNCTION' },
    });
  });

  it('lets a workflow end on the first of several reads, whether or not the others return with it', async () => {
    const { name } = await createFilledStream(store, 5);
    const [ready, never] = [
      [name, ['take', LONG_WAIT]],
      [randomUUID(), ['take', LONG_WAIT]],
    ];
    for (let round = 0; round < 10; round++) {
      const handle = await on.queue.start('firstOf', [ready, ready, never, ready, ready]);
      expect(await handle.result()).toMatchObject({ count: 5 });
      expect((await fetchHistory(handle)).getEvents('workflowTaskStarted')).toHaveLength(1);
      if (round === 0) await temporal.replay(handle, { store });
    }
  });

  it('can cancel a read in response to a signal', async () => {
    const never = [randomUUID(), ['take', { timeout: 'Infinity', idle: 'Infinity' }]];
    const handle = await on.queue.start('cancellable', [never]);
    await waitUntil(async () =>
      expect((await fetchHistory(handle)).getEvents('workflowTaskStarted')).not.toEqual([]),
    );
    await handle.signal('ping');
    expect(await handle.result()).toBe('cancelled');
  });
});

describe('workers', () => {
  it('fails each call once without the plugin, and replays what the workflow did next', async () => {
    const queue = temporal.createTaskQueue();
    await queue.startWorker(undefined, { activities: { echo: async (value) => value } });
    const rejected = { failed: 'NO_PLUGIN', message: expect.stringContaining('new StreamsPlugin(') };
    for (const link of [['take', LONG_WAIT], ['append', [1]], ['close']]) {
      const handle = await queue.start('thenEcho', [['any', link], 'next']);
      expect(await handle.result()).toMatchObject([rejected, 'next']);
      await temporal.replay(handle, { store: memoryStore() });
    }
  });

  it('lets an activity start before waiting for what it writes', async () => {
    const store = memoryStore();
    const queue = temporal.createTaskQueue();
    await queue.startWorker({ store }, { activities: { write: (name) => store.stream(name).append([1]) } });
    for (const awaited of [false, true]) {
      const take = [randomUUID(), ['take', { timeout: 20_000, idle: 20_000, maxRecords: 1 }]];
      const handle = await queue.start('readsItsActivity', [take, awaited], { workflowTaskTimeout: '2m' });
      expect(await handle.result()).toMatchObject({ count: 1 });
      expect((await fetchHistory(handle)).getEvents('activityTaskScheduled')).toHaveLength(awaited ? 1 : 2);
      await temporal.replay(handle, { store });
    }
  });

  it('rejects subscribe in a bundle that was built without the plugin', async () => {
    const queue = temporal.createTaskQueue();
    await queue.startWorker({ store: memoryStore() }, { workflowBundle: await bundleWorkflows([]) });
    await expect(queue.run('follow', 'any', {})).rejects.toMatchObject({
      cause: { type: 'NO_PLUGIN', message: expect.stringContaining('bundleWorkflowCode') },
    });
  });

  it('moves a waiting read to another worker at shutdown', async () => {
    const store = memoryStore();
    const stream = await createFilledStream(store, 3, { close: false });
    const queue = temporal.createTaskQueue();
    const getReadCount = trackReads(store, stream.name);
    const first = await queue.startWorker({ store });
    const forever = { timeout: 'Infinity', idle: 'Infinity' };
    const handle = await queue.start('calls', [[stream.name, ['reduce', { fn: 'sum' }, 0, forever]]]);
    await waitForActivity(handle, 'rxTideAwaitRead');
    // The server reports the start before the worker has the task, and a worker that is stopping can drop one.
    await waitUntil(() => expect(getReadCount()).toBe(1));
    await first.stop();
    await queue.startWorker({ store });
    await stream.append(bodies(5, 3));
    await stream.close();
    expect(await handle.result()).toMatchObject([{ value: 10, count: 5, stop: 'Done' }]);
  });

  it('runs a request with custom aggregators, and rejects an unregistered one', async () => {
    const squares = defineComponent({
      name: 'squares',
      version: 1,
      mergeability: 'mergeable',
      init: () => 0,
      add: (sum, n) => sum + n * n,
      merge: (left, right) => left + right,
      result: (sum) => sum,
    });
    const store = memoryStore();
    const { name } = await createFilledStream(store, 5);
    const queue = temporal.createTaskQueue();
    await queue.startWorker({ store, components: [squares] });
    const call = (op) => [name, ['process', { aggregate: { total: { op, field: 'n' } } }, LONG_WAIT]];
    expect(await queue.run('calls', call('squares'), call('cubes'))).toMatchObject([
      { rows: [{ total: 30 }], stop: 'Done' },
      { failed: 'INVALID_REQUEST', message: expect.stringContaining('cubes') },
    ]);
  });

  it.each([
    [{ store: memoryStore(), components: [{ name: 'squares' }] }, /components must be a list of components/],
    [{}, /store must be a store/],
    [{ store: { stream: () => ({}) } }, /store must be a store that rx-tide created/],
    [{ store: memoryStore(), replayFrom: 'disk' }, /replayFrom must be one of "history", "store"/],
    [{ store: memoryStore(), functions: { limit: 3 } }, /functions.limit must be a function/],
  ])('rejects invalid options of the plugin', (options, message) => {
    expect(() => new StreamsPlugin(options)).toThrow(TideError);
    expect(() => new StreamsPlugin(options)).toThrow(message);
  });
});
