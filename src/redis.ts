export { redisStore, type RedisStoreOptions } from './stores/backends/redis/index.ts';
