import {
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
  cpSync,
} from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { diskStore } from 'rx-tide/node';
import { expect, it } from 'vitest';
import { createTempDirectory } from '../../../support/directories.ts';
import { closeAfterTest, READ_AVAILABLE, readBodies } from '../../each-store.ts';
import { RELEASED_MODULE, ROOT, runInChildProcess, runScript, startChildProcess } from './child-process.ts';

const FIXTURE_DIRECTORY = join(ROOT, 'spec/stores/fixtures/format-1');

const open = (directory: string) => closeAfterTest(diskStore(directory));
const readFiles = (directory: string) =>
  Object.fromEntries(
    readdirSync(directory).map((name) => [name, readFileSync(join(directory, name), 'base64')]),
  );

function unpackFixture() {
  const directory = createTempDirectory();
  for (const name of readdirSync(FIXTURE_DIRECTORY)) {
    const bytes = readFileSync(join(FIXTURE_DIRECTORY, name));
    writeFileSync(join(directory, name.replace('.gz', '')), name.endsWith('.gz') ? gunzipSync(bytes) : bytes);
  }
  return directory;
}

/** Release 0.1.0 commits the first body to LMDB, and each later one to a frame of the journal. */
async function createReleasedStore(bodies: unknown[]) {
  const directory = createTempDirectory();
  const code = `for (const body of ${JSON.stringify(bodies)}) await store.stream('s').append([body]);`;
  await runInChildProcess(directory, code, { module: RELEASED_MODULE });
  return directory;
}

it('opens a directory written in format 1', async () => {
  const directory = unpackFixture();
  const store = open(directory);
  const orders = store.stream('orders');
  const time = Date.UTC(2027, 0, 1);
  expect((await orders.take(READ_AVAILABLE)).records).toEqual([
    { offset: 1, body: { id: 1, name: 'é😀' }, kind: 'data', time },
    { offset: 2, body: { a: 1, b: 2 }, kind: 'sale', time, producerId: 'till', attempt: 2, sequence: 0 },
    { offset: 3, body: 'in the journal', kind: 'data', time },
    { offset: 4, body: null, kind: 'data', time, producerId: 'late', attempt: 0, sequence: 0 },
  ]);
  expect(await orders.describe()).toMatchObject({
    settings: { maxRecords: 100, meta: { team: 'sales' } },
    pins: [{ consumer: 'audit', offset: 1 }, { fork: true }],
    producers: [{ id: 'late' }, { id: 'till' }],
  });
  const resend = { kind: 'sale', producer: { id: 'till', attempt: 2, sequence: 0 } };
  expect(await orders.append([{ b: 2, a: 1 }], resend)).toEqual({ firstOffset: 2, lastOffset: 2 });
  await store.driver.run('orders', { type: 'publish', key: 'later' });
  expect(await readBodies(orders, 4)).toEqual(['staged']);
  expect(await readBodies(store.stream('branch'))).toEqual([{ id: 1, name: 'é😀' }, 'own']);
  expect(await store.namespace('team').stream('orders').take(READ_AVAILABLE)).toMatchObject({
    count: 1,
    stop: 'Done',
  });
  await expect(store.stream('expired').describe()).rejects.toMatchObject({ code: 'STREAM_NOT_FOUND' });
});

it('frees the space of the old files, and makes release 0.1.0 reject the directory', async () => {
  const directory = unpackFixture();
  await runInChildProcess(directory, 'await store.list(); await store.close();');
  expect(readdirSync(directory)).toEqual(['data.mdb', 'rx-tide-format', 'streams.sqlite']);
  expect(statSync(join(directory, 'data.mdb')).size).toBeLessThan(10_000);
  const released = startChildProcess(directory, { module: RELEASED_MODULE });
  expect(await released.evaluate('store.list()')).toEqual({ code: 'STORE_FORMAT' });
  // As for a process that read the format file just before the migration replaced it.
  writeFileSync(join(directory, 'rx-tide-format'), '1\n');
  expect(await released.evaluate("store.stream('s').append([1])")).toEqual({ code: 'STORE_FORMAT' });
});

