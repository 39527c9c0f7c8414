export { diskCache, type DiskCacheOptions } from './caches/disk-cache.ts';
export * from './sources/node/index.ts';
export * from './stores/backends/sqlite/index.ts';
export { readRows } from './threads/read-rows.ts';
export * from './watch/index.ts';
