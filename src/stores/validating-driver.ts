import { defer, noop, type Observable } from 'rxjs';
import type { PauseSignal } from '../core/backpressure.ts';
import { getErrorMessage, TideError } from '../core/errors.ts';
import { checkCommand, checkList, checkRange, MAX_REASON_LENGTH } from './checks.ts';
import type { Command, Driver, Range, Results, ReadResponse } from './driver.ts';
import { interceptAppend, interceptCall, interceptRead } from './interceptors.ts';
import { checkSizes, resolveLimits } from './limits.ts';
import { checkName, getInnerNamespace } from './names.ts';
import { PendingWrites } from './pending-writes.ts';
import type { ListOptions, StoreLimits, StoreOptions, StreamList } from './types.ts';
import type { WriteFailure } from './write-buffer.ts';

/** The assumed size of what a codec adds to a body, such as a nonce, a tag and a key id. */
const CODEC_OVERHEAD_BYTES = 256;

/** Decorates every driver: it validates names, fields and sizes before any I/O, and runs the interceptors. */
export class ValidatingDriver implements Driver {
  readonly inner: Driver;
  readonly options: StoreOptions;
  /** The namespace path, with a slash between nested namespaces. */
  readonly path: string;
  /** Undefined if the limits are a function, which is called at each use. */
  private readonly fixedLimits: StoreLimits | undefined;
  /** Shared by all namespaces. */
  private readonly pendingWrites: PendingWrites;

  constructor(inner: Driver, options: StoreOptions, path: string, pendingWrites = new PendingWrites()) {
    this.inner = inner;
    this.options = options;
    this.path = path;
    this.pendingWrites = pendingWrites;
    const limits = resolveLimits(options, path);
    this.fixedLimits = typeof options.limits === 'function' ? undefined : limits;
  }

  get limits(): StoreLimits {
    return this.fixedLimits ?? resolveLimits(this.options, this.path);
  }

  /** Returns the size limit for a buffered batch. With a codec it leaves capacity for the growth of each body. */
  getMaxBatchBytes(bodyCount: number): number {
    const { maxBatchBytes } = this.limits;
    return this.options.codec ? maxBatchBytes / 2 - bodyCount * CODEC_OVERHEAD_BYTES : maxBatchBytes;
  }

  run<C extends Command>(name: string, command: C): Promise<Results[C['type']]> {
    try {
      checkName(name);
      checkCommand(command);
    } catch (error) {
      return Promise.reject(error);
    }
    return this.runWellFormed(name, command);
  }

  /** Like `run`, for a caller that has already validated `name` and the fields of `command`. */
  runWellFormed<C extends Command>(name: string, command: C): Promise<Results[C['type']]> {
    const { interceptors } = this.options;
    if (!interceptors) return this.sendCommand(name, command);
    const isClose = command.type === 'append' && command.close && command.bodies.length === 0;
    const target = {
      namespace: this.path,
      stream: name,
      operation: isClose ? 'close' : command.type,
    } as const;
    return interceptCall(interceptors, target, () => this.sendCommand(name, command));
  }

  read(name: string, range: Range, paused?: PauseSignal): Observable<ReadResponse> {
    const responses = defer(() => {
      checkName(name);
      checkRange(range);
      return this.inner.read(name, range, paused);
    });
    const { interceptors } = this.options;
    return interceptors ? interceptRead(interceptors, this.path, name, responses) : responses;
  }

  async list(options: ListOptions): Promise<StreamList> {
    checkList(options);
    const target = { namespace: this.path, stream: undefined, operation: 'list' } as const;
    return interceptCall(this.options.interceptors ?? [], target, () => this.inner.list(options));
  }

  namespace(name: string): ValidatingDriver {
    const path = getInnerNamespace(this.path, name);
    return new ValidatingDriver(this.inner.namespace(name), this.options, path, this.pendingWrites);
  }

  withTransaction(transaction: object): ValidatingDriver {
    const inner = this.inner.withTransaction?.(transaction);
    if (inner) return new ValidatingDriver(inner, this.options, this.path, this.pendingWrites);
    const message = 'append: this store does not support the transaction option. The PostgreSQL store does.';
    throw new TideError('INVALID_OPTION', message, { option: 'transaction' });
  }

  /** Makes a close of the stream or the store wait for `write`, which may not have been sent yet. */
  trackWrite(name: string, write: Promise<unknown>): void {
    this.pendingWrites.add(this.getStreamKey(name), write);
  }

  /** Makes a close of the stream report that an appender has dropped records. */
  trackFailure(name: string, failure: WriteFailure): void {
    this.pendingWrites.addFailure(this.getStreamKey(name), failure);
  }

  /** Closes a stream, with `reason` as its error. After an appender's failure, that is the default reason. */
  closeStream(name: string, reason?: string): Promise<void> {
    const key = this.getStreamKey(name);
    const { failures } = this.pendingWrites;
    return this.pendingWrites.runAfter(async () => {
      const failure = failures.get(key);
      const error = reason ?? (failure && `An appender failed: ${getErrorMessage(failure.error)}`);
      const command = { type: 'append', bodies: [], close: true } as const;
      const closed = this.run(
        name,
        error === undefined ? command : { ...command, error: error.slice(0, MAX_REASON_LENGTH) },
      );
      const cleared = closed.then(() => void failures.delete(key));
      if (!failure || reason !== undefined) return cleared;
      await cleared.catch(noop);
      failure.isReported = true;
      throw failure.error;
    }, key);
  }

  /** Rejects, after closing the store, if an appender has failed and no call has reported that. */
  close(): Promise<void> {
    return this.pendingWrites.runAfter(async () => {
      await this.inner.close();
      const failure = [...this.pendingWrites.failures.values()].find(({ isReported }) => !isReported);
      this.pendingWrites.failures.clear();
      if (failure) throw failure.error;
    });
  }

  private getStreamKey(name: string): string {
    return `${this.path}\0${name}`;
  }

  private sendCommand<C extends Command>(name: string, command: C): Promise<Results[C['type']]> {
    try {
      const hasBodies = 'bodies' in command && !!command.bodies?.length;
      if (hasBodies) checkSizes(name, command.bodies!, this.limits);
      if (this.options.interceptors) interceptAppend(this.options.interceptors, this.path, name, command);
      const result = this.inner.run(name, command);
      const { failures } = this.pendingWrites;
      const failure = failures.size > 0 ? failures.get(this.getStreamKey(name)) : undefined;
      // A caller that has seen the failure and then writes again has recovered from it.
      if (failure && (command.type === 'delete' || (hasBodies && failure.isReported)))
        result.then(() => failures.delete(this.getStreamKey(name)), noop);
      return result;
    } catch (error) {
      return Promise.reject(error);
    }
  }
}
