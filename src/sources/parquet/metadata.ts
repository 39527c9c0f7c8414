import type { ColumnMetaData, FileMetaData, SchemaElement } from 'hyparquet/src/types.js';
import type { ValueRange } from '../../core/source.ts';
import type { RangeReader } from '../bytes/input.ts';
import { assertValid, checkBlockSize, ContentError } from '../columnar/errors.ts';
import type { Hyparquet } from './library.ts';
import { getValueType, isUnsigned } from './schema-types.ts';

/** The first read of the footer, which for most files is the only one. */
const FOOTER_READ_BYTES = 2 ** 16;
/** The footer's length and the magic number. */
const TRAILER_BYTES = 8;

interface Footer extends FileMetaData {
  readonly bytes: Uint8Array;
}

/** The last footer that was parsed. Each partition of a parallel scan opens the file again, and would parse all of it. */
let lastFooter: WeakRef<Footer> | undefined;

export const createEncryptedError = (): Error =>
  new ContentError('UNSUPPORTED_FILE', 'it is encrypted. Write it without encryption');

export async function readMetadata({ size, read }: RangeReader, library: Hyparquet): Promise<FileMetaData> {
  assertValid(size >= 12, `it has only ${size} bytes`);
  let tail = await read(Math.max(size - FOOTER_READ_BYTES, 0), size);
  const magic = String.fromCharCode(...tail.subarray(-4));
  if (magic === 'PARE') throw createEncryptedError();
  assertValid(magic === 'PAR1', 'it does not end with PAR1');
  const footerBytes =
    new DataView(tail.buffer, tail.byteOffset).getUint32(tail.length - TRAILER_BYTES, true) + TRAILER_BYTES;
  assertValid(footerBytes <= size, 'its footer is longer than the file');
  checkBlockSize('its footer', footerBytes);
  if (footerBytes > tail.length) tail = await read(size - footerBytes, size);
  const bytes = tail.subarray(-footerBytes);
  const cached = lastFooter?.deref();
  if (cached?.bytes.length === footerBytes && cached.bytes.every((byte, index) => byte === bytes[index]))
    return cached;
  // The statistics keep their stored values, so that `getValueRange` converts them as cells are converted.
  const identity = (value: unknown): unknown => value;
  const parsers = {
    timestampFromMilliseconds: identity,
    timestampFromMicroseconds: identity,
    timestampFromNanoseconds: identity,
    dateFromDays: identity,
  };
  // The parsed statistics are views of the bytes, so both must be independent of the caller's buffer.
  const copy = new Uint8Array(bytes);
  const footer = { ...library.parquetMetadata(copy, { parsers, geoparquet: false }), bytes: copy };
  lastFooter = new WeakRef(footer);
  return footer;
}

/** Returns the bounds of a flat column chunk as cells, or undefined if its statistics are absent or unreliable. */
export function getValueRange(
  { statistics }: ColumnMetaData,
  element: SchemaElement,
  library: Hyparquet,
): ValueRange | undefined {
  const { type, logical_type: logical, converted_type: converted, precision = Infinity } = element;
  const annotation = logical?.type ?? converted;
  const isString = type === 'BYTE_ARRAY' && (annotation === 'STRING' || annotation === 'UTF8');
  // The deprecated `min` and `max` were computed with a signed comparison.
  const isSigned = !isString && !isUnsigned(element);
  const min = statistics?.min_value ?? (isSigned ? statistics?.min : undefined);
  const max = statistics?.max_value ?? (isSigned ? statistics?.max : undefined);
  if (min === undefined || max === undefined) return undefined;
  if (isString) return { type: 'string', min: min as string, max: max as string };
  const { toCell, scale } = getValueType(element, library);
  // hyparquet has scaled a decimal already. With more than 15 digits it may differ from the cell.
  const isDecimal = annotation === 'DECIMAL';
  if ((isDecimal ? precision > 15 : !scale) || typeof min === 'object' || typeof max === 'object')
    return undefined;
  const [minCell, maxCell] = isDecimal ? [min, max] : [toCell(min as never), toCell(max as never)];
  if (typeof minCell === 'number' && typeof maxCell === 'number')
    return { type: 'number', min: minCell, max: maxCell };
  return scale?.format && { type: 'time', min: minCell as string, max: maxCell as string };
}
