import { randomLcg } from 'd3-random';
import * as fc from 'fast-check';
import { defineComponent } from 'rx-tide';
import { describe, expect, it } from 'vitest';
import { BatchContext } from '../../src/components/batch-context.ts';
import { createBatchView } from '../../src/components/batch-view.ts';
import { createRetractableAccumulator } from '../../src/components/retraction/index.ts';
import { SortedMultiset } from '../../src/components/retraction/sorted-multiset.ts';
import { createPage } from '../../src/core/page.ts';
import { Transposer } from '../../src/engine/transposer.ts';
import { planRequest } from '../../src/plan/plan.ts';
import { listOperatorSpecs, expectClose, getResultRows } from '../support/requests.ts';

const GROUP_COUNT = 3;

/** One retractable accumulator over rows that are kept in order of first insertion. `g` is the group id. */
function createTable(spec, components: any[] = []) {
  const { definition, params } = planRequest({ aggregate: { value: spec } }, { components }).aggregates[0];
  const staleIds = new Set<number>();
  const accumulator = createRetractableAccumulator(definition.accumulator, params, (id) => staleIds.add(id));
  const [context, transposer] = [new BatchContext('UTC'), new Transposer(['x', 'y'])];
  const apply = (method, rows) =>
    accumulator[method](
      createBatchView(context, transposer.createBatch(createPage(-1, rows))),
      Int32Array.from(rows, ({ g }) => g),
    );
  const readValue = (source, id) => definition.getValue(source, id, params);
  accumulator.resize(GROUP_COUNT);
  const table = {
    accumulator,
    rows: new Map<unknown, any>(),
    recomputeCount: 0,
    /** Upserts a row, or deletes it without one. */
    set(key, row?) {
      if (table.rows.has(key)) apply('retract', [table.rows.get(key)]);
      if (row) apply('update', [row]);
      if (row) table.rows.set(key, row);
      else table.rows.delete(key);
    },
    recompute(id) {
      accumulator.resetGroup(id);
      apply(
        'update',
        [...table.rows.values()].filter(({ g }) => g === id),
      );
      staleIds.delete(id);
    },
    getValue(id = 0): any {
      if (staleIds.has(id)) table.recomputeCount++;
      if (staleIds.has(id)) table.recompute(id);
      return readValue(accumulator, id);
    },
    getTotal() {
      const total = new definition.accumulator(params);
      total.resize(1);
      total.merge(accumulator, new Int32Array(GROUP_COUNT));
      return readValue(total, 0);
    },
  };
  return table;
}

const sumOfSquares = {
  version: 1,
  mergeability: 'mergeable',
  init: () => 0,
  add: (sum, x) => sum + x * x,
  merge: (left, right) => left + right,
  result: (sum) => sum,
} as const;
const components = [
  defineComponent({ ...sumOfSquares, name: 'recomputed' }),
  defineComponent({ ...sumOfSquares, name: 'inverted', retract: (sum, x) => sum - x * x }),
  defineComponent({
    name: 'drafted',
    version: 1,
    mergeability: 'mergeable',
    init: () => ({ sum: 0 }),
    mutate: (state, x) => (state.sum += x),
    retract: (state, x) => (state.sum -= x),
    merge: (left, right) => ({ sum: left.sum + right.sum }),
    result: ({ sum }) => sum,
  }),
];

async function checkAgainstRecomputation(spec, x) {
  const row = fc.record({
    g: fc.nat(GROUP_COUNT - 1),
    x: fc.option(x),
    y: fc.option(fc.integer({ min: 1, max: 4 })),
  });
  const change = fc.record({ key: fc.nat(12), row: fc.option(row, { freq: 3 }), resets: fc.boolean() });
  const aggregate = async (rows) =>
    (await getResultRows(rows, { aggregate: { value: spec }, onInvalid: 'skip' }, { components }))[0].value;
  await fc.assert(
    fc.asyncProperty(fc.array(fc.array(change, { maxLength: 12 }), { maxLength: 8 }), async (steps) => {
      const table = createTable(spec, components);
      for (const changes of steps) {
        for (const { key, row } of changes) table.set(key, row);
        if (changes[0]?.resets) table.recompute(0);
        const rows = [...table.rows.values()];
        const values = Array.from({ length: GROUP_COUNT }, (_, id) => table.getValue(id));
        const expected = await getResultRows(
          rows,
          { groupBy: ['g'], aggregate: { value: spec }, onInvalid: 'skip' },
          { components },
        );
        expectClose(
          expected.map(({ g }) => ({ g, value: values[g] })),
          expected,
        );
        // Merging groups reorders the rows, and distinctSum depends on their order.
        if (spec.op !== 'distinctSum') expectClose(table.getTotal(), await aggregate(rows));
      }
    }),
    { numRuns: 40 },
  );
}

