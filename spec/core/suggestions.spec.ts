import { csv, predict, processBuffered, synth } from 'rx-tide';
import { map } from 'rxjs';
import { expect, it } from 'vitest';

const getErrorMessage = (request, columns?) => predict(request, columns).errors[0]!.message;

it.each([
  ['cty', 'city'],
  ['dtae', 'date'],
  ['temp', 'temp_max'],
  ['mass', 'Body Mass (g)'],
])('treats %s as a typo of %s', (typed, intended) =>
  expect(getErrorMessage({ groupBy: [typed] }, ['id', intended])).toContain(`Did you mean "${intended}"?`),
);

it.each([
  ['city', 'qty'],
  ['x', 'y'],
  ['age', 'average'],
])('lists the choices for %s, which is not a typo of %s', (typed, other) =>
  expect(getErrorMessage({ groupBy: [typed] }, ['id', other])).toBe(
    `groupBy[0]: unknown column "${typed}". Use one of id, ${other}.`,
  ),
);

it.each([
  [{ where: 'year(date) > 2012' }, /Unknown function "year"\.$/],
  [{ timeZone: 'CET+1' }, /unknown time zone "CET\+1"\. Use a name such as/],
  [
    { aggregate: { g: { op: 'geomean', field: 'x' } } },
    /"geomean"\. Use one of count, .*percentile, .*mode\. Pass .* components\.$/,
  ],
])('suggests no dissimilar name for %j', (request, message) =>
  expect(getErrorMessage(request)).toMatch(message),
);

it('suggests a synonym of a distribution', () =>
  expect(() => synth({ rows: 1, fields: { x: { distribution: 'gaussian' } } } as any)).toThrow(
    'Did you mean "normal"?',
  ));

it('points to mapRecords where map has read a field of each page', async () => {
  const source = csv('wind\n1\n').pipe(map((page: any) => ({ x: page.wind })));
  await expect(
    processBuffered(source, { aggregate: { sum: { op: 'sum', field: 'x' } } }),
  ).rejects.toMatchObject({
    code: 'MISSING_PAGE',
    message: expect.stringContaining('mapRecords'),
  });
});
