import type { ColumnMetaData, PageHeader, SchemaTree } from 'hyparquet/src/types.js';
import type { MaybePromise } from '../../core/maybe-promise.ts';
import type { RangeReader } from '../bytes/input.ts';
import {
  checkLength,
  createNodeDecompressor,
  decompressGzipStream,
  loadLz4,
  loadZstd,
  nodeZlib,
  type Decompress,
} from '../columnar/codecs.ts';
import { assertValid, checkBlockSize, ContentError } from '../columnar/errors.ts';
import { createReadAhead } from '../columnar/range-input.ts';
import type { Hyparquet } from './library.ts';
import { decodeHybrid, expandRun } from './rle.ts';
import { isUnsigned } from './schema-types.ts';

/** A page header is usually below 100 bytes, but its statistics may contain two long values. */
const HEADER_PEEK_BYTES = [2 ** 10, 2 ** 24];
const MAX_DICTIONARY_HEADER_BYTES = 100;
const MAX_PAGE_VALUES = 2 ** 26;

/** One leaf column of one row group. */
export interface LeafChunk {
  readonly metadata: ColumnMetaData;
  /** The schema nodes from the root to the leaf. */
  readonly schemaPath: SchemaTree[];
}

export interface DataPage {
  /** The number of levels, which for a flat column is the number of rows. */
  readonly levelCount: number;
  /** One number stands for `levelCount` equal levels. */
  readonly definitionLevels: Int32Array | number;
  readonly repetitionLevels: Int32Array | number;
  /** The values that are not null or, with `codes`, the dictionary. A dictionary is the same object in each page. */
  readonly values: ArrayLike<unknown>;
  /** For each value that is not null, its index in `values`. */
  readonly codes?: Int32Array;
}

async function loadCodec(
  { codec }: ColumnMetaData,
  library: Hyparquet,
): Promise<Decompress<MaybePromise<Uint8Array>>> {
  if (codec === 'UNCOMPRESSED' || codec === 'SNAPPY')
    return (bytes, length) => library.decompressPage(bytes, length, codec, undefined);
  if (codec === 'ZSTD') return loadZstd();
  if (codec === 'GZIP') return nodeZlib ? createNodeDecompressor('gunzipSync') : decompressGzipStream;
  if (codec === 'LZ4_RAW') return loadLz4('block');
  if (codec === 'BROTLI' && nodeZlib) return createNodeDecompressor('brotliDecompressSync');
  throw new ContentError(
    'UNSUPPORTED_FILE',
    `its compression codec ${codec ?? '(unknown)'} is not supported. Write the file with snappy, gzip or zstd`,
  );
}

function countEqual(levels: Int32Array | number, levelCount: number, level: number): number {
  if (typeof levels === 'number') return levels === level ? levelCount : 0;
  let count = 0;
  for (let index = 0; index < levelCount; index++) count += +(levels[index] === level);
  return count;
}

const getBitWidth = (maxValue: number): number => 32 - Math.clz32(maxValue);

/** Splits `bytes` after a section whose length is in its first four bytes. */
function splitPrefixed(bytes: Uint8Array): [section: Uint8Array, rest: Uint8Array] {
  const end = 4 + new DataView(bytes.buffer, bytes.byteOffset, bytes.length).getUint32(0, true);
  assertValid(end <= bytes.length, 'an RLE section is truncated');
  return [bytes.subarray(4, end), bytes.subarray(end)];
}

