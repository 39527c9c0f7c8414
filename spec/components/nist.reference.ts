import { readFileSync } from 'node:fs';
import { fromRows, mergeStates, processStream } from 'rx-tide';
import { lastValueFrom } from 'rxjs';
import { expect, it } from 'vitest';
import { getResultRows } from '../support/requests.ts';

const readDataset = (name) =>
  readFileSync(new URL(`../../../shared/data/nist/${name}`, import.meta.url), 'utf8');
const countCorrectDigits = (actual, certified) =>
  -Math.log10(Math.abs(actual - certified) / Math.abs(certified));
/** For these two data sets, the rounding of the inputs to doubles limits the accuracy. */
const SD_DIGITS = { NumAcc3: 9.4, NumAcc4: 8.2 };

it.each(Object.entries<any>(JSON.parse(readDataset('univariate.json'))))(
  'returns the certified values of %s, in one run and in shards',
  async (name, { n, mean, sd, values }) => {
    const request = {
      aggregate: { n: { op: 'count' }, mean: { op: 'mean', field: 'x' }, sd: { op: 'stddev', field: 'x' } },
    } as const;
    const rows = values.map((x) => ({ x }));
    const shards = [0, 1, 2].map((shard) =>
      fromRows(rows.filter((_, index) => index % 3 === shard)).pipe(processStream(request, { state: true })),
    );
    for (const [row] of [
      await getResultRows(rows, request),
      (await lastValueFrom(mergeStates(request, shards))).rows,
    ]) {
      expect(row.n).toBe(n);
      expect(countCorrectDigits(row.mean, mean)).toBeGreaterThan(14);
      expect(countCorrectDigits(row.sd, sd)).toBeGreaterThan(SD_DIGITS[name] ?? 12);
    }
  },
);

it('returns the certified line of Norris', async () => {
  const rows = [...readDataset('Norris.dat').matchAll(/^\s*([\d.]+)\s+([\d.]+)\s*$/gm)].map(([, y, x]) => ({
    y,
    x,
  }));
  const [fit] = await getResultRows(rows, {
    aggregate: {
      n: { op: 'count' },
      slope: { op: 'slope', field: 'y', by: 'x' },
      intercept: { op: 'intercept', field: 'y', by: 'x' },
    },
  });
  expect(fit.n).toBe(36);
  expect(countCorrectDigits(fit.slope, 1.00211681802045)).toBeGreaterThan(13);
  expect(countCorrectDigits(fit.intercept, -0.262323073774029)).toBeGreaterThan(11);
});
