import { Cluster, Redis } from 'ioredis';
import { redisStore } from 'rx-tide/redis';
import { checkStoreContract } from 'rx-tide/testing';
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { freePort } from '../../../support/programs.js';
import { startRedis, type RedisServer } from '../../../support/redis.ts';
import { checkWritesSurvive } from '../../../support/write-load.ts';

const waitUntil = (check: () => unknown) => vi.waitFor(check, { timeout: 100_000, interval: 50 });

it('loses and repeats nothing when the primary is killed under load, with Sentinel watching', async () => {
  const start = async (config: string[], options?: { sentinel: boolean }) => {
    const server = await startRedis(options ? config : ['appendonly no', ...config], options);
    onTestFinished(server.stop);
    return server;
  };
  const primary = await start([]);
  for (let replicas = 0; replicas < 2; replicas++) await start([`replicaof 127.0.0.1 ${primary.port}`]);
  await waitUntil(async () =>
    expect((await primary.client.info('replication')).match(/state=online/g)).toHaveLength(2),
  );
  const watching = [
    `monitor main 127.0.0.1 ${primary.port} 1`,
    'down-after-milliseconds main 1500',
    'failover-timeout main 5000',
  ];
  const sentinel = await start(
    watching.map((line) => `sentinel ${line}`),
    { sentinel: true },
  );
  await waitUntil(async () =>
    expect(
      String(await sentinel.client.call('SENTINEL', 'REPLICAS', 'main')).match(/master-link-status,ok/g),
    ).toHaveLength(2),
  );

  const client = new Redis({
    sentinels: [{ host: '127.0.0.1', port: sentinel.port }],
    name: 'main',
    lazyConnect: true,
  });
  await checkWritesSurvive(() => redisStore(client), ['orders'], primary.kill);
}, 180_000);

describe('a cluster of three primaries, one with a replica', () => {
  const nodes: RedisServer[] = [];
  const open = () =>
    redisStore(new Cluster([{ host: '127.0.0.1', port: nodes[1].port }], { lazyConnect: true }));

  beforeAll(async () => {
    const buses: number[] = [];
    for (let index = 0; index < 4; index++) {
      buses.push(await freePort());
      nodes.push(
        await startRedis([
          'cluster-enabled yes',
          `cluster-port ${buses[index]}`,
          'cluster-node-timeout 2000',
          'repl-ping-replica-period 1',
        ]),
      );
      const { client } = nodes[index];
      await client.call('CLUSTER', 'SET-CONFIG-EPOCH', index + 1);
      if (index < 3)
        await client.call('CLUSTER', 'ADDSLOTSRANGE', index * 5462, Math.min(index * 5462 + 5461, 16_383));
      for (let right = 0; right < index; right++)
        await client.call('CLUSTER', 'MEET', '127.0.0.1', nodes[right].port, buses[right]);
    }
    await waitUntil(async () => nodes[3].client.cluster('REPLICATE', await nodes[0].client.cluster('MYID')));
    await waitUntil(async () => expect(await nodes[0].client.info('replication')).toContain('state=online'));
    for (const { client } of nodes) {
      await waitUntil(async () => expect(await client.cluster('INFO')).toContain('cluster_state:ok'));
      await waitUntil(async () => expect(await client.cluster('NODES')).toContain('slave'));
    }
  });
  afterAll(() => Promise.all(nodes.map((node) => node.stop())));

  checkStoreContract(open, { test: it });

  it('spreads streams over the nodes, and loses nothing when a primary is killed under load', async () => {
    const names = ['a', 'b', 'c', 'd', 'e', 'f', 'orders', 'chat-42'];
    await checkWritesSurvive(open, names, async () => {
      for (const { client } of nodes) expect(await client.keys('*:log:*')).not.toEqual([]);
      await nodes[0].kill();
    });
  }, 180_000);
});
