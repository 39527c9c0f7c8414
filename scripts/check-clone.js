// Follows the README in a fresh clone of the last commit.
import assert from 'node:assert/strict';
import { execFileSync, execSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';

const cwd = mkdtempSync(join(tmpdir(), 'rx-tide-clone-'));
const stdio = ['ignore', 'pipe', 'inherit'];

async function fetchDashboardPage() {
  const server = spawn('npm start -- --port 0', { cwd, stdio, shell: true, detached: true });
  for await (const line of createInterface(server.stdout)) {
    const url = line.match(/http\S+/)?.[0];
    if (!url) continue;
    try {
      return await (await fetch(url)).text();
    } finally {
      process.kill(-server.pid);
      await once(server, 'exit');
    }
  }
  throw new Error('The dashboard printed no address.');
}

try {
  execFileSync('git', ['clone', '--quiet', join(import.meta.dirname, '..'), cwd], { stdio });
  execSync('npm install --no-audit --no-fund --loglevel error', { cwd, stdio });
  assert.match(execSync('npm run demo', { cwd, stdio, encoding: 'utf8' }), /^rain +641 /m);
  assert.match(await fetchDashboardPage(), /<script type="module"/);
  console.log('A fresh clone installs, runs the demo and serves the dashboard.');
} finally {
  rmSync(cwd, { recursive: true, force: true });
}
