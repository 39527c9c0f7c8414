import type { RangeReader } from '../bytes/input.ts';
import { assertValid, checkBlockSize, ContentError } from '../columnar/errors.ts';
import { createReadAhead } from '../columnar/range-input.ts';
import type { Flechette, Message } from './library.ts';

const READ_AHEAD_BYTES = 2 ** 18;
const FILE_MAGIC = 'ARROW1';
/** The footer's length and the magic number. */
const TRAILER_BYTES = 10;
const CONTINUATION_MARKER = -1;
/** Positions in the vtables of the `Message` and `Footer` flatbuffers. */
const MESSAGE_SLOTS = { version: 4, type: 6, header: 8, bodyLength: 10 };
const FOOTER_SLOTS = { version: 4, schema: 6, dictionaries: 8, recordBatches: 10 };
const MESSAGE_TYPES = [undefined, 'schema', 'dictionary', 'record'] as const;
/** Valid metadata is read a few times at most, since tables share their vtables. */
const MAX_READS_PER_BYTE = 32;

/** flechette reads flatbuffers without bounds checks, so a corrupt length or a cycle would exhaust the memory. */
function guardReads(bytes: Uint8Array): Uint8Array {
  let remainingReads = bytes.length * MAX_READS_PER_BYTE;
  return new Proxy(bytes, {
    get(target, key) {
      const value: unknown = target[key as never];
      assertValid(value !== undefined && remainingReads-- > 0, 'its metadata is invalid');
      return typeof value === 'function' ? value.bind(target) : value;
    },
  });
}

const toAscii = (bytes: Uint8Array): string => String.fromCharCode(...bytes);

/** Yields the messages of an IPC file or stream, the schema first, each with the fraction of the input before its end. */
export async function* readMessages(
  file: RangeReader,
  library: Flechette,
): AsyncGenerator<[Message, progress: number]> {
  const { size } = file;
  const { readInt32, readObject } = library;
  const read = createReadAhead(file, READ_AHEAD_BYTES);

  /** Returns undefined at the end-of-stream marker. */
  async function readMessage(start: number): Promise<[Message, end: number] | undefined> {
    // Before Arrow 0.15 there was no continuation marker.
    const headerStart = start + (readInt32(await read(start, start + 4), 0) === CONTINUATION_MARKER ? 8 : 4);
    const headerLength = readInt32(await read(headerStart - 4, headerStart), 0);
    if (headerLength === 0) return undefined;
    const bodyStart = headerStart + headerLength;
    const header = guardReads(await read(headerStart, bodyStart));
    const getField = readObject(header, 0);
    const end = bodyStart + getField(MESSAGE_SLOTS.bodyLength, library.readInt64, 0);
    assertValid(end >= bodyStart && end <= size, 'a message ends after the end of the input');
    async function readBody(from = 0, to = end - bodyStart): Promise<Uint8Array> {
      assertValid(from >= 0 && to <= end - bodyStart, 'a buffer lies outside its message');
      checkBlockSize('an array', to - from);
      const bytes = await read(bodyStart + from, bodyStart + to);
      // The typed arrays over the body require its alignment.
      return bytes.byteOffset % 8 === 0 ? bytes : new Uint8Array(bytes);
    }
    const type = MESSAGE_TYPES[getField(MESSAGE_SLOTS.type, library.readUint8, 0)];
    assertValid(type, 'a message has an unknown type');
    const decode = {
      schema: library.decodeSchema,
      dictionary: library.decodeDictionaryBatch,
      record: library.decodeRecordBatch,
    }[type];
    const content = decode(
      header,
      getField(MESSAGE_SLOTS.header, library.readOffset, 0),
      getField(MESSAGE_SLOTS.version, library.readInt16, 0),
    );
    return [{ type, content, readBody } as Message, end];
  }

  assertValid(size >= 8, `it has only ${size} bytes`);
  const magic = toAscii(await read(0, FILE_MAGIC.length));
  if (magic.startsWith('FEA1'))
    throw new ContentError('UNSUPPORTED_FILE', 'it is a Feather 1 file. Write it as Feather 2');
  if (magic !== FILE_MAGIC) {
    for (let position = 0, next; position < size && (next = await readMessage(position));) {
      position = next[1];
      yield [next[0], position / size];
    }
    return;
  }

  const trailer = await read(size - TRAILER_BYTES, size);
  assertValid(toAscii(trailer.subarray(4)) === FILE_MAGIC, `it does not end with ${FILE_MAGIC}`);
  const getField = readObject(guardReads(await read(size - TRAILER_BYTES - readInt32(trailer, 0), size)), 0);
  const version = getField(FOOTER_SLOTS.version, library.readInt16, 0);
  yield [
    {
      type: 'schema',
      content: getField(FOOTER_SLOTS.schema, (bytes, position) =>
        library.decodeSchema(bytes, position, version),
      ),
    },
    0,
  ];
  // In a file, every dictionary applies to all record batches, wherever it is stored.
  const blocks = [FOOTER_SLOTS.dictionaries, FOOTER_SLOTS.recordBatches].flatMap((slot) =>
    getField(slot, library.decodeBlocks, []),
  );
  for (const [index, { offset }] of blocks.entries()) {
    const next = await readMessage(offset);
    assertValid(next, 'the footer refers to an empty message');
    yield [next[0], (index + 1) / blocks.length];
  }
}
