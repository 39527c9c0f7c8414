import {
  assertEqual,
  assertMatches,
  assertRejects,
  createRange,
  getBodies,
  observeRead,
  READ_AVAILABLE,
  WAIT_FOR_RECORDS,
  waitUntil,
  type TestCases,
} from './helpers.ts';

export const ENDING_TESTS: TestCases = {
  async 'drains live and late readers after a close with an error, then fails them with STREAM_ABORTED'({
    stream,
  }) {
    const live = await observeRead(stream.values());
    await stream.append(createRange(2500));
    await stream.close({ error: new Error('model timed out') });
    for (const read of [live, await observeRead(stream.values())]) {
      await assertRejects(read.ended, 'STREAM_ABORTED', { reason: 'model timed out', head: 2500 });
      assertEqual(read.values, createRange(2500));
      assertEqual(
        read.pages.filter(({ stop, done }) => stop ?? done),
        [],
      );
    }
    await assertRejects(stream.take(READ_AVAILABLE), 'STREAM_ABORTED');
    await assertRejects(stream.take({ ...READ_AVAILABLE, from: 'now' }), 'STREAM_ABORTED');
    assertMatches(await stream.take({ ...READ_AVAILABLE, after: 2497, maxRecords: 2 }), {
      stop: 'MaxRecords',
      done: false,
    });
    await assertRejects(stream.append([1]), 'STREAM_CLOSED');
  },

  async 'keeps the outcome of the first close'({ stream, createStream }) {
    await stream.close({ error: 'first' });
    await stream.close({ error: 'second' });
    await stream.close();
    assertMatches(await stream.describe(), { closed: true, error: 'first' });
    const completed = createStream('-completed');
    await completed.close();
    await completed.close({ error: 'late' });
    assertMatches(await completed.take(READ_AVAILABLE), { stop: 'Done' });
  },

  async "rejects close() after an appender's write has failed, and fails the readers"({ stream }) {
    await stream.create({ maxRecords: 1 });
    const read = await observeRead(stream.values());
    const appender = stream.appender();
    for (const body of createRange(2)) appender.append(body);
    await assertRejects(stream.close(), 'STREAM_FULL');
    await assertRejects(read.ended, 'STREAM_ABORTED');
  },

  async "closes normally once the caller has seen an appender's failure and written again"({ stream }) {
    await stream.create({ maxRecords: 1 });
    const appender = stream.appender();
    for (const body of createRange(2)) appender.append(body);
    await assertRejects(appender.flush(), 'STREAM_FULL');
    await stream.append([0]);
    await stream.close();
    assertMatches(await stream.take(READ_AVAILABLE), { stop: 'Done' });
  },

  async "stops a reader with Done at a producer's finish(), and leaves the stream open"({ stream }) {
    const live = await observeRead(stream.values({ untilFinished: 'p' }));
    const [producer, other] = [stream.producer({ id: 'p' }), stream.producer({ id: 'other' })];
    await other.append(['x']);
    await other.finish();
    await producer.append(['a', 'b']);
    await waitUntil(() => assertEqual(live.values, ['x', 'a', 'b']));
    await producer.finish();
    await live.ended;
    assertMatches(live.pages.at(-1)!, { stop: 'Done', lastOffset: 2 });
    await stream.append(['later']);
    const { records, stop } = await stream.take({ ...WAIT_FOR_RECORDS, untilFinished: 'p' });
    assertEqual([getBodies(records), stop], [['x', 'a', 'b'], 'Done']);
  },

  async 'ignores the finish() of an attempt below the requested one'({ stream }) {
    await stream.producer({ id: 'p', attempt: 1 }).finish();
    const retry = stream.producer({ id: 'p', attempt: 2 });
    const read = await observeRead(stream.values({ untilFinished: retry }));
    await retry.append(['a']);
    await retry.finish();
    await read.ended;
    assertEqual(read.values, ['a']);
  },

  async 'fails a read with the reason of its signal'({ stream }) {
    const controller = new AbortController();
    const { signal } = controller;
    const reads = [await observeRead(stream.read({ signal })), await observeRead(stream.values({ signal }))];
    controller.abort('cancelled');
    for (const { ended } of reads) assertEqual(await ended.catch((reason: unknown) => reason), 'cancelled');
  },
};
