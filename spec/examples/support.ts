// Drives the built dashboard example in Chromium, against its real server and disk store.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Browser, Page } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { launchBrowser } from '../support/browser.ts';
import { freePort } from '../support/programs.js';

const TIMEOUT_MS = 45_000;
const START_SCRIPT = fileURLToPath(new URL('../../examples/dashboard/start.js', import.meta.url));

/** Starts the example's server and Chromium before the tests of a spec file, and stops both after them. */
export function useDashboard() {
  let browser: Browser, directory: string, port: number, server, serverExit;
  const getUrl = () => `http://127.0.0.1:${port}`;

  async function startServer() {
    server = spawn(process.execPath, [START_SCRIPT, '--port', String(port), '--dir', directory], {
      stdio: ['ignore', 'pipe', 'inherit'],
      env: { ...process.env, NODE_ENV: 'production' },
    });
    serverExit = once(server, 'exit');
    const [output] = await Promise.race([once(server.stdout, 'data'), serverExit]);
    expect(String(output)).toContain(getUrl());
  }

  async function killServer() {
    server?.kill('SIGKILL');
    await serverExit;
  }

  /** Suspends the server's process, so its sockets stay open and send nothing. Returns a function that resumes it. */
  function suspendServer() {
    const resumeServer = () => void server.kill('SIGCONT');
    server.kill('SIGSTOP');
    onTestFinished(resumeServer);
    return resumeServer;
  }

  /**
   * Opens `#/{route}` in a new browser profile, after running `initScript` there. The test fails if the page throws
   * or violates the content security policy.
   */
  async function openPage(route: string, initScript?: () => void) {
    const page = await browser.newPage();
    const pageErrors: string[] = [];
    page.setDefaultTimeout(TIMEOUT_MS);
    page.on('pageerror', (error) => pageErrors.push(error.message));
    page.on('console', (message) => {
      if (/Content.Security.Policy/i.test(message.text())) pageErrors.push(message.text());
    });
    onTestFinished(async () => {
      await page.close();
      expect(pageErrors).toEqual([]);
    });
    if (initScript) await page.addInitScript(initScript);
    const response = await page.goto(`${getUrl()}/#/${route}`);
    expect(response!.headers()['content-security-policy']).toMatch(/^default-src 'self';(?!.*unsafe)/);
    await page.locator('h1:visible').waitFor();
    return page;
  }

  beforeAll(async () => {
    directory = mkdtempSync(join(tmpdir(), 'rx-tide-'));
    port = await freePort();
    [browser] = await Promise.all([launchBrowser(), startServer()]);
  });
  afterAll(async () => {
    await Promise.all([browser?.close(), killServer()]);
    rmSync(directory, { recursive: true, force: true });
  });

  return { openPage, startServer, killServer, suspendServer, getUrl, getDirectory: () => directory };
}

/** `expect.poll`, with a timeout that allows for a loaded machine. */
export const expectPoll = (getValue: () => unknown) =>
  expect.poll(getValue, { timeout: TIMEOUT_MS, interval: 50 });

/** Returns the text of each body cell of the visible tables, by row. */
export const getTableRows = (page: Page) =>
  page
    .locator('.scroller tbody tr:visible')
    .evaluateAll((rows: HTMLTableRowElement[]) =>
      rows.map((row) => [...row.cells].map((cell) => cell.textContent)),
    );

/** Returns the concatenated label, value and badges of the visible tile that contains `label`. */
export const getTileText = (page: Page, label: string) =>
  page.locator('.tile:visible', { hasText: label }).textContent();

export const getButton = (page: Page, name: string) => page.getByRole('button', { name, exact: true });

/** Returns the text of the focused element, or undefined if the focus is on the body. */
export const getFocusedText = (page: Page) =>
  page.evaluate(() => document.querySelector('body :focus')?.textContent);
