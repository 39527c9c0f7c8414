import { setField } from '../core/field-access.ts';
import type { Row } from '../plan/request-types.ts';

const MAX_DEPTH = 100;

/** Returns a deep copy. With `mustBeCloneable`, it throws for a value that `postMessage` would reject. */
export function copyValue(value: unknown, mustBeCloneable = false, depth = 0): unknown {
  if (typeof value === 'function' || typeof value === 'symbol')
    return mustBeCloneable ? structuredClone(value) : value;
  if (typeof value !== 'object' || value === null) return value;
  if (depth > MAX_DEPTH) throw new RangeError(`it is cyclic, or nested more than ${MAX_DEPTH} levels deep.`);
  if (Array.isArray(value)) return value.map((item) => copyValue(item, mustBeCloneable, depth + 1));
  const tag = Object.prototype.toString.call(value);
  if (tag === '[object Object]') return copyRow(value as Row, mustBeCloneable, depth);
  if (value instanceof Date) return new Date(value.getTime());
  // Temporal values are immutable, and cannot be cloned.
  return tag.startsWith('[object Temporal.') && !mustBeCloneable ? value : structuredClone(value);
}

/** Returns a deep copy of the own fields of `row`. Unlike `structuredClone`, it accepts a framework's proxies. */
export function copyRow(row: Row, mustBeCloneable = false, depth = 0): Row {
  const copy: Record<string, unknown> = {};
  for (const name of Object.keys(row)) setField(copy, name, copyValue(row[name], mustBeCloneable, depth + 1));
  return copy;
}
