import { filterRecords, scanRecords } from 'rx-tide';
import { it } from 'vitest';
import { runPageMarbles } from '../support/reads.ts';

it('emits after each page that advanced lastOffset, and only the last has a stop', () =>
  runPageMarbles(({ pages, expectObservable }) => {
    const read = pages('w-x-w-y-|', { w: { behind: true }, x: [1, 2], y: [9] }).pipe(
      filterRecords((number) => number < 5),
      scanRecords((sum, number) => sum + number, 0),
    );
    expectObservable(read).toBe('--a---b-(c|)', {
      a: { value: 3, count: 2, lastOffset: 1, done: false },
      b: { value: 3, count: 2, lastOffset: 2, done: false },
      c: { value: 3, count: 2, lastOffset: 2, stop: 'Done', done: true },
    });
  }));

it('tests until on the value after folding', () =>
  runPageMarbles(({ pages, expectStop }) => {
    const read = pages('-x', { x: [4, 5, 6] }).pipe(
      scanRecords((sum, number) => sum + number, 0, { until: (sum) => sum > 8 }),
    );
    expectStop(read).toBe('-|', { stop: 'Match', value: 9, lastOffset: 1 });
  }));
