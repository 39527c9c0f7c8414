import { randomLcg, randomLogNormal, randomPareto } from 'd3-random';
import { fromRows, mergeStates, processStream } from 'rx-tide';
import { lastValueFrom } from 'rxjs';
import { describe, expect, it } from 'vitest';
import { collectChunks, getResultRows } from '../support/requests.ts';

const computeAggregate = async (values, spec) =>
  (
    await getResultRows(
      values.map((x) => ({ x })),
      { aggregate: { result: { field: 'x', ...spec } } },
    )
  )[0].result;

/** Returns the row of one run, and that of seven shards merged. */
async function runSingleAndSharded(values, aggregate) {
  const rows = values.map((x) => ({ x }));
  const shards = [0, 1, 2, 3, 4, 5, 6].map((shard) =>
    fromRows(rows.filter((_, index) => index % 7 === shard)).pipe(
      processStream({ aggregate }, { state: true, every: Infinity }),
    ),
  );
  return [
    (await getResultRows(rows, { aggregate }))[0],
    (await lastValueFrom(mergeStates({ aggregate }, shards))).rows[0],
  ];
}

it('sums without losing small values among large ones', async () => {
  expect(await computeAggregate([1, 1e100, 1, -1e100], { op: 'sum' })).toBe(2);
  expect(await computeAggregate(Array(10).fill(0.1), { op: 'sum' })).toBe(1);
});

it('keeps the variance of values far from zero, and after an outlier as first value', async () => {
  expect(
    await computeAggregate(
      [4, 7, 13, 16].map((x) => x + 1e12),
      { op: 'variance' },
    ),
  ).toBe(30);
  const count = 200_000;
  // One value of 1e9 among zeros and ones has this variance exactly.
  const exact = (1e18 + count / 2 - (1e9 + count / 2) ** 2 / (count + 1)) / count;
  expect(
    (await computeAggregate([1e9, ...Array.from({ length: count }, (_, index) => index % 2)], {
      op: 'variance',
    })) / exact,
  ).toBeCloseTo(1, 11);
});

// Critical values of Student's t, from printed tables.
it.each([
  [0.95, 1, 12.7062047],
  [0.95, 2, 4.30265273],
  [0.95, 9, 2.26215716],
  [0.99, 30, 2.74999565],
  [0.9, 120, 1.6576509],
  [0.95, 1000, 1.96233908],
  [0.95, 10_000, 1.96020124],
])('bounds the mean at confidence %d with %i degrees of freedom', async (confidence, degrees, t) => {
  const values = Array.from({ length: degrees + 1 }, (_, index) => index);
  const standardError = Math.sqrt((degrees + 2) / 12);
  expect(
    ((await computeAggregate(values, { op: 'ciUpper', confidence })) - degrees / 2) / standardError,
  ).toBeCloseTo(t, 6);
  expect(
    (degrees / 2 - (await computeAggregate(values, { op: 'ciLower', confidence }))) / standardError,
  ).toBeCloseTo(t, 6);
});

it('has no bounds for one value', async () =>
  expect(await computeAggregate([1], { op: 'ciLower' })).toBeNull());

