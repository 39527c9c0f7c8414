import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { diskStore } from 'rx-tide/node';
import { expect, it } from 'vitest';
import { CLI_PATH } from '../../../support/cli.ts';
import { createTempDirectory } from '../../../support/directories.ts';
import { startServer } from '../../../support/server.ts';
import { closeAfterTest, READ_AVAILABLE, readBodies } from '../../each-store.ts';
import { runInChildProcess, runScript, startChildProcess } from './child-process.ts';

const open = (directory: string, options = {}) => closeAfterTest(diskStore(directory, options));
const createRange = (count: number) => [...Array(count).keys()];

async function createClosedStore(bodies: unknown[]) {
  const directory = createTempDirectory();
  await using store = diskStore(directory);
  for (const body of bodies) await store.stream('s').append([body]);
  return directory;
}

it('rejects a directory in a newer format, and leaves it unchanged', async () => {
  const directory = createTempDirectory();
  writeFileSync(join(directory, 'rx-tide-format'), '3\n');
  const stream = open(directory).stream('a');
  const expectedError = { code: 'STORE_FORMAT', message: expect.stringContaining('Upgrade rx-tide') };
  await expect(stream.append([1])).rejects.toMatchObject(expectedError);
  await expect(stream.take(READ_AVAILABLE)).rejects.toMatchObject(expectedError);
  expect(readdirSync(directory)).toEqual(['rx-tide-format']);
});

it("rejects another program's database, and a file instead of a directory", async () => {
  const directory = createTempDirectory();
  writeFileSync(join(directory, 'data.mdb'), 'x'.repeat(20_000));
  await expect(open(directory).list()).rejects.toMatchObject({ code: 'STORE_FORMAT' });
  await expect(open(join(directory, 'data.mdb')).list()).rejects.toMatchObject({ code: 'STORE_FAILED' });
});

it('loses nothing when the write-ahead log is emptied after a close', async () => {
  const directory = await createClosedStore(createRange(100));
  for (const file of ['streams.sqlite-wal', 'streams.sqlite-shm']) writeFileSync(join(directory, file), '');
  expect(await readBodies(open(directory).stream('s'))).toEqual(createRange(100));
});

it.each([
  ['truncated by half', (path) => truncateSync(path, statSync(path).size / 2)],
  ['truncated by one page', (path) => truncateSync(path, statSync(path).size - 4096)],
  ['truncated by one byte', (path) => truncateSync(path, statSync(path).size - 1)],
  ['truncated to one byte', (path) => truncateSync(path, 1)],
  ['emptied', (path) => truncateSync(path)],
  ['deleted', (path) => rmSync(path)],
  ['overwritten', (path) => writeFileSync(path, 'x'.repeat(20_480))],
])('fails with STORE_FORMAT when the database file is %s', async (_, corrupt) => {
  const directory = await createClosedStore(Array(20).fill('x'.repeat(5000)));
  corrupt(join(directory, 'streams.sqlite'));
  const stream = open(directory).stream('s');
  const expectedError = { code: 'STORE_FORMAT', message: expect.stringContaining(directory) };
  await expect(stream.take(READ_AVAILABLE)).rejects.toMatchObject(expectedError);
  await expect(stream.append([1])).rejects.toMatchObject(expectedError);
});

it.each([0, 2, 6, 20, 33])(
  'fails a first open with %i KiB free, and works once there is space',
  async (limit) => {
    const directory = createTempDirectory();
    const code = "await store.stream('s').append(['x'.repeat(50000)]).catch((error) => print(error.code));";
    expect(await runInChildProcess(directory, code, { prefix: `ulimit -f ${limit}; exec` })).toBe(
      'STORE_FULL',
    );
    expect(await open(directory).stream('s').append([1])).toEqual({ firstOffset: 0, lastOffset: 0 });
  },
);

it.each([300, 6000])(
  'fails appends on a disk that is full at %i KiB, and loses none that it acknowledged',
  async (limit) => {
    const directory = createTempDirectory();
    const { acknowledgedCount, codes, readCount } = await runInChildProcess(
      directory,
      `const stream = store.stream('s');
    const codes = [];
    let acknowledgedCount = 0;
    while (codes.length < 3) {
      const appended = stream.append([[acknowledgedCount, 'x'.repeat(20000)]]);
      await appended.then(() => acknowledgedCount++, (error) => codes.push(error.code));
    }
    const { count } = await stream.reduce(() => 0, 0, { timeout: Infinity, idle: 0 });
    print({ acknowledgedCount, codes, readCount: count });`,
      { prefix: `ulimit -f ${limit}; exec` },
    );
    expect([codes, readCount]).toEqual([Array(3).fill('STORE_FULL'), acknowledgedCount]);
    expect(acknowledgedCount).toBeGreaterThan(5);
    const stream = open(directory).stream<[number, string]>('s');
    await stream.append([[acknowledgedCount, '']]);
    expect((await readBodies(stream)).map(([index]) => index)).toEqual(createRange(acknowledgedCount + 1));
  },
);

