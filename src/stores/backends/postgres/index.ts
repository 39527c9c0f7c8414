import type { Pool } from 'pg';
import { checkArgument, checkOptions, durationValidator } from '../../../core/options.ts';
import { getByteLength } from '../../batch.ts';
import { identifierValidator } from '../../checks.ts';
import { CREATE_STORE_VALIDATORS, createStore, type CreateStoreOptions } from '../../local/create-store.ts';
import type { Store } from '../../store.ts';
import { PostgresBackend } from './postgres-backend.ts';

/** The options of `createPostgresStore`. */
export interface PostgresStoreOptions extends CreateStoreOptions {
  /** The schema that the store creates and uses. It is also the name of its LISTEN channel. Default: `'rx_tide'`. */
  readonly schema?: string | undefined;
  /** How long a call is retried before it fails with `STORE_UNAVAILABLE`. Default: 30,000. */
  readonly timeout?: number | undefined;
  /** How often live reads poll for the changes that LISTEN did not deliver, in milliseconds. Default: 1,000. */
  readonly pollInterval?: number | undefined;
}

/** PostgreSQL truncates a longer identifier, so two schemas could collide. */
const MAX_IDENTIFIER_BYTES = 63;

/**
 * Stores streams in PostgreSQL. The first call creates the store's tables in a schema of their own.
 *
 * ```ts
 * await using store = createPostgresStore(new Pool({ connectionString }));
 * await store.stream('orders').append([{ id: 1 }], { transaction: client });
 * ```
 * @param pool A `pg` pool, which `close()` leaves open. Live reads use one more connection with the same settings.
 * @param options `schema`, `timeout`, `pollInterval`, `limits`, `interceptors`, `codec` and `scheduler`.
 */
export function createPostgresStore(pool: Pool, options: PostgresStoreOptions = {}): Store {
  checkArgument('createPostgresStore', 'pool', pool, [
    'a pg Pool',
    (value) => typeof (value as Partial<Pool> | null)?.totalCount === 'number',
  ]);
  checkOptions('createPostgresStore', options, {
    ...CREATE_STORE_VALIDATORS,
    schema: [
      `a string of 1 to ${MAX_IDENTIFIER_BYTES} bytes with no control character, other than "$user"`,
      // In a search_path, even a quoted `$user` stands for the schema of the current role.
      (value) =>
        identifierValidator[1](value) &&
        value !== '$user' &&
        getByteLength(value as string) <= MAX_IDENTIFIER_BYTES,
    ],
    timeout: durationValidator,
    pollInterval: [
      'a number of milliseconds from 1 to 3,600,000',
      (value) => typeof value === 'number' && value >= 1 && value <= 3_600_000,
    ],
  });
  const { schema = 'rx_tide', timeout = 30_000, pollInterval = 1000, ...storeOptions } = options;
  return createStore(new PostgresBackend(pool, { schema, timeout, pollInterval }), storeOptions);
}
