import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { Pool } from 'pg';
import { freePort, program } from './programs.js';

export interface PostgresServer {
  port: number;
  url: string;
  /** A pool of the superuser, which `stop` ends. */
  pool: Pool;
  /** Kills every process of the server with SIGKILL. Its files remain until `stop`. */
  kill: () => Promise<void>;
  /** Starts it again on the same port and files, and waits for its recovery. */
  restart: () => Promise<void>;
  stop: () => Promise<void>;
}

/** PostgreSQL does not run as root, so root runs it as `nobody`. */
const OWNER = process.getuid?.() === 0 ? { uid: 65_534, gid: 65_534 } : undefined;
const START_TIMEOUT_MS = 120_000;

/** Starts a real PostgreSQL on a free loopback port, with these `name=value` settings. Call `stop` when done. */
export async function startPostgres(
  settings: string[] = [],
  parentDirectory = tmpdir(),
): Promise<PostgresServer> {
  // `nobody` may be unable to read a conda environment under root's home directory.
  const binary = realpathSync(
    program('postgres', { conda: OWNER ? undefined : 'postgresql', debian: 'postgresql' }),
  );
  const directory = mkdtempSync(join(parentDirectory, 'rx-tide-postgres-'));
  if (OWNER) chownSync(directory, OWNER.uid, OWNER.gid);
  const processOptions = { ...OWNER, cwd: directory };
  const initArgs = [
    '-D',
    directory,
    '-U',
    'postgres',
    '-A',
    'trust',
    '-E',
    'UTF8',
    '--no-locale',
    '--no-sync',
  ];
  await promisify(execFile)(join(dirname(binary), 'initdb'), initArgs, processOptions);
  const port = await freePort();
  const url = `postgres://postgres@127.0.0.1:${port}/postgres`;
  const pool = new Pool({ connectionString: url }).on('error', () => {});
  const allSettings = [`port=${port}`, 'listen_addresses=127.0.0.1', 'unix_socket_directories=', ...settings];
  const args = ['-D', directory, ...allSettings.flatMap((setting) => ['-c', setting])];
  let child;
  let exited;
  let log = '';
  const shutDown = () => child.kill('SIGQUIT');
  process.once('exit', shutDown);

  async function restart() {
    for (const deadline = Date.now() + START_TIMEOUT_MS; Date.now() < deadline; await sleep(50)) {
      // A start fails while a process of the killed server is still attached to its shared memory.
      if (!child || child.exitCode !== null || child.signalCode !== null) {
        child = spawn(binary, args, { ...processOptions, stdio: ['ignore', 'ignore', 'pipe'] });
        child.stderr.on('data', (text) => (log = (log + text).slice(-2000)));
        exited = once(child, 'exit');
      }
      if (await pool.query('SELECT').catch(() => false)) return;
    }
    throw new Error(`PostgreSQL did not start:\n${log}`);
  }

  async function kill() {
    const { rows } = await pool.query('SELECT pid FROM pg_stat_activity');
    for (const { pid } of [child, ...rows]) {
      try {
        process.kill(pid, 'SIGKILL');
      } catch {
        // The process has already exited.
      }
    }
    await exited;
  }

  async function stop() {
    await pool.end();
    process.off('exit', shutDown);
    shutDown();
    await exited;
    rmSync(directory, { recursive: true, force: true });
  }

  await restart();
  return { port, url, pool, kill, restart, stop };
}
