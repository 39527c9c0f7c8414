import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { connect, createServer, type AddressInfo } from 'node:net';
import { promisify } from 'node:util';
import { Pool } from 'pg';
import { memoryStore, remoteStore } from 'rx-tide';
import { createPostgresStore } from 'rx-tide/postgres';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { freePort } from '../../../support/programs.js';
import { startPostgres, type PostgresServer } from '../../../support/postgres.ts';
import { startServer } from '../../../support/server.ts';
import { closeAfterTest, READ_AVAILABLE, readBodies } from '../../each-store.ts';
import { ROOT, runScript } from '../sqlite/child-process.ts';

const LONG_TIMEOUT = { timeout: 50_000 };
const WAIT_FOR_CLOSE = { ...LONG_TIMEOUT, idle: Infinity };

let postgres: PostgresServer;
let schemaCount = 0;
beforeAll(async () => void (postgres = await startPostgres()));
afterAll(() => postgres.stop());

function createPool(options = {}) {
  const pool = new Pool({
    host: '127.0.0.1',
    port: postgres.port,
    user: 'postgres',
    database: 'postgres',
    ...options,
  });
  onTestFinished(() => pool.end());
  return pool;
}

const createSchemaName = () => `schema_${schemaCount++}`;
const open = (options = {}, pool = postgres.pool) =>
  closeAfterTest(createPostgresStore(pool, { schema: createSchemaName(), ...options }));

async function beginTransaction(pool = postgres.pool, isolation = 'READ COMMITTED') {
  const client = await pool.connect();
  onTestFinished(() => client.release(true));
  await client.query(`BEGIN ISOLATION LEVEL ${isolation}`);
  return client;
}

/** Starts a TCP proxy to the server. `intercept` is called with each response and the connection's last request. */
async function startProxy(intercept: (response: Buffer, request: Buffer, socket) => void) {
  const proxy = createServer({ noDelay: true }, (socket) => {
    const upstream = connect({ port: postgres.port, host: '127.0.0.1', noDelay: true });
    let lastRequest;
    socket.on('data', (bytes) => upstream.write((lastRequest = bytes)));
    upstream.on('data', (bytes) => intercept(bytes, lastRequest, socket));
    socket.on('error', () => {}).on('close', () => upstream.destroy());
    upstream.on('error', () => {}).on('close', () => socket.destroy());
  }).listen(0, '127.0.0.1');
  await once(proxy, 'listening');
  onTestFinished(() => void proxy.close());
  return (proxy.address() as AddressInfo).port;
}

