import * as fc from 'fast-check';
import { composeStream, fromRows, mergeStates, processBuffered, processStream, streamResult } from 'rx-tide';
import { lastValueFrom, map, toArray } from 'rxjs';
import { describe, expect, it } from 'vitest';
import { materializePatches } from '../../src/engine/materializer.ts';
import { processPatches } from '../../src/requests/process.ts';
import { runMarbles } from '../support/marbles.ts';
import { collectChunks } from '../support/requests.ts';

const aggregate = {
  n: { op: 'count' },
  sum: { op: 'sum', field: 'x' },
  max: { op: 'max', field: 'x' },
} as const;
const byKey = (left, right) => left.k - right.k;

/** Applies each delta by key, checks that it has no redundant row, and returns the rows after each. */
function applyDeltas(chunks) {
  const rows = new Map();
  return chunks.map(({ kind, upserts, deletes }) => {
    expect(kind).toBe('delta');
    for (const row of deletes) {
      expect(row).toEqual(rows.get(row.k));
      rows.delete(row.k);
    }
    for (const row of upserts) {
      expect(JSON.stringify(row)).not.toBe(JSON.stringify(rows.get(row.k)));
      rows.set(row.k, row);
    }
    return [...rows.values()].sort(byKey);
  });
}

/** Groups, sorts and limits with plain array methods. */
function computeExpectedRows(records, { sort, limit }) {
  const rows = [...Map.groupBy(records, ({ k }: any) => k)].map(([k, group]) => {
    const values = group.map(({ x }: any) => x);
    return { k, n: values.length, sum: values.reduce((sum, x) => sum + x, 0), max: Math.max(...values) };
  });
  rows.sort(byKey);
  for (const { field, desc } of sort)
    rows.sort((left, right) => (left[field] - right[field]) * (desc ? -1 : 1));
  return rows.slice(0, limit || Infinity);
}

const scenario = fc.record({
  // The larger key range exceeds the rows that a top N retains.
  records: fc.constantFrom(8, 900).chain((max) =>
    fc.array(fc.record({ k: fc.noBias(fc.nat(max)), x: fc.integer({ min: -50, max: 50 }) }), {
      minLength: max,
      maxLength: 2 * max + 1,
      size: 'max',
    }),
  ),
  pageCount: fc.integer({ min: 1, max: 12 }),
  sort: fc.array(fc.record({ field: fc.constantFrom('k', 'n', 'sum', 'max'), desc: fc.boolean() }), {
    maxLength: 1,
  }),
  limit: fc.constantFrom(0, 1, 3, 300),
});

