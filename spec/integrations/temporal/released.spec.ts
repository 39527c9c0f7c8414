import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { historyFromJSON } from '@temporalio/common/lib/proto-utils';
import proto from '@temporalio/proto';
import { Worker } from '@temporalio/worker';
import { memoryStore } from 'rx-tide';
import { diskStore } from 'rx-tide/node';
import { StreamsPlugin } from 'rx-tide/temporal';
import { beforeAll, expect, it, onTestFinished } from 'vitest';
import { createTempDirectory } from '../../support/directories.ts';
import { bundleWorkflows, installRuntime, startTemporal, waitForActivity } from '../../support/temporal.ts';
import { functions } from './fixtures/functions.js';

const FIXTURES = join(import.meta.dirname, 'fixtures/released');

function readFixture(name: string) {
  const bytes = readFileSync(join(FIXTURES, name));
  return name.endsWith('.gz') ? gunzipSync(bytes) : bytes;
}

const histories = JSON.parse(readFixture('histories.json.gz').toString());
let workflowBundle;

beforeAll(async () => {
  installRuntime();
  const plugins = [new StreamsPlugin({ store: memoryStore() })];
  workflowBundle = await bundleWorkflows(plugins, join(FIXTURES, 'workflows.js'));
});

/** Opens a copy of the store that the Histories refer to. */
function openReleasedStore() {
  const directory = createTempDirectory();
  for (const name of readdirSync(join(FIXTURES, 'store'))) {
    writeFileSync(join(directory, name.replace('.gz', '')), readFixture(`store/${name}`));
  }
  const store = diskStore(directory);
  onTestFinished(() => store.close());
  return store;
}

/** Replays the named Histories, and returns the error and the reported result of each. */
async function replayHistories(store, names: string[]) {
  const results = new Map();
  const report = {
    fn: ({ workflowId }, result) => results.set(workflowId, JSON.parse(JSON.stringify(result))),
    callDuringReplay: true,
  };
  const replays = await Array.fromAsync(
    Worker.runReplayHistories(
      { workflowBundle, plugins: [new StreamsPlugin({ store })], sinks: { spec: { report } } },
      names.map((name) => ({ workflowId: name, history: historyFromJSON(histories[name]) })),
    ),
  );
  return Object.fromEntries(
    replays.map(({ workflowId, error }) => [workflowId, { error, result: results.get(workflowId) }]),
  );
}

/** Returns the result that the released build recorded. A run that continued as new passed its pages on. */
function getRecordedResult(name: string) {
  const event = histories[name].events.at(-1);
  const payload =
    event.workflowExecutionCompletedEventAttributes?.result.payloads[0] ??
    event.workflowExecutionContinuedAsNewEventAttributes?.input.payloads[3];
  return payload && JSON.parse(Buffer.from(payload.data, 'base64').toString());
}

it('replays every History of release 0.1.0 to its recorded result', async () => {
  const names = Object.keys(histories);
  const replays = await replayHistories(openReleasedStore(), names);
  expect(Object.keys(replays)).toHaveLength(18);
  for (const name of names) {
    const result = name === 'finished subscription, run 1' ? [[10, 'Done']] : getRecordedResult(name);
    expect(replays[name], name).toEqual({ error: undefined, result });
  }
});

it('needs the store only for the Histories that refer to records by offset', async () => {
  const replays = await replayHistories(memoryStore(), ['reads from history', 'reads from store']);
  expect(replays['reads from history']).toEqual({ result: getRecordedResult('reads from history') });
  expect(replays['reads from store'].error.message).toContain('Cannot replay a read of stream');
});

/** Starts a workflow, and completes its first task with the commands that the released worker sent. */
async function restoreOpenRun(client, name: string) {
  const { events } = historyFromJSON(histories[name]);
  const { workflowType, input } = events[0].workflowExecutionStartedEventAttributes;
  const args = input.payloads.map(({ data }) => JSON.parse(Buffer.from(data).toString()));
  const handle = await client.workflow.start(workflowType.name, {
    taskQueue: 'upgrade',
    workflowId: name,
    args,
  });
  const { CommandType } = proto.temporal.api.enums.v1;
  const commands = events.slice(4).map((event) => {
    const { markerRecordedEventAttributes: marker, timerStartedEventAttributes: timer } = event;
    if (marker)
      return { commandType: CommandType.COMMAND_TYPE_RECORD_MARKER, recordMarkerCommandAttributes: marker };
    if (timer)
      return { commandType: CommandType.COMMAND_TYPE_START_TIMER, startTimerCommandAttributes: timer };
    return {
      commandType: CommandType.COMMAND_TYPE_SCHEDULE_ACTIVITY_TASK,
      scheduleActivityTaskCommandAttributes: {
        ...event.activityTaskScheduledEventAttributes,
        taskQueue: { name: 'upgrade' },
      },
    };
  });
  const { namespace } = client.options;
  const { taskToken } = await client.withDeadline(Date.now() + 30_000, () =>
    client.workflowService.pollWorkflowTaskQueue({ namespace, taskQueue: { name: 'upgrade' } }),
  );
  const { sdkMetadata } = events[3].workflowTaskCompletedEventAttributes;
  await client.workflowService.respondWorkflowTaskCompleted({ namespace, taskToken, commands, sdkMetadata });
  return handle;
}

it('finishes a subscription and a read that release 0.1.0 started', async () => {
  const server = await startTemporal();
  onTestFinished(() => server.teardown());
  const store = openReleasedStore();
  const subscription = await restoreOpenRun(server.client, 'open subscription');
  const read = await restoreOpenRun(server.client, 'open read');
  const worker = await Worker.create({
    connection: server.nativeConnection,
    taskQueue: 'upgrade',
    workflowBundle,
    activities: { echo: async (value) => value },
    sinks: { spec: { report: { fn: () => {} } } },
    plugins: [new StreamsPlugin({ store, functions })],
  });
  await worker.runUntil(async () => {
    await waitForActivity(subscription, 'rxTideWait');
    await waitForActivity(read, 'rxTideAwaitRead');
    await store.stream('open').append([{ n: 3 }, { n: 4 }]);
    await store.stream('open').close();
    expect((await subscription.result()).flatMap(({ numbers }) => numbers)).toEqual([0, 1, 2, 3, 4]);
    expect(await read.result()).toMatchObject([{ value: 10, stop: 'Done' }, 'end']);
  });
});
