import {
  assertEqual,
  assertMatches,
  assertRejects,
  createRange,
  READ_AVAILABLE,
  readBodies,
  type TestCases,
} from './helpers.ts';

const MIB = 1024 * 1024;

export const APPEND_TESTS: TestCases = {
  async 'assigns offsets from 0, a kind and a timestamp to each record'({ stream }) {
    assertEqual(await stream.append(['a', 'b']), { firstOffset: 0, lastOffset: 1 });
    assertEqual(await stream.append(['c'], { kind: 'note' }), { firstOffset: 2, lastOffset: 2 });
    assertEqual(await stream.append([]), { firstOffset: 3, lastOffset: 2 });
    const { records } = await stream.take(READ_AVAILABLE);
    assertEqual(
      records.map(({ time, ...rest }) => ({ ...rest, recent: Math.abs(time - Date.now()) < 600_000 })),
      [
        { offset: 0, body: 'a', kind: 'data', recent: true },
        { offset: 1, body: 'b', kind: 'data', recent: true },
        { offset: 2, body: 'c', kind: 'note', recent: true },
      ],
    );
  },

  async 'returns any JSON value unchanged'({ stream }) {
    const bodies = [
      null,
      '',
      0,
      false,
      [],
      [[1], 2],
      { a: { b: null } },
      'a,\nb\r\n',
      'é😀\u2028\0',
      '\ud800',
      1e21,
    ];
    await stream.append(bodies);
    assertEqual(await readBodies(stream), bodies);
    assertEqual(await readBodies(stream, 6), bodies.slice(7));
  },

  async 'isolates stored records from mutation by a writer or a reader'({ stream }) {
    const body = { list: [1] };
    const appending = stream.append([body]);
    body.list.push(2);
    await appending;
    ((await readBodies(stream))[0] as typeof body).list.push(3);
    assertEqual(await readBodies(stream), [{ list: [1] }]);
  },

  async 'rejects an entire batch if JSON would change one body'({ stream }) {
    await stream.append([0]);
    for (const body of [NaN, new Map(), undefined, new Date(0), 1n]) {
      await assertRejects(stream.append([1, body]), 'NOT_SERIALIZABLE', { path: 'bodies[1]' });
    }
    assertEqual(await readBodies(stream), [0]);
  },

  async 'accepts at most 1 MiB in a record and 2 MiB in a batch'({ stream }) {
    const largest = 'é'.repeat(MIB / 2 - 1);
    await assertRejects(stream.append([1, `${largest}x`]), 'RECORD_TOO_LARGE', { index: 1 });
    await assertRejects(stream.append([largest, largest, 1]), 'BATCH_TOO_LARGE');
    assertEqual(await stream.append([largest, largest]), { firstOffset: 0, lastOffset: 1 });
    assertEqual(await readBodies(stream), [largest, largest]);
    assertMatches(await stream.describe(), { bytes: 2 * MIB });
  },

  async 'stores concurrent batches atomically, at the offsets that it returned'({ stream }) {
    const batches = createRange(40).map((writer) => [`${writer}a`, `${writer}b`, `${writer}c`]);
    const results = await Promise.all(batches.map((batch) => stream.append(batch)));
    const stored = await readBodies(stream);
    assertEqual(stored.length, 120);
    assertEqual(
      results.map(({ firstOffset, lastOffset }) => stored.slice(firstOffset, lastOffset + 1)),
      batches,
    );
  },

  async 'accepts exactly one of the appends with the same expectedOffset'({ stream }) {
    await assertRejects(stream.append([0], { expectedOffset: 1 }), 'OFFSET_CONFLICT', { head: 0 });
    await assertRejects(stream.describe(), 'STREAM_NOT_FOUND');
    const outcomes = await Promise.allSettled(
      createRange(8).map((n) => stream.append([n], { expectedOffset: 0 })),
    );
    const winners = createRange(8).filter((n) => outcomes[n]!.status === 'fulfilled');
    assertEqual(winners.length, 1);
    assertEqual(await readBodies(stream), winners);
  },

  async 'rejects an append above the quota without deleting records, and accepts it after a truncate'({
    stream,
    createStream,
  }) {
    await stream.create({ maxRecords: 3 });
    await stream.append([0, 1]);
    await assertRejects(stream.append([2, 3]), 'STREAM_FULL');
    assertEqual(await readBodies(stream), [0, 1]);
    await stream.truncate(1);
    await stream.append([2, 3]);

    const sized = createStream('sized');
    await sized.create({ maxBytes: 10 });
    await sized.append(['abc', 'abc']);
    await assertRejects(sized.append([1]), 'STREAM_FULL');
  },

  async 'accepts the same settings twice, and rejects different settings'({ stream }) {
    await stream.create({ maxRecords: 5, retention: 600_000 });
    await stream.create({ retention: 600_000, maxRecords: 5, maxBytes: Infinity });
    await assertRejects(stream.create({ maxRecords: 6 }), 'SETTINGS_CONFLICT');
    assertMatches(await stream.describe(), { head: 0, settings: { maxRecords: 5, retention: 600_000 } });
  },

  async 'rejects appends after a close, which is idempotent'({ stream }) {
    await stream.append([0]);
    await stream.close();
    await stream.close();
    await assertRejects(stream.append([1]), 'STREAM_CLOSED');
    assertMatches(await stream.describe(), { head: 1, closed: true });
  },

  async 'writes the records of an appender in order'({ stream }) {
    const appender = stream.appender();
    for (const n of createRange(2500)) appender.append(n);
    await appender.flush();
    assertEqual(await readBodies(stream), createRange(2500));
  },

  async 'flushes an appender before the call that used it returns, or fails the call'({
    stream,
    createStream,
  }) {
    await stream.append([1, 2, 3]);
    const doubled = createStream('doubled');
    const appender = doubled.appender();
    const double = (): Promise<unknown> =>
      stream.reduce((_, { body }) => appender.append(Number(body) * 2), undefined as void, READ_AVAILABLE);
    await double();
    assertMatches(await doubled.describe(), { head: 3 });
    assertEqual(await readBodies(doubled), [2, 4, 6]);
    await doubled.close();
    await assertRejects(double(), 'STREAM_CLOSED');
  },
};
