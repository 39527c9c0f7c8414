import {
  memoryStore,
  remoteStore,
  type CreateStoreOptions,
  type Store,
  type StoreOptions,
  type Stream,
} from 'rx-tide';
import { diskStore } from 'rx-tide/node';
import { createPostgresStore } from 'rx-tide/postgres';
import { redisStore } from 'rx-tide/redis';
import { streamHandler } from 'rx-tide/server';
import { afterAll, beforeAll, describe, onTestFinished } from 'vitest';
import { createTempDirectory } from '../support/directories.ts';
import { startPostgres, type PostgresServer } from '../support/postgres.ts';
import { startRedis, type RedisServer } from '../support/redis.ts';
import { listen } from '../support/server.ts';

/** Opens an empty store. `reopen` opens the same data as a second process would; in memory it is the store itself. */
export type Open = (options?: CreateStoreOptions) => Store & { reopen: () => Store };

/** Closes a store when the test ends. */
export function closeAfterTest(store: Store) {
  onTestFinished(() => store.close());
  return store;
}

const withReopen = (open: () => Store) =>
  Object.assign(closeAfterTest(open()), { reopen: () => closeAfterTest(open()) });

/** Declares the same tests for each local store. */
export function describeEachStore(declare: (open: Open) => void) {
  describe('memoryStore', () => {
    declare((options) => {
      const store = memoryStore(options);
      return withReopen(() => store);
    });
  });

  describe('diskStore', () => {
    declare((options) => {
      const directory = createTempDirectory();
      return withReopen(() => diskStore(directory, options));
    });
  });

  describe('redisStore', { tags: 'service' }, () => {
    let redis: RedisServer;
    let stores = 0;
    beforeAll(async () => void (redis = await startRedis()));
    afterAll(() => redis.stop());
    declare((options) => {
      const prefix = `store-${stores++}`;
      return withReopen(() => redisStore(redis.client, { ...options, prefix }));
    });
  });

  describe('createPostgresStore', { tags: 'service' }, () => {
    let postgres: PostgresServer;
    let storeCount = 0;
    beforeAll(async () => void (postgres = await startPostgres()));
    afterAll(() => postgres.stop());
    declare((options) => {
      const schema = `store_${storeCount++}`;
      return withReopen(() => createPostgresStore(postgres.pool, { ...options, schema }));
    });
  });
}

/** Serves `store` until the test ends, and returns a client of it. */
export async function openRemote(store: Store, options?: StoreOptions) {
  return closeAfterTest(remoteStore(await listen(streamHandler(store, { authorize: () => true })), options));
}

/** Declares the same tests for each local store, and for a remote one. */
export function describeEachStoreAndRemote(
  declare: (open: (options?: StoreOptions) => Store | Promise<Store>) => void,
) {
  describeEachStore(declare);
  describe('remoteStore', () =>
    declare((options) => openRemote(memoryStore({ limits: options?.limits }), options)));
}

/** Options that read the available records without waiting. */
export const READ_AVAILABLE = { timeout: 50_000, idle: 0, maxRecords: Infinity, maxBytes: Infinity };

export async function readBodies<T>(stream: Stream<T>, after?: number) {
  return (await stream.take({ ...READ_AVAILABLE, after })).records.map(({ body }) => body);
}
