import { EXPECTED_KEY } from '../components/keys.ts';
import { formatValue, getErrorMessage, TideError } from '../core/errors.ts';
import { FieldReader } from '../core/field-access.ts';
import { isRecord, type Scalar } from '../core/schema.ts';
import type { Row } from '../plan/request-types.ts';
import { copyValue } from './copy-row.ts';
import { createKey } from './row-keys.ts';

export type KeyValue = string | number | boolean | bigint | Date;

/** A change to a table of rows `T`. */
export type Change<T = Row> =
  /** Inserts the row, or replaces the row with its key. */
  | { readonly upsert: T }
  /** Merges the fields into the row with their key, or inserts them as a row. */
  | { readonly patch: Partial<T> }
  /** Deletes the row with this key, if there is one. A compound key is a list. */
  | { readonly delete: KeyValue | readonly KeyValue[] }
  /** Replaces all rows. Only the difference reaches the queries. */
  | { readonly replace: readonly T[] };

/** A validated change. Its row is either a deep copy, or the input's own row if that is flat. `key` is null in a table without keys. */
export interface RowChange {
  readonly type: 'upsert' | 'patch' | 'delete';
  readonly key: Scalar;
  readonly row: Row | undefined;
  readonly offset: number;
}

/** Changes that are applied together. With `replacesAll`, they are upserts, and all other rows are deleted. */
export interface ChangeGroup {
  readonly changes: RowChange[];
  readonly replacesAll: boolean;
}

export function createChangeError(offset: number, problem: string, cause?: unknown): TideError {
  return new TideError('INVALID_CHANGE', `The change at offset ${offset} ${problem}`, { offset }, { cause });
}

/** Returns a deep copy of a row, a change or a list of changes. */
export function copyChanges(value: unknown, offset: number, mustBeCloneable = false): unknown {
  try {
    return copyValue(value, mustBeCloneable);
  } catch (cause) {
    throw createChangeError(offset, `has a row that cannot be copied: ${getErrorMessage(cause)}`, cause);
  }
}

/** Validates changes, and collects them until the list that they belong to is complete. */
export class ChangeParser {
  #groups: ChangeGroup[] = [];
  readonly #keyReaders: readonly FieldReader[];

  constructor(keyFields: readonly string[]) {
    this.#keyReaders = keyFields.map((field) => new FieldReader(field));
  }

  /** Returns the groups that were added since the last call. */
  drain(): ChangeGroup[] {
    const groups = this.#groups;
    this.#groups = [];
    return groups;
  }

  /** Adds what `toChange` returned: a change, a list of changes or undefined. */
  addChanges(changes: unknown, offset: number): void {
    if (!Array.isArray(changes)) return changes === undefined ? undefined : this.#addChange(changes, offset);
    for (const change of changes) this.#addChange(change, offset);
  }

  addUpsert(row: unknown, offset: number): void {
    this.#append(this.#parseRow('upsert', row, offset));
  }

  #addChange(change: unknown, offset: number): void {
    const names = isRecord(change) ? Object.keys(change) : [];
    const type = names.length === 1 ? names[0] : undefined;
    const value = type && (change as Row)[type];
    if ((type === 'patch' || type === 'delete') && this.#keyReaders.length === 0)
      throw createChangeError(offset, `is a ${type}, but the table has no key. Set the key option.`);
    if (type === 'upsert' || type === 'patch') this.#append(this.#parseRow(type, value, offset));
    else if (type === 'delete')
      this.#append({ type, key: this.#parseKey(value, offset), row: undefined, offset });
    else if (type === 'replace' && Array.isArray(value))
      this.#groups.push({
        changes: value.map((row) => this.#parseRow('upsert', row, offset)),
        replacesAll: true,
      });
    else {
      const actual = isRecord(change)
        ? `an object with the keys [${names.slice(0, 8).join(', ')}]`
        : formatValue(change);
      throw createChangeError(
        offset,
        `must be one of { upsert: row }, { patch: fields }, { delete: key } and { replace: rows[] }, not ${actual}.`,
      );
    }
  }

  #append(change: RowChange): void {
    const group = this.#groups.at(-1);
    if (group && !group.replacesAll) group.changes.push(change);
    else this.#groups.push({ changes: [change], replacesAll: false });
  }

  #parseRow(type: 'upsert' | 'patch', row: unknown, offset: number): RowChange {
    if (!isRecord(row)) {
      const hint = Array.isArray(row) ? ' For an Observable of arrays, use fromBatches.' : '';
      throw createChangeError(offset, `must have an object as its row, not ${formatValue(row)}.${hint}`);
    }
    const keyReaders = this.#keyReaders;
    const key =
      keyReaders.length > 0 ? createKey(keyReaders.length, (index) => keyReaders[index]!.read(row)) : null;
    if (key === null && keyReaders.length > 0) {
      const reader = keyReaders.find((each) => createKey(1, () => each.read(row)) === null)!;
      const message = `The row at offset ${offset} has no key: its field "${reader.name}" is ${formatValue(reader.read(row))}, not ${EXPECTED_KEY}.`;
      throw new TideError('MISSING_KEY', message, { offset, field: reader.name });
    }
    return { type, key, row: isFlat(row) ? row : (copyChanges(row, offset) as Row), offset };
  }

  #parseKey(value: unknown, offset: number): Scalar {
    const parts = Array.isArray(value) ? value : [value];
    const key =
      parts.length === this.#keyReaders.length ? createKey(parts.length, (index) => parts[index]) : null;
    if (key !== null) return key;
    const expected =
      this.#keyReaders.length > 1
        ? `a list of ${this.#keyReaders.map(({ name }) => name).join(' and ')}`
        : EXPECTED_KEY;
    throw createChangeError(offset, `must delete by a key, which is ${expected}, not ${formatValue(value)}.`);
  }
}

/** A flat row needs no copy, since its cells are written to columns before its owner can modify it. */
function isFlat(row: Row): boolean {
  for (const name in row) {
    const value = row[name];
    // V8 removes this form of the test for an inherited field from a `for in` loop, unlike `Object.hasOwn`.
    if ((typeof value === 'object' && value !== null) || !Object.prototype.hasOwnProperty.call(row, name))
      return false;
  }
  return true;
}
