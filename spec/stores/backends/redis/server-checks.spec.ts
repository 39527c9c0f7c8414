import { Redis } from 'ioredis';
import { redisStore } from 'rx-tide/redis';
import { expect, it, onTestFinished } from 'vitest';
import { startRedis } from '../../../support/redis.ts';
import { startServer } from '../../../support/server.ts';
import { closeAfterTest, READ_AVAILABLE, readBodies } from '../../each-store.ts';

const LONG_TIMEOUT = { timeout: 50_000 };

async function startTestRedis(config: string[] = []) {
  const redis = await startRedis(config);
  onTestFinished(redis.stop);
  return redis;
}

async function startReplica(primary) {
  const replica = await startTestRedis([`replicaof 127.0.0.1 ${primary.port}`]);
  await expect.poll(() => primary.client.info('replication'), LONG_TIMEOUT).toContain('state=online');
  return replica;
}

const openStream = (client, options = {}) => closeAfterTest(redisStore(client, options)).stream('s');
const storeFailed = (text: string) => ({ code: 'STORE_FAILED', message: expect.stringContaining(text) });

async function openStreamAsUser({ client, port }, rules: string[]) {
  await client.call('ACL', 'SETUSER', 'limited', 'on', '>password', '~*', '&*', '+@all', ...rules);
  const options = { username: 'limited', password: 'password', lazyConnect: true, enableReadyCheck: false };
  return openStream(new Redis(port, '127.0.0.1', options));
}

it.each(['allkeys-lru', 'allkeys-random', 'volatile-lru'])(
  'rejects maxmemory-policy %s before any write',
  async (policy) => {
    const { client } = await startTestRedis([`maxmemory-policy ${policy}`]);
    const stream = openStream(client, { durability: 'volatile' });
    await expect(stream.append([1])).rejects.toMatchObject(storeFailed(`maxmemory-policy ${policy}`));
    await expect(stream.take(READ_AVAILABLE)).rejects.toMatchObject(storeFailed('noeviction'));
    expect(await client.dbsize()).toBe(0);
    await client.config('SET', 'maxmemory-policy', 'noeviction');
    expect(await stream.append([1])).toMatchObject({ firstOffset: 0 });
  },
);

it('checks the eviction policy again when it reconnects', async () => {
  const { client } = await startTestRedis();
  const stream = openStream(client);
  await stream.append([1]);
  await client.config('SET', 'maxmemory-policy', 'allkeys-lru');
  await client.client('KILL', 'TYPE', 'normal');
  await expect(stream.describe()).rejects.toMatchObject(storeFailed('allkeys-lru'));
  await expect(stream.append([2])).rejects.toMatchObject(storeFailed('allkeys-lru'));
});

it("requires an append-only file, a replica or durability: 'volatile'", async () => {
  const primary = await startTestRedis(['appendonly no']);
  const stream = openStream(primary.client);
  await expect(stream.append([0])).rejects.toMatchObject(storeFailed("durability: 'volatile'"));
  expect(await openStream(primary.client, { durability: 'volatile' }).append([1])).toMatchObject({
    firstOffset: 0,
  });
  expect(
    (await fetch(`${(await startServer(['--redis', primary.url, '--durability', 'volatile'])).url}/health`))
      .ok,
  ).toBe(true);
  await startReplica(primary);
  expect(await stream.append([2])).toMatchObject({ firstOffset: 1 });
  await expect(openStream(primary.client, { replicas: 0 }).append([3])).rejects.toMatchObject(
    storeFailed('restart'),
  );
});

