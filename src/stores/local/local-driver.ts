import { defer, noop, type Observable, type SchedulerLike } from 'rxjs';
import type { PauseSignal } from '../../core/backpressure.ts';
import { TideError } from '../../core/errors.ts';
import { andThen, type MaybePromise } from '../../core/maybe-promise.ts';
import { isTransientError } from '../../core/retry.ts';
import type { Command, CreateCommand, Driver, Range, ReadResponse, Results } from '../driver.ts';
import { resolveLimits } from '../limits.ts';
import { createId, getInnerNamespace } from '../names.ts';
import type { Context } from '../state-machine/context.ts';
import { executeCommand } from '../state-machine/index.ts';
import { createStream } from '../state-machine/lifecycle.ts';
import { getForkConsumer, pinForFork, unpinStream } from '../state-machine/pins.ts';
import { getPrefetchRange, readRange } from '../state-machine/read.ts';
import { getDueTime, summarizeStream, type StreamState } from '../state-machine/state.ts';
import { applyExpiry, refreshTtl, shouldRefreshTtl } from '../state-machine/time.ts';
import type { Transaction } from '../state-machine/transaction.ts';
import type { ListOptions, StoreLimits, StoreOptions, StreamList, StreamSummary } from '../types.ts';
import type { StoreBackend } from './backend.ts';
import { GroupCommit, type Operation } from './group-commit.ts';
import { getKeyPrefix, parseKey } from './keys.ts';
import { LiveReads, type FetchResponse } from './live-reads.ts';
import { StoreClock } from './store-clock.ts';
import { TransactionRunner } from './transaction-runner.ts';

/** Minimum interval between sweeps for expired data. Writes trigger them, so a read never deletes anything. */
const SWEEP_INTERVAL_MS = 60_000;
const SWEEP_PAGE_SIZE = 500;

function createStoreClosedError(): TideError {
  return new TideError('STORE_CLOSED', 'The store is closed. Open a new store to continue.');
}

/** Resolves after the pending I/O callbacks, so that the writes they make share a commit. */
function waitForPendingWrites(): Promise<void> {
  return new Promise((resolve) => (globalThis.setImmediate ?? queueMicrotask)(resolve));
}

/** The store's own access to the backend, or that of one external transaction. */
interface Session {
  readonly runner: TransactionRunner;
  /** The write queue of each key that has pending writes. */
  readonly groupCommits: Map<string, GroupCommit>;
}

/** State that all namespaces of one store share. */
interface SharedState {
  readonly backend: StoreBackend;
  readonly options: StoreOptions;
  readonly clock: StoreClock;
  readonly liveReads: LiveReads;
  readonly session: Session;
  readonly externalSessions: WeakMap<object, Session>;
  nextSweepTime: number;
  closed?: Promise<void>;
}

/** Runs the state machine on a backend, for one namespace. */
class LocalDriver implements Driver {
  private readonly keyPrefix: string;
  private readonly shared: SharedState;
  private readonly path: string;
  private readonly session: Session;

  constructor(shared: SharedState, path: string, session = shared.session) {
    this.shared = shared;
    this.path = path;
    this.session = session;
    this.keyPrefix = getKeyPrefix(path);
  }

  run<C extends Command>(name: string, command: C): Promise<Results[C['type']]> {
    const { shared } = this;
    if (shared.closed) return Promise.reject(createStoreClosedError());
    if (command.type === 'create' && command.fork) return this.createFork(name, command) as Promise<never>;
    const operation: Operation<Results[C['type']]> = (context) => executeCommand(context, command);
    if (command.type === 'describe') return this.query(name, operation);
    const result = this.write(name, operation);
    const now = shared.clock.scheduler.now();
    if (now >= shared.nextSweepTime) {
      shared.nextSweepTime = now + SWEEP_INTERVAL_MS;
      // The write synchronizes the clock first. Whatever a failed sweep leaves is still due at the next one.
      result
        .then(noop, noop)
        .then(() => this.sweep())
        .catch(noop);
    }
    return result;
  }

  read(name: string, range: Range, paused?: PauseSignal): Observable<ReadResponse> {
    return defer(() => {
      this.assertOpen();
      const fetchResponse: FetchResponse = (nextRange, isFirst, isActive) =>
        this.readResponse(name, nextRange, isFirst, isActive, false);
      return this.shared.liveReads.follow(this.keyPrefix + name, range, fetchResponse, paused);
    });
  }

  async list({ prefix = '', after = '', limit = 100, pinned }: ListOptions): Promise<StreamList> {
    this.assertOpen();
    const { backend, clock } = this.shared;
    const entries = await backend.list(this.keyPrefix + prefix, this.keyPrefix + after, limit + 1);
    const names = entries.slice(0, limit).map(([key]) => parseKey(key).name);
    const streams: StreamSummary[] = [];
    for (const [index, name] of names.entries()) {
      let state: StreamState | undefined = entries[index]![1];
      if (getDueTime(state) <= (clock.isSynchronized ? clock.now() : Number.MAX_VALUE)) {
        state = await this.query(name, ({ transaction }) => transaction.state);
      }
      if (state && !state.retired && (!pinned || state.pins)) streams.push(summarizeStream(name, state));
    }
    return entries.length > limit ? { streams, next: names.at(-1)! } : { streams };
  }

  namespace(name: string): Driver {
    return new LocalDriver(this.shared, getInnerNamespace(this.path, name));
  }

  withTransaction(transaction: object): Driver | undefined {
    const { backend, clock, externalSessions } = this.shared;
    const storage = backend.withTransaction?.(transaction);
    if (!storage) return undefined;
    // No snapshot is cached, since the transaction may roll back.
    const session = externalSessions.getOrInsertComputed(transaction, () => ({
      runner: new TransactionRunner(storage, clock, { cachesSnapshots: false }),
      groupCommits: new Map(),
    }));
    return new LocalDriver(this.shared, this.path, session);
  }

