// Kills a PostgreSQL server with SIGKILL under write load, and checks that no acknowledged batch is lost, torn or
// repeated. Run `npm run build`, then `node scripts/kill-postgres.js [killCount]`.
import { setTimeout as sleep } from 'node:timers/promises';
import { createPostgresStore } from '../dist/postgres.js';
import { startPostgres } from '../spec/support/postgres.ts';
import { checkWritesSurvive } from '../spec/support/write-load.ts';

const killCount = Number(process.argv[2] ?? 30);
// The store must override this setting, with which a kill would lose commits.
const postgres = await startPostgres(['synchronous_commit=off']);

async function killAndRestart() {
  await sleep(Math.random() * 200);
  await postgres.kill();
  await postgres.restart();
}

try {
  const openStore = () => createPostgresStore(postgres.pool);
  const batchCount = await checkWritesSurvive(openStore, ['a', 'b'], killAndRestart, killCount);
  console.log(`${killCount} kills, ${batchCount} acknowledged batches: none lost, torn or repeated`);
} finally {
  await postgres.stop();
}
