import type { Column } from '../../core/columns.ts';
import type { ColumnChunk } from '../columnar/batches.ts';
import { assertValid } from '../columnar/errors.ts';
import { toColumn } from '../columnar/to-column.ts';
import {
  BYTES_TYPE,
  createDecimalType,
  createTimestampType,
  createTimeType,
  DATE_TYPE,
  IDENTITY_TYPE,
  FLOAT32_TYPE,
  NUMBER_TYPE,
  toJsonValue,
  type ValueType,
} from '../columnar/value-types.ts';
import type { ArrowBatch, DataType } from './library.ts';

/** The type ids of the Arrow format. */
export const TYPE_IDS = {
  dictionary: -1,
  null: 1,
  int: 2,
  float: 3,
  binary: 4,
  utf8: 5,
  bool: 6,
  decimal: 7,
  date: 8,
  time: 9,
  timestamp: 10,
  interval: 11,
  list: 12,
  struct: 13,
  union: 14,
  fixedSizeBinary: 15,
  fixedSizeList: 16,
  map: 17,
  duration: 18,
  largeBinary: 19,
  largeUtf8: 20,
  largeList: 21,
  runEndEncoded: 22,
  binaryView: 23,
  utf8View: 24,
  listView: 25,
  largeListView: 26,
} as const;

/** flechette must return 64-bit integers, timestamps and decimals as they are stored. */
export const EXTRACTION_OPTIONS = { useBigInt: true, useBigIntTimestamp: true, useDecimalInt: true };

const getUnitsPerSecond = (unit: number): number => 1000 ** unit;

function createNullableConverter(type: DataType): (value: unknown) => unknown {
  const { toCell } = getValueType(type);
  return (value) => (value == null ? null : toCell(value as never));
}

function toInterval(value: number | ArrayLike<number>): object {
  if (typeof value === 'number') return { months: value, days: 0, milliseconds: 0 };
  if (value.length === 2) return { months: 0, days: value[0], milliseconds: value[1] };
  return { months: value[0], days: value[1], milliseconds: Math.trunc(value[2]! / 1e6) };
}

/** Returns the type of the values that a batch's `at` returns. With a `scale`, they are those of its `values`. */
export function getValueType(type: DataType): ValueType {
  switch (type.typeId) {
    case TYPE_IDS.int:
      return NUMBER_TYPE;
    case TYPE_IDS.float:
      if (type.precision === 1) return FLOAT32_TYPE;
      return type.precision === 0 ? { toCell: NUMBER_TYPE.toCell } : NUMBER_TYPE;
    case TYPE_IDS.decimal:
      assertValid(Math.abs(type.scale) <= 1000, `the decimal scale ${type.scale} is invalid`);
      return { toCell: createDecimalType(type.scale).toCell };
    case TYPE_IDS.date:
      return { toCell: createTimestampType(1000, 'date').toCell };
    case TYPE_IDS.timestamp:
      return createTimestampType(getUnitsPerSecond(type.unit), type.timezone ? 'utc' : 'local');
    case TYPE_IDS.time:
      return createTimeType(getUnitsPerSecond(type.unit));
    case TYPE_IDS.duration:
      return { toCell: createDecimalType(3 * (type.unit - 1)).toCell };
    case TYPE_IDS.interval:
      return { toCell: toInterval };
    case TYPE_IDS.binary:
    case TYPE_IDS.largeBinary:
    case TYPE_IDS.fixedSizeBinary:
    case TYPE_IDS.binaryView:
      return BYTES_TYPE;
    case TYPE_IDS.dictionary:
      return { toCell: getValueType(type.dictionary).toCell };
    case TYPE_IDS.runEndEncoded:
      return { toCell: getValueType(type.children[1].type).toCell };
    case TYPE_IDS.list:
    case TYPE_IDS.largeList:
    case TYPE_IDS.fixedSizeList:
    case TYPE_IDS.listView:
    case TYPE_IDS.largeListView: {
      const convert = createNullableConverter(type.children[0]!.type);
      return { toCell: (items: ArrayLike<unknown>) => Array.from(items, convert) };
    }
    case TYPE_IDS.struct: {
      const members = type.children.map(
        ({ name, type: memberType }) => [name, createNullableConverter(memberType)] as const,
      );
      return {
        toCell: (struct: Record<string, unknown>) =>
          Object.fromEntries(members.map(([name, convert]) => [name, convert(struct[name])])),
      };
    }
    case TYPE_IDS.map: {
      const { children } = type.children[0].type as Extract<DataType, { typeId: 13 }>;
      const [toKey, toValue] = children.map((child) => createNullableConverter(child.type));
      return {
        toCell: (entries: unknown[][]) =>
          Object.fromEntries(entries.map(([key, value]) => [toKey!(key), toValue!(value)])),
      };
    }
    default:
      return { toCell: toJsonValue };
  }
}

