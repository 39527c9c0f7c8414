import { formatValue, TideError } from '../../core/errors.ts';
import type { ByteInput } from './input.ts';
import { createBlobInput, createBytesInput, createStringInput } from './memory-input.ts';
import { createResponseInput, createStreamInput, createUrlInput } from './stream-input.ts';

/** The input of a file reader. A string is the content itself, never a path or a URL. */
export type ReaderInput =
  string | ArrayBuffer | ArrayBufferView | Blob | URL | Response | ReadableStream<Uint8Array>;

const URL_OR_PATH =
  /^(?:[a-z][a-z\d+]*:\/\/|\.{0,2}[/\\]|~\/|[a-z]:[/\\])|\.(?:[ctp]sv|txt|(?:nd)?jsonl?|gz|zst)$/i;
const RELATIVE_PATH = /^(?=[^,;|\t"[{]*$).*(?:[/\\]|\.[a-z]{2,7}$)/i;

function looksLikePath(value: string): boolean {
  return (
    value.length < 2048 && !/[\r\n]/.test(value) && (URL_OR_PATH.test(value) || RELATIVE_PATH.test(value))
  );
}

export function toByteInput(functionName: string, input: ReaderInput): ByteInput {
  const createError = (problem: string): TideError =>
    new TideError('INVALID_OPTION', `${functionName}: ${problem}`, { option: 'input' });
  if (typeof input === 'string') {
    if (!looksLikePath(input)) return createStringInput(input);
    throw createError(
      `${formatValue(input.replace(/\?.*|(?<=\/\/).*@/g, ''))} looks like a path or a URL, but a string is read as the content. Pass a URL object, or open a file with readRows from rx-tide/node.`,
    );
  }
  if (ArrayBuffer.isView(input)) {
    return createBytesInput(new Uint8Array(input.buffer, input.byteOffset, input.byteLength));
  }
  // `instanceof` would fail for objects from another realm, such as an iframe or a test runner.
  const tag = Object.prototype.toString.call(input).slice(8, -1);
  if (tag === 'ArrayBuffer') return createBytesInput(new Uint8Array(input as ArrayBuffer));
  if (tag === 'Blob' || tag === 'File') return createBlobInput(input as Blob);
  if (tag === 'URL') return createUrlInput(input as URL);
  if (tag === 'Response' || input instanceof Response) return createResponseInput(input as Response);
  if (tag === 'ReadableStream') return createStreamInput(input as ReadableStream);
  if ((input as { pipe?: unknown } | null)?.pipe)
    throw createError('read a Node.js stream with readRows from rx-tide/node, and set format.');
  throw createError(
    `input must be a string, bytes, a Blob, a URL, a Response or a ReadableStream, not ${formatValue(input)}.`,
  );
}
