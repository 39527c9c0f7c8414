import { spawn } from 'node:child_process';
import { createCipheriv, createDecipheriv, randomBytes, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Client } from '@temporalio/client';
import proto from '@temporalio/proto';
import { TestWorkflowEnvironment } from '@temporalio/testing';
import { bundleWorkflowCode, DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { memoryStore } from 'rx-tide';
import { StreamsPlugin } from 'rx-tide/temporal';
import { afterAll, beforeAll, expect, onTestFinished, vi } from 'vitest';
import { functions } from '../integrations/temporal/fixtures/functions.js';
import { program } from './programs.js';

const path = (relative: string) => fileURLToPath(new URL(relative, import.meta.url));
const { HistoryEvent } = proto.temporal.api.history.v1;
const logger = new DefaultLogger('ERROR', () => {});

export function installRuntime() {
  Runtime.install({ logger, telemetryOptions: { logging: { filter: 'ERROR', forward: {} } } });
}

export function startTemporal() {
  const executable = {
    type: 'existing-path',
    path: program('temporal', { conda: 'temporalio-cli' }),
  } as const;
  const log = { format: 'pretty', level: 'never' };
  return TestWorkflowEnvironment.createLocal({ server: { executable, log, startupTimeout: '2m' } });
}

export function bundleWorkflows(
  plugins,
  workflowsPath = path('../integrations/temporal/fixtures/workflows.ts'),
) {
  return bundleWorkflowCode({
    workflowsPath,
    plugins,
    logger,
    webpackConfigHook(config) {
      Object.assign(config.resolve.alias, { 'rx-tide/workflow$': path('../../src/workflow.ts') });
      return config;
    },
  });
}

/** Waits until the check stops throwing. */
export function waitUntil<T>(check: () => T | Promise<T>) {
  return vi.waitFor(check, { timeout: 45_000, interval: 50 });
}

/** One dev server and one workflow bundle for a spec file. */
export function useTemporal() {
  const shared = {
    env: undefined as TestWorkflowEnvironment,
    bundle: undefined,
    createTaskQueue,
    replay,
    createClient,
  };

  beforeAll(async () => {
    installRuntime();
    const plugins = [new StreamsPlugin({ store: memoryStore() })];
    [shared.env, shared.bundle] = await Promise.all([startTemporal(), bundleWorkflows(plugins)]);
  });
  afterAll(() => shared.env?.teardown());

  /** A task queue. Its workers stop when the test ends, unless `isShared` is true. */
  function createTaskQueue() {
    const taskQueue = randomUUID();
    const start = (workflow: string, args: unknown[] = [], { client = shared.env.client, ...options } = {}) =>
      client.workflow.start(workflow, { taskQueue, workflowId: randomUUID(), args, ...options });

    async function startWorker(plugin, { isShared = false, hasDefaults = false, ...options } = {}) {
      const worker = await Worker.create({
        connection: shared.env.nativeConnection,
        taskQueue,
        workflowBundle: shared.bundle,
        plugins: plugin ? [new StreamsPlugin({ functions, ...plugin })] : [],
        ...(!hasDefaults && { stickyQueueScheduleToStartTimeout: '1s' }),
        ...options,
      });
      const running = worker.run();
      const stop = () => {
        if (worker.getState() === 'RUNNING') worker.shutdown();
        return running;
      };
      if (!isShared) onTestFinished(stop);
      return { stop };
    }

    /** Starts a default worker in another process, on the disk store in `directory`/store. */
    function spawnWorker(directory: string, limits = {}) {
      writeFileSync(join(directory, 'bundle.js'), shared.bundle.code);
      const settings = JSON.stringify({ address: shared.env.address, taskQueue, directory, limits });
      const child = spawn(process.execPath, [path('../integrations/temporal/fixtures/worker.js'), settings], {
        stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
      });
      const exited = once(child, 'exit');
      const kill = async () => {
        child.kill('SIGKILL');
        await exited;
      };
      onTestFinished(kill);
      return { child, kill };
    }

    const run = async (workflow: string, ...args: unknown[]) => (await start(workflow, args)).result();
    return { taskQueue, start, run, startWorker, spawnWorker };
  }

  function createClient(dataConverter) {
    return new Client({ connection: shared.env.connection, dataConverter });
  }

  async function replay(handle, plugin, options = {}) {
    const plugins = plugin ? [new StreamsPlugin(plugin)] : [];
    const history = await handle.fetchHistory();
    await Worker.runReplayHistory(
      { workflowBundle: shared.bundle, plugins, ...options },
      history,
      handle.workflowId,
    );
  }

  return shared;
}

/** A workflow's History, with each event also as the bytes that the server stores. */
export async function fetchHistory(handle) {
  const { events } = await handle.fetchHistory();
  const encodeEvent = (event) => Buffer.from(HistoryEvent.encode(event).finish());
  const getEvents = (key: string) => events.filter((event) => event[`${key}EventAttributes`]);
  return {
    events,
    getEvents,
    encodeEvent,
    bytes: Buffer.concat(events.map(encodeEvent)),
    markers: getEvents('markerRecorded').map(encodeEvent),
    taskFailures: getEvents('workflowTaskFailed').map(
      (event) => event.workflowTaskFailedEventAttributes.failure,
    ),
  };
}

/** Resets a run to the end of its last workflow task that completed, or of the one that `pick` chooses. */
export async function reset(client, handle, pick = (tasks) => tasks.at(-1)) {
  const { workflowId } = handle;
  const { runId } = await client.workflowService.resetWorkflowExecution({
    namespace: client.options.namespace,
    workflowExecution: { workflowId, runId: (await handle.describe()).runId },
    workflowTaskFinishEventId: pick((await fetchHistory(handle)).getEvents('workflowTaskCompleted')).eventId,
    requestId: randomUUID(),
    resetReapplyExcludeTypes: [
      proto.temporal.api.enums.v1.ResetReapplyExcludeType.RESET_REAPPLY_EXCLUDE_TYPE_SIGNAL,
    ],
  });
  return client.workflow.getHandle(workflowId, runId);
}

/** An AES payload codec. `plaintexts` collects its inputs. */
export function createEncryptingCodec() {
  const key = randomBytes(32);
  const { Payload } = proto.temporal.api.common.v1;
  const plaintexts: Buffer[] = [];
  const encrypt = (payload) => {
    const iv = randomBytes(16);
    plaintexts.push(Buffer.from(Payload.encode(payload).finish()));
    const data = Buffer.concat([iv, createCipheriv('aes-256-ctr', key, iv).update(plaintexts.at(-1))]);
    return { metadata: { encoding: Buffer.from('binary/encrypted') }, data };
  };
  const decrypt = ({ data }) =>
    Payload.decode(createDecipheriv('aes-256-ctr', key, data.subarray(0, 16)).update(data.subarray(16)));
  const isEncrypted = ({ metadata }) => Buffer.from(metadata.encoding).toString() === 'binary/encrypted';
  return {
    plaintexts,
    encode: async (payloads) => payloads.map(encrypt),
    decode: async (payloads) =>
      payloads.map((payload) => (isEncrypted(payload) ? decrypt(payload) : payload)),
  };
}

/** Waits until a worker has started an activity of the given type for the workflow. */
export function waitForActivity(handle, type: string) {
  return waitUntil(async () => {
    const { pendingActivities } = (await handle.describe()).raw;
    const { PENDING_ACTIVITY_STATE_STARTED } = proto.temporal.api.enums.v1.PendingActivityState;
    expect(pendingActivities).toMatchObject([
      { activityType: { name: type }, state: PENDING_ACTIVITY_STATE_STARTED },
    ]);
  });
}

/** Returns how many milliseconds `run` takes. */
export async function measureDuration(run: () => Promise<unknown>) {
  const startTime = performance.now();
  await run();
  return performance.now() - startTime;
}
