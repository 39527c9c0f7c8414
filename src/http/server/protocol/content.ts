import { concatBytes } from '@noble/hashes/utils.js';
import { checkJson } from '../../../core/canonical.ts';
import { formatValue } from '../../../core/errors.ts';
import { splitJsonArray } from '../../../sources/json/elements.ts';
import { getBodies, type Batch } from '../../../stores/batch.ts';
import type { StreamSettings } from '../../../stores/types.ts';
import { createBadRequestError, decodeText, parseJson } from '../body.ts';

// A stream that is not JSON has its content type in `meta.contentType`, and one record for each append: a string if
// the bytes are UTF-8 text, and otherwise `{ base64 }`.

export const JSON_TYPE = 'application/json';

const MEDIA_TYPE = /^[\w!#$&^.+-]{1,127}\/[\w!#$&^.+-]{1,127}$/;

const encoder = /* @__PURE__ */ new TextEncoder();
const losslessDecoder = /* @__PURE__ */ new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });

/** Returns a request's content type in lowercase, without parameters. */
export function parseMediaType({ headers }: Request): string | undefined {
  const contentType = headers.get('content-type');
  if (!contentType) return undefined;
  const type = contentType.split(';', 1)[0]!.trim().toLowerCase();
  if (!MEDIA_TYPE.test(type))
    throw createBadRequestError(`${formatValue(contentType)} is not a content type.`);
  return type;
}

export function getStreamType(meta: StreamSettings['meta']): string {
  const type = meta?.contentType ?? JSON_TYPE;
  // `create` accepts any metadata, and this value is written into a header.
  return MEDIA_TYPE.test(type) ? type : 'application/octet-stream';
}

/** Keeps the source text of each value, because parsing and serializing it would round long numbers. */
function toJsonBodies(bytes: Uint8Array): string[] {
  const text = decodeText(bytes);
  const value = parseJson(text);
  checkJson(value, 'body');
  // In valid JSON, a line break can only be whitespace.
  return (Array.isArray(value) ? splitJsonArray(bytes) : [text.trim()]).map((body) =>
    body.replace(/[\r\n]/g, ' '),
  );
}

function toTextOrBase64(bytes: Uint8Array, type: string): unknown {
  try {
    if (type.startsWith('text/') || type.endsWith('json')) return losslessDecoder.decode(bytes);
  } catch {
    // An append may end in the middle of a character, and its bytes must still be read back unchanged.
  }
  return { base64: bytes.toBase64() };
}

/** Converts a request's bytes to the JSON text of the bodies to store. One level of a JSON array is flattened. */
export function toBodies(bytes: Uint8Array, type: string): string[] {
  if (bytes.length === 0) return [];
  return type === JSON_TYPE ? toJsonBodies(bytes) : [JSON.stringify(toTextOrBase64(bytes, type))];
}

function bodyToBytes(body: unknown): Uint8Array {
  if (typeof body === 'string') return encoder.encode(body);
  try {
    return Uint8Array.fromBase64((body as { base64: string }).base64, { lastChunkHandling: 'strict' });
  } catch {
    // Any other body was appended through a store's API, and is served as JSON.
    return encoder.encode(JSON.stringify(body));
  }
}

export function toBytes(batches: readonly Batch[]): Uint8Array<ArrayBuffer> {
  return concatBytes(...getBodies(batches).map(bodyToBytes)) as Uint8Array<ArrayBuffer>;
}