  close(): Promise<void> {
    const { shared } = this;
    shared.closed ??= this.drainWrites().then(() => shared.backend.close());
    shared.liveReads.failAll(createStoreClosedError());
    return shared.closed;
  }

  private assertOpen(): void {
    if (this.shared.closed) throw createStoreClosedError();
  }

  private async drainWrites(): Promise<void> {
    // The iterator also visits the queues that are added meanwhile.
    for (const { drained } of this.shared.session.groupCommits.values()) await drained;
  }

  private getLimits(): StoreLimits {
    return resolveLimits(this.shared.options, this.path);
  }

  private createContext(name: string, transaction: Transaction, limits = this.getLimits()): Context {
    return { transaction, name, now: this.shared.clock.now(), limits, createId };
  }

  /** Commits `operation`, together with the deletion of whatever has expired in the stream. */
  private write<Result>(name: string, operation: Operation<Result>): Promise<Result> {
    return this.getGroupCommit(name).enqueue((context) => {
      applyExpiry(context);
      const result = operation(context);
      applyExpiry(context);
      return result;
    });
  }

  private getGroupCommit(name: string): GroupCommit {
    const key = this.keyPrefix + name;
    const { runner, groupCommits } = this.session;
    return groupCommits.getOrInsertComputed(
      key,
      () =>
        new GroupCommit({
          commit: (execute) =>
            andThen(this.shared.backend.synchronous ? undefined : waitForPendingWrites(), () =>
              runner.write(key, (transaction) => execute(this.createContext(name, transaction))),
            ),
          afterCommit: ({ deletedStates }) => {
            const unpins = deletedStates.flatMap(({ id, parent }) =>
              parent ? this.unpinParent(parent.name, id) : [],
            );
            // The delete is committed, so it succeeds even if its parent stays pinned.
            return unpins.length > 0 ? Promise.allSettled(unpins) : undefined;
          },
          onDrained: () => groupCommits.delete(key),
        }),
    );
  }

  private unpinParent(parentName: string, forkId: string): Promise<unknown> {
    return this.write(parentName, (context) => unpinStream(context, { consumer: getForkConsumer(forkId) }));
  }

  /** Runs a read-only operation. What has expired is hidden from it, but not deleted. */
  private async query<Result>(name: string, operation: Operation<Result>): Promise<Result> {
    return this.session.runner.read(this.keyPrefix + name, (transaction) => {
      const context = this.createContext(name, transaction);
      applyExpiry(context);
      return operation(context);
    });
  }

  private readResponse(
    name: string,
    range: Range,
    isFirst: boolean,
    isActive: () => boolean,
    isForFork: boolean,
  ): MaybePromise<ReadResponse> {
    this.assertOpen();
    const limits = this.getLimits();
    let refreshesTtl = false;
    const result = this.session.runner.read(
      this.keyPrefix + name,
      (transaction) => {
        const context = this.createContext(name, transaction, limits);
        applyExpiry(context);
        refreshesTtl = isFirst && shouldRefreshTtl(context);
        return readRange(context, range, isForFork);
      },
      getPrefetchRange(range, limits),
      isActive,
    );
    return andThen(result, ({ response, inherited }) => {
      // The read does not wait for this write, and succeeds even if the store is full.
      if (refreshesTtl && !this.shared.closed) this.getGroupCommit(name).enqueue(refreshTtl).catch(noop);
      if (!inherited) return response;
      const { parent, end, isFinal } = inherited;
      const parentResponse = this.readResponse(parent.name, inherited.range, false, isActive, true);
      return andThen(parentResponse, ({ batches, lastOffset }) => {
        const behind = lastOffset + 1 < end;
        return { ...response, batches, lastOffset, behind, done: isFinal && !behind };
      });
    });
  }

  /** The parent is pinned first, so a crash between the two commits can leak a pin but cannot break the fork. */
  private async createFork(name: string, command: CreateCommand): Promise<Results['create']> {
    const id = createId();
    const { name: parentName, offset } = command.fork!;
    const parentState = await this.write(parentName, (context) => pinForFork(context, id, offset));
    this.assertOpen();
    const result = this.write(name, (context) =>
      createStream({ ...context, createId: () => id }, command, parentState),
    );
    const isPinUnused = await result.then(
      ({ created }) => !created,
      (error: unknown) => !isTransientError(error),
    );
    if (isPinUnused && !this.shared.closed) await this.unpinParent(parentName, id);
    return result;
  }

  private async sweep(): Promise<void> {
    this.assertOpen();
    const { backend, clock } = this.shared;
    const keys = clock.isSynchronized ? await backend.listDue(clock.now(), SWEEP_PAGE_SIZE) : [];
    this.assertOpen();
    await Promise.all(
      keys.map(parseKey).map(({ path, name }) => new LocalDriver(this.shared, path).write(name, noop)),
    );
    if (keys.length === SWEEP_PAGE_SIZE) await this.sweep();
  }
}

export function createLocalDriver(
  backend: StoreBackend,
  options: StoreOptions,
  scheduler?: SchedulerLike,
): Driver {
  const clock = new StoreClock(scheduler);
  const runner = new TransactionRunner(backend, clock, { cachesSnapshots: true });
  const shared: SharedState = {
    backend,
    options,
    clock,
    liveReads: new LiveReads(backend, clock),
    session: { runner, groupCommits: new Map() },
    externalSessions: new WeakMap(),
    nextSweepTime: 0,
  };
  return new LocalDriver(shared, '');
}
