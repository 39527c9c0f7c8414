import { getCanonicalKey, getGroupKey } from '../components/keys.ts';
import { getCell } from '../core/columns.ts';
import type { Scalar } from '../core/schema.ts';
import type { RowBatch } from './relation.ts';

function createKeyPart(value: unknown): Scalar {
  return getCanonicalKey(getGroupKey(value) ?? null);
}

/** Returns a value that is `===` for keys that would be one group, or null if any part cannot identify a row. */
export function createKey(partCount: number, getPart: (index: number) => unknown): Scalar {
  if (partCount === 1) return createKeyPart(getPart(0));
  const parts = Array.from({ length: partCount }, (_, index) => createKeyPart(getPart(index)));
  return parts.includes(null) ? null : JSON.stringify(parts);
}

/** Returns the function that gives the key of each row of `batch`, from the columns `fields`. */
export function createKeyReader(batch: RowBatch, fields: readonly string[]): (row: number) => Scalar {
  const columns = fields.map((field) => batch.getColumn(field));
  if (columns.length === 1) return (row) => createKeyPart(getCell(columns[0]!, row));
  return (row) => createKey(columns.length, (index) => getCell(columns[index]!, row));
}
