import { checkJsonUpTo } from '../core/canonical.ts';
import type { TideError } from '../core/errors.ts';
import { countValidator, functionValidator, checkOptions, type Validators } from '../core/options.ts';
import { getByteLength } from './batch.ts';
import { createStreamError } from './state-machine/context.ts';
import type { Codec, Interceptor, StoreLimits, StoreOptions } from './types.ts';

export const DEFAULT_LIMITS: StoreLimits = {
  maxRecordBytes: 1024 * 1024,
  maxBatchBytes: 2 * 1024 * 1024,
  maxProducers: 1000,
  maxPins: 1000,
  maxPageRecords: 1000,
};

export const STORE_VALIDATORS: Validators<StoreOptions> = {
  limits: ['an object, or a function that returns one', (value) => Object(value) === value],
  codec: [
    'an object with the functions encode and decode',
    (value) =>
      typeof (value as Codec)?.encode === 'function' && typeof (value as Codec).decode === 'function',
  ],
  interceptors: [
    'an array of interceptors',
    (value) =>
      Array.isArray(value) &&
      value.every((interceptor: Interceptor) => {
        checkOptions('interceptors', interceptor, {
          onAppend: functionValidator,
          onPage: functionValidator,
          onCall: functionValidator,
        });
        return true;
      }),
  ],
};

export function resolveLimits({ limits = {} }: StoreOptions, namespace: string): StoreLimits {
  const customLimits = typeof limits === 'function' ? limits(namespace) : limits;
  checkOptions('limits', customLimits, {
    maxRecordBytes: countValidator,
    maxBatchBytes: countValidator,
    maxProducers: countValidator,
    maxPins: countValidator,
    maxPageRecords: countValidator,
  });
  const definedLimits = Object.entries(customLimits).filter(([, value]) => value !== undefined);
  return { ...DEFAULT_LIMITS, ...Object.fromEntries(definedLimits) };
}

/** `bytes` is omitted when the size check stopped early. */
function createRecordTooLargeError(name: string, index: number, limit: number, bytes?: number): TideError {
  const description = `accepts records of up to ${limit} bytes, but bodies[${index}] has ${bytes ?? 'more'}. Split it, or store it elsewhere and append a reference.`;
  return createStreamError(name, 'RECORD_TOO_LARGE', description, { index, ...(bytes && { bytes }), limit });
}

function createBatchTooLargeError(name: string, limit: number, bytes?: number): TideError {
  const description = `accepts up to ${limit} bytes in one append, but this one has ${bytes ?? 'more'}. Append in smaller batches, or use an appender.`;
  return createStreamError(name, 'BATCH_TOO_LARGE', description, { ...(bytes && { bytes }), limit });
}

/** Throws for bodies that JSON would change, or that exceed the limits so far that serializing them could exhaust the heap. */
export function checkEncodable(name: string, bodies: readonly unknown[], limits: StoreLimits): void {
  const { maxRecordBytes, maxBatchBytes } = limits;
  // The commas of an array double the size of a batch of one-byte bodies.
  const overflowPath = checkJsonUpTo(2 * maxBatchBytes + 1, bodies, 'bodies');
  if (!overflowPath) return;
  for (let index = 0; index <= (overflowPath[0] as number); index++) {
    // `at` leaves an array of doubles unboxed.
    if (checkJsonUpTo(maxRecordBytes, bodies.at(index), `bodies[${index}]`))
      throw createRecordTooLargeError(name, index, maxRecordBytes);
  }
  throw createBatchTooLargeError(name, maxBatchBytes);
}

/** Throws if one serialized body exceeds `maxRecordBytes`, or their total exceeds `maxBatchBytes`. */
export function checkSizes(name: string, bodies: readonly string[], limits: StoreLimits): void {
  const { maxRecordBytes, maxBatchBytes } = limits;
  let length = 0;
  for (const body of bodies) length += body.length;
  // No UTF-16 unit takes more than three bytes, so most appends need no exact count.
  if (length * 3 <= Math.min(maxRecordBytes, maxBatchBytes)) return;
  let total = 0;
  for (const [index, body] of bodies.entries()) {
    const bytes = getByteLength(body);
    total += bytes;
    if (bytes > maxRecordBytes) throw createRecordTooLargeError(name, index, maxRecordBytes, bytes);
  }
  if (total > maxBatchBytes) throw createBatchTooLargeError(name, maxBatchBytes, total);
}
