import { iterate } from '../../operators/iterate.ts';
import {
  assertEqual,
  assertMatches,
  assertRejects,
  createRange,
  observeRead,
  READ_AVAILABLE,
  readBodies,
  WAIT_FOR_RECORDS,
  waitUntil,
  type TestCases,
} from './helpers.ts';

export const READ_TESTS: TestCases = {
  async 'waits for the first write, follows the tail, and ends with Done after a close'({ stream }) {
    const { pages, values, ended } = await observeRead(stream.values());
    assertMatches(pages[0]!, { values: [], behind: true, connecting: true });
    await stream.append(['a']);
    await waitUntil(() => assertEqual(values, ['a']));
    await stream.append(['b', 'c']);
    await stream.close();
    await ended;
    assertEqual(values, ['a', 'b', 'c']);
    assertMatches(pages.at(-1)!, { stop: 'Done', done: true, lastOffset: 2 });
  },

  async 'splits a backlog into pages of at most 1,000 records, with Done on its last record'({ stream }) {
    await stream.append(createRange(2500));
    await stream.close();
    const { pages, values, ended } = await observeRead(stream.values({ after: 9 }));
    await ended;
    assertEqual(values, createRange(2500).slice(10));
    assertEqual(
      pages.flatMap(({ offsets }) => Array.from(offsets)),
      values,
    );
    assertEqual(
      pages.filter((page) => page.values.length > 1000 || !(page.behind ?? page.stop)),
      [],
    );
    assertEqual(pages.at(-1)!.values.at(-1), 2499);
  },

  async 'starts at the tail with from: now, and reports that offset'({ stream }) {
    await stream.append([0, 1]);
    assertMatches(await stream.take({ ...READ_AVAILABLE, from: 'now' }), {
      records: [],
      lastOffset: 1,
      stop: 'Idle',
    });
    const { values, ended } = await observeRead(stream.values({ from: 'now' }));
    await stream.append([2]);
    await stream.close();
    await ended;
    assertEqual(values, [2]);
  },

  async 'starts at a time with since'({ stream }) {
    const times = new Set<number>();
    await waitUntil(async () => {
      await stream.append(['x', 'y']);
      for (const { time } of (await stream.take(READ_AVAILABLE)).records) times.add(time);
      assertEqual(times.size, 5);
    });
    const { records } = await stream.take(READ_AVAILABLE);
    for (const since of [0, ...times, Math.max(...times) + 1]) {
      const found = await stream.take({ ...READ_AVAILABLE, since });
      assertMatches(found, {
        records: records.filter(({ time }) => time >= since),
        lastOffset: records.length - 1,
      });
    }
  },

  async 'rejects a start below the floor or beyond the head'({ stream }) {
    await assertRejects(readBodies(stream, 0), 'RANGE_UNAVAILABLE', { floor: 0, head: 0 });
    await stream.append(createRange(5));
    await stream.truncate(2);
    const range = { stream: stream.name, floor: 2, head: 5 };
    for (const after of [-1, 0, 5])
      await assertRejects(readBodies(stream, after), 'RANGE_UNAVAILABLE', range);
    assertEqual(
      [await readBodies(stream), await readBodies(stream, 1), await readBodies(stream, 4)],
      [[2, 3, 4], [2, 3, 4], []],
    );
  },

  async 'fails a read whose stream is deleted, even if it is recreated'({ stream }) {
    await stream.append([0]);
    const { values, ended } = await observeRead(stream.values());
    await stream.delete();
    await stream.append([7, 8]);
    await assertRejects(ended, 'RANGE_UNAVAILABLE');
    assertEqual(values, [0]);
  },

  async 'never skips records for a slow reader that a truncate overtakes'({ stream }) {
    await stream.append(createRange(12_000));
    await stream.close();
    const seen: unknown[] = [];
    const readSlowly = async (): Promise<void> => {
      for await (const { values } of iterate(stream.values(), { depth: 1 })) {
        if (values[0] === 0) await stream.truncate(11_999);
        seen.push(...values);
      }
    };
    // A store may have sent every record already.
    const reading = readSlowly();
    await reading.then(
      () => assertEqual(seen.length, 12_000),
      () => assertRejects(reading, 'RANGE_UNAVAILABLE'),
    );
    assertEqual(seen, createRange(seen.length));
  },

  async 'reports the stop reason and the resume offset of take'({ stream }) {
    await stream.append(['aa', 'éé', 'cc', 'dd']);
    assertMatches(await stream.take({ ...WAIT_FOR_RECORDS, maxRecords: 1 }), {
      count: 1,
      lastOffset: 0,
      stop: 'MaxRecords',
    });
    assertMatches(await stream.take({ ...WAIT_FOR_RECORDS, maxBytes: 13 }), {
      count: 2,
      lastOffset: 1,
      stop: 'MaxBytes',
    });
    assertMatches(await stream.take({ ...WAIT_FOR_RECORDS, until: ({ body }) => body === 'cc' }), {
      lastOffset: 2,
      stop: 'Match',
    });
    assertMatches(await stream.take({ ...READ_AVAILABLE, after: 1 }), {
      count: 2,
      lastOffset: 3,
      stop: 'Idle',
      done: false,
    });
    await stream.close();
    assertMatches(await stream.take({ ...WAIT_FOR_RECORDS, maxRecords: 4 }), {
      count: 4,
      stop: 'Done',
      done: true,
    });
  },

  async 'filters and reduces records that arrive while the call waits'({ stream }) {
    const match = stream.filter(({ body }) => body === 3, { ...WAIT_FOR_RECORDS, maxRecords: 1 });
    const sum = stream.reduce((total, { body }) => total + Number(body), 0, WAIT_FOR_RECORDS);
    for (const n of createRange(6)) await stream.append([n]);
    assertMatches(await match, { count: 1, lastOffset: 3, stop: 'MaxRecords' });
    await stream.close();
    assertMatches(await sum, { value: 15, count: 6, lastOffset: 5, stop: 'Done', done: true });
  },
};
