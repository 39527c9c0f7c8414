import { noop, ReplaySubject } from 'rxjs';
import { Backpressure } from '../core/backpressure.ts';
import type { MaybePromise } from '../core/maybe-promise.ts';
import { getByteLength } from './batch.ts';

/** At this backlog, a call that appends to the buffer pauses its read. */
const HIGH_WATER_MARK_BYTES = 1024 * 1024;

type WriteBatch = (bodies: readonly string[]) => MaybePromise<unknown>;

export interface WriteFailure {
  readonly error: unknown;
  /** A call has thrown it to the application. */
  isReported: boolean;
}

/** Buffers bodies and writes them in order, one batch at a time. After a failed write it writes nothing more. */
export class WriteBuffer {
  /** The size of the bodies that are not yet stored. */
  byteCount = 0;
  failure: WriteFailure | undefined;
  /** Emits the error of the first failed write. */
  readonly errors = new ReplaySubject<unknown>(1);
  readonly backpressure = new Backpressure(HIGH_WATER_MARK_BYTES);
  /** The last batch, until its write starts. */
  private openBatch: { readonly bodies: string[]; byteCount: number } | undefined;
  private lastWrite: Promise<void> = Promise.resolve();
  private readonly writeBatch: WriteBatch;
  private readonly getMaxBatchBytes: (bodyCount: number) => number;
  private readonly onBatch: ((written: Promise<void>) => void) | undefined;

  /** @param onBatch Called for each new batch, with the promise of its write. */
  constructor(
    writeBatch: WriteBatch,
    getMaxBatchBytes: (bodyCount: number) => number,
    onBatch?: (written: Promise<void>) => void,
  ) {
    this.writeBatch = writeBatch;
    this.getMaxBatchBytes = getMaxBatchBytes;
    this.onBatch = onBatch;
  }

  add(body: string): void {
    const byteCount = getByteLength(body);
    const { openBatch } = this;
    if (!openBatch || openBatch.byteCount + byteCount > this.getMaxBatchBytes(openBatch.bodies.length + 1))
      this.startBatch();
    this.openBatch!.bodies.push(body);
    this.openBatch!.byteCount += byteCount;
    this.backpressure.setBacklog((this.byteCount += byteCount));
  }

  /** Resolves once the bodies added so far are stored. Rejects if any write has failed. */
  flush(): Promise<void> {
    return this.lastWrite.catch(() => this.throwIfFailed());
  }

  throwIfFailed(): void {
    if (!this.failure) return;
    this.failure.isReported = true;
    throw this.failure.error;
  }

  private startBatch(): void {
    const batch = (this.openBatch = { bodies: [], byteCount: 0 });
    // A rejection propagates down the chain, so no later batch is written.
    this.lastWrite = this.lastWrite.then(async () => {
      if (this.openBatch === batch) this.openBatch = undefined;
      try {
        await this.writeBatch(batch.bodies);
      } catch (error) {
        this.failure = { error, isReported: false };
        this.errors.next(error);
        throw error;
      }
      this.backpressure.setBacklog((this.byteCount -= batch.byteCount));
    });
    this.lastWrite.catch(noop);
    this.onBatch?.(this.lastWrite);
  }
}
