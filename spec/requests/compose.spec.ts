import { chain, compose, composeStream, csv, facet, fromRows, processBuffered } from 'rx-tide';
import { lastValueFrom, toArray } from 'rxjs';
import { describe, expect, it } from 'vitest';
import { getRejection } from '../support/reads.ts';

const rows = [
  { region: 'CA', kind: 'a', x: 10 },
  { region: 'NY', kind: 'a', x: 20 },
  { region: 'CA', kind: 'b', x: 30 },
  { region: 'TX', kind: 'b', x: 0 },
  { region: null, kind: 'b', x: null },
];
const sum = { op: 'sum', field: 'x' } as const;
const byRegion = { groupBy: ['region'], aggregate: { sum } } as const;

function counted() {
  const source = { scans: 0, [Symbol.iterator]: () => (source.scans++, rows.values()) };
  return source;
}

describe('compose', () => {
  const requests = [
    byRegion,
    { where: 'x > 10', limit: 1 },
    { aggregate: { mid: { op: 'median', field: 'x' } } },
  ] as const;

  it('returns each request its own result, in one scan', async () => {
    const source = counted();
    const result = await lastValueFrom(compose(fromRows(source, { pageSize: 2 }), { requests }));
    expect(source.scans).toBe(1);
    expect(result).toEqual({
      responses: await Promise.all(requests.map((request) => processBuffered(fromRows(rows), request))),
      overlays: {},
      stop: 'Done',
      lastOffset: 4,
    });
  });

  it('scans again only for the request that needs it', async () => {
    const source = counted();
    const scored = {
      attributes: { unit: { op: 'normalized', field: 'x' } },
      aggregate: { top: { op: 'max', field: 'unit' } },
    } as const;
    const { responses } = await lastValueFrom(
      compose(fromRows(source), { requests: [scored, { aggregate: { sum } }] }),
    );
    expect([source.scans, responses[0].rows, responses[1].rows]).toEqual([2, [{ top: 1 }], [{ sum: 60 }]]);
  });

  it('compares two results by key, before either is sorted or limited', async () => {
    const { overlays } = await lastValueFrom(
      compose(fromRows(rows), {
        requests: [
          { ...byRegion, where: 'kind == "b"', sort: ['sum'] },
          { ...byRegion, limit: 1 },
          { aggregate: { all: sum } },
        ],
        overlays: {
          index: { op: 'indexVsSlot', slot: 0, reference: 1, field: 'sum' },
          gap: { op: 'deltaVsSlot', slot: 0, reference: 2, field: 'sum', referenceField: 'all' },
        },
      }),
    );
    expect(overlays).toEqual({
      index: { values: [null, null, 75], warnings: [expect.stringContaining('zero for 2')] },
      gap: { values: [-60, -60, -30], warnings: [] },
    });
  });

  it.each([
    ['x == 20', [null, null], '2 of the rows, such as ["CA"]'],
    ['x == 10', [20, null], '1 of the rows, such as ["TX"]'],
  ])('warns of rows that a reference of %s has no keys for', async (where, values, warning) => {
    const requests = [
      { ...byRegion, where: 'x == 30 || x == 0' },
      { ...byRegion, where },
    ];
    const overlays = { gap: { op: 'deltaVsSlot', slot: 0, reference: 1, field: 'sum' } } as const;
    expect((await lastValueFrom(compose(fromRows(rows), { requests, overlays }))).overlays).toEqual({
      gap: { values, warnings: [expect.stringContaining(warning)] },
    });
  });

  it('streams the chunks of each request, ending each with its stop', async () => {
    const emitted = await lastValueFrom(
      composeStream(fromRows(rows, { pageSize: 2 }), { requests }, { every: 0 }).pipe(toArray()),
    );
    const stops = (slot) => emitted.filter(({ index }) => index === slot).map(({ chunk }) => chunk.stop);
    expect([0, 1, 2].map(stops)).toEqual([
      [undefined, undefined, 'Done'],
      ['MaxRecords'],
      [undefined, undefined, 'Done'],
    ]);
  });

  it('fails with the path into the composition', async () => {
    const overlays = { o: { op: 'deltaVsSlot', slot: 0, reference: 3, field: 'sum' } } as const;
    expect(
      (await getRejection(compose(fromRows(rows), { requests: [byRegion, { limit: -1 }] }))).details.path,
    ).toBe('requests[1].limit');
    expect((await getRejection(compose(fromRows(rows), { requests, overlays }))).details.path).toBe(
      'overlays.o.reference',
    );
    expect(
      (
        await getRejection(
          composeStream(fromRows(rows), {
            requests,
            overlays: { o: { ...overlays.o, reference: 0 } },
          } as any),
        )
      ).details.path,
    ).toBe('overlays');
  });
});

