import { ScratchPools } from '../components/scratch-pool.ts';
import { BOOLEAN_DICTIONARY, type Column } from '../core/columns.ts';
import { FieldReader } from '../core/field-access.ts';
import { getRecordCount } from '../core/page.ts';
import type { BatchPage, ColumnarBatch } from '../core/record-batch.ts';
import { getSlot, internKey, loadNumber, loadValue } from './inline-caches.ts';
import { getBucket, StringDictionary } from './string-dictionary.ts';

type InputRecord = Record<string, unknown> | null | undefined;

/** A smaller batch does not amortize the creation of a dictionary. */
const MIN_DICTIONARY_ROWS = 100;

/** Replaces a record that is null. */
const EMPTY_RECORD = {};
/** Replaces a field name that every object inherits, so that a plain property read finds nothing. */
const ABSENT_KEY = '\0inherited';

/** The state of one field across batches. */
interface FieldState {
  readonly reader: FieldReader;
  readonly key: string;
  readCount: number;
  dictionary: StringDictionary | undefined;
}

interface RecordRange {
  readonly records: readonly InputRecord[];
  readonly start: number;
  readonly rowCount: number;
}

/** Reads a field as a column of one type, or returns undefined if that type cannot hold every cell. */
type ColumnReader = (
  field: FieldState,
  range: RecordRange,
  slot: number,
  scratch: ScratchPools,
) => Column | undefined;

const readFloat64: ColumnReader = ({ reader, key }, { records, start, rowCount }, slot, scratch) => {
  const values = scratch.float64.allocate(rowCount);
  for (let row = 0; row < rowCount; row++) {
    const record = records[(start + row) | 0] ?? EMPTY_RECORD;
    const number = loadNumber(slot, record, key);
    values[row] = number;
    if (Number.isFinite(number)) continue;
    const value = loadValue(slot, record, key) ?? reader.read(record) ?? NaN;
    if (typeof value !== 'number' || Math.abs(value) === Infinity) return undefined;
    values[row] = value;
  }
  return { type: 'float64', values };
};

const readDictionary: ColumnReader = (field, { records, start, rowCount }, slot, scratch) => {
  if (rowCount < MIN_DICTIONARY_ROWS || field.dictionary?.isOverflowed) return undefined;
  const { key, reader } = field;
  const dictionary = (field.dictionary ??= new StringDictionary());
  const { cachedStrings, cachedCodes } = dictionary;
  const firstDistance = dictionary.distances[0] | 0;
  const secondDistance = dictionary.distances[1] | 0;
  const codes = scratch.int32.allocate(rowCount);
  // Cache misses are handled in a second loop, since a call in this one would keep its variables out of registers.
  let signBits = 0;
  for (let row = 0; row < rowCount; row++) {
    const value = loadValue(slot, records[(start + row) | 0] ?? EMPTY_RECORD, key);
    let code = -1;
    if (typeof value === 'string' && value.length > 0) {
      const bucket = getBucket(value, firstDistance, secondDistance);
      if (cachedStrings[bucket] === value) code = cachedCodes[bucket]!;
    }
    codes[row] = code;
    signBits |= code;
  }
  for (let row = 0; signBits < 0 && row < rowCount; row++) {
    if (codes[row]! >= 0) continue;
    const record = records[start + row] ?? EMPTY_RECORD;
    codes[row] = dictionary.getCode(loadValue(slot, record, key) ?? reader.read(record) ?? null);
    if (dictionary.isOverflowed) return undefined;
  }
  return { type: 'dictionary', codes, dictionary: dictionary.entries };
};

const readBoolean: ColumnReader = ({ reader, key }, { records, start, rowCount }, slot, scratch) => {
  const codes = scratch.int32.allocate(rowCount);
  for (let row = 0; row < rowCount; row++) {
    const record = records[(start + row) | 0] ?? EMPTY_RECORD;
    const value = loadValue(slot, record, key) ?? reader.read(record) ?? null;
    if (value !== null && typeof value !== 'boolean') return undefined;
    codes[row] = value === null ? 2 : +value;
  }
  return { type: 'boolean', codes, dictionary: BOOLEAN_DICTIONARY };
};

const readMixed: ColumnReader = ({ reader, key }, { records, start, rowCount }, slot, scratch) => {
  const values = scratch.mixed.allocate(rowCount);
  for (let row = 0; row < rowCount; row++) {
    const record = records[(start + row) | 0] ?? EMPTY_RECORD;
    values[row] = loadValue(slot, record, key) ?? reader.read(record);
  }
  return { type: 'mixed', values };
};

/** The narrowest type first. Calling them from a list makes V8 optimize each separately, and inline its reads. */
const COLUMN_READERS = [readFloat64, readBoolean, readDictionary, readMixed];

/** Turns the pages of one scan into batches. Records are transposed one field at a time, on first use. */
export class Transposer {
  readonly fields: readonly string[];
  readonly #scratch = new ScratchPools();
  readonly #states = new Map<string, FieldState>();

  constructor(fields: readonly string[]) {
    this.fields = fields;
    for (const name of fields) {
      const key = internKey(name in Object.prototype ? ABSENT_KEY : name);
      this.#states.set(name, {
        reader: new FieldReader(name),
        key,
        readCount: 0,
        dictionary: undefined,
      });
    }
  }

  /** The columns of the batch are valid until the next call. */
  createBatch(page: BatchPage): ColumnarBatch {
    const { batch } = page;
    const records = (batch?.records ?? page.values) as InputRecord[];
    const start = batch?.recordStart ?? 0;
    const rowCount = getRecordCount(page);
    const columns = new Map<string, Column>();
    this.#scratch.reset();
    const transposeOnce = (name: string): Column => {
      let column = columns.get(name);
      if (!column) columns.set(name, (column = this.#transpose(name, { records, start, rowCount })));
      return column;
    };
    const hasField = (name: string, end: number, first = 0): boolean => {
      const { reader } = this.#states.get(name)!;
      for (let row = first; row < end; row++)
        if (reader.read(records[start + row]) !== undefined) return true;
      return false;
    };
    return {
      rowCount,
      weights: batch?.weights,
      getColumn: batch?.getColumn ?? transposeOnce,
      hasField: batch?.getColumn ? batch.hasField : hasField,
      parseRecord: batch?.parseRecord,
      records,
      recordStart: start,
      getOffset: batch?.getOffset ?? ((row) => page.offsets[row]!),
      getLocation: batch?.getLocation,
    };
  }

  #transpose(name: string, range: RecordRange): Column {
    const field = this.#states.get(name)!;
    const slot = getSlot(field.key, (field.readCount += range.rowCount));
    for (let index = 0; ; index++) {
      const column = COLUMN_READERS[index]!(field, range, slot, this.#scratch);
      if (column) return column;
    }
  }
}
