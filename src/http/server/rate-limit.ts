import { LRUCache } from 'lru-cache';
import { Subscription } from 'rxjs';
import { getMonotonicTime } from '../../core/clock.ts';
import { TideError } from '../../core/errors.ts';
import { checkOptions, countValidator } from '../../core/options.ts';

/** The fraction of a namespace's tokens that must remain for a request of each priority to be accepted. */
const RESERVED_FRACTIONS = { low: 0.5, normal: 0.25, high: 0 } as const;

export type Priority = keyof typeof RESERVED_FRACTIONS;

/** The rate limits of a namespace. A request above them gets status 429. */
export interface RateLimits {
  /** Requests per second in each namespace, which is also the largest burst. Default: 20,000. */
  readonly requestsPerSecond?: number | undefined;
  /** Concurrent live reads in each namespace. Default: 10,000. */
  readonly openReads?: number | undefined;
}

/** The same for all namespaces, or a function of the top-level namespace that is called for each request. */
export type RateLimitSource = RateLimits | ((namespace: string) => RateLimits);

export function checkRateLimits(limits: RateLimits): RateLimits {
  checkOptions('rateLimits', limits, { requestsPerSecond: countValidator, openReads: countValidator });
  return limits;
}

function getTopLevelNamespace(namespace: string): string {
  return namespace.split('/', 1)[0]!;
}

function createRateLimitError(namespace: string, limit: string): TideError {
  const message = `Namespace "${namespace}" is at its limit of ${limit}. Retry in one second.`;
  // A bucket refills in one second.
  return new TideError('RATE_LIMITED', message, { namespace, retryAfter: 1000 });
}

/** A token bucket and a count of open reads for each top-level namespace. */
export class RateLimiter {
  private readonly buckets = new LRUCache<string, { tokenCount: number; updatedAt: number }>({ max: 10_000 });
  private readonly openReadCounts = new Map<string, number>();
  private readonly getLimits: (namespace: string) => RateLimits;

  constructor(source: RateLimitSource) {
    this.getLimits =
      typeof source === 'function' ? (namespace) => checkRateLimits(source(namespace)) : () => source;
  }

  consumeToken(namespace: string, priority: Priority): void {
    const key = getTopLevelNamespace(namespace);
    const { requestsPerSecond: capacity = 20_000 } = this.getLimits(key);
    if (capacity === Infinity) return;
    const now = getMonotonicTime();
    let bucket = this.buckets.get(key);
    if (!bucket) this.buckets.set(key, (bucket = { tokenCount: capacity, updatedAt: now }));
    bucket.tokenCount = Math.min(capacity, bucket.tokenCount + ((now - bucket.updatedAt) * capacity) / 1000);
    bucket.updatedAt = now;
    if (bucket.tokenCount < 1 + Math.floor(capacity * RESERVED_FRACTIONS[priority]))
      throw createRateLimitError(key, `${capacity} requests per second`);
    bucket.tokenCount--;
  }

  /** Counts a live read until the returned subscription ends. */
  acquireReadPermit(namespace: string): Subscription {
    const key = getTopLevelNamespace(namespace);
    const { openReads = 10_000 } = this.getLimits(key);
    const count = this.openReadCounts.get(key) ?? 0;
    if (count >= openReads) throw createRateLimitError(key, `${openReads} open reads`);
    this.openReadCounts.set(key, count + 1);
    return new Subscription(() => {
      const remainingCount = this.openReadCounts.get(key)! - 1;
      if (remainingCount > 0) this.openReadCounts.set(key, remainingCount);
      else this.openReadCounts.delete(key);
    });
  }
}
