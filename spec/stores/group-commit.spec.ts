import * as fc from 'fast-check';
import { memoryStore } from 'rx-tide';
import { asyncScheduler } from 'rxjs';
import { expect, it, onTestFinished, vi } from 'vitest';
import { readBodies, describeEachStore, READ_AVAILABLE } from './each-store.ts';

const offsets = (firstOffset: number, lastOffset: number) => ({ value: { firstOffset, lastOffset } });
const rejected = (code: string) => ({ reason: { code } });

describeEachStore((open) => {
  it('returns separate offsets for the appends of one commit, and intercepts each once', async () => {
    const seen: unknown[] = [];
    const stream = open({ interceptors: [{ onAppend: ({ bodies }) => seen.push(bodies) }] }).stream('s');
    const outcomes = await Promise.allSettled([['a', 'b'], [], ['c']].map((each) => stream.append(each)));
    expect(outcomes).toMatchObject([offsets(0, 1), offsets(2, 1), offsets(2, 2)]);
    expect(seen).toEqual([['a', 'b'], ['c']]);
  });

  it('rejects only the appends of a commit that exceed a limit', async () => {
    const stream = open({ limits: { maxBatchBytes: 3 } }).stream('s');
    await stream.create({ maxRecords: 4 });
    const calls = [[1, 2], [1000], [3, 4, 5], [6, 7], [8]];
    expect(await Promise.allSettled(calls.map((each) => stream.append(each)))).toMatchObject([
      offsets(0, 1),
      rejected('BATCH_TOO_LARGE'),
      rejected('STREAM_FULL'),
      offsets(2, 3),
      rejected('STREAM_FULL'),
    ]);
    expect(await readBodies(stream)).toEqual([1, 2, 6, 7]);
  });

  it('preserves the order and the stream of concurrent writes', async () => {
    const store = open();
    const streams = [store.stream('s'), store.stream('t'), store.namespace('n').stream('t')];
    const [s, t, inner] = streams;
    const calls = [t.append([1]), inner.append([2]), t.append([3]), s.append([4]), s.close(), s.append([5])];
    expect((await Promise.allSettled(calls)).at(-1)).toMatchObject(rejected('STREAM_CLOSED'));
    expect(await Promise.all(streams.map((each) => readBodies(each)))).toEqual([[4], [1, 3], [2]]);
  });

  it('rejects an append after the store is closed', async () => {
    const store = open();
    const calls = [store.stream('s').append([1]), store.close(), store.stream('s').append([2])];
    expect(await Promise.allSettled(calls)).toMatchObject([offsets(0, 0), {}, rejected('STORE_CLOSED')]);
  });

  it('assigns no append a timestamp before its call', async () => {
    const stream = open({ scheduler: asyncScheduler }).stream('s');
    onTestFinished(() => void vi.useRealTimers());
    vi.setSystemTime(1000);
    const first = stream.append([1]);
    vi.setSystemTime(2000);
    await Promise.all([first, stream.append([2])]);
    vi.useRealTimers();
    expect((await stream.take({ ...READ_AVAILABLE, since: 2000 })).records.at(-1)?.body).toBe(2);
  });
});

it('delimits the bodies of a batch regardless of their content', async () => {
  const separator = fc.constantFrom('\n', ',\n', '",\n"', ',', '');
  const body = fc.oneof(
    separator,
    fc.array(separator),
    fc.dictionary(separator, fc.array(separator)),
    fc.jsonValue(),
  );
  await fc.assert(
    fc.asyncProperty(fc.array(body, { minLength: 4 }), async (bodies) => {
      const stream = memoryStore().stream('s');
      expect((await stream.append(bodies)).lastOffset).toBe(bodies.length - 1);
      expect(JSON.stringify(await readBodies(stream, 0))).toBe(JSON.stringify(bodies.slice(1)));
    }),
  );
});
