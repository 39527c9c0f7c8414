import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { toRanges, toReadBatches } from '../../../src/integrations/temporal/worker/ranges.ts';

it('encodes offsets as pairs of a skip and a take', () => {
  expect(toRanges([])).toEqual([]);
  expect(toRanges([0, 1])).toEqual([0, 2]);
  expect(toRanges([3, 4, 5, 9])).toEqual([3, 3, 3, 1]);
});

it('starts another read only after a gap of more than a page', () => {
  expect(toReadBatches(toRanges([5, 1006, 2008]))).toEqual([[5, 1006], [2008]]);
});

it('round-trips any offsets', async () => {
  const offset = fc.oneof(fc.nat(30), fc.nat(5000), fc.maxSafeNat());
  await fc.assert(
    fc.property(fc.uniqueArray(offset), (offsets) => {
      offsets.sort((left, right) => left - right);
      expect(toReadBatches(toRanges(offsets)).flat()).toEqual(offsets);
    }),
  );
});
