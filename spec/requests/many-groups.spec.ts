import { randomInt, randomLcg } from 'd3-random';
import * as fc from 'fast-check';
import { defineComponent, fromRows, processBuffered, processStream } from 'rx-tide';
import { lastValueFrom, tap } from 'rxjs';
import { describe, expect, it } from 'vitest';
import { collectChunks, getResultRows } from '../support/requests.ts';

const KEYS = 4000;
const getRandomKey = randomInt.source(randomLcg(0.3))(KEYS);
const sales = Array.from({ length: 8 * KEYS }, (_, index) => ({ k: `k${getRandomKey()}`, x: index % 97 }));

const total = (values) => values.reduce((sum, value) => sum + value, 0);
const MODELS = {
  count: (values) => values.length,
  sum: total,
  mean: (values) => total(values) / values.length,
  min: (values) => Math.min(...values),
  max: (values) => Math.max(...values),
  own: (values, factor) => factor * total(values),
};

/** Asserts that every chunk has the rows that a plain loop computes from the sales so far, with the columns in the request's order. */
async function expectCorrectChunks(aggregate: Record<string, any>, options = {}, factor = 1) {
  const chunks = await collectChunks(
    fromRows(sales, { pageSize: KEYS }),
    { groupBy: ['k'], aggregate },
    options,
  );
  expect(chunks).toHaveLength(8);
  for (const { rows, lastOffset } of chunks) {
    const groups = new Map<string, number[]>();
    for (const { k, x } of sales.slice(0, lastOffset + 1)) groups.set(k, [...(groups.get(k) ?? []), x]);
    const expected = [...groups.keys()]
      .sort()
      .map((k) => [
        ['k', k],
        ...Object.entries(aggregate).map(([name, spec]) => [name, MODELS[spec.op](groups.get(k), factor)]),
      ]);
    expect(JSON.stringify(rows.map(Object.entries))).toBe(JSON.stringify(expected));
    expect(Object.getPrototypeOf(rows.at(-1))).toBe(Object.prototype);
  }
}

describe('the rows of thousands of groups', () => {
  it('keep their identity while they do not change', async () => {
    const request = { groupBy: ['k'], aggregate: { v: { op: 'max', field: 'x' } } };
    const [before, last] = (await collectChunks(fromRows(sales, { pageSize: KEYS }), request)).slice(-2);
    const old = new Map<string, any>(before.rows.map((row) => [row.k, row]));
    const unchanged = last.rows.filter((row) => row.v === old.get(row.k)?.v);
    expect(unchanged.length).toBeGreaterThan(100);
    expect(last.rows.filter((row) => row === old.get(row.k))).toEqual(unchanged);
  });

  it('show the label of each grouper, after a request that differs only in a grouper', async () => {
    const days = Array.from({ length: 30_000 }, (_, at) => ({
      d: new Date(at * 86_400_000).toISOString(),
      k: at % 3,
    }));
    const getLastRows = async (groupBy) =>
      (await collectChunks(fromRows(days), { groupBy })).at(-1).rows.slice(-2);
    const [one, other] = days.slice(-2);
    const byDay = { op: 'date', field: 'd', unit: 'day' };
    expect(await getLastRows(['d'])).toEqual([{ d: one.d }, { d: other.d }]);
    expect(await getLastRows([byDay])).toEqual([{ d: one.d.slice(0, 10) }, { d: other.d.slice(0, 10) }]);
    expect((await getLastRows([byDay, 'k']))[1]).toEqual({ d: other.d.slice(0, 10), k: other.k });
  });

  it('are correct with many columns', () =>
    expectCorrectChunks(
      Object.fromEntries(
        Array.from({ length: 11 }, (_, at) => [
          `c${at}`,
          { op: ['count', 'sum', 'mean', 'min', 'max'][at % 5], field: 'x' },
        ]),
      ),
    ));

  it('have a column named __proto__', () =>
    expectCorrectChunks(JSON.parse('{"__proto__":{"op":"sum","field":"x"}}')));

  it('follow the parameters of their own request, after one with the same columns', async () => {
    const pairs = Array.from({ length: 200_000 }, (_, index) => ({ k: index >> 1, x: index }));
    for (const p of [0, 100]) {
      const rows = await getResultRows(pairs, {
        groupBy: ['k'],
        aggregate: { v: { op: 'percentile', field: 'x', p } },
      });
      expect([rows.length, rows.find(({ k, v }) => v !== 2 * k + p / 100)]).toEqual([100_000, undefined]);
    }
  });

  it('follow their own component, after another of the same name', async () => {
    for (const factor of [2, 3]) {
      const own = defineComponent({
        name: 'own',
        version: 1,
        mergeability: 'mergeable',
        init: () => 0,
        add: (state, value) => state + value,
        merge: (left, right) => left + right,
        result: (state) => factor * state,
      });
      await expectCorrectChunks({ v: { op: 'own', field: 'x' } }, { components: [own] }, factor);
    }
  });

  it('are correct for one column name under many operators', async () => {
    for (const op of ['count', 'sum', 'mean', 'min', 'max'])
      await expectCorrectChunks({ v: { op, field: 'x' } });
  });

  it('are not affected by a subscriber that reorders or empties the array', async () => {
    const request = { groupBy: ['k'], aggregate: { n: { op: 'count' } } } as const;
    const copies: unknown[] = [];
    await lastValueFrom(
      fromRows(sales).pipe(
        processStream(request, { every: 0 }),
        tap(({ rows, sequence }: any) => {
          copies.push([...rows]);
          if (sequence % 2 === 0) rows.reverse();
          else rows.length = 0;
        }),
      ),
    );
    const untouched = await collectChunks(fromRows(sales), request);
    expect(JSON.stringify(copies)).toBe(JSON.stringify(untouched.map(({ rows }) => rows)));
  });
});

