import { createPostgresStore } from 'rx-tide/postgres';
import { startPostgres } from '../../support/postgres.ts';
import { testConformance } from './conformance.ts';

testConformance(async () => {
  const postgres = await startPostgres();
  return { store: createPostgresStore(postgres.pool), cleanUp: postgres.stop };
});
