import { TideError } from '../../core/errors.ts';
import { andThen, type MaybePromise } from '../../core/maybe-promise.ts';
import type { Context } from '../state-machine/context.ts';
import type { Transaction } from '../state-machine/transaction.ts';

/** Limits of one commit, which blocks its backend while it runs. Further writes wait for the next commit. */
const MAX_COMMIT_BYTES = 4 * 1024 * 1024;
const MAX_COMMIT_WRITES = 2000;

export type Operation<Result> = (context: Context) => Result;

interface PendingWrite {
  readonly operation: Operation<unknown>;
  readonly resolve: (result: never) => void;
  readonly reject: (error: unknown) => void;
  /** The result or error of the latest execution. */
  outcome: unknown;
}

export interface CommitTarget {
  /** Calls `execute` in a transaction and commits it. After a conflict it calls `execute` again. */
  commit(execute: Operation<void>): MaybePromise<Transaction>;
  /** The writes of a commit settle after this, while the next commit proceeds. It must not reject. */
  afterCommit(transaction: Transaction): MaybePromise<unknown>;
  onDrained(): void;
}

/** An error is reported only after the commit too, since it may depend on an earlier write of the group. */
function settleWrite({ outcome, resolve, reject }: PendingWrite): void {
  if (outcome instanceof TideError) reject(outcome);
  else resolve(outcome as never);
}

/**
 * The write queue of one stream. One commit is in flight at a time, and every write that is queued when the backend
 * opens the next transaction shares that commit.
 */
export class GroupCommit {
  /** Resolves when the queue is empty. */
  drained: Promise<void> | undefined;
  private readonly queue: PendingWrite[] = [];
  private readonly target: CommitTarget;

  constructor(target: CommitTarget) {
    this.target = target;
  }

  /** With a synchronous backend, the write is committed before this returns. */
  enqueue<Result>(operation: Operation<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      if (this.queue.push({ operation, resolve, reject, outcome: undefined }) === 1)
        this.drained = this.drain();
    });
  }

  private async drain(): Promise<void> {
    const { queue, target } = this;
    while (queue.length > 0) {
      let writeCount = queue.length;
      try {
        const committed = target.commit((context) => void (writeCount = this.executeWrites(context)));
        const transaction = committed instanceof Promise ? await committed : committed;
        const afterCommit = target.afterCommit(transaction);
        const writes = queue.splice(0, writeCount);
        void andThen(afterCommit, () => writes.forEach(settleWrite));
      } catch (error) {
        // Later writes fail too, so that none overtakes a failed one, unless one of them may free the needed space.
        const isFull = error instanceof TideError && error.code === 'STORE_FULL';
        for (const { reject } of queue.splice(0, isFull ? writeCount : Infinity)) reject(error);
      }
    }
    target.onDrained();
  }

  /** Executes the first writes of the queue, and returns their count. A `TideError` fails only its own write. */
  private executeWrites(context: Context): number {
    let writeCount = 0;
    for (const write of this.queue) {
      try {
        write.outcome = write.operation(context);
      } catch (error) {
        if (!(error instanceof TideError)) throw error;
        write.outcome = error;
      }
      if (++writeCount === MAX_COMMIT_WRITES || context.transaction.byteCount >= MAX_COMMIT_BYTES) break;
    }
    return writeCount;
  }
}
