import { getEffectiveTime, resolveClockReset } from './clock.ts';
import type { Context } from './context.ts';
import { deleteOrTombstone, raiseFloor } from './lifecycle.ts';
import { deletePins } from './pins.ts';
import { sweepStages } from './stages.ts';
import { getDueTime, getExpiryTime, getFirstStoredOffset, getRetentionDueTime } from './state.ts';
import type { Transaction } from './transaction.ts';

/**
 * Returns the first offset in [from, to) whose timestamp is at least `time`, or `to`. It uses exponential search,
 * so a result near `from`, which is typical for retention, takes one or two batch loads.
 */
export function findOffsetAtTime(transaction: Transaction, time: number, from: number, to: number): number {
  if (time > transaction.state!.newestAt) return to;
  let [low, high] = [from, to];
  for (let stride = 0; low < high; stride = stride * 8 + 1) {
    // A power of two, so that a search that is repeated after the head has moved loads the same batches.
    const half = Math.floor(2 ** Math.floor(Math.log2((high - low) / 2)));
    const batch = transaction.getBatchAt(low + Math.min(stride, half));
    if (getEffectiveTime(transaction.state!, batch) >= time) high = Math.max(batch.first, low);
    else low = Math.min(batch.first + batch.count, high);
  }
  return low;
}

/** Applies everything that has expired by `context.now`: leases, the stream itself, old records and stages. */
export function applyExpiry(context: Context): void {
  const { transaction, now } = context;
  resolveClockReset(transaction, now);
  if (getDueTime(transaction.state) > now) return;
  if ((transaction.state!.pins?.dueAt ?? Infinity) <= now) {
    deletePins(transaction, ({ expiresAt = Infinity }) => expiresAt <= now);
  }
  if (getExpiryTime(transaction.state!) <= now) deleteOrTombstone(transaction);
  const { state } = transaction;
  if (!state) return;
  if (getRetentionDueTime(state) <= now) {
    const maxFloor = state.pins?.lowest ?? state.head;
    const minTime = now - state.settings.retention!;
    raiseFloor(transaction, findOffsetAtTime(transaction, minTime, getFirstStoredOffset(state), maxFloor));
  }
  if ((state.stagesDueAt ?? Infinity) <= now) sweepStages(context);
}

/** Whether a read should restart the `ttl`. That costs a commit, so it is skipped within 1% of `ttl` of the last use. */
export function shouldRefreshTtl({ transaction: { state }, now }: Context): boolean {
  return !!state && !state.retired && now - state.usedAt > (state.settings.ttl ?? Infinity) / 100;
}

export function refreshTtl(context: Context): void {
  if (shouldRefreshTtl(context)) context.transaction.updateState({ usedAt: context.now });
}
