import { createHash } from 'node:crypto';
import * as fc from 'fast-check';
import { canonicalHash } from 'rx-tide';
import { expect, it } from 'vitest';
import { checkJsonUpTo } from '../../src/core/canonical.ts';

const digest = (text) => createHash('sha256').update(text).digest('hex').slice(0, 32);

it('is SHA-256 over the tag, a zero byte and JSON with sorted keys', () => {
  const value = { b: [1e21, -0, 'é\n'], a: { z: null, gone: undefined }, 10: true, 9: new Date(0) };
  expect(canonicalHash('tag', value)).toBe(
    digest('tag\0{"10":true,"9":"1970-01-01T00:00:00.000Z","a":{"z":null},"b":[1e+21,0,"é\\n"]}'),
  );
});

const cycle: any = { inner: {} };
cycle.inner.back = cycle;
const deep = Array.from({ length: 100_000 }).reduce((inner) => [inner], 0);

it.each([
  [{ a: [1, NaN] }, 'value.a[1]'],
  [{ a: Infinity }, 'value.a'],
  [{ a: new Map() }, 'value.a'],
  [[new Set()], 'value[0]'],
  [{ a: () => 1 }, 'value.a'],
  [{ a: [undefined] }, 'value.a[0]'],
  [{ a: Object.assign([1], { 2: 3 }) }, 'value.a[1]'],
  [{ a: 1n }, 'value.a'],
  [{ a: new Date(NaN) }, 'value.a'],
  [undefined, 'value'],
  [cycle, 'value.inner.back'],
])('rejects what JSON would change, at %# with its path', (value, path) => {
  expect(() => canonicalHash('tag', value)).toThrow(
    expect.objectContaining({ code: 'NOT_SERIALIZABLE', details: { path } }),
  );
});

it('rejects nesting that would overflow the stack, and takes a value that is merely shared', () => {
  expect(() => canonicalHash('tag', deep)).toThrow(/nested more than 200 deep/);
  const shared = { n: 1 };
  expect(canonicalHash('', [shared, shared])).toBe(digest('\0[{"n":1},{"n":1}]'));
});

it('ignores inherited keys, as JSON does', () => {
  const heir = Object.create(Object.assign(Object.create(null), { inherited: NaN }));
  expect(canonicalHash('', Object.assign(heir, { own: 1 }))).toBe(digest('\0{"own":1}'));
});

it('never overestimates the JSON length, and returns the path at which the limit is exceeded', async () => {
  await fc.assert(
    fc.property(fc.jsonValue(), (value) => {
      expect(checkJsonUpTo(JSON.stringify(value).length, value, 'value')).toBeUndefined();
    }),
    { numRuns: 2000 },
  );
  expect(checkJsonUpTo(20, [1, { a: 'x'.repeat(20) }, NaN], 'value')).toEqual([1, 'a']);
});
