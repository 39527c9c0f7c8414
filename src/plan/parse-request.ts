import type { Aggregator } from '../components/aggregators/aggregator.ts';
import type { Component } from '../components/define-component.ts';
import type { Grouper } from '../components/groupers/grouper.ts';
import { normalizeTimeZoneName } from '../components/time-zone.ts';
import { checkJson, formatPath } from '../core/canonical.ts';
import { TideError } from '../core/errors.ts';
import {
  parseObject,
  parseTagged,
  createRequestError,
  createUnknownNameError,
  omitDefaults,
  omitEmpty,
  type Entries,
  type SchemaOutput,
  type Path,
} from '../core/schema.ts';
import type { Attribute } from '../components/attribute.ts';
import { formatExpression, type Expression } from './expressions/ast.ts';
import { parseExpression } from './expressions/parse.ts';
import { formatFilterDates, type Filter } from './filters.ts';
import { resolveLimits, type RequestLimits, type ResolvedLimits } from './limits.ts';
import type { Overlay } from './overlays.ts';
import { MAX_ENTRIES, REQUEST_ENTRIES, RETURN_ENTRIES, SORT_ENTRIES, WINDOW_ENTRIES } from './schema.ts';
import { OPERATORS } from './operator-table.ts';

export interface ParseOptions<Custom extends Component = Component> {
  /** Custom aggregators, from `defineComponent`. */
  readonly components?: readonly Custom[] | undefined;
  readonly limits?: RequestLimits | undefined;
}

export interface Params {
  readonly op: string;
  readonly field?: string;
  readonly by?: string;
  readonly [other: string]: unknown;
}

/** One use of an operator in a request. */
export interface OperatorCall<Definition> {
  readonly name: string;
  readonly path: Path;
  readonly definition: Definition;
  readonly params: Params;
  readonly canonical: unknown;
}

export interface Condition {
  readonly path: Path;
  readonly op: string;
  readonly field?: string;
  readonly expression: Expression;
}

/** A request whose parts are each valid. `planRequest` validates how they refer to each other. */
export interface ParsedRequest {
  readonly path: Path;
  /** The request in canonical form, from which its hash is computed. */
  readonly canonical: Record<string, unknown>;
  readonly window: SchemaOutput<typeof WINDOW_ENTRIES> | undefined;
  readonly conditions: readonly Condition[];
  readonly attributes: readonly (OperatorCall<Attribute> & { readonly expression?: Expression })[];
  readonly groupers: readonly OperatorCall<Grouper>[];
  readonly aggregates: readonly OperatorCall<Aggregator>[];
  readonly overlays: readonly OperatorCall<Overlay>[];
  readonly sort: readonly SchemaOutput<typeof SORT_ENTRIES>[];
  /** Infinity for none. */
  readonly limit: number;
  readonly offset: number;
  readonly output: SchemaOutput<typeof RETURN_ENTRIES>;
  readonly timeZone: string;
  readonly skipsInvalid: boolean;
  readonly limits: ResolvedLimits;
}

export function parseOperatorCall<Definition extends { readonly params: Entries }>(
  path: Path,
  table: Readonly<Record<string, Definition>>,
  input: unknown,
  hint?: string,
): OperatorCall<Definition> {
  const { definition, params, canonical } = parseTagged(path, 'op', table, input, hint);
  return { name: String(path.at(-1)), path, definition, params: params as Params, canonical };
}

/** Parses each entry of a list or record, with its path. */
export function parseEntries<Parsed>(
  path: Path,
  entries: object | undefined,
  parse: (path: Path, input: unknown) => Parsed,
): Parsed[] {
  const keys = Array.isArray(entries) ? entries : Object.keys(entries ?? {});
  if (keys.length > MAX_ENTRIES) throw createRequestError(path, `it has more than ${MAX_ENTRIES} entries.`);
  if (Array.isArray(entries)) return Array.from(entries, (input, index) => parse([...path, index], input));
  return Object.entries(entries ?? {}).flatMap(([key, input]) =>
    input === undefined ? [] : [parse([...path, key], input)],
  );
}

export const getCanonicalByName = (calls: readonly OperatorCall<unknown>[]): Record<string, unknown> =>
  Object.fromEntries(calls.map(({ name, canonical }) => [name, canonical]));

interface Definitions {
  readonly aggregator: Aggregator;
  readonly attribute?: Attribute | undefined;
}

/** Returns the built-in operators of one kind, with the custom components that can be used as that kind. */
function addComponents<Kind extends 'aggregator' | 'attribute'>(
  kind: Kind,
  builtIns: Readonly<Record<string, NonNullable<Definitions[Kind]>>>,
  components: readonly (Definitions & { readonly name: string })[] = [],
): typeof builtIns {
  if (components.length === 0) return builtIns;
  const table = new Map(Object.entries(builtIns));
  for (const { name, [kind]: definition } of components) {
    if (!definition) continue;
    if (table.has(name))
      throw new TideError(
        'INVALID_OPTION',
        `There is an ${kind} named "${name}" already. Rename the custom one.`,
      );
    table.set(name, definition);
  }
  return Object.fromEntries(table);
}

