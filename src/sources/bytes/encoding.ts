import { getBOMEncoding, normalizeEncoding, TextDecoder } from '@exodus/bytes/encoding-browser.js';
import { TideError } from '../../core/errors.ts';
import { andThen } from '../../core/maybe-promise.ts';
import type { FileFormat } from '../formats.ts';
import { LAST_CHUNK, type Chunk, type ReadChunk } from './input.ts';

const SAVE_AS_CSV = 'Save the data as CSV.';
const IMAGE = 'an image';

/** The leading bytes of binary formats that are often given to a text reader. `?` matches any byte. */
const SIGNATURES: readonly (readonly [
  signature: string,
  description: string,
  hint?: string,
  format?: FileFormat,
])[] = [
  ['\x1f\x8b', 'gzip', 'Decompress it, or read it as a file named .gz.'],
  ['\x28\xb5\x2f\xfd', 'Zstandard', 'Decompress it, or read it with readRows as a file named .zst.'],
  [
    'PK\x03\x04',
    'a workbook or another ZIP archive',
    'Read an Excel workbook with readXlsx, or as a file named .xlsx.',
    'xlsx',
  ],
  [
    '\xd0\xcf\x11\xe0',
    'an Excel 97-2003 workbook, an encrypted workbook or another Office document',
    SAVE_AS_CSV,
  ],
  ['PAR1\x15', 'a Parquet file', 'Read it with readParquet, or as a file named .parquet.', 'parquet'],
  ['ARROW1\0\0', 'an Arrow file', 'Read it with readArrow, or as a file named .arrow.', 'arrow'],
  ['\xff\xff\xff\xff', 'an Arrow stream', 'Read it with readArrow, or as a file named .arrow.', 'arrow'],
  ['SQLite format 3\0', 'an SQLite database', SAVE_AS_CSV],
  ['\x89PNG', IMAGE],
  ['\xff\xd8\xff', IMAGE],
  ['GIF87a', IMAGE],
  ['GIF89a', IMAGE],
  ['RIFF????WEBP', IMAGE],
  ['II*\0', IMAGE],
  ['MM\0*', IMAGE],
  ['BM????\0\0\0\0', IMAGE],
  ['\0\0\0?ftyp', 'an image or a video'],
];

export function isEncoding(label: unknown): boolean {
  return typeof label === 'string' && ![null, 'replacement'].includes(normalizeEncoding(label));
}

/** Returns a function that converts chunks to UTF-8, the only encoding that the scanners accept. */
function createTranscoder(encoding: string, file: string | undefined): (chunk: Chunk) => Chunk {
  if (encoding === 'utf-8') return (chunk) => chunk;
  const decoder = new TextDecoder(encoding, { fatal: true, ignoreBOM: true });
  const encoder = new TextEncoder();
  return ({ bytes, ...chunk }) => {
    try {
      return {
        ...chunk,
        bytes: encoder.encode(decoder.decode(bytes, { stream: !chunk.last })),
        encoding,
        readTail: undefined,
      };
    } catch (cause) {
      const hint = 'Set encoding to the encoding that it was saved in.';
      throw new TideError(
        'BAD_ENCODING',
        `${file ?? 'The input'} is not valid ${encoding}.`,
        { file, option: 'encoding' },
        { cause, hint },
      );
    }
  };
}

/**
 * Decodes the chunks of `read` to UTF-8. As in the Encoding Standard, a byte order mark overrides `label`.
 * A known binary format fails with `BAD_ENCODING`.
 */
export function decodeChunks(
  read: ReadChunk,
  label: string | undefined,
  file: string | undefined,
): ReadChunk {
  let transcode: ((chunk: Chunk) => Chunk) | undefined;
  let prefix: Uint8Array = LAST_CHUNK.bytes;
  return () =>
    andThen(read(), (chunk) => {
      if (transcode) return transcode(chunk);
      let { bytes } = chunk;
      if (prefix.length > 0) {
        (bytes = new Uint8Array(prefix.length + chunk.bytes.length)).set(prefix);
        bytes.set(chunk.bytes, prefix.length);
      }
      const [signature = '', description, hint, format] =
        SIGNATURES.find(([candidate]) =>
          candidate
            .split('')
            .every(
              (char, index) => index >= bytes.length || char === '?' || char.charCodeAt(0) === bytes[index],
            ),
        ) ?? [];
      if (description && bytes.length >= signature.length)
        throw new TideError(
          'BAD_ENCODING',
          `${file ?? 'The input'} is ${description}, not text.`,
          { file, ...(format && { format }) },
          { hint },
        );
      if (!chunk.last && (description || (bytes.length < 3 && bytes[0]! > 127))) {
        // Too few bytes have arrived to rule out a signature or a byte order mark.
        prefix = Uint8Array.from(bytes);
        return { ...chunk, bytes: LAST_CHUNK.bytes };
      }
      transcode = createTranscoder(getBOMEncoding(bytes) ?? normalizeEncoding(label ?? 'utf-8')!, file);
      return transcode({ ...chunk, bytes });
    });
}
