import { getErrorMessage, TideError } from '../../core/errors.ts';
import type { Store } from '../../stores/store.ts';
import { warn } from '../output.ts';

export interface StoreFlags {
  readonly dir: string;
  readonly redis?: string;
  readonly durability?: 'durable' | 'volatile';
  readonly postgres?: string;
}

function throwFlagError(option: string, problem: string): never {
  throw new TideError('INVALID_OPTION', `--${option} ${problem}.`, { option });
}

async function openRedisStore(
  url: string,
  { durability }: StoreFlags,
  resources: AsyncDisposableStack,
): Promise<Store> {
  if (!/^rediss?:\/\//.test(url) || !URL.canParse(url))
    throwFlagError('redis', 'takes a redis:// or rediss:// URL');
  const { Redis } = await import('ioredis').catch(() =>
    throwFlagError('redis', 'requires: npm install ioredis'),
  );
  const { redisStore } = await import('../../stores/backends/redis/index.ts');
  const client = new Redis(url, { lazyConnect: true });
  resources.defer(() => client.disconnect());
  let lastError: string | undefined;
  let hasConnected = false;
  client.on('ready', () => (lastError = undefined));
  client.on('error', (error) => {
    if (hasConnected && lastError !== getErrorMessage(error)) warn(`Redis: ${getErrorMessage(error)}`);
    lastError = getErrorMessage(error);
  });
  await client.connect().catch((error: unknown) => {
    const message = `Cannot connect to Redis at ${new URL(url).host}: ${lastError ?? getErrorMessage(error)}.`;
    throw new TideError('STORE_UNAVAILABLE', message);
  });
  hasConnected = true;
  return redisStore(client, { durability });
}

async function openPostgresStore(url: string, resources: AsyncDisposableStack): Promise<Store> {
  if (!/^postgres(?:ql)?:\/\//.test(url))
    throwFlagError('postgres', 'takes a postgres:// or postgresql:// URL');
  const { default: pg } = await import('pg').catch(() =>
    throwFlagError('postgres', 'requires: npm install pg'),
  );
  const { createPostgresStore } = await import('../../stores/backends/postgres/index.ts');
  const pool = new pg.Pool({ connectionString: url, connectionTimeoutMillis: 10_000 });
  pool.on('error', (error) => warn(`PostgreSQL: ${getErrorMessage(error)}`));
  resources.defer(() => pool.end());
  await Promise.try(() => pool.query('SELECT')).catch((error: NodeJS.ErrnoException) => {
    throw new TideError('STORE_UNAVAILABLE', `Cannot connect to PostgreSQL: ${error.message || error.code}.`);
  });
  return createPostgresStore(pool);
}

/** No message contains a URL, which may include a password. The store and its connections are closed with `resources`. */
export async function openStore(flags: StoreFlags, resources: AsyncDisposableStack): Promise<Store> {
  const { dir, redis, postgres } = flags;
  let store: Store;
  if (redis !== undefined) store = await openRedisStore(redis, flags, resources);
  else if (flags.durability) throwFlagError('durability', 'requires --redis');
  else if (postgres !== undefined) store = await openPostgresStore(postgres, resources);
  else store = (await import('../../stores/backends/sqlite/index.ts')).diskStore(dir);
  resources.use(store);
  // An unusable store fails the command, instead of its first request.
  await store.list({ limit: 1 });
  return store;
}
