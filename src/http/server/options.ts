import { functionValidator, checkArgument, checkOptions, type Validator } from '../../core/options.ts';
import type { Store } from '../../stores/store.ts';
import { requestOptionsValidator, type RemoteRequestOptions } from './requests/options.ts';
import { checkRateLimits, type RateLimits, type RateLimitSource } from './rate-limit.ts';

/** The kind of access that a request requires. */
export type Action = 'read' | 'write' | 'admin';

/** The access that a request requires. */
export interface Access {
  readonly request: Request;
  /** `''` for the root namespace. Nested namespaces are joined by slashes. */
  readonly namespace: string;
  /** Undefined for `list`, which returns every stream name in the namespace. */
  readonly stream: string | undefined;
  readonly action: Action;
}

/** Only `true` grants access. `'unauthenticated'` results in 401, and any other value in 403. */
export type Verdict = boolean | 'unauthenticated';

/** Decides whether a request may proceed. */
export type Authorize = (access: Access) => Verdict | Promise<Verdict>;

/** The options of `streamHandler`. */
export interface StreamHandlerOptions {
  /** Called before anything is read or written, and again each time a live read reconnects. */
  readonly authorize: Authorize;
  /** The path before `/v1` in the URLs that the handler receives, such as `/api/streams`. */
  readonly basePath?: string | undefined;
  /** The origins whose pages may call the server. Default: only its own origin. */
  readonly cors?: readonly string[] | undefined;
  /** Returns the store for a top-level namespace, such as a `remoteStore`, or undefined for the handler's store. */
  readonly namespaces?: ((namespace: string) => Store | undefined) | undefined;
  /** The same for all namespaces, or a function of the top-level namespace. The root namespace is `''`. */
  readonly rateLimits?: RateLimitSource | undefined;
  /** How the requests of `processRemote` are run. */
  readonly requests?: RemoteRequestOptions | undefined;
  /** Milliseconds after which a live read must reconnect. A long poll times out after a third of it. Default: 60,000. */
  readonly connectionLifetime?: number | undefined;
  /** Called with errors that clients see only as `SERVER_FAILED`. Default: `console.error`. */
  readonly onError?: ((error: unknown) => void) | undefined;
}

const basePathValidator: Validator = [
  'a path such as "/api/streams"',
  (value) => typeof value === 'string' && /^(\/[\w.~-]+)*\/?$/.test(value),
];
const originsValidator: Validator = [
  'an array of origins, such as "https://example.com"',
  (value) => Array.isArray(value) && value.every((origin: string) => URL.parse(origin)?.origin === origin),
];
const rateLimitsValidator: Validator = [
  'an object, or a function that returns one',
  (value) => typeof value === 'function' || !!checkRateLimits(value as RateLimits),
];
const lifetimeValidator: Validator = [
  'from 100 milliseconds to a day',
  (value) => typeof value === 'number' && value >= 100 && value <= 86_400_000,
];

export function checkHandlerOptions(options: StreamHandlerOptions): void {
  checkArgument('streamHandler', 'authorize', options?.authorize, functionValidator);
  checkOptions('streamHandler', options, {
    authorize: functionValidator,
    basePath: basePathValidator,
    cors: originsValidator,
    namespaces: functionValidator,
    rateLimits: rateLimitsValidator,
    requests: requestOptionsValidator,
    connectionLifetime: lifetimeValidator,
    onError: functionValidator,
  });
}
