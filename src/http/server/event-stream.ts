import { concat, defer, first, merge, takeUntil, tap, timer, type Observable, type Subscription } from 'rxjs';
import { Backpressure, type PauseSignal } from '../../core/backpressure.ts';
import { fromAbortSignal } from '../../core/signal.ts';
import { subscribeWithin } from '../../core/subscribe.ts';
import type { Range } from '../../stores/driver.ts';
import type { RequestContext } from './context.ts';
import { createResponse, type HeaderRecord } from './responses.ts';

/** Live responses are small, because a stalled reader keeps one in memory. */
export const LIVE_PAGE_LIMIT: Range = { pageBytes: 32 * 1024 };
/** The number of queued bytes at which a reader's source is paused. */
const HIGH_WATER_MARK = 16 * 1024;

const encoder = /* @__PURE__ */ new TextEncoder();
const HEARTBEAT = /* @__PURE__ */ encoder.encode(':\n\n');

/** Encodes a server-sent event. Each line of `data` becomes a data field, so no content can inject an event. */
export function encodeEvent(event: string, data: string): Uint8Array {
  // A parser strips one space after the colon, so a line that starts with a space gets another.
  const lines = data.replace(/\r\n?|\n/g, '\ndata:').replace(/(^|\ndata:) /g, '$1  ');
  return encoder.encode(`event: ${event}\ndata:${lines}\n\n`);
}

/** Emits encoded events. It must not fail, and must not emit while `paused` is true. */
export type EventSource = (paused: PauseSignal) => Observable<Uint8Array>;

export interface EventStreamOptions {
  /** The rate limiter's permits. They are released once the response holds no more memory. */
  readonly permits: Subscription;
  /** Sent when the source completes, the connection's lifetime ends or the server drains. */
  readonly finalEvents?: readonly Uint8Array[];
  readonly headers?: HeaderRecord;
}

/** Returns an SSE response, with heartbeats at the interval that the client requests. */
export function createEventStreamResponse(
  { server, request }: Pick<RequestContext, 'server' | 'request'>,
  openSource: EventSource,
  { permits, finalEvents = [], headers }: EventStreamOptions,
): Response {
  const requestedInterval = Number(request.headers.get('tide-heartbeat')) || 10_000;
  const heartbeatInterval = Math.min(Math.max(requestedInterval, 100), 30_000);
  // The jitter keeps readers that connected together, as after a restart, from reconnecting together.
  const lifetime = server.connectionLifetime * (1 - Math.random() / 10);
  const backpressure = new Backpressure(HIGH_WATER_MARK);
  const { paused } = backpressure;

  function start(controller: ReadableStreamDefaultController<Uint8Array>): void {
    const enqueue = (chunk: Uint8Array): void => {
      controller.enqueue(chunk);
      backpressure.setBacklog(HIGH_WATER_MARK - controller.desiredSize!);
    };
    const heartbeatTimer = setInterval(() => paused.value || enqueue(HEARTBEAT), heartbeatInterval);
    permits.add(() => clearInterval(heartbeatTimer));
    const events = defer(() => openSource(paused)).pipe(takeUntil(merge(server.draining, timer(lifetime))));
    // A stalled reader keeps its permits until it has read the queued events. `first` fails if that times out.
    const flushed = paused.pipe(
      takeUntil(timer(lifetime)),
      first((isPaused) => !isPaused),
    );
    const response = concat(concat(events, finalEvents).pipe(tap(enqueue)), flushed);
    subscribeWithin(permits, response.pipe(takeUntil(fromAbortSignal(request.signal))), {
      complete: () => controller.close(),
      error: (cause: unknown) => controller.error(new Error('The reader stalled.', { cause })),
    }).add(permits);
  }

  const body = new ReadableStream<Uint8Array>(
    { start, pull: () => backpressure.setBacklog(0), cancel: () => permits.unsubscribe() },
    { highWaterMark: HIGH_WATER_MARK, size: (chunk) => chunk.length },
  );
  return createResponse(200, body, {
    'content-type': 'text/event-stream',
    'cache-control': 'no-cache, no-store, no-transform',
    // Otherwise nginx delays events until its buffer is full.
    'x-accel-buffering': 'no',
    ...headers,
  });
}
