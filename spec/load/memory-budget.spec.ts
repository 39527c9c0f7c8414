import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { processRemote, remoteStore } from 'rx-tide';
import { first, firstValueFrom, lastValueFrom, share, Subscription } from 'rxjs';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { spawnServer } from '../support/server.ts';

const createArray = (length, createItem) => Array.from({ length }, (_, index) => createItem(index));
const createEntries = (length, createSpec) =>
  Object.fromEntries(createArray(length, (index) => [`a${index}`, createSpec(index)]));

const directory = mkdtempSync(join(tmpdir(), 'rx-tide-'));
let server, store;

beforeAll(async () => {
  server = await spawnServer(['--dir', directory], 0, ['--max-old-space-size=400']);
  store = remoteStore(server.url);
  const [numbers, strings] = [store.stream('numbers'), store.stream('strings')];
  for (let start = 0; start < 90_000; start += 10_000) {
    await numbers.append(
      createArray(10_000, (index) => ({
        id: start + index,
        key: (start + index) % 30_000,
        time: 1e12 + index * 1000,
      })),
    );
  }
  for (let start = 0; start < 400; start += 20)
    await strings.append(createArray(20, (index) => ({ value: String(start + index).padEnd(100_000, 'x') })));
  await Promise.all([numbers.close(), strings.close()]);
}, 60_000);

afterAll(async () => {
  await store?.close();
  await server?.stop();
  rmSync(directory, { recursive: true });
});

async function expectServerToAnswer() {
  expect((await fetch(`${server.url}/health`)).status).toBe(200);
  const { rows } = await lastValueFrom(
    processRemote(store.stream('numbers'), { aggregate: { n: { op: 'count' } } }),
  );
  expect(rows).toEqual([{ n: 90_000 }]);
}

const attributes = createEntries(500, (index) => ({ op: 'formula', expression: `id + ${index}` }));
const aggregateAttributes = (spec) => createEntries(500, (index) => ({ ...spec, field: `a${index}` }));

it.each<[string, string, any]>([
  [
    'groups',
    'numbers',
    { groupBy: createArray(200, (index) => ({ op: 'category', field: 'id', as: `k${index}` })) },
  ],
  [
    'aggregates',
    'numbers',
    { groupBy: ['key'], aggregate: createEntries(900, (value) => ({ op: 'frequency', field: 'id', value })) },
  ],
  [
    'distinct sketches',
    'numbers',
    {
      groupBy: ['key'],
      aggregate: createEntries(900, (index) => ({ op: 'approxDistinct', field: `f${index}` })),
    },
  ],
  [
    'percentile sketches',
    'numbers',
    { attributes, groupBy: ['key'], aggregate: aggregateAttributes({ op: 'approxPercentile', p: 50 }) },
  ],
  [
    'window panes',
    'numbers',
    { window: { field: 'time', size: 1e8, step: 1000 }, aggregate: aggregateAttributes({ op: 'sum' }) },
  ],
  [
    'expression nodes',
    'numbers',
    {
      attributes: createEntries(100, () => ({ op: 'formula', expression: `${'id+'.repeat(150)}id` })),
      aggregate: { n: { op: 'count' } },
    },
  ],
  ['distinct strings', 'strings', { aggregate: { n: { op: 'distinctCount', field: 'value' } } }],
  ['string keys', 'strings', { groupBy: ['value'] }],
  [
    'a string repeated in many cells',
    'strings',
    { aggregate: createEntries(900, () => ({ op: 'max', field: 'value' })) },
  ],
  [
    'a string repeated in many columns',
    'strings',
    { attributes: createEntries(900, () => ({ op: 'formula', expression: 'value' })) },
  ],
  ['sorted strings', 'strings', { sort: ['value'] }],
])('rejects a request past the budget in %s, under a 400 MB heap', async (_, name, request) => {
  await expect(lastValueFrom(processRemote(store.stream(name), request))).rejects.toMatchObject({
    code: 'MEMORY_LIMIT_EXCEEDED',
    details: { scope: 'request' },
  });
  await expectServerToAnswer();
});

it('rejects the scan that exceeds the budget of all scans, and keeps the others', async () => {
  const stream = store.stream('live');
  await stream.append(createArray(3000, (id) => ({ id })));
  const subscriptions = new Subscription();
  onTestFinished(() => subscriptions.unsubscribe());
  const errors: any[] = [];
  // Each request needs about 30 MB: under the limit of one request, but the server holds only a few of them.
  const aggregate = createEntries(50, (index) => ({ op: 'approxDistinct', field: `f${index}` }));
  let startedCount = 0;
  while (errors.length === 0 && startedCount < 20) {
    const chunks = processRemote(stream, { groupBy: ['id'], aggregate, limit: ++startedCount }).pipe(share());
    subscriptions.add(chunks.subscribe({ error: (error) => errors.push(error) }));
    await firstValueFrom(chunks.pipe(first(({ lastOffset }) => lastOffset === 2999))).catch(() => {});
  }
  expect(startedCount).toBeGreaterThan(2);
  await expectServerToAnswer();
  expect(errors).toMatchObject([{ code: 'MEMORY_LIMIT_EXCEEDED', details: { scope: 'server' } }]);
});