describe('after any upserts and deletes, the value equals a run over the current rows', () => {
  const numbers = fc.oneof(
    fc.integer({ min: 1, max: 3 }),
    fc.integer({ min: -1e5, max: 1e5 }).map((cents) => cents / 100),
  );
  it.each([...listOperatorSpecs('aggregators'), ...components.map(({ name }) => ({ op: name, field: 'x' }))])(
    '$op',
    (spec) => checkAgainstRecomputation(spec, numbers),
  );

  const anyValue = fc.constantFrom(3, '10', 'apple', 'pear', '2024-03-01', 'Jan 5, 2025', '$4.00');
  it.each(['min', 'max', 'mode', 'distinctCount'])('%s of strings, dates and numbers', (op) =>
    checkAgainstRecomputation({ op, field: 'x' }, anyValue),
  );
});

it.each([
  ['sum', 0.1 + 0.5, 0],
  ['mean', 0.2, 0],
  ['max', 0.3, 0],
  ['median', 0.2, 0],
  ['variance', 0.01, 1],
  ['kurtosis', -1.5, 1],
])('%s does not drift when huge values are inserted and deleted', (op, expected, recomputeCount) => {
  const table = createTable({ op, field: 'x' });
  [0.1, 1e299, 0.2, 1e200, -3e150, 0.3].forEach((x, key) => table.set(key, { g: 0, x }));
  for (const key of [1, 4, 3]) table.set(key);
  expect(table.getValue()).toBeCloseTo(expected, 13);
  expect(table.recomputeCount).toBe(recomputeCount);
});

it('keeps a sum exact over values of any magnitude', async () => {
  const values = fc.array(fc.double({ min: -1e300, max: 1e300, noNaN: true }), { maxLength: 30 });
  await fc.assert(
    fc.property(values, (transients) => {
      const table = createTable({ op: 'sum', field: 'x' });
      transients.forEach((x, key) => table.set(key, { g: 0, x }));
      table.set('remaining', { g: 0, x: 1e-7 });
      transients.forEach((_, key) => table.set(key));
      expect([table.getValue(), table.recomputeCount]).toEqual([1e-7, 0]);
    }),
  );
});

it('recovers a sum that overflowed', () => {
  const table = createTable({ op: 'sum', field: 'x' });
  [1e308, 1e308, 5].forEach((x, key) => table.set(key, { g: 0, x }));
  for (const key of [0, 1]) table.set(key);
  expect(table.getValue()).toBe(5);
});

it('keeps a variance accurate over a drifting window, and rarely recomputes it', () => {
  const [table, random] = [createTable({ op: 'variance', field: 'x' }), randomLcg(0.5)];
  for (let index = 0; index < 50_000; index++) {
    table.set(index % 1000, { g: 0, x: 1e12 + index + random() });
    table.getValue();
  }
  const deviations = [...table.rows.values()].map(({ x }) => x - 1e12 - 49_500);
  const mean = deviations.reduce((sum, x) => sum + x) / 1000;
  expect(table.getValue() / (deviations.reduce((sum, x) => sum + (x - mean) ** 2, 0) / 999)).toBeCloseTo(
    1,
    10,
  );
  expect(table.recomputeCount).toBeLessThan(20);
});

it.each([
  [{ op: 'distinctCount', field: 'x' }, 100],
  [{ op: 'mode', field: 'x' }, 'value-39900'],
  [{ op: 'max', field: 'x' }, 'value-39999'],
  [{ op: 'distinctSum', field: 'y', by: 'x' }, 200],
])('frees the memory of retracted values: %j', (spec, expected) => {
  const table = createTable(spec);
  for (let index = 0; index < 40_000; index++) table.set(index % 100, { g: 0, x: `value-${index}`, y: 2 });
  expect(table.getValue()).toBe(expected);
  expect(table.accumulator.getByteLength()).toBeLessThan(300_000);
});

it.each([
  ['random values', (random) => random() * 1000, 0],
  ['few distinct values', (random) => Math.floor(random() * 5), 0],
  ['rising values', (_, index) => index, 2],
  ['falling values', (_, index) => -index, 2],
  ['converging values', (random, index) => (random() - 0.5) / (1 + index), 2],
])('keeps the range of a sliding window over %s, and rarely recomputes it', (_, getValue, recomputeCount) => {
  const [table, random] = [createTable({ op: 'range', field: 'x' }), randomLcg(0.3)];
  const values: number[] = [];
  for (let index = 0; index < 8000; index++) {
    values[index % 1500] = getValue(random, index);
    table.set(index % 1500, { g: 0, x: values[index % 1500] });
    expect(table.getValue()).toBe(Math.max(...values) - Math.min(...values));
  }
  expect(table.recomputeCount).toBeLessThanOrEqual(recomputeCount);
});

it('keeps a multiset in the order of a sorted array across block splits', () => {
  const [multiset, random] = [new SortedMultiset<number>((left, right) => left - right), randomLcg(0.1)];
  const items = Array.from({ length: 5000 }, () => Math.floor(random() ** 4 * 300));
  for (const item of items) multiset.add(item);
  for (const item of items.splice(0, 3000)) multiset.delete(item);
  items.sort((left, right) => left - right);
  expect(items.map((_, rank) => multiset.getAtRank(rank))).toEqual(items);
  expect([multiset.size, multiset.getMin(), multiset.getMax()]).toEqual([2000, items[0], items.at(-1)]);
});
