import { resolve } from 'node:path';
import { checkArgument, checkOptions, durationValidator } from '../../../core/options.ts';
import { CREATE_STORE_VALIDATORS, createStore, type CreateStoreOptions } from '../../local/create-store.ts';
import type { Store } from '../../store.ts';
import { SqliteBackend } from './sqlite-backend.ts';

/** The options of `diskStore`. */
export interface DiskStoreOptions extends CreateStoreOptions {
  /** How long a call waits for another process's lock before it fails with `STORE_UNAVAILABLE`. Default: 10,000. */
  readonly timeout?: number | undefined;
}

/**
 * Stores streams in a SQLite database in a directory, which several processes may share. An append is synced before it
 * is acknowledged. The first call that needs the directory creates, opens or migrates it.
 *
 * ```ts
 * await using store = diskStore('./streams');
 * await store.stream('orders').append([{ id: 1 }]);
 * ```
 * @param directory A path on a local file system.
 * @param options `timeout`, `limits`, `interceptors`, `codec` and `scheduler`.
 */
export function diskStore(directory: string, options: DiskStoreOptions = {}): Store {
  checkArgument('diskStore', 'directory', directory, [
    'a path',
    (value) => typeof value === 'string' && value !== '',
  ]);
  checkOptions('diskStore', options, { ...CREATE_STORE_VALIDATORS, timeout: durationValidator });
  const { timeout = 10_000, ...storeOptions } = options;
  return createStore(new SqliteBackend(resolve(directory), timeout), storeOptions);
}