/** Yields the decoded data pages of a column chunk, reading `windowBytes` of it at a time. */
export async function* readDataPages(
  file: RangeReader,
  { metadata, schemaPath }: LeafChunk,
  windowBytes: number,
  library: Hyparquet,
): AsyncGenerator<DataPage> {
  const { element } = schemaPath.at(-1)!;
  const type = element.type!;
  const maxDefinition = library.getMaxDefinitionLevel(schemaPath);
  const maxRepetition = library.getMaxRepetitionLevel(schemaPath);
  const decompressBytes = await loadCodec(metadata, library);
  const decompress = async (bytes: Uint8Array, length: number): Promise<Uint8Array> =>
    length === 0 ? new Uint8Array(0) : checkLength(await decompressBytes(bytes, length), length);
  let position = Number(metadata.dictionary_page_offset || metadata.data_page_offset);
  // Early versions of parquet-mr did not count the header of the dictionary page in the size.
  const chunkEnd = Math.min(
    position + Number(metadata.total_compressed_size) + MAX_DICTIONARY_HEADER_BYTES,
    file.size,
  );
  const read = createReadAhead(file, windowBytes, chunkEnd);
  let dictionary: ArrayLike<unknown> | undefined;

  async function readHeader(attempt = 0): Promise<PageHeader> {
    const bytes = await read(position, Math.min(position + HEADER_PEEK_BYTES[attempt]!, chunkEnd));
    const reader = { view: new DataView(bytes.buffer, bytes.byteOffset, bytes.length), offset: 0 };
    try {
      const header = library.parquetHeader(reader);
      position += reader.offset;
      return header;
    } catch (error) {
      if (attempt > 0) throw error;
      return readHeader(1);
    }
  }

  function decodeValues(bytes: Uint8Array, encoding: string, count: number): ArrayLike<unknown> {
    if (count === 0) return [];
    if (encoding === 'RLE' && type === 'BOOLEAN')
      return expandRun(decodeHybrid(splitPrefixed(bytes)[0], 1, count, 1), count);
    let values: ArrayLike<unknown>;
    if (encoding === 'PLAIN') {
      assertValid(count <= bytes.length * 8, 'a page has more values than bits');
      const reader = { view: new DataView(bytes.buffer, bytes.byteOffset, bytes.length), offset: 0 };
      values = library.readPlain(reader, type, count, element.type_length);
      assertValid(reader.offset <= bytes.length, 'the values of a page are truncated');
    } else {
      assertValid(encoding !== 'RLE', 'only booleans can have the RLE encoding');
      // The copy has its own buffer, so that corrupt lengths cannot expose other bytes. An empty path has no levels.
      const decoder = { type, element, schemaPath: [] } as never;
      values = library.readDataPage(
        new Uint8Array(bytes),
        { num_values: count, encoding } as never,
        decoder,
      ).dataPage;
    }
    if (!isUnsigned(element) || !ArrayBuffer.isView(values)) return values;
    const UnsignedArray = type === 'INT64' ? BigUint64Array : Uint32Array;
    return new UnsignedArray(values.buffer as ArrayBuffer, values.byteOffset, count);
  }

  /** Returns the repetition levels, the definition levels and the values of a data page, decompressed. */
  async function splitPage(header: PageHeader, body: Uint8Array): Promise<Uint8Array[]> {
    const { data_page_header: v1, data_page_header_v2: v2, uncompressed_page_size: size } = header;
    if (v2) {
      const repetitionEnd = v2.repetition_levels_byte_length;
      const levelsEnd = repetitionEnd + v2.definition_levels_byte_length;
      assertValid(
        repetitionEnd >= 0 && repetitionEnd <= levelsEnd && levelsEnd <= size,
        'the level lengths are invalid',
      );
      const values = v2.is_compressed
        ? await decompress(body.subarray(levelsEnd), size - levelsEnd)
        : body.subarray(levelsEnd);
      return [body.subarray(0, repetitionEnd), body.subarray(repetitionEnd, levelsEnd), values];
    }
    if (
      (maxRepetition && v1!.repetition_level_encoding !== 'RLE') ||
      (maxDefinition && v1!.definition_level_encoding !== 'RLE')
    )
      throw new ContentError(
        'UNSUPPORTED_FILE',
        'the deprecated BIT_PACKED encoding of levels is not supported',
      );
    const bytes = await decompress(body, size);
    const [repetitionBytes, rest] = maxRepetition ? splitPrefixed(bytes) : [bytes, bytes];
    return [repetitionBytes, ...(maxDefinition ? splitPrefixed(rest) : [rest, rest])];
  }

  for (let remainingCount = Number(metadata.num_values); remainingCount > 0;) {
    const header = await readHeader();
    checkBlockSize('a page', header.uncompressed_page_size);
    const body = await read(position, (position += header.compressed_page_size));
    if (header.crc !== undefined && nodeZlib)
      assertValid(nodeZlib.crc32(body) === header.crc >>> 0, 'the checksum of a page does not match');
    if (header.type === 'INDEX_PAGE') continue;
    if (header.type === 'DICTIONARY_PAGE') {
      const { num_values: count } = header.dictionary_page_header!;
      dictionary = decodeValues(await decompress(body, header.uncompressed_page_size), 'PLAIN', count);
      continue;
    }
    const { num_values: levelCount, encoding } = (header.data_page_header_v2 ?? header.data_page_header)!;
    assertValid(levelCount >= 0 && levelCount <= remainingCount, 'a page has more values than its column');
    if (levelCount > MAX_PAGE_VALUES)
      throw new ContentError(
        'INPUT_TOO_LARGE',
        `a page has ${levelCount} values, and the limit is ${MAX_PAGE_VALUES}`,
      );
    remainingCount -= levelCount;
    if (levelCount === 0) continue;
    const [repetitionBytes, definitionBytes, valueBytes] = (await splitPage(header, body)) as [
      Uint8Array,
      Uint8Array,
      Uint8Array,
    ];
    const repetitionLevels =
      maxRepetition && decodeHybrid(repetitionBytes, getBitWidth(maxRepetition), levelCount, maxRepetition);
    const definitionLevels =
      maxDefinition && decodeHybrid(definitionBytes, getBitWidth(maxDefinition), levelCount, maxDefinition);
    const valueCount = countEqual(definitionLevels, levelCount, maxDefinition);
    const levels = { levelCount, definitionLevels, repetitionLevels };
    if (!encoding.endsWith('_DICTIONARY') || valueCount === 0)
      yield { ...levels, values: decodeValues(valueBytes, encoding, valueCount) };
    else {
      assertValid(dictionary?.length, 'a page refers to a missing dictionary');
      // With one entry the bit width is 0, and some writers then omit the runs.
      const codes =
        valueBytes[0] === 0
          ? 0
          : decodeHybrid(valueBytes.subarray(1), valueBytes[0]!, valueCount, dictionary.length - 1);
      yield { ...levels, values: dictionary, codes: expandRun(codes, valueCount) };
    }
  }
}
