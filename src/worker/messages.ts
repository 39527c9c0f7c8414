// The messages between the main thread and a worker. Results cross as the engine's patches.
import { defer, filter, fromEvent, map, type Observable } from 'rxjs';
import type { Cache } from '../core/cache.ts';
import { getErrorMessage, TideError, type ErrorData } from '../core/errors.ts';
import type { IndexedPatch } from '../engine/materializer.ts';
import type { ResultDelta } from '../plan/result-types.ts';
import type { JoinSpec } from '../tables/joined-relation.ts';
import type { SerializedInput } from './inputs.ts';

/** A `Worker`, a worker's global scope or a `MessagePort`. */
export interface Port {
  /** Sends a message to the other side. */
  postMessage(message: unknown): void;
  /** Adds a listener of messages or errors. */
  addEventListener(type: string, listener: (event: Event) => void): void;
  /** Removes a listener. */
  removeEventListener(type: string, listener: (event: Event) => void): void;
  /** Starts the delivery of messages on a `MessagePort`. */
  start?(): void;
}

export const CACHE_OPTIONS = ['cache', 'checkpoint'] as const;
export type CacheOption = (typeof CACHE_OPTIONS)[number];

export interface ScanJob {
  readonly operation: 'processStream' | 'composeStream' | 'compose' | 'facet' | 'inferColumns';
  readonly input: SerializedInput;
  readonly request: unknown;
  /** A cache stays on the main thread, and is `true` here. */
  readonly options: Readonly<Record<string, unknown>>;
}

/** A table is a job that runs until it is closed, and other jobs refer to it by that job's id. */
export type TableJob =
  | { readonly operation: 'createTable'; readonly input?: SerializedInput; readonly options: object }
  | {
      readonly operation: 'joinTable';
      readonly leftId: number;
      readonly rightId: number;
      readonly spec: JoinSpec;
    }
  | {
      readonly operation: 'observeQuery' | 'observeCrossfilter';
      readonly tableId: number;
      readonly options: object;
    };

export type Job = ScanJob | TableJob;

/** A call from a job to a function that cannot leave the main thread. */
export type HostCall =
  | { readonly target: 'headers' }
  | { readonly target: CacheOption; readonly method: keyof Cache; readonly args: string[] };

export type SerializedError = (ErrorData & { readonly problem: string }) | { readonly message: string };

/** From the main thread to a running job. `ack` reports that one more patch has been consumed. */
export type JobCommand =
  | { readonly type: 'cancel' }
  | { readonly type: 'ack' }
  | { readonly type: 'input'; readonly value: unknown }
  | { readonly type: 'inputEnd'; readonly error?: SerializedError }
  | {
      readonly type: 'hostResponse';
      readonly callId: number;
      readonly value?: unknown;
      readonly error?: SerializedError;
    };

/** From a job to the main thread. The delta of a large patch precedes it, in `part` events. */
export type JobEvent =
  | ({ readonly type: 'part' } & ResultDelta)
  | ({ readonly type: 'patch' } & IndexedPatch)
  | { readonly type: 'result'; readonly result: unknown }
  | { readonly type: 'inputRequest' }
  | { readonly type: 'hostRequest'; readonly callId: number; readonly call: HostCall }
  | { readonly type: 'error'; readonly error: SerializedError }
  | { readonly type: 'complete' };

export type MainThreadMessage =
  | { readonly type: 'hello' }
  | { readonly type: 'release'; readonly fileId: string }
  | { readonly type: 'run'; readonly id: number; readonly job: Job }
  | (JobCommand & { readonly id: number });

export type WorkerMessage = { readonly type: 'heartbeat' } | (JobEvent & { readonly id: number });

/** The interval of heartbeats from a worker that has jobs. */
export const HEARTBEAT_MS = 500;

/** Wraps `message`, so that the port can also carry the application's messages. */
export function sendMessage(port: Port, message: MainThreadMessage | WorkerMessage): void {
  port.postMessage({ $tide: message });
}

export function receiveMessages<Message>(port: Port): Observable<Message> {
  return defer(() => {
    port.start?.();
    return fromEvent(port, 'message');
  }).pipe(
    map((event) => (event as MessageEvent<{ $tide?: Message } | null>).data?.$tide),
    filter((message) => message !== undefined),
  );
}

export function serializeError(error: unknown): SerializedError {
  return error instanceof TideError
    ? { ...error.toJSON(), problem: error.problem }
    : { message: getErrorMessage(error) };
}

export function deserializeError(error: SerializedError): Error {
  if (!('code' in error)) return new Error(error.message);
  const { code, message, problem, details } = error;
  return new TideError(code, problem, details, { hint: message.slice(problem.length + 1) });
}
