import { draftRecords, fromRows } from 'rx-tide';
import { expect, it } from 'vitest';
import { recordEmissions } from '../support/reads.ts';

it('never changes the seed or what it emitted, and keeps untouched parts', () => {
  const seed = new Map<string, { n: number }>();
  const count = draftRecords((counts, key: string) => {
    if (!counts.has(key)) counts.set(key, { n: 0 });
    counts.get(key)!.n++;
  }, seed);
  const [first, second] = recordEmissions(fromRows(['a', 'b', 'a'], { pageSize: 2 }).pipe(count)).values.map(
    ({ value }) => value,
  );
  expect([seed.size, first.get('a'), second.get('a')]).toEqual([0, { n: 1 }, { n: 2 }]);
  expect(second.get('b')).toBe(first.get('b'));
});

it('discards the changes of a recipe that threw', () => {
  const recipe = (all, number) => {
    all.push(number);
    if (number === 3) throw new Error('no');
  };
  const { values, error } = recordEmissions(fromRows([1, 2, 3]).pipe(draftRecords(recipe, [] as number[])));
  expect([values, error.code]).toEqual([
    [{ value: [1, 2], count: 2, lastOffset: 1, done: false }],
    'FUNCTION_THREW',
  ]);
});

it('rejects a seed that cannot be drafted', () => {
  expect(() => draftRecords(() => {}, 0 as never)).toThrow(/plain object, array, Map or Set/);
});