it.each([
  ['no commit', 0],
  ['an empty journal', 1],
  ['a partly filled journal', 5],
  ['a full journal', 257],
])('fails every write of a release 0.1.0 that has the directory open, with %s', async (_, appendCount) => {
  const directory = createTempDirectory();
  const released = startChildProcess(directory, { module: RELEASED_MODULE });
  await released.evaluate('store.list()');
  const bodies = [...Array(appendCount).keys()];
  for (const body of bodies) await released.evaluate(`store.stream('s').append([${body}])`);
  expect(await readBodies(open(directory).stream('s'))).toEqual(bodies);
  for (const call of [
    "'s').append([1]",
    "'s').append([2]",
    "'new').append([3]",
    "'s').pin('c', 0",
    "'s').close(",
  ]) {
    expect(await released.evaluate(`store.stream(${call})`)).toEqual({ code: 'STORE_FAILED' });
  }
});

it('migrates once when several processes open the directory at the same time', async () => {
  const directory = await createReleasedStore(['old', 'journal']);
  const children = [0, 1, 2].map(() => startChildProcess(directory));
  await Promise.all(children.map(({ evaluate }) => evaluate('0')));
  await Promise.all(children.map(({ evaluate }) => evaluate("store.stream('s').append(['new'])")));
  expect(await readBodies(open(directory).stream('s'))).toEqual(['old', 'journal', 'new', 'new', 'new']);
});

it('names the package to install, and changes nothing, without lmdb', async () => {
  const installation = createTempDirectory();
  for (const name of ['dist', 'package.json'])
    cpSync(join(ROOT, name), join(installation, name), { recursive: true });
  mkdirSync(join(installation, 'node_modules'));
  for (const name of readdirSync(join(ROOT, 'node_modules')).filter((name) => name !== 'lmdb')) {
    symlinkSync(join(ROOT, 'node_modules', name), join(installation, 'node_modules', name));
  }
  const options = { module: join(installation, 'dist/node.js') };
  const code =
    "print(await store.stream('s').append([1]).catch(({ code, message }) => ({ code, message })));";
  const directory = unpackFixture();
  const files = readFiles(directory);
  expect(await runInChildProcess(directory, code, options)).toEqual({
    code: 'STORE_FORMAT',
    message: expect.stringContaining('npm install lmdb'),
  });
  expect(readFiles(directory)).toEqual(files);
  expect(await runInChildProcess(createTempDirectory(), code, options)).toEqual({
    firstOffset: 0,
    lastOffset: 0,
  });
});

it('drops a last journal frame that a power cut tore', async () => {
  const directory = await createReleasedStore(['a', 'b', 'torn']);
  const journal = readFileSync(join(directory, 'journal'));
  journal[journal.indexOf('torn')] = 0;
  writeFileSync(join(directory, 'journal'), journal);
  expect(await readBodies(open(directory).stream('s'))).toEqual(['a', 'b']);
});

it.each([
  ['journal', 'is missing', (path) => rmSync(path)],
  ['journal', 'is truncated', (path) => truncateSync(path, 4096)],
  [
    'journal',
    'has an invalid frame',
    (path) => writeFileSync(path, readFileSync(path, 'latin1').replace('second', 'sekond'), 'latin1'),
  ],
  ['data.mdb', 'is truncated', (path) => truncateSync(path, 8192)],
  ['data.mdb', 'is empty', (path) => truncateSync(path)],
  ['data.mdb', 'is missing', (path) => rmSync(path)],
  ['data.mdb', 'is not a database', (path) => writeFileSync(path, 'x'.repeat(20_000))],
])('does not migrate a directory whose %s %s', async (file, _, corrupt) => {
  const directory = await createReleasedStore(['first', 'second', 'third', 'fourth']);
  corrupt(join(directory, file));
  const code =
    'const list = () => store.list().catch((error) => error.code); print([await list(), await list()]);';
  expect(await runInChildProcess(directory, code)).toEqual(['STORE_FORMAT', 'STORE_FORMAT']);
  expect(readFileSync(join(directory, 'rx-tide-format'), 'utf8')).toBe('1\n');
});

it('leaves the old store writable when the disk is too full to migrate', async () => {
  const directory = await createReleasedStore(['a', 'b']);
  const code = 'await store.list().catch((error) => print(error.code));';
  expect(await runInChildProcess(directory, code, { prefix: 'ulimit -f 200; exec' })).toBe('STORE_FULL');
  await runInChildProcess(directory, "await store.stream('s').append(['c']);", { module: RELEASED_MODULE });
  expect(await readBodies(open(directory).stream('s'))).toEqual(['a', 'b', 'c']);
});

it('leaves one complete store when it is killed', async () => {
  expect(await runScript('kill-migration.js', '4')).toMatch(/^4 kills: .* none lost a record/);
}, 180_000);
