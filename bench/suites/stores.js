import { spawn } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { freePort, program } from '../../spec/support/programs.js';

const WRITER_COUNT = 64;
const BATCH_SIZE = 100;
const PAGE_SIZE = 1000;
const ROOT = fileURLToPath(new URL('../..', import.meta.url));

/** About 100 bytes of JSON. */
const createBody = (id) => ({
  id,
  user: `user-${id % 997}`,
  price: (id % 5000) / 100,
  note: 'a line of text that brings it to a hundred bytes',
});
const createBodies = (first, count) => Array.from({ length: count }, (_, index) => createBody(first + index));

/** In the project, since the system's temporary directory may be in memory, where a sync is free. */
function createDirectory() {
  mkdirSync(join(ROOT, '.cache'), { recursive: true });
  const directory = mkdtempSync(join(ROOT, '.cache', 'store-'));
  process.once('exit', () => rmSync(directory, { recursive: true, force: true }));
  return directory;
}

/** A client of a new Redis that syncs each write, as the disk store does. */
async function startSyncedRedis(options) {
  const { Redis } = await import('ioredis');
  const binary = program('redis-server', { conda: 'redis-server', debian: 'redis-server' });
  const port = await freePort();
  const settings = {
    port,
    bind: '127.0.0.1',
    dir: createDirectory(),
    save: '',
    appendonly: 'yes',
    appendfsync: 'always',
  };
  const args = Object.entries({ ...settings, 'auto-aof-rewrite-percentage': 0 }).flatMap(([name, value]) => [
    `--${name}`,
    `${value}`,
  ]);
  const server = spawn(binary, args, { stdio: 'ignore' });
  process.prependOnceListener('exit', () => server.kill('SIGKILL'));
  const client = new Redis(port, '127.0.0.1', options).on('error', () => {});
  await client.ping();
  return client;
}

/** A log as the cases use it: append bodies to one of a name, and fold all of it. */
function createStoreLog(store) {
  return (name) => {
    const stream = store.stream(name);
    return {
      append: (batch) => stream.append(batch),
      async sum() {
        const options = { timeout: Infinity, idle: 0 };
        const { value, count } = await stream.reduce((sum, { body }) => sum + body.id, 0, options);
        return { sum: value, count };
      },
    };
  };
}

async function openDisk() {
  const { diskStore } = await import('../../dist/node.js');
  return diskStore(createDirectory());
}

async function openRedis() {
  const { redisStore } = await import('../../dist/redis.js');
  return redisStore(await startSyncedRedis());
}

/** The fastest usage of Redis Streams: concurrent commands share a write, and a batch is one pipeline. */
async function createRedisStreamsLog() {
  const client = await startSyncedRedis({ enableAutoPipelining: true });
  return (name) => ({
    append(batch) {
      if (batch.length === 1) return client.xadd(name, '*', 'b', JSON.stringify(batch[0]));
      const pipeline = client.pipeline();
      for (const body of batch) pipeline.xadd(name, '*', 'b', JSON.stringify(body));
      return pipeline.exec();
    },
    async sum() {
      let [sum, count, from] = [0, 0, '-'];
      for (let entries; (entries = await client.xrange(name, from, '+', 'COUNT', PAGE_SIZE)).length > 0;) {
        for (const [, [, text]] of entries) sum += JSON.parse(text).id;
        count += entries.length;
        from = `(${entries.at(-1)[0]}`;
      }
      return { sum, count };
    },
  });
}

/** A server with its default, synced settings. Its directory is on disk, and its own user can reach it. */
async function startSyncedPostgres() {
  const { startPostgres } = await import('../../spec/support/postgres.ts');
  return startPostgres([], '/var/tmp');
}

async function createPostgresStoreLog() {
  const { createPostgresStore } = await import('../../dist/postgres.js');
  const { pool, stop } = await startSyncedPostgres();
  const store = createPostgresStore(pool);
  return Object.assign(createStoreLog(store), { close: () => store.close().then(stop) });
}

