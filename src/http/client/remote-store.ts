import type { Observable } from 'rxjs';
import { TideError } from '../../core/errors.ts';
import {
  durationValidator,
  functionValidator,
  checkArgument,
  checkOptions,
  type Validator,
} from '../../core/options.ts';
import type { Driver } from '../../stores/driver.ts';
import { STORE_VALIDATORS } from '../../stores/limits.ts';
import { Store } from '../../stores/store.ts';
import type { StoreOptions } from '../../stores/types.ts';
import type { ConnectionState } from './connection-state.ts';
import { headersValidator, type HeaderSource } from './headers.ts';
import { RemoteDriver, Session } from './remote-driver.ts';

/** The options of `remoteStore`. */
export interface RemoteStoreOptions extends StoreOptions {
  /** Sent with every request. A function is called for each request, so it can renew a token. */
  readonly headers?: HeaderSource | undefined;
  /** Sends the requests. Default: `node:http` in Node, and elsewhere the global `fetch`. */
  readonly fetch?: typeof fetch | undefined;
  /** Milliseconds between the server's heartbeats. A connection times out after 2.5 times this without data. Default: 10,000. */
  readonly heartbeat?: number | undefined;
  /** For how many milliseconds an idempotent call is retried. Reads are retried without limit. Default: 5,000. */
  readonly retryFor?: number | undefined;
}

/** A store on a server. */
export class RemoteStore extends Store {
  /** Emits the current state of the open reads, then each change. */
  readonly connection: Observable<ConnectionState>;

  constructor(driver: Driver, options: StoreOptions, connection: Observable<ConnectionState>) {
    super(driver, options);
    this.connection = connection;
  }

  /**
   * Returns a store inside this one, with its own set of stream names.
   * @param name A valid stream name without a slash.
   * @throws `INVALID_NAME`
   */
  override namespace(name: string): RemoteStore {
    return new RemoteStore(this.driver.namespace(name), {}, this.connection);
  }
}

/** In a page or a worker, `url` may be relative. */
function resolveUrl(url: string | URL): URL | null {
  return URL.parse(url, (globalThis as { location?: Location }).location?.href);
}

const serverUrlValidator: Validator = [
  'the http or https URL of a server, with no stream or query, such as "http://127.0.0.1:4437"',
  (value) => {
    const url = typeof value === 'string' || value instanceof URL ? resolveUrl(value) : null;
    return !!url && /^https?:$/.test(url.protocol) && !url.search && !url.pathname.includes('/v1/stream/');
  },
];

const heartbeatValidator: Validator = [
  'from 100 to 30,000 milliseconds',
  (value) => typeof value === 'number' && value >= 100 && value <= 30_000,
];

/**
 * Returns the store of a server that runs `streamHandler`, for browsers and Node. Reads reconnect automatically and
 * resume from their last offset.
 *
 * ```ts
 * const store = remoteStore('https://example.com/streams', { headers: { authorization: `Bearer ${token}` } });
 * store.stream<number>('prices').values().subscribe(render);
 * ```
 *
 * @param url Where the handler is mounted, without `/v1`. In a page it may be relative.
 * @param options Headers, transport, timeouts and the options of any store.
 * @throws `INVALID_OPTION` if `url` has credentials, a query or a stream's path, or if an option is invalid.
 */
export function remoteStore(url: string | URL, options: RemoteStoreOptions = {}): RemoteStore {
  checkArgument('remoteStore', 'url', url, serverUrlValidator);
  checkOptions('remoteStore', options, {
    ...STORE_VALIDATORS,
    headers: headersValidator,
    fetch: functionValidator,
    heartbeat: heartbeatValidator,
    retryFor: durationValidator,
  });
  const { headers = {}, fetch, heartbeat = 10_000, retryFor = 5000 } = options;
  const { origin, pathname, username, password } = resolveUrl(url)!;
  if (username || password) {
    const message = 'remoteStore: pass credentials in headers, not in the URL.';
    throw new TideError('INVALID_OPTION', message, { option: 'url' });
  }
  const baseUrl = origin + pathname.replace(/\/?$/, '/');
  const session = new Session();
  const driver = new RemoteDriver(
    { url: baseUrl, headers, fetch, heartbeat, retryFor, hopCount: 0 },
    '',
    session,
  );
  return new RemoteStore(driver, options, session.monitor.state.asObservable());
}
