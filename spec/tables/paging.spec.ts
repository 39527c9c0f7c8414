import * as fc from 'fast-check';
import { createTable } from 'rx-tide';
import { Subject } from 'rxjs';
import { describe, expect, it } from 'vitest';
import { record } from './support.ts';

const ID_COUNT = 9000;

/** Each returns the sort key of a row. A numeric string sorts as its number, and null sorts last. */
const KEY_GENERATORS = [
  (id) => id,
  (id) => -id,
  (id) => (id * 7919) % 10_007,
  (id) => id % 3,
  (id) => (id % 50 === 0 ? null : id / 7),
  (id) => (id % 1000 === 0 ? String(id * 2) : id),
];

const idRange = fc
  .tuple(fc.nat(ID_COUNT), fc.nat(ID_COUNT))
  .map((ids) => ids.sort((left, right) => left - right));

describe('a sorted page of a table that is much larger than it', () => {
  it('equals a full sort while ranges of rows are upserted and deleted', { tags: 'slow' }, async () => {
    const property = fc.asyncProperty(
      fc.boolean(),
      fc.constantFrom(0, 5, 3000),
      fc.array(fc.tuple(idRange, fc.option(fc.constantFrom(...KEY_GENERATORS), { freq: 3 })), {
        minLength: 6,
        maxLength: 10,
      }),
      async (desc, offset, steps) => {
        const changes = new Subject<any[]>();
        using table = createTable<any, any>(changes, { key: 'id', toChange: (list) => list });
        const chunks = record(
          table.observeQuery({ sort: [{ field: 'x', desc }], offset, limit: 5 }, { every: 0 }),
        );
        const rows = new Map();
        for (const [[start, end], getKey] of [[[0, ID_COUNT], KEY_GENERATORS[2]], ...steps] as typeof steps) {
          const ids = Array.from({ length: end - start }, (_, index) => start + index);
          for (const id of ids)
            if (getKey) rows.set(id, { id, x: getKey(id) });
            else rows.delete(id);
          changes.next(ids.map((id) => (getKey ? { upsert: rows.get(id) } : { delete: id })));
          const getRank = ({ x }) => (x === null ? Number.MAX_VALUE : desc ? -x : +x);
          const sorted = [...rows.values()].sort((left, right) => getRank(left) - getRank(right));
          expect(chunks.last.rows).toEqual(sorted.slice(offset, offset + 5));
        }
      },
    );
    await fc.assert(property, { seed: 19, numRuns: 25 });
  });
});
