import * as fc from 'fast-check';
import { defineComponent, fromRows, processBuffered } from 'rx-tide';
import { asyncScheduler } from 'rxjs';
import { expect, it } from 'vitest';
import { createPage } from '../../src/core/page.ts';
import { IncrementalExecutor } from '../../src/engine/incremental-executor.ts';
import { applyEdits, isRowRange } from '../../src/engine/materializer.ts';
import { Transposer } from '../../src/engine/transposer.ts';
import { planRequest } from '../../src/plan/plan.ts';
import { createAllAggregates, listOperatorSpecs, expectClose } from '../support/requests.ts';

/** Depends on the order of its rows, and cannot retract. */
const last = defineComponent({
  name: 'last',
  version: 1,
  mergeability: 'mergeable',
  init: (): number | null => null,
  add: (_, value) => value,
  merge: (left, right) => right ?? left,
  result: (state) => state,
});
const options = { components: [last] };

/** A keyed table in a Map, which reuses row ids, with one request on it. */
function createModelTable(request, emit: any = 'snapshots') {
  const plan = planRequest(request, options);
  const transposer = new Transposer([...plan.fields.keys()]);
  const entries = new Map();
  const entriesByRowId: any[] = [];
  const freeIds: number[] = [];
  let [nextSequence, scanCount] = [0, 0];
  const createBatch = (list, weight?) => ({
    ...transposer.createBatch(createPage(-1, structuredClone(list.map(({ record }) => record)))),
    rowIds: Int32Array.from(list, ({ rowId }: any) => rowId),
    weights: weight && new Int8Array(list.length).fill(weight),
  });
  const source = {
    scan: () => (scanCount++, [createBatch([...entries.values()])]),
    read: (rowIds) => createBatch(Array.from(rowIds, (rowId: number) => entriesByRowId[rowId])),
    getSequence: (rowId) => entriesByRowId[rowId].sequence,
  };
  const executor = new IncrementalExecutor(plan, source, asyncScheduler, emit);
  function applyChange(id, fields) {
    const previous = entries.get(id);
    if (previous) executor.push(createBatch([previous], -1));
    if (!fields) {
      if (entries.delete(id)) freeIds.push(previous.rowId);
      return;
    }
    const entry = {
      rowId: previous?.rowId ?? freeIds.pop() ?? entriesByRowId.length,
      sequence: previous?.sequence ?? nextSequence++,
      record: { id, ...fields },
    };
    entries.set(id, (entriesByRowId[entry.rowId] = entry));
    executor.push(createBatch([entry]));
  }
  return {
    executor,
    applyChange,
    getRecords: () => [...entries.values()].map(({ record }) => record),
    getScanCount: () => scanCount,
  };
}

const nullable = (values) => fc.option(values, { freq: 8 });
const fields = fc.record(
  {
    key: nullable(fc.constantFrom('a', 'b', 'c')),
    x: nullable(fc.integer({ min: -9, max: 9 }).map((value) => value / 2)),
    y: nullable(fc.integer({ min: 1, max: 4 })),
    day: fc.constantFrom('2024-01-31', '2024-02-01', '2024-03-05'),
    amount: fc.constantFrom(1, 2, 'many'),
  },
  { noNullPrototype: true },
);
const change = fc.tuple(fc.nat(14), fc.option(fields, { freq: 3 }));
const steps = fc.array(
  fc.record({
    changes: fc.array(change, { maxLength: 5 }),
    invalidates: fc.nat(9).map((value) => value === 5),
  }),
  { minLength: 5, maxLength: 25 },
);

const n = { op: 'count' };
const sum = { op: 'sum', field: 'x' };
const { distinctSum, ...orderIndependent } = createAllAggregates();
const REQUESTS: [string, any][] = [
  ['every aggregator, in groups', { groupBy: ['key'], aggregate: orderIndependent }],
  [
    'every aggregator, in one group',
    { aggregate: { ...orderIndependent, distinctSum, last: { op: 'last', field: 'x' } } },
  ],
  [
    'filled buckets',
    {
      groupBy: [
        { op: 'date', field: 'day', unit: 'week', fill: true },
        'key',
        { op: 'range', field: 'y', width: 1, fill: true },
      ],
      aggregate: { n, sum, top: { op: 'max', field: 'x' } },
    },
  ],
  // Their totals depend on the order in which the groups appeared.
  [
    'aggregators that depend on order',
    {
      groupBy: ['key'],
      aggregate: { distinctSum, last: { op: 'last', field: 'x' } },
      return: { components: false },
    },
  ],
  [
    'two keys, sorted and paged',
    {
      groupBy: ['key', 'y'],
      aggregate: { n, sum },
      sort: [{ field: 'sum', desc: true }],
      offset: 1,
      limit: 3,
    },
  ],
  [
    'skipped values',
    { groupBy: ['key'], aggregate: { total: { op: 'sum', field: 'amount' } }, onInvalid: 'skip' },
  ],
  [
    'a window',
    { window: { field: 'day', size: 20 * 86_400_000, step: 86_400_000 }, groupBy: ['key'], aggregate: { n } },
  ],
  ['all records', { where: 'x > 0' }],
  [
    'a page of sorted records',
    { sort: [{ field: 'x', desc: true }], offset: 2, limit: 4, return: { columns: ['id', 'x'] } },
  ],
  ...listOperatorSpecs('groupers').map((spec): [string, any] => [
    `the grouper ${spec.op}`,
    { groupBy: [spec], aggregate: { n, sum } },
  ]),
  ...listOperatorSpecs('filters').map((spec): [string, any] => [
    `the filter ${spec.op}`,
    { filters: [spec], groupBy: ['key'], aggregate: { n } },
  ]),
  ...listOperatorSpecs('attributes').map((spec): [string, any] => [
    `the attribute ${spec.op}`,
    { attributes: { derived: spec } },
  ]),
  ...listOperatorSpecs('overlays').flatMap((spec): [string, any][] => [
    [
      `the overlay ${spec.op} on groups`,
      { groupBy: ['y'], aggregate: { x: sum }, overlays: { extra: spec }, limit: 2 },
    ],
    [`the overlay ${spec.op} on records`, { overlays: { extra: spec }, sort: ['y'] }],
  ]),
];

