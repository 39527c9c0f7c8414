import { once } from 'node:events';
import { connect, createServer, type AddressInfo } from 'node:net';
import { Redis } from 'ioredis';
import { redisStore } from 'rx-tide/redis';
import { expect, it, onTestFinished, vi } from 'vitest';
import { freePort } from '../../../support/programs.js';
import { startRedis } from '../../../support/redis.ts';
import { readBodies, closeAfterTest, READ_AVAILABLE } from '../../each-store.ts';

const LONG_TIMEOUT = { timeout: 50_000 };

async function startTestRedis(config: string[] = []) {
  const redis = await startRedis(config);
  onTestFinished(redis.stop);
  return redis;
}

const createClient = (port: number, options = {}) =>
  new Redis(port, '127.0.0.1', { lazyConnect: true, ...options });

it('keeps every batch once when eight stores write one stream at once', async () => {
  const { client } = await startTestRedis();
  const streams = Array.from({ length: 8 }, () => closeAfterTest(redisStore(client)).stream<string>('s'));
  const offsetsByWriter = await Promise.all(
    streams.map(async (stream, writer) => {
      const offsets: number[] = [];
      for (let n = 0; n < 40; n++) offsets.push((await stream.append([`${writer}.${n}`])).firstOffset);
      return offsets;
    }),
  );
  const bodies = await readBodies(streams[0]);
  expect(bodies).toHaveLength(320);
  for (const [writer, offsets] of offsetsByWriter.entries()) {
    expect(offsets.map((offset) => bodies[offset])).toEqual(offsets.map((_, n) => `${writer}.${n}`));
  }
});

/** A stream whose first append of "unlucky" reaches Redis, and loses its reply once `meanwhile` has run. */
async function openWithLostReply(port: number, meanwhile: () => Promise<unknown>) {
  let sent = 0;
  const proxy = createServer((near) => {
    const far = connect(port, '127.0.0.1');
    let shouldDropReply = false;
    near.on('data', (bytes) => {
      if (bytes.includes('"unlucky"') && sent++ === 0) shouldDropReply = true;
      far.write(bytes);
    });
    far.on('data', (bytes) =>
      shouldDropReply ? void meanwhile().then(() => near.destroy()) : near.write(bytes),
    );
    near.on('error', () => {}).on('close', () => far.destroy());
    far.on('error', () => {});
  }).listen(0, '127.0.0.1');
  await once(proxy, 'listening');
  onTestFinished(() => void proxy.close());
  const stream = closeAfterTest(redisStore(createClient((proxy.address() as AddressInfo).port))).stream('s');
  await stream.append(['first']);
  return { stream, sent: () => sent };
}

it('writes a plain append once when its reply is lost and another writer appends in between', async () => {
  const redis = await startTestRedis();
  const direct = closeAfterTest(redisStore(redis.client)).stream('s');
  const { stream, sent } = await openWithLostReply(redis.port, () => direct.append(['between']));
  expect(await stream.append(['unlucky'])).toEqual({ firstOffset: 1, lastOffset: 1 });
  expect([sent(), await readBodies(direct)]).toEqual([2, ['first', 'unlucky', 'between']]);
});

it('acknowledges a stored append that is sent again once Redis is full', async () => {
  const { client, port } = await startTestRedis();
  const { stream, sent } = await openWithLostReply(port, () => client.config('SET', 'maxmemory', '1'));
  expect(await stream.append(['unlucky'])).toEqual({ firstOffset: 1, lastOffset: 1 });
  expect([sent(), await readBodies(stream)]).toEqual([2, ['first', 'unlucky']]);
});

it('survives a restart, and marks pages as behind meanwhile', async () => {
  const redis = await startTestRedis(['appendonly yes', 'appendfsync always']);
  const stream = closeAfterTest(redisStore(redis.client)).stream('s');
  await stream.append([1]);
  const pages: any[] = [];
  const reading = stream.values().forEach((page) => void pages.push(page));
  await expect.poll(() => redis.client.pubsub('CHANNELS'), LONG_TIMEOUT).toHaveLength(1);
  await expect.poll(() => pages.at(-1).lastOffset, LONG_TIMEOUT).toBe(0);
  await redis.kill();
  await expect.poll(() => pages.at(-1).behind, LONG_TIMEOUT).toBe(true);
  const appending = stream.append([2]);
  await redis.restart();
  await appending;
  await stream.close();
  await reading;
  expect(pages.flatMap(({ values }) => values)).toEqual([1, 2]);
});

it('neither acknowledges nor shows a record that its replica lacks', async () => {
  const primary = await startTestRedis();
  const replica = await startTestRedis([`replicaof 127.0.0.1 ${primary.port}`]);
  await expect.poll(() => primary.client.info('replication'), LONG_TIMEOUT).toContain('state=online');
  const defaultStream = closeAfterTest(redisStore(primary.client)).stream('s');
  const shortTimeoutStream = closeAfterTest(redisStore(primary.client, { timeout: 2000 })).stream('s');
  const first = { producer: { id: 'p', attempt: 0, sequence: 0 } };
  await expect.poll(() => shortTimeoutStream.append([1], first), LONG_TIMEOUT).toBeDefined();
  process.kill(replica.pid, 'SIGSTOP');
  await expect(shortTimeoutStream.append([2])).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE' });
  await expect(shortTimeoutStream.take({ ...READ_AVAILABLE, timeout: 700 })).rejects.toMatchObject({
    code: 'NO_ANSWER',
  });
  process.kill(replica.pid, 'SIGCONT');
  expect(await readBodies(defaultStream)).toEqual([1, 2]);
});

