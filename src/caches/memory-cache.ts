import { LRUCache } from 'lru-cache';
import type { Cache } from '../core/cache.ts';
import { checkOptions } from '../core/options.ts';

/** The options of `memoryCache`. */
export interface MemoryCacheOptions {
  /** The size limit, at two bytes per character. Eviction is least recently used. Default: 64 MiB. */
  readonly maxBytes?: number | undefined;
}

/**
 * Caches results and checkpoints for the lifetime of the page or process.
 *
 * ```ts
 * await processBuffered(csv(file), request, { cache: memoryCache() });
 * ```
 *
 * @param options The size limit.
 * @throws `INVALID_OPTION` for an invalid option.
 */
export function memoryCache(options: MemoryCacheOptions = {}): Cache {
  checkOptions('memoryCache', options, {
    maxBytes: ['an integer above 0', (value) => Number.isSafeInteger(value) && (value as number) > 0],
  });
  const entries = new LRUCache<string, string>({
    maxSize: options.maxBytes ?? 64 * 2 ** 20,
    sizeCalculation: (value, key) => 2 * (value.length + key.length) + 1,
  });
  return {
    get: (key) => entries.get(key),
    set: (key, value) => void entries.set(key, value),
    delete: (key) => void entries.delete(key),
  };
}
