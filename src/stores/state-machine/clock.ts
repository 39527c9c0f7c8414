import type { ClockReset, StoredBatch, StreamState } from './state.ts';
import type { Transaction } from './transaction.ts';

/** A clock that is behind the latest append by up to this much is treated as skew: timestamps do not decrease. */
const MAX_CLOCK_SKEW_MS = 60_000;
const MAX_CLOCK_RESETS = 8;

/**
 * Returns `state` with `newestAt` set to the timestamp for an append at `now`. If the latest append is far in the
 * future, it records a clock reset instead of stamping every later record with that time.
 */
export function advanceClock(state: StreamState, now: number): StreamState {
  const { newestAt, oldestAt, head, floor, clockResets = [] } = state;
  if (now >= newestAt - MAX_CLOCK_SKEW_MS) return now > newestAt ? { ...state, newestAt: now } : state;
  const resets = [
    ...clockResets.filter(({ offset }) => offset > floor),
    { offset: head, from: newestAt, to: now },
  ];
  return {
    ...state,
    newestAt: now,
    oldestAt: Math.min(oldestAt, now),
    clockResets: resets.slice(-MAX_CLOCK_RESETS),
  };
}

/**
 * Decides, once the clock passes the time that it was reset from, which of the two clocks was wrong. If it jumped
 * most of the way, the reset was, and retention must not take the records around it for old ones.
 */
export function resolveClockReset(transaction: Transaction, now: number): void {
  const { state } = transaction;
  const reset = state?.clockResets?.at(-1);
  if (!state || !reset || reset.wasWrong !== undefined || now < reset.from) return;
  const wasWrong = now - state.newestAt > (reset.from - reset.to) / 2;
  transaction.updateState({
    clockResets: state.clockResets!.with(-1, { ...reset, wasWrong }),
    // An `oldestAt` of 0 makes retention compute it again.
    ...(wasWrong && { newestAt: Math.max(state.newestAt, reset.from), oldestAt: 0 }),
  });
}

/** Returns the time of `batch` for retention and `since`. Unlike its timestamp, it never decreases within a stream. */
export function getEffectiveTime({ clockResets = [] }: StreamState, batch: StoredBatch): number {
  return clockResets.reduce((time: number, { offset, from, to, wasWrong }: ClockReset) => {
    if (wasWrong) return batch.first >= offset ? Math.max(time, from) : time;
    return batch.first < offset ? Math.min(time, to) : time;
  }, batch.time);
}
