import { filterRecords, processStream } from 'rx-tide';
import { identity, map, range } from 'rxjs';
import { expect, it } from 'vitest';
import { describeSource } from '../../src/core/source.ts';
import { openPages } from '../../src/operators/open-pages.ts';
import { runPageMarbles, recordEmissions } from '../support/reads.ts';

const COUNT = { aggregate: { n: { op: 'count' } } } as const;
const toRow = () => map((letter) => ({ letter }));

it.each([
  ['plain values', identity],
  ['a step', filterRecords(() => true)],
])('includes every value from %s in the next chunk that is due', (_, step: any) =>
  runPageMarbles(({ cold, expectObservable }) => {
    const counts = cold('-ab-cd-e-------f-g#').pipe(
      toRow(),
      step,
      processStream(COUNT, { every: 5 }),
      map(({ rows }) => String(rows[0].n)),
    );
    expectObservable(counts).toBe('01----4----5----6-(7#)');
  }),
);

it('stops at the value that reaches a row limit', () =>
  runPageMarbles(({ cold, expectStop, expectSubscriptions }) => {
    const source = cold('a-b-c');
    expectStop(source.pipe(toRow(), processStream({ limit: 2 }))).toBe('--|', {
      stop: 'MaxRecords',
      lastOffset: 1,
    });
    expectSubscriptions(source.subscriptions).toBe('^-!');
  }));

it('reports an invalid value of a source that stays open, with every: Infinity', () =>
  runPageMarbles(({ cold, expectObservable }) => {
    const sums = cold('-a').pipe(
      toRow(),
      processStream({ aggregate: { sum: { op: 'sum', field: 'letter' } } }, { every: Infinity }),
    );
    expectObservable(sums).toBe('-#', {}, expect.objectContaining({ code: 'INVALID_VALUE' }));
  }));

it('buffers at most 1,000 values, and preserves the offsets of a filter', () => {
  const getPages = (source) =>
    recordEmissions<any>(openPages(describeSource(source), { getBatchDelay: () => 10 })).values;
  expect(getPages(range(2500)).map(({ values }) => values.length)).toEqual([1000, 1000, 500, 0]);
  expect(getPages(range(6).pipe(filterRecords((value) => value % 2 === 0)))[0]).toMatchObject({
    values: [0, 2, 4],
    offsets: [0, 2, 4],
    lastOffset: 5,
  });
});
