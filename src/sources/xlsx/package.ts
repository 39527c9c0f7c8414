import type { FileEntry } from '@zip.js/zip.js';
import type { Subscription } from 'rxjs';
import { TideError } from '../../core/errors.ts';
import type { BinaryFile } from '../columnar/binary-reader.ts';
import { assertValid, ContentError, reportMissingPeer } from '../columnar/errors.ts';
import { createReadAhead } from '../columnar/range-input.ts';

/** The first bytes of an OLE container, in which both `.xls` files and encrypted workbooks are stored. */
const OLE_MAGIC = 'd0cf11e0';
/** The default limit on inflation. Real workbooks inflate by a factor of 5 to 40. */
const MAX_INFLATION_FACTOR = 200;
const MIN_INFLATION_LIMIT = 2 ** 26;
/** The maximum length of one XML token. A cell has at most 32,767 characters. */
const MAX_TOKEN_LENGTH = 2 ** 22;

/** Receives the events of an XML part. Names have no namespace prefix, and entities are decoded. */
export interface XmlHandler {
  /** `getAttributes` returns the values with their entities, for `decodeEntities`. */
  onOpen(
    name: string,
    getAttributes: () => Record<string, string | undefined>,
    decodeEntities: (text: string) => string,
  ): void;
  onClose?(name: string): void;
  onText?(text: string): void;
}

/** The ZIP container of a workbook. */
export interface WorkbookPackage {
  hasPart(path: string): boolean;
  /** Parses a part, and yields the fraction that is done after each chunk. */
  parsePart(path: string, handler: XmlHandler): AsyncGenerator<number>;
  /** Throws `INPUT_TOO_LARGE` if `byteLength` exceeds the limit on inflation. */
  checkInflatedSize(description: string, byteLength: number): void;
}

const stripPrefix = (name: string): string => name.slice(name.indexOf(':') + 1);
/** Part names are case-insensitive, and some writers use backslashes. */
const normalizePath = (path: string): string => path.replaceAll('\\', '/').replace(/^\//, '').toLowerCase();

export async function openPackage(
  file: BinaryFile,
  maxInflatedBytes: number | undefined,
  subscription: Subscription,
): Promise<WorkbookPackage> {
  const onError = reportMissingPeer('Reading a workbook', '@zip.js/zip.js', 'saxen');
  const [{ Reader, ZipReader }, { Parser }] = await Promise.all([
    import('@zip.js/zip.js/lib/zip-core-custom.js').catch(onError),
    import('saxen').catch(onError),
  ]);
  const read = createReadAhead(file, 2 ** 20);
  if ((await read(0, Math.min(file.size, 4))).toHex() === OLE_MAGIC)
    throw new ContentError(
      'UNSUPPORTED_FILE',
      'it is encrypted, or in the older .xls format. Save it as .xlsx without a password',
    );
  // zip.js may transfer or modify the bytes, and assumes that they start at the start of their buffer.
  const readUint8Array = async (start: number, length: number): Promise<Uint8Array> =>
    new Uint8Array(await read(start, Math.min(start + length, file.size)));
  const zip = new ZipReader(Object.assign(new Reader(undefined), { size: file.size, readUint8Array }), {
    useWebWorkers: false,
    checkCrc32: true,
  });
  const entries = new Map(
    (await zip.getEntries()).map((entry) => [normalizePath(entry.filename), entry as FileEntry]),
  );
  const limit = maxInflatedBytes ?? Math.max(file.size * MAX_INFLATION_FACTOR, MIN_INFLATION_LIMIT);

  function checkInflatedSize(description: string, byteLength: number): void {
    if (byteLength <= limit) return;
    const problem = `${file.name ?? 'The workbook'} cannot be read: ${description} inflates to more than the limit of ${limit} bytes.`;
    const hint = 'If the file is trusted, raise maxInflatedBytes.';
    throw new TideError(
      'INPUT_TOO_LARGE',
      problem,
      { file: file.name, option: 'maxInflatedBytes' },
      { hint },
    );
  }

  async function* parsePart(path: string, handler: XmlHandler): AsyncGenerator<number> {
    const entry = entries.get(normalizePath(path));
    assertValid(entry, `it has no part ${path}`);
    if (entry.encrypted)
      throw new ContentError('UNSUPPORTED_FILE', 'it is encrypted. Save it without a password');
    checkInflatedSize(path, entry.uncompressedSize);
    let [byteCount, tokenLength] = [0, 0];
    const parser = new Parser()
      .on('openTag', (name, getAttributes, decode) => {
        tokenLength = 0;
        handler.onOpen(stripPrefix(name), getAttributes, decode);
      })
      .on('closeTag', (name) => handler.onClose?.(stripPrefix(name)))
      .on('text', (text, decode) => handler.onText?.(decode(text)))
      .on('cdata', (text) => handler.onText?.(text))
      .on('error', (error) => assertValid(false, `${path} is not well-formed XML (${error.message})`));
    let abort!: (error: unknown) => void;
    const { readable, writable } = new TransformStream<Uint8Array, Uint8Array>({
      start: (controller) => void (abort = (error) => controller.error(error)),
    });
    const inflation = entry.getData(writable).catch(abort);
    const reader = readable.getReader();
    const cancel = (): void => void reader.cancel().catch(() => {});
    subscription.add(cancel);
    const decoder = new TextDecoder('utf-8', { fatal: true });
    try {
      for (let chunk; !(chunk = await reader.read()).done;) {
        byteCount += chunk.value.length;
        tokenLength += chunk.value.length;
        assertValid(byteCount <= entry.uncompressedSize, `${path} is larger than its declared size`);
        parser.write(decoder.decode(chunk.value, { stream: true }));
        if (tokenLength > MAX_TOKEN_LENGTH)
          throw new ContentError('INPUT_TOO_LARGE', `${path} has a value longer than the limit of 4 MiB`);
        yield byteCount / entry.uncompressedSize;
      }
      await inflation;
      parser.end();
    } finally {
      subscription.remove(cancel);
      cancel();
    }
  }

  return { hasPart: (path) => entries.has(normalizePath(path)), parsePart, checkInflatedSize };
}