it.each([[['b2']], [['b2', 'b3', 'b4']]])(
  'fails a reader whose history was rolled back and replaced by %j',
  async (newBodies) => {
    const redis = await startTestRedis(['appendonly no']);
    const options = { durability: 'volatile' };
    const writer = openStream(redis.client, options);
    await writer.append(['a0', 'a1']);
    await redis.client.save();
    await writer.append(['a2', 'a3']);
    const reader = openStream(redis.client, options);
    const received: unknown[] = [];
    const outcome = reader
      .values()
      .forEach(({ values }) => void received.push(...values))
      .catch((error) => error);
    const { cursor } = await reader.take(READ_AVAILABLE);
    await expect.poll(() => received, LONG_TIMEOUT).toHaveLength(4);
    await redis.kill();
    await redis.restart();
    await writer.append(newBodies);
    expect(await outcome).toMatchObject({ code: 'RANGE_UNAVAILABLE' });
    expect(received).toEqual(['a0', 'a1', 'a2', 'a3']);
    await expect(reader.take({ ...READ_AVAILABLE, after: cursor })).rejects.toMatchObject({
      code: 'RANGE_UNAVAILABLE',
    });
  },
);

it.each(['resetchannels', '-info', '-publish', '-hset', '-zadd', '-set'])(
  'stores nothing for a user with the ACL rule %s',
  async (rule) => {
    const redis = await startTestRedis();
    const stream = await openStreamAsUser(redis, [rule]);
    await expect(stream.append([1])).rejects.toMatchObject({ code: 'STORE_FAILED' });
    expect(await redis.client.dbsize()).toBe(0);
  },
);

it('stores nothing for a user who may not run WAIT', async () => {
  const primary = await startTestRedis();
  await startReplica(primary);
  await expect((await openStreamAsUser(primary, ['-wait'])).append([1])).rejects.toMatchObject(
    storeFailed('NOPERM'),
  );
  expect(await primary.client.dbsize()).toBe(0);
});

it('stores nothing when a key of the store has another type', async () => {
  const { client } = await startTestRedis();
  for (let bucket = 0; bucket < 64; bucket++) await client.set(`rx-tide:{${bucket}}:names`, 'text');
  await expect(openStream(client).append([1])).rejects.toMatchObject(storeFailed('WRONGTYPE'));
  expect(await client.dbsize()).toBe(64);
});

it('fails the live read of a user without channels', async () => {
  const stream = await openStreamAsUser(await startTestRedis(), ['resetchannels']);
  await expect(stream.take({ ...LONG_TIMEOUT, idle: Infinity })).rejects.toMatchObject(
    storeFailed('subscription'),
  );
});

it('calls INFO from no script', async () => {
  const { client } = await startTestRedis();
  const monitor = await client.monitor();
  onTestFinished(() => monitor.disconnect());
  const scriptCommands = new Set<string>();
  monitor.on(
    'monitor',
    (_, [command], source) => source === 'lua' && scriptCommands.add(command.toUpperCase()),
  );
  const store = closeAfterTest(redisStore(client));
  await store.stream('s').append([1]);
  await readBodies(store.stream('s'));
  await store.list();
  await expect
    .poll(() => [...scriptCommands])
    .toEqual(expect.arrayContaining(['XADD', 'TIME', 'ZRANGEBYLEX', 'ZRANGEBYSCORE']));
  expect(scriptCommands).not.toContain('INFO');
});

it('stalls 150 busy streams for the 20 seconds of a lost replica, with shared WAITs, and fails none', async () => {
  const primary = await startTestRedis(['appendonly no']);
  const replica = await startReplica(primary);
  const store = closeAfterTest(redisStore(primary.client));
  const appendToAll = (body) =>
    Promise.all(Array.from({ length: 150 }, (_, index) => store.stream(`s${index}`).append([body])));
  await appendToAll(0);
  await replica.kill();
  await primary.client.config('RESETSTAT');
  const startTime = performance.now();
  const results = await appendToAll(1);
  expect(performance.now() - startTime).toBeGreaterThan(19_900);
  expect(new Set(results.map(({ firstOffset }) => firstOffset))).toEqual(new Set([1]));
  // Each WAIT lasts 500 ms, and the default timeout of 30 seconds bounds the stall.
  expect(
    Number(/cmdstat_wait:calls=(\d+)/.exec(await primary.client.info('commandstats'))![1]),
  ).toBeLessThanOrEqual(60);
});
