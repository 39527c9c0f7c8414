import { sales, salesCsv } from '../harness/data.js';
import { loadTide, pagesOf } from '../harness/tide.js';

const CHAIN = [(row) => row.price > 100, (row) => row.price * row.qty, (sum, value) => sum + value];

/** Other chains run first, because closures are unrealistically fast in a process that has run only one. */
const WARMUP_CHAINS = [
  [(n) => n, (n) => n % 3 === 0, (n) => n * 2, (sum, n) => sum + n],
  [(n) => `w${n}`, (text) => text.length > 3, (text) => text.length, (max, n) => Math.max(max, n)],
  [
    (n) => ({ n, odd: n % 2 === 1 }),
    (row) => row.odd,
    (row) => ({ half: row.n / 2 }),
    (sum, row) => sum + row.half,
  ],
  [(n) => [n, n + 1], (pair) => pair[0] > 9, (pair) => pair[1] - pair[0], (sum, n) => sum + n],
  [(n) => ({ kind: 'a', ms: n / 7 }), (row) => row.kind === 'a', (row) => row.ms, (sum, ms) => sum + ms],
];

/** `load` returns a function from rows to a function that runs a chain over them. */
function createContender(count, load) {
  return async () => {
    const createChain = await load();
    for (const [createRecord, ...chain] of WARMUP_CHAINS)
      await createChain(Array.from({ length: 50_000 }, (_, n) => createRecord(n)))(...chain);
    const run = createChain([...sales(count)]);
    return { run: () => run(...CHAIN) };
  };
}

async function loadTideChain(isPaged) {
  const { from, lastValueFrom } = await import('rxjs');
  const { fromRows, filterRecords, mapRecords, reduceRecords } = await loadTide();
  return (rows) => async (predicate, project, reducer) => {
    const source = isPaged ? fromRows(rows) : from(rows);
    return (
      await lastValueFrom(
        source.pipe(filterRecords(predicate), mapRecords(project), reduceRecords(reducer, 0)),
      )
    ).value;
  };
}

async function loadRxjsChain() {
  const { filter, from, lastValueFrom, map, reduce } = await import('rxjs');
  return (rows) => (predicate, project, reducer) =>
    lastValueFrom(from(rows).pipe(filter(predicate), map(project), reduce(reducer, 0)));
}

async function loadMostChain() {
  const { from } = (await import('most')).default;
  return (rows) => (predicate, project, reducer) =>
    from(rows).filter(predicate).map(project).reduce(reducer, 0);
}

async function loadEffectChain() {
  const { Effect, Stream } = await import('effect');
  return (rows) => {
    const pages = pagesOf(rows);
    return (predicate, project, reducer) =>
      Effect.runPromise(
        Stream.fromArrays(...pages).pipe(
          Stream.filter(predicate),
          Stream.map(project),
          Stream.runFold(() => 0, reducer),
        ),
      );
  };
}

const BY_PRODUCT = {
  groupBy: ['product'],
  aggregate: { n: { op: 'count' }, sum: { op: 'sum', field: 'price' }, sd: { op: 'stddev', field: 'price' } },
};

function createCsvContender(bounds) {
  return async () => {
    const { processBuffered, takeRecords } = await loadTide();
    const { readRows } = await import('../../dist/node.js');
    return {
      async run() {
        const source = readRows(salesCsv(1e6));
        return (await processBuffered(bounds ? source.pipe(takeRecords(bounds)) : source, BY_PRODUCT)).rows;
      },
    };
  };
}

const BY_REGION = {
  groupBy: ['region'],
  aggregate: { n: { op: 'count' }, sum: { op: 'sum', field: 'price' } },
};

async function createValuesContender() {
  const { from, lastValueFrom } = await import('rxjs');
  const { processStream } = await loadTide();
  const aggregateRows = (rows, request) => lastValueFrom(from(rows).pipe(processStream(request)));
  await aggregateRows(createWarmupRows(), {
    groupBy: ['kind'],
    aggregate: { mean: { op: 'mean', field: 'ms' } },
  });
  const rows = [...sales(1e5)];
  return {
    run: () => aggregateRows(rows, BY_REGION),
    answer: (chunk) => Object.fromEntries(chunk.rows.map(({ region, n, sum }) => [region, [n, sum]])),
  };
}

async function createScanContender() {
  const { from, lastValueFrom, scan } = await import('rxjs');
  await lastValueFrom(from(createWarmupRows()).pipe(scan((sum, row) => sum + row.ms, 0)));
  function addRow(groups, { region, price }) {
    let group = groups.get(region);
    if (!group) groups.set(region, (group = [0, 0]));
    group[0]++;
    group[1] += price;
    return groups;
  }
  const rows = [...sales(1e5)];
  return { run: () => lastValueFrom(from(rows).pipe(scan(addRow, new Map()))), answer: Object.fromEntries };
}

const createWarmupRows = () => Array.from({ length: 50_000 }, (_, n) => ({ kind: `k${n % 7}`, ms: n / 7 }));

export default [
  {
    id: '01-chain',
    title: 'filter, map, reduce: 2M records in pages of 1,000',
    clock: 'cpu',
    runs: 9,
    rounds: 4,
    contenders: {
      'rx-tide': createContender(2e6, () => loadTideChain(true)),
      RxJS: createContender(2e6, loadRxjsChain),
      most: createContender(2e6, loadMostChain),
      effect: createContender(2e6, loadEffectChain),
    },
    targets: { RxJS: 2, most: 1, effect: 1 },
  },
  {
    id: '01-chain-unpaged',
    title: 'the same over plain values',
    clock: 'cpu',
    runs: 9,
    rounds: 4,
    contenders: {
      'rx-tide': createContender(2e6, () => loadTideChain(false)),
      RxJS: createContender(2e6, loadRxjsChain),
    },
    targets: { RxJS: 0.8 },
  },
  {
    id: '22-single-values',
    title: 'a running group-by over an Observable of 100,000 single values',
    clock: 'cpu',
    warmups: 3,
    runs: 15,
    rounds: 3,
    contenders: { 'rx-tide': createValuesContender, 'RxJS scan': createScanContender },
    targets: { 'RxJS scan': 1 / 5 },
  },
  {
    id: '31-csv-limited',
    title: 'a group-by over a 1M-row CSV file behind takeRecords({ timeout })',
    clock: 'cpu',
    prepare: () => salesCsv(1e6),
    runs: 8,
    rounds: 3,
    contenders: {
      'rx-tide': createCsvContender({ timeout: 60_000 }),
      'rx-tide without the step': createCsvContender(),
    },
    targets: { 'rx-tide without the step': 0.91 },
  },
];
