import * as fc from 'fast-check';
import { fromRows, memoryCache, memoryStore, mergeStates, processBuffered, processStream } from 'rx-tide';
import { map, mergeMap, timer } from 'rxjs';
import { expect, it } from 'vitest';
import { getRejection, runPageMarbles } from '../support/reads.ts';
import { collectChunks, expectClose } from '../support/requests.ts';

const BASE = Date.UTC(2024, 0, 1);
const FAR_AHEAD = Date.UTC(9000, 0, 1);
const aggregate = {
  n: { op: 'count' },
  mean: { op: 'mean', field: 'x' },
  top: { op: 'max', field: 'x' },
  kinds: { op: 'distinctCount', field: 'x' },
} as const;

/** A reference model that keeps every row and recomputes the result. */
function computeByBruteForce(rows, { size, step, lateness = Infinity }) {
  const start = (latest) => (Math.floor(latest / step) + 1) * step - size;
  let [latest, late] = [-Infinity, 0];
  const taken = rows.filter(({ time }) => {
    if (time === FAR_AHEAD) return false;
    if (time < start(latest) || time < latest - lateness) {
      late++;
      return false;
    }
    latest = Math.max(latest, time);
    return true;
  });
  const inside = taken.filter(({ time, x }) => time >= start(latest) && x !== 0);
  const result = ['a', 'b'].flatMap((key) => {
    const xs = inside.filter((row) => row.key === key).map(({ x }) => x);
    return xs.length === 0
      ? []
      : [
          {
            key,
            n: xs.length,
            mean: xs.reduce((left, right) => left + right) / xs.length,
            top: Math.max(...xs),
            kinds: new Set(xs).size,
          },
        ];
  });
  return { rows: result, late };
}

it(
  'agrees with a brute-force model at every chunk, with late, early and out-of-order records, and resumes',
  { tags: 'slow' },
  async () => {
    const events = fc.array(
      fc.record({ jitter: fc.integer({ min: -60, max: 25 }), key: fc.constantFrom('a', 'b'), x: fc.nat(9) }),
      { maxLength: 60, size: 'max' },
    );
    const windows = fc.record({
      step: fc.integer({ min: 1, max: 20 }),
      steps: fc.integer({ min: 1, max: 6 }),
      lateness: fc.option(fc.nat(50), { nil: undefined }),
    });
    await fc.assert(
      fc.asyncProperty(
        events,
        windows,
        fc.integer({ min: 1, max: 25 }),
        async (drawn, { step, steps, lateness }, pageSize) => {
          const rows = drawn.map(({ jitter, key, x }, at) => ({
            time: jitter === 25 ? FAR_AHEAD : BASE + 4 * at + jitter,
            key,
            x,
          }));
          const window = { field: 'time', size: step * steps, step, lateness };
          const request = { window, where: 'x != 0', groupBy: ['key'], aggregate };
          const chunks = await collectChunks(fromRows(rows, { pageSize }), request, { state: true });
          for (const { rows: shown, issues, lastOffset } of chunks) {
            const late = issues.find(({ code }) => code === 'LATE_RECORD')?.count ?? 0;
            expectClose({ rows: shown, late }, computeByBruteForce(rows.slice(0, lastOffset + 1), window));
          }
          const resume = JSON.parse(JSON.stringify(chunks[0].state));
          expect(await processBuffered(fromRows(rows), request, { resume })).toEqual(
            await processBuffered(fromRows(rows), request),
          );
        },
      ),
      { numRuns: 200 },
    );
  },
);

const LAST_20 = { window: { field: 'time', size: 20, step: 10 }, aggregate: { n: { op: 'count' } } } as const;
const counted = processStream(LAST_20, { every: 0 });
const counts = (source) =>
  source.pipe(
    counted,
    map(({ rows }: any) => String(rows[0].n)),
  );

it('expires panes by the clock while a caught-up source is idle', () =>
  runPageMarbles(({ pages, expectObservable }) => {
    expectObservable(counts(pages('5ms a 9ms b', { a: [{ time: 5 }], b: [{ time: 15 }] }))).toBe(
      '0 4ms 1 9ms 2 4ms 1 9ms 0',
    );
  }));

it('expires panes in a merge as in its shard', () =>
  runPageMarbles(({ pages, expectObservable }) => {
    const shard = pages('a', { a: [{ time: 0 }] }).pipe(processStream(LAST_20, { every: 0, state: true }));
    expectObservable(
      mergeStates(LAST_20, [shard], { every: 0 }).pipe(map(({ rows }) => String(rows[0].n))),
    ).toBe('(01) 16ms 0');
  }));

