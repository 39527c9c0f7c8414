import {
  filter,
  finalize,
  interval,
  mergeMap,
  ReplaySubject,
  share,
  takeUntil,
  tap,
  type Observable,
  type Subscription,
} from 'rxjs';
import type { Component } from '../components/define-component.ts';
import { checkArgument, checkOptions, type Validator } from '../core/options.ts';
import { PARSE_VALIDATORS } from '../engine/execute.ts';
import type { TableBackend } from '../tables/table-backend.ts';
import { ColumnCache } from './column-cache.ts';
import { FileSources } from './file-sources.ts';
import { runJob } from './job-runner.ts';
import { HEARTBEAT_MS, receiveMessages, sendMessage } from './messages.ts';
import type { Job, JobCommand, JobEvent, MainThreadMessage, Port } from './messages.ts';

/** The options of `serveEngine`. */
export interface ServeEngineOptions {
  /** The size of the LRU cache of decoded columns. 0 disables it. Default: 256 MiB. */
  readonly maxBytes?: number | undefined;
  /** Custom aggregators. */
  readonly components?: readonly Component[] | undefined;
  /** Where to listen, such as a port of a shared worker. Default: the worker's global scope. */
  readonly port?: Port | undefined;
}

const portValidator: Validator = [
  'a MessagePort, or omitted in a worker',
  (value) =>
    typeof (value as Partial<Port> | null)?.postMessage === 'function' && !('document' in (value as object)),
];

/**
 * Runs the jobs that `workerEngine` sends. This call is all that a worker's script needs.
 *
 * ```ts
 * import { serveEngine } from 'rx-tide/worker';
 * serveEngine();
 * ```
 *
 * @param options The cache size, custom aggregators and port.
 * @returns A subscription that cancels all jobs and stops serving when it is unsubscribed.
 * @throws `INVALID_OPTION` for an invalid option, or if it is called on the main thread without `port`.
 */
export function serveEngine(options: ServeEngineOptions = {}): Subscription {
  checkOptions('serveEngine', options, {
    maxBytes: ['a non-negative integer', (value) => Number.isSafeInteger(value) && (value as number) >= 0],
    components: PARSE_VALIDATORS.components,
    port: portValidator,
  });
  const { maxBytes = 256 * 2 ** 20, components, port = globalThis as Port } = options;
  checkArgument('serveEngine', 'port', port, portValidator);
  const files = new FileSources(new ColumnCache(maxBytes));
  const tables = new Map<number, TableBackend>();
  const sendHeartbeat = (): void => sendMessage(port, { type: 'heartbeat' });
  const heartbeats = interval(HEARTBEAT_MS).pipe(tap(sendHeartbeat), share());
  const messages = receiveMessages<MainThreadMessage>(port).pipe(share());

  function serveJob(id: number, job: Job): Observable<void> {
    const ended = new ReplaySubject<void>(1);
    const commands = messages.pipe(
      filter((message): message is JobCommand & { id: number } => 'id' in message && message.id === id),
      takeUntil(ended),
    );
    const sendEvent = (event: JobEvent): void => sendMessage(port, { ...event, id });
    heartbeats.pipe(takeUntil(ended)).subscribe();
    return runJob(job, { id, tables, files, components, commands, sendEvent }).pipe(
      takeUntil(commands.pipe(filter(({ type }) => type === 'cancel'))),
      finalize(() => ended.next()),
    );
  }

  const subscription = messages
    .pipe(
      tap((message) => {
        if (message.type === 'hello') sendHeartbeat();
        else if (message.type === 'release') files.release(message.fileId);
      }),
      filter((message) => message.type === 'run'),
      mergeMap(({ id, job }) => serveJob(id, job)),
    )
    .subscribe();
  // The main thread's `hello` is lost if this script awaited anything first.
  sendHeartbeat();
  return subscription;
}
