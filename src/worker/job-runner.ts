import { catchError, defer, endWith, filter, map, mergeMap, Observable, of, take } from 'rxjs';
import { Backpressure } from '../core/backpressure.ts';
import type { Cache } from '../core/cache.ts';
import { openRemoteStream } from '../http/client/remote-client.ts';
import { compose, composePatches } from '../requests/compose.ts';
import { facet } from '../requests/facet.ts';
import { inferColumns } from '../requests/infer-columns.ts';
import { processPatches } from '../requests/process.ts';
import type { FileSources } from './file-sources.ts';
import { CACHE_OPTIONS, deserializeError, serializeError } from './messages.ts';
import type { CacheOption, HostCall, Job, JobCommand, JobEvent, ScanJob } from './messages.ts';
import { splitPatch } from './split-patch.ts';
import { runTableJob, type TableJobContext } from './table-jobs.ts';

/** The scan pauses while this many patches are unacknowledged. */
const MAX_PENDING_PATCHES = 8;

export interface JobContext extends Pick<TableJobContext, 'id' | 'tables' | 'components'> {
  readonly files: FileSources;
  /** Completes when the job ends. */
  readonly commands: Observable<JobCommand>;
  readonly sendEvent: (event: JobEvent) => void;
}

function createHostCaller({ commands, sendEvent }: JobContext): <T>(call: HostCall) => Promise<T> {
  const responses = commands.pipe(filter((command) => command.type === 'hostResponse'));
  let lastCallId = 0;
  return <T>(call: HostCall) =>
    new Promise<T>((resolve, reject) => {
      const callId = ++lastCallId;
      responses
        .pipe(
          filter((response) => response.callId === callId),
          take(1),
        )
        .subscribe(({ value, error }) => (error ? reject(deserializeError(error)) : resolve(value as T)));
      sendEvent({ type: 'hostRequest', callId, call });
    });
}

/** Requests one message at a time from the main thread, which coalesces the values that arrive meanwhile. */
function receiveInputs({ commands, sendEvent }: JobContext): Observable<unknown> {
  return new Observable((subscriber) => {
    sendEvent({ type: 'inputRequest' });
    return commands.subscribe((command) => {
      if (command.type === 'input') {
        subscriber.next(command.value);
        sendEvent({ type: 'inputRequest' });
      } else if (command.type === 'inputEnd') {
        if (command.error) subscriber.error(deserializeError(command.error));
        else subscriber.complete();
      }
    });
  });
}

function runOperation(job: Job, context: JobContext): Observable<JobEvent> {
  const callHost = createHostCaller(context);
  const input = 'input' in job ? job.input : undefined;
  const source: Observable<unknown> | undefined =
    input &&
    ('address' in input
      ? openRemoteStream(input.address, () => callHost({ target: 'headers' })).values(input.read)
      : context.files.open(input));
  return 'request' in job
    ? runScan(job, source!, context, callHost)
    : runTableJob(job, { ...context, source, inputs: receiveInputs(context) });
}

function runScan(
  { operation, ...job }: ScanJob,
  source: Observable<unknown>,
  context: JobContext,
  callHost: <T>(call: HostCall) => Promise<T>,
): Observable<JobEvent> {
  const createCacheProxy = (target: CacheOption): Cache => ({
    get: (...args) => callHost({ target, method: 'get', args }),
    set: (...args) => callHost({ target, method: 'set', args }),
    delete: (...args) => callHost({ target, method: 'delete', args }),
  });
  // The engine validates the request.
  const request = job.request as never;
  const options: Record<string, unknown> = { ...job.options, components: context.components };
  for (const name of CACHE_OPTIONS) if (options[name]) options[name] = createCacheProxy(name);

  const toResultEvents = map((result: unknown): JobEvent => ({ type: 'result', result }));
  if (operation === 'compose') return compose(source, request, options).pipe(toResultEvents);
  if (operation === 'facet') return facet(source, request, options).pipe(toResultEvents);
  if (operation === 'inferColumns') return inferColumns(source).pipe(toResultEvents);
  const backpressure = new Backpressure(MAX_PENDING_PATCHES);
  context.commands.subscribe(({ type }) => type === 'ack' && backpressure.addBacklog(-1));
  const createPatches = operation === 'composeStream' ? composePatches : processPatches;
  return defer(() => createPatches(source, request, options, backpressure.paused)).pipe(
    mergeMap((patch) => {
      backpressure.addBacklog(1);
      return splitPatch(patch);
    }),
  );
}

/** Runs `job` in the worker, and sends its events. The last is `complete` or `error`. */
export function runJob(job: Job, context: JobContext): Observable<void> {
  return defer(() => runOperation(job, context)).pipe(
    endWith({ type: 'complete' } as const),
    // Before `catchError`, so that a result that cannot be cloned fails its job.
    map(context.sendEvent),
    catchError((error: unknown) => of(context.sendEvent({ type: 'error', error: serializeError(error) }))),
  );
}
