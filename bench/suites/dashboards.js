import { fork } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, renameSync, rmSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { sales, salesCsv } from '../harness/data.js';
import { BY_PRODUCT } from '../harness/tide.js';

/** About 200 MB. */
const FILE_ROWS = 6_700_000;
const RECORDS = 5_000_000;
const STORE = fileURLToPath(new URL(`../../.cache/bench/sales-store-${RECORDS}`, import.meta.url));
const DIST = '../../../dist';

const openPage = async (...args) => (await import('./dashboards/page.js')).openPage(...args);

/**
 * Times a first scan and one with another threshold, in a fresh page and worker. The page's script defines
 * `scan(file, threshold)`, which resolves to the rows.
 */
async function fileContender(script, worker, countsLongTasks = false) {
  const { page, close } = await openPage({ 'page.js': script, 'worker.js': worker });
  return {
    close,
    async before() {
      await page.reload();
      await page.locator('input').setInputFiles(salesCsv(FILE_ROWS));
    },
    run: () =>
      page.evaluate(async (countsLongTasks) => {
        let blocked = 0;
        new PerformanceObserver((list) => (blocked += list.getEntries().length)).observe({
          type: 'longtask',
        });
        const [file] = document.querySelector('input').files;
        const [answer, metrics] = [[], {}];
        for (const [metric, threshold] of [
          ['first scan', 100],
          ['changed filter', 250],
        ]) {
          const began = performance.now();
          answer.push(await window.scan(file, threshold));
          metrics[metric] = performance.now() - began;
        }
        await new Promise((resolve) => setTimeout(resolve, 100));
        return { answer, metrics: countsLongTasks ? { ...metrics, 'long tasks': blocked } : metrics };
      }, countsLongTasks),
  };
}

function engineContender(serveOptions) {
  return fileContender(
    `import { lastValueFrom, tap } from 'rxjs';
    import { workerEngine } from '${DIST}/worker.js';
    const engine = workerEngine(new Worker('/worker.js', { type: 'module' }));
    const show = ({ rows }) => (document.querySelector('output').value = JSON.stringify(rows[0]));
    window.scan = async (file, threshold) => {
      const request = { where: 'price > ' + threshold, ...${JSON.stringify(BY_PRODUCT)} };
      return (await lastValueFrom(engine.processStream(file, request).pipe(tap(show)))).rows;
    };`,
    `import { serveEngine } from '${DIST}/worker.js'; serveEngine(${JSON.stringify(serveOptions)});`,
    serveOptions.maxBytes === undefined,
  );
}

/** Papa Parse at its quickest: rows as arrays, no typing, and only the needed cell converted. */
function papaContender() {
  return fileContender(
    `const worker = new Worker('/worker.js', { type: 'module' });
    window.scan = (file, threshold) => new Promise((resolve) => {
      worker.onmessage = ({ data }) => resolve(data);
      worker.postMessage({ file, threshold });
    });`,
    `import Papa from 'papaparse';
    onmessage = ({ data: { file, threshold } }) => {
      const groups = new Map();
      const chunk = ({ data }) => {
        for (const row of data) {
          const price = +row[3];
          if (!(price > threshold)) continue;
          let group = groups.get(row[1]);
          if (!group) groups.set(row[1], (group = { n: 0, sum: 0, mean: 0, m2: 0 }));
          const delta = price - group.mean;
          group.sum += price;
          group.mean += delta / ++group.n;
          group.m2 += delta * (price - group.mean);
        }
      };
      const complete = () => postMessage([...groups.keys()].sort().map((product) => {
        const { n, sum, mean, m2 } = groups.get(product);
        return { product, n, sum, mean, sd: Math.sqrt(m2 / (n - 1)) };
      }));
      Papa.parse(file, { delimiter: ',', newline: '\\n', chunkSize: 2 ** 20, chunk, complete });
    };`,
  );
}