it('has expired the elapsed panes when it is restored from a checkpoint', () =>
  runPageMarbles(({ expectObservable }) => {
    const [stream, checkpoint] = [memoryStore().stream('metrics'), memoryCache()];
    void stream.append([{ time: 0 }]);
    const view = stream.values().pipe(
      processStream(LAST_20, { every: 0, checkpoint }),
      map(({ rows }) => String(rows[0].n)),
    );
    expectObservable(view, '^-!').toBe('1');
    expectObservable(timer(50).pipe(mergeMap(() => view)), '^ 99ms !').toBe('50ms (00)');
  }));

it('does not expire panes while the source is behind', () =>
  runPageMarbles(({ pages, expectObservable }) => {
    expectObservable(counts(pages('a 99ms e', { a: { values: [{ time: 0 }], behind: true }, e: {} }))).toBe(
      '(01) 96ms 1 19ms 0',
    );
  }));

it('counts a record from the future, or without a time, and keeps the window', async () => {
  const rows = [{ time: BASE }, { time: FAR_AHEAD }, {}];
  const result = await processBuffered(fromRows(rows), {
    window: { field: 'time', size: 10, step: 5 },
    aggregate: { n: { op: 'count' } },
  });
  expect(result).toMatchObject({
    rows: [{ n: 1 }],
    issues: [
      { code: 'FUTURE_RECORD', count: 1 },
      { code: 'MISSING_TIME', count: 1 },
    ],
  });
});

it('rejects an operator of class none, and names the alternative', async () => {
  const request = {
    window: { field: 'time', size: 10, step: 5 },
    aggregate: { p: { op: 'median', field: 'x' } },
  } as const;
  expect((await getRejection(processBuffered(fromRows([]), request))).message).toMatch(
    /^aggregate\.p: .*Use approxPercentile/,
  );
});

const ON_CLOCK = { ...LAST_20, window: { ...LAST_20.window, anchor: 'clock' } } as const;

it("ends the window at the clock with anchor: 'clock', whatever the event times are", () =>
  runPageMarbles(({ pages, expectObservable }) => {
    const source = pages('100ms a', { a: [{ time: 5 }, { time: 95 }, { time: 110 }, { time: 110 }] });
    const chunks$ = source.pipe(
      processStream(ON_CLOCK, { every: 0 }),
      map(({ rows, windowEnd }: any) => [rows[0].n, windowEnd]),
    );
    expectObservable(chunks$).toBe('a 99ms b 9ms c 19ms d', {
      a: [0, 10],
      b: [1, 110],
      c: [2, 120],
      d: [0, 140],
    });
  }));

it("shows no hour-old record with anchor: 'clock', unlike the default", async () => {
  const source = fromRows([{ time: Date.now() - 3_600_000 }]);
  const window = { field: 'time', size: 300_000, step: 1000 } as const;
  expect((await processBuffered(source, { ...LAST_20, window })).rows).toEqual([{ n: 1 }]);
  expect(
    (await processBuffered(source, { ...LAST_20, window: { ...window, anchor: 'clock' } })).rows,
  ).toEqual([{ n: 0 }]);
});

const LAST_MINUTE = { ...LAST_20, window: { field: 'time', size: 60_000, step: 1000 } } as const;
const createHistory = (length, start = BASE) =>
  Array.from({ length }, (_, second) => ({ time: start + second * 1000 }));

it.each([0, 1, 2, 500, 990, 1000])(
  'is not moved by one timestamp far ahead, at index %i of 1,000',
  async (index) => {
    const records = createHistory(1000).toSpliced(index, 0, { time: BASE + 86_400_000 });
    const expected = { rows: [{ n: 60 }], issues: [{ code: 'FUTURE_RECORD', count: 1 }] };
    expect(await processBuffered(fromRows(records), LAST_MINUTE)).toMatchObject(expected);
    const { state } = await processBuffered(fromRows(records.slice(0, index + 1)), LAST_MINUTE, {
      state: true,
    });
    const resume = JSON.parse(JSON.stringify(state));
    expect(await processBuffered(fromRows(records), LAST_MINUTE, { resume })).toMatchObject(expected);
  },
);

it('moves past a gap that a second record confirms, and with each record of a sparse series', async () => {
  const afterGap = [...createHistory(100), ...createHistory(2, BASE + 86_400_000)];
  expect(await processBuffered(fromRows(afterGap), LAST_MINUTE)).toMatchObject({
    rows: [{ n: 2 }],
    issues: [],
  });
  const hourly = Array.from({ length: 30 }, (_, hour) => ({ time: BASE + hour * 3_600_000 }));
  const chunks = await collectChunks(fromRows(hourly, { pageSize: 1 }), LAST_MINUTE);
  expect(chunks.map(({ windowEnd }) => windowEnd).slice(0, 30)).toEqual(
    hourly.map(({ time }) => time + 1000),
  );
});
