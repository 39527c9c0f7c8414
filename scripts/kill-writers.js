// Kills concurrent writers of one disk store with SIGKILL, and checks that no acknowledged record is lost, no
// batch torn and nothing repeated. Run `npm run build`, then `node scripts/kill-writers.js [kills]`.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { diskStore } from '../dist/node.js';

const WRITER_COUNT = 3;

/** A batch is a function of its arguments. Some are large, so that kills also interrupt checkpoints. */
function createBatch(writer, sequence) {
  const padding = 'x'.repeat(sequence % 41 === 0 ? 30_000 : 20);
  return Array.from({ length: 1 + (sequence % 7) }, (_, index) => ({ writer, sequence, index, padding }));
}

/** Continues from the last acknowledged batch, so one that was stored just before the kill is sent again. */
async function write(directory, writer, next) {
  const store = diskStore(directory);
  const stream = store.stream('log');
  for (let sequence = next; ; sequence++) {
    const producer = { id: writer, attempt: 0, sequence };
    // Creating and deleting another stream makes some transactions span two streams.
    const side = store.stream(`side-${writer}`);
    const [{ firstOffset }] = await Promise.all([
      stream.append(createBatch(writer, sequence), { producer }),
      sequence % 5 === 0 && side.append([sequence]),
      sequence % 5 === 2 && side.delete(),
    ]);
    writeSync(1, `${firstOffset}\n`);
  }
}

async function killRepeatedly(directory, writer, killBudget) {
  const acknowledged = [];
  while (killBudget.remaining-- > 0) {
    const args = [fileURLToPath(import.meta.url), 'write', directory, writer, String(acknowledged.length)];
    const child = spawn(process.execPath, args, { stdio: ['ignore', 'pipe', 'inherit'] });
    const lines = createInterface(child.stdout).on('line', (line) => acknowledged.push(Number(line)));
    lines.once('line', () => setTimeout(() => child.kill('SIGKILL'), Math.random() * 300));
    assert.deepEqual(await once(child, 'close'), [null, 'SIGKILL'], 'a writer ended by itself');
  }
  return acknowledged;
}

async function check(directory, kills) {
  const killBudget = { remaining: kills };
  const store = diskStore(directory);
  const everything = { timeout: Infinity, idle: Infinity, maxRecords: Infinity, maxBytes: Infinity };
  const following = store.stream('log').take(everything);
  const writers = Array.from({ length: WRITER_COUNT }, (_, index) => `writer-${index}`);
  const acknowledged = await Promise.all(
    writers.map((writer) => killRepeatedly(directory, writer, killBudget)),
  );
  await store.stream('log').close();
  const followed = await following;
  await store.close();

  const reopened = diskStore(directory);
  const { records } = await reopened.stream('log').take(everything);
  await reopened.close();
  assert.deepEqual(followed.records, records, 'a live reader saw something else than is stored');
  const offsetsByWriter = new Map(writers.map((writer) => [writer, []]));
  for (let offset = 0; offset < records.length;) {
    const { writer } = records[offset].body;
    const expected = createBatch(writer, offsetsByWriter.get(writer).push(offset) - 1);
    const stored = records.slice(offset, (offset += expected.length)).map(({ body }) => body);
    assert.deepEqual(stored, expected, 'a batch is torn, repeated or missing');
  }
  for (const [index, writer] of writers.entries()) {
    const stored = offsetsByWriter.get(writer).slice(0, acknowledged[index].length);
    assert.deepEqual(stored, acknowledged[index], 'an acknowledged batch is lost or has moved');
  }
  const batches = acknowledged.flat().length;
  console.log(
    `${kills} kills, ${batches} acknowledged batches, ${records.length} records: none lost, torn or repeated`,
  );
}

const [first = '100', ...rest] = process.argv.slice(2);
if (first === 'write') await write(rest[0], rest[1], Number(rest[2]));
else {
  const directory = mkdtempSync(join(tmpdir(), 'rx-tide-kills-'));
  await check(directory, Number(first)).finally(() => rmSync(directory, { recursive: true }));
}
