import * as fc from 'fast-check';
import { memoryStore, type Store } from 'rx-tide';
import { expect, it, vi } from 'vitest';
import { exportStream, importStreams } from '../../src/stores/transfer.ts';
import { describeEachStoreAndRemote, READ_AVAILABLE, readBodies } from './each-store.ts';

const exportLines = async (store: Store, name = 's') =>
  (await Array.fromAsync(exportStream(store.driver, name))).flat();

function importLines(store: Store, lines: string[]) {
  return Array.fromAsync(importStreams(store.driver, ReadableStream.from(lines)));
}

const asProducer = (attempt: number, sequence: number) => ({ producer: { id: 'p', attempt, sequence } });
const waitForClockTick = () => new Promise((resolve) => setTimeout(resolve, 5));

describeEachStoreAndRemote((open) => {
  it('preserves offsets, times, kinds, producers, pins, settings and cursors, into the store and out of it', async () => {
    const source = memoryStore();
    const original = source.stream('s');
    await original.create({ retention: 3_600_000, maxRecords: 10_000, meta: { owner: 'ada' } });
    await original.append(
      Array.from({ length: 3000 }, (_, index) => ({ index, text: 'é'.repeat(100) })),
      { kind: 'bulk' },
    );
    await original.append(['last', null], asProducer(2, 0));
    await original.producer({ id: 'idle' }).finish();
    await original.truncate(7);
    await original.pin('billing', 100, { lease: 3_600_000 });
    const { cursor } = await original.take({ ...READ_AVAILABLE, maxRecords: 2994 });

    const target = await open();
    const lines = await exportLines(source);
    expect(await importLines(target, lines)).toEqual([{ name: 's', floor: 7, head: 3002 }]);
    const copy = target.stream('s');
    expect(await copy.describe()).toEqual(await original.describe());
    expect((await copy.take(READ_AVAILABLE)).records).toEqual((await original.take(READ_AVAILABLE)).records);
    expect((await copy.take({ ...READ_AVAILABLE, after: cursor })).records).toMatchObject([{ body: null }]);
    expect(await copy.append(['last', null], asProducer(2, 0))).toEqual({
      firstOffset: 3000,
      lastOffset: 3001,
    });
    await expect(copy.append([0], asProducer(1, 0))).rejects.toMatchObject({ code: 'PRODUCER_FENCED' });

    await copy.close({ error: 'stopped' });
    const restored = memoryStore();
    await importLines(restored, await exportLines(target));
    expect(await restored.stream('s').describe()).toEqual(await copy.describe());
  });

  it('rejects a cursor into records that a restored backup has replaced, and accepts an earlier one', async () => {
    const store = await open();
    const stream = store.stream('s');
    await stream.append(['a0', 'a1']);
    const backup = await exportLines(store);
    await stream.append(['a2', 'a3']);
    const early = await stream.take({ ...READ_AVAILABLE, maxRecords: 2 });
    const late = await stream.take(READ_AVAILABLE);
    await stream.delete();
    await importLines(store, backup);
    await waitForClockTick();
    for (const body of ['b2', 'b3', 'b4']) {
      await stream.append([body]);
      await expect(stream.take({ ...READ_AVAILABLE, after: late.cursor })).rejects.toMatchObject({
        code: 'RANGE_UNAVAILABLE',
      });
    }
    expect((await stream.take({ ...READ_AVAILABLE, after: early.cursor })).count).toBe(3);
  });

  it('never shows an incomplete import as a stream, and completes it when run again', async () => {
    const source = memoryStore();
    for (let index = 0; index < 4; index++) await source.stream('s').append(['x'.repeat(200_000)]);
    const lines = await exportLines(source);
    const target = await open();
    await expect(importLines(target, lines.slice(0, -1))).rejects.toThrow('ends in the middle of stream "s"');
    for (const call of [() => readBodies(target.stream('s')), () => target.stream('s').append([1])])
      await expect(call()).rejects.toMatchObject({ code: 'STREAM_IMPORTING' });
    await importLines(target, lines);
    expect(await readBodies(target.stream('s'))).toHaveLength(4);
  });
});

it('exports the state at its start, while appends and retention continue', async () => {
  vi.useFakeTimers({ toFake: ['Date'] });
  using _ = { [Symbol.dispose]: () => vi.useRealTimers() };
  const store = memoryStore();
  const stream = store.stream('s');
  await stream.create({ retention: 1000 });
  await stream.append(Array(10_000).fill(0));
  const lines: string[] = [];
  for await (const chunk of exportStream(store.driver, 's')) {
    lines.push(...chunk);
    vi.advanceTimersByTime(2000);
    await stream.append([1]);
  }
  expect(await importLines(memoryStore(), lines)).toEqual([{ name: 's', floor: 0, head: 10_000 }]);
  expect([JSON.parse(lines.at(-1)!).snapshot.pins, (await stream.describe()).pins]).toEqual([[], []]);
});

it('round-trips any JSON bodies', async () => {
  await fc.assert(
    fc.asyncProperty(fc.array(fc.array(fc.json({ maxDepth: 2 }), { minLength: 1 })), async (appends) => {
      const [source, target] = [memoryStore(), memoryStore()];
      await source.stream('s').create();
      for (const bodies of appends) await source.driver.run('s', { type: 'append', bodies });
      await importLines(target, await exportLines(source));
      expect(await readBodies(target.stream('s'))).toEqual(appends.flat().map((body) => JSON.parse(body)));
    }),
  );
});

it.each([
  ['a missing batch', (lines) => lines.toSpliced(1, 1), 'Line 2: Expected a batch, or a footer with head 0'],
  ['a truncated line', (lines) => lines.with(1, lines[1].slice(0, -3)), 'Line 2'],
  ['other NDJSON', () => ['{"id":1}'], 'Line 1: Expected the header'],
  [
    'a newer version',
    (lines) => lines.with(0, lines[0].replace('"version":1', '"version":2')),
    'Upgrade rx-tide',
  ],
  ['no input', () => [], 'empty'],
])('rejects %s, and creates no stream', async (_, damage, message) => {
  const [source, target] = [memoryStore(), memoryStore()];
  await source.stream('s').append([1, 2]);
  await expect(importLines(target, damage(await exportLines(source)))).rejects.toMatchObject({
    code: 'STORE_FORMAT',
    message: expect.stringContaining(message),
  });
  expect((await target.list()).streams).toEqual([]);
});

it('rejects a pin outside the imported offsets', async () => {
  const source = memoryStore();
  await source.stream('s').pin('c', 0);
  const lines = (await exportLines(source)).map((line) => line.replace('"offset":0', '"offset":9'));
  await expect(importLines(memoryStore(), lines)).rejects.toMatchObject({ code: 'RANGE_UNAVAILABLE' });
});

it('imports an export of version 1', async () => {
  const store = memoryStore();
  await importLines(store, [
    '{"format":"rx-tide-stream","version":1,"name":"s","id":"0123456789abcdef01234567","floor":5}',
    '[{"time":1000,"kind":"data","producer":{"id":"p","attempt":1,"sequence":0}},"a",{"b":1}]',
    '{"head":7,"snapshot":{"settings":{},"closed":true,"pins":[],"producers":[{"id":"p","attempt":1,"sequence":0,"finished":true,"firstOffset":5,"lastOffset":6}]}}',
  ]);
  expect(await store.stream('s').take(READ_AVAILABLE)).toMatchObject({
    records: [
      { offset: 5, body: 'a', time: 1000, producerId: 'p' },
      { offset: 6, body: { b: 1 } },
    ],
    stop: 'Done',
  });
});
