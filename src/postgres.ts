export { createPostgresStore, type PostgresStoreOptions } from './stores/backends/postgres/index.ts';
