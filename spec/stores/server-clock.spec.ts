import { createPostgresStore } from 'rx-tide/postgres';
import { redisStore } from 'rx-tide/redis';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { startPostgres } from '../support/postgres.ts';
import { startRedis } from '../support/redis.ts';
import { closeAfterTest, READ_AVAILABLE } from './each-store.ts';

const YEAR_MS = 365 * 86_400_000;

const SERVERS = {
  async Redis() {
    const { client, stop } = await startRedis();
    return { open: () => redisStore(client), stop };
  },
  async PostgreSQL() {
    const { pool, stop } = await startPostgres();
    return { open: () => createPostgresStore(pool), stop };
  },
};

describe.each(Object.entries(SERVERS))('on %s', (_, startServer) => {
  it("uses the server's clock when the local one is a year ahead or behind", async () => {
    const { open, stop } = await startServer();
    onTestFinished(stop);
    const getRealTime = Date.now;
    const localClock = vi.spyOn(Date, 'now');
    onTestFinished(() => localClock.mockRestore());
    for (const skew of [YEAR_MS, -YEAR_MS]) {
      localClock.mockImplementation(() => getRealTime() + skew);
      const stream = closeAfterTest(open()).stream(`s${skew}`);
      await stream.create({ retention: 3_600_000 });
      for (const body of [1, 2]) await stream.append([body]);
      await closeAfterTest(open())
        .stream(`expired${skew}`)
        .create({ expiresAt: getRealTime() - 60_000 });
      const { records } = await stream.take(READ_AVAILABLE);
      expect(records.map(({ time }) => Math.abs(time - getRealTime()) < 60_000)).toEqual([true, true]);
      expect((await closeAfterTest(open()).list({ prefix: 'expired' })).streams).toEqual([]);
    }
  });
});
