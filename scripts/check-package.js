// Installs the package in new projects, from its tarball and from its git URL, and uses it there.
// Usage: node scripts/check-package.js [--directory DIR] [--source tarball|git] [node|vite|angular|test-runners ...]
// With --directory, the projects are retained in DIR, and the next run reuses what they have installed.
import { mkdirSync, mkdtempDisposableSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { parseArgs } from 'node:util';
import { checkAngular } from './check-package/angular.js';
import { checkNode } from './check-package/node.js';
import { ROOT_DIRECTORY, runCommand } from './check-package/projects.js';
import { checkTestRunners } from './check-package/test-runners.js';
import { checkVite } from './check-package/vite.js';

const CHECKS = { angular: checkAngular, vite: checkVite, node: checkNode, 'test-runners': checkTestRunners };
const CONCURRENCY = 2;

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    directory: { type: 'string' },
    source: { type: 'string', multiple: true, default: ['tarball', 'git'] },
  },
});
const checkNames = positionals.length > 0 ? positionals : Object.keys(CHECKS);

using temporary = mkdtempDisposableSync(join(tmpdir(), 'rx-tide-package-'));
const workDirectory = resolve(options.directory ?? temporary.path);
mkdirSync(workDirectory, { recursive: true });

async function packTarball() {
  const output = await runCommand(ROOT_DIRECTORY, 'npm', 'pack', '--pack-destination', temporary.path);
  const tarball = join(temporary.path, output.trim().split('\n').at(-1));
  await runCommand(ROOT_DIRECTORY, 'npx', 'publint', '--strict', tarball);
  await runCommand(ROOT_DIRECTORY, 'npx', 'attw', '--profile', 'esm-only', tarball);
  return tarball;
}

async function getGitUrl() {
  const commit = await runCommand(ROOT_DIRECTORY, 'git', 'rev-parse', 'HEAD');
  return `git+${pathToFileURL(ROOT_DIRECTORY).href}#${commit.trim()}`;
}

const packageSpecs = [];
for (const source of options.source)
  packageSpecs.push(await { tarball: packTarball, git: getGitUrl }[source]());

async function runChecks(names) {
  for (const name of names) {
    const startTime = performance.now();
    try {
      await CHECKS[name](join(workDirectory, name), packageSpecs);
      console.log(`${name}: passed in ${Math.round((performance.now() - startTime) / 1000)} s`);
    } catch (error) {
      console.error(`${name}: failed`, error);
      process.exitCode = 1;
    }
  }
}

const pendingNames = checkNames.values();
await Promise.all(Array.from({ length: CONCURRENCY }, () => runChecks(pendingNames)));
