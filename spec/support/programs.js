import { spawnSync } from 'node:child_process';
import {
  accessSync,
  constants,
  existsSync,
  globSync,
  mkdirSync,
  mkdtempSync,
  rmSync,
  symlinkSync,
} from 'node:fs';
import { createServer } from 'node:net';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const TOOLS = fileURLToPath(new URL('../../.tools', import.meta.url));

function isExecutable(path) {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

function findExecutable(directories, name) {
  return directories.map((directory) => join(directory, name)).find(isExecutable);
}

function findOnPath(name) {
  const debianDirectories = ['/usr/sbin', ...globSync('/usr/lib/postgresql/*/bin')];
  return findExecutable([...(process.env.PATH ?? '').split(delimiter), ...debianDirectories], name);
}

function succeeds(command, args) {
  const env = { ...process.env, DEBIAN_FRONTEND: 'noninteractive' };
  return spawnSync(command, args, { stdio: 'ignore', env }).status === 0;
}

/** Each caller installs in a directory of its own, and the first to finish links its directory for all. */
function installFromConda(name, conda) {
  const shared = join(TOOLS, conda);
  const find = () => findExecutable([join(shared, 'bin'), join(shared, 'sbin')], name);
  const installer = ['micromamba', 'mamba', 'conda'].map(findOnPath).find(Boolean);
  if (existsSync(shared) || !installer) return find();
  mkdirSync(TOOLS, { recursive: true });
  const privateDirectory = mkdtempSync(`${shared}-`);
  const prefix = join(privateDirectory, 'env');
  try {
    const args = ['create', '-y', '-p', prefix, '--override-channels', '-c', 'conda-forge', conda];
    if (!succeeds(installer, args)) throw new Error(`${installer} failed`);
    symlinkSync(prefix, shared);
  } catch {
    rmSync(privateDirectory, { recursive: true, force: true });
  }
  return find();
}

/** Installing for the whole machine is only for a root user, as in a container. apt's own lock orders callers. */
function installFromDebian(name, debian) {
  if (process.getuid?.() !== 0) return undefined;
  const apt = (...args) => succeeds('apt-get', ['-o', 'DPkg::Lock::Timeout=280', ...args]);
  const install = () => apt('install', '-y', '--no-install-recommends', debian);
  for (let attempt = 0; attempt < 3 && !install(); attempt++) apt('update');
  return findOnPath(name);
}

/** The path of a program: from PATH, or fetched from conda-forge into `.tools`, or from Debian. */
export function program(name, { conda, debian }) {
  if (process.env.npm_lifecycle_event === 'test:unit')
    throw new Error(`A unit test must not need ${name}. Add { tags: 'service' } to the test or its suite.`);
  const path =
    findOnPath(name) ??
    (conda && installFromConda(name, conda)) ??
    (debian && installFromDebian(name, debian));
  if (path) return path;
  const installCommands = [
    debian && `apt-get install ${debian}`,
    conda && `micromamba install -c conda-forge ${conda}`,
  ];
  throw new Error(
    `This needs ${name} on PATH. Install it with: ${installCommands.filter(Boolean).join(', or ')}`,
  );
}

/** A loopback port that nothing listens on. */
export async function freePort() {
  const server = createServer();
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}