describe("an append in the caller's transaction", () => {
  it('becomes visible, and wakes readers, only when that commits', async () => {
    const stream = open({ pollInterval: 3_600_000 }).stream('s');
    await stream.append(['before']);
    const reading = stream.take({ ...WAIT_FOR_CLOSE, maxRecords: 3 });
    const transaction = await beginTransaction();
    const appends = ['a', 'b'].map((body) => stream.append([body], { transaction }));
    expect((await Promise.all(appends)).map(({ firstOffset }) => firstOffset)).toEqual([1, 2]);
    expect(await readBodies(stream)).toEqual(['before']);
    await transaction.query('COMMIT');
    expect((await reading).records.map(({ body }) => body)).toEqual(['before', 'a', 'b']);
  });

  it("rolls back with the caller's own changes, and leaves no gap", async () => {
    const stream = open().stream('s');
    const transaction = await beginTransaction();
    await transaction.query('CREATE TABLE orders (id integer)');
    const producer = { id: 'p', attempt: 0, sequence: 0 };
    await stream.append(['rolled back'], { transaction, producer });
    const waitingAppend = stream.append(['other']);
    await transaction.query('ROLLBACK');
    expect(await waitingAppend).toMatchObject({ firstOffset: 0 });
    await transaction.query('BEGIN');
    await stream.append(['retried'], { transaction, producer });
    await transaction.query('COMMIT');
    expect(await readBodies(stream)).toEqual(['other', 'retried']);
  });

  it('needs no other connection of the pool, and serializes concurrent transactions', async () => {
    const pool = createPool({ max: 4 });
    const stream = open({}, pool).stream('s');
    const clients = await Promise.all([0, 1, 2, 3].map(() => beginTransaction(pool)));
    const offsets = await Promise.all(
      clients.map(async (transaction, index) => {
        const { firstOffset } = await stream.append([index], { transaction });
        await transaction.query('COMMIT');
        return firstOffset;
      }),
    );
    expect(offsets.toSorted((left, right) => left - right)).toEqual([0, 1, 2, 3]);
  });

  it('does not let the writers that wait for it occupy the pool', async () => {
    const pool = createPool({ max: 2 });
    const stream = open({}, pool).stream('s');
    const transaction = await beginTransaction(pool);
    await stream.append(['first'], { transaction });
    const waitingAppend = stream.append(['second']);
    const selectBlocked = "SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock'";
    await expect.poll(async () => (await postgres.pool.query(selectBlocked)).rowCount, LONG_TIMEOUT).toBe(1);
    expect(await readBodies(stream)).toEqual([]);
    await transaction.query('COMMIT');
    expect(await waitingAppend).toMatchObject({ firstOffset: 1 });
  });

  it('is named as the cause when another write times out', async () => {
    const schema = createSchemaName();
    const transaction = await beginTransaction();
    await open({ schema }).stream('s').append([1], { transaction });
    await expect(open({ schema, timeout: 2500 }).stream('s').append([2])).rejects.toMatchObject({
      code: 'STORE_UNAVAILABLE',
      message: expect.stringContaining('did not release its lock on the stream'),
    });
  });

  it.each([0, 1])('does not starve an outside write, which loses %i COMMIT responses', async (lossCount) => {
    let remainingLossCount = 0;
    const port = await startProxy((response, request, socket) => {
      if (remainingLossCount === 0 || !request.includes('COMMIT\0')) return socket.write(response);
      remainingLossCount--;
      socket.destroy();
    });
    const schema = createSchemaName();
    const outsideStream = open({ schema }, createPool({ port })).stream('s');
    await outsideStream.append(['first']);
    remainingLossCount = lossCount;
    const stream = open({ schema }).stream('s');
    const maxCommitCount = 1000;
    let commitCount = 0;
    let isAppended = false;
    const clients = await Promise.all([0, 1, 2].map(() => beginTransaction()));
    const writers = clients.map(async (transaction) => {
      for (; !isAppended && commitCount < maxCommitCount; commitCount++) {
        await stream.append(['inside'], { transaction });
        await transaction.query('SELECT pg_sleep(0.005); COMMIT AND CHAIN');
      }
    });
    await expect.poll(() => commitCount, LONG_TIMEOUT).toBeGreaterThan(0);
    const { firstOffset } = await outsideStream.append(['outside']);
    isAppended = true;
    await Promise.all(writers);
    expect(remainingLossCount).toBe(0);
    expect(commitCount).toBeLessThan(maxCommitCount);
    const expectedBodies = ['first', ...Array(commitCount).fill('inside')].toSpliced(
      firstOffset,
      0,
      'outside',
    );
    expect(await readBodies(stream)).toEqual(expectedBodies);
  });

  it("is encoded by the store's codec", async () => {
    const schema = createSchemaName();
    const reverseBytes = (bytes: Uint8Array) => bytes.toReversed();
    const stream = open({ schema, codec: { encode: reverseBytes, decode: reverseBytes } }).stream('s');
    const transaction = await beginTransaction();
    await stream.append(['secret'], { transaction });
    await transaction.query('COMMIT');
    expect(await readBodies(stream)).toEqual(['secret']);
    expect((await postgres.pool.query(`SELECT data FROM ${schema}.batches`)).rows[0].data).not.toContain(
      'secret',
    );
  });

  it('leaves the transaction usable after a rejected append', async () => {
    const stream = open().stream('s');
    const transaction = await beginTransaction();
    await expect(stream.append([1], { transaction, expectedOffset: 5 })).rejects.toMatchObject({
      code: 'OFFSET_CONFLICT',
    });
    await stream.append([2], { transaction });
    await transaction.query('COMMIT');
    expect(await readBodies(stream)).toEqual([2]);
  });

  it('reports a serialization failure with its SQLSTATE', async () => {
    const stream = open().stream('s');
    await stream.append([0]);
    const transaction = await beginTransaction(postgres.pool, 'REPEATABLE READ');
    await transaction.query('SELECT 1');
    await stream.append([1]);
    await expect(stream.append([2], { transaction })).rejects.toMatchObject({
      code: 'STORE_FAILED',
      details: { sqlState: '40001' },
    });
  });

  it('is rejected for a pool, and by other stores', async () => {
    const expectedError = { code: 'INVALID_OPTION', details: { option: 'transaction' } };
    await expect(open().stream('s').append([1], { transaction: postgres.pool })).rejects.toMatchObject(
      expectedError,
    );
    const transaction = await beginTransaction();
    for (const store of [memoryStore(), remoteStore(`http://127.0.0.1:${await freePort()}`)]) {
      await expect(store.stream('s').append([1], { transaction })).rejects.toMatchObject(expectedError);
    }
  });
});

