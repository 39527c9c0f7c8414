import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { pipeline } from 'node:stream';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { ANSWER } from '../../../examples/agent/model.js';
import { launchBrowser } from '../../support/browser.ts';
import { measureDuration, startTemporal, waitUntil } from '../../support/temporal.ts';

const MAIN = join(import.meta.dirname, '../../../examples/agent/main.js');
const cleanups = [];
let browser, directory;

beforeAll(async () => {
  directory = mkdtempSync(join(tmpdir(), 'rx-tide-'));
  browser = await launchBrowser();
  cleanups.push(
    () => rmSync(directory, { recursive: true }),
    () => browser.close(),
  );
});
afterAll(async () => {
  for (const cleanup of cleanups.toReversed()) await cleanup();
});

async function startServer(env = {}) {
  const child = spawn(process.execPath, [MAIN], {
    env: { ...process.env, PORT: '0', STORE_DIR: directory, TEMPORAL_ADDRESS: '', ...env },
    stdio: ['ignore', 'pipe', 'ignore'],
  });
  const exited = once(child, 'exit');
  const kill = () => (child.kill('SIGKILL'), exited);
  cleanups.push(kill);
  const lines = [];
  createInterface(child.stdout).on('line', (line) => lines.push(line));
  await waitUntil(() => expect(lines.join()).toContain('Open http'));
  return { port: Number(/127\.0\.0\.1:(\d+)/.exec(lines.join())[1]), lines, kill };
}

/** Opens the chat through a load balancer whose server the test selects. */
async function openChat(firstServer) {
  let server = firstServer;
  const sockets = new Set();
  const balancer = createServer((socket) => {
    sockets.add(socket);
    pipeline(socket, connect(server.port, '127.0.0.1'), socket, () => sockets.delete(socket));
  }).listen(0, '127.0.0.1');
  await once(balancer, 'listening');
  const page = await browser.newPage();
  onTestFinished(() => page.close().then(() => void balancer.close()));
  await page.goto(`http://127.0.0.1:${balancer.address().port}`);
  const getAnswers = () => page.locator('li.assistant').allTextContents();
  return {
    page,
    getAnswers,
    /** Routes new connections to another server. */
    routeTo: (next) => void (server = next),
    closeConnections: () => sockets.forEach((socket) => socket.destroy()),
    async ask(question: string) {
      await page.getByLabel('Question').fill(question);
      await page.getByRole('button', { name: 'Send' }).click();
      await page.getByText('Tides follow the Moon').last().waitFor();
    },
    async expectAnswers(answers: string[]) {
      await waitUntil(async () => expect(await getAnswers()).toEqual(answers));
      await page.locator('[data-status=ready]').waitFor();
      expect(await getAnswers()).toEqual(answers);
    },
  };
}

const countLines = (servers, text: string) =>
  servers.flatMap(({ lines }) => lines).filter((line) => line === text).length;

describe('two servers with Temporal', () => {
  let servers;
  beforeAll(async () => {
    const temporal = await startTemporal();
    cleanups.push(() => temporal.teardown());
    servers = await Promise.all([1, 2].map(() => startServer({ TEMPORAL_ADDRESS: temporal.address })));
  });

  async function openNewChat() {
    for (const { lines } of servers) lines.length = 0;
    return openChat(servers[0]);
  }
  /** Returns the server that runs the model, and then the other. */
  const sortByModel = () => (servers[0].lines.includes('model started') ? servers : servers.toReversed());

  it('show the text once after reloads on either server, from one call of the model', async () => {
    const chat = await openNewChat();
    await chat.ask('Why?');
    for (const server of servers.toReversed()) {
      chat.routeTo(server);
      chat.closeConnections();
      await chat.page.reload();
      await chat.page.getByText('Tides follow the Moon').waitFor();
    }
    await chat.expectAnswers([ANSWER]);
    await chat.page.reload();
    await chat.expectAnswers([ANSWER]);
    expect(countLines(servers, 'model started')).toBe(1);
  });

  it('replace the text of an attempt that failed', async () => {
    const chat = await openNewChat();
    await chat.ask('Please retry');
    await chat.expectAnswers([ANSWER]);
    expect(countLines(servers, 'model started')).toBe(2);
  });

  it('abort the model within a second of a Stop on the other server', async () => {
    const chat = await openNewChat();
    await chat.ask('Why?');
    const [writer, other] = sortByModel();
    chat.routeTo(other);
    chat.closeConnections();
    await chat.page.reload();
    await chat.page.locator('[data-status=streaming]').waitFor();
    const duration = await measureDuration(async () => {
      await chat.page.getByRole('button', { name: 'Stop' }).dispatchEvent('click');
      await waitUntil(() => expect(writer.lines).toContain('model aborted'));
    });
    expect(duration).toBeLessThan(1000);
    await chat.page.locator('[data-status=ready]').waitFor();
    const [text] = await chat.getAnswers();
    expect(text).toBe(ANSWER.slice(0, Math.min(text.length, ANSWER.length - 1)));
  });

  it('show the text once after the kill of the server that runs both the model and the response', async () => {
    const chat = await openNewChat();
    await chat.ask('Why?');
    const [writer, other] = sortByModel();
    chat.routeTo(writer);
    chat.closeConnections();
    await chat.page.getByText('Reconnecting').waitFor();
    await chat.page.locator('[data-status=streaming]').waitFor();
    chat.routeTo(other);
    await writer.kill();
    await chat.expectAnswers([ANSWER]);
    expect(other.lines).toContain('model started');
  });
});

it('runs without Temporal, and shows an error when every attempt fails', async () => {
  const server = await startServer();
  const chat = await openChat(server);
  await chat.ask('Please fail');
  expect(await chat.page.getByRole('alert').textContent()).toBe('An error occurred.');
  expect(await chat.getAnswers()).toHaveLength(1);
  expect(countLines([server], 'model started')).toBe(3);
});
