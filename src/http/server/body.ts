import { getErrorMessage, formatValue, TideError } from '../../core/errors.ts';
import type { StoreLimits } from '../../stores/types.ts';

const decoder = /* @__PURE__ */ new TextDecoder('utf-8', { fatal: true });

export function createBadRequestError(message: string): TideError {
  return new TideError('BAD_REQUEST', message);
}

function checkBodySize(byteLength: number, limit: number): void {
  if (!(byteLength <= limit))
    throw new TideError('BODY_TOO_LARGE', `The body exceeds ${limit} bytes. Send smaller requests.`, {
      limit,
    });
}

function createBodyConsumedError(): TideError {
  const message =
    "The request's body was consumed before it reached streamHandler. Mount the handler before any body parser, such as express.json().";
  return new TideError('BODY_CONSUMED', message);
}

async function readChunkedBody(request: Request, limit: number): Promise<Uint8Array> {
  const chunks: BlobPart[] = [];
  let byteLength = 0;
  // Cancelling the body would close the connection before the error is sent.
  for await (const chunk of request.body?.values({ preventCancel: true }) ?? []) {
    checkBodySize((byteLength += chunk.length), limit);
    chunks.push(chunk);
  }
  return new Blob(chunks).bytes();
}

/** Reads a request's body, and fails as soon as it is known to exceed `limit` bytes. */
export async function readBody(request: Request, limit: number): Promise<Uint8Array> {
  const { headers } = request;
  const isChunked = headers.has('transfer-encoding');
  const contentLength = isChunked ? null : headers.get('content-length');
  if (contentLength !== null) checkBodySize(Number(contentLength), limit);
  if (request.bodyUsed) throw createBodyConsumedError();
  const bytes = await (
    contentLength === null ? readChunkedBody(request, limit) : request.arrayBuffer()
  ).catch((error: unknown) => {
    if (error instanceof TideError) throw error;
    // An adapter knows only now that the framework has read its source.
    if (getErrorMessage(error).includes('unusable')) throw createBodyConsumedError();
    throw createBadRequestError(`The body is incomplete: ${getErrorMessage(error)}.`);
  });
  // Other adapters pass a consumed body as an empty one.
  const expectsContent = isChunked
    ? request.method === 'POST' && headers.has('content-type')
    : Number(contentLength) > 0;
  if (bytes.byteLength === 0 && expectsContent) throw createBodyConsumedError();
  return bytes instanceof Uint8Array ? bytes : new Uint8Array(bytes);
}

export function decodeText(bytes: Uint8Array): string {
  try {
    return decoder.decode(bytes);
  } catch {
    throw createBadRequestError('The body is not valid UTF-8.');
  }
}

export function parseJson(text: string, subject = 'The body'): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw createBadRequestError(`${subject} is not JSON: ${getErrorMessage(error)}.`);
  }
}

/** Requiring `contentType` prevents cross-site requests, because an HTML form cannot send it. */
export async function readText(request: Request, contentType: string, limit: number): Promise<string> {
  if (!request.headers.get('content-type')?.startsWith(contentType))
    throw createBadRequestError(`Content-Type must be ${contentType}.`);
  return decodeText(await readBody(request, limit));
}

/** The size limit of a request with records. Separators double the size of a batch of one-byte bodies. */
export function getBodyLimit({ maxBatchBytes }: StoreLimits): number {
  return 2 * maxBatchBytes + 256 * 1024;
}

/** Parses an optional header or query parameter as a non-negative integer. */
export function parseInteger(name: string, value: string | null): number | undefined {
  if (value === null) return undefined;
  if (/^(0|[1-9]\d*)$/.test(value) && Number.isSafeInteger(Number(value))) return Number(value);
  throw createBadRequestError(`${name} must be a non-negative integer, not ${formatValue(value)}.`);
}
