import { estimateByteLength, OBJECT_BYTES } from '../core/byte-length.ts';
import { getCell, isEncoded, type Column, type EncodedColumn } from '../core/columns.ts';
import { TideError } from '../core/errors.ts';
import type { Scalar } from '../core/schema.ts';
import { ensureCapacity } from '../core/typed-arrays.ts';
import type { BatchView } from './batch-view.ts';
import { IdMap } from './id-map.ts';
import { EXPECTED_KEY, getCanonicalKey, getGroupKey } from './keys.ts';
import { PairIndex } from './pair-index.ts';

/** `idsByString` is used for key counts in this range. Fewer keys gain nothing, and more rarely repeat. */
const [MIN_CACHED_STRINGS, MAX_CACHED_STRINGS] = [256, 1 << 16];
/** A new string, as from `JSON.parse`, is interned by an object lookup, at a cost that grows with its length. */
const MAX_CACHED_STRING_LENGTH = 16;

/** The size of the direct-mapped cache of numbers, and that of a batch which amortizes its allocation. */
const NUMBER_CACHE_SIZE = 512;

/** Past this many entries, a numeric string is parsed at each lookup instead of getting an entry of its own. */
const MAX_SIZE_WITH_ALIASES = 1 << 20;
/** The capacity of a Map in V8. */
const MAX_SIZE = 1 << 24;

/** Assigns ids from 0 to keys, in order of first appearance. A key keeps the representation that it first had. */
export class KeyIndex {
  readonly keys: Scalar[] = [];
  /** -1 until a null appears. */
  nullId = -1;
  /** Whether a key has been seen as a string that represents a number or a boolean. */
  hasAliases = false;
  /** By canonical key, and by every other string that was seen for it. */
  readonly #ids = new IdMap();
  #keyByteLength = 0;
  #freeIds: number[] = [];
  /** A cache of `ids`: an object compares interned strings by address, where a Map compares their characters. */
  #idsByString: Record<string, number> | undefined;
  /** A cache of `ids` by the two halves of a number's bits, since a Map lookup would box the number. */
  #bitPatterns: PairIndex | undefined;
  readonly #idsByBitPattern: number[] = [];
  /** In front of `#bitPatterns`: pairs of a number and its id, by the low bits of the number's integer part. */
  #numberCache: Float64Array | undefined;
  #dictionary: readonly unknown[] | undefined;
  /** For each code of `dictionary`, its id plus one, or 0. */
  #idsByCode = new Int32Array(0);
  /** The codes below this are equal to their ids. */
  #identityCodeCount = 0;

  /** Returns the id of a value, or -1 if it cannot be a key. */
  getId(value: unknown): number {
    return this.#ids.get(value) ?? this.#insert(value);
  }

  /** Returns the id of each row. The array may be the column's own, and must not be modified. */
  getIds(batch: BatchView, field: string, column = batch.getColumn(field)): Int32Array {
    if (isEncoded(column)) return this.#getCodeIds(batch, field, column);
    if (column.type === 'float64') return this.#getNumberIds(batch, field, column.values);
    return this.#getCellIds(batch, field, column);
  }

  /** The number of keys that have an id. */
  get count(): number {
    return this.keys.length - this.#freeIds.length;
  }

