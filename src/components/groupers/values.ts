import * as v from 'valibot';
import { integer, positive } from '../../core/schema.ts';
import { defineGrouper, FILL_PARAM, GROUPER_PARAMS } from './grouper.ts';

export const category = defineGrouper({
  mergeability: 'mergeable',
  params: GROUPER_PARAMS,
  getKeys: (batch, { field }) => batch.getColumn(field),
});

/** Returns the bin of a value. 0.3 / 0.1 is just under 3 as a double, but 0.3 is the lower edge of bin 3. */
export function getBinIndex(value: number, width: number): number {
  const quotient = value / width;
  const floor = Math.floor(quotient);
  const isOnNextEdge = quotient !== floor && floor + 1 - quotient <= Math.abs(quotient) * 2 * Number.EPSILON;
  return isOnNextEdge && !Number.isInteger(width) ? floor + 1 : floor;
}

/** Returns the lower edge of a bin, without the rounding error of multiplying by a decimal fraction. */
export function getBinEdge(bin: number, width: number): number {
  return Number.isInteger(width) ? bin * width : Number((bin * width).toPrecision(15));
}

export const range = defineGrouper({
  mergeability: 'mergeable',
  params: { ...GROUPER_PARAMS, width: positive(), ...FILL_PARAM },
  getKeys(batch, { field, width }) {
    const values = batch.getNumbers(field);
    const bins = batch.allocateFloat64();
    for (let row = 0; row < batch.rowCount; row++) bins[row] = getBinIndex(values[row]!, width);
    return { type: 'float64', values: bins };
  },
  getLabel: (bin, { width }) => getBinEdge(bin, width),
  *listKeys(first, last) {
    for (let index = 0; index <= last - first; index++) yield first + index;
  },
});

// During the scan each distinct value is a provisional group. Those are merged into bands at the end.
export const quantile = defineGrouper({
  mergeability: 'none',
  params: { ...GROUPER_PARAMS, bands: v.optional(integer(1), 4) },
  alternative: 'range',
  getKeys: (batch, { field }) => ({ type: 'float64', values: batch.getNumbers(field) }),
  createKeyFinalizer(totalCount, { bands }) {
    let precedingCount = 0;
    return (rowCount) => {
      const band = Math.floor((precedingCount * bands) / totalCount) + 1;
      precedingCount += rowCount;
      return band;
    };
  },
});
