import {
  BehaviorSubject,
  filter,
  finalize,
  first,
  fromEvent,
  ignoreElements,
  interval,
  map,
  merge,
  share,
  startWith,
  Subject,
  switchMap,
  tap,
  type Observable,
} from 'rxjs';
import { TideError } from '../core/errors.ts';
import { HEARTBEAT_MS, receiveMessages, sendMessage } from './messages.ts';
import type { Job, JobEvent, MainThreadMessage, Port, WorkerMessage } from './messages.ts';

/** Shared by all connections, since two of them may use one worker. */
let lastId = 0;
export const createId = (): number => ++lastId;

const fileIds = /* @__PURE__ */ new WeakMap<Blob, string>();

function describeErrorEvent({ message }: Partial<ErrorEvent>): string {
  return message
    ? `crashed: ${message.replace(/\.$/, '')}`
    : 'did not load. Check its URL, its type and the content security policy';
}

function throwWorkerError(reason: string): never {
  throw new TideError('WORKER_FAILED', `The worker ${reason}.`);
}

/** The main thread's connection to a worker. It routes events to their jobs, and fails all jobs if the worker dies. */
export class WorkerConnection {
  private readonly port: Port;
  private readonly messages = new Subject<WorkerMessage>();
  /** Undefined while the worker starts, and `{ reason }` if it failed to start. */
  private readonly startup = new BehaviorSubject<'ready' | { reason: string } | undefined>(undefined);
  private readonly failures: Observable<never>;
  private readonly sentFiles = new WeakSet<Blob>();
  private readonly collectedFiles = new FinalizationRegistry<string>((fileId) =>
    this.send({ type: 'release', fileId }),
  );

  constructor(port: Port, timeout: number) {
    const { messages, startup } = this;
    const crashes = fromEvent(port, 'error').pipe(map(describeErrorEvent));
    // A terminated worker raises no event. Counting ticks keeps a system suspend from looking like a timeout.
    const timeouts = messages.pipe(
      startWith(undefined),
      switchMap(() => interval(HEARTBEAT_MS).pipe(first((tick) => (tick + 1) * HEARTBEAT_MS > timeout))),
      map(() => (startup.value ? 'It may have been terminated' : 'Its script must call serveEngine()')),
      map((cause) => `has not responded for ${timeout} ms. ${cause}`),
    );
    const invalidMessages = fromEvent(port, 'messageerror').pipe(
      map(() => 'sent a message that could not be deserialized'),
    );
    this.port = port;
    this.failures = merge(crashes, timeouts, invalidMessages).pipe(map(throwWorkerError), share());
    crashes.subscribe((reason) => startup.value !== 'ready' && startup.next({ reason }));
    messages.pipe(first(({ type }) => type === 'heartbeat')).subscribe(() => startup.next('ready'));
    receiveMessages<WorkerMessage>(port).subscribe(messages);
    this.send({ type: 'hello' });
  }

  send(message: MainThreadMessage): void {
    sendMessage(this.port, message);
  }

  /** Returns the id under which the worker caches the columns of `blob` until it is garbage collected here. */
  getFileId(blob: Blob): string {
    if (!fileIds.has(blob)) fileIds.set(blob, String(createId()));
    const fileId = fileIds.get(blob)!;
    if (!this.sentFiles.has(blob)) this.collectedFiles.register(blob, fileId);
    this.sentFiles.add(blob);
    return fileId;
  }

  /** Sends `job` once the worker is ready, and emits its events. Unsubscribing cancels it. */
  runJob(id: number, job: Job): Observable<JobEvent> {
    const events = this.messages.pipe(
      filter((message): message is JobEvent & { id: number } => 'id' in message && message.id === id),
    );
    const start = this.startup.pipe(
      first(Boolean),
      tap((state) =>
        state === 'ready' ? this.send({ type: 'run', id, job }) : throwWorkerError(state.reason),
      ),
      ignoreElements(),
    );
    return merge(events, this.failures, start).pipe(finalize(() => this.send({ type: 'cancel', id })));
  }
}