describe("emit: 'deltas'", () => {
  it('agrees with the snapshots and with a model after every chunk', () =>
    fc.assert(
      fc.asyncProperty(scenario, async ({ records, pageCount, sort, limit }) => {
        const source = fromRows(records, { pageSize: Math.ceil(records.length / pageCount) });
        const request = { groupBy: ['k'], aggregate, sort, limit };
        const snapshots = await collectChunks(source, request);
        const expected = snapshots.map(({ lastOffset }) =>
          computeExpectedRows(records.slice(0, lastOffset + 1), request),
        );
        expect(JSON.stringify(snapshots.map(({ rows }) => rows))).toBe(JSON.stringify(expected));
        const applied = applyDeltas(await collectChunks(source, request, { emit: 'deltas' }));
        expect(JSON.stringify(applied)).toBe(JSON.stringify(expected.map((rows) => rows.toSorted(byKey))));
      }),
      { numRuns: 60 },
    ));

  it('refills a top N when every retained row falls out of it', async () => {
    const keys = Array.from({ length: 1000 }, (_, k) => k);
    const records = [...keys.map((k) => ({ k, x: k })), ...keys.slice(500).map((k) => ({ k, x: -1000 }))];
    const request = {
      groupBy: ['k'],
      aggregate: { sum: aggregate.sum },
      sort: [{ field: 'sum', desc: true }],
      limit: 1,
    };
    const chunks = await collectChunks(fromRows(records, { pageSize: 1000 }), request, { emit: 'deltas' });
    expect(chunks.map(({ upserts, deletes }) => [upserts, deletes])).toEqual([
      [[{ k: 999, sum: 999 }], []],
      [[{ k: 499, sum: 499 }], [{ k: 999, sum: 999 }]],
    ]);
  });

  it('deletes a group that leaves the window', () =>
    runMarbles(({ cold, expectObservable }) => {
      const source = cold('a---b---c', { a: { k: 1, at: 0 }, b: { k: 2, at: 4 }, c: { k: 2, at: 8 } });
      const request = { window: { field: 'at', size: 8, step: 4 }, groupBy: ['k'] } as const;
      const changes = source.pipe(
        processStream(request, { emit: 'deltas', every: 0 }),
        map(({ upserts, deletes }) => [upserts, deletes]),
      );
      expectObservable(changes, '^--------!').toBe('(ea)b---c', {
        e: [[], []],
        a: [[{ k: 1 }], []],
        b: [[{ k: 2 }], []],
        c: [[], [{ k: 1 }]],
      });
    }));

  it('upserts every row in the last chunk when an aggregate of class none appears', async () => {
    const records = [
      { k: 1, x: 5 },
      { k: 2, x: 7 },
    ];
    const request = { groupBy: ['k'], aggregate: { p50: { op: 'median', field: 'x' } } };
    const chunks = await collectChunks(fromRows(records, { pageSize: 1 }), request, { emit: 'deltas' });
    expect(
      chunks.map(({ upserts, components, stop }) => [upserts, components.aggregate.p50.n, stop]),
    ).toEqual([
      [[{ k: 1 }], 1, undefined],
      [
        [
          { k: 1, p50: 5 },
          { k: 2, p50: 7 },
        ],
        2,
        'Done',
      ],
    ]);
  });

  it('works in composeStream, streamResult and mergeStates', async () => {
    const source = fromRows([{ k: 1 }, { k: 2 }, { k: 1 }], { pageSize: 1 });
    const request = { groupBy: ['k'], aggregate: { n: aggregate.n } } as const;
    const options = { emit: 'deltas', every: 0 } as const;
    const composed = await lastValueFrom(
      composeStream(source, { requests: [request] }, options).pipe(toArray()),
    );
    const shard = source.pipe(processStream(request, { state: true, every: 0 }));
    for (const chunks of [
      composed.map(({ chunk }) => chunk),
      await Array.fromAsync(streamResult(source, request, options).chunks),
      await lastValueFrom(mergeStates(request, [shard], options).pipe(toArray())),
    ]) {
      expect(chunks.map(({ upserts }) => upserts)).toEqual([
        [{ k: 1, n: 1 }],
        [{ k: 2, n: 1 }],
        [{ k: 1, n: 2 }],
      ]);
    }
  });

  it('upserts the rows of a top N of records', async () => {
    const chunks = await collectChunks(
      fromRows([{ x: 2 }, { x: 3 }, { x: 1 }]),
      { sort: ['x'], limit: 2 },
      { emit: 'deltas' },
    );
    expect(chunks.flatMap(({ upserts }) => upserts)).toEqual([{ x: 1 }, { x: 2 }]);
  });

  it.each([
    [{ return: { columns: ['n'] } }, 'return.columns must include "k"'],
    [{ overlays: { share: { op: 'shareOfTotal', field: 'n' } } }, 'overlays cannot be used'],
  ])('rejects %j', async (stages, message) => {
    await expect(
      collectChunks(fromRows([]), { groupBy: ['k'], aggregate, ...stages }, { emit: 'deltas' }),
    ).rejects.toMatchObject({
      code: 'INVALID_OPTION',
      message: expect.stringContaining(message),
    });
  });

  it('is not an option of processBuffered', async () => {
    await expect(processBuffered(fromRows([]), {}, { emit: 'deltas' } as never)).rejects.toMatchObject({
      code: 'INVALID_OPTION',
    });
  });
});

describe('patches', () => {
  it.each([
    ['JSON', (patch) => JSON.parse(JSON.stringify(patch))],
    ['structuredClone', structuredClone],
  ])('reproduce the snapshots, and the identity of unchanged rows, after %s', (_, copyPatch) =>
    fc.assert(
      fc.asyncProperty(scenario, async ({ records, pageCount, sort, limit }) => {
        const source = fromRows(records, { pageSize: Math.ceil(records.length / pageCount) });
        const request = {
          groupBy: ['k'],
          aggregate: { max: aggregate.max },
          sort: sort.map(({ desc }) => ({ field: 'max', desc })),
          limit,
        };
        const patches = processPatches(source, request, { every: 0 }).pipe(
          map(({ patch }) => copyPatch(patch)),
        );
        const chunks = await lastValueFrom(patches.pipe(materializePatches(), toArray()));
        expect(JSON.stringify(chunks)).toBe(JSON.stringify(await collectChunks(source, request)));
        for (const [index, { rows }] of chunks.slice(1).entries()) {
          const previousRows = new Map(chunks[index].rows.map((row) => [JSON.stringify(row), row]));
          expect(rows.filter((row) => (previousRows.get(JSON.stringify(row)) ?? row) !== row)).toEqual([]);
        }
      }),
      { numRuns: 20 },
    ),
  );

  it('do not take an appended record that is an array for a range of rows', async () => {
    const chunks = await collectChunks(
      fromRows([
        [0, 1],
        [2, 3],
      ]),
      {},
    );
    expect(chunks.flatMap(({ rows }) => rows)).toEqual([
      [0, 1],
      [2, 3],
    ]);
  });
});
