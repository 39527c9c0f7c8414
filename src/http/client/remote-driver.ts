import { firstValueFrom, ReplaySubject, takeUntil, type Observable } from 'rxjs';
import type { PauseSignal } from '../../core/backpressure.ts';
import { TideError } from '../../core/errors.ts';
import type { Command, Driver, Range, Results, ReadResponse } from '../../stores/driver.ts';
import { getInnerNamespace } from '../../stores/names.ts';
import type { ListOptions, StreamList } from '../../stores/types.ts';
import { CommandQueue } from './command-queue.ts';
import { ConnectionMonitor } from './connection-state.ts';
import { readRemoteStream } from './read.ts';
import { fetchText, type Endpoint } from './request.ts';

/** The state that all namespaces of one store share. */
export class Session {
  readonly monitor = new ConnectionMonitor();
  readonly queues = new Map<string, CommandQueue>();
  /** Fails with `closedError` when the store is closed. */
  readonly closing = new ReplaySubject<never>();
  closedError: TideError | undefined;
}

/** Runs commands and reads on a server. */
export class RemoteDriver implements Driver {
  readonly endpoint: Endpoint;
  readonly path: string;
  readonly session: Session;

  constructor(endpoint: Endpoint, path: string, session: Session) {
    this.endpoint = endpoint;
    this.path = path;
    this.session = session;
  }

  run<C extends Command>(stream: string, command: C): Promise<Results[C['type']]> {
    const { endpoint, path: namespace } = this;
    const { queues, closedError } = this.session;
    if (closedError) return Promise.reject(closedError);
    const key = `${endpoint.hopCount}\0${namespace}\0${stream}`;
    const queue = queues.getOrInsertComputed(
      key,
      () => new CommandQueue(endpoint, { namespace, stream }, () => queues.delete(key)),
    );
    return queue.enqueue(command) as Promise<Results[C['type']]>;
  }

  read(stream: string, range: Range, paused?: PauseSignal): Observable<ReadResponse> {
    const { endpoint, path: namespace, session } = this;
    return session.monitor
      .trackRead((setState) => readRemoteStream(endpoint, { namespace, stream }, range, setState, paused))
      .pipe(takeUntil(session.closing));
  }

  async list({ prefix, after, limit, pinned }: ListOptions): Promise<StreamList> {
    const query = { namespace: this.path, prefix, after, limit, pinned: pinned ? 'true' : undefined };
    const response = fetchText(this.endpoint, { route: 'list', query });
    return JSON.parse(await firstValueFrom(response.pipe(takeUntil(this.session.closing)))) as StreamList;
  }

  namespace(name: string): RemoteDriver {
    return new RemoteDriver(this.endpoint, getInnerNamespace(this.path, name), this.session);
  }

  /** Returns a driver for forwarding a request that has passed through `hopCount` servers, including this one. */
  withHopCount(hopCount: number): RemoteDriver {
    return new RemoteDriver({ ...this.endpoint, hopCount }, this.path, this.session);
  }

  async close(): Promise<void> {
    const { session } = this;
    session.closedError ??= new TideError('STORE_CLOSED', 'The store is closed. Open a new one.');
    session.closing.error(session.closedError);
    session.monitor.state.complete();
    await Promise.all([...session.queues.values()].map(({ drained }) => drained));
  }
}