/** Checks the lengths and offsets that flechette trusts, so that a corrupt file cannot cause an unbounded loop. */
export function validateBatch(batch: ArrowBatch, minLength: number): void {
  const { length, nullCount, validity, values, offsets, sizes, children, type } = batch;
  assertValid(length >= minLength, 'an array is shorter than its parent');
  if (nullCount > 0 && validity) assertValid(validity.length * 8 >= length, 'a validity bitmap is truncated');
  if (values && !offsets) {
    const bitWidth =
      'stride' in type
        ? type.stride * 8
        : 'bitWidth' in type
          ? type.bitWidth
          : 'data' in batch
            ? 128
            : type.typeId === TYPE_IDS.bool
              ? 1
              : values.BYTES_PER_ELEMENT * 8;
    assertValid(values.byteLength * 8 >= length * bitWidth, 'a value buffer is truncated');
  }
  let childLength = 'stride' in type ? length * type.stride : type.typeId === TYPE_IDS.struct ? length : 0;
  // The bounds of a string are checked when it is read.
  for (let row = 0; children && offsets && !('typeIds' in type) && row < length; row++) {
    const start = Number(offsets[row]);
    const end = sizes ? start + Number(sizes[row]) : Number(offsets[row + 1]);
    assertValid(start >= 0 && start <= end, 'the offsets of an array are invalid');
    childLength = Math.max(childLength, end);
  }
  if (values && offsets && length > 0)
    assertValid(Number(offsets[length]) <= values.length, 'a string buffer is truncated');
  for (const child of children ?? []) validateBatch(child, childLength);
}

/** Replaces the index of each null row with `nullIndex`. */
function markNulls(batch: ArrowBatch, start: number, indexes: Int32Array, nullIndex: number): Int32Array {
  for (let row = 0; batch.nullCount > 0 && row < indexes.length; row++)
    if (!batch.isValid(start + row)) indexes[row] = nullIndex;
  return indexes;
}

/** Returns the rows `[start, end)` of a batch of dictionary indexes. `dictionary` is a result of `toColumn`. */
export function readDictionaryChunk(
  batch: ArrowBatch,
  start: number,
  end: number,
  dictionary: Column,
): ColumnChunk {
  const nullIndex = ('codes' in dictionary ? dictionary.codes : dictionary.values).length - 1;
  const stored = batch.values.subarray(start, end);
  const codes =
    stored.BYTES_PER_ELEMENT === 8
      ? Int32Array.from(stored as BigInt64Array, Number)
      : new Int32Array(stored as Int32Array);
  const indexes = markNulls(batch, start, codes, nullIndex);
  let signBits = 0;
  for (let row = 0; row < indexes.length; row++) signBits |= indexes[row]! | (nullIndex - indexes[row]!);
  assertValid(signBits >= 0, 'a dictionary index is out of range');
  return { rowCount: end - start, column: dictionary, indexes };
}

/** Converts the rows `[start, end)` of a batch. */
export function readChunk(batch: ArrowBatch, start: number, end: number, valueType: ValueType): ColumnChunk {
  const rowCount = end - start;
  const { type } = batch;
  const storedType = type.typeId === TYPE_IDS.date && type.unit === 0 ? DATE_TYPE : valueType;
  if (!storedType.scale) {
    // A view of a typed array cannot contain a null, so `slice` returns an array if there are any.
    return { rowCount, column: toColumn(batch.slice(start, end), storedType) };
  }
  const column = toColumn(batch.values.subarray(start, end), storedType);
  const indexes =
    batch.nullCount > 0
      ? markNulls(
          batch,
          start,
          new Int32Array(rowCount).map((_, row) => row),
          rowCount,
        )
      : undefined;
  return { rowCount, column, indexes };
}

export const toDictionary = (cells: readonly unknown[]): Column => toColumn(cells, IDENTITY_TYPE);
