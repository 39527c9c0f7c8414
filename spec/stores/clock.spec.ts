import { memoryStore } from 'rx-tide';
import { diskStore } from 'rx-tide/node';
import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { createTempDirectory } from '../support/directories.ts';
import { closeAfterTest, openRemote, READ_AVAILABLE, readBodies } from './each-store.ts';

const START = Date.UTC(2027, 0, 1);
const HOUR = 3_600_000;
const YEAR = 365 * 24 * HOUR;
// With a real clock, `idle: 0` ends a read of the available records.
beforeEach(() => void vi.useFakeTimers({ toFake: ['Date'], now: START }));
afterEach(() => vi.useRealTimers());

describe.each([
  ['memoryStore', async () => memoryStore()],
  ['diskStore', async () => closeAfterTest(diskStore(createTempDirectory()))],
  ['remoteStore', () => openRemote(memoryStore())],
])('%s', (_, open) => {
  async function appendAt(stream, ...entries: [time: number, body: string][]) {
    for (const [time, body] of entries) {
      vi.setSystemTime(time);
      await stream.append([body]);
    }
  }

  it('gives later records the right time after one append by a clock a year ahead', async () => {
    const stream = (await open()).stream('s');
    await appendAt(stream, [START, 'a'], [START + YEAR, 'ahead']);
    const { cursor } = await stream.take(READ_AVAILABLE);
    await appendAt(stream, [START + HOUR, 'b'], [START + 2 * HOUR, 'c']);
    const { records } = await stream.take({ ...READ_AVAILABLE, after: cursor });
    expect(records.map(({ time }) => time)).toEqual([START + HOUR, START + 2 * HOUR]);
    expect((await stream.take({ ...READ_AVAILABLE, since: START + HOUR + 1 })).records).toMatchObject([
      { body: 'c' },
    ]);
  });

  it('applies retention after one append by a clock a year ahead', async () => {
    const stream = (await open()).stream('s');
    await stream.create({ retention: 2 * HOUR });
    await appendAt(
      stream,
      [START + YEAR, 'ahead'],
      [START, 'a'],
      [START + 2 * HOUR, 'b'],
      [START + 3 * HOUR, 'c'],
    );
    expect(await readBodies(stream)).toEqual(['b', 'c']);
  });

  it('loses no record to retention after one append by a clock a year behind', async () => {
    const stream = (await open()).stream('s');
    await stream.create({ retention: 2 * HOUR });
    await appendAt(stream, [START, 'a'], [START - YEAR, 'behind'], [START + HOUR, 'b']);
    expect(await readBodies(stream)).toEqual(['a', 'behind', 'b']);
    await appendAt(stream, [START + 2.5 * HOUR, 'c']);
    expect(await readBodies(stream)).toEqual(['b', 'c']);
  });

  it('does not let the time decrease for a small skew', async () => {
    const stream = (await open()).stream('s');
    await appendAt(stream, [START, 'a'], [START - 5000, 'b']);
    expect((await stream.take(READ_AVAILABLE)).records.map(({ time }) => time)).toEqual([START, START]);
  });

  it.each([{ retention: HOUR }, { ttl: HOUR }, { retention: HOUR, ttl: 100 * HOUR }])(
    'deletes nothing when a clock two days ahead describes, lists and reads a stream with %j',
    async (settings) => {
      const store = await open();
      const stream = store.stream('s');
      await stream.create(settings);
      await stream.append(['a']);
      vi.setSystemTime(START + 48 * HOUR);
      await Promise.allSettled([stream.describe(), store.list(), readBodies(stream)]);
      // A write that those calls started would be committed by now.
      await new Promise((resolve) => setTimeout(resolve, 100));
      vi.setSystemTime(START);
      expect(await readBodies(stream)).toEqual(['a']);
    },
  );
});
