import { sliceBatch, type Batch } from '../batch.ts';
import type { ProducerEntry, Range, ReadResponse } from '../driver.ts';
import type { StoreLimits } from '../types.ts';
import { createAbortedError, createRangeError, getState, type Context } from './context.ts';
import { getExpiryTime, getFirstStoredOffset, type BatchRange, type ForkParent } from './state.ts';
import { findOffsetAtTime } from './time.ts';

/** A response ends with the batch that takes it past this size. */
const MAX_RESPONSE_BYTES = 1024 * 1024;

/** Returns the largest batch range that one response to `range` covers when it starts at offset `from`. */
function getBatchRange(range: Range, from: number, { maxPageRecords }: StoreLimits): BatchRange {
  const { through = Infinity, pageSize = Infinity, pageBytes = Infinity } = range;
  const to = Math.min(from + pageSize, from + maxPageRecords, through + 1, Number.MAX_SAFE_INTEGER);
  return { from, to, maxBytes: Math.min(pageBytes, MAX_RESPONSE_BYTES) };
}

/** Returns the batches that `readRange` will load, if they are known before the stream's state is. */
export function getPrefetchRange(range: Range, limits: StoreLimits): BatchRange | undefined {
  const { after, since, isCaughtUp } = range;
  if (after === undefined || since !== undefined) return undefined;
  const batchRange = getBatchRange(range, after + 1, limits);
  // `isRolledBack` will load the record at `after`.
  return isCaughtUp && after >= 0 ? { ...batchRange, from: after } : batchRange;
}

/** Whether the record at `after` was stored later than `asOf`, and so replaces one that the reader has seen. */
function isRolledBack(
  { transaction }: Context,
  { after = -1, asOf = Infinity }: Range,
  nextBatch: Batch | undefined,
): boolean {
  const { state } = transaction;
  if (!state || after < Math.max(getFirstStoredOffset(state), state.clockResets?.at(-1)?.offset ?? 0))
    return false;
  // Timestamps do not decrease, so a later record that is old enough avoids the load.
  return (nextBatch?.time ?? state.newestAt) > asOf && transaction.getBatchAt(after).time > asOf;
}

/** Returns the offset of the producer's last record if it has finished, and otherwise Infinity. */
function getFinishOffset({ transaction }: Context, { untilFinished }: Range): number {
  const entry = untilFinished && transaction.getValue<ProducerEntry>('producers', untilFinished.id);
  return entry?.finished && entry.attempt >= untilFinished!.attempt ? entry.lastOffset : Infinity;
}

export interface RangeRead {
  readonly response: ReadResponse;
  /** For a fork: the records of `response` must be read from the parent. */
  readonly inherited?: {
    readonly parent: ForkParent;
    readonly range: Range;
    /** The exclusive end offset of the fork's own read. */
    readonly end: number;
    /** The read is done at `end`. */
    readonly isFinal: boolean;
  };
}

/** Reads the next response of `range`. With `isForFork`, a tombstone is readable too. */
export function readRange(context: Context, range: Range, isForFork: boolean): RangeRead {
  const { transaction, name, limits } = context;
  const { after, since, pageSize, pageBytes } = range;
  const { state } = transaction;
  if (range.id !== undefined && (state?.id !== range.id || (state.retired && !isForFork))) {
    throw createRangeError(name, state, 'was deleted after this reader last read it', { deleted: true });
  }
  if (!isForFork) getState(context);
  const { floor = 0, head = 0, closed = false, error, parent } = state ?? {};
  let start = after === undefined ? (range.from === 'now' ? head : floor) : after + 1;
  if (start < floor || start > head)
    throw createRangeError(name, state, `cannot be read from offset ${start}`);

  const through = Math.min(range.through ?? Infinity, getFinishOffset(context, range));
  const isAborted = error !== undefined && through >= head;
  const isProbe = range.from === 'now' && range.follow === false;
  // An aborted stream is read as if it had one more record, which fails. So no response is the last one.
  const end = Math.min(head, through + 1);
  const readEnd = isAborted ? head + 1 : end;
  const isFinal = closed || through < head;
  if (isAborted && start === head && !isProbe && !isRolledBack(context, range, undefined)) {
    throw createAbortedError(name, error, head);
  }
  const batches: Batch[] = [];
  const isInherited = parent && start < Math.min(parent.offset, end);
  if (state && start < end && !isInherited) {
    if (since !== undefined) {
      start = findOffsetAtTime(transaction, since, Math.max(start, getFirstStoredOffset(state)), end);
    }
    const batchRange = getBatchRange(range, start, limits);
    const to = Math.min(end, batchRange.to);
    for (const storedBatch of start < to ? transaction.getBatches(start, to, batchRange.maxBytes) : []) {
      const batch = sliceBatch(storedBatch, start, to);
      batches.push(batch);
      start += batch.count;
    }
  }
  if (isRolledBack(context, range, batches[0])) {
    throw createRangeError(name, state, `was rolled back: the record at offset ${after} was replaced`, {
      rolledBack: true,
    });
  }
  const expiresAt = state ? getExpiryTime(state) : Infinity;
  const response: ReadResponse = {
    id: state?.id,
    batches,
    lastOffset: start - 1,
    behind: start < readEnd,
    done: isFinal && start >= readEnd,
    asOf: state?.newestAt,
    meta: state?.settings.meta,
    expiresAt: expiresAt < Infinity ? expiresAt : undefined,
  };
  if (!isInherited) return { response };
  const parentRange = {
    id: parent.id,
    after: start - 1,
    through: Math.min(parent.offset, end) - 1,
    since,
    pageSize,
    pageBytes,
  };
  return { response, inherited: { parent, range: parentRange, end: readEnd, isFinal } };
}