describe('sketches', () => {
  const random = randomLcg(0.3);
  const [lognormal, pareto] = [randomLogNormal.source(random)(3, 3), randomPareto.source(random)(0.7)];

  it.each([
    ['lognormal', lognormal],
    ['Pareto', pareto],
    ['negative', () => -lognormal()],
    ['mostly zero', () => (random() < 0.7 ? 0 : pareto() * 1e-9)],
  ])('keeps percentiles of %s data within 1%, merged and not', async (_, sample) => {
    const values = Array.from({ length: 50_001 }, () => sample());
    const sorted = values.toSorted((left, right) => left - right);
    const ps = [0, 1, 25, 50, 90, 95, 99, 99.9, 100];
    for (const row of await runSingleAndSharded(
      values,
      Object.fromEntries(ps.map((p) => [p, { op: 'approxPercentile', field: 'x', p }])),
    )) {
      for (const p of ps)
        expect(Math.abs(row[p] - sorted[Math.round(500 * p)])).toBeLessThanOrEqual(
          0.01 * Math.abs(sorted[Math.round(500 * p)]),
        );
    }
  });

  it('computes exact percentiles for a group with few values', async () => {
    const values = [-118.47, -118.1, -118.3, -118.2, -118.4];
    expect(await computeAggregate(values, { op: 'approxPercentile', p: 50 })).toBe(-118.3);
    expect(await computeAggregate(values, { op: 'approxPercentile', p: 95 })).toBeCloseTo(-118.12, 10);
  });

  it('follows narrow data that lies within one bucket, merged and not', async () => {
    const values = Array.from({ length: 10_001 }, () => -118.47 + 0.37 * random());
    const sorted = values.toSorted((left, right) => left - right);
    const ps = [5, 50, 95];
    const aggregate = Object.fromEntries(ps.map((p) => [p, { op: 'approxPercentile', field: 'x', p }]));
    for (const row of await runSingleAndSharded(values, aggregate))
      for (const p of ps) expect(Math.abs(row[p] - sorted[100 * p])).toBeLessThan(0.01);
  });

  it('stays within 1% where the values of a bucket are concentrated at one end', async () => {
    for (const [common, rare] of [
      [1, 1.0156],
      [1.0156, 1],
      [-1, -1.0156],
      [-1.0156, -1],
    ]) {
      for (const p of [1, 99]) {
        const estimate = await computeAggregate([rare, ...Array(1000).fill(common)], {
          op: 'approxPercentile',
          p,
        });
        expect(Math.abs(estimate / common - 1)).toBeLessThanOrEqual(0.01);
      }
    }
  });

  it.each([100, 512, 513, 3000, 40_000, 300_000])(
    'counts about %i distinct values within 2%, merged and not',
    { tags: 'slow' },
    async (count) => {
      for (const toValue of [(id) => id, (id) => `user-${id}`, (id) => id / 100]) {
        const values = [
          ...Array(count).keys(),
          ...Array.from({ length: 20_000 }, () => Math.floor(pareto()) % count),
        ].map(toValue);
        for (const { result: estimate } of await runSingleAndSharded(values, {
          result: { op: 'approxDistinct', field: 'x' },
        })) {
          expect(Math.abs(estimate - count)).toBeLessThanOrEqual(count <= 512 ? 0 : 0.02 * count);
        }
      }
    },
  );
});

describe('min and max', () => {
  const computeMinMax = async (values) => [
    await computeAggregate(values, { op: 'min' }),
    await computeAggregate(values, { op: 'max' }),
  ];

  it('order numeric strings as numbers', async () =>
    expect(await computeMinMax(['10', 'NA', '9', 9.5])).toEqual([9, 10]));
  it('order strings by code point', async () =>
    expect(await computeMinMax(['b', '😀', 'B', '\uffff'])).toEqual(['B', '😀']));
  it('order dates by time', async () => {
    expect(
      await computeMinMax(['Mar 1, 2024', '2024-01-01T23:00:00-05:00', new Date('2024-01-02T01:00:00Z')]),
    ).toEqual(['2024-01-02T01:00:00.000Z', 'Mar 1, 2024']);
  });
  it.each([
    [
      ['1917', 'Avatar', 'Up'],
      ['1917', 'Up'],
    ],
    [
      ['Up', 'Avatar', '1917'],
      ['1917', 'Up'],
    ],
  ])('read %j as strings, in any order', async (values, expected) =>
    expect(await computeMinMax(values)).toEqual(expected),
  );

  it.each([
    [['tbd', '9', '10', '100'], 0, [9, 100]],
    [[9, 10, '-', 100], 2, [9, 100]],
    [['unknown', '3 Mar 2024', '10 Jan 2025'], 0, ['3 Mar 2024', '10 Jan 2025']],
    [['b', 7, 'a'], 1, ['a', 'b']],
  ])('reject or skip the type mismatch in %j', async (values, offset, [min, max]) => {
    await expect(computeMinMax(values)).rejects.toMatchObject({ code: 'INVALID_VALUE', details: { offset } });
    const request = {
      groupBy: ['k'],
      aggregate: { min: { op: 'min', field: 'x' }, max: { op: 'max', field: 'x' } },
      onInvalid: 'skip',
    };
    const rows = values.map((x, index) => ({ k: Number(index === offset), x }));
    expect((await collectChunks(fromRows(rows, { pageSize: 1 }), request)).at(-1)).toMatchObject({
      rows: [
        { min, max },
        { min: null, max: null },
      ],
      issues: [{ code: 'INVALID_VALUE', field: 'x', count: 1 }],
    });
  });
});
