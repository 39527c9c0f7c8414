// Results that stay live on a source that does not end.
import * as fc from 'fast-check';
import {
  chain,
  chainStream,
  facet,
  facetStream,
  fromRows,
  predict,
  processStream,
  requestHash,
} from 'rx-tide';
import { lastValueFrom, map, NEVER, Subject, toArray } from 'rxjs';
import { describe, expect, it } from 'vitest';
import { createPage } from '../../src/core/page.ts';
import { runMarbles } from '../support/marbles.ts';
import { collectChunks, getResultRows } from '../support/requests.ts';

const n = { op: 'count' } as const;
const sum = { op: 'sum', field: 'x' } as const;
const records = { a: { k: 'a', x: 2 }, b: { k: 'b', x: 6 }, c: { k: 'a', x: 1 } };
const collect = (results): Promise<any[]> => lastValueFrom(results.pipe(toArray()));

/** Asserts `select(chunk)` for the first chunk, and after each of three records on a feed that never ends. */
function expectLive(run, select, [w, x, y, z]: unknown[]) {
  runMarbles(({ cold, expectObservable }) =>
    expectObservable(run(cold('-a-b-c', records)).pipe(map(select))).toBe('wx-y-z', { w, x, y, z }),
  );
}
const process = (request) => (source) => source.pipe(processStream(request, { every: 0 }));

describe('a quiet feed', () => {
  it('emits an empty first chunk at once, which does not delay the next', () =>
    runMarbles(({ cold, expectObservable }) => {
      const chunks = cold('-a', records).pipe(processStream({ aggregate: { n } }));
      expectObservable(
        chunks.pipe(map(({ rows, sequence, lastOffset }) => [rows, sequence, lastOffset])),
      ).toBe('xy', {
        x: [[{ n: 0 }], 0, -1],
        y: [[{ n: 1 }], 1, 0],
      });
    }));

  it('emits nothing with every: Infinity', () =>
    runMarbles(({ expectObservable }) =>
      expectObservable(NEVER.pipe(processStream({}, { every: Infinity }))).toBe('-'),
    ));
});

describe('records with sort and limit', () => {
  it('are a running top N', () => {
    const { a, b, c } = records;
    expectLive(
      process({ sort: ['x'], limit: 2 }),
      ({ kind, rows }) => [kind, rows],
      [[], [a], [a, b], [c, a]].map((rows) => ['snapshot', rows]),
    );
    expect(predict({ sort: ['x'], limit: 2 })).toMatchObject({ kind: 'snapshot', streamable: true });
  });

  it('equal a stable sort in every chunk, across compactions, and keep their identity', () =>
    fc.assert(
      fc.asyncProperty(
        fc.integer({ min: 1, max: 5000 }),
        fc.nat(3),
        fc.integer({ min: 1, max: 20 }),
        fc.boolean(),
        async (multiplier, offset, limit, desc) => {
          const input = Array.from({ length: 4000 }, (_, id) => ({
            id,
            x: ((id * multiplier) % 97) - (id >> 5),
          }));
          const chunks = await collectChunks(fromRows(input, { pageSize: 450 }), {
            sort: [{ field: 'x', desc }],
            offset,
            limit,
          });
          const seenRows = new Map();
          for (const { rows, lastOffset } of chunks) {
            const sorted = input
              .slice(0, lastOffset + 1)
              .sort((left, right) => (left.x - right.x) * (desc ? -1 : 1));
            expect(rows).toEqual(sorted.slice(offset, offset + limit));
            for (const row of rows) expect(seenRows.getOrInsert(row.id, row)).toBe(row);
          }
        },
      ),
      { numRuns: 15 },
    ));
});

describe('offset', () => {
  const input = [5, 3, 1, 4, 2].map((x) => ({ x }));
  it.each([
    [{ offset: 1, limit: 2 }, [3, 1]],
    [{ offset: 3 }, [4, 2]],
    [{ offset: 3, sort: ['x'] }, [4, 5]],
    [{ offset: 1, limit: 2, groupBy: ['x'] }, [2, 3]],
    [{ offset: 9, groupBy: ['x'] }, []],
  ])('skips rows in %j', async (request, expected) => {
    for (const pageSize of [1, 2, 9]) {
      const chunks = await collectChunks(fromRows(input, { pageSize }), request);
      const rows = chunks[0].kind === 'append' ? chunks.flatMap((chunk) => chunk.rows) : chunks.at(-1).rows;
      expect(rows.map(({ x }) => x)).toEqual(expected);
    }
  });

  it('applies after overlays', async () => {
    const chunks = await collectChunks(fromRows(input), {
      offset: 2,
      limit: 2,
      overlays: { change: { op: 'deltaVsPrior', field: 'x' } },
    });
    expect(chunks.at(-1).overlays.change.values).toEqual([-2, 3]);
  });

  it('changes the hash unless it is 0, and must not be negative', async () => {
    expect([0, 1].map((offset) => requestHash({ offset }) === requestHash({}))).toEqual([true, false]);
    await expect(getResultRows([], { offset: -1 })).rejects.toMatchObject({ code: 'INVALID_REQUEST' });
  });
});

