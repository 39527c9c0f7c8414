// Kills the migration of a format 1 directory at random times, while release 0.1.0 appends to it, and checks that the
// directory always contains one complete store. Run `npm run build`, then `node scripts/kill-migration.js [killCount]`.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdtempSync, readFileSync, rmSync, writeSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';

const CURRENT_MODULE = '../dist/node.js';
const RELEASED_MODULE = '../spec/stores/fixtures/disk-store-0.1.0.js';
const INITIAL_COUNT = 20_000;
const READ_AVAILABLE = { timeout: Infinity, idle: 0, maxRecords: Infinity, maxBytes: Infinity };

const createBody = (offset) => `record ${offset} `.padEnd(200, 'é');

const ROLES = {
  async create(directory) {
    const store = (await import(RELEASED_MODULE)).diskStore(directory);
    for (let offset = 0; offset < INITIAL_COUNT; offset += 100) {
      await store.stream('log').append(Array.from({ length: 100 }, (_, index) => createBody(offset + index)));
    }
    await store.close();
  },
  /** Prints each acknowledged offset, and continues after errors. */
  async append(directory) {
    const stream = (await import(RELEASED_MODULE)).diskStore(directory).stream('log');
    for (let offset = INITIAL_COUNT; ; await sleep(1)) {
      await stream.append([createBody(offset)]).then(
        () => writeSync(1, `${offset++}\n`),
        () => {},
      );
    }
  },
  async migrate(directory) {
    const store = (await import(CURRENT_MODULE)).diskStore(directory);
    await import('lmdb');
    writeSync(1, 'started\n');
    await store.list();
  },
};

function startRole(role, directory) {
  const child = spawn(process.execPath, [import.meta.filename, role, directory], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const lines = [];
  const reader = createInterface(child.stdout).on('line', (line) => lines.push(line));
  return { child, lines, started: once(reader, 'line'), closed: once(child, 'close') };
}

/** Returns the duration of the migration, and the format that the directory had afterwards. */
async function runMigration(template, directory, killDelay) {
  cpSync(template, directory, { recursive: true });
  const appender = startRole('append', directory);
  try {
    await appender.started;
    const migration = startRole('migrate', directory);
    await migration.started;
    const startTime = performance.now();
    using _killTimer = setTimeout(() => migration.child.kill('SIGKILL'), killDelay);
    await migration.closed;
    const duration = performance.now() - startTime;
    const format = Number(readFileSync(join(directory, 'rx-tide-format'), 'utf8'));
    // The released writer continues on whatever the kill left, and during the next migration.
    await sleep(30);
    await using store = (await import(CURRENT_MODULE)).diskStore(directory);
    await store.list();
    await sleep(30);
    appender.child.kill('SIGKILL');
    await appender.closed;
    const bodies = (await store.stream('log').take(READ_AVAILABLE)).records.map(({ body }) => body);
    assert.equal(
      bodies.length,
      INITIAL_COUNT + appender.lines.length,
      'the record count differs from the acknowledged count',
    );
    assert.ok(
      bodies.every((body, offset) => body === createBody(offset)),
      'a record is corrupt',
    );
    return { duration, format };
  } finally {
    appender.child.kill('SIGKILL');
    rmSync(directory, { recursive: true });
  }
}

async function killMigrations(parentDirectory, killCount) {
  const [template, directory] = ['template', 'store'].map((name) => join(parentDirectory, name));
  await startRole('create', template).closed;
  const { duration } = await runMigration(template, directory, 600_000);
  let oldCount = 0;
  for (let kill = 0; kill < killCount; kill++) {
    const { format } = await runMigration(
      template,
      directory,
      ((kill + Math.random()) / killCount) * duration,
    );
    if (format === 1) oldCount++;
  }
  console.log(
    `${killCount} kills: ${oldCount} left format 1 and ${killCount - oldCount} format 2, and none lost a record`,
  );
}

const [argument = '100', directory] = process.argv.slice(2);
if (argument in ROLES) await ROLES[argument](directory);
else {
  const parentDirectory = mkdtempSync(join(tmpdir(), 'rx-tide-migration-'));
  await killMigrations(parentDirectory, Number(argument)).finally(() =>
    rmSync(parentDirectory, { recursive: true }),
  );
}