  /** Frees the ids that are not used, for later keys. The entry of a free id in `keys` is null. */
  sweep(isUsed: (id: number) => boolean): void {
    const usedIds = [...this.#ids].filter(([, id]) => isUsed(id));
    this.#ids.clear();
    this.#keyByteLength = 0;
    for (const [key, id] of usedIds) this.#setId(key as Scalar, id);
    this.#freeIds = [...this.keys.keys()].filter((id) => !isUsed(id));
    for (const id of this.#freeIds) this.keys[id] = null;
    this.nullId = this.#ids.get(null) ?? -1;
    this.#idsByString = this.#bitPatterns = this.#numberCache = this.#dictionary = undefined;
    this.#idsByBitPattern.length = 0;
  }

  getByteLength(): number {
    const cacheByteLength = (this.#bitPatterns?.getByteLength() ?? 0) + 8 * this.#idsByBitPattern.length;
    return this.#keyByteLength + this.#idsByCode.byteLength + cacheByteLength;
  }

  #getCellIds(batch: BatchView, field: string, column: Column): Int32Array {
    const { rowCount } = batch;
    const ids = this.#ids;
    const values =
      column.type === 'mixed'
        ? column.values
        : Array.from({ length: rowCount }, (_, row) => getCell(column, row));
    const usesCache = ids.size >= MIN_CACHED_STRINGS && ids.size + rowCount <= MAX_CACHED_STRINGS;
    const cache = usesCache
      ? (this.#idsByString ??= Object.create(null) as Record<string, number>)
      : undefined;
    const rowIds = batch.allocateInt32();
    for (let row = 0; row < rowCount; row++) {
      const value = values[row];
      rowIds[row] =
        cache !== undefined && typeof value === 'string' && value.length <= MAX_CACHED_STRING_LENGTH
          ? (cache[value] ??= this.getId(value))
          : (ids.get(value) ?? this.#getIdOrNullId(batch, field, row, value));
    }
    return rowIds;
  }

  #getNumberIds(batch: BatchView, field: string, values: Float64Array): Int32Array {
    const { rowCount } = batch;
    const halves = new Int32Array(values.buffer, values.byteOffset, 2 * rowCount);
    const bitPatterns = (this.#bitPatterns ??= new PairIndex());
    const idsByBitPattern = this.#idsByBitPattern;
    // Fractions, timestamps and large sets of keys would mostly miss the cache.
    const usesCache =
      rowCount >= NUMBER_CACHE_SIZE && bitPatterns.size < NUMBER_CACHE_SIZE && values[0] === (values[0]! | 0);
    const cache = usesCache
      ? (this.#numberCache ??= new Float64Array(2 * NUMBER_CACHE_SIZE).fill(NaN))
      : undefined;
    const rowIds = batch.allocateInt32();
    for (let row = 0; row < rowCount; row++) {
      const slot = 2 * (values[row]! & (NUMBER_CACHE_SIZE - 1));
      if (cache !== undefined && cache[slot] === values[row]) {
        rowIds[row] = cache[slot + 1]!;
        continue;
      }
      const high = halves[2 * row + 1]!;
      // Integers differ only in their high bits, which are folded into the low bits that select a bucket.
      const pattern = bitPatterns.getId(halves[2 * row]!, high ^ (high >>> 16));
      if (pattern === idsByBitPattern.length)
        idsByBitPattern.push(this.#getIdOrNullId(batch, field, row, values[row]));
      rowIds[row] = idsByBitPattern[pattern]!;
      if (cache === undefined) continue;
      cache[slot] = values[row]!;
      cache[slot + 1] = rowIds[row]!;
    }
    return rowIds;
  }

  #getCodeIds(batch: BatchView, field: string, { codes, dictionary }: EncodedColumn): Int32Array {
    if (dictionary !== this.#dictionary)
      [this.#dictionary, this.#idsByCode, this.#identityCodeCount] = [dictionary, new Int32Array(0), 0];
    const idsByCode = (this.#idsByCode = ensureCapacity(this.#idsByCode, dictionary.length));
    // A dictionary is usually in order of first appearance too, so codes equal ids unless a filter dropped a key.
    while (idsByCode[this.#identityCodeCount] === this.#identityCodeCount + 1) this.#identityCodeCount++;
    if (this.#identityCodeCount === dictionary.length) return codes;
    const { rowCount } = batch;
    const rowIds = batch.allocateInt32();
    for (let row = 0; row < rowCount; row++) {
      const code = codes[row]!;
      const id = (idsByCode[code] ||= this.getId(dictionary[code]) + 1) - 1;
      rowIds[row] = id >= 0 ? id : this.#getIdOrNullId(batch, field, row, dictionary[code]);
    }
    return rowIds;
  }

  #getIdOrNullId(batch: BatchView, field: string, row: number, value: unknown): number {
    const id = this.getId(value);
    if (id >= 0) return id;
    batch.reportInvalid(field, row, value, EXPECTED_KEY);
    return this.getId(null);
  }

  #insert(value: unknown): number {
    const key = getGroupKey(value);
    if (key === undefined) return -1;
    const canonicalKey = getCanonicalKey(key);
    this.hasAliases ||= canonicalKey !== key;
    let id = canonicalKey === value ? undefined : this.#ids.get(canonicalKey);
    if (id === undefined) {
      id = this.#freeIds.pop() ?? this.keys.length;
      this.keys[id] = key;
      this.#setId(canonicalKey, id);
      if (key === null) this.nullId = id;
    }
    if (canonicalKey !== value && typeof value === 'string' && this.#ids.size < MAX_SIZE_WITH_ALIASES)
      this.#setId(value, id);
    return id;
  }

  #setId(key: Scalar, id: number): void {
    if (this.#ids.size === MAX_SIZE) {
      const message = `A field has more than ${MAX_SIZE} distinct values, which is the maximum. Use approxDistinct, or filter the rows.`;
      throw new TideError('TOO_MANY_VALUES', message, { limit: MAX_SIZE });
    }
    this.#ids.set(key, id);
    this.#keyByteLength += OBJECT_BYTES + estimateByteLength(key);
  }
}
