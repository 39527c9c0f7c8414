import { createParser } from 'eventsource-parser';
import {
  audit,
  BehaviorSubject,
  catchError,
  defer,
  delay,
  EMPTY,
  filter,
  finalize,
  ignoreElements,
  mergeWith,
  Observable,
  repeat,
  retry,
  share,
  switchMap,
  tap,
  timer,
  type Subscriber,
} from 'rxjs';
import { TideError, type ErrorData } from '../../core/errors.ts';
import { createRetryConfig } from '../../core/retry.ts';
import { getByteLength } from '../../stores/batch.ts';
import { createConnectionError } from './errors.ts';
import { sendRequest, type Endpoint } from './request.ts';
import { MAX_CHANNELS, MAX_FOLLOW_BYTES, toJson, type ChannelRequest, type ServerEvent } from './wire.ts';

/** Emitted in place of a server's event when a channel is interrupted and will be retried. */
export const RECONNECTING: ServerEvent = { event: 'reconnecting', data: '' };

/** The longest that a new channel waits for the current connection to respond on all its channels. */
const MAX_JOIN_DELAY_MS = 2000;
/** Reserved for each channel's request, which grows as it gains a stream id and offsets. */
const REQUEST_HEADROOM_BYTES = 1024;

interface Channel {
  readonly getRequest: () => ChannelRequest;
  readonly subscriber: Subscriber<ServerEvent>;
}

const connections = new Set<SharedConnection>();

/**
 * Multiplexes live reads over one SSE connection, because a browser allows only six connections to an origin.
 * A request cannot be extended, so adding a channel reconnects, with each channel at its current offset. The server
 * keeps no session, so any server behind a load balancer can take the next connection.
 */
class SharedConnection {
  readonly endpoint: Endpoint;
  private readonly channels = new Set<Channel>();
  private requestByteLength = 0;
  /** The channels in the current request. An event's name starts with an index into this array. */
  private requestedChannels: Channel[] = [];
  private pendingChannels = new Set<Channel>();
  /** Whether every requested channel has received an event. */
  private readonly isEstablished = new BehaviorSubject(true);
  /** Whether `channels` differs from `requestedChannels` in a way that requires a new request. */
  private readonly isStale = new BehaviorSubject(true);
  private readonly connection = this.isStale.pipe(
    filter(Boolean),
    // Waiting for the current request keeps a steady flow of new channels from starving the existing ones.
    audit(() => this.isEstablished.pipe(filter(Boolean), mergeWith(timer(MAX_JOIN_DELAY_MS)), delay(0))),
    filter(() => this.isStale.value),
    switchMap(() => this.connect()),
    finalize(() => connections.delete(this)),
    share(),
  );

  constructor(endpoint: Endpoint) {
    this.endpoint = endpoint;
  }

  hasCapacity(byteLength: number): boolean {
    return this.channels.size < MAX_CHANNELS && this.requestByteLength + byteLength <= MAX_FOLLOW_BYTES;
  }

  addChannel(channel: Channel, byteLength: number): void {
    this.channels.add(channel);
    this.requestByteLength += byteLength;
    this.isStale.next(true);
    this.connection.subscribe(channel.subscriber).add(() => {
      this.channels.delete(channel);
      this.requestByteLength -= byteLength;
    });
  }

  /** Reconnects when the server asks, and after transient errors. Any other error goes to the requested channels. */
  private connect(): Observable<never> {
    const onRetry = (): void => this.channels.forEach(({ subscriber }) => subscriber.next(RECONNECTING));
    return defer(() => openEventStream(this.endpoint, this.createRequestBody())).pipe(
      repeat(),
      retry(createRetryConfig({ onRetry })),
      tap((event) => this.dispatchEvent(event)),
      ignoreElements(),
      catchError((error: unknown) => {
        this.isEstablished.next(true);
        for (const { subscriber } of this.requestedChannels) subscriber.error(error);
        return EMPTY;
      }),
    );
  }

  private createRequestBody(): string {
    this.requestedChannels = [...this.channels];
    this.pendingChannels = new Set(this.channels);
    this.isEstablished.next(false);
    this.isStale.next(false);
    return toJson(this.requestedChannels.map(({ getRequest }) => getRequest()));
  }

  private dispatchEvent({ event: name, data }: ServerEvent): void {
    const [channelId, event = ''] = name.split(' ');
    const channel = this.requestedChannels[Number(channelId)];
    if (!channel) return;
    if (this.pendingChannels.delete(channel) && this.pendingChannels.size === 0)
      this.isEstablished.next(true);
    // The server keeps sending for a removed channel, which is worth a reconnect only once it has data.
    if (channel.subscriber.closed) this.isStale.next(true);
    else if (event === 'error') channel.subscriber.error(TideError.fromJSON(JSON.parse(data) as ErrorData));
    else channel.subscriber.next({ event, data });
  }
}

/** Emits the events of one connection. It completes only if the server asks for a reconnect. */
function openEventStream(endpoint: Endpoint, body: string): Observable<ServerEvent> {
  const headers = {
    'content-type': 'application/json',
    'tide-heartbeat': String(Math.ceil(endpoint.heartbeat)),
  };
  return new Observable((subscriber) => {
    const parser = createParser({
      onEvent: ({ event = '', data }) =>
        event === 'again' ? subscriber.complete() : subscriber.next({ event, data }),
    });
    return sendRequest(endpoint, {
      route: 'follow',
      headers,
      body,
      responseType: 'text/event-stream',
    }).subscribe({
      next: (chunk) => parser.feed(chunk),
      error: (error: unknown) => subscriber.error(error),
      complete: () => subscriber.error(createConnectionError(endpoint.url, 'the connection ended early')),
    });
  });
}

function canShareConnection(left: Endpoint, right: Endpoint): boolean {
  const getKey = ({ url, hopCount, heartbeat, headers }: Endpoint): string =>
    toJson([url, hopCount, heartbeat, headers]);
  const hasSameFunctions =
    left.fetch === right.fetch && (typeof left.headers !== 'function' || left.headers === right.headers);
  return hasSameFunctions && getKey(left) === getKey(right);
}

/**
 * Emits the events of one live read, over a connection that is shared by all stores with the same URL and headers.
 * It retries transient errors without limit, and never completes.
 * @param getRequest Called for each connection, so it returns the position to resume from.
 */
export function openChannel(endpoint: Endpoint, getRequest: () => ChannelRequest): Observable<ServerEvent> {
  const events = new Observable<ServerEvent>((subscriber) => {
    const byteLength = getByteLength(toJson(getRequest())) + REQUEST_HEADROOM_BYTES;
    const isUsable = (connection: SharedConnection): boolean =>
      connection.hasCapacity(byteLength) && canShareConnection(connection.endpoint, endpoint);
    const connection = [...connections].find(isUsable) ?? new SharedConnection(endpoint);
    connections.add(connection);
    connection.addChannel({ getRequest, subscriber }, byteLength);
  });
  return new Observable((subscriber) => {
    // Retrying one channel reconnects all the others, so the delay is longer than a connection's.
    const config = createRetryConfig({ initialDelay: 1000, onRetry: () => subscriber.next(RECONNECTING) });
    return events.pipe(retry(config)).subscribe(subscriber);
  });
}
