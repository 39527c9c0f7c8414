import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { Subject } from 'rxjs';
import { loadTide } from '../harness/tide.js';
import { createRequest, ENGINES, toTideChange } from './tables/engines.js';
import { createFeed } from './tables/feed.js';

const BATCH_SIZES = { 'batches of 1': 1, 'batches of 100': 100, 'batches of 1,000': 1000 };
const UNITS = {
  ...Object.fromEntries(Object.keys(BATCH_SIZES).map((name) => [name, 'µs CPU a change'])),
  memory: 'bytes a row',
};
/** Milliseconds of CPU time. Code that runs once a batch is optimized late, and the compiler's threads count too. */
const WARMUP_DURATION = 2000;
const forEachSize = (target) => Object.fromEntries(Object.keys(BATCH_SIZES).map((name) => [name, target]));

function getCpuTime() {
  const { user, system } = process.cpuUsage();
  return user + system;
}

async function getMemory() {
  setFlagsFromString('--expose-gc');
  runInNewContext('gc')();
  await sleep(20);
  runInNewContext('gc')();
  const { heapUsed, external } = process.memoryUsage();
  return heapUsed + external;
}

/** Returns the microseconds of CPU time for each change, over as many batches as fit in `duration` milliseconds. */
async function timeChanges(apply, feed, batchSize, duration) {
  let [cpuTime, changeCount] = [0, 0];
  for (
    let batchCount = 1;
    cpuTime < duration * 1000;
    batchCount = Math.min(2 * batchCount, 5000 / batchSize)
  ) {
    const batches = Array.from({ length: batchCount }, () => feed.createBatch(batchSize));
    const start = getCpuTime();
    for (const batch of batches) {
      const pending = apply(batch);
      if (pending) await pending;
    }
    cpuTime += getCpuTime() - start;
    changeCount += batchCount * batchSize;
  }
  return cpuTime / changeCount;
}

function toAnswer(rows, { isTopTen, hasExtremes }) {
  if (isTopTen) return rows.map(({ amount }) => amount).sort((left, right) => right - left);
  return Object.fromEntries(
    rows.map(({ key, n, sum, mean, min, max }) => [key, [n, sum, mean, ...(hasExtremes ? [min, max] : [])]]),
  );
}

function createContender(name, query) {
  const open = (feed) => ENGINES[name](query, feed.createOrders(), feed.createCustomers());
  return async () => ({
    async run() {
      const warmupFeed = createFeed({ ...query, rowCount: 2000 });
      const warmup = await open(warmupFeed);
      for (const size of [100, 1]) await timeChanges(warmup.apply, warmupFeed, size, 150);

      const feed = createFeed(query);
      const initialMemory = await getMemory();
      const { apply, getRows } = await open(feed);
      const memory = ((await getMemory()) - initialMemory) / query.rowCount;
      for (const size of [1, 1, 1, 100, 1000]) await apply(feed.createBatch(size));
      const answer = toAnswer(await getRows(), query);
      await timeChanges(apply, feed, 1, WARMUP_DURATION);
      const metrics = {};
      for (const [metric, size] of Object.entries(BATCH_SIZES))
        metrics[metric] = await timeChanges(apply, feed, size, 500);
      return {
        answer,
        metrics: query.hasMemory && name !== 'Perspective' ? { ...metrics, memory } : metrics,
      };
    },
  });
}

function createCase(id, title, query, targets) {
  const names = ['rx-tide', ...Object.keys(targets)];
  const contenders = Object.fromEntries(
    names.map((name) => [name, createContender(name, { rowCount: 200_000, ...query })]),
  );
  return { id, title, clock: 'own', units: UNITS, warmups: 0, runs: 1, rounds: 1, contenders, targets };
}

const describeGroups = (groupCount) => `${groupCount.toLocaleString('en-US')} groups`;

const groupCases = [50, 10_000].flatMap((groupCount) => [
  ...[false, true].map((hasUuids) =>
    createCase(
      `23-table-${groupCount}-${hasUuids ? 'uuid' : 'integer'}`,
      `200k keyed rows; count, sum, mean, min and max of ${describeGroups(groupCount)}; ${hasUuids ? 'UUID' : 'integer'} keys`,
      { groupCount, hasUuids, hasExtremes: true, hasMemory: true },
      {
        'db-ivm': { ...forEachSize(10), memory: 3 },
        'TanStack DB': forEachSize(10),
        Perspective: forEachSize(10),
      },
    ),
  ),
  createCase(
    `23-table-${groupCount}-sums`,
    `200k keyed rows; count, sum and mean of ${describeGroups(groupCount)}`,
    { groupCount },
    { Perspective: 2 },
  ),
  createCase(
    `24-join-${groupCount}`,
    `200k orders joined to 10,000 customers, who are 5% of the changes; ${describeGroups(groupCount)}`,
    { groupCount, hasExtremes: true, isJoined: true },
    { 'db-ivm': 10 },
  ),
]);

const manyQueriesCase = {
  id: '23-table-100-queries',
  title: '100 filtered group-bys of one table of 200k rows, at the default interval',
  clock: 'own',
  units: UNITS,
  warmups: 0,
  runs: 1,
  rounds: 1,
  contenders: {
    'rx-tide': async () => ({
      async run() {
        const { createTable } = await loadTide();
        const [feed, batches] = [createFeed({ rowCount: 200_000 }), new Subject()];
        const table = createTable(batches, { key: 'id', toChange: (batch) => batch.map(toTideChange) });
        table.observeQuery({ limit: 1 }).subscribe().unsubscribe();
        batches.next(feed.createOrders().map((order) => ({ order })));
        for (let index = 0; index < 100; index++)
          table.observeQuery({ ...createRequest({}), where: `amount > ${index * 10_000}` }).subscribe();
        await timeChanges((batch) => batches.next(batch), feed, 1, WARMUP_DURATION);
        const metrics = {};
        for (const [metric, size] of Object.entries(BATCH_SIZES))
          metrics[metric] = await timeChanges((batch) => batches.next(batch), feed, size, 700);
        table.close();
        return { answer: 'no peer', metrics };
      },
    }),
  },
};

export default [
  ...groupCases,
  manyQueriesCase,
  createCase(
    '23-table-ten-rows',
    'A table of about ten rows; 3 groups',
    { rowCount: 10, groupCount: 3, hasExtremes: true },
    { 'db-ivm': {}, 'TanStack DB': {} },
  ),
  createCase('25-top-ten', 'The top 10 of 200k keyed rows', { isTopTen: true }, { 'TanStack DB': 20 }),
];
