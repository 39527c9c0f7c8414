import type { TideError } from '../../core/errors.ts';
import type { AppendOptions } from '../../stores/stream.ts';
import {
  assertEqual,
  assertMatches,
  assertRejects,
  createRange,
  READ_AVAILABLE,
  readBodies,
  waitUntil,
  type TestCases,
} from './helpers.ts';

const asProducer = (attempt: number, sequence: number, id = 'p'): AppendOptions => ({
  producer: { id, attempt, sequence },
});

const waitForAbort = (signal: AbortSignal, code: string): Promise<void> =>
  waitUntil(() => assertEqual((signal.reason as TideError | undefined)?.code, code));

export const PRODUCER_TESTS: TestCases = {
  async 'returns the original offsets for a resend, regardless of key order, expectedOffset or a close'({
    stream,
  }) {
    const first = await stream.append([{ a: 1, b: 2 }, 3], asProducer(1, 0));
    await stream.append(['other']);
    assertEqual(await stream.append([{ b: 2, a: 1 }, 3], { ...asProducer(1, 0), expectedOffset: 0 }), first);
    await stream.close();
    await stream.truncate(3);
    assertEqual(await stream.append([{ a: 1, b: 2 }, 3], asProducer(1, 0)), first);
    assertMatches(await stream.describe(), { head: 3 });
  },

  async 'rejects different content, an older sequence and a sequence gap'({ stream }) {
    await assertRejects(stream.append([0], asProducer(1, 1)), 'SEQUENCE_CONFLICT');
    await stream.append([0], asProducer(1, 0));
    await stream.append([1], asProducer(1, 1));
    await assertRejects(stream.append([9], asProducer(1, 1)), 'SEQUENCE_CONFLICT');
    await assertRejects(stream.append([1], { ...asProducer(1, 1), kind: 'other' }), 'SEQUENCE_CONFLICT');
    await assertRejects(stream.append([0], asProducer(1, 0)), 'SEQUENCE_CONFLICT');
    await assertRejects(stream.append([3], asProducer(1, 3)), 'SEQUENCE_CONFLICT', {
      expected: 2,
      received: 3,
    });
    assertEqual(await readBodies(stream), [0, 1]);
  },

  async 'fences lower attempts of the same producer only'({ stream }) {
    await stream.append(['a'], asProducer(1, 0));
    await stream.append(['b'], asProducer(2, 0));
    await assertRejects(stream.append(['c'], asProducer(1, 1)), 'PRODUCER_FENCED', { attempt: 2 });
    await stream.append(['d'], asProducer(1, 0, 'q'));
    const { records } = await stream.take(READ_AVAILABLE);
    assertEqual(
      records.map(({ producerId, attempt, sequence }) => [producerId, attempt, sequence]),
      [
        ['p', 1, 0],
        ['p', 2, 0],
        ['q', 1, 0],
      ],
    );
  },

  async 'does not advance the sequence for a rejected batch'({ stream }) {
    await stream.create({ maxRecords: 2 });
    const producer = stream.producer({ id: 'p' });
    await assertRejects(producer.append([0, 1, 2]), 'STREAM_FULL');
    assertEqual(await producer.append([0]), { firstOffset: 0, lastOffset: 0 });
  },

  async "keeps a producer's batches in order when they are not awaited"({ stream }) {
    const producer = stream.producer({ id: 'p', attempt: 1 });
    await Promise.all(createRange(20).map((n) => producer.append([n])));
    assertEqual(await readBodies(stream), createRange(20));
    assertEqual((await stream.describe()).producers, [
      { id: 'p', attempt: 1, sequence: 19, finished: false },
    ]);
  },

  async 'ends one attempt with finish without affecting other writers'({ stream }) {
    const producer = stream.producer({ id: 'p', attempt: 1 });
    producer.appender().append('a');
    await producer.finish();
    await assertRejects(producer.append(['b']), 'PRODUCER_FINISHED');
    assertMatches(await stream.describe(), {
      closed: false,
      producers: [{ id: 'p', attempt: 1, sequence: 0, finished: true }],
    });
    await stream.producer({ id: 'q' }).append(['c']);
    await stream.producer({ id: 'p', attempt: 2 }).append(['d']);
    assertEqual(await readBodies(stream), ['a', 'c', 'd']);
  },

  async 'aborts the signal of a producer that is fenced, or whose stream is closed'({ stream }) {
    const [old, other] = [stream.producer({ id: 'p', attempt: 1 }), stream.producer({ id: 'q' })];
    const [oldSignal, otherSignal] = [old.signal, other.signal];
    await old.append(['a']);
    await stream.append(['b'], asProducer(2, 0));
    await waitForAbort(oldSignal, 'PRODUCER_FENCED');
    await waitForAbort(stream.producer({ id: 'p', attempt: 1 }).signal, 'PRODUCER_FENCED');
    assertEqual(otherSignal.aborted, false);
    await stream.close();
    await waitForAbort(otherSignal, 'STREAM_CLOSED');
  },
};
