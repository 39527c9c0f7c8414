import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { createIds, sortIds } from '../../src/engine/sort.ts';
import { runTaskSync } from '../../src/engine/task.ts';

const TYPE_ORDER = ['boolean', 'number', 'string', 'object'];

/** The documented order. UTF-8 bytes sort as code points do. */
function compareExpected(left, right, desc) {
  if (typeof left !== typeof right) return TYPE_ORDER.indexOf(typeof left) - TYPE_ORDER.indexOf(typeof right);
  const order =
    typeof left === 'string' ? Buffer.compare(Buffer.from(left), Buffer.from(right)) : left - right;
  return desc ? -order : order;
}

const createStrings = (...units: string[]) => fc.string({ unit: fc.constantFrom(...units), maxLength: 40 });
const keyArbitraries = [
  fc.integer({ min: -5, max: 5 }),
  fc.double({ noNaN: true, noDefaultInfinity: true }).map((number) => number + 0),
  createStrings('0', '1').map((suffix) => `prefix-${suffix}`),
  createStrings('a', 'é', '中'),
  createStrings('a', '\uffef', '😀'),
];
const createColumn = (length) =>
  fc.record({
    desc: fc.boolean(),
    keys: fc
      .constantFrom(...keyArbitraries)
      .chain((key) =>
        fc.array(
          fc.oneof(
            { arbitrary: key, weight: 20 },
            fc.constantFrom(null, true, false, 3, 'prefix-', 'prefix-1'),
          ),
          { minLength: length, maxLength: length },
        ),
      ),
  });

it('sorts and selects as a stable Array.prototype.sort does', () =>
  fc.assert(
    fc.property(
      fc
        .constantFrom(0, 1, 30, 65, 700)
        .chain((length) => fc.array(createColumn(length), { minLength: 1, maxLength: 2 })),
      fc.constantFrom(1, 10, Infinity),
      (columns, limit) => {
        const ids = createIds(columns[0].keys.length);
        const expected = [...ids].sort((left, right) =>
          columns.reduce(
            (order, { keys, desc }) => order || compareExpected(keys[left], keys[right], desc),
            0,
          ),
        );
        expect([...runTaskSync(sortIds(ids, columns, limit))]).toEqual(expected.slice(0, limit));
      },
    ),
  ));

it('reads each key a bounded number of times when it has a low limit', () => {
  const length = 50_000;
  let readCount = 0;
  const keys = new Proxy(
    Array.from({ length }, (_, id) => (id * 7919) % length),
    {
      get: (target, property) => (readCount++, target[property]),
    },
  );
  expect(runTaskSync(sortIds(createIds(length), [{ keys }], 10))).toHaveLength(10);
  expect(readCount).toBeLessThan(2.2 * length);
});

it.each([
  { desc: false, limit: Infinity },
  { desc: true, limit: 10 },
])('reads each key a bounded number of times when the keys are ascending, with %o', ({ desc, limit }) => {
  const length = 50_000;
  let readCount = 0;
  const keys = new Proxy([...createIds(length)], {
    get: (target, property) => (readCount++, target[property]),
  });
  const expected = Array.from({ length }, (_, index) => (desc ? length - 1 - index : index)).slice(0, limit);
  expect([...runTaskSync(sortIds(createIds(length), [{ keys, desc }], limit))]).toEqual(expected);
  expect(readCount).toBeLessThan(2.1 * length);
});
