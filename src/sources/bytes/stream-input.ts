import type { Subscription } from 'rxjs';
import { formatValue, TideError } from '../../core/errors.ts';
import { LAST_CHUNK, createReadError, type ByteInput, type ReadChunk } from './input.ts';

const LESS_THAN = 60;

export function readStream(
  stream: ReadableStream<unknown>,
  subscription: Subscription,
  name?: string,
  size?: number,
): ReadChunk {
  const reader = stream.getReader();
  // `cancel` rejects if the stream has failed, which `read` reports.
  subscription.add(() => void reader.cancel().catch(() => {}));
  let receivedBytes = 0;
  return async () => {
    const { done, value } = await reader.read().catch((error: unknown) => {
      throw createReadError(name, error);
    });
    if (done) return LAST_CHUNK;
    if (!ArrayBuffer.isView(value))
      throw createReadError(name, `the stream must emit bytes, not ${formatValue(value)}`);
    receivedBytes += value.byteLength;
    const bytes = new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
    return { bytes, last: false, progress: size ? Math.min(receivedBytes / size, 1) : undefined };
  };
}

/** Many hosts serve their index page for a missing path. Some also serve data as text/html, so the body decides. */
function rejectWebPage(read: ReadChunk, name: string | undefined): ReadChunk {
  let firstByte: number | undefined;
  return async () => {
    const chunk = await read();
    firstByte ??= chunk.bytes.find((byte) => byte > 32 && byte < 128);
    if (firstByte !== LESS_THAN) return chunk;
    throw createReadError(name, 'the URL returned a web page, not a data file. Check that the file exists');
  };
}

function readResponse(response: Response, subscription: Subscription, name: string | undefined): ReadChunk {
  const { ok, status, headers, body } = response;
  // With a content encoding, Content-Length is the compressed size. CORS hides the encoding unless it is exposed.
  const mayHideEncoding =
    response.type === 'cors' &&
    !/\*|content-encoding/i.test(headers.get('access-control-expose-headers') ?? '');
  const size =
    mayHideEncoding || headers.has('content-encoding') ? undefined : Number(headers.get('content-length'));
  const read = body ? readStream(body, subscription, name, size) : () => LAST_CHUNK;
  if (ok) return /^text\/html/i.test(headers.get('content-type') ?? '') ? rejectWebPage(read, name) : read;
  const message = `Could not read ${name ?? 'the response'}: the server responded with status ${status}.`;
  throw new TideError('READ_FAILED', message, { file: name, status });
}

/** Returns `url` without its credentials and query, which may contain a token. */
function redactUrl({ protocol, host, pathname }: URL): string {
  return host ? `${protocol}//${host}${pathname}` : `a ${protocol} URL`;
}

/** Creates an input that one read consumes. */
export function createOneShotInput(open: ByteInput['open'], isConsumed = (): boolean => false): ByteInput {
  let isOpened = false;
  return {
    replayable: false,
    open(subscription) {
      if (isOpened || isConsumed()) {
        const message = 'This stream was already read. To read twice, pass a URL, a Blob or a path.';
        throw new TideError('NOT_REPEATABLE', message);
      }
      isOpened = true;
      return open(subscription);
    },
  };
}

export function createStreamInput(stream: ReadableStream<unknown>): ByteInput {
  const open = (subscription: Subscription): ReadChunk => readStream(stream, subscription);
  return { ...createOneShotInput(open, () => stream.locked), live: true };
}

export function createResponseInput(response: Response): ByteInput {
  const name = response.url ? redactUrl(new URL(response.url)) : undefined;
  const open = (subscription: Subscription): ReadChunk => readResponse(response, subscription, name);
  return { ...createOneShotInput(open, () => response.bodyUsed || response.body?.locked === true), name };
}

export function createUrlInput(url: URL): ByteInput {
  const name = redactUrl(url);
  if (url.protocol === 'file:' || url.password || url.username) {
    const hint =
      url.protocol === 'file:'
        ? 'Open a file with readRows from rx-tide/node.'
        : 'Fetch it with an Authorization header, and pass the Response.';
    throw new TideError('INVALID_OPTION', `Cannot fetch ${name}.`, { option: 'input' }, { hint });
  }
  const { href } = url;
  function open(subscription: Subscription): ReadChunk {
    const controller = new AbortController();
    subscription.add(() => controller.abort());
    let read: ReadChunk | undefined;
    return async () => {
      try {
        read ??= readResponse(await fetch(href, { signal: controller.signal }), subscription, name);
      } catch (error) {
        throw createReadError(name, error);
      }
      return read();
    };
  }
  return { name, replayable: true, open };
}
