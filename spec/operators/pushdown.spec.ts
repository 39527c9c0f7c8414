import { csv, filterRecords, limitRecords, processBuffered, takeRecords } from 'rx-tide';
import { expect, it } from 'vitest';
import { createSource, describeSource } from '../../src/core/source.ts';

const CONTENT = `key,amount,unused\n${Array.from({ length: 3000 }, (_, index) => `k,${index},x\n`).join('')}`;

async function sumThrough(step) {
  const reader = describeSource(csv(CONTENT));
  let requestedColumns;
  const source = createSource({
    ...reader,
    open(options) {
      requestedColumns = options.columns;
      return reader.open(options);
    },
  });
  const result = await processBuffered(source.pipe(step), {
    aggregate: { sum: { op: 'sum', field: 'amount' } },
  });
  return { requestedColumns, sum: result.rows[0].sum, stop: result.stop, lastOffset: result.lastOffset };
}

it.each([1, 7, 1000, 1500, 2999])('pushes columns down through limitRecords(%i)', async (count) => {
  expect(await sumThrough(limitRecords(count))).toEqual({
    requestedColumns: ['amount'],
    sum: (count * (count - 1)) / 2,
    stop: 'MaxRecords',
    lastOffset: count - 1,
  });
});

it('pushes columns down through a time limit', async () => {
  expect(await sumThrough(takeRecords({ timeout: 60_000 }))).toMatchObject({
    requestedColumns: ['amount'],
    sum: 4_498_500,
    stop: 'Done',
  });
});

it.each([
  ['a predicate', filterRecords(({ unused }) => unused === 'x')],
  ['until', takeRecords({ until: ({ unused }) => unused !== 'x' })],
  ['maxBytes', takeRecords({ maxBytes: 1e9 })],
])('requests complete rows for a step with %s', async (_, step) => {
  expect(await sumThrough(step)).toMatchObject({ requestedColumns: undefined, sum: 4_498_500 });
});