/** The fastest usage of a plain table: a connection per writer, prepared statements, and one statement per call. */
async function createPostgresTableLog() {
  const { Pool } = await import('pg');
  const { url, stop } = await startSyncedPostgres();
  const pool = new Pool({ connectionString: url, max: WRITER_COUNT });
  await pool.query(
    'CREATE TABLE records (log text, id bigserial, body text NOT NULL, PRIMARY KEY (log, id))',
  );
  const getInsertSql = (count) =>
    `INSERT INTO records (log, body) VALUES ${Array.from({ length: count }, (_, index) => `($1, $${index + 2})`).join()}`;
  const insertSql = new Map();
  const getLog = (name) => ({
    append: (batch) =>
      pool.query({
        name: `insert-${batch.length}`,
        text: insertSql.getOrInsertComputed(batch.length, getInsertSql),
        values: [name, ...batch.map((body) => JSON.stringify(body))],
      }),
    async sum() {
      const text = 'SELECT body FROM records WHERE log = $1 ORDER BY id';
      const { rows } = await pool.query({ text, values: [name], rowMode: 'array' });
      return { sum: rows.reduce((sum, [json]) => sum + JSON.parse(json).id, 0), count: rows.length };
    },
  });
  return Object.assign(getLog, { close: () => pool.end().then(stop) });
}

async function write(log, count, size, writers) {
  let next = 0;
  const writer = async () => {
    while (next < count) await log.append(createBodies((next += size) - size, size));
  };
  await Promise.all(Array.from({ length: writers }, writer));
  return log;
}

const createAppendContender = (count, size, writers) => (open) => async () => {
  const getLog = await open();
  let runs = 0;
  return {
    run: () => write(getLog(`log-${runs++}`), count, size, writers),
    answer: (log) => log.sum(),
    close: getLog.close,
  };
};

const createReadContender = (count) => (open) => async () => {
  const getLog = await open();
  const log = await write(getLog('log'), count, BATCH_SIZE, 8);
  return { run: () => log.sum(), close: getLog.close };
};

const WORKLOADS = [
  {
    name: 'writers',
    title: `${WRITER_COUNT} writers, 20,000 synced appends of one 100-byte record`,
    contender: createAppendContender(20_000, 1, WRITER_COUNT),
  },
  {
    name: 'batches',
    title: `one writer, 50,000 records in synced batches of ${BATCH_SIZE}`,
    contender: createAppendContender(50_000, BATCH_SIZE, 1),
  },
  { name: 'read', title: 'a catch-up read of 200,000 records', contender: createReadContender(200_000) },
];

const createComparisonCases = (row, store, open, targets) =>
  WORKLOADS.map(({ name, title, contender }) => ({
    id: `${row}-${store}-${name}`,
    title: `${store}Store: ${title}`,
    clock: 'wall',
    contenders: {
      'rx-tide': contender(async () => createStoreLog(await open())),
      'Redis Streams': contender(createRedisStreamsLog),
    },
    targets: name in targets ? { 'Redis Streams': targets[name] } : {},
  }));

/** The cost of reading the last ten records of a short and of a long stream. */
const createTailCase = (row, store, open) => ({
  id: `${row}-${store}-tail`,
  title: `${store}Store, reading the last ten records`,
  clock: 'own',
  rounds: 1,
  units: { 'of 10,000': 'µs', 'of 10,000,000': 'µs' },
  contenders: {
    async 'rx-tide'() {
      const opened = await open();
      const sizes = [10_000, 10_000_000];
      const page = Array.from({ length: 10_000 }, (_, index) => index);
      for (const size of sizes)
        for (let n = 0; n < size; n += page.length) await opened.stream(`${size}`).append(page);
      async function run() {
        const [metrics, answer] = [{}, []];
        for (const size of sizes) {
          const options = { after: size - 11, maxRecords: 10, timeout: Infinity };
          const start = performance.now();
          for (let n = 0; n < 200; n++) answer[n] = (await opened.stream(`${size}`).take(options)).count;
          metrics[`of ${size.toLocaleString('en-US')}`] = ((performance.now() - start) * 1000) / 200;
        }
        return { metrics, answer };
      }
      return { run };
    },
  },
});

export default [
  ...createComparisonCases('07', 'disk', openDisk, { writers: 1.5, batches: 1.5, read: 2 }),
  createTailCase('07', 'disk', openDisk),
  ...createComparisonCases('08', 'redis', openRedis, { batches: 2, read: 2 }),
  createTailCase('08', 'redis', openRedis),
  ...WORKLOADS.map(({ name, title, contender }) => ({
    id: `32-postgres-${name}`,
    title: `createPostgresStore: ${title}`,
    clock: 'wall',
    contenders: {
      'rx-tide': contender(createPostgresStoreLog),
      'a plain table': contender(createPostgresTableLog),
    },
    targets: { 'a plain table': name === 'writers' ? 2 : 1 },
  })),
];