/** As `parseOperatorCall`, for a stage that can use custom components. */
function parseComponentCall<Definition extends { readonly params: Entries }>(
  path: Path,
  table: Readonly<Record<string, Definition>>,
  input: unknown,
  hint: string,
): OperatorCall<Definition> {
  const call = parseOperatorCall(path, table, input, hint);
  if (call.params.options !== undefined) checkJson(call.params.options, formatPath([...path, 'options']));
  return call;
}

function parseGrouper(path: Path, input: unknown): OperatorCall<Grouper> {
  const call = parseOperatorCall<Grouper>(
    path,
    OPERATORS.groupers,
    typeof input === 'string' ? { op: 'category', field: input } : input,
  );
  const [invalidName, problem] = call.definition.findInvalidParam?.(call.params) ?? [];
  if (problem) throw createRequestError([...path, invalidName!], problem);
  const { as = call.params.field, ...rest } = call.canonical as Params;
  const canonical = as !== rest.field ? call.canonical : rest.op === 'category' ? rest.field : rest;
  return { ...call, name: as as string, canonical };
}

export function parseRequest(request: unknown, options: ParseOptions = {}, path: Path = []): ParsedRequest {
  const limits = resolveLimits(options.limits);
  const stages = parseObject(path, REQUEST_ENTRIES, request);
  const parseStage = <Parsed>(
    key: keyof typeof stages,
    parse: (path: Path, input: unknown) => Parsed,
  ): Parsed[] => parseEntries([...path, key], stages[key] as object | undefined, parse);
  const timeZone = normalizeTimeZoneName(stages.timeZone);
  if (timeZone === undefined) {
    throw createUnknownNameError(
      [...path, 'timeZone'],
      'time zone',
      stages.timeZone,
      Intl.supportedValuesOf('timeZone'),
      ' Use a name such as "Europe/Paris".',
    );
  }

  const wherePath = [...path, 'where'];
  const where = stages.where?.trim() ? parseExpression(wherePath, stages.where, limits) : undefined;
  const filters = parseStage('filters', (entryPath, input) =>
    parseOperatorCall<Filter>(entryPath, OPERATORS.filters, formatFilterDates(input)),
  );
  const attributeTable = addComponents('attribute', OPERATORS.attributes, options.components);
  const attributes = parseStage('attributes', (entryPath, input) => {
    const call = parseComponentCall(
      entryPath,
      attributeTable,
      input,
      ' Pass a custom one, with derive, in the option components.',
    );
    if (call.params.op !== 'formula') return call;
    const expression = parseExpression(
      [...entryPath, 'expression'],
      call.params.expression as string,
      limits,
    );
    return { ...call, expression, canonical: { op: 'formula', expression: formatExpression(expression) } };
  });
  const groupers = parseStage('groupBy', parseGrouper);
  const aggregators = addComponents('aggregator', OPERATORS.aggregators, options.components);
  const aggregates = parseStage('aggregate', (entryPath, input) =>
    parseComponentCall(entryPath, aggregators, input, ' Pass a custom one in the option components.'),
  );
  const overlays = parseStage('overlays', (entryPath, input) =>
    parseOperatorCall<Overlay>(entryPath, OPERATORS.overlays, input),
  );
  const sort = parseStage('sort', (entryPath, input) =>
    parseObject(entryPath, SORT_ENTRIES, typeof input === 'string' ? { field: input } : input),
  );
  const output = parseObject([...path, 'return'], RETURN_ENTRIES, stages.return ?? {});
  const window = stages.window && parseObject([...path, 'window'], WINDOW_ENTRIES, stages.window);
  if (window && window.maxSkew === window.size / 2) delete window.maxSkew;

  return {
    path,
    canonical: omitEmpty({
      ...omitDefaults(REQUEST_ENTRIES, {
        offset: stages.offset,
        limit: stages.limit,
        timeZone,
        onInvalid: stages.onInvalid,
      }),
      window: window && omitDefaults(WINDOW_ENTRIES, window),
      where: where && formatExpression(where),
      filters: filters.map(({ canonical }) => canonical),
      attributes: getCanonicalByName(attributes),
      groupBy: groupers.map(({ canonical }) => canonical),
      aggregate: getCanonicalByName(aggregates),
      overlays: getCanonicalByName(overlays),
      sort: sort.map((key) => omitDefaults(SORT_ENTRIES, key)),
      return: omitEmpty(omitDefaults(RETURN_ENTRIES, output)),
    }),
    window,
    conditions: [
      ...(where ? [{ path: wherePath, op: 'where', expression: where }] : []),
      ...filters.map(({ path: entryPath, definition, params }) => ({
        path: entryPath,
        op: params.op,
        field: params.field!,
        expression: definition.createExpression(params),
      })),
    ],
    attributes,
    groupers,
    aggregates,
    overlays,
    sort,
    offset: stages.offset,
    limit: stages.limit || Infinity,
    output: { ...output, columns: output.columns?.length ? output.columns : undefined },
    timeZone,
    skipsInvalid: stages.onInvalid === 'skip',
    limits,
  };
}
