import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { program } from '../../spec/support/programs.js';

const TOKENS = 2000;
const GAP_MS = 5;
const STREAMING_COUNT = 200;
const IDLE_COUNT = 1000;
const TOKEN_INTERVAL_MS = 30;
const SAMPLE_COUNT = 10;
const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const require = createRequire(join(ROOT, 'package.json'));
const taskQueue = 'bench';
const functions = { joinText: (text, { body }) => text + body.text };

/** Tokens at a constant rate, each with its creation time. */
async function* tokens() {
  const start = performance.now();
  for (let index = 0; index < TOKENS; index++) {
    const early = start + index * GAP_MS - performance.now();
    if (early > 0) await sleep(early);
    yield { text: `word${index % 97} `, at: Math.round(performance.now() * 10) / 10 };
  }
}

/** A dev server and a running worker. */
async function startTemporal(options) {
  const { TestWorkflowEnvironment } = await import('@temporalio/testing');
  const { DefaultLogger, Runtime, Worker } = await import('@temporalio/worker');
  Runtime.install({ logger: new DefaultLogger('ERROR'), telemetryOptions: { logging: { filter: 'ERROR' } } });
  process.env.TEMPORAL = program('temporal', { conda: 'temporalio-cli' });
  // The server announces itself on the standard output that it inherits, where the table goes.
  const executable = {
    type: 'existing-path',
    path: fileURLToPath(new URL('workflows/temporal', import.meta.url)),
  };
  const env = await TestWorkflowEnvironment.createLocal({
    server: { executable, log: { format: 'pretty', level: 'never' }, startupTimeout: '1m' },
  });
  const worker = await Worker.create({
    connection: env.nativeConnection,
    taskQueue,
    workflowsPath: fileURLToPath(new URL('workflows/workflows.js', import.meta.url)),
    bundlerOptions: {
      // The peer brings an SDK of its own, and a bundle must hold only the worker's.
      webpackConfigHook(config) {
        for (const name of ['@temporalio/workflow', '@temporalio/common']) {
          config.resolve.alias[`${name}$`] = require.resolve(name);
        }
        return config;
      },
    },
    ...options,
  }).catch(async (error) => {
    await env.teardown();
    throw error;
  });
  const running = worker.run();
  return {
    client: env.client,
    start: (workflow, name, ...rest) =>
      env.client.workflow.start(workflow, { taskQueue, workflowId: name, args: [name, ...rest] }),
    close: async () => {
      worker.shutdown();
      await running;
      await env.teardown();
    },
  };
}

/** A synced disk store behind `rx-tide serve`, so that tokens cross a server process as the peer's do. */
async function startRxTide() {
  const { remoteStore } = await import('../../dist/index.js');
  const { StreamsPlugin } = await import('../../dist/temporal.js');
  mkdirSync(join(ROOT, '.cache'), { recursive: true });
  const directory = mkdtempSync(join(ROOT, '.cache', 'workflows-'));
  const args = [join(ROOT, 'dist/cli/main.js'), 'serve', '--port', '0', '--dir', directory];
  const server = spawn(process.execPath, args, { stdio: ['ignore', 'pipe', 'inherit'] });
  process.once('exit', () => {
    server.kill('SIGKILL');
    rmSync(directory, { recursive: true, force: true });
  });
  const [url] = /http:\S+/.exec(await once(server.stdout, 'data'));
  const store = remoteStore(url);
  async function generate(name) {
    const stream = store.stream(name);
    const producer = stream.producer({ id: 'model' });
    const out = producer.appender();
    for await (const token of tokens()) out.append(token);
    await producer.finish();
    await stream.close();
  }
  const temporal = await startTemporal({
    activities: { generate },
    plugins: [new StreamsPlugin({ store, functions })],
  });
  return { ...temporal, reader: remoteStore(url) };
}

/** Follows a workflow's tokens as a client. Client and workflow must both end with the whole text. */
async function measure(handle, follow) {
  const delays = [];
  let seen = '';
  await follow(({ text, at }) => {
    seen += text;
    return delays.push(performance.now() - at);
  });
  const answer = { seen, folded: await handle.result() };
  const History = (await handle.describe()).historySize / 1000;
  return { answer, metrics: { History, 'median latency': delays.sort((a, b) => a - b)[TOKENS / 2] } };
}

