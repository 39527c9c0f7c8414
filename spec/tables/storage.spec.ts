import { randomLcg } from 'd3-random';
import * as fc from 'fast-check';
import { BehaviorSubject } from 'rxjs';
import { expect, it } from 'vitest';
import { IntegerVector } from '../../src/tables/integer-vector.ts';
import { RowKeyMap } from '../../src/tables/row-key-map.ts';
import { applyChanges, createFedTable, record, recordQuery } from './support.ts';

it('maps keys to ids as a Map does, while its hash table grows and entries are deleted', () => {
  const [ids, expected, random] = [new RowKeyMap(), new Map(), randomLcg(0.7)];
  const keys = [
    0,
    -1,
    2 ** 31,
    -(2 ** 31),
    0.5,
    'a',
    true,
    ...Array.from({ length: 300 }, (_, index) => (index + 1) << 10),
  ];
  for (let id = 1; id < 5000; id++) {
    const key = keys[Math.floor(random() * keys.length)];
    if (expected.delete(key)) ids.delete(key);
    else ids.add(key, expected.set(key, id).get(key));
    if (id % 20 === 0)
      expect(keys.map((each) => ids.get(each))).toEqual(keys.map((each) => expected.get(each) ?? 0));
  }
});

it('stores integers beyond 32 bits, and zeros without memory', () => {
  const vector = new IntegerVector();
  vector.set(100, 0);
  expect(vector.getByteLength()).toBe(0);
  vector.set(1, -7);
  vector.set(3, 2 ** 40 + 1);
  expect([0, 1, 3, 100].map((id) => vector.get(id))).toEqual([0, -7, 2 ** 40 + 1, 0]);
});

it('returns each cell as it was written, when a field of small integers gets other values', async () => {
  const cell = fc.oneof(
    { arbitrary: fc.constantFrom(0, 1, -1, 32_767, -32_767, null), weight: 5 },
    fc.constantFrom(-0, 32_768, -32_768, 65_536, 0.5, Infinity, '1', true),
  );
  const row = fc.record({ id: fc.nat(5), x: cell }, { requiredKeys: ['id'], noNullPrototype: true });
  await fc.assert(
    fc.property(fc.array(row), (upserts) => {
      const [{ table, send }, rows] = [createFedTable(), new Map()];
      recordQuery(table, { limit: 1 });
      const changes = upserts.map((upsert) => ({ upsert }));
      send(changes);
      applyChanges(rows, changes);
      expect(recordQuery(table, {}).last.rows).toEqual([...rows.values()]);
    }),
  );
});

it('keeps the order of first insertion while the ids of deleted rows are reused', () => {
  const [{ table, send }, rows, random] = [
    createFedTable({ key: 'id', retention: { maxRows: 60 } }),
    new Map(),
    randomLcg(0.2),
  ];
  const query = recordQuery(table, {});
  for (let step = 0; step < 300; step++) {
    const changes = Array.from({ length: 10 }, () => {
      const id = Math.floor(random() * 120);
      return random() < 0.4 ? { delete: id } : { upsert: { id, step } };
    });
    send(changes);
    applyChanges(rows, changes);
    for (const id of [...rows.keys()].slice(0, -60)) rows.delete(id);
    expect(query.last.rows).toEqual([...rows.values()]);
  }
});

it('applies each of 31 entries of a cross-filter', () => {
  const [{ table, send }, filters] = [createFedTable(), new BehaviorSubject({})];
  const views = { all: { aggregate: { n: { op: 'count' } } } };
  const crossfilter = record(table.observeCrossfilter(views, filters, { every: 0 }));
  send(Array.from({ length: 40 }, (_, id) => ({ upsert: { id } })));
  for (let id = 0; id < 31; id++) {
    filters.next({ ...filters.value, [id]: [{ op: 'exclude', field: 'id', values: [id] }] });
    expect(crossfilter.last.views.all.rows).toEqual([{ n: 39 - id }]);
  }
  send([{ upsert: { id: 30 } }, { upsert: { id: 40 } }]);
  expect(crossfilter.last.views.all.rows).toEqual([{ n: 10 }]);
  filters.next({ ...filters.value, 30: [] });
  expect(crossfilter.last.views.all.rows).toEqual([{ n: 11 }]);
});
