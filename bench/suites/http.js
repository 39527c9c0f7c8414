import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { request } from 'node:http';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

const PEER = '@durable-streams/server';
const READER_COUNT = 100;

const resolvePath = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const range = (count) => Array.from({ length: count }, (_, index) => index);
/** About 100 bytes as JSON. */
const createRecord = (n) => ({
  n,
  user: `user-${n % 977}`,
  text: 'the tide comes in and the tide goes out again, as it did before',
});
const sumRecords = (records) => records.reduce((total, { n }) => total + n, 0);

/** Each server has a process of its own and syncs to a directory of its own. */
async function startServer(...args) {
  // In the project, since the system's temporary directory may be in memory, where a sync is free.
  mkdirSync(resolvePath('../../.cache'), { recursive: true });
  const directory = mkdtempSync(resolvePath('../../.cache/server-'));
  const child = spawn(process.execPath, [...args, directory], { stdio: ['ignore', 'pipe', 'inherit'] });
  process.once('exit', () => child.kill('SIGKILL'));
  const lines = createInterface(child.stdout);
  const url = await new Promise((resolve) =>
    lines.on('line', (line) => line.startsWith('http') && resolve(line)),
  );
  async function close() {
    child.kill('SIGKILL');
    await once(child, 'exit');
    rmSync(directory, { recursive: true });
  }
  return { url, close };
}

let streamCount = 0;

async function startTide() {
  const { remoteStore } = await import('../../dist/index.js');
  const { url, close } = await startServer(
    resolvePath('../../dist/cli/main.js'),
    'serve',
    '--port',
    '0',
    '--dir',
  );
  async function create() {
    const name = `s${streamCount++}`;
    const stream = remoteStore(url).stream(name);
    await stream.create();
    return {
      append: (body) => stream.append([body]),
      appendBatch: (bodies) => stream.append(bodies),
      end: () => stream.close(),
      async readTotal() {
        let total = 0;
        await stream.values().forEach(({ values }) => (total += sumRecords(values)));
        return total;
      },
      // A header of its own gives each reader a connection of its own, as separate users would have.
      follow: (reader, onBodies) =>
        new Promise((resolve) => {
          const store = remoteStore(url, { headers: { 'x-reader': String(reader) } });
          const subscription = store
            .stream(name)
            .values({ from: 'now' })
            .subscribe(({ values, behind }) => {
              if (!behind) resolve(() => subscription.unsubscribe());
              onBodies(values);
            });
        }),
    };
  }
  return { create, close };
}

/** With node:http, as remoteStore sends. */
async function sendRequest(url, body) {
  const options = body && { method: 'POST', headers: { 'content-type': 'application/json' } };
  const [response] = await once(request(url, options).end(body), 'response');
  let text = '';
  response.setEncoding('utf8').on('data', (chunk) => (text += chunk));
  await once(response, 'end');
  return { headers: response.headers, text };
}

async function startPeer() {
  const { DurableStream, stream: openRead } = await import('@durable-streams/client');
  const server = await startServer(resolvePath('http/peer-server.js'));
  async function create() {
    const url = `${server.url}/v1/stream/s${streamCount++}`;
    const stream = await DurableStream.create({ url, contentType: 'application/json' });
    return {
      // Its client, like ours, sends queued appends in one request.
      append: (body) => stream.append(JSON.stringify(body)),
      // For batches and backlogs, plain requests are faster than its client.
      appendBatch: (bodies) => sendRequest(url, JSON.stringify(bodies)),
      end: () => stream.close(),
      async readTotal() {
        for (let total = 0, offset = '-1'; ;) {
          const { headers, text } = await sendRequest(`${url}?offset=${offset}`);
          total += sumRecords(JSON.parse(text));
          if (headers['stream-closed']) return total;
          offset = headers['stream-next-offset'];
        }
      },
      async follow(_, onBodies) {
        const response = await openRead({ url, offset: 'now', live: 'sse' });
        return response.subscribeJson(({ items }) => onBodies(items));
      },
    };
  }
  return { create, close: server.close };
}

