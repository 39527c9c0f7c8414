import { concatMap, defer, Observable, of, type Subscriber } from 'rxjs';
import type { PauseSignal } from '../core/backpressure.ts';
import type { Cache } from '../core/cache.ts';
import { checkJson } from '../core/canonical.ts';
import { deriveResults } from '../core/source.ts';
import { forwardErrors, subscribeWithin } from '../core/subscribe.ts';
import type { ResultDelta } from '../plan/result-types.ts';
import { copyValue } from '../tables/copy-row.ts';
import {
  classifyInput,
  type FileOptions,
  type SerializedInput,
  type WorkerInput,
  type WorkerReadOptions,
} from './inputs.ts';
import { CACHE_OPTIONS, deserializeError, serializeError } from './messages.ts';
import type { HostCall, Job, JobCommand, JobEvent, ScanJob } from './messages.ts';
import { createId, type WorkerConnection } from './worker-connection.ts';

interface JobOptions {
  readonly read?: WorkerReadOptions | undefined;
  readonly cache?: Cache | undefined;
  readonly checkpoint?: Cache | undefined;
}

/** Values for a running job. They wait in a queue until the job is ready for its next message. */
export interface InputChannel {
  readonly values: Observable<unknown>;
  /** Removes at least one value from `queue`, and returns the message for what it removed. */
  takeMessage(queue: unknown[]): unknown;
}

/** What the main thread provides to a job. */
export interface JobHost {
  readonly handleHostCall?: (call: HostCall) => Promise<unknown>;
  readonly input?: InputChannel;
  readonly paused?: PauseSignal | undefined;
}

/** Validates `value`, and returns a cloneable copy. A proxy, such as a framework's reactive state, cannot be cloned. */
export function toPlainJson(value: unknown, name: string): unknown {
  checkJson(value, name, { dates: true });
  return value && JSON.parse(JSON.stringify(value));
}

/** Subscribes to `channel`, and returns the function that lets it send one more message. */
function connectInput(
  channel: InputChannel,
  subscriber: Subscriber<never>,
  send: (command: JobCommand) => void,
): () => void {
  const queue: unknown[] = [];
  let canSend = false;
  let lastCommand: JobCommand | undefined;
  function sendNext(): void {
    if (!canSend || (queue.length === 0 && !lastCommand)) return;
    canSend = false;
    forwardErrors(subscriber, () =>
      send(queue.length > 0 ? { type: 'input', value: channel.takeMessage(queue) } : lastCommand!),
    );
  }
  subscribeWithin(subscriber, channel.values, {
    next: (value) => queue.push(value) && sendNext(),
    error(error: unknown) {
      lastCommand = { type: 'inputEnd', error: serializeError(error) };
      sendNext();
    },
    complete() {
      lastCommand = { type: 'inputEnd' };
      sendNext();
    },
  });
  return () => {
    canSend = true;
    sendNext();
  };
}

/** Emits the indexed patches and the results of `job`, and serves its host calls and its input. */
export function observeJob(
  connection: WorkerConnection,
  job: Job,
  { handleHostCall, input, paused }: JobHost,
  jobId?: number,
): Observable<unknown> {
  return new Observable((subscriber) => {
    const id = jobId ?? createId();
    const send = (command: JobCommand): void => connection.send({ ...command, id });
    const allowInput = input && connectInput(input, subscriber, send);
    let parts: ResultDelta[] = [];
    let pendingAckCount = 0;
    const sendAcks = (): void => {
      for (; pendingAckCount > 0 && !paused?.value; pendingAckCount--) send({ type: 'ack' });
    };

    function handleEvent(event: JobEvent): void {
      if (event.type === 'part') parts.push(event);
      else if (event.type === 'patch') {
        const deltas = [...parts, event.patch];
        const edits = deltas.flatMap((delta) => delta.edits);
        const deletes = deltas.flatMap((delta) => delta.deletes ?? []);
        parts = [];
        subscriber.next({ index: event.index, patch: { ...event.patch, edits, deletes } });
        pendingAckCount++;
        sendAcks();
      } else if (event.type === 'result') subscriber.next(event.result);
      else if (event.type === 'inputRequest') allowInput?.();
      else if (event.type === 'hostRequest') {
        const response = { type: 'hostResponse', callId: event.callId } as const;
        handleHostCall!(event.call).then(
          (value) => send({ ...response, value }),
          (error: unknown) => send({ ...response, error: serializeError(error) }),
        );
      } else if (event.type === 'error') subscriber.error(deserializeError(event.error));
      else subscriber.complete();
    }

    subscriber.add(paused?.subscribe(sendAcks));
    // An option may be a framework's proxy, which cannot be cloned.
    subscribeWithin(subscriber, connection.runJob(id, copyValue(job) as Job), {
      next: handleEvent,
      error: (error: unknown) => subscriber.error(error),
    });
  });
}

/** Prepares a file, URL or stream for a job. `serializedInputs` emits once for each subscription. */
export function createInputSender(
  connection: WorkerConnection,
  functionName: string,
  input: WorkerInput<never>,
  { read = {}, ...caches }: JobOptions,
): { serializedInputs: Observable<SerializedInput>; handleHostCall: (call: HostCall) => Promise<unknown> } {
  const source = classifyInput(functionName, input);
  return {
    serializedInputs:
      'client' in source
        ? defer(async () => ({ address: await source.client.getAddress(), read }))
        : of(
            'blob' in source
              ? { ...source, fileId: connection.getFileId(source.blob), read: read as FileOptions }
              : { ...source, read: read as FileOptions },
          ),
    async handleHostCall(call) {
      if (call.target === 'headers')
        return 'client' in source ? (await source.client.getAddress()).headers : {};
      const result = await caches[call.target]![call.method](...(call.args as [string, string]));
      return call.method === 'get' ? result : undefined;
    },
  };
}

/** Runs `operation` in the worker, as one job for each subscription. `decode` maps what the job emits. */
export function runInWorker<Emission>(
  connection: WorkerConnection,
  operation: ScanJob['operation'],
  input: WorkerInput<never>,
  request: unknown,
  jobOptions: JobOptions,
  decode: (emissions: Observable<Emission>) => Observable<unknown>,
): Observable<unknown> {
  const { serializedInputs, handleHostCall } = createInputSender(connection, operation, input, jobOptions);
  const { read: _read, ...options }: Record<string, unknown> = { ...jobOptions };
  for (const name of CACHE_OPTIONS) if (options[name]) options[name] = true;
  return deriveResults({ pausable: true }, (paused) => {
    const plainRequest = toPlainJson(request, 'request');
    return serializedInputs.pipe(
      concatMap((serializedInput) => {
        const job = { operation, input: serializedInput, request: plainRequest, options };
        return observeJob(connection, job, { handleHostCall, paused }) as Observable<Emission>;
      }),
      decode,
    );
  });
}