it('fails appends after its directory is deleted, even if another store recreates it', async () => {
  const directory = createTempDirectory();
  const stream = open(directory).stream('s');
  await stream.append([1]);
  rmSync(directory, { recursive: true });
  const expectedError = { code: 'STORE_FAILED', message: expect.stringContaining('deleted') };
  await expect(stream.append([2])).rejects.toMatchObject(expectedError);
  await runInChildProcess(directory, "await store.stream('s').append(['new']);");
  await expect(stream.append([3])).rejects.toMatchObject(expectedError);
});

it('is shared by two processes that both have PID 1', async () => {
  const directory = createTempDirectory();
  const prefix = 'exec unshare --user --map-root-user --pid --fork --kill-child';
  const children = [0, 1].map(() => startChildProcess(directory, { prefix }));
  for (const body of createRange(4)) {
    const { evaluate } = children[body % 2];
    expect(await evaluate(`store.stream('s').append([${body}]).then(() => process.pid)`)).toBe(1);
  }
  expect(await readBodies(open(directory).stream('s'))).toEqual(createRange(4));
});

it('serves reads and /health while a suspended writer holds the lock, and fails a write after timeout', async () => {
  const directory = await createClosedStore([1]);
  const { url } = await startServer(['--dir', directory]);
  const { child, evaluate } = startChildProcess(directory);
  await evaluate(`globalThis.database = new (process.getBuiltinModule('node:sqlite').DatabaseSync)(directory + '/streams.sqlite');
    database.exec('BEGIN IMMEDIATE')`);
  child.kill('SIGSTOP');
  const streamUrl = `${url}/v1/stream/s`;
  const waitingAppend = fetch(streamUrl, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: '3',
  });
  const stream = open(directory, { timeout: 300 }).stream('s');
  await expect(stream.append([2])).rejects.toMatchObject({
    code: 'STORE_UNAVAILABLE',
    message: expect.stringContaining('locked'),
  });
  expect(await readBodies(stream)).toEqual([1]);
  expect((await fetch(`${url}/health`)).status).toBe(200);
  expect(await (await fetch(streamUrl)).json()).toEqual([1]);
  child.kill('SIGKILL');
  await once(child, 'exit');
  expect((await waitingAppend).ok).toBe(true);
  expect(await readBodies(stream)).toEqual([1, 3]);
});

it('fails a read whose stream another process created and deleted before any notification', async () => {
  const directory = createTempDirectory();
  const stream = open(directory).stream('s');
  const waiting = stream.read().subscribe({ error: () => {} });
  const runCliSync = (...args: string[]) =>
    execFileSync(process.execPath, [CLI_PATH, 'stream', ...args, '--dir', directory]);
  runCliSync('append', 's', '1');
  const reading = stream.take({ timeout: 5000, idle: Infinity });
  runCliSync('delete', 's');
  await expect(reading).rejects.toMatchObject({ code: 'RANGE_UNAVAILABLE' });
  waiting.unsubscribe();
});

it('wakes a live read for appends in another process', async () => {
  const directory = createTempDirectory();
  const reading = open(directory).stream('s').take({ timeout: 50_000, idle: Infinity });
  await runInChildProcess(
    directory,
    "const s = store.stream('s'); await s.append([1]); await s.append([2]); await s.close();",
  );
  expect(await reading).toMatchObject({ count: 2, stop: 'Done' });
});

it('reuses the space of truncated and deleted records', async () => {
  const directory = createTempDirectory();
  const store = open(directory);
  const batch = Array(20).fill('x'.repeat(50_000));
  for (let round = 0; round < 15; round++) {
    await store.stream('rolling').truncate((await store.stream('rolling').append(batch)).firstOffset);
    await store.stream('brief').append(batch);
    await store.stream('brief').delete();
  }
  await store.close();
  expect(statSync(join(directory, 'streams.sqlite')).size).toBeLessThan(5e6);
});

it('loads no native addon', async () => {
  const code = `await store.stream('s').append([1]);
    print(process.report.getReport().sharedObjects.filter((name) => name.endsWith('.node')));`;
  expect(await runInChildProcess(createTempDirectory(), code)).toEqual([]);
});

it('runs no timer for 1,000 idle readers, and lets the process exit when they unsubscribe', async () => {
  const resources = await runInChildProcess(
    createTempDirectory(),
    `const reads = Array.from({ length: 1000 }, (_, index) => store.stream('s' + index).read().subscribe());
    while (process.getActiveResourcesInfo().includes('Timeout')) await new Promise((resolve) => setTimeout(() => setImmediate(resolve), 50));
    print(process.getActiveResourcesInfo().filter((name) => name === 'FSEventWrap'));
    for (const read of reads) read.unsubscribe();`,
  );
  expect(resources).toHaveLength(1);
});

it('loses, tears and repeats nothing when writers are killed', async () => {
  expect(await runScript('kill-writers.js', '9')).toMatch(/^9 kills, [1-9]\d* acknowledged batches/);
});