describe('chain', () => {
  it('feeds each stage the rows of the one before, and returns each stage’s components', async () => {
    const result = await lastValueFrom(
      chain(fromRows(rows), {
        stages: [byRegion, { where: 'sum > 0' }, { aggregate: { mean: { op: 'mean', field: 'sum' } } }],
      }),
    );
    expect(result).toMatchObject({ rows: [{ mean: 30 }], stop: 'Done', lastOffset: 4 });
    expect(result.stages.map(({ components }) => components!.run)).toEqual([
      { total: 5, filtered: 5 },
      { total: 4, filtered: 2 },
      { total: 2, filtered: 2 },
    ]);
  });

  it('rejects a column that the stage before does not return, before reading', async () => {
    const source = counted();
    const error = await getRejection(chain(fromRows(source), { stages: [byRegion, { where: 'summ > 0' }] }));
    expect([error.details, source.scans]).toEqual([{ path: 'stages[1].where', nearest: 'sum' }, 0]);
  });
});

describe('facet', () => {
  it('leaves each field’s own filters out of its counts', async () => {
    const filters = [
      { op: 'include', field: 'Region', values: ['CA'] },
      { op: 'include', field: 'kind', values: ['b'] },
    ] as const;
    expect(await lastValueFrom(facet(fromRows(rows), { fields: ['region', 'kind'], filters }))).toEqual({
      facets: {
        region: {
          kind: 'values',
          n: 2,
          nNull: 1,
          distinct: 2,
          values: [
            { value: 'CA', count: 1 },
            { value: 'TX', count: 1 },
          ],
        },
        kind: {
          kind: 'values',
          n: 2,
          nNull: 0,
          distinct: 2,
          values: [
            { value: 'a', count: 1 },
            { value: 'b', count: 1 },
          ],
        },
      },
      total: 5,
      filtered: 1,
      issues: [],
      stop: 'Done',
      lastOffset: 4,
    });
  });

  it('summarizes numbers, in bins of a round width', async () => {
    const { facets } = await lastValueFrom(
      facet(fromRows(rows), {
        fields: [
          { field: 'x', bins: 3 },
          { field: 'kind', top: 1 },
        ],
      }),
    );
    expect(facets.x).toEqual({
      kind: 'numeric',
      n: 4,
      nNull: 1,
      min: 0,
      max: 30,
      mean: 15,
      histogram: [
        { from: 0, to: 20, count: 2 },
        { from: 20, to: 40, count: 2 },
      ],
    });
    expect(facets.kind).toMatchObject({ distinct: 2, values: [{ value: 'b', count: 3 }] });
  });

  it('bins more values than the limit on groups when it has a width, and otherwise suggests one', async () => {
    const many = fromRows(Array.from({ length: 100 }, (_, index) => ({ x: index / 4 + 1 })));
    const options = { limits: { groups: 10 } };
    expect((await getRejection(facet(many, { fields: ['x'] }, options))).message).toContain(
      'give the field a width',
    );
    expect(
      (await lastValueFrom(facet(many, { fields: [{ field: 'x', width: 20 }] }, options))).facets.x,
    ).toMatchObject({
      min: 1,
      max: 25.75,
      mean: 13.375,
      histogram: [
        { from: 0, count: 76 },
        { from: 20, count: 24 },
      ],
    });
  });

  const column = (cells) => csv(`x\n${cells.join('\n')}\n`);
  const upTo = (last) => Array.from({ length: last }, (_, index) => index + 1);

  it.each([
    ['#DIV/0!', [10, '#DIV/0!', 50], 30],
    ['oops', ['oops', ...upTo(11)], 6],
    ['#NAME?', [...upTo(2001), '#NAME?'], 1001],
  ])('rejects or skips %s in a field of numbers', async (text, cells, mean) => {
    const source = column(cells);
    expect(await getRejection(facet(source, { fields: ['x'] }))).toMatchObject({
      code: 'INVALID_VALUE',
      details: { field: 'x', text },
    });
    expect(await lastValueFrom(facet(source, { fields: ['x'], onInvalid: 'skip' }))).toMatchObject({
      facets: { x: { kind: 'numeric', mean, nNull: 1 } },
      issues: [{ code: 'INVALID_VALUE', field: 'x', count: 1 }],
    });
    const { facets } = await lastValueFrom(facet(source, { fields: [{ field: 'x', kind: 'values' }] }));
    expect(facets.x).toMatchObject({ distinct: cells.length });
  });

  it.each([
    ['a scale', [...upTo(5), ...upTo(5), '6+']],
    ['codes with zeros', ['007', 12, '#REF!']],
    ['codes with letters', [...upTo(12), 'A1', 'B2']],
  ])('counts the values of %s', async (_, cells) =>
    expect(await lastValueFrom(facet(column(cells), { fields: ['x'] }))).toMatchObject({
      facets: { x: { kind: 'values', n: cells.length } },
      issues: [],
    }),
  );

  it('names a cell that is not a number in a numeric facet', async () => {
    expect(
      (await getRejection(facet(csv('x\n1\nabc\n'), { fields: [{ field: 'x', kind: 'numeric' }] }))).details,
    ).toMatchObject({ line: 3, text: 'abc' });
  });
});