it.each(REQUESTS)('equals processBuffered after every flush, for %s', (_, request) =>
  fc.assert(
    fc.asyncProperty(steps, async (steps) => {
      const { executor, applyChange, getRecords } = createModelTable(request);
      let previous = { rows: [] as any[], json: '' };
      for (const { changes, invalidates } of steps) {
        if (invalidates) executor.invalidate();
        for (const [id, fields] of changes) applyChange(id, fields);
        const { edits, components, overlays, issues } = executor.flush();
        const { isChanged } = executor;
        const rows = applyEdits(previous.rows, edits);
        const expected = await processBuffered(fromRows(getRecords()), request, options);
        expectClose(
          { rows, components, overlays },
          { rows: expected.rows, components: expected.components, overlays: expected.overlays },
        );
        const countIssues = (list) => list.map(({ code, field, count }) => [code, field, count]);
        expect(countIssues(issues)).toEqual(countIssues(expected.issues));
        expect(executor.getRows()).toEqual(rows);
        const json = JSON.stringify([rows, overlays]);
        if (json !== previous.json) expect(isChanged).toBe(true);
        if (changes.length === 0 && !invalidates && previous.json) expect(isChanged).toBe(false);
        previous = { rows, json };
      }
    }),
    { numRuns: 12 },
  ),
);

it.each([
  ['key', { groupBy: ['key'], aggregate: { max: { op: 'max', field: 'x' } } }],
  ['id', { sort: ['x'], limit: 3 }],
])('emits only the rows that changed, by %s', (key, request) =>
  fc.assert(
    fc.asyncProperty(steps, async (steps) => {
      const { executor, applyChange, getRecords } = createModelTable(request, 'deltas');
      const rows = new Map();
      for (const { changes, invalidates } of steps) {
        if (invalidates) executor.invalidate();
        for (const [id, fields] of changes) applyChange(id, fields);
        const { edits, deletes = [] } = executor.flush();
        for (const row of deletes)
          expect([rows.get(row[key]) === row, rows.delete(row[key])]).toEqual([true, true]);
        for (const row of edits.filter((edit) => !isRowRange(edit))) {
          expect(row).not.toEqual(rows.get(row[key]));
          rows.set(row[key], row);
        }
        expect(new Set(rows.values())).toEqual(
          new Set((await processBuffered(fromRows(getRecords()), request as any)).rows),
        );
      }
    }),
    { numRuns: 40 },
  ),
);

it('refills a top N whose first row is always the one deleted, without a scan', () => {
  const { executor, applyChange, getScanCount } = createModelTable({ sort: ['x'], limit: 2 });
  for (let id = 0; id < 800; id++) applyChange(id, { x: id });
  for (let id = 0; id < 798; id++) {
    executor.flush();
    expect(executor.getRows().map(({ x }) => x)).toEqual([id, id + 1]);
    applyChange(id, null);
  }
  expect(getScanCount()).toBe(1);
});

it('keeps its memory flat while keys come and go', () => {
  const { executor, applyChange } = createModelTable({ groupBy: ['key'], aggregate: { n, sum } }, 'deltas');
  const byteLengths = Array.from({ length: 12_000 }, (_, index) => {
    applyChange(index % 10, { key: `key-${index}`, x: index });
    executor.flush();
    return executor.getByteLength();
  });
  expect(Math.max(...byteLengths.slice(3000))).toBeLessThan(1.1 * Math.max(...byteLengths.slice(0, 3000)));
  expect(executor.getRows()).toHaveLength(10);
});

it('fails for an invalid value only if its row is there at the flush', () => {
  const { executor, applyChange } = createModelTable({ aggregate: { sum } });
  executor.flush();
  applyChange(1, { x: 'many' });
  applyChange(1, { x: 2 });
  expect(executor.flush().edits).toEqual([{ sum: 2 }]);
  applyChange(2, { x: 'many' });
  expect(() => executor.flush()).toThrow('"many" is not a number');
});
