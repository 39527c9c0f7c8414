import { collectRecords, limitRecords, processBuffered, synth } from 'rx-tide';
import { lastValueFrom } from 'rxjs';
import { expect, it } from 'vitest';

const rowsOf = async (source) => ((await lastValueFrom(source.pipe(collectRecords()))) as any).value;

it.each([
  [{ distribution: 'uniform', min: 2, max: 8 }, 5, 3],
  [{ distribution: 'normal', mean: 10, stddev: 2 }, 10, 4],
  [{ distribution: 'lognormal', mu: 0, sigma: 0.5 }, Math.exp(0.125), (Math.exp(0.25) - 1) * Math.exp(0.25)],
  [{ distribution: 'poisson', lambda: 7 }, 7, 7],
  [{ distribution: 'category', values: [0, 10, 99], weights: [1, 3, 0] }, 7.5, 18.75],
])('samples %o with its mean and variance', async (x: any, mean, variance) => {
  const aggregate = {
    mean: { op: 'mean', field: 'x' },
    variance: { op: 'variance', field: 'x' },
    nulls: { op: 'nullCount', field: 'x' },
  } as const;
  const { rows } = await processBuffered(
    synth({ rows: 100_000, fields: { x: { ...x, nullRate: 0.1 } } }, { seed: 1 }),
    { aggregate },
  );
  expect(rows[0].mean! / mean).toBeCloseTo(1, 1.7);
  expect(rows[0].variance! / variance).toBeCloseTo(1, 1.2);
  expect(rows[0].nulls / 100_000).toBeCloseTo(0.1, 2);
});

const spec = {
  rows: 2500,
  fields: {
    id: { distribution: 'sequence', start: 10, step: 2 },
    on: { distribution: 'bernoulli', p: 0.2 },
    day: { distribution: 'date', from: '2024-02-28', to: '2024-03-01' },
    price: { distribution: 'uniform', max: 100, decimals: 1 },
  },
} as const;

it('samples sequences, booleans, dates and rounded numbers', async () => {
  const rows = await rowsOf(synth(spec, { seed: 1 }));
  expect(rows.map(({ id }) => id)).toEqual(rows.map((_, index) => 10 + 2 * index));
  expect(rows.filter(({ on }) => on === true).length / 2500).toBeCloseTo(0.2, 1);
  expect(new Set(rows.map(({ day }) => day))).toEqual(new Set(['2024-02-28', '2024-02-29', '2024-03-01']));
  expect(rows.filter(({ price }) => !/^\d+(\.\d)?$/.test(String(price)))).toEqual([]);
});

it('returns the same rows for a seed, from any offset, and others for another', async () => {
  const rows = await rowsOf(synth(spec, { seed: 1 }));
  expect(await rowsOf(synth(spec, { seed: 1, after: 1233 }))).toEqual(rows.slice(1234));
  expect(await rowsOf(synth(spec, { seed: 2 }))).not.toEqual(rows);
});

it('is lazy', async () => {
  expect(await rowsOf(synth({ ...spec, rows: 1e15 }).pipe(limitRecords(2)))).toHaveLength(2);
});

it.each([
  [{ distribution: 'norml' }, 'fields.x.distribution'],
  [{ distribution: 'category', values: ['a'], weights: [1, 2] }, 'fields.x.weights'],
  [{ distribution: 'date', from: 'soon', to: '2024-01-01' }, 'fields.x.from'],
])('rejects %o', (x: any, path) => {
  expect(() => synth({ rows: 1, fields: { x } })).toThrow(
    expect.objectContaining({ code: 'INVALID_REQUEST', details: expect.objectContaining({ path }) }),
  );
});
