import { ReplaySubject } from 'rxjs';
import { formatValue, TideError } from '../../core/errors.ts';
import { checkName, getInnerNamespace } from '../../stores/names.ts';
import type { Store } from '../../stores/store.ts';
import { ValidatingDriver } from '../../stores/validating-driver.ts';
import { RemoteDriver } from '../client/remote-driver.ts';
import { createBadRequestError } from './body.ts';
import type { Access, StreamHandlerOptions } from './options.ts';
import { RateLimiter, type Priority } from './rate-limit.ts';
import { toPublicError } from './responses.ts';

/** A request that has been forwarded this many times is in a loop. */
const MAX_HOP_COUNT = 3;

/** An authorized request and its target. */
export interface RequestContext {
  readonly server: ServerContext;
  readonly request: Request;
  readonly query: URLSearchParams;
  readonly namespace: string;
  /** The stream's name, or `''` on a route without a stream. */
  readonly name: string;
  /** The namespace's driver. */
  readonly driver: ValidatingDriver;
}

/** The state that all requests of one handler share. */
export class ServerContext {
  /** Emits once, when the server starts to drain. */
  readonly draining = new ReplaySubject<void>(1);
  readonly connectionLifetime: number;
  readonly rateLimiter: RateLimiter;
  readonly options: StreamHandlerOptions;
  readonly store: Store;
  isDraining = false;

  constructor(store: Store, options: StreamHandlerOptions) {
    this.store = store;
    this.options = options;
    this.rateLimiter = new RateLimiter(options.rateLimits ?? {});
    this.connectionLifetime = options.connectionLifetime ?? 60_000;
  }

  drain(): void {
    this.isDraining = true;
    this.draining.next();
  }

  /**
   * Validates the names, calls `authorize`, applies the rate limit and returns the namespace's driver. Only authorized
   * requests count toward the limit, so an anonymous client cannot exhaust a namespace's quota.
   */
  async authorizeAccess(access: Access, priority: Priority): Promise<ValidatingDriver> {
    const { request, namespace, stream, action } = access;
    const segments = namespace === '' ? [] : namespace.split('/');
    segments.reduce(getInnerNamespace, '');
    if (stream !== undefined) checkName(stream);
    const verdict = await this.options.authorize(access);
    if (verdict === 'unauthenticated')
      throw new TideError('UNAUTHENTICATED', 'The request has no valid credentials.');
    if (verdict !== true) {
      const target = `${stream === undefined ? '' : `stream ${formatValue(stream)} of `}namespace ${formatValue(namespace)}`;
      const message = `The credentials have no ${action} access to ${target}.`;
      throw new TideError('FORBIDDEN', message, { namespace, stream, action });
    }
    this.rateLimiter.consumeToken(namespace, priority);
    return this.getDriver(segments, request);
  }

  toPublicError(error: unknown): TideError {
    return toPublicError(error, this.options.onError ?? console.error);
  }

  private getDriver(segments: readonly string[], request: Request): ValidatingDriver {
    const routedStore = this.options.namespaces?.(segments[0] ?? '');
    const driver = segments
      .slice(routedStore ? 1 : 0)
      .reduce((parent, segment) => parent.namespace(segment), (routedStore ?? this.store).driver);
    if (!(driver.inner instanceof RemoteDriver)) return driver;
    const hopCount = request.headers.get('tide-hops') ?? '0';
    if (!/^\d$/.test(hopCount))
      throw createBadRequestError(`Tide-Hops must be a digit, not ${formatValue(hopCount)}.`);
    if (Number(hopCount) >= MAX_HOP_COUNT) {
      const namespace = segments.join('/');
      const message = `Namespace ${formatValue(namespace)} was forwarded ${hopCount} times, and no server stores it. Check each server's namespaces option.`;
      throw new TideError('FORWARDING_LOOP', message, { namespace });
    }
    return new ValidatingDriver(driver.inner.withHopCount(Number(hopCount) + 1), driver.options, driver.path);
  }
}
