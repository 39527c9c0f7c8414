import { expect, it } from 'vitest';
import { IdMap } from '../../src/components/id-map.ts';

it('agrees with a Map before and after its strings move to the hash table', () => {
  const [idMap, expected] = [new IdMap(), new Map()];
  for (let id = 0; id < 300_000; id++) {
    const key = id % 10 === 0 ? id : `key-${id}`;
    idMap.set(key, id);
    expected.set(key, id);
  }
  expect(idMap.size).toBe(expected.size);
  expect([...expected].filter(([key, id]) => idMap.get(key) !== id)).toEqual([]);
  expect([...idMap].filter(([key, id]) => expected.get(key) === id)).toHaveLength(expected.size);
  expect(['key-0', '10', '', null].map((key) => idMap.get(key))).toEqual([
    undefined,
    undefined,
    undefined,
    undefined,
  ]);
  idMap.clear();
  expect([idMap.size, idMap.get('key-1')]).toEqual([0, undefined]);
});
