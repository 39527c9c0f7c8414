import type { Batch, DataType, Field, Schema, Table } from '@uwdata/flechette';
import { checkLength, loadLz4, loadZstd } from '../columnar/codecs.ts';
import { checkBlockSize, ContentError, reportMissingPeer } from '../columnar/errors.ts';

/** The header and the body of a record batch message. */
export interface RecordMessage {
  readonly length: number;
  readonly nodes: readonly { readonly length: number }[];
  readonly regions: readonly { readonly offset: number; readonly length: number }[];
  readonly variadic: readonly number[];
  readonly compression?: { readonly codec: number } | null;
  readonly body: Uint8Array;
}

export interface DictionaryMessage {
  readonly id: number;
  readonly isDelta: boolean;
  readonly data: RecordMessage;
  readonly body: Uint8Array;
}

/** Returns a byte range of a message's body, by default all of it. */
export type ReadBody = (start?: number, end?: number) => Promise<Uint8Array>;

export type Message =
  | { readonly type: 'schema'; readonly content: Schema }
  | { readonly type: 'dictionary'; readonly content: DictionaryMessage; readonly readBody: ReadBody }
  | { readonly type: 'record'; readonly content: RecordMessage; readonly readBody: ReadBody };

type ReadValue<T> = (bytes: Uint8Array, position: number) => T;
type DecodeHeader<T> = (bytes: Uint8Array, position: number, version: number) => T;

/** The modules of flechette that decode one message. Its public API decodes only an entire file in memory. */
export interface Flechette {
  readonly readObject: ReadValue<<T>(slot: number, read: ReadValue<T>, fallback?: T) => T>;
  readonly readOffset: ReadValue<number>;
  readonly readUint8: ReadValue<number>;
  readonly readInt16: ReadValue<number>;
  readonly readInt32: ReadValue<number>;
  readonly readInt64: ReadValue<number>;
  readonly decodeBlocks: ReadValue<{ readonly offset: number }[]>;
  readonly decodeDictionaryBatch: DecodeHeader<Omit<DictionaryMessage, 'body'>>;
  readonly decodeRecordBatch: DecodeHeader<Omit<RecordMessage, 'body'>>;
  readonly decodeSchema: DecodeHeader<Schema>;
  createTable(
    data: { schema: Schema; dictionaries: DictionaryMessage[]; records: RecordMessage[] },
    options: object,
  ): Table;
  getCompressionCodec(codec: number): unknown;
  setCompressionCodec(
    id: number,
    codec: { decode: (bytes: Uint8Array, byteLength: number) => Uint8Array },
  ): void;
}

export type ArrowBatch = Batch<unknown>;
export type { DataType, Field, Schema };

export async function loadFlechette(): Promise<Flechette> {
  const onError = reportMissingPeer('Reading Arrow', '@uwdata/flechette');
  const modules: object[] = await Promise.all([
    import('@uwdata/flechette/src/compression.js').catch(onError),
    import('@uwdata/flechette/src/decode/block.js').catch(onError),
    import('@uwdata/flechette/src/decode/dictionary-batch.js').catch(onError),
    import('@uwdata/flechette/src/decode/record-batch.js').catch(onError),
    import('@uwdata/flechette/src/decode/schema.js').catch(onError),
    import('@uwdata/flechette/src/decode/table-from-ipc.js').catch(onError),
    import('@uwdata/flechette/src/util/read.js').catch(onError),
  ]);
  return Object.assign({}, ...modules) as Flechette;
}

/** Runs `decode` with a bounded decoder in flechette's global registry, and then restores the application's own. */
export async function withCodec<Result>(
  { compression }: RecordMessage,
  library: Flechette,
  decode: () => Result,
): Promise<Result> {
  if (!compression) return decode();
  const { codec } = compression;
  if (codec !== 0 && codec !== 1)
    throw new ContentError('UNSUPPORTED_FILE', `its compression codec ${codec} is not supported`);
  const decompress = await (codec === 0 ? loadLz4('frame') : loadZstd());
  const previous = library.getCompressionCodec(codec);
  library.setCompressionCodec(codec, {
    decode(bytes, byteLength) {
      checkBlockSize('a buffer', byteLength);
      return checkLength(decompress(bytes, byteLength), byteLength);
    },
  });
  try {
    return decode();
  } finally {
    library.setCompressionCodec(codec, previous as never);
  }
}
