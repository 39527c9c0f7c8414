import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { memoryStore } from 'rx-tide';
import { expect, it } from 'vitest';
import { fetchHistory, useTemporal, waitForActivity } from '../../support/temporal.ts';
import { bodies, createFilledStream, LONG_WAIT } from './fixtures/data.ts';

const temporal = useTemporal();

const take = (name) => [name, ['take', { ...LONG_WAIT, maxRecords: 40 }]];
const filter = (name) => [name, ['filter', { fn: 'isEven' }, LONG_WAIT]];
const fold = (add) => (name) => [name, ['reduce', add, 0, LONG_WAIT]];

const TAKE_ROW = '`take` or `filter`';
const FOLD_ROW = '`reduce`, `count` or `process`';
const sumRequest = { aggregate: { sum: { op: 'sum', field: 'n' } } };

/** Each call: its row in the docs' table, its encoded bytes, `replayFrom`, and the activity in which it waits. */
const CALLS = [
  [TAKE_ROW, 4400, 'history', take],
  [TAKE_ROW, 530, 'store', take],
  [TAKE_ROW, 5400, 'history', filter],
  [TAKE_ROW, 720, 'store', filter],
  [FOLD_ROW, 430, 'history', fold({ fn: 'sum' })],
  [FOLD_ROW, 620, 'history', (name) => [name, ['process', sumRequest, LONG_WAIT]]],
  ['a page of `subscribe`', 570, 'history', (name) => ({ page: name })],
  ['a page of `subscribe`, after a wait', 1400, 'history', (name) => ({ page: name }), 'rxTideWait'],
  ['`reduce` that waits', 1500, 'history', fold({ fn: 'sum' }), 'rxTideAwaitRead'],
  ['`reduce` with an appender', 1400, 'history', fold({ fn: 'doubleInto', args: [{ appender: 'out' }] })],
  ['`append` of any size', 1400, 'history', (name) => [`${name}-out`, ['append', bodies(100)]]],
  ['`close`', 870, 'history', (name) => [name, ['close']]],
] as const;

it('adds the events to History that the docs list, at their expected size', async () => {
  const store = memoryStore();
  const queues = { history: temporal.createTaskQueue(), store: temporal.createTaskQueue() };
  for (const [replayFrom, queue] of Object.entries(queues))
    await queue.startWorker({ store, replayFrom }, { identity: 'worker-1' });
  const page = readFileSync(new URL('../../../docs/workflows.md', import.meta.url), 'utf8');
  const table = new Map(
    page
      .split('\n')
      .map((line) => line.split('|').map((cell) => cell.trim()))
      .map(([, name, eventCount]) => [name, Number(eventCount)]),
  );

  for (const [name, expectedBytes, replayFrom, call, waitActivity] of CALLS) {
    const stream = waitActivity ? store.stream(randomUUID()) : await createFilledStream(store, 100);
    const handle = await queues[replayFrom].start('runCommands', [call(stream.name), 'return']);
    if (waitActivity) {
      await waitForActivity(handle, waitActivity);
      await Promise.all([stream.append(bodies(100)), stream.close()]);
    }
    await handle.result();
    const { events, encodeEvent } = await fetchHistory(handle);
    // Any workflow has its start, the three events of one task, and its end. A wait follows an empty page.
    const added = events.slice(waitActivity === 'rxTideWait' ? 5 : 4, -1);
    const bytes = Buffer.concat(added.map(encodeEvent)).length;
    expect.soft(added.length, name).toBe(table.get(name));
    expect.soft(Math.abs(bytes / expectedBytes - 1), `${name}: ${bytes} bytes`).toBeLessThan(0.15);
  }
});
