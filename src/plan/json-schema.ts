import { toJsonSchema, type JsonSchema } from '@valibot/to-json-schema';
import * as v from 'valibot';
import type { Entries } from '../core/schema.ts';
import { REQUEST_ENTRIES, RETURN_ENTRIES, SORT_ENTRIES, WINDOW_ENTRIES } from './schema.ts';
import { OPERATORS } from './operator-table.ts';

/** JSON has no infinite numbers, so the check for them has no JSON Schema, and needs none. */
export function createJsonSchema(entries: Entries): JsonSchema {
  return toJsonSchema(v.strictObject(entries), { ignoreActions: ['finite'] });
}

function createOperatorUnion(table: Readonly<Record<string, { readonly params: Entries }>>): v.GenericSchema {
  return v.union(
    Object.entries(table).map(([op, { params }]) => v.strictObject({ op: v.literal(op), ...params })),
  );
}

export function createRequestJsonSchema(): JsonSchema {
  const createList = (item: v.GenericSchema): v.GenericSchema => v.optional(v.array(item));
  const createRecord = (item: v.GenericSchema): v.GenericSchema => v.optional(v.record(v.string(), item));
  return createJsonSchema({
    ...REQUEST_ENTRIES,
    window: v.optional(v.strictObject(WINDOW_ENTRIES)),
    filters: createList(createOperatorUnion(OPERATORS.filters)),
    attributes: createRecord(createOperatorUnion(OPERATORS.attributes)),
    groupBy: createList(v.union([v.string(), createOperatorUnion(OPERATORS.groupers)])),
    aggregate: createRecord(createOperatorUnion(OPERATORS.aggregators)),
    overlays: createRecord(createOperatorUnion(OPERATORS.overlays)),
    sort: createList(v.union([v.string(), v.strictObject(SORT_ENTRIES)])),
    return: v.optional(v.strictObject(RETURN_ENTRIES)),
  });
}
