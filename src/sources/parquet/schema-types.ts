import type { SchemaElement } from 'hyparquet';
import {
  BYTES_TYPE,
  createDecimalType,
  createTimestampType,
  createTimeType,
  DATE_TYPE,
  FLOAT32_TYPE,
  IDENTITY_TYPE,
  NUMBER_TYPE,
  type ValueType,
} from '../columnar/value-types.ts';
import { assertValid } from '../columnar/errors.ts';
import { parseLosslessJson } from '../json/parse.ts';
import type { Hyparquet } from './library.ts';

const UNITS_PER_SECOND = { MILLIS: 1e3, MICROS: 1e6, NANOS: 1e9 };
const JULIAN_DAY_OF_EPOCH = 2_440_588n;
const NANOSECONDS_PER_DAY = 86_400_000_000_000n;

const toView = (bytes: Uint8Array): DataView => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

/** Returns a type that first converts each stored value with `decode`. */
function wrapType<Stored>({ toCell }: ValueType, decode: (value: Stored) => unknown): ValueType {
  return { toCell: (value) => toCell(decode(value) as never) };
}

export function isUnsigned({ converted_type, logical_type }: SchemaElement): boolean {
  return logical_type?.type === 'INTEGER'
    ? !logical_type.isSigned
    : converted_type?.startsWith('UINT') === true;
}

/** Returns the type of a leaf. The logical type takes precedence over the deprecated converted type. */
export function getValueType(element: SchemaElement, { DEFAULT_PARSERS }: Hyparquet): ValueType {
  const { type, logical_type: logical, converted_type: converted } = element;
  const annotation: string | undefined = logical?.type ?? converted;
  const isBinary = type === 'BYTE_ARRAY' || type === 'FIXED_LEN_BYTE_ARRAY';
  if (type === 'BOOLEAN') return { toCell: Boolean };
  if (type === 'FLOAT') return FLOAT32_TYPE;
  if (type === 'INT96') {
    const toNanoseconds = (value: bigint): bigint =>
      ((value >> 64n) - JULIAN_DAY_OF_EPOCH) * NANOSECONDS_PER_DAY + BigInt.asIntN(64, value);
    return wrapType(createTimestampType(1e9, 'local'), toNanoseconds);
  }
  if (annotation === 'DECIMAL') {
    const scale = (logical?.type === 'DECIMAL' ? logical.scale : element.scale) ?? 0;
    assertValid(Math.abs(scale) <= 1000, `the decimal scale ${scale} is invalid`);
    const toInteger = (bytes: Uint8Array): bigint =>
      BigInt.asIntN(bytes.length * 8, BigInt(`0x0${bytes.toHex()}`));
    return isBinary ? wrapType(createDecimalType(scale), toInteger) : createDecimalType(scale);
  }
  if (!isBinary) {
    if (logical?.type === 'TIMESTAMP')
      return createTimestampType(UNITS_PER_SECOND[logical.unit], logical.isAdjustedToUTC ? 'utc' : 'local');
    if (logical?.type === 'TIME') return createTimeType(UNITS_PER_SECOND[logical.unit]);
    const [, kind, unit] = /^(TIME|TIMESTAMP)_(MILLIS|MICROS)$/.exec(annotation ?? '') ?? [];
    const unitsPerSecond = UNITS_PER_SECOND[unit as 'MILLIS' | 'MICROS'];
    if (kind)
      return kind === 'TIME' ? createTimeType(unitsPerSecond) : createTimestampType(unitsPerSecond, 'utc');
    return annotation === 'DATE' ? DATE_TYPE : NUMBER_TYPE;
  }
  switch (annotation) {
    case 'JSON':
      return wrapType(IDENTITY_TYPE, (bytes: Uint8Array) =>
        parseLosslessJson(new TextDecoder().decode(bytes)),
      );
    case 'UUID':
      return { toCell: (bytes) => DEFAULT_PARSERS.uuidFromBytes(bytes) };
    case 'FLOAT16':
      return wrapType(NUMBER_TYPE, (bytes: Uint8Array) => toView(bytes).getFloat16(0, true));
    case 'INTERVAL':
      return wrapType(IDENTITY_TYPE, (bytes: Uint8Array) => {
        const [months, days, milliseconds] = [0, 4, 8].map((position) =>
          toView(bytes).getUint32(position, true),
        );
        return { months, days, milliseconds };
      });
    default:
      return BYTES_TYPE;
  }
}
