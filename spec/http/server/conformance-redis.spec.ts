import { redisStore } from 'rx-tide/redis';
import { startRedis } from '../../support/redis.ts';
import { testConformance } from './conformance.ts';

testConformance(async () => {
  const redis = await startRedis();
  return { store: redisStore(redis.client), cleanUp: redis.stop };
});