describe('a running chunk', () => {
  it('has the overlays, except those on a column of class none', () =>
    expectLive(
      process({
        groupBy: ['k'],
        aggregate: { sum, p50: { op: 'median', field: 'x' } },
        overlays: { share: { op: 'shareOfTotal', field: 'sum' }, late: { op: 'shareOfTotal', field: 'p50' } },
      }),
      ({ overlays }) => overlays,
      [[], [1], [1 / 4, 3 / 4], [1 / 3, 2 / 3]].map((values) => ({ share: { values, warnings: [] } })),
    ));

  it('reports a field that no record has, until one has it', () =>
    runMarbles(({ cold, expectObservable }) => {
      const chunks = process({ aggregate: { sum } })(cold('-m-a', { m: { k: 'a' }, ...records }));
      expectObservable(chunks.pipe(map(({ issues }: any) => issues.map(({ code }) => code)))).toBe('xy-x', {
        x: [],
        y: ['UNKNOWN_COLUMN'],
      });
    }));

  it('has behind until the head is reached', () => {
    const pages = new Subject();
    const flags: unknown[] = [];
    process({ aggregate: { n } })(pages).subscribe(({ rows, behind }) => flags.push([rows[0].n, behind]));
    pages.next(createPage(-1, [records.a], { behind: true }));
    pages.next(createPage(0, []));
    expect(flags).toEqual([
      [0, undefined],
      [1, true],
      [1, undefined],
    ]);
  });

  it('has the bounds of its window', () =>
    runMarbles(({ cold, expectObservable }) => {
      const chunks = process({ window: { field: 'at', size: 40, step: 20 }, aggregate: { n } })(
        cold('-a 19ms b', { a: { at: 1 }, b: { at: 21 } }),
      );
      expectObservable(
        chunks.pipe(map(({ windowStart, windowEnd }: any) => [windowStart, windowEnd])),
        '^ 30ms !',
      ).toBe('xy 19ms z', {
        x: [undefined, undefined],
        y: [-20, 20],
        z: [0, 40],
      });
    }));
});

describe('facetStream', () => {
  it('emits one result for each record of a feed', () =>
    expectLive(
      (source) =>
        facetStream(
          source,
          { fields: ['k', 'x'], filters: [{ op: 'include', field: 'k', values: ['a'] }] },
          { every: 0 },
        ),
      ({ facets, total, filtered }) => [facets.k.n, facets.x.n, total, filtered],
      [
        [0, 0, 0, 0],
        [1, 1, 1, 1],
        [2, 1, 2, 1],
        [3, 2, 3, 2],
      ],
    ));

  it('ends with the result of facet', async () => {
    const source = fromRows(Object.values(records), { pageSize: 1 });
    const results = await collect(facetStream(source, { fields: ['k', 'x'] }, { every: 0 }));
    expect(results.map(({ stop }) => stop)).toEqual([undefined, undefined, 'Done']);
    expect(results.at(-1)).toEqual({
      ...(await lastValueFrom(facet(source, { fields: ['k', 'x'] }))),
      progress: 1,
    });
  });
});

describe('chainStream', () => {
  const totals = { groupBy: ['k'], aggregate: { sum } } as const;

  it('runs the later stages for each chunk of the first', () =>
    expectLive(
      (source) =>
        chainStream(
          source,
          { stages: [totals, { aggregate: { p50: { op: 'median', field: 'sum' } } }] },
          { every: 0 },
        ),
      ({ rows }) => rows[0].p50,
      [null, 2, 4, 4.5],
    ));

  it('accumulates the rows of a first stage that returns records', () =>
    expectLive(
      (source) => chainStream(source, { stages: [{ where: 'x < 5' }, { aggregate: { sum } }] }, { every: 0 }),
      ({ rows }) => rows[0].sum,
      [0, 2, 2, 3],
    ));

  it.each([
    [[totals, { where: 'sum > 3' }], 3],
    [[{ groupBy: ['k'], aggregate: { p50: { op: 'median', field: 'x' } } }, { where: 'p50 > 3' }], 1],
  ])('ends with the result of chain: %j', async (stages: any, count) => {
    const source = fromRows(Object.values(records), { pageSize: 1 });
    const results = await collect(chainStream(source, { stages }, { every: 0 }));
    expect(results).toHaveLength(count);
    expect(results.at(-1)).toEqual({ ...(await lastValueFrom(chain(source, { stages }))), progress: 1 });
  });
});