describe('thousands of keys', () => {
  const request = { groupBy: ['k'], aggregate: { n: { op: 'count' } } };

  it('may be array indexes or inherited property names, and equal forms are one key', async () => {
    const odd = [
      '__proto__',
      'constructor',
      '',
      '007',
      '-0',
      'null',
      '4294967296.0',
      'é',
      'e\u0301',
      '7',
      7,
      null,
    ];
    const rows = await getResultRows([...sales, ...[...odd, ...odd].map((k) => ({ k }))], request);
    expect(rows.filter(({ k }) => !/^k\d/.test(k)).map(({ k, n }) => [k, n])).toEqual([
      ['', 2],
      ['-0', 2],
      ['007', 2],
      ['4294967296.0', 2],
      ['7', 4],
      ['__proto__', 2],
      ['constructor', 2],
      ['null', 2],
      ['é', 4],
      [null, 2],
    ]);
  });

  it('are each one group as they grow past 70,000', async () => {
    const keys = Array.from({ length: 70_001 }, (_, index) => ({ k: `k${index}` }));
    const rows = await getResultRows(
      keys.flatMap((row, index) => [row, keys[index >> 1], keys[keys.length - 1 - (index >> 1)]]),
      request,
    );
    expect(rows).toHaveLength(keys.length);
    expect(rows.filter(({ n }) => n !== 3)).toEqual([]);
  });
});

it('returns a group the same bits whether it is alone or not', () =>
  fc.assert(
    fc.asyncProperty(
      fc.array(fc.option(fc.double({ min: -1e9, max: 1e9, noNaN: true })), {
        minLength: 1,
        maxLength: 700,
        size: 'max',
      }),
      fc.integer({ min: 1, max: 100 }),
      async (values, pageSize) => {
        const aggregate = { sum: { op: 'sum', field: 'x' }, sd: { op: 'stddev', field: 'x' } } as const;
        const rows = values.map((x) => ({ k: 'a', x }));
        const [alone, beside] = await Promise.all(
          [rows, [{ k: 'b', x: 1 }, ...rows]].map((input) =>
            processBuffered(fromRows(input, { pageSize }), { groupBy: ['k'], aggregate }),
          ),
        );
        expect(alone.rows[0]).toEqual(beside.rows[0]);
      },
    ),
  ));