it('waits 20 seconds for a replica that was promoted, from the time it is found missing', async () => {
  const primary = await startTestRedis();
  const replica = await startTestRedis([`replicaof 127.0.0.1 ${primary.port}`]);
  await expect.poll(() => primary.client.info('replication'), LONG_TIMEOUT).toContain('state=online');
  const stream = closeAfterTest(redisStore(primary.client, { timeout: 1500 })).stream('s');
  await expect.poll(() => stream.append([1]), LONG_TIMEOUT).toBeDefined();
  const clock = vi.spyOn(performance, 'now').mockReturnValue(performance.now() + 3_600_000);
  onTestFinished(() => clock.mockRestore());
  await replica.client.replicaof('NO', 'ONE');
  await expect.poll(() => primary.client.info('replication'), LONG_TIMEOUT).toContain('connected_slaves:0');
  await expect(stream.append([2])).rejects.toMatchObject({
    code: 'STORE_UNAVAILABLE',
    message: expect.stringContaining('0 of 1 replicas'),
  });
  clock.mockReturnValue(performance.now() + 19_000);
  await expect(stream.append([3])).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE' });
  clock.mockReturnValue(performance.now() + 1001);
  await expect.poll(() => stream.append([4]), LONG_TIMEOUT).toBeDefined();
});

it('rejects appends when Redis is full, and still reads, truncates and deletes', async () => {
  const { client } = await startTestRedis();
  const stream = closeAfterTest(redisStore(client)).stream('s');
  await stream.append([1, 2]);
  await client.config('SET', 'maxmemory', '1');
  const rejected = expect(stream.append([3])).rejects.toMatchObject({ code: 'STORE_FULL' });
  // The truncate comes while that append is on its way.
  await new Promise(setImmediate);
  await Promise.all([stream.truncate(1), rejected]);
  expect(await readBodies(stream)).toEqual([2]);
  await stream.delete();
  expect((await client.keys('*')).filter((key) => !key.includes(':receipt:'))).toEqual([]);
});

it('gives WAIT a write to count for a read of a full Redis', async () => {
  const primary = await startTestRedis(['repl-ping-replica-period 3600']);
  await startTestRedis([`replicaof 127.0.0.1 ${primary.port}`]);
  await expect.poll(() => primary.client.info('replication'), LONG_TIMEOUT).toContain('state=online');
  const stream = closeAfterTest(redisStore(primary.client)).stream('s');
  await stream.append([1]);
  await primary.client.config('SET', 'maxmemory', '1');
  await primary.client.config('RESETSTAT');
  expect(await readBodies(stream)).toEqual([1]);
  expect(await primary.client.info('commandstats')).toMatch(/cmdstat_set:calls=[1-9]/);
});

it('fails a read of records that Redis has evicted', async () => {
  const { client } = await startTestRedis();
  const stream = closeAfterTest(redisStore(client)).stream('s');
  await stream.append([1]);
  await client.del(await client.keys('*:log:*'));
  await expect(stream.take(READ_AVAILABLE)).rejects.toMatchObject({
    code: 'STORE_FAILED',
    details: { offset: 0 },
  });
});

it('rejects a stream in a newer format', async () => {
  const { client } = await startTestRedis();
  const stream = closeAfterTest(redisStore(client)).stream('s');
  await stream.append([1]);
  await client.hset((await client.keys('*:states'))[0], '\0s', '[2]');
  await expect(stream.append([2])).rejects.toMatchObject({ code: 'STORE_FORMAT' });
});

it("uses the client's database and key prefix", async () => {
  const { client, port } = await startTestRedis();
  const stream = closeAfterTest(redisStore(createClient(port, { db: 3, keyPrefix: 'app:' }))).stream('s');
  await stream.append([1]);
  expect(await readBodies(stream)).toEqual([1]);
  await client.select(3);
  expect(new Set((await client.keys('*')).map((key) => key.split('{')[0]))).toEqual(
    new Set(['app:rx-tide:']),
  );
});

it('reports the cause of a connection or authentication failure', async () => {
  const absent = closeAfterTest(redisStore(createClient(await freePort()), { timeout: 1000 }));
  await expect(absent.stream('s').append([1])).rejects.toMatchObject({
    code: 'STORE_UNAVAILABLE',
    message: expect.stringContaining('ECONNREFUSED'),
  });
  const { client, port } = await startTestRedis();
  await client.config('SET', 'requirepass', 'right');
  const rejected = closeAfterTest(redisStore(createClient(port, { password: 'wrong' })));
  await expect(rejected.stream('s').append([1])).rejects.toMatchObject({
    code: 'STORE_FAILED',
    message: expect.stringContaining('WRONGPASS'),
  });
});
