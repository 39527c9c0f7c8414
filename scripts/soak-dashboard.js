// node scripts/soak-dashboard.js [MINUTES] [ORDERS]   (after npm run build; 10 minutes and 100000 orders by default)
// Opens and closes the example's views in one tab, and brushes its live orders in another. It fails if the heap of
// a page, of its workers or of the server grows.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { launchChromium } from '../bench/suites/dashboards/chromium.js';

const MINUTES = Number(process.argv[2] ?? 10);
const ORDER_COUNT = Number(process.argv[3] ?? 100_000);
/** What may be added between the middle of the run and its end. Compiled code settles in the first half. */
const MAX_GROWTH = { 'page MB': 0.5, 'worker MB': 1, 'DOM nodes': 50, listeners: 10, 'server MB': 2 };
const REPORT_HEAP =
  'data:text/javascript,process.on("message",()=>{gc();process.send(process.memoryUsage().heapUsed)})';

const browser = await launchChromium();
const directory = mkdtempSync(join(tmpdir(), 'rx-tide-soak-'));
const start = fileURLToPath(new URL('../examples/dashboard/start.js', import.meta.url));
const server = spawn(
  process.execPath,
  ['--expose-gc', '--import', REPORT_HEAP, start, '--port', '0', '--dir', directory],
  {
    stdio: ['ignore', 'pipe', 'inherit', 'ipc'],
  },
);

const waitForOrders = (page) => page.locator('.orders[data-state=live][data-stale=false]').waitFor();

/** Opens each of the other views, and then watches the metrics, which must be moving. */
async function visitViews(page) {
  const go = (name) => page.getByRole('link', { name }).click();
  await page.evaluate(() => (location.hash = '#/orders?rows=10000'));
  await waitForOrders(page);
  await go('A file');
  await go('Token stream');
  await page.getByRole('button', { name: /reload/ }).click();
  await page.getByText('Each word').waitFor({ state: 'attached' });
  await go('Live metrics');
  await page.getByText('records read').waitFor();
  const before = await page.locator('#position').textContent();
  await page.waitForTimeout(8000);
  if (before === (await page.locator('#position').textContent()))
    throw new Error('The metrics did not update.');
}

/** Brushes, filters and pages the orders, and clears the filters again. Their feed must be running. */
async function exploreOrders(page) {
  const eventCount = await page.locator('.event-count').textContent();
  for (const key of ['PageUp', 'PageUp', 'Shift+ArrowLeft']) {
    await page.getByRole('slider', { name: 'Date: start' }).press(key);
    await waitForOrders(page);
  }
  for (const name of [/^Europe/, 'Next page', 'Clear filters']) {
    await page.getByRole('button', { name }).click();
    await waitForOrders(page);
  }
  await page.locator('.event-count', { hasNotText: eventCount }).waitFor();
}

const toMegabytes = (bytes) => Math.round(bytes / 1e4) / 100;

/** Returns the size of a heap and its array buffers after a collection. `send` calls a DevTools method. */
async function measureHeap(send) {
  await send('HeapProfiler.collectGarbage');
  const { usedSize, backingStorageSize } = await send('Runtime.getHeapUsage');
  return usedSize + backingStorageSize;
}

/** Opens a tab, and returns it with a function that measures it and its workers. */
async function openTab(url) {
  const page = await browser.newPage();
  page.setDefaultTimeout(180_000);
  const devtools = await page.context().newCDPSession(page);
  // Playwright has no DevTools session for a worker, so its methods are called through that of the page.
  const workerSessionIds = new Set();
  devtools.on('Target.attachedToTarget', ({ sessionId }) => workerSessionIds.add(sessionId));
  devtools.on('Target.detachedFromTarget', ({ sessionId }) => workerSessionIds.delete(sessionId));
  await devtools.send('Target.setAutoAttach', {
    autoAttach: true,
    waitForDebuggerOnStart: false,
    flatten: false,
  });
  await page.goto(url);

  async function sendToWorker(sessionId, method) {
    const response = new Promise((resolve) => devtools.once('Target.receivedMessageFromTarget', resolve));
    await devtools.send('Target.sendMessageToTarget', {
      sessionId,
      message: JSON.stringify({ id: 1, method }),
    });
    return JSON.parse((await response).message).result;
  }

  async function measureTab() {
    if (workerSessionIds.size === 0) throw new Error('The page has no worker to measure.');
    const pageBytes = await measureHeap((method) => devtools.send(method));
    const { nodes, jsEventListeners } = await devtools.send('Memory.getDOMCounters');
    let workerBytes = 0;
    for (const id of workerSessionIds) workerBytes += await measureHeap((method) => sendToWorker(id, method));
    return {
      'page MB': toMegabytes(pageBytes),
      'worker MB': toMegabytes(workerBytes),
      'DOM nodes': nodes,
      listeners: jsEventListeners,
    };
  }
  return { page, measureTab };
}

async function measureServer() {
  server.send('heap');
  const [bytes] = await once(server, 'message');
  return { 'server MB': toMegabytes(bytes) };
}

function checkGrowth(title, samples) {
  console.log(`\n${title}`);
  console.table(samples.filter((_, index) => index % 6 === 0 || index === samples.length - 1));
  // The minimum of some samples, since work in progress only ever adds.
  const getMinimum = (name, from, to) =>
    Math.min(
      ...samples
        .slice(Math.floor(from * samples.length), Math.ceil(to * samples.length))
        .map((sample) => sample[name]),
    );
  for (const name of Object.keys(samples[0])) {
    const [middle, end] = [getMinimum(name, 0.4, 0.5), getMinimum(name, 0.9, 1)];
    const hasGrown = !(end - middle <= MAX_GROWTH[name]);
    console.log(
      `${name}: ${middle} in the middle and ${end} after ${samples.length} samples: ${hasGrown ? 'GREW' : 'flat'}`,
    );
    if (hasGrown) process.exitCode = 1;
  }
}

/** Returns the results of calling `takeSample` repeatedly for `MINUTES`. */
async function collectSamples(takeSample) {
  const samples = [];
  for (const end = Date.now() + MINUTES * 60_000; Date.now() < end;) samples.push(await takeSample());
  return samples;
}

try {
  const url = String((await once(server.stdout, 'data'))[0]).match(/http\S+/)[0];
  const views = await openTab(`${url}/#/file`);
  const orders = await openTab(`${url}/#/orders?rows=${ORDER_COUNT}`);
  await waitForOrders(orders.page);
  const [viewSamples, orderSamples] = await Promise.all([
    collectSamples(async () => {
      await visitViews(views.page);
      return { ...(await views.measureTab()), ...(await measureServer()) };
    }),
    collectSamples(async () => {
      await exploreOrders(orders.page);
      return orders.measureTab();
    }),
  ]);
  checkGrowth('Opening and closing the views', viewSamples);
  checkGrowth(`Brushing ${ORDER_COUNT} live orders`, orderSamples);
} finally {
  await browser.close();
  server.kill();
  await once(server, 'exit');
  rmSync(directory, { recursive: true, force: true });
}
