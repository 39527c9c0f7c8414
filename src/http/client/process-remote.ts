import { defer, filter, map, takeWhile, type Observable } from 'rxjs';
import type { Component } from '../../components/define-component.ts';
import { checkJson } from '../../core/canonical.ts';
import { TideError } from '../../core/errors.ts';
import { checkArgument, checkOptions, createEnumValidator, objectValidator } from '../../core/options.ts';
import { getUtf8Length } from '../../core/size.ts';
import { materializePatches } from '../../engine/materializer.ts';
import type { CheckedRequest } from '../../plan/checked-request.ts';
import type { RunningRow, TideRequest } from '../../plan/request-types.ts';
import type { EmitMode, EmitOptions, EmittedChunk } from '../../plan/result-types.ts';
import { START_VALIDATORS, toRange, type StartOptions } from '../../stores/start.ts';
import { Stream } from '../../stores/stream.ts';
import { getRemoteClient } from './remote-client.ts';
import { QuerySession } from './query-session.ts';
import { MAX_REQUEST_BYTES } from './request-wire.ts';

/**
 * Runs a request on the server, over the bodies of a stream, and receives only the result rows that change. Clients
 * with the same request share one scan. It reconnects automatically, and never emits an older result.
 *
 * ```ts
 * processRemote(remoteStore(url).stream<Hit>('hits'), { groupBy: ['route'], aggregate: { n: { op: 'count' } } });
 * ```
 *
 * @param stream A stream of a `remoteStore`.
 * @param request The request, as at most 64 KiB of JSON.
 * @param options The start position (default: the oldest retained record) and `emit` (default: `'snapshots'`).
 * @returns The chunks. It fails with `BODY_TOO_LARGE`, or with the error of the request on the server.
 * @throws `INVALID_OPTION` for an invalid argument.
 */
export function processRemote<
  T,
  const Request extends TideRequest<Custom>,
  Custom extends Component = never,
  Emit extends EmitMode = 'snapshots',
>(
  stream: Stream<T>,
  request: CheckedRequest<Request, T, Custom>,
  options: StartOptions & EmitOptions<Emit> = {},
): Observable<EmittedChunk<RunningRow<Request, T, Custom>, Emit>> {
  const client = stream instanceof Stream ? getRemoteClient(stream) : undefined;
  checkArgument('processRemote', 'the stream', stream, [
    'of a remoteStore without a codec (for any other, pipe its values to processStream)',
    () => client !== undefined,
  ]);
  checkArgument('processRemote', 'the request', request, objectValidator);
  checkArgument('processRemote', 'options', options, objectValidator);
  const { emit = 'snapshots', ...readOptions } = options;
  checkArgument('processRemote', 'emit', emit, createEnumValidator('snapshots', 'deltas'));
  checkOptions('processRemote', readOptions, START_VALIDATORS);
  const start = { ...readOptions, since: toRange('processRemote', readOptions).since };
  return defer(() => {
    checkJson(request, 'request', { dates: true });
    if (getUtf8Length(JSON.stringify(request)) > MAX_REQUEST_BYTES) {
      const message = `processRemote: the request exceeds ${MAX_REQUEST_BYTES} bytes of JSON. Run it with processStream.`;
      throw new TideError('BODY_TOO_LARGE', message, { limit: MAX_REQUEST_BYTES });
    }
    const session = new QuerySession({ request, start, emit: emit === 'deltas' ? emit : undefined });
    return client!
      .process(() => session.query)
      .pipe(
        map((event) => session.handleEvent(event)),
        filter((patch) => patch !== undefined),
        takeWhile(({ stop }) => !stop, true),
        materializePatches(emit),
      );
  }) as Observable<EmittedChunk<RunningRow<Request, T, Custom>, Emit>>;
}
