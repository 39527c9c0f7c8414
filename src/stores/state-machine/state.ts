import { bisect } from '../../core/bisect.ts';
import type { Batch } from '../batch.ts';
import type { StreamSettings, StreamSummary } from '../types.ts';

/** A stream's metadata, stored as JSON. It stays small, because every append rewrites it. */
export interface StreamState {
  readonly id: string;
  readonly settings: StreamSettings;
  readonly floor: number;
  readonly head: number;
  readonly closed: boolean;
  /** Total body bytes ever appended. */
  readonly written: number;
  /** Total body bytes below `floor`. */
  readonly trimmed: number;
  /** Byte size of the largest stored batch. */
  readonly largest: number;
  /** Timestamp of the oldest retained record. */
  readonly oldestAt: number;
  /** Timestamp of the latest append. */
  readonly newestAt: number;
  /** Timestamp from which `ttl` counts. */
  readonly usedAt: number;
  /** Number of entries in the `producers` table. */
  readonly producers: number;
  readonly pins?: PinSummary | undefined;
  /** Earliest expiry time of a stage. */
  readonly stagesDueAt?: number | undefined;
  readonly token?: string | undefined;
  /** The stream was created by its first use, so `create` may still set its settings. */
  readonly implicit?: true | undefined;
  /** A tombstone: the stream is deleted, and its records are retained only for its forks. */
  readonly retired?: true | undefined;
  readonly parent?: ForkParent | undefined;
  /** The reason, if the stream was closed with an error. */
  readonly error?: string | undefined;
  /** Set while the import with this id is incomplete. */
  readonly importId?: string | undefined;
  readonly clockResets?: readonly ClockReset[] | undefined;
}

/** The timestamps step back at `offset`, because the clock was far behind the previous append. */
export interface ClockReset {
  readonly offset: number;
  readonly from: number;
  readonly to: number;
  /** Whether `to` was the wrong time, instead of `from`. Undefined until the clock passes `from`. */
  readonly wasWrong?: boolean | undefined;
}

export interface PinSummary {
  /** Lowest pinned offset. */
  readonly lowest: number;
  readonly onlyForks: boolean;
  /** Earliest expiry time of a lease. */
  readonly dueAt?: number | undefined;
}

/** The stream that stores a fork's records below `offset`. */
export interface ForkParent {
  readonly name: string;
  readonly id: string;
  readonly offset: number;
  /** Number of ancestors of the fork. */
  readonly depth: number;
}

/** The records of one append, as a backend stores them. */
export interface StoredBatch extends Batch {
  /** Total body bytes appended to the stream before this batch. */
  readonly position: number;
}

/** The key-value tables of a stream. Their order is part of the stored format. */
export const TABLES = ['producers', 'pins', 'stages', 'parts'] as const;
export type Table = (typeof TABLES)[number];

/** Selects whole batches, from the one that contains offset `from` until they reach offset `to` or `maxBytes`. */
export interface BatchRange {
  readonly from: number;
  readonly to: number;
  readonly maxBytes: number;
}

/** A read-only snapshot of one stream. */
export interface StreamView {
  readonly state: StreamState | undefined;
  getEntry(table: Table, key: string): string | undefined;
  getEntries(table: Table): Iterable<readonly [key: string, value: string | undefined]>;
  /** Loads several entries in one round trip, ahead of `getEntry`. */
  requireEntries(table: Table, keys: readonly string[]): void;
  /** Returns the batches of a `BatchRange`. */
  getBatches(from: number, to: number, maxBytes: number): readonly StoredBatch[];
}

/** Returns the index of the first of the consecutive `batches` that contains `offset` or lies after it. */
export function findBatchIndex(batches: readonly StoredBatch[], offset: number): number {
  return bisect(0, batches.length, (index) => batches[index]!.first + batches[index]!.count > offset);
}

/** Implements `StreamView.getBatches` over an array of consecutive batches. */
export function sliceBatches(
  batches: readonly StoredBatch[],
  from: number,
  to: number,
  maxBytes: number,
): StoredBatch[] {
  const start = findBatchIndex(batches, from);
  let end = start;
  for (let bytes = 0; end < batches.length && batches[end]!.first < to && bytes < maxBytes; end++) {
    bytes += batches[end]!.bytes;
  }
  return batches.slice(start, end);
}

export function summarizeStream(name: string, state: StreamState): StreamSummary {
  const { id, floor, head, closed, written, trimmed, settings, error } = state;
  const summary = {
    name,
    id,
    floor,
    head,
    closed,
    bytes: written - trimmed,
    settings: structuredClone(settings),
  };
  return error === undefined ? summary : { ...summary, error };
}

/** Returns the first offset that the stream stores itself, instead of inheriting it from a parent. */
export function getFirstStoredOffset({ floor, parent }: StreamState): number {
  return Math.max(floor, parent?.offset ?? 0);
}

/** Returns the time at which the stream is deleted. A consumer's pin postpones it. */
export function getExpiryTime({ settings, usedAt, pins, retired }: StreamState): number {
  if (retired) return pins ? Infinity : 0;
  if (pins && !pins.onlyForks) return Infinity;
  return Math.min(settings.expiresAt ?? Infinity, usedAt + (settings.ttl ?? Infinity));
}

/** Returns the time at which the oldest record exceeds `retention`, or Infinity if it is pinned. */
export function getRetentionDueTime(state: StreamState): number {
  const { settings, head, pins, oldestAt } = state;
  const isRetained =
    settings.retention === undefined || getFirstStoredOffset(state) >= (pins?.lowest ?? head);
  return isRetained ? Infinity : oldestAt + settings.retention + 1;
}

/** Returns the earliest time at which the stream, a record or a lease expires. Backends index streams by it. */
export function getDueTime(state: StreamState | undefined): number {
  if (!state) return Infinity;
  const leaseDueTime = Math.min(state.pins?.dueAt ?? Infinity, state.stagesDueAt ?? Infinity);
  return Math.min(getExpiryTime(state), getRetentionDueTime(state), leaseDueTime);
}
