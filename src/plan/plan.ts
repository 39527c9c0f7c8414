import type { AccumulatorParams, AccumulatorType } from '../components/accumulators/accumulator.ts';
import { CountAccumulator } from '../components/accumulators/counts.ts';
import type { Aggregator } from '../components/aggregators/aggregator.ts';
import { canonicalHash, canonicalJson } from '../core/canonical.ts';
import { TideError } from '../core/errors.ts';
import { FieldReader } from '../core/field-access.ts';
import { createRequestError, createUnknownNameError, type Path } from '../core/schema.ts';
import { getFieldNames } from './expressions/ast.ts';
import { checkTypes, getColumnTypes, inferTypes } from './expressions/type-rules.ts';
import { parseRequest, type OperatorCall, type ParsedRequest, type ParseOptions } from './parse-request.ts';
import { MAX_WINDOW_STEPS } from './schema.ts';

type ParsedAttribute = ParsedRequest['attributes'][number];
type NameReference = [name: string, path: Path];

export interface PlannedAccumulator {
  /** Its name in a saved state. */
  readonly key: string;
  readonly type: AccumulatorType;
  readonly params: AccumulatorParams;
}

/** A validated request, with how it will run. */
export interface Plan extends ParsedRequest {
  /** `snapshot` if it aggregates, and `append` if it returns the records themselves. */
  readonly kind: 'snapshot' | 'append';
  /** The `kind` of its chunks. Records with a `sort` and a `limit` are emitted as snapshots of a running top N. */
  readonly chunkKind: 'snapshot' | 'append';
  /** For kind `append`: a sort or an overlay needs all rows, so they are buffered. */
  readonly isBlocking: boolean;
  /** The source fields that are read, each with the path of its first use in the request. */
  readonly fields: ReadonlyMap<string, Path>;
  /** The source fields whose values are group keys as they stand. */
  readonly groupKeyFields: readonly string[];
  /** In dependency order. `pass` is the first pass in which the value is known. */
  readonly attributes: readonly (ParsedAttribute & { readonly pass: number })[];
  /** The names of the attributes, in the request's order. */
  readonly declaredAttributes: readonly string[];
  readonly aggregates: readonly (OperatorCall<Aggregator> & { readonly accumulatorIndex: number })[];
  readonly accumulators: readonly PlannedAccumulator[];
  /** Defined only under a grouper of class `none`: the accumulator that counts the rows of each group. */
  readonly rowCountAccumulatorIndex: number | undefined;
  readonly passes: number;
  /** Passes after the first read a buffer, so the source is scanned once. */
  readonly buffers: boolean;
  /** The columns of a result row, if they are known without reading. */
  readonly columns: readonly string[] | undefined;
  /** `name@version` of each custom component that is used. */
  readonly customComponents: readonly string[];
}

/** Whether an aggregate or a grouper has a correct value before the last row. */
export const isLive = ({ definition }: OperatorCall<Pick<Aggregator, 'mergeability'>>): boolean =>
  definition.mergeability !== 'none';

function getInputNames({ params, expression }: Pick<ParsedAttribute, 'params' | 'expression'>): string[] {
  return expression
    ? getFieldNames(expression)
    : [params.field, params.by].filter((name) => name !== undefined);
}

/** Sorts the attributes topologically, and assigns each its pass. */
function sortAttributes(attributes: readonly ParsedAttribute[]): Plan['attributes'] {
  const attributesByName = new Map(attributes.map((attribute) => [attribute.name, attribute]));
  const visited = new Map<string, Plan['attributes'][number]>();
  function visitAttribute(name: string, ancestors: readonly string[]): number {
    const attribute = attributesByName.get(name);
    if (!attribute || visited.has(name)) return visited.get(name)?.pass ?? 0;
    if (ancestors.includes(name)) {
      const cycle = [...ancestors.slice(ancestors.indexOf(name)), name].join(' → ');
      throw createRequestError(
        attribute.path,
        `it depends on itself: ${cycle}. To change a field, give the result a new name.`,
      );
    }
    const inputPass = Math.max(
      0,
      ...getInputNames(attribute).map((input) => visitAttribute(input, [...ancestors, name])),
    );
    const pass = inputPass + (attribute.definition.statistic ? 1 : 0);
    visited.set(name, { ...attribute, pass });
    return pass;
  }
  for (const { name } of attributes) visitAttribute(name, []);
  return [...visited.values()];
}