const createContenders = (createContender) => ({
  'rx-tide': async () => createContender(await startTide(), true),
  [PEER]: async () => createContender(await startPeer(), false),
});

async function appendBatches(stream, count, size) {
  for (let first = 0; first < count; first += size) {
    await stream.appendBatch(range(size).map((index) => createRecord(first + index)));
  }
}

/** The answer is what a reader finds afterwards. */
function createWriteCase(id, title, write) {
  return {
    id,
    title,
    clock: 'wall',
    warmups: 0,
    targets: { [PEER]: 2 },
    contenders: createContenders(async ({ create, close }) => {
      // Node's HTTP clients and server take a few thousand requests to reach their steady speed.
      for (let round = 0; round < 8; round++) await write(await create());
      let stream;
      return {
        before: async () => (stream = await create()),
        run: () => write(stream),
        answer: () => stream.end().then(stream.readTotal),
        close,
      };
    }),
  };
}

async function appendSequentially(stream, first, count) {
  for (let n = first; n < first + count; n++) await stream.append(createRecord(n));
}

/** The median time from the call of an append to its arrival at a reader. */
async function measureDelivery(stream, appends) {
  let delays = [];
  let total = 0;
  let sentAt;
  let pendingReaderCount;
  let onAllReceived;
  const onBodies = (bodies) => {
    if (bodies.length === 0) return;
    delays.push(performance.now() - sentAt);
    total += sumRecords(bodies);
    if (--pendingReaderCount === 0) onAllReceived();
  };
  const stops = await Promise.all(range(READER_COUNT).map((reader) => stream.follow(reader, onBodies)));
  for (const n of range(appends)) {
    // The first few only show that every reader is connected.
    if (n === 3) delays = [];
    pendingReaderCount = READER_COUNT;
    sentAt = performance.now();
    await Promise.all([new Promise((resolve) => (onAllReceived = resolve)), stream.append(createRecord(n))]);
    await new Promise((resolve) => setTimeout(resolve, 5));
  }
  for (const stop of stops) stop();
  return { total, median: delays.sort((left, right) => left - right)[delays.length >> 1] };
}

export default [
  createWriteCase('09-http-one-writer', 'one writer, 300 synced appends over HTTP', (stream) =>
    appendSequentially(stream, 0, 300),
  ),
  createWriteCase('09-http-writers', '64 writers, 9,600 synced appends over HTTP', (stream) =>
    Promise.all(range(64).map((writer) => appendSequentially(stream, writer * 150, 150))),
  ),
  createWriteCase('09-http-batches', '200 synced batches of 100 over HTTP', (stream) =>
    appendBatches(stream, 20_000, 100),
  ),
  {
    id: '09-http-read',
    title: 'catch up on 100,000 records over HTTP',
    clock: 'wall',
    targets: { [PEER]: 2 },
    contenders: createContenders(async ({ create, close }) => {
      const stream = await create();
      await appendBatches(stream, 100_000, 100);
      await stream.end();
      return { run: stream.readTotal, close };
    }),
  },
  {
    id: '10-http-live',
    title: 'an append reaches 100 live readers, median',
    clock: 'own',
    runs: 2,
    units: { 'new log': 'ms', 'after 1,000 records': 'ms', 'after 500,000 records': 'ms' },
    targets: { [PEER]: 10 },
    contenders: createContenders(async ({ create, close }, isTide) => {
      const logs = {
        'new log': 0,
        'after 1,000 records': 1000,
        ...(isTide && { 'after 500,000 records': 500_000 }),
      };
      async function run() {
        const result = { metrics: {} };
        for (const [metric, count] of Object.entries(logs)) {
          const stream = await create();
          await appendBatches(stream, count, count > 1000 ? 5000 : 100);
          const { total, median } = await measureDelivery(stream, 20);
          result.metrics[metric] = median;
          result.answer = total;
        }
        return result;
      }
      return { run, close };
    }),
  },
];