it.each([[[]], [['first']]])(
  'stores an append after %j once when its response is lost and another writer follows',
  async (earlier) => {
    const schema = createSchemaName();
    const direct = open({ schema }).stream('s');
    let droppedCount = 0;
    const port = await startProxy((response, request, socket) => {
      if (!request.includes('"unlucky"') || droppedCount > 0) return void socket.write(response);
      droppedCount++;
      void direct.append(['between']).then(() => socket.destroy());
    });
    const stream = open({ schema }, createPool({ port })).stream('s');
    if (earlier.length > 0) await stream.append(earlier);
    expect(await stream.append(['unlucky'])).toMatchObject({ firstOffset: earlier.length });
    expect([droppedCount, await readBodies(direct)]).toEqual([1, [...earlier, 'unlucky', 'between']]);
  },
);

it('polls for changes when a pooler delivers no notifications', async () => {
  const schema = createSchemaName();
  let droppedCount = 0;
  const port = await startProxy((response, _, socket) => {
    // 'A' starts a NotificationResponse.
    if (response.toString('latin1', 0, 1) === 'A') droppedCount++;
    else socket.write(response);
  });
  const stream = open({ schema, pollInterval: 50 }, createPool({ port })).stream('s');
  const reading = stream.take(WAIT_FOR_CLOSE);
  const writer = open({ schema }).stream('s');
  let appendCount = 0;
  while (droppedCount < 3) await writer.append([appendCount++]);
  await writer.close();
  expect(await reading).toMatchObject({ count: appendCount, stop: 'Done' });
});

it('treats names and the schema as data', async () => {
  const name = `x"; DROP SCHEMA public; --'$$\\é`;
  const store = open({ schema: name, pollInterval: 3_600_000 });
  const stream = store.namespace(name).stream(name);
  const reading = stream.take(WAIT_FOR_CLOSE);
  await stream.producer({ id: name }).append([name]);
  await stream.pin(name, 0);
  await stream.close();
  expect((await reading).records).toMatchObject([{ body: name, producerId: name }]);
  const { rows } = await postgres.pool.query('SELECT nspname FROM pg_namespace WHERE nspname IN ($1, $2)', [
    name,
    'public',
  ]);
  expect(rows).toHaveLength(2);
  expect(() => open({ schema: 'x'.repeat(64) })).toThrow(expect.objectContaining({ code: 'INVALID_OPTION' }));
});

it('rejects the schema "$user", which a search_path would resolve to another schema', () => {
  expect(() => open({ schema: '$user' })).toThrow('other than "$user"');
});

