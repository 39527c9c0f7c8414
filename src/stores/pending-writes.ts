import type { TideError } from '../core/errors.ts';
import type { WriteFailure } from './write-buffer.ts';

/** The writes that a store's appenders and producers have not completed: pending ones, and failed ones. */
export class PendingWrites {
  /** The failure of an appender, by the key of its stream, until that stream is closed, deleted or recovered. */
  readonly failures = new Map<string, WriteFailure>();
  /** Maps a promise that resolves when a write settles to the key of its stream. */
  private readonly streamKeys = new Map<Promise<void>, string>();

  add(streamKey: string, write: Promise<unknown>): void {
    const remove = (): void => void this.streamKeys.delete(settled);
    const settled = write.then(remove, remove);
    this.streamKeys.set(settled, streamKey);
  }

  addFailure(streamKey: string, failure: WriteFailure): void {
    // The records of a fenced attempt, or of a stream that is already closed, are not missing.
    const { code } = failure.error as TideError;
    if (code !== 'PRODUCER_FENCED' && code !== 'STREAM_CLOSED') this.failures.set(streamKey, failure);
  }

  /** Runs `task` after the pending writes of one stream, or of all. It runs synchronously if there are none. */
  runAfter<Result>(task: () => Promise<Result>, streamKey?: string): Promise<Result> {
    const pending = [...this.streamKeys].filter(([, key]) => streamKey === undefined || key === streamKey);
    return pending.length === 0 ? task() : Promise.all(pending.map(([settled]) => settled)).then(task);
  }
}
