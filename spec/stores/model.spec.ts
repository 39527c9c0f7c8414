import * as fc from 'fast-check';
import { asyncScheduler } from 'rxjs';
import { afterEach, expect, it, vi } from 'vitest';
import { describeEachStore } from './each-store.ts';
import { Model } from './model.ts';

const START = 1_800_000_000_000;

const optional = <T>(value: fc.Arbitrary<T>, odds = 2) =>
  fc.oneof({ arbitrary: fc.constant(undefined), weight: odds - 1 }, { arbitrary: value, weight: 1 });
const command = (weight: number, type: string, fields = {}) => ({
  weight,
  arbitrary: fc.record({ type: fc.constant(type), ...fields }, { noNullPrototype: true }),
});

const name = fc.constantFrom('x', 'y');
const offset = fc.nat(12);
const lease = fc.constantFrom(50, 400, 200_000);
const body = fc.constantFrom('1', '"é"', '{"a":[null]}', '"a,\\nb"', JSON.stringify('w'.repeat(40_000)));
const payload = { bodies: fc.array(body, { maxLength: 4 }), kind: optional(fc.constant('note'), 4) };
const producer = fc.record({ id: name, attempt: fc.nat(1), sequence: fc.nat(1) });
const settings = fc.constantFrom(
  { maxRecords: 6 },
  { maxBytes: 50_000 },
  { retention: 100 },
  { retention: 300, maxRecords: 9 },
  { expiresAt: START + 900 },
);

const commands = fc.oneof(
  command(10, 'append', {
    ...payload,
    expectedOffset: optional(offset, 8),
    close: optional(fc.constant(true), 30),
  }),
  command(6, 'append', { ...payload, producer }),
  command(2, 'append', { bodies: fc.constant(['7']), producer }),
  command(1, 'finish', { id: name, attempt: fc.nat(1) }),
  command(2, 'create', { settings }),
  command(3, 'truncate', { before: offset }),
  command(1, 'delete', { force: fc.boolean() }),
  command(3, 'pin', { consumer: name, offset, lease: optional(lease) }),
  command(2, 'unpin', { consumer: name }),
  command(3, 'stage', { ...payload, key: name, lease }),
  command(3, 'publish', { key: name }),
  command(1, 'discard', { key: name }),
);

/** Commands that are sent together, and so share a commit, and then a read. */
const step = fc.record({
  wait: fc.constantFrom(0, 0, 1, 50, 101, 70_000),
  writer: fc.nat(1),
  reader: fc.nat(1),
  together: fc.array(commands, { minLength: 1, maxLength: 4 }),
  start: fc.oneof(
    fc.constant({}),
    fc.record({ after: fc.integer({ min: -1, max: 12 }) }),
    fc.record({ since: fc.nat(600).map((late) => START + late) }),
  ),
});

async function getOutcome(run: () => unknown) {
  try {
    return { answer: (await run()) ?? {} };
  } catch (error: any) {
    return { rejected: error.code ?? error };
  }
}

afterEach(() => void vi.useRealTimers());

describeEachStore((open) => {
  it(
    'matches the reference model for random commands from two processes',
    { tags: 'slow' },
    async () => {
      vi.useFakeTimers({ toFake: ['Date'] });
      const first = open({ scheduler: asyncScheduler });
      const stores = [first, first.reopen()];
      const seen = new Set<string>();
      let runs = 0;
      await fc.assert(
        fc.asyncProperty(fc.array(step, { minLength: 10, maxLength: 25 }), async (steps) => {
          const [model, stream] = [new Model(), `run-${runs++}`];
          let now = START;
          for (const { wait, writer, reader, together: group, start } of steps) {
            vi.setSystemTime((now += wait));
            const expected = await Promise.all(group.map((each) => getOutcome(() => model.run(each, now))));
            const sent = group.map((each) =>
              getOutcome(() => stores[writer].driver.run(stream, each as never)),
            );
            expect(await Promise.all(sent)).toMatchObject(expected);
            for (const { rejected } of expected) seen.add(rejected);

            const read = stores[reader].stream(stream);
            expect(await getOutcome(() => read.describe())).toMatchObject(
              await getOutcome(() => model.run({ type: 'describe' }, now)),
            );
            const bounds = { timeout: Infinity, idle: 0, maxBytes: Infinity };
            expect(await getOutcome(() => read.take({ ...start, ...bounds }))).toMatchObject(
              await getOutcome(() => model.run({ type: 'take', ...start }, now)),
            );
          }
          // The clock goes back for the next run, and a sweep must not find this stream then.
          await first.stream(stream).delete({ force: true });
        }),
        { numRuns: Number(process.env.RUNS ?? 50), endOnFailure: true },
      );
      // Success, and each of the eleven errors.
      expect(seen.size).toBe(12);
    },
    600_000,
  );
});
