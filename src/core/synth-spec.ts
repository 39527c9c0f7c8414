import * as v from 'valibot';
import { parseDate } from './dates.ts';
import {
  between,
  finite,
  namedEntries,
  parseObject,
  parseTagged,
  positive,
  createRequestError,
  scalar,
  integer,
  type Entries,
  type SchemaOutput,
  type Scalar,
  type SchemaInput,
} from './schema.ts';

const NULL_RATE_PARAM = { nullRate: v.optional(between(0, 1), 0) };
const DECIMALS_PARAM = { decimals: v.optional(integer(0, 15)) };
const stddevSchema = v.optional(between(0, Number.MAX_VALUE), 1);

function defineDistribution<Params extends Entries>(
  params: Params,
): { params: Params & typeof NULL_RATE_PARAM } {
  return { params: { ...params, ...NULL_RATE_PARAM } };
}

/** The distributions of `synth`. Both the source and `requestHash` use this table. */
export const DISTRIBUTIONS = {
  uniform: defineDistribution({
    min: v.optional(finite(), 0),
    max: v.optional(finite(), 1),
    ...DECIMALS_PARAM,
  }),
  normal: defineDistribution({
    mean: v.optional(finite(), 0),
    stddev: stddevSchema,
    ...DECIMALS_PARAM,
  }),
  lognormal: defineDistribution({
    mu: v.optional(finite(), 0),
    sigma: stddevSchema,
    ...DECIMALS_PARAM,
  }),
  poisson: defineDistribution({ lambda: positive() }),
  bernoulli: defineDistribution({ p: v.optional(between(0, 1), 0.5) }),
  category: defineDistribution({
    values: v.array(scalar()) as v.GenericSchema<readonly Scalar[]>,
    weights: v.optional(v.array(between(0, Number.MAX_VALUE)) as v.GenericSchema<readonly number[]>),
  }),
  sequence: defineDistribution({
    start: v.optional(finite(), 0),
    step: v.optional(finite(), 1),
  }),
  date: defineDistribution({ from: v.string(), to: v.string() }),
};

type Distributions = typeof DISTRIBUTIONS;
export type SynthField = {
  [Name in keyof Distributions]: Readonly<
    { distribution: Name } & SchemaInput<Distributions[Name]['params']>
  >;
}[keyof Distributions];
export type ParsedSynthField = {
  [Name in keyof Distributions]: { distribution: Name } & SchemaOutput<Distributions[Name]['params']>;
}[keyof Distributions];

/** The number of rows that `synth` generates, and the distribution of each field. */
export interface SynthSpec {
  readonly rows: number;
  readonly fields: Readonly<Record<string, SynthField>>;
}

function findFieldProblem(field: ParsedSynthField): [key: string, problem: string] | undefined {
  if (field.distribution === 'uniform' && field.min > field.max) return ['max', 'it is below min.'];
  if (field.distribution === 'category') {
    const { values, weights = values.map(() => 1) } = field;
    if (values.length === 0) return ['values', 'it needs at least one value.'];
    if (weights.length !== values.length || !weights.some(Boolean))
      return ['weights', 'it needs one for each value, and not all 0.'];
  }
  if (field.distribution !== 'date') return undefined;
  const [from, to] = [parseDate(field.from), parseDate(field.to)];
  if (!from || !to) return [from ? 'to' : 'from', 'it is not a date, such as 2026-03-01.'];
  return from.time > to.time ? ['to', 'it is before from.'] : undefined;
}

export function parseSynth(input: unknown): {
  rows: number;
  fields: [string, ParsedSynthField][];
  canonical: object;
} {
  const { rows, fields } = parseObject([], { rows: integer(0), fields: namedEntries() }, input);
  const canonicalFields: [string, object][] = [];
  const parsedFields = Object.entries(fields).map(([name, field]): [string, ParsedSynthField] => {
    const path = ['fields', name];
    const parsed = parseTagged<{ params: Entries }>(path, 'distribution', DISTRIBUTIONS, field);
    const problem = findFieldProblem(parsed.params as ParsedSynthField);
    if (problem) throw createRequestError([...path, problem[0]], problem[1]);
    canonicalFields.push([name, parsed.canonical]);
    return [name, parsed.params as ParsedSynthField];
  });
  return { rows, fields: parsedFields, canonical: { rows, fields: Object.fromEntries(canonicalFields) } };
}
