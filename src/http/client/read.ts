import {
  asyncScheduler,
  catchError,
  concatAll,
  concatWith,
  defer,
  filter,
  finalize,
  map,
  of,
  repeat,
  subscribeOn,
  takeWhile,
  throwError,
  type Observable,
} from 'rxjs';
import { Backpressure, type PauseSignal } from '../../core/backpressure.ts';
import { fromIterator } from '../../core/from-iterator.ts';
import { getRangeAfter, type Range, type ReadResponse } from '../../stores/driver.ts';
import type { SetConnectionState } from './connection-state.ts';
import { fetchText, type Endpoint } from './request.ts';
import { openChannel, RECONNECTING } from './shared-connection.ts';
import {
  decodeReadResponses,
  estimateByteLength,
  LINES_TYPE,
  MAX_RESPONSE_BYTES,
  toJson,
  type ServerEvent,
} from './wire.ts';

/** A live read with this many undelivered bytes leaves the shared connection, so that it cannot block other reads. */
const MAX_BUFFERED_BYTES = 1024 * 1024;
/** The memory that a buffered response takes in addition to its records. */
const RESPONSE_OVERHEAD_BYTES = 256;
/** The size of the second catch-up request. Each further one doubles it, so a short read fetches little. */
const INITIAL_FETCH_BYTES = 128 * 1024;

/** Reads a remote stream: catch-up requests at the consumer's rate, then a channel of the shared connection. */
export function readRemoteStream(
  endpoint: Endpoint,
  target: { readonly namespace: string; readonly stream: string },
  range: Range,
  setState: SetConnectionState,
  paused?: PauseSignal,
): Observable<ReadResponse> {
  const isLive = range.follow !== false;
  /** The last response received, without its records. */
  let last: ReadResponse | undefined;
  let fetchBytes = 0;
  let bufferedBytes = 0;
  /** Counts undelivered groups of responses. One request may be in flight while one group is delivered. */
  const backpressure = new Backpressure(2);

  function advanceRange(response: ReadResponse): ReadResponse {
    range = getRangeAfter(range, response);
    last = { ...response, batches: [] };
    setState('connected');
    return response;
  }

  function fetchBacklog(): Observable<ReadResponse[]> {
    const query = { ...target, range: toJson(range), bytes: fetchBytes };
    const request = { route: 'records', query, responseType: LINES_TYPE };
    const timeout = isLive ? Infinity : endpoint.retryFor;
    fetchBytes = Math.min(2 * fetchBytes || INITIAL_FETCH_BYTES, MAX_RESPONSE_BYTES);
    return fetchText(endpoint, request, { timeout, onRetry: () => setState('reconnecting') }).pipe(
      map((text) => decodeReadResponses(text).map(advanceRange)),
      // Until the channel is open, a period without records must not count as idle.
      map((responses) => responses.map((each) => (isLive && !each.done ? { ...each, behind: true } : each))),
    );
  }

  /** Returns the response for a channel's event, unless it would tell the consumer nothing new. */
  function receiveEvent(event: ServerEvent): ReadResponse[] {
    const previous = last!;
    if (event === RECONNECTING) setState('reconnecting');
    const response =
      event === RECONNECTING ? markBehind() : advanceRange(decodeReadResponses(event.data)[0]!);
    const { batches, done, behind, id } = response;
    return batches.length > 0 || done || behind !== previous.behind || id !== previous.id ? [response] : [];
  }

  function markBehind(): ReadResponse {
    return (last = { ...last!, behind: true });
  }

  /** Completes if the consumer falls behind. */
  function followTail(): Observable<ReadResponse[]> {
    fetchBytes = 0;
    markBehind();
    return openChannel(endpoint, () => ({ ...target, range })).pipe(
      map(receiveEvent),
      takeWhile(() => bufferedBytes <= MAX_BUFFERED_BYTES, true),
      concatWith(defer(() => of([markBehind()]))),
    );
  }

  function bufferResponses(responses: ReadResponse[]): Observable<ReadResponse> {
    const byteLength = responses.reduce(
      (sum, each) => sum + estimateByteLength(each),
      RESPONSE_OVERHEAD_BYTES,
    );
    bufferedBytes += byteLength;
    backpressure.addBacklog(1);
    const delivery = fromIterator(() => responses.values(), { paused }).pipe(
      finalize(() => {
        bufferedBytes -= byteLength;
        backpressure.addBacklog(-1);
      }),
    );
    // The next request leaves only on a later tick, which the consumer's work on a large group would delay.
    return responses.length > 1 ? delivery.pipe(subscribeOn(asyncScheduler)) : delivery;
  }

  return defer(() => (last?.behind === false ? followTail() : fetchBacklog())).pipe(
    repeat({ delay: () => backpressure.paused.pipe(filter((isFull) => !isFull)) }),
    takeWhile(() => isLive && !last!.done, true),
    map(bufferResponses),
    // An error is queued behind the records that were received before it.
    catchError((error: unknown) => of(throwError(() => error))),
    concatAll(),
  );
}
