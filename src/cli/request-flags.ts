import { TideError } from '../core/errors.ts';
import { parseNumber } from '../core/numbers.ts';
import {
  ALIASES,
  createRequestError,
  createUnknownNameError,
  isRecord,
  type Entries,
} from '../core/schema.ts';
import type { TideRequest } from '../plan/request-types.ts';
import { OPERATORS } from '../plan/operator-table.ts';
import type { FacetSpec } from '../requests/facet.ts';
import { appendCondition, splitList, type Flags } from './flags.ts';
import { parseJsonArgument } from './input.ts';

const DATE_UNITS: readonly string[] = OPERATORS.groupers.date.params.unit.options;
/** The parts of `--request` that a flag adds to. A flag replaces any other part. */
const ADDITIVE_KEYS = ['where', 'groupBy', 'fields', 'aggregate', 'return'];

const unquote = (text: string): string => text.replace(/^(["'`])(.*)\1$/s, '$2');

/** Finds an operator by name or alias, ignoring case. */
function findOperator(names: readonly string[], text: string): string | undefined {
  const requested = ALIASES.get(text.toLowerCase()) ?? text;
  return names.find((name) => name.toLowerCase() === requested.toLowerCase());
}

/** Parses `name=op(a, b)`, where the name and the parentheses are optional. */
function parseCall(text: string): { name?: string | undefined; op: string; args: string[] } | undefined {
  const [, name, op, args = ''] = /^(?:([^=()]+?)\s*=\s*)?(\w+)(?:\((.*)\))?$/s.exec(text) ?? [];
  return op === undefined ? undefined : { name, op, args: splitList(args) };
}

/** Binds positional arguments to the operator's parameters. */
function bindArguments(flag: string, op: string, params: Entries, args: readonly string[]): object {
  const keys = Object.keys(params).filter((key) => key !== 'as');
  if (args.length > keys.length) {
    const problem = `${op} takes only ${keys.join(', ')}. Put a name that contains a comma in \`backticks\`.`;
    throw createRequestError([flag], problem);
  }
  const parseValue = (key: string, text: string): unknown =>
    key === 'field' || key === 'by' ? unquote(text) : (parseNumber(text) ?? unquote(text));
  return {
    op,
    ...Object.fromEntries(args.map((text, index) => [keys[index], parseValue(keys[index]!, text)])),
  };
}

function parseAggregate(text: string): [name: string, spec: unknown] {
  const call = parseCall(text);
  if (!call)
    throw createRequestError(['--agg'], `cannot parse "${text}". Write count or p95=percentile(ms, 95).`);
  const { aggregators } = OPERATORS;
  const op = findOperator(Object.keys(aggregators), call.op);
  if (!op) throw createUnknownNameError(['--agg'], 'operator', call.op, Object.keys(aggregators));
  const args = call.args[0] === '*' ? [] : call.args;
  const { params } = aggregators[op as keyof typeof aggregators];
  return [call.name ?? [op, ...args.map(unquote)].join('_'), bindArguments('--agg', op, params, args)];
}

/** Anything that is not a call of a grouper is a field name, even `mass(g)`. */
function parseGrouper(text: string): unknown {
  const call = parseCall(text);
  const { groupers } = OPERATORS;
  if (!call?.args.length) return unquote(text);
  const name = findOperator([...DATE_UNITS, ...Object.keys(groupers)], call.op);
  if (!name) return text;
  const [op, args] = DATE_UNITS.includes(name)
    ? ['date', call.args.toSpliced(1, 0, name)]
    : [name, call.args];
  const spec = bindArguments('--group-by', op, groupers[op as keyof typeof groupers].params, args);
  return call.name === undefined ? spec : { ...spec, as: call.name };
}

function parseSortKey(text: string, resolveColumn: (text: string) => string): unknown {
  const [, field, direction] = /^(.*?)(?:[: ](asc|desc))?$/is.exec(text)!;
  return { field: resolveColumn(field!), desc: direction?.toLowerCase() === 'desc' };
}

function parseBaseRequest(argument: string | undefined): Record<string, unknown> {
  const base = argument === undefined ? {} : parseJsonArgument('--request', argument);
  if (isRecord(base)) return base;
  throw new TideError('INVALID_REQUEST', '--request must be a JSON object.', { path: '' });
}

/** A `base` of the wrong type is returned unchanged, so that the request parser rejects it. */
function mergePart(key: string, base: unknown, added: unknown): unknown {
  if (base === undefined || !ADDITIVE_KEYS.includes(key)) return added;
  if (typeof base === 'string' && typeof added === 'string') return appendCondition(added, base);
  if (Array.isArray(base) && Array.isArray(added)) return [...base, ...added];
  return isRecord(base) && isRecord(added) ? { ...base, ...added } : base;
}

function mergeFlags(base: Record<string, unknown>, flags: Record<string, unknown>): object {
  const entries = Object.entries(flags).filter(([, value]) => value !== undefined);
  return {
    ...base,
    ...Object.fromEntries(entries.map(([key, value]) => [key, mergePart(key, base[key], value)])),
  };
}

/** Merges the request flags into `--request`. The result is not validated. */
export function buildRequest(flags: Flags): TideRequest {
  const base = parseBaseRequest(flags.request);
  const { where, groupBy, agg, sort, limit, columns, timeZone, onInvalid } = flags;
  const aggregates = (agg ?? []).map(parseAggregate);
  const baseNames = Object.keys(isRecord(base.aggregate) ? base.aggregate : {});
  const names = [...aggregates.map(([name]) => name), ...baseNames];
  const duplicate = names.find((name, index) => names.indexOf(name) < index);
  if (duplicate)
    throw createRequestError(['--agg'], `two aggregates are named "${duplicate}". Rename one with name=.`);
  // An aggregate can also be referenced by its text in --agg.
  const resolveColumn = (text: string): string => aggregates[agg?.indexOf(text) ?? -1]?.[0] ?? unquote(text);

  return mergeFlags(base, {
    where,
    groupBy: groupBy?.map(parseGrouper),
    aggregate: agg && Object.fromEntries(aggregates),
    sort: sort?.map((key) => parseSortKey(key, resolveColumn)),
    return: columns && { columns: columns.map(resolveColumn) },
    limit,
    timeZone,
    onInvalid,
  });
}

export function buildFacetSpec({ request, fields, where, timeZone, onInvalid }: Flags): FacetSpec {
  if (request === undefined && !fields)
    throw createRequestError(['--fields'], 'this is required, as in -f region,price.');
  const flags = { fields: fields?.map(unquote), where, timeZone, onInvalid };
  return mergeFlags(parseBaseRequest(request), flags) as FacetSpec;
}
