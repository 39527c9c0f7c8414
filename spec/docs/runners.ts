// How each kind of fence runs. A runner gets the block and its page's directory, and returns its output.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { serve } from '@hono/node-server';
import { serveStatic } from '@hono/node-server/serve-static';
import { build } from 'esbuild';
import { Hono } from 'hono';
import { expect, onTestFinished } from 'vitest';
import { launchBrowser } from '../support/browser.ts';
import { CLI_PATH } from '../support/cli.ts';
import { runNginx } from '../support/nginx.ts';
import { runMarbles } from './marbles.ts';

const POLL_OPTIONS = { timeout: 30_000 };
/** The projects of `scripts/check-package`, and the fences that each uses besides its files. */
const PROJECT_LANGUAGES = {
  angular: ['sh', 'output'],
  react: ['output'],
  vue: ['output'],
  svelte: ['output'],
  vitest: ['sh'],
  jest: ['sh'],
};
export const run = promisify(execFile);
export const getCompiledName = (name: string) => name.replace(/\.tsx?$/, '.js');

function getCommand({ language, code, name }): [string, string[]] {
  if (language === 'ts') return [process.execPath, [getCompiledName(name)]];
  return ['bash', ['-ec', `rx-tide() { node '${CLI_PATH}' "$@"; }; npx() { "$@"; }\n${code}`]];
}

async function runToCompletion(block, cwd) {
  return (await run(...getCommand(block), { cwd })).stdout;
}

/** The page goes on once it has printed something, and it must last until the page ends. */
async function runInBackground(block, cwd) {
  const child = spawn(...getCommand(block), { cwd, detached: true });
  const closed = once(child, 'close');
  let printed = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (printed += text));
  onTestFinished(async () => {
    expect(child.exitCode, `line ${block.line} ended: ${printed}`).toBeNull();
    process.kill(-child.pid!, 'SIGKILL');
    await closed;
  });
  await expect.poll(() => printed, POLL_OPTIONS).toContain('\n');
  return printed;
}

async function runInBrowser({ name, output }, directory, blocks) {
  const modules = [name, ...blocks.map(({ file }) => file).filter((file) => file?.endsWith('.ts'))];
  await build({
    absWorkingDir: directory,
    entryPoints: modules,
    outdir: 'web',
    bundle: true,
    format: 'esm',
    jsx: 'automatic',
  });
  const app = new Hono()
    .get('/', (c) =>
      c.html(`<main></main><script type="module" src="web/${getCompiledName(name)}"></script>`),
    )
    .use(serveStatic({ root: directory }));
  const server = serve({ fetch: app.fetch, hostname: '127.0.0.1', port: 0 });
  await once(server, 'listening');
  const browser = await launchBrowser();
  try {
    const page = await browser.newPage();
    const errors = [];
    page.on('pageerror', (error) => errors.push(error));
    await page.goto(`http://127.0.0.1:${server.address().port}`);
    const readOutput = async () => errors[0] ?? `${(await page.innerText('main')).trim()}\n`;
    await expect.poll(readOutput, POLL_OPTIONS).toBe(output);
    return output;
  } finally {
    await browser.close();
    server.close();
  }
}

/** Commands that install and build a clone cannot run inside its tests, so CI must run each by itself. */
function checkCoveredByCi({ code }) {
  const ci = ['.ci/run', 'scripts/check-clone.js']
    .map((path) => readFileSync(join(import.meta.dirname, '../..', path), 'utf8'))
    .join('\n');
  for (const command of code.trim().split(/ *(?:#.*)?\n| *#.*/))
    expect(ci).toMatch(new RegExp(`(^|')${command}`, 'm'));
}

/** Frameworks and other test runners are not installed here, so the package check must run the block's projects. */
function checkCoveredByPackageCheck({ projects, language, path }) {
  for (const project of projects) {
    expect(PROJECT_LANGUAGES, 'projects that scripts/check-package builds').toHaveProperty(project);
    if (!path) expect(PROJECT_LANGUAGES[project], 'fences that need no file=').toContain(language);
  }
}

export const RUNNERS = {
  project: checkCoveredByPackageCheck,
  file() {},
  // A diagram is not code.
  mermaid() {},
  ts: runToCompletion,
  sh: runToCompletion,
  'ts background': runInBackground,
  'sh background': runInBackground,
  'ts browser': runInBrowser,
  'tsx browser': runInBrowser,
  'sh clone': checkCoveredByCi,
  nginx: ({ code }) => runNginx(code, code.match(/listen ([\d.:]+)/)[1]),
  'text marbles': ({ code }) => runMarbles(code),
};
