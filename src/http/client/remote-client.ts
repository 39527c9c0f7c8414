import { filter, takeUntil, tap, type Observable } from 'rxjs';
import type { Stream } from '../../stores/stream.ts';
import type { HeaderRecord, HeaderSource } from './headers.ts';
import { RemoteDriver } from './remote-driver.ts';
import { remoteStore } from './remote-store.ts';
import { openChannel, RECONNECTING } from './shared-connection.ts';
import type { ServerEvent } from './wire.ts';

/** A remote stream as plain data, which can be posted to a worker. It omits a custom `fetch` and a schema. */
export interface StreamAddress {
  readonly url: string;
  readonly namespace: string;
  readonly name: string;
  readonly headers: HeaderRecord;
  readonly heartbeat: number;
}

/** Access to the server of a remote stream, for other adapters. */
export interface RemoteClient {
  /**
   * Emits the events of a request that the server runs over this stream, across reconnects of the shared
   * connection. `getRequest` is called for each connection. It never completes, and counts in `store.connection`.
   */
  process(getRequest: () => object): Observable<ServerEvent>;
  /** Resolves with the stream's address and the current headers. */
  getAddress(): Promise<StreamAddress>;
}

/** Returns undefined for a stream of a local store. */
export function getRemoteClient<T>(stream: Stream<T>): RemoteClient | undefined {
  const driver = stream.intake.driver.inner;
  if (!(driver instanceof RemoteDriver)) return undefined;
  const { endpoint, path: namespace, session } = driver;
  const { url, headers, heartbeat } = endpoint;
  const { name } = stream;
  return {
    process: (getRequest) =>
      session.monitor.trackRead((setState) =>
        openChannel(endpoint, () => ({ namespace, stream: name, process: getRequest() })).pipe(
          tap((event) => setState(event === RECONNECTING ? 'reconnecting' : 'connected')),
          filter((event) => event !== RECONNECTING),
          takeUntil(session.closing),
        ),
      ),
    async getAddress() {
      return {
        url,
        namespace,
        name,
        heartbeat,
        headers: typeof headers === 'function' ? await headers() : headers,
      };
    },
  };
}

/** Opens the stream at `address`. `headers` replaces the address's headers, for example with a function that renews them. */
export function openRemoteStream<T>(
  address: StreamAddress,
  headers: HeaderSource = address.headers,
): Stream<T> {
  const { url, namespace, name, heartbeat } = address;
  const segments = namespace === '' ? [] : namespace.split('/');
  return segments
    .reduce((store, segment) => store.namespace(segment), remoteStore(url, { headers, heartbeat }))
    .stream<T>(name);
}