it('lets the process exit after its last read and the end of the pool', async () => {
  const source = `import { Pool } from 'pg';
    import { createPostgresStore } from 'rx-tide/postgres';
    const pool = new Pool({ connectionString: process.argv[1] });
    const store = createPostgresStore(pool, { schema: 'not_closed' });
    console.log((await store.stream('s').take({ timeout: 20_000, idle: 50 })).stop);
    await pool.end();`;
  const args = ['--input-type=module', '-e', source, postgres.url];
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: ROOT, timeout: 25_000 });
  expect(stdout).toBe('Idle\n');
});

it('creates its schema once for stores that open at the same time, and rejects a newer format', async () => {
  const schema = createSchemaName();
  await Promise.all([0, 1, 2, 3].map((body) => open({ schema }).stream('s').append([body])));
  expect(await readBodies(open({ schema }).stream('s'))).toHaveLength(4);
  await postgres.pool.query(`UPDATE ${schema}.format SET version = 2`);
  await expect(open({ schema }).list()).rejects.toMatchObject({
    code: 'STORE_FORMAT',
    message: expect.stringContaining('Upgrade'),
  });
});

it('works for a role that owns only its schema, with serializable transactions by default', async () => {
  await postgres.pool.query(`CREATE ROLE limited LOGIN; CREATE SCHEMA granted AUTHORIZATION limited;
    ALTER ROLE limited SET default_transaction_isolation = serializable`);
  const pool = createPool({ user: 'limited' });
  await expect(open({}, pool).list()).rejects.toMatchObject({
    code: 'STORE_FAILED',
    details: { sqlState: '42501' },
  });
  const streams = [0, 1, 2].map(() => open({ schema: 'granted' }, pool).stream('s'));
  for (let round = 0; round < 5; round++) await Promise.all(streams.map((stream) => stream.append([round])));
  expect(await readBodies(streams[0])).toHaveLength(15);
});

it('deletes the rows of truncated and deleted records', async () => {
  const schema = createSchemaName();
  const stream = open({ schema }).stream('s');
  const countRows = async (table) =>
    Number((await postgres.pool.query(`SELECT count(*) FROM ${schema}.${table}`)).rows[0].count);
  for (const bodies of [
    [0, 1],
    [2, 3],
    [4, 5],
  ])
    await stream.producer({ id: `p${bodies[0]}` }).append(bodies);
  const batchCounts: number[] = [];
  for (const before of [1, 2, 5, 6])
    batchCounts.push(await stream.truncate(before).then(() => countRows('batches')));
  expect(batchCounts).toEqual([3, 2, 1, 0]);
  await stream.append([6]);
  await stream.delete();
  expect(await Promise.all(['streams', 'batches', 'entries'].map(countRows))).toEqual([0, 0, 0]);
});

it('reports why it cannot use the server', async () => {
  await expect(open({ timeout: 500 }, createPool({ port: await freePort() })).list()).rejects.toMatchObject({
    code: 'STORE_UNAVAILABLE',
    message: expect.stringContaining('ECONNREFUSED'),
  });
  await postgres.pool.query("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0");
  for (const [database, text] of [
    ['missing', 'does not exist'],
    ['latin', 'LATIN1'],
  ]) {
    await expect(open({}, createPool({ database })).stream('s').take(READ_AVAILABLE)).rejects.toMatchObject({
      code: 'STORE_FAILED',
      message: expect.stringContaining(text),
    });
  }
});

it('is served by rx-tide serve --postgres', async () => {
  const server = await startServer(['--postgres', postgres.url]);
  await closeAfterTest(remoteStore(server.url)).stream('served').append([1]);
  expect(await readBodies(open({ schema: 'rx_tide' }).stream('served'))).toEqual([1]);
  expect(await server.stop('SIGTERM')).toBe(0);
});

it('loses, tears and repeats nothing when the server is killed under load', async () => {
  expect(await runScript('kill-postgres.js', '2')).toMatch(/^2 kills, [1-9]\d* acknowledged batches/);
}, 180_000);
