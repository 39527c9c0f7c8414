import { sales } from '../harness/data.js';
import { BY_PRODUCT, byKeys, loadTide, pagesOf } from '../harness/tide.js';

const EMPTY = { n: 0, sum: 0, mean: 0, m2: 0 };

/** Welford's update, in place. */
function addPrice(state, price) {
  const distance = price - state.mean;
  state.n++;
  state.sum += price;
  state.mean += distance / state.n;
  state.m2 += distance * (price - state.mean);
}

const createRow = (product, { n, sum, mean, m2 }) => ({
  product,
  n,
  sum,
  mean,
  sd: n > 1 ? Math.sqrt(m2 / (n - 1)) : null,
});
const answer = (rows) => byKeys(rows, 'product');
const statesToAnswer = (entries) => answer([...entries].map(([product, state]) => createRow(product, state)));

/** The engine runs other requests and row shapes first, as it would in an application. */
export async function loadWarmedTide(shapes = 'abcde') {
  const tide = await loadTide();
  for (const shape of shapes) {
    const rows = Array.from({ length: 20_000 }, (_, n) => ({
      [`${shape}Key`]: shape < 'c' ? n % 9 : `k${n % 40}`,
      [shape]: n / 3,
    }));
    const aggregate = Object.fromEntries(
      ['max', 'mean', 'variance', 'count'].map((op) => [shape + op, { op, field: shape }]),
    );
    await tide.processBuffered(tide.fromRows(rows), {
      where: `${shape} > 5`,
      groupBy: [`${shape}Key`],
      aggregate,
    });
  }
  return tide;
}

function createRunningCase(id, count, keys, peers, targets, emit = 'snapshots') {
  const createScanContender = (createStep, seed, getEntries) => async () => {
    const { from, lastValueFrom, scan } = await import('rxjs');
    const step = await createStep();
    const pages = pagesOf([...sales(count, keys)]);
    return {
      run: () => lastValueFrom(from(pages).pipe(scan(step, seed))),
      answer: (last) => statesToAnswer(getEntries(last)),
    };
  };
  const contenders = {
    async 'rx-tide'() {
      const { lastValueFrom } = await import('rxjs');
      const { fromRows, processStream } = await loadWarmedTide();
      const rows = [...sales(count, keys)];
      const chunks = fromRows(rows).pipe(processStream(BY_PRODUCT, { every: 0, emit }));
      if (emit === 'snapshots')
        return { run: () => lastValueFrom(chunks), answer: (last) => answer(last.rows) };
      // The consumer applies each delta by key, so it ends with the full result, as the peers do.
      async function run() {
        const rowsByKey = new Map();
        await chunks.forEach(({ upserts, deletes }) => {
          for (const row of deletes) rowsByKey.delete(row.product);
          for (const row of upserts) rowsByKey.set(row.product, row);
        });
        return rowsByKey;
      }
      return { chunks, run, answer: (rowsByKey) => answer([...rowsByKey.values()]) };
    },
    // Shows how much of the time above is the consumer's. The answer comes from an untimed run that applies them.
    async 'rx-tide, without applying the deltas'() {
      const { chunks, run, answer } = await contenders['rx-tide']();
      return { run: () => chunks.forEach(() => {}), answer: async () => answer(await run()) };
    },
    immer: createScanContender(
      async () => {
        const { produce, setAutoFreeze } = await import('immer');
        setAutoFreeze(false);
        return (states, page) =>
          produce(states, (draft) => {
            for (const { product, price } of page) addPrice((draft[product] ??= { ...EMPTY }), price);
          });
      },
      {},
      Object.entries,
    ),
    'scan copying a Map': createScanContender(
      () => (states, page) => {
        const next = new Map(states);
        for (const { product, price } of page) {
          let state = next.get(product);
          // A state is copied once a page, the first time that the page updates it.
          if (state?.page !== page) next.set(product, (state = { ...(state ?? EMPTY), page }));
          addPrice(state, price);
        }
        return next;
      },
      new Map(),
      (states) => states,
    ),
    async 'hand loop'() {
      const pages = pagesOf([...sales(count, keys)]);
      function run() {
        const states = new Map();
        let snapshot = [];
        for (const page of pages) {
          const dirtyStates = [];
          for (const { product, price } of page) {
            let state = states.get(product);
            if (!state)
              states.set(
                product,
                (state = { n: 0, sum: 0, mean: 0, m2: 0, product, index: states.size, page: null }),
              );
            if (state.page !== page) dirtyStates.push(state);
            state.page = page;
            addPrice(state, price);
          }
          snapshot = snapshot.slice();
          for (const state of dirtyStates) snapshot[state.index] = createRow(state.product, state);
        }
        return snapshot;
      }
      return { run, answer };
    },
    async Perspective() {
      const { default: perspective } = await import('@perspective-dev/client');
      const pages = pagesOf([...sales(count, keys)]).map((page) => ({
        product: page.map((row) => row.product),
        price: page.map((row) => row.price),
        square: page.map((row) => row.price ** 2),
      }));
      async function run() {
        const table = await perspective.table({ product: 'string', price: 'float', square: 'float' });
        // It receives the squares, since its own stddev, or an expression, is many times slower for each update.
        const view = await table.view({
          group_by: ['product'],
          columns: ['product', 'price', 'square'],
          aggregates: { product: 'count', price: 'sum', square: 'sum' },
        });
        let snapshot;
        for (const page of pages) {
          await table.update(page);
          snapshot = await view.to_json();
        }
        await view.delete();
        await table.delete();
        return snapshot;
      }
      const convertRow = ({ __ROW_PATH__: [product], product: n, price: sum, square }) =>
        createRow(product, { n, sum, mean: sum / n, m2: square - (sum * sum) / n });
      return { run, answer: (rows) => answer(rows.slice(1).map(convertRow)) };
    },
  };
  return {
    id,
    title: `running group-by, a ${emit === 'deltas' ? 'delta' : 'snapshot'} every 1,000 rows: ${count / 1000}k rows, ${keys.toLocaleString('en-US')} keys`,
    clock: 'cpu',
    runs: 15,
    contenders: Object.fromEntries(['rx-tide', ...peers].map((name) => [name, contenders[name]])),
    targets,
  };
}