function checkWindow(request: ParsedRequest, attributes: Plan['attributes']): void {
  const { window, groupers, aggregates } = request;
  if (!window) return;
  const path = [...request.path, 'window'];
  const stepCount = window.size / window.step;
  if (!Number.isInteger(stepCount) || stepCount < 1 || stepCount > MAX_WINDOW_STEPS)
    throw createRequestError(
      [...path, 'step'],
      `size must be an integer multiple of step, from 1 to ${MAX_WINDOW_STEPS} steps.`,
    );
  if (groupers.length + aggregates.length === 0)
    throw createRequestError(path, 'a window keeps no rows, so it needs groupBy or aggregate.');
  const blockingCall = [...groupers, ...aggregates].find((call) => !isLive(call));
  if (blockingCall) {
    const { alternative = 'a mergeable operator' } = blockingCall.definition;
    throw createRequestError(
      blockingCall.path,
      `${blockingCall.params.op} needs all its input, so it cannot run in a window. Use ${alternative}.`,
    );
  }
  const lateAttribute = attributes.find(({ pass }) => pass > 0);
  if (lateAttribute)
    throw createRequestError(
      lateAttribute.path,
      `${lateAttribute.params.op} needs a pass over all rows, so it cannot run in a window.`,
    );
}

/** Returns each reference that the request makes to a column of its result. */
function getOutputReferences({ path, overlays, sort, output }: ParsedRequest): NameReference[] {
  return [
    ...overlays.map((call): NameReference => [call.params.field!, [...call.path, 'field']]),
    ...sort.map(({ field }, index): NameReference => [field, [...path, 'sort', index, 'field']]),
    ...(output.columns ?? []).map((name, index): NameReference => [
      name,
      [...path, 'return', 'columns', index],
    ]),
  ];
}

function checkNames(request: ParsedRequest, columns: readonly string[]): void {
  const calls = [...request.groupers, ...request.aggregates];
  const duplicate = calls.find(({ name }, index) => columns.indexOf(name) < index);
  if (duplicate) {
    const problem = `the result has a column named "${duplicate.name}" already.`;
    throw createRequestError(duplicate.path, problem, { option: 'as' }, 'Rename one; a grouper takes `as`.');
  }
  const unknown = calls.length > 0 && getOutputReferences(request).find(([name]) => !columns.includes(name));
  if (unknown) throw createUnknownNameError(unknown[1], 'result column', unknown[0], columns);
  const groupNames = request.groupers.map(({ name }) => name);
  for (const { params, path } of request.overlays) {
    if (params.along !== undefined && !groupNames.includes(params.along as string))
      throw createUnknownNameError([...path, 'along'], 'grouper', params.along, groupNames);
  }
}

function getSourceFields(request: ParsedRequest, kind: Plan['kind']): Map<string, Path> {
  const { window, conditions, attributes, groupers, aggregates } = request;
  const attributeNames = new Set(attributes.map(({ name }) => name));
  const references = conditions.flatMap(({ expression, path }) =>
    getFieldNames(expression).map((name): NameReference => [name, path]),
  );
  if (window) references.push([window.field, [...request.path, 'window', 'field']]);
  const [attributeName, filterPath] = references.find(([name]) => attributeNames.has(name)) ?? [];
  if (filterPath)
    throw createRequestError(
      filterPath,
      `"${attributeName}" is an attribute, and attributes come after this stage. Repeat its formula here, or use chain.`,
    );
  for (const call of [...attributes, ...groupers, ...aggregates])
    for (const name of getInputNames(call)) references.push([name, call.path]);
  if (kind === 'append') references.push(...getOutputReferences(request));
  const fields = new Map<string, Path>();
  for (const [name, path] of references) if (!attributeNames.has(name)) fields.getOrInsert(name, path);
  return fields;
}