async function fillStore() {
  if (existsSync(STORE)) return;
  const { diskStore } = await import('../../dist/node.js');
  rmSync(`${STORE}.partial`, { recursive: true, force: true });
  const store = diskStore(`${STORE}.partial`);
  let batch = [];
  for (const row of sales(RECORDS)) {
    if (batch.push(row) < 10_000) continue;
    await store.stream('sales').append(batch);
    batch = [];
  }
  await store.close();
  renameSync(`${STORE}.partial`, STORE);
}

/** Gives a function that makes a fresh handler of the store, which remembers no scan. */
async function handlers() {
  const [{ diskStore }, { streamHandler }] = await Promise.all([
    import('../../dist/node.js'),
    import('../../dist/server.js'),
  ]);
  const store = diskStore(STORE);
  return () => streamHandler(store, { authorize: () => true });
}

/** The time from a page's navigation to the whole result. With `reloads`, a first load has left its checkpoint. */
async function loadContender(reloads) {
  const script = `import { filter, firstValueFrom, share } from 'rxjs';
    import { browserCache, processStream, remoteStore } from '${DIST}/index.js';
    const cache = browserCache('bench');
    let done;
    window.saved = new Promise((resolve) => (done = resolve));
    const set = (key, value) => cache.set(key, value).then(() => JSON.parse(value).lastOffset === ${RECORDS - 1} && done());
    window.load = () => {
      const chunks = remoteStore('/').stream('sales').values().pipe(processStream(${JSON.stringify(BY_PRODUCT)}, { checkpoint: { ...cache, set: ${reloads} ? set : () => {} } }), share());
      chunks.subscribe();
      return firstValueFrom(chunks.pipe(filter(({ lastOffset }) => lastOffset === ${RECORDS - 1})))
        .then(({ rows }) => ({ answer: rows, metrics: { 'to the result': performance.now() } }));
    };`;
  const { page, close } = await openPage({ 'page.js': script }, (await handlers())());
  if (reloads) await page.evaluate(() => window.load().then(() => window.saved));
  return {
    close,
    async run() {
      await page.reload();
      return page.evaluate(() => window.load());
    },
  };
}

/** The server's CPU time, from the first viewer's request until every viewer has the whole result. */
async function viewersContender(count) {
  const { serve } = await import('@hono/node-server');
  const fresh = await handlers();
  let handler;
  const server = serve({ fetch: (request) => handler(request), port: 0, hostname: '127.0.0.1' });
  await once(server, 'listening');
  const viewers = fork(new URL('dashboards/viewers.js', import.meta.url));
  const url = `http://127.0.0.1:${server.address().port}`;
  return {
    before() {
      handler?.drain();
      handler = fresh();
    },
    async run() {
      viewers.send({ url, count, request: BY_PRODUCT, lastOffset: RECORDS - 1 });
      return (await once(viewers, 'message'))[0];
    },
    close: () => viewers.kill(),
  };
}

export default [
  {
    id: '14-browser-csv',
    title: 'A 200 MB CSV in a Chromium worker',
    clock: 'own',
    units: { 'long tasks': 'on the main thread' },
    warmups: 0,
    runs: 2,
    rounds: 2,
    prepare: () => salesCsv(FILE_ROWS),
    contenders: {
      'rx-tide': () => engineContender({}),
      'Papa Parse and a hand loop': papaContender,
      'rx-tide, keeping no columns': () => engineContender({ maxBytes: 0 }),
    },
    targets: {
      'Papa Parse and a hand loop': { 'first scan': 4 },
      'rx-tide, keeping no columns': { 'changed filter': 5 },
    },
  },
  {
    id: '14-reload',
    title: 'Reload a page over 5M stored records',
    clock: 'own',
    warmups: 0,
    runs: 3,
    rounds: 1,
    prepare: fillStore,
    contenders: {
      'rx-tide': () => loadContender(true),
      'its first load': () => loadContender(false),
    },
    targets: { 'its first load': 20 },
  },
  {
    id: '14-viewers',
    title: 'The server, for 100 viewers of one request over 5M records',
    clock: 'cpu',
    warmups: 0,
    runs: 1,
    prepare: fillStore,
    contenders: { 'rx-tide': () => viewersContender(100), 'one viewer': () => viewersContender(1) },
    targets: { 'one viewer': 0.5 },
  },
];
