import {
  durationValidator,
  checkArgument,
  checkOptions,
  createEnumValidator,
} from '../../../core/options.ts';
import { nonNegativeIntegerValidator } from '../../checks.ts';
import { CREATE_STORE_VALIDATORS, createStore, type CreateStoreOptions } from '../../local/create-store.ts';
import type { Store } from '../../store.ts';
import type { Client } from './connection.ts';
import { RedisBackend } from './redis-backend.ts';

/** The options of `redisStore`. */
export interface RedisStoreOptions extends CreateStoreOptions {
  /** The prefix of every key and channel, so that several stores can share a Redis. Default: `'rx-tide'`. */
  readonly prefix?: string | undefined;
  /** How many replicas must hold a write before it is acknowledged or read. Default: all that the primary has. */
  readonly replicas?: number | undefined;
  /** `'volatile'` allows writes to a Redis that has neither an append-only file nor a replica. Default: `'durable'`. */
  readonly durability?: 'durable' | 'volatile' | undefined;
  /** How long a call is retried before it fails with `STORE_UNAVAILABLE`. Default: 30,000. */
  readonly timeout?: number | undefined;
}

/**
 * Stores streams in Redis or Valkey: standalone, under Sentinel or as a cluster. It copies the settings of an
 * ioredis client and opens its own connections, which `close()` ends.
 *
 * ```ts
 * const store = redisStore(new Redis(url, { lazyConnect: true }));
 * ```
 * @param client An ioredis `Redis` or `Cluster`.
 * @param options `prefix`, `replicas`, `durability`, `timeout`, `limits`, `interceptors`, `codec` and `scheduler`.
 */
export function redisStore(client: Client, options: RedisStoreOptions = {}): Store {
  checkArgument('redisStore', 'client', client, [
    'an ioredis Redis or Cluster',
    (value) => typeof (value as Partial<Client> | null)?.pipeline === 'function',
  ]);
  checkOptions('redisStore', options, {
    ...CREATE_STORE_VALIDATORS,
    prefix: [
      'letters, digits, dots, dashes and underscores',
      (value) => typeof value === 'string' && /^[\w.-]+$/.test(value),
    ],
    replicas: nonNegativeIntegerValidator,
    durability: createEnumValidator('durable', 'volatile'),
    timeout: durationValidator,
  });
  const { prefix = 'rx-tide', replicas, durability = 'durable', timeout = 30_000, ...storeOptions } = options;
  return createStore(new RedisBackend(client, { prefix, replicas, durability, timeout }), storeOptions);
}
