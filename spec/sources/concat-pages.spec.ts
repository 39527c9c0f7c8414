import { collectRecords, concatPages, csv, fromRows, processBuffered, takeRecords } from 'rx-tide';
import { lastValueFrom, of, timer } from 'rxjs';
import { expect, it } from 'vitest';
import { runPageMarbles, recordEmissions } from '../support/reads.ts';

it('joins reads with consecutive offsets, and subscribes to each in turn', () =>
  runPageMarbles(({ pages, expectStop, expectSubscriptions }) => {
    const second = pages('-c-|');
    expectStop(concatPages(pages('-a-b|'), second).pipe(collectRecords())).toBe('-------|', {
      value: ['a', 'b', 'c'],
      lastOffset: 2,
      stop: 'Done',
    });
    expectSubscriptions(second.subscriptions).toBe('----^--!');
  }));

it('ends at a stop other than Done, so an incomplete read is never Done', () =>
  runPageMarbles(({ pages, expectStop }) => {
    const joined = concatPages(pages('-a').pipe(takeRecords({ timeout: 3 })), pages('-c|'));
    expectStop(joined.pipe(collectRecords())).toBe('---|', { value: ['a'], stop: 'Timeout', done: false });
  }));

it.each([-1, 0, 1, 2, 3, 4])('resumes after offset %i', (after) => {
  const joined = concatPages(fromRows([0, 1]), fromRows<number>([]), of(2), fromRows([3, 4]), { after });
  expect(recordEmissions(joined.pipe(collectRecords())).values).toMatchObject([
    { value: [0, 1, 2, 3, 4].slice(after + 1), lastOffset: 4, stop: 'Done' },
  ]);
});

it('is Done at once with nothing to join', async () => {
  expect(await lastValueFrom(concatPages())).toMatchObject({ stop: 'Done', lastOffset: -1 });
});

it('runs a request over files whose columns are in different orders', async () => {
  const joined = concatPages(csv('k,v\na,1\nb,2\n'), csv('v,k\n3,b\n'));
  const { rows } = await processBuffered(joined, {
    groupBy: ['k'],
    aggregate: { sum: { op: 'sum', field: 'v' } },
  });
  expect(rows).toEqual([
    { k: 'a', sum: 1 },
    { k: 'b', sum: 5 },
  ]);
});

it('joins thousands of parts that end at once, after one that does not', async () => {
  const joined = concatPages(timer(1), ...Array(5000).fill(fromRows([1])));
  expect(await lastValueFrom(joined)).toMatchObject({ stop: 'Done', lastOffset: 5000, progress: 1 });
});