const bufferedCase = {
  id: '04-group-by',
  title: 'one group-by of 1M row objects',
  clock: 'cpu',
  runs: 9,
  contenders: {
    async 'rx-tide'() {
      const { fromRows, processBuffered } = await loadWarmedTide();
      const rows = [...sales(1e6)];
      return {
        run: () => processBuffered(fromRows(rows), BY_PRODUCT),
        answer: (result) => answer(result.rows),
      };
    },
    // Only the first sixteen names that a process reads heavily get the fastest path.
    async 'rx-tide, after 26 other field names'() {
      const { fromRows, processBuffered } = await loadWarmedTide('abcdefghijklm');
      const rows = [...sales(1e6)];
      return {
        run: () => processBuffered(fromRows(rows), BY_PRODUCT),
        answer: (result) => answer(result.rows),
      };
    },
    async arquero() {
      const { from, op } = await import('arquero');
      const rows = [...sales(1e6)];
      const aggregates = {
        n: op.count(),
        sum: op.sum('price'),
        mean: op.mean('price'),
        sd: op.stdev('price'),
      };
      return {
        run: () => from(rows, ['product', 'price']).groupby('product').rollup(aggregates).objects(),
        answer,
      };
    },
    async polars() {
      const { default: pl } = await import('nodejs-polars');
      const rows = [...sales(1e6)];
      const price = pl.col('price');
      const run = () =>
        pl
          .DataFrame({
            product: rows.map((row) => row.product),
            price: Float64Array.from(rows, (row) => row.price),
          })
          .groupBy('product')
          .agg(
            price.count().alias('n'),
            price.sum().alias('sum'),
            price.mean().alias('mean'),
            price.std().alias('sd'),
          )
          .toRecords();
      return { run, answer };
    },
    async DuckDB() {
      const { DuckDBInstance } = await import('@duckdb/node-api');
      const connection = await (await DuckDBInstance.create()).connect();
      const rows = [...sales(1e6)];
      async function run() {
        await connection.run('create or replace table sales (product varchar, price double)');
        const appender = await connection.createAppender('sales');
        for (const { product, price } of rows) {
          appender.appendVarchar(product);
          appender.appendDouble(price);
          appender.endRow();
        }
        appender.closeSync();
        const sql =
          'select product, count(*)::int n, sum(price) sum, avg(price) mean, stddev(price) sd from sales group by 1';
        return (await connection.runAndReadAll(sql)).getRowObjects();
      }
      return { run, answer };
    },
  },
  targets: { arquero: 3, polars: 3, DuckDB: 3 },
};

export default [
  createRunningCase('02-running', 500_000, 50, ['immer', 'Perspective', 'scan copying a Map', 'hand loop'], {
    immer: 15,
    Perspective: 20,
    'scan copying a Map': 1,
  }),
  createRunningCase('03-running-wide', 500_000, 10_000, ['scan copying a Map', 'hand loop'], {
    'scan copying a Map': 3,
  }),
  createRunningCase(
    '21-running-deltas',
    500_000,
    10_000,
    ['scan copying a Map', 'rx-tide, without applying the deltas'],
    { 'scan copying a Map': 6 },
    'deltas',
  ),
  bufferedCase,
];
