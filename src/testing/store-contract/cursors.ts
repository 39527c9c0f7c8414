import {
  assertEqual,
  assertMatches,
  assertRejects,
  createRange,
  getBodies,
  observeRead,
  READ_AVAILABLE,
  readBodies,
  type TestCases,
} from './helpers.ts';

export const CURSOR_TESTS: TestCases = {
  async 'resumes from the cursor of a page or a result, also within a page'({ stream }) {
    const beforeCreation = await stream.take(READ_AVAILABLE);
    await stream.append(createRange(5));
    const first = await stream.take({ ...READ_AVAILABLE, after: beforeCreation.cursor, maxRecords: 2 });
    await stream.append([5]);
    const second = await stream.reduce((sum, { body }) => sum + Number(body), 0, {
      ...READ_AVAILABLE,
      after: first.cursor,
    });
    await stream.append([6]);
    await stream.close();
    const rest = await observeRead(stream.values({ after: second.cursor }));
    await rest.ended;
    assertEqual([getBodies(first.records), second.value, rest.values], [[0, 1], 14, [6]]);
    assertMatches(await stream.take({ ...READ_AVAILABLE, after: rest.pages.at(-1)!.cursor }), {
      count: 0,
      stop: 'Done',
    });
  },

  async 'rejects a cursor after the stream was deleted, or on another stream'({ stream, createStream }) {
    await stream.append(['The', 'old']);
    const { cursor } = await stream.take(READ_AVAILABLE);
    await stream.delete();
    for (const target of [stream, createStream('-other')]) {
      await assertRejects(target.take({ ...READ_AVAILABLE, after: cursor }), 'RANGE_UNAVAILABLE');
      await target.append(['A', 'new', 'answer']);
      await assertRejects(target.take({ ...READ_AVAILABLE, after: cursor }), 'RANGE_UNAVAILABLE');
    }
    await assertRejects(stream.take({ ...READ_AVAILABLE, after: '1' }), 'INVALID_OPTION');
  },

  async 'keeps the digits of an integer that a double cannot represent'({ store, stream }) {
    await store.driver.run(stream.name, { type: 'append', bodies: ['{"id":9007199254740993}'] });
    await stream.append([2 ** 60, '9007199254740993']);
    assertEqual(await readBodies(stream), [{ id: '9007199254740993' }, 2 ** 60, '9007199254740993']);
  },
};
