import type { Subscription } from 'rxjs';
import { createReadError, createSourceChangedError } from '../bytes/input.ts';
import type { ByteInput, RangeReader } from '../bytes/input.ts';
import { createResponseInput } from '../bytes/stream-input.ts';
import { toByteInput, type ReaderInput } from '../bytes/to-input.ts';
import { assertValid, ContentError } from './errors.ts';

/** The maximum size of an input without random access, which has to be buffered. */
const MAX_BUFFERED_BYTES = 2 ** 31;

function createBytesReader(bytes: Uint8Array): RangeReader {
  return { size: bytes.length, read: async (start, end) => bytes.subarray(start, end) };
}

/** Opens `input` for random access. An input that has none is read into memory. */
export async function openRangeReader(
  input: ByteInput,
  subscription: Subscription,
  version?: string,
): Promise<RangeReader> {
  if (input.openRanges) return input.openRanges(subscription, version);
  const readChunk = input.open(subscription, version);
  const buffer = new ArrayBuffer(0, { maxByteLength: MAX_BUFFERED_BYTES });
  for (let isLast = false; !isLast;) {
    const { bytes, last } = await readChunk();
    const position = buffer.byteLength;
    if (position + bytes.length > MAX_BUFFERED_BYTES)
      throw new ContentError(
        'INPUT_TOO_LARGE',
        'a stream is buffered, and the limit is 2 GiB. Pass a file or a URL',
      );
    buffer.resize(position + bytes.length);
    new Uint8Array(buffer).set(bytes, position);
    isLast = last;
  }
  // Web APIs such as `TextDecoder` reject a resizable buffer.
  return createBytesReader(new Uint8Array(buffer.transferToFixedLength()));
}

function createBlobReader(blob: Blob, name: string | undefined): RangeReader {
  function throwBlobError(error: unknown): never {
    const isModified = error instanceof Error && error.name === 'NotReadableError';
    throw isModified ? createSourceChangedError(name, 'after it was selected') : createReadError(name, error);
  }
  return { size: blob.size, read: (start, end) => blob.slice(start, end).bytes().catch(throwBlobError) };
}

/** Reads with HTTP range requests. If the server ignores `Range`, its first response is buffered instead. */
async function openUrlReader(
  href: string,
  name: string | undefined,
  subscription: Subscription,
): Promise<RangeReader> {
  const controller = new AbortController();
  subscription.add(() => controller.abort());
  const throwReadError = (error: unknown): never => {
    throw createReadError(name, error);
  };
  const request = (init: RequestInit): Promise<Response> =>
    fetch(href, { ...init, signal: controller.signal }).catch(throwReadError);
  const readBody = (response: Response): Promise<RangeReader> =>
    openRangeReader({ ...createResponseInput(response), name }, subscription);
  const getVersion = ({ headers }: Response): string =>
    [headers.get('etag'), headers.get('last-modified'), headers.get('content-range')?.split('/')[1]].join();

  // A suffix range would return the footer too, but it requires a CORS preflight.
  const probe = await request({ headers: { range: 'bytes=0-0' } });
  if (probe.status !== 206) return readBody(probe);
  await probe.body?.cancel();
  // Across origins, Content-Range is visible only if the server exposes it.
  const size = Number(
    probe.headers.get('content-range')?.split('/')[1] ??
      (await request({ method: 'HEAD' })).headers.get('content-length'),
  );
  if (!(size > 0)) return readBody(await request({}));

  async function read(start: number, end: number): Promise<Uint8Array> {
    const response = await request({ headers: { range: `bytes=${start}-${end - 1}` } });
    if (response.ok && getVersion(response) !== getVersion(probe))
      throw createSourceChangedError(name, 'while it was read');
    const body = await readBody(response);
    if (body.size !== end - start)
      throwReadError(`the server returned ${body.size} bytes for a range of ${end - start}`);
    return body.read(0, body.size);
  }
  return { size, read };
}

/** Converts an argument of a reader to an input that has random access where its type allows that. */
export function toRangeInput(functionName: string, content: ReaderInput): ByteInput {
  const input = toByteInput(functionName, content);
  const { name } = input;
  const tag = Object.prototype.toString.call(content).slice(8, -1);
  if (tag === 'URL') {
    const { href } = content as URL;
    return { ...input, openRanges: (subscription) => openUrlReader(href, name, subscription) };
  }
  if (tag === 'Blob' || tag === 'File')
    return { ...input, openRanges: async () => createBlobReader(content as Blob, name) };
  if (tag !== 'ArrayBuffer' && !ArrayBuffer.isView(content)) return input;
  const bytes = ArrayBuffer.isView(content)
    ? new Uint8Array(content.buffer, content.byteOffset, content.byteLength)
    : new Uint8Array(content as ArrayBuffer);
  return { ...input, openRanges: async () => createBytesReader(bytes) };
}

/**
 * Returns a `read` function for the bytes below `limit` that validates each range, and that reads at least
 * `windowBytes` at a time, so that consecutive small reads cost one request.
 */
export function createReadAhead(
  reader: RangeReader,
  windowBytes: number,
  limit = reader.size,
): RangeReader['read'] {
  let window: Uint8Array = new Uint8Array(0);
  let windowStart = 0;
  return async (start, end) => {
    assertValid(
      start >= 0 && start <= end && end <= Math.min(limit, reader.size),
      `the byte range [${start}, ${end}) is out of bounds`,
    );
    if (start === end) return new Uint8Array(0);
    if (start < windowStart || end > windowStart + window.length) {
      window = await reader.read(start, Math.max(end, Math.min(start + windowBytes, limit, reader.size)));
      windowStart = start;
    }
    return window.subarray(start - windowStart, end - windowStart);
  };
}
