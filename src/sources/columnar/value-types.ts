import { formatTimestamp, type TimestampColumn } from '../../core/columns.ts';
import { parseLosslessNumber } from '../../core/numbers.ts';
import { decodeUtf8 } from '../bytes/text.ts';
import { widenFloat32 } from './float32.ts';

/** How a stored number maps to a column: `floor(value / unitsPerMs) * multiplier / divisor`. */
export interface NumericScale {
  readonly unitsPerMs: number;
  readonly multiplier: number;
  readonly divisor: number;
  /** Set for dates and timestamps. */
  readonly format?: TimestampColumn['format'];
}

/** The logical type of a Parquet or Arrow field. It converts stored values to the cells that every reader returns. */
export interface ValueType {
  /** Converts a stored value that is not null. */
  readonly toCell: (value: never) => unknown;
  /** Set if a typed array of stored values can be converted without `toCell`. */
  readonly scale?: NumericScale;
}

const MS_PER_DAY = 86_400_000;
/** The range of a `TimestampColumn`: the years 0 to 9999. */
export const MIN_TIME = -62_167_219_200_000;
export const MAX_TIME = 253_402_300_799_999;
const MAX_DATE_TIME = 8.64e15;

const UNIT_SCALE: NumericScale = { unitsPerMs: 1, multiplier: 1, divisor: 1 };

/** A number that a double cannot represent without changing its integer part is a string, as in CSV and JSON. */
const toLossless = (digits: string): number | string => parseLosslessNumber(digits) ?? digits;

function toNumberCell(value: number | bigint): unknown {
  if (typeof value === 'bigint') return toLossless(String(value));
  return Number.isNaN(value) ? null : value;
}

export const NUMBER_TYPE: ValueType = { toCell: toNumberCell, scale: UNIT_SCALE };
export const FLOAT32_TYPE: ValueType = {
  toCell: (value: number) => toNumberCell(widenFloat32(value)),
  scale: UNIT_SCALE,
};
export const IDENTITY_TYPE: ValueType = { toCell: (value) => value };

/** UTF-8 is a string. Any other bytes are `\x` and their hex digits. */
export const BYTES_TYPE: ValueType = {
  toCell: (bytes: Uint8Array) => decodeUtf8(bytes, 0, bytes.length) ?? `\\x${bytes.toHex()}`,
};

export function createDecimalType(scale: number): ValueType {
  // Dividing two exact doubles is correctly rounded, and 10 ** 22 is the largest exact power of ten.
  const divisor = scale >= 0 && scale <= 22 ? Number(`1e${scale}`) : undefined;
  function toCell(unscaled: number | bigint): unknown {
    if (divisor && Number.isSafeInteger(Number(unscaled))) return Number(unscaled) / divisor;
    if (scale <= 0) return toLossless(String(BigInt(unscaled) * 10n ** BigInt(-scale)));
    const digits = String(unscaled)
      .replace('-', '')
      .padStart(scale + 1, '0');
    return toLossless(`${unscaled < 0 ? '-' : ''}${digits.slice(0, -scale)}.${digits.slice(-scale)}`);
  }
  return divisor ? { toCell, scale: { ...UNIT_SCALE, divisor } } : { toCell };
}

function toMilliseconds(value: number | bigint, unitsPerSecond: number): number {
  const [thousands, divisor] = [BigInt(value) * 1000n, BigInt(unitsPerSecond)];
  return Number(thousands / divisor - (thousands % divisor < 0n ? 1n : 0n));
}

function toTimeCell(time: number, format: TimestampColumn['format']): string {
  if (time >= MIN_TIME && time <= MAX_TIME) return formatTimestamp(time, format);
  // DuckDB and PostgreSQL store infinite dates as the largest integers.
  if (Math.abs(time) > MAX_DATE_TIME) return time > 0 ? 'infinity' : '-infinity';
  return new Date(time).toISOString().replace(format === 'date' ? /T.*/ : format === 'local' ? /Z/ : /$/, '');
}

/** Days since the Unix epoch. */
export const DATE_TYPE: ValueType = {
  toCell: (days: number) => toTimeCell(days * MS_PER_DAY, 'date'),
  scale: { ...UNIT_SCALE, multiplier: MS_PER_DAY, format: 'date' },
};

/** Timestamps are truncated to milliseconds. */
export function createTimestampType(unitsPerSecond: number, format: TimestampColumn['format']): ValueType {
  return {
    toCell: (value: number | bigint) => toTimeCell(toMilliseconds(value, unitsPerSecond), format),
    scale: {
      unitsPerMs: Math.max(unitsPerSecond / 1000, 1),
      multiplier: Math.max(1000 / unitsPerSecond, 1),
      divisor: 1,
      format,
    },
  };
}

/** A time of day is a string such as `10:30:00`. */
export function createTimeType(unitsPerSecond: number): ValueType {
  return {
    toCell(value: number | bigint) {
      const time = toMilliseconds(value, unitsPerSecond);
      return time === MS_PER_DAY ? '24:00:00' : formatTimestamp(time, 'local').slice(11);
    },
  };
}

/** Converts a value whose type is not in the schema, such as a member of a variant or a union. */
export function toJsonValue(value: unknown): unknown {
  if (typeof value === 'bigint') return NUMBER_TYPE.toCell(value as never);
  if (typeof value !== 'object' || value === null) return value ?? null;
  if (value instanceof Date) return value.toISOString();
  if (value instanceof Uint8Array) return BYTES_TYPE.toCell(value as never);
  if (Array.isArray(value)) return value.map(toJsonValue);
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, toJsonValue(member)]));
}
