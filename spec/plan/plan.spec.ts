import { createHash } from 'node:crypto';
import * as fc from 'fast-check';
import { processBuffered, requestHash, TideError } from 'rx-tide';
import { defer, EMPTY } from 'rxjs';
import { describe, expect, it, vi } from 'vitest';
import { getRejection } from '../support/reads.ts';
import { listOperatorSpecs, getResultRows } from '../support/requests.ts';

const n = { op: 'count' };
const formula = (expression) => ({ op: 'formula', expression });

describe('validation', () => {
  it.each([
    [{ groupby: ['a'] }, 'groupby', 'groupBy'],
    [{ aggregate: { m: { op: 'meen', field: 'x' } } }, 'aggregate.m.op', 'mean'],
    [{ aggregate: { m: { op: 'toString' } } }, 'aggregate.m.op'],
    [{ aggregate: { m: { op: 'mean', feild: 'x' } } }, 'aggregate.m.feild', 'field'],
    [{ aggregate: { m: { op: 'mean' } } }, 'aggregate.m.field'],
    [{ aggregate: { m: { op: 'percentile', field: 'x', p: 101 } } }, 'aggregate.m.p'],
    [{ aggregate: [n] }, 'aggregate'],
    [{ groupBy: [{ op: 'date', field: 'd', unit: 'months' }] }, 'groupBy[0].unit', 'month'],
    [{ groupBy: [{ op: 'range', field: 'x', width: 0 }] }, 'groupBy[0].width'],
    [{ groupBy: ['n'], aggregate: { n } }, 'aggregate.n'],
    [{ filters: [{ op: 'include', field: 'x', values: [1, {}] }] }, 'filters[0].values[1]'],
    [{ aggregate: { total: n }, sort: ['totl'] }, 'sort[0].field', 'total'],
    [{ aggregate: { total: n }, return: { columns: ['Total'] } }, 'return.columns[0]', 'total'],
    [{ aggregate: { n }, overlays: { s: { op: 'shareOfTotal', field: 'N' } } }, 'overlays.s.field', 'n'],
    [{ attributes: { a: formula('b'), b: formula('a + 1') } }, 'attributes.a'],
    [{ attributes: { a: formula('1') }, where: 'a > 0' }, 'where'],
    [{ timeZone: 'Europe/Berln' }, 'timeZone', 'Europe/Berlin'],
    [{ limit: -1 }, 'limit'],
    [{ window: { field: 't', size: 10, step: 3 }, aggregate: { n } }, 'window.step'],
    [null, ''],
  ] as [any, string, string?][])('rejects %j at %s, before reading', async (request, path, nearest) => {
    const open = vi.fn(() => EMPTY);
    const error = await getRejection(processBuffered(defer(open), request));
    expect(error).toMatchObject({ code: 'INVALID_REQUEST', details: { path, ...(nearest && { nearest }) } });
    expect(open).not.toHaveBeenCalled();
  });

  it('returns a result or a TideError for any request', { tags: 'slow' }, async () => {
    const anyValue = fc.oneof(
      fc.anything({ maxDepth: 2, withBigInt: true, withMap: true, withDate: true, withNullPrototype: true }),
      fc.constantFrom('x', 'key', 0, 1e308, 1e-320, 2.5),
    );
    const spec = (kind) =>
      fc
        .tuple(
          fc.constantFrom(...listOperatorSpecs(kind)),
          fc.dictionary(
            fc.constantFrom('op', 'field', 'by', 'p', 'width', 'as', 'values', 'min', 'bands', 'window'),
            anyValue,
            { maxKeys: 1 },
          ),
        )
        .map(([valid, changes]) => ({ ...valid, ...changes }));
    const list = (item) => fc.oneof({ arbitrary: fc.array(item, { maxLength: 2 }), weight: 9 }, anyValue);
    const named = (item) =>
      fc.oneof(
        { arbitrary: fc.dictionary(fc.constantFrom('x', 'm', '__proto__'), item), weight: 9 },
        anyValue,
      );
    const stages = {
      filters: list(spec('filters')),
      attributes: named(spec('attributes')),
      groupBy: list(spec('groupers')),
      aggregate: named(spec('aggregators')),
      overlays: named(spec('overlays')),
      sort: list(anyValue),
      limit: anyValue,
      return: anyValue,
      window: anyValue,
      timeZone: anyValue,
      where: anyValue,
    };
    const entries = fc.array(
      fc.oneof(...Object.entries(stages).map(([key, value]) => value.map((stage) => [key, stage]))),
      { maxLength: 3 },
    );
    await fc.assert(
      fc.asyncProperty(entries, async (parts) => {
        const outcome = await getResultRows(
          [
            { x: 1, y: 2, day: '2024-01-01' },
            { x: 2.5, key: 'a' },
          ],
          Object.fromEntries(parts),
        ).catch((error) => error);
        expect(Array.isArray(outcome) || outcome instanceof TideError ? 'typed' : outcome).toBe('typed');
      }),
      { numRuns: 3000 },
    );
  });
});

describe('requestHash', () => {
  const plain = {
    where: 'a > 1 && b in ["x"]',
    groupBy: ['k'],
    aggregate: { lo: { op: 'ciLower', field: 'x' }, n },
    sort: ['n'],
  };
  const verboseRequest = {
    sort: [{ field: 'n', desc: false }],
    aggregate: { n: { op: 'count', field: undefined }, lo: { field: 'x', op: 'ciLower', confidence: 0.95 } },
    groupBy: [{ op: 'category', field: 'k', as: 'k' }],
    where: " (`a`>1.0)&&b in['x'] ",
    filters: [],
    attributes: {},
    limit: 0,
    return: { components: true, columns: [] },
    timeZone: 'UTC',
    onInvalid: 'fail',
  };
  const canonicalJson =
    '{"aggregate":{"lo":{"field":"x","op":"ciLower"},"n":{"op":"count"}},"groupBy":["k"],"sort":[{"field":"n"}],"where":"a > 1 && b in [\\"x\\"]"}';

  // These must never change: users keep hashes in caches and file names.
  it.each([
    ['request', plain, canonicalJson],
    ['request', verboseRequest, canonicalJson],
    ['request', {}, '{}'],
    ['composed', { requests: [verboseRequest], overlays: {} }, `{"requests":[${canonicalJson}]}`],
    ['chain', { stages: [verboseRequest, { limit: 1 }] }, `{"stages":[${canonicalJson},{"limit":1}]}`],
    [
      'facet',
      { fields: ['a', { field: 'b', bins: 20, top: 3 }], filters: [] },
      '{"fields":[{"field":"a"},{"field":"b","top":3}]}',
    ],
    [
      'synth',
      { rows: 2, fields: { a: { distribution: 'normal', mean: 0, stddev: 2, nullRate: 0 } } },
      '{"fields":{"a":{"distribution":"normal","stddev":2}},"rows":2}',
    ],
  ] as [any, object, string][])('is pinned for a %s: %#', (tag, request, json) => {
    expect(requestHash(request, tag)).toBe(
      createHash('sha256').update(`${tag}\0${json}`).digest('hex').slice(0, 32),
    );
  });

  it('differs for whatever changes the result', () => {
    const changes = [
      {},
      { return: { precision: 3 } },
      { limit: 1 },
      { where: 'a > 1 && (b in ["x"] || c)' },
      { where: 'a > 1 && b in ["x"] || c' },
      { where: 'a > "1" && b in ["x"]' },
      { timeZone: 'Asia/Tokyo' },
    ];
    expect(new Set(changes.map((change) => requestHash({ ...plain, ...change }))).size).toBe(changes.length);
  });
});
