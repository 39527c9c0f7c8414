// Serves a project, and checks its page in Chromium.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import { serve } from '@hono/node-server';
import { serveStatic } from '@hono/node-server/serve-static';
import { Hono } from 'hono';
import { launchBrowser } from '../../spec/support/browser.ts';
import { freePort } from '../../spec/support/programs.js';
import { assertNoWarnings, ENVIRONMENT } from './projects.js';

const TIMEOUT_MS = 120_000;

/** Calls `assertion` until it stops throwing, and throws its last error after `TIMEOUT_MS`. */
export async function waitUntil(assertion) {
  const deadline = performance.now() + TIMEOUT_MS;
  for (;;) {
    try {
      return await assertion();
    } catch (error) {
      if (performance.now() > deadline) throw error;
      await setTimeout(100);
    }
  }
}

/** Waits until `<main>` has the lines of `expectedText`. */
export function waitForText(page, expectedText) {
  return waitUntil(async () => {
    const text = await page.innerText('main', { timeout: 1000 });
    assert.equal(text.replaceAll(/\s*\n\s*/g, '\n').trim(), expectedText);
  });
}

/** Opens `url` and calls `checkPage`. The page must log no error or warning. */
async function visitPage(url, checkPage) {
  await using browser = await launchBrowser();
  const page = await browser.newPage();
  page.setDefaultTimeout(TIMEOUT_MS);
  const messages = [];
  page.on('pageerror', (error) => messages.push(error.stack));
  page.on('console', (message) => {
    if (['error', 'warning'].includes(message.type())) messages.push(message.text());
  });
  try {
    await page.goto(url);
    await checkPage(page);
  } finally {
    assert.deepEqual(messages, []);
  }
}

export async function checkBuiltPage(outputDirectory, checkPage) {
  const app = new Hono().use(serveStatic({ root: outputDirectory }));
  await using server = serve({ fetch: app.fetch, hostname: '127.0.0.1', port: 0 });
  await once(server, 'listening');
  await visitPage(`http://127.0.0.1:${server.address().port}`, checkPage);
}

/** A development server prebundles dependencies, so it resolves them differently from a build. */
export async function checkDevelopmentPage(cwd, command, checkPage) {
  const port = await freePort();
  const server = spawn(`npx ${command} --host 127.0.0.1 --port ${port}`, {
    cwd,
    env: ENVIRONMENT,
    shell: true,
    detached: true,
  });
  const closed = once(server, 'close');
  let output = '';
  for (const stream of [server.stdout, server.stderr]) stream.on('data', (text) => (output += text));
  try {
    await waitUntil(() => assert.match(output, /Local: /));
    await visitPage(`http://127.0.0.1:${port}`, checkPage);
  } finally {
    if (server.pid && server.exitCode === null) process.kill(-server.pid, 'SIGKILL');
    await closed;
    assertNoWarnings(output);
  }
}
