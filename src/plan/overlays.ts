import * as v from 'valibot';
import { toFiniteOrNull } from '../components/coercion.ts';
import { addCompensated, getCompensatedSum } from '../components/accumulators/sums.ts';
import { integer, type Entries, type SchemaOutput } from '../core/schema.ts';

/** One value for each row of the result, in the rows' order. */
export interface OverlayResult {
  readonly values: readonly (number | null)[];
  readonly warnings: readonly string[];
}

/** An overlay compares each value with a reference. NaN is null in both. */
export interface Overlay<Params extends Entries = Entries> {
  readonly params: Params;
  /** `all`: no row's value is known before the last row. `series`: it looks back along one grouper. */
  readonly scope: 'all' | 'series' | 'slot';
  readonly relation: keyof typeof RELATIONS;
  /** Returns the reference of each value. For an overlay across slots, the composition provides it. */
  getReferences?(values: readonly number[], params: SchemaOutput<Params>): number[];
}

const RELATIONS = {
  share: (value: number, reference: number) => value / reference,
  index: (value: number, reference: number) => (100 * value) / reference,
  delta: (value: number, reference: number) => value - reference,
  reference: (_value: number, reference: number) => reference,
};

export function computeOverlay(
  { relation }: Overlay,
  values: readonly number[],
  getReferences: readonly number[],
): OverlayResult {
  const isDivision = relation === 'share' || relation === 'index';
  const zeroCount = isDivision ? getReferences.filter((reference) => reference === 0).length : 0;
  return {
    values: values.map((value, row) => toFiniteOrNull(RELATIONS[relation](value, getReferences[row]!))),
    warnings:
      zeroCount > 0 ? [`The reference is zero for ${zeroCount} of the rows, so their value is null.`] : [],
  };
}

const defineOverlay = <Params extends Entries>(definition: Overlay<Params>): Overlay<Params> => definition;

const FIELD = { field: v.string() };
const SERIES_PARAMS = { ...FIELD, along: v.optional(v.string()) };
const SLOT_PARAMS = {
  ...FIELD,
  slot: integer(0),
  reference: integer(0),
  referenceField: v.optional(v.string()),
};
const getPriorValues = (values: readonly number[]): number[] =>
  values.map((_, row) => values[row - 1] ?? NaN);

function getTotals(values: readonly number[]): number[] {
  const sum = new Float64Array(2);
  for (const value of values) addCompensated(sum, 0, value || 0);
  return values.map(() => getCompensatedSum(sum, 0));
}

function getRollingMeans(values: readonly number[], { window }: { window: number }): number[] {
  const sum = new Float64Array(2);
  let count = 0;
  return values.map((value, row) => {
    const expiredValue = values[row - window] ?? NaN;
    addCompensated(sum, 0, value || 0);
    addCompensated(sum, 0, -expiredValue || 0);
    count += Number(!Number.isNaN(value)) - Number(!Number.isNaN(expiredValue));
    return count > 0 ? getCompensatedSum(sum, 0) / count : NaN;
  });
}

export const OVERLAYS = {
  shareOfTotal: defineOverlay({
    params: FIELD,
    scope: 'all',
    relation: 'share',
    getReferences: getTotals,
  }),
  indexVsPrior: defineOverlay({
    params: SERIES_PARAMS,
    scope: 'series',
    relation: 'index',
    getReferences: getPriorValues,
  }),
  deltaVsPrior: defineOverlay({
    params: SERIES_PARAMS,
    scope: 'series',
    relation: 'delta',
    getReferences: getPriorValues,
  }),
  rollingMean: defineOverlay({
    params: { ...SERIES_PARAMS, window: integer(1) },
    scope: 'series',
    relation: 'reference',
    getReferences: getRollingMeans,
  }),
};

/** Only in a composition. */
export const SLOT_OVERLAYS = {
  indexVsSlot: defineOverlay({
    params: SLOT_PARAMS,
    scope: 'slot',
    relation: 'index',
  }),
  deltaVsSlot: defineOverlay({
    params: SLOT_PARAMS,
    scope: 'slot',
    relation: 'delta',
  }),
};
