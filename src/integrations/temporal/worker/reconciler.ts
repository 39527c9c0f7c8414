import type { Client } from '@temporalio/client';
import { hasErrorCode } from '../../../core/errors.ts';
import type { Store } from '../../../stores/index.ts';
import { getLatestRun, type LatestRun } from './latest-run.ts';
import { listStreams } from './metadata.ts';
import { parseRunPins, acquirePin, getPinPrefix, type RunPin } from './pins.ts';

/** Beyond this many pins of one workflow on one stream, those in their grace period are merged into one. */
const MAX_GRACE_PINS = 20;

/**
 * Moves and releases the pins of one namespace. No workflow code runs on termination, timeout or reset, so this
 * queries the server. Any number of workers can run it concurrently.
 */
export class Reconciler {
  /** By stream and consumer, the earliest time at which the pin's run was known to have ended. */
  private endTimes = new Map<string, number>();
  private previousEndTimes = new Map<string, number>();
  private readonly store: Store;
  private readonly client: Client;
  private readonly grace: number;
  /** Called with each failure. The affected pins are retained. */
  private readonly onError: (error: unknown) => void;
  private readonly now: () => number;

  constructor(
    store: Store,
    client: Client,
    grace: number,
    onError: (error: unknown) => void,
    now: () => number = Date.now,
  ) {
    this.store = store;
    this.client = client;
    this.grace = grace;
    this.onError = onError;
    this.now = now;
  }

  async sweep(signal: AbortSignal): Promise<void> {
    [this.previousEndTimes, this.endTimes] = [this.endTimes, new Map()];
    for await (const streams of listStreams(this.store, { pinned: true })) {
      for (const { name } of streams) {
        if (signal.aborted) return;
        await this.sweepStream(name).catch(this.onError);
      }
    }
  }

  private async sweepStream(stream: string): Promise<void> {
    const prefix = await getPinPrefix(this.client);
    // The pins are read before the server is queried, so none belongs to a run newer than the response.
    const pins = parseRunPins(prefix, (await this.store.stream(stream).describe()).pins);
    for (const workflowId of new Set(pins.map((pin) => pin.workflowId))) {
      const workflowPins = pins.filter((pin) => pin.workflowId === workflowId);
      await this.reconcilePins(stream, prefix, workflowPins).catch(this.onError);
    }
  }

  private async reconcilePins(stream: string, prefix: string, pins: RunPin[]): Promise<void> {
    const { workflowId } = pins[0]!;
    const latest = await getLatestRun(this.client, workflowId);
    const now = this.now();
    const inGrace: RunPin[] = [];
    const expired: RunPin[] = [];
    pins.sort((left, right) => left.startedAt - right.startedAt);
    for (const pin of pins) {
      const key = `${stream}\0${pin.consumer}`;
      const endTime = latest ? getRunEndTime(pin, pins, latest, now) : now;
      if (endTime === undefined) continue;
      // An earlier observation applies only to a superseded run: the latest one may have been reset since.
      const isLatest = latest?.originalRunId === pin.originalRunId;
      const time = isLatest ? endTime : Math.min(endTime, this.previousEndTimes.get(key) ?? Infinity);
      this.endTimes.set(key, time);
      (time + this.grace <= now ? expired : inGrace).push(pin);
    }

    const merged = inGrace.slice(MAX_GRACE_PINS);
    const newest = merged.pop();
    if (newest && merged.length > 0) {
      await acquirePin(this.store, stream, prefix, newest, Math.min(...merged.map(({ offset }) => offset)));
    }
    if (
      latest &&
      expired.length > 0 &&
      !(latest.closedAt !== undefined && latest.closedAt + this.grace <= now)
    ) {
      await this.pinCursors(stream, prefix, workflowId, latest);
    }
    for (const { consumer } of [...expired, ...merged]) await this.store.stream(stream).unpin(consumer);
  }

  /** The successor may not have read yet, so its cursor is pinned before an older pin goes. */
  private async pinCursors(
    stream: string,
    prefix: string,
    workflowId: string,
    run: LatestRun,
  ): Promise<void> {
    for (const { after } of run.cursors.filter((cursor) => cursor.stream === stream && !cursor.done)) {
      await acquirePin(this.store, stream, prefix, { ...run, workflowId }, after + 1).catch(
        (error: unknown) => {
          if (!hasErrorCode(error, 'RANGE_UNAVAILABLE')) throw error;
        },
      );
    }
  }
}

/** Returns a time by which the pin's run had closed or had a successor, or undefined while it is running. */
function getRunEndTime(
  pin: RunPin,
  pins: readonly RunPin[],
  latest: LatestRun,
  now: number,
): number | undefined {
  if (pin.originalRunId === latest.originalRunId) return latest.closedAt;
  const laterStarts = [...pins, latest]
    .map(({ startedAt }) => startedAt)
    .filter((time) => time > pin.startedAt);
  // With none, the workflow was reset to a run before this one.
  return laterStarts.length > 0 ? Math.min(...laterStarts) : (latest.closedAt ?? now);
}