/** Validates a request and plans its execution. It reads no rows. */
export function planRequest(input: unknown, options: ParseOptions = {}, path: Path = []): Plan {
  const request = parseRequest(input, options, path);
  const columns = [...request.groupers, ...request.aggregates].map(({ name }) => name);
  const kind = columns.length > 0 ? 'snapshot' : 'append';
  const attributes = sortAttributes(request.attributes);
  checkNames(request, columns);
  checkWindow(request, attributes);
  checkExpressionTypes({ conditions: request.conditions, attributes });

  const accumulators: PlannedAccumulator[] = [];
  function addAccumulator(
    requestedType: AccumulatorType,
    { field, by, value, options: customOptions }: AccumulatorParams,
  ): number {
    // A subclass of the requested type has all of its state, and one loop over a field is faster than two.
    const type = request.aggregates.reduce(
      (baseType, { definition: { accumulator }, params }) =>
        params.field === field && Object.prototype.isPrototypeOf.call(baseType, accumulator)
          ? accumulator
          : baseType,
      requestedType,
    );
    const params = { field, by, value, options: customOptions };
    const key =
      type.id + (customOptions === undefined ? JSON.stringify({ by, field, value }) : canonicalJson(params));
    const index = accumulators.findIndex((accumulator) => accumulator.key === key);
    return index >= 0 ? index : accumulators.push({ key, type, params }) - 1;
  }
  const customComponents = (options.components ?? []).filter(({ aggregator, attribute }) =>
    [...request.aggregates, ...attributes].some(
      ({ definition }) => definition === aggregator || definition === attribute,
    ),
  );

  // Extending the parsed objects is several times faster than spreading them into new ones.
  return Object.assign(request, {
    kind,
    chunkKind: request.sort.length > 0 && request.limit < Infinity ? 'snapshot' : kind,
    isBlocking:
      kind === 'append' &&
      (request.sort.length > 0 || request.overlays.some(({ definition }) => definition.scope === 'all')),
    fields: getSourceFields(request, kind),
    groupKeyFields: request.groupers.flatMap(({ params }) => (params.op === 'category' ? params.field! : [])),
    attributes,
    declaredAttributes: request.attributes.map(({ name }) => name),
    aggregates: request.aggregates.map((call) =>
      Object.assign(call, { accumulatorIndex: addAccumulator(call.definition.accumulator, call.params) }),
    ),
    rowCountAccumulatorIndex: request.groupers.every(isLive)
      ? undefined
      : addAccumulator(CountAccumulator, {}),
    accumulators,
    passes: 1 + Math.max(0, ...attributes.map(({ pass }) => pass)),
    buffers: attributes.some(({ definition }) => definition.buffers),
    columns: request.output.columns ?? (kind === 'snapshot' ? columns : undefined),
    customComponents: customComponents.map(({ name, version }) => `${name}@${version}`).sort(),
  } as const);
}

const planHashes = new WeakMap<ParsedRequest, string>();

export function getPlanHash(request: ParsedRequest): string {
  return planHashes.getOrInsertComputed(request, () => canonicalHash('request', request.canonical));
}

/** Throws if `plan` reads a field that is not among `columns`. Names are matched as the engine matches them. */
export function checkFields(plan: Plan, columns: readonly string[]): void {
  const record = Object.fromEntries(columns.map((name) => [name, null]));
  for (const [field, path] of plan.fields) {
    const isNested = columns.some((name) => field.startsWith(`${name}.`));
    if (!isNested && new FieldReader(field).read(record) === undefined)
      throw createUnknownNameError(path, 'column', field, columns);
  }
}

/**
 * Throws for a part of a filter or a formula that no row can satisfy.
 *
 * @param columnTypes The type name of each column, where known.
 */
export function checkExpressionTypes(
  { conditions, attributes }: Pick<Plan, 'conditions' | 'attributes'>,
  columnTypes: object = {},
): void {
  const types = new Map(Object.entries(columnTypes).map(([name, type]) => [name, getColumnTypes(type)]));
  const getFieldTypes = (name: string): number => types.get(name) ?? getColumnTypes(undefined);
  for (const { path, expression } of conditions) checkTypes(path, expression, true, getFieldTypes);
  for (const { name, path, expression } of attributes) {
    if (expression) checkTypes([...path, 'expression'], expression, false, getFieldTypes);
    types.set(name, expression ? inferTypes(expression, getFieldTypes) : getColumnTypes('number'));
  }
}

/** Throws `INVALID_OPTION` if a consumer could not apply the deltas of `plan` by group key. */
export function checkDeltaSupport({ overlays, groupers, columns }: Plan): void {
  const missingKey = groupers.find(({ name }) => !columns!.includes(name));
  const message = missingKey
    ? `With emit: 'deltas', rows are identified by their group keys, so return.columns must include "${missingKey.name}".`
    : overlays.length > 0 &&
      "An overlay has a value for each row of a snapshot, so overlays cannot be used with emit: 'deltas'.";
  if (message) throw new TideError('INVALID_OPTION', message, { option: 'emit' });
}
