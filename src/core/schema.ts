import * as v from 'valibot';
import { formatPath } from './canonical.ts';
import { formatValue, TideError } from './errors.ts';
import { formatSuggestion, findSuggestion } from './suggestions.ts';

export type Path = readonly (string | number)[];
export type Entries = v.ObjectEntries;
/** The input type of some entries. `SchemaOutput` is the same with defaults applied. */
export type SchemaInput<Shape extends Entries> = v.InferInput<v.StrictObjectSchema<Shape, undefined>>;
export type SchemaOutput<Shape extends Entries> = v.InferOutput<v.StrictObjectSchema<Shape, undefined>>;

export const finite = (): v.GenericSchema<number> => v.pipe(v.number(), v.finite());
export const positive = (): v.GenericSchema<number> => v.pipe(v.number(), v.finite(), v.gtValue(0));
export const between = (min: number, max: number): v.GenericSchema<number> =>
  v.pipe(v.number(), v.minValue(min), v.maxValue(max));
export const integer = (min: number, max = Number.MAX_SAFE_INTEGER): v.GenericSchema<number> =>
  v.pipe(v.number(), v.integer(), v.minValue(min), v.maxValue(max));

/** A JSON value that is not an array or an object. */
export type Scalar = string | number | boolean | null;
export const scalar = (): v.GenericSchema<Scalar> => v.union([v.string(), finite(), v.boolean(), v.null()]);

export function createRequestError(
  path: Path,
  problem: string,
  details: Record<string, unknown> = {},
  hint?: string,
): TideError {
  const location = formatPath(path);
  const message = `${location || 'The request'}: ${problem}`;
  return new TideError('INVALID_REQUEST', message, { path: location, ...details }, { hint });
}

/** Exact equivalents of built-in names, which the CLI accepts. */
export const ALIASES: ReadonlyMap<string, string> = new Map([['avg', 'mean']]);

/** Other tools' names, which edit distance cannot find. Only suggested: their `quantile` takes 0.95 for 95. */
const SYNONYMS = new Map([
  ...ALIASES,
  ...Object.entries({
    average: 'mean',
    std: 'stddev',
    sd: 'stddev',
    var: 'variance',
    corr: 'correlation',
    quantile: 'percentile',
    distinct: 'distinctCount',
    orderby: 'sort',
    gaussian: 'normal',
  }),
]);

/** Suggests a similar name. If there is none, it lists the valid names if they are few, and appends `hint`. */
export function createUnknownNameError(
  path: Path,
  kind: string,
  name: unknown,
  valid: readonly string[],
  hint = '',
): TideError {
  const text = typeof name === 'string' ? name : '';
  const alias = SYNONYMS.get(text.toLowerCase());
  const suggestion = alias && valid.includes(alias) ? alias : findSuggestion(text, valid);
  const choices = valid.length > 0 && valid.length < 40 ? ` Use one of ${valid.join(', ')}.` : '';
  const problem = `unknown ${kind} ${formatValue(name)}.${formatSuggestion(suggestion) || choices + hint}`;
  return createRequestError(path, problem, { nearest: suggestion });
}

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

function requireRecord(path: Path, input: unknown): Record<string, unknown> {
  if (!isRecord(input)) throw createRequestError(path, `expected an object, not ${formatValue(input)}.`);
  return input;
}

/** Building a schema costs more than using it, so schemas are memoized by their constant entries. */
const objectSchemas = new WeakMap<Entries, v.GenericSchema>();
const taggedEntries = new WeakMap<Entries, Entries>();

/** Checks an object against its entries and fills in the defaults. Key order is that of the entries. */
export function parseObject<Shape extends Entries>(
  path: Path,
  entries: Shape,
  input: unknown,
): SchemaOutput<Shape> {
  const record = requireRecord(path, input);
  const unknownKey = Object.keys(record).find(
    (key) => !Object.hasOwn(entries, key) && record[key] !== undefined,
  );
  if (unknownKey !== undefined)
    throw createUnknownNameError([...path, unknownKey], 'key', unknownKey, Object.keys(entries));
  const schema = objectSchemas.getOrInsertComputed(entries, () => v.object(entries));
  const result = v.safeParse(schema, record, { abortEarly: true });
  if (result.success) return result.output as SchemaOutput<Shape>;

  const [issue] = result.issues;
  const location = [...path, ...(issue.path ?? []).map(({ key }) => key as string | number)];
  if (issue.input === undefined) throw createRequestError(location, 'this is required.');
  if (issue.type === 'picklist') {
    throw createUnknownNameError(location, 'choice', issue.input, issue.expected!.match(/\w+/g)!);
  }
  const expected =
    issue.kind === 'schema'
      ? issue.expected?.replace('unknown', 'object')
      : `a number that is ${issue.expected ?? issue.type}`;
  throw createRequestError(location, `expected ${expected?.toLowerCase()}, not ${formatValue(issue.input)}.`);
}

/** Checks `{ [tag]: name, ...params }` against the entry of a table that the tag names. `hint` is for an unknown name. */
export function parseTagged<Definition extends { readonly params: Entries }>(
  path: Path,
  tag: string,
  table: Readonly<Record<string, Definition>>,
  input: unknown,
  hint?: string,
): { definition: Definition; params: Record<string, unknown>; canonical: Record<string, unknown> } {
  const name = requireRecord(path, input)[tag];
  const names = Object.keys(table);
  if (name === undefined)
    throw createRequestError([...path, tag], `this is required. It is one of ${names.join(', ')}.`);
  if (typeof name !== 'string' || !Object.hasOwn(table, name)) {
    throw createUnknownNameError([...path, tag], tag === 'op' ? 'operator' : tag, name, names, hint);
  }
  const definition = table[name]!;
  const entries = taggedEntries.getOrInsertComputed(definition.params, () => ({
    [tag]: v.string(),
    ...definition.params,
  }));
  const params = parseObject(path, entries, input) as Record<string, unknown>;
  return { definition, params, canonical: omitDefaults(entries, params) };
}

/** Only for objects with built-in keys: a user's key could be `__proto__`. */
function pickBy(
  object: object,
  predicate: (value: unknown, key: string) => boolean,
): Record<string, unknown> {
  const picked: Record<string, unknown> = {};
  for (const [key, value] of Object.entries(object)) if (predicate(value, key)) picked[key] = value;
  return picked;
}

/** Defaults are removed, not filled in, so that a hash stays the same when a later release adds an option. */
export function omitDefaults(entries: Entries, output: object): Record<string, unknown> {
  return pickBy(output, (value, key) => value !== undefined && value !== v.getDefault(entries[key]!));
}

/** The object without its undefined values, empty lists and empty objects. */
export function omitEmpty(object: object): Record<string, unknown> {
  const isEmpty = (value: unknown): boolean =>
    value === undefined || (typeof value === 'object' && value !== null && Object.keys(value).length === 0);
  return pickBy(object, (value) => !isEmpty(value));
}

/** An object whose keys are the user's own names. valibot's `record` would drop keys such as `constructor`. */
export const namedEntries = (): v.GenericSchema<Record<string, unknown>> =>
  v.custom(isRecord) as v.GenericSchema<Record<string, unknown>>;