const peer = (publishing, subscribing) => async () => {
  const { WorkflowStreamClient } = await import('@temporalio/workflow-streams/client');
  async function generate() {
    const stream = WorkflowStreamClient.fromWithinActivity(publishing);
    const topic = stream.topic('tokens');
    for await (const token of tokens()) topic.publish(token);
    await stream[Symbol.asyncDispose]();
  }
  const { client, start, close } = await startTemporal({ activities: { generate } });
  async function run() {
    const handle = await start('peer', randomUUID());
    return measure(handle, async (receive) => {
      const topic = WorkflowStreamClient.create(client, handle.workflowId).topic('tokens');
      for await (const { data } of topic.subscribe(0, subscribing)) if (receive(data) === TOKENS) break;
      await handle.signal('received');
    });
  }
  return { run, close };
};

/** Each resolves once the workflow has acted on it. */
const MESSAGES = {
  signal: (handle) => handle.signal('stop').then(() => handle.result()),
  query: (handle) => handle.query('ping'),
  update: (handle) => handle.executeUpdate('ping'),
};

/** Starts workflows that read their own streams, a few at a time, and returns their handles. */
async function startReaders(start, count, getMode) {
  const handles = [];
  let startedCount = 0;
  async function startNext() {
    while (startedCount < count) {
      const name = randomUUID();
      const mode = getMode(startedCount++);
      const handle = await start('read', name, mode);
      // A query is answered after the workflow's first task.
      await handle.query('ping');
      handles.push(handle);
    }
  }
  await Promise.all(Array.from({ length: 8 }, startNext));
  return handles;
}

async function measureDuration(run) {
  const startTime = performance.now();
  await run();
  return performance.now() - startTime;
}

const oneRun = { clock: 'own', runs: 1, warmups: 0, rounds: 1 };
const both = { History: 20, 'median latency': 10 };

export default [
  {
    id: '13-workflow-tokens',
    title:
      "2,000 tokens at 200 a second, to a client and to a workflow that returns the text's hash and length",
    ...oneRun,
    units: { History: 'kB' },
    targets: { 'workflow-streams, defaults': both, 'workflow-streams, 100 ms batches': both },
    contenders: {
      async 'rx-tide'() {
        const { iterate } = await import('../../dist/index.js');
        const { reader, start, close } = await startRxTide();
        async function run() {
          const handle = await start('rxTide', randomUUID());
          return measure(handle, async (receive) => {
            for await (const page of iterate(reader.stream(handle.workflowId).values()))
              page.values.forEach(receive);
          });
        }
        return { run, close };
      },
      'workflow-streams, defaults': peer(),
      'workflow-streams, 100 ms batches': peer({ batchInterval: 100 }, { pollCooldown: 0 }),
    },
  },
  {
    id: '33-workflow-load',
    title: `A default worker with ${STREAMING_COUNT} workflows that each get a token every ${TOKEN_INTERVAL_MS} ms, and ${IDLE_COUNT} idle subscriptions; the slowest of ${SAMPLE_COUNT}`,
    ...oneRun,
    maxima: { signal: 1000, query: 1000, update: 1000, 'unrelated workflow': 1000 },
    units: { 'tokens appended': 'a second' },
    contenders: {
      async 'rx-tide'() {
        const { memoryStore } = await import('../../dist/index.js');
        const { StreamsPlugin } = await import('../../dist/temporal.js');
        // The tokens are produced in this process, so that a store's server does not compete with Temporal's for the cores.
        const store = memoryStore();
        const { start, close } = await startTemporal({
          activities: { echo: async (value) => value },
          plugins: [new StreamsPlugin({ store, functions })],
        });
        async function run() {
          await startReaders(start, IDLE_COUNT, () => 'subscribe');
          const streaming = await startReaders(start, STREAMING_COUNT, (index) =>
            index % 2 ? 'reduce' : 'subscribe',
          );
          const streams = streaming.map(({ workflowId }) => store.stream(workflowId));
          let tokenCount = 0;
          using _producer = setInterval(() => {
            for (const stream of streams) void stream.append([{ text: 'word ' }]).then(() => tokenCount++);
          }, TOKEN_INTERVAL_MS);
          await sleep(3000);
          const [startTime, startCount] = [performance.now(), tokenCount];
          const durations = { signal: [], query: [], update: [], 'unrelated workflow': [] };
          for (const handle of streaming.slice(0, SAMPLE_COUNT)) {
            for (const type of ['query', 'update', 'signal'])
              durations[type].push(await measureDuration(() => MESSAGES[type](handle)));
            durations['unrelated workflow'].push(
              await measureDuration(async () => (await start('unrelated', randomUUID())).result()),
            );
          }
          const metrics = Object.fromEntries(
            Object.entries(durations).map(([type, samples]) => [type, Math.max(...samples)]),
          );
          const tokenRate = ((tokenCount - startCount) * 1000) / (performance.now() - startTime);
          return { answer: 'pong', metrics: { ...metrics, 'tokens appended': tokenRate } };
        }
        return { run, close };
      },
    },
  },
];
