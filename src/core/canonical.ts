import { sha256 } from '@noble/hashes/sha2.js';
import { stringify } from 'safe-stable-stringify';
import { formatValue, TideError } from './errors.ts';

/** Deeper values are rejected before they can overflow the stack. */
const MAX_DEPTH = 200;

const encoder = /* @__PURE__ */ new TextEncoder();

type PathKeys = (string | number)[];

interface Violation {
  /** Absent if the value is valid JSON so far, but too long. */
  readonly description?: string;
  readonly keys: PathKeys;
}

interface Traversal {
  readonly dates: boolean;
  readonly parents: object[];
  /** The length limit minus the strings and keys so far, and two characters for each value and its comma. */
  remainingLength: number;
}

function isPlainObject(value: object): boolean {
  const prototype: unknown = Object.getPrototypeOf(value);
  // Compared by structure, since an object from another realm has another Object.prototype.
  return prototype === null || prototype === Object.prototype || Object.getPrototypeOf(prototype) === null;
}

/** The `Temporal` types whose JSON is a date that a request can read. */
const TEMPORAL_DATE_TAG = /^\[object Temporal\.(?:Instant|PlainDate|PlainDateTime|PlainYearMonth)\]$/;

function findViolation(value: unknown, traversal: Traversal): Violation | undefined {
  if ((traversal.remainingLength -= typeof value === 'string' ? value.length + 2 : 2) < 0)
    return { keys: [] };
  if (value === null || typeof value === 'string' || typeof value === 'boolean') return undefined;
  if (typeof value === 'number' && Number.isFinite(value)) return undefined;
  if (typeof value !== 'object') {
    return { description: typeof value === 'number' ? String(value) : `of type ${typeof value}`, keys: [] };
  }
  const { dates, parents } = traversal;
  if (dates && value instanceof Date && !Number.isNaN(value.getTime())) return undefined;
  if (dates && TEMPORAL_DATE_TAG.test(Object.prototype.toString.call(value))) return undefined;
  if (parents.includes(value)) return { description: 'a cycle', keys: [] };
  if (parents.length >= MAX_DEPTH) return { description: `nested more than ${MAX_DEPTH} deep`, keys: [] };

  parents.push(value);
  if (Array.isArray(value)) {
    for (let index = 0; index < value.length; index++) {
      // With brackets, V8 would box every number of an array of doubles, to make it like the other arrays seen here.
      const violation = findViolation(value.at(index), traversal);
      if (violation) return prependKey(index, violation);
    }
  } else if (isPlainObject(value)) {
    for (const key in value) {
      // In this loop V8 inlines `hasOwnProperty`, but not `Object.hasOwn`.
      if (!Object.prototype.hasOwnProperty.call(value, key)) continue;
      const child = (value as Record<string, unknown>)[key];
      if (child === undefined) continue;
      traversal.remainingLength -= key.length;
      const violation = findViolation(child, traversal);
      if (violation) return prependKey(key, violation);
    }
  } else return { description: `a ${value.constructor?.name ?? formatValue(value)}`, keys: [] };
  parents.pop();
  return undefined;
}

function prependKey(key: string | number, violation: Violation): Violation {
  violation.keys.unshift(key);
  return violation;
}

/** Formats keys as a path, such as `filters[0].field`. */
export function formatPath(keys: readonly (string | number)[]): string {
  return keys
    .map((key, index) => (typeof key === 'number' ? `[${key}]` : index > 0 ? `.${key}` : key))
    .join('');
}

/**
 * Throws `NOT_SERIALIZABLE`, with the path from `root`, for a value that JSON would change. Undefined properties
 * are allowed, and so are a Date and a Temporal date without a zone name if `dates` is true.
 */
export function checkJson(value: unknown, root: string, { dates = false } = {}): void {
  checkJsonUpTo(Infinity, value, root, dates);
}

/** Like `checkJson`, but stops once the JSON must exceed `length`, and returns the keys of that location. */
export function checkJsonUpTo(
  length: number,
  value: unknown,
  root: string,
  dates = false,
): PathKeys | undefined {
  // The outermost value has no comma.
  const violation = findViolation(value, { dates, parents: [], remainingLength: length + 1 });
  if (!violation?.description) return violation?.keys;
  const path = formatPath([root, ...violation.keys.slice(0, 20)]);
  throw new TideError(
    'NOT_SERIALIZABLE',
    `${path} is ${violation.description}, which JSON cannot represent. Use plain objects, arrays, strings, finite numbers, booleans and null.`,
    { path },
  );
}

/** Returns the RFC 8785 JSON of a value, which does not depend on the order of its keys. */
export function canonicalJson(value: unknown): string {
  checkJson(value, 'value', { dates: true });
  return stringify(value)!;
}

/**
 * Hashes a JSON value: 32 hex digits of SHA-256 over the tag, a zero byte and the value's RFC 8785 JSON.
 *
 * ```ts
 * canonicalHash('view', { a: 1, b: 2 }) === canonicalHash('view', { b: 2, a: 1 });
 * ```
 *
 * @param tag A namespace, so that equal values of different kinds have different hashes.
 * @param value A JSON value. Undefined properties are ignored, and a Date counts as its ISO string.
 * @throws `NOT_SERIALIZABLE` for a value that JSON cannot represent, such as a Map, NaN or a cycle.
 */
export function canonicalHash(tag: string, value: unknown): string {
  return sha256(encoder.encode(`${tag}\0${canonicalJson(value)}`))
    .toHex()
    .slice(0, 32);
}
