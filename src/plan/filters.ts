import * as v from 'valibot';
import { formatDateValue, type DateValue } from '../components/keys.ts';
import { finite, isRecord, scalar, type Entries, type SchemaOutput, type Scalar } from '../core/schema.ts';
import {
  createMembership,
  createCall,
  createField,
  createLiteral,
  type Expression,
} from './expressions/ast.ts';

/** A filter is an expression written as JSON, so the two forms have the same semantics by construction. */
export interface Filter<Params extends Entries = Entries> {
  readonly params: Params;
  createExpression(params: SchemaOutput<Params>): Expression;
}

const defineFilter = <Params extends Entries>(definition: Filter<Params>): Filter<Params> => definition;

const FIELD = { field: v.string() };
const LIST_PARAMS = {
  ...FIELD,
  values: v.array(scalar()) as v.GenericSchema<readonly (Scalar | DateValue)[], readonly Scalar[]>,
};
const BOUND = v.optional(
  v.union([finite(), v.string()]) as v.GenericSchema<number | string | DateValue, number | string>,
);
const createNotNull = (field: string): Expression =>
  createCall('!=', createField(field), createLiteral(null));

/** Replaces each `Date` and `Temporal` value of a filter with its ISO string, so that the request is JSON. */
export function formatFilterDates(filter: unknown): unknown {
  const format = (value: unknown): unknown => formatDateValue(value) ?? value;
  if (!isRecord(filter)) return filter;
  return Object.fromEntries(
    Object.entries(filter).map(([key, value]) => [
      key,
      Array.isArray(value) ? value.map(format) : format(value),
    ]),
  );
}

export const FILTERS = {
  include: defineFilter({
    params: LIST_PARAMS,
    createExpression: ({ field, values }) => createMembership(createField(field), values),
  }),
  exclude: defineFilter({
    params: LIST_PARAMS,
    createExpression: ({ field, values }) => createCall('!', createMembership(createField(field), values)),
  }),
  range: defineFilter({
    params: { ...FIELD, min: BOUND, max: BOUND },
    createExpression({ field, min, max }) {
      const from = min === undefined ? undefined : createCall('>=', createField(field), createLiteral(min));
      const to = max === undefined ? undefined : createCall('<=', createField(field), createLiteral(max));
      return from && to ? createCall('&&', from, to) : (from ?? to ?? createNotNull(field));
    },
  }),
  isNull: defineFilter({
    params: FIELD,
    createExpression: ({ field }) => createCall('==', createField(field), createLiteral(null)),
  }),
  notNull: defineFilter({
    params: FIELD,
    createExpression: ({ field }) => createNotNull(field),
  }),
};
