import { float32, tableFromArrays, tableToIPC } from '@uwdata/flechette';
import * as fc from 'fast-check';
import { processBuffered } from 'rx-tide';
import { readArrow } from 'rx-tide/arrow';
import { readRows } from 'rx-tide/node';
import { describe, expect, it } from 'vitest';
import { widenFloat32 } from '../../../src/sources/columnar/float32.ts';
import { writeWithDuckDb } from './support.ts';

describe('32-bit floats', () => {
  it('equal their decimal literals in Parquet, also where statistics skip row groups', async () => {
    const query = 'select ((i // 2048 + 1) / 10)::float as x, [0.1::float] as list from range(6144) t(i)';
    const source = readRows(await writeWithDuckDb(query, 'row_group_size 2048'));
    const countRows = async (where) =>
      (await processBuffered(source, { where, aggregate: { n: { op: 'count' } } })).rows[0]!.n;
    expect(await countRows('x == 0.1')).toBe(2048);
    expect(await countRows('x <= 0.2')).toBe(4096);
    expect(await countRows('x > 0.3')).toBe(0);
    expect((await processBuffered(source, { limit: 1 })).rows).toEqual([{ x: 0.1, list: [0.1] }]);
  });

  it('equal their decimal literals in Arrow', async () => {
    const x = [0.1, null, -19.99, 1.5e-30, 16_777_216];
    const bytes = tableToIPC(tableFromArrays({ x }, { types: { x: float32() } }), {})!;
    expect((await processBuffered(readArrow(bytes), {})).rows).toEqual(x.map((value) => ({ x: value })));
  });

  it('widen to a number that rounds back, and restore any fraction of six digits', async () => {
    const isReversible = (value) => Object.is(Math.fround(widenFloat32(value)), value);
    await fc.assert(fc.property(fc.float(), isReversible), { seed: 1, numRuns: 5000 });
    const decimals = fc
      .tuple(fc.integer({ min: -999_999, max: 999_999 }), fc.integer({ min: 0, max: 30 }))
      .map(([digits, scale]) => Number(`${digits}e-${scale}`));
    const isRestored = (decimal) => widenFloat32(Math.fround(decimal)) === decimal;
    await fc.assert(fc.property(decimals, isRestored), { seed: 1, numRuns: 5000 });
  });
});
