import { catchError, defer, finalize, map, merge, of, Subscription, throwError, type Observable } from 'rxjs';
import { Backpressure, type PauseSignal } from '../../../core/backpressure.ts';
import type { TideError } from '../../../core/errors.ts';
import { objectValidator, stringValidator, checkArgument, checkOptions } from '../../../core/options.ts';
import { checkRange } from '../../../stores/checks.ts';
import {
  encodeReadResponse,
  MAX_CHANNELS,
  MAX_FOLLOW_BYTES,
  type ChannelRequest,
} from '../../client/wire.ts';
import { createBadRequestError, parseJson, readText } from '../body.ts';
import type { ServerContext } from '../context.ts';
import {
  createEventStreamResponse,
  encodeEvent,
  LIVE_PAGE_LIMIT,
  type EventSource,
} from '../event-stream.ts';
import { prepareQuery } from '../requests/prepare-query.ts';

/** Tells `remoteStore` to reconnect without a delay. */
const RECONNECT_EVENT = /* @__PURE__ */ encodeEvent('again', '');

/** All subscribers of a stream or of a shared scan receive the same object, so it is encoded once. */
const encodedEvents = new WeakMap<object, { readonly event: string; readonly bytes: Uint8Array }>();

function encodeSharedEvent<T extends object>(
  event: string,
  value: T,
  encode: (value: T) => string,
): Uint8Array {
  let cached = encodedEvents.get(value);
  if (cached?.event !== event)
    encodedEvents.set(value, (cached = { event, bytes: encodeEvent(event, encode(value)) }));
  return cached.bytes;
}

async function readChannelRequests(request: Request): Promise<ChannelRequest[]> {
  const channels = parseJson(
    await readText(request, 'application/json', MAX_FOLLOW_BYTES),
  ) as ChannelRequest[];
  if (!Array.isArray(channels) || channels.length === 0 || channels.length > MAX_CHANNELS)
    throw createBadRequestError(`The body must be an array of 1 to ${MAX_CHANNELS} reads.`);
  for (const channel of channels) {
    checkOptions('follow', channel, {
      namespace: stringValidator,
      stream: stringValidator,
      range: objectValidator,
      process: objectValidator,
    });
    checkArgument('follow', 'stream', channel.stream, stringValidator);
    if (!channel.process) checkRange(channel.range!);
  }
  return channels;
}

/** Merges sources and resumes them in rotation, so that the one that filled the connection resumes last. */
function mergeRoundRobin(sources: readonly EventSource[], paused: PauseSignal): Observable<Uint8Array> {
  const controllers = sources.map(() => new Backpressure());
  let resumeCount = 0;
  const subscription = paused.subscribe(() => {
    if (paused.value) return controllers.forEach((controller) => controller.setBacklog(1));
    for (let remaining = sources.length; remaining > 0 && !paused.value; remaining--)
      controllers[resumeCount++ % sources.length]!.setBacklog(0);
  });
  const events = merge(...sources.map((openSource, index) => openSource(controllers[index]!.paused)));
  return events.pipe(finalize(() => subscription.unsubscribe()));
}

/** Serves many live reads on one connection. Each is authorized and counted separately, and fails independently. */
export async function followStreams(server: ServerContext, request: Request): Promise<Response> {
  const channels = await readChannelRequests(request);
  const permits = new Subscription();
  const errors: TideError[] = [];

  async function createSource(channel: ChannelRequest, channelId: number): Promise<EventSource> {
    const { namespace = '', stream: name, range } = channel;
    const driver = await server.authorizeAccess(
      { request, namespace, stream: name, action: 'read' },
      'normal',
    );
    permits.add(server.rateLimiter.acquireReadPermit(namespace));
    if (channel.process) {
      const openEvents = await prepareQuery({ server, namespace, name, driver }, channel.process);
      return (paused) =>
        openEvents(paused).pipe(
          map((event) => encodeSharedEvent(`${channelId} ${event.event}`, event, ({ data }) => data)),
        );
    }
    return (paused) =>
      driver
        .read(name, { ...range, ...LIVE_PAGE_LIMIT, follow: true }, paused)
        .pipe(map((response) => encodeSharedEvent(String(channelId), response, encodeReadResponse)));
  }

  async function openChannel(channel: ChannelRequest, channelId: number): Promise<EventSource> {
    const openSource = await createSource(channel, channelId).catch((cause: unknown) => {
      const error = server.toPublicError(cause);
      errors.push(error);
      return () => throwError(() => error);
    });
    const encodeError = (error: unknown): Observable<Uint8Array> =>
      of(encodeEvent(`${channelId} error`, JSON.stringify(server.toPublicError(error))));
    return (paused) => defer(() => openSource(paused)).pipe(catchError(encodeError));
  }

  const sources = await Promise.all(channels.map(openChannel));
  const matchesFirstError = ({ code, message }: TideError): boolean =>
    code === errors[0]!.code &&
    (message === errors[0]!.message || code === 'FORBIDDEN' || code === 'RATE_LIMITED');
  // If all channels fail in the same way, the error is sent as a status, which proxies and other clients understand.
  if (errors.length === channels.length && errors.every(matchesFirstError)) {
    permits.unsubscribe();
    throw errors[0];
  }
  const openSource: EventSource = (paused) => mergeRoundRobin(sources, paused);
  return createEventStreamResponse({ server, request }, openSource, {
    permits,
    finalEvents: [RECONNECT_EVENT],
  });
}
