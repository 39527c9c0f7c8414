import { getErrorMessage, TideError } from './errors.ts';

const encoder = /* @__PURE__ */ new TextEncoder();

export function getUtf8Length(text: string): number {
  return encoder.encode(text).length;
}

/** Record sizes that a store already knows, by the `values` array of its page. A cache for `getRecordSize`. */
export const knownSizes = /* @__PURE__ */ new WeakMap<readonly unknown[], ArrayLike<number>>();

/** Detected by structure, so that a record's size is the same after it has crossed a worker or another operator. */
function isStreamRecord(value: unknown): value is { body: unknown } {
  return (
    typeof value === 'object' &&
    value !== null &&
    ['offset', 'body', 'kind', 'time'].every((key) => key in value)
  );
}

/** Returns the size that `maxBytes` counts: the UTF-8 length of a value's JSON, or of a stream record's body. */
export function getRecordSize(value: unknown, offset: number): number {
  try {
    return getUtf8Length(JSON.stringify(isStreamRecord(value) ? value.body : value) ?? '');
  } catch (cause) {
    throw new TideError(
      'NOT_SERIALIZABLE',
      `maxBytes cannot size the record at offset ${offset}: ${getErrorMessage(cause)}. Map it to JSON values first.`,
      { offset },
      { cause },
    );
  }
}
