type Fields = Record<string, unknown>;

const MAX_CACHED_KEYS = 10_000;

export const foldCase = (name: string): string => name.normalize().toLowerCase();

export function getOwnField(record: unknown, key: string): unknown {
  if (typeof record !== 'object' || record === null) return undefined;
  return key in Object.prototype && !Object.hasOwn(record, key) ? undefined : (record as Fields)[key];
}

/** Sets a field of a row. A plain assignment to `__proto__` would set the prototype instead. */
export function setField(row: Fields, name: string, value: unknown): void {
  if (name !== '__proto__') row[name] = value;
  else Object.defineProperty(row, name, { value, enumerable: true, writable: true, configurable: true });
}

/** Reads one field of any record: by its exact name, else as a dotted path, else ignoring letter case. */
export class FieldReader {
  readonly name: string;
  readonly #path: readonly string[] | undefined;
  readonly #foldedName: string;
  /** For each key seen so far, whether it equals the name when letter case is ignored. */
  readonly #matchesByKey = new Map<string, boolean>();

  constructor(name: string) {
    this.name = name;
    this.#path = name.includes('.') ? name.split('.') : undefined;
    this.#foldedName = foldCase(name);
  }

  read(record: unknown): unknown {
    if (typeof record !== 'object' || record === null) return undefined;
    const value = getOwnField(record, this.name);
    if (value !== undefined || Object.hasOwn(record, this.name)) return value;
    const nested = this.#path?.reduce<unknown>(getOwnField, record);
    return nested === undefined ? this.#readIgnoringCase(record as Fields) : nested;
  }

  /** Returns undefined if no key matches, or if several do. */
  #readIgnoringCase(record: Fields): unknown {
    const matchesByKey = this.#matchesByKey;
    let matchedKey: string | undefined;
    for (const key in record) {
      let isMatch = matchesByKey.get(key);
      if (isMatch === undefined) {
        if (matchesByKey.size > MAX_CACHED_KEYS) matchesByKey.clear();
        matchesByKey.set(key, (isMatch = foldCase(key) === this.#foldedName));
      }
      if (isMatch && matchedKey !== undefined) return undefined;
      if (isMatch) matchedKey = key;
    }
    return matchedKey === undefined ? undefined : record[matchedKey];
  }
}
