import { formatValue } from '../../core/errors.ts';
import { joinBodies, type Batch } from '../batch.ts';
import type { AppendCommand, Payload } from '../driver.ts';
import type { Appended, ProducerStamp } from '../types.ts';
import { advanceClock } from './clock.ts';
import { createStreamError, type Context } from './context.ts';
import { getFirstStoredOffset, type StreamState } from './state.ts';
import { MAX_STORED_BATCH_BYTES, MAX_STORED_BATCH_RECORDS } from './transaction.ts';

/** A batch before it is assigned offsets and a timestamp. */
export type BatchContent = Pick<Batch, 'text' | 'count' | 'bytes' | 'kind'>;

export type BatchSize = Pick<Batch, 'count' | 'bytes'>;

/** Splits a payload into pieces that fit the limits of a stored batch. */
export function splitPayload({ bodies = [], kind = 'data' }: Partial<Payload>): BatchContent[] {
  const contents: BatchContent[] = [];
  for (let start = 0, end = 0; start < bodies.length; start = end) {
    let length = bodies[end++]!.length;
    const maxEnd = Math.min(start + MAX_STORED_BATCH_RECORDS, bodies.length);
    while (end < maxEnd && (length += bodies[end]!.length) <= MAX_STORED_BATCH_BYTES) end++;
    const { text, count, bytes } = joinBodies(bodies.slice(start, end));
    contents.push({ text, count, bytes, kind });
  }
  return contents;
}

export function sumSizes(sizes: readonly BatchSize[]): BatchSize {
  let count = 0;
  let bytes = 0;
  for (const size of sizes) {
    count += size.count;
    bytes += size.bytes;
  }
  return { count, bytes };
}

/** Throws if the stream is closed, or if its metadata differs from `ifMeta`. */
export function checkWritable(
  { name }: Context,
  { closed, head, settings }: StreamState,
  recordCount: number,
  ifMeta?: AppendCommand['ifMeta'],
): void {
  if (closed) throw createStreamError(name, 'STREAM_CLOSED', 'is closed and accepts no appends.', { head });
  if (!ifMeta && !settings.meta) return;
  // A stream with a content type stores encoded bytes, which a plain JSON append would corrupt.
  const expectedMeta = recordCount > 0 ? { contentType: null, ...ifMeta } : { ...ifMeta };
  for (const [key, expected] of Object.entries(expectedMeta)) {
    const actual = settings.meta?.[key] ?? null;
    if (actual === expected) continue;
    const description = `has ${key} ${formatValue(actual)}, expected ${formatValue(expected)}.`;
    throw createStreamError(name, 'SETTINGS_CONFLICT', description, { settings: structuredClone(settings) });
  }
}

/** Throws if records of the given size would exceed the stream's `maxRecords` or `maxBytes`. */
export function checkQuota({ name }: Context, state: StreamState, { count, bytes }: BatchSize): void {
  const { maxRecords = Infinity, maxBytes = Infinity } = state.settings;
  const storedCount = state.head - state.floor;
  const storedBytes = state.written - state.trimmed;
  if (count === 0 || (storedCount + count <= maxRecords && storedBytes + bytes <= maxBytes)) return;
  const problem =
    storedCount + count > maxRecords
      ? `has ${storedCount} records, and ${count} more would exceed maxRecords (${maxRecords})`
      : `has ${storedBytes} bytes, and ${bytes} more would exceed maxBytes (${maxBytes})`;
  const description = `${problem}. Truncate it, or continue in a new stream.`;
  throw createStreamError(name, 'STREAM_FULL', description, { records: storedCount, bytes: storedBytes });
}

/** Checks the quota, appends `contents` at the head of `state`, and writes the new state to the transaction. */
export function addRecords(
  context: Context,
  state: StreamState,
  contents: readonly BatchContent[],
  close: boolean | undefined,
  producer?: ProducerStamp,
): Appended {
  checkQuota(context, state, sumSizes(contents));
  const { transaction, now } = context;
  state = advanceClock(state, now);
  const time = state.newestAt;
  let { head, written, largest } = state;
  for (const { text, count, bytes, kind } of contents) {
    const batch = { first: head, count, time, kind, producer, text, bytes, position: written };
    largest = Math.max(largest, transaction.addBatch(batch));
    head += count;
    written += bytes;
  }
  transaction.state = {
    ...state,
    head,
    closed: state.closed || close === true,
    written,
    largest,
    oldestAt: getFirstStoredOffset(state) === state.head ? time : state.oldestAt,
    usedAt: now,
  };
  return { firstOffset: state.head, lastOffset: head - 1 };
}
