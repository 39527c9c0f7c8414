import { csvLines, inputFile, sales } from '../harness/data.js';
import { BY_PRODUCT, loadTide } from '../harness/tide.js';

const ROW_COUNT = 1e7;
const CHANNELS = ['web', 'store', 'phone'];

function* generateOrders() {
  for (const row of sales(ROW_COUNT)) {
    row.day = `2026-0${1 + (row.id % 9)}-${10 + (row.id % 19)}`;
    row.channel = CHANNELS[row.id % CHANNELS.length];
    row.paid = row.id % 5 > 0;
    yield row;
  }
}

const getPath = () => inputFile(`orders-${ROW_COUNT}.csv`, () => csvLines(generateOrders()));

const toAnswer = (rows) =>
  Object.fromEntries(rows.map(({ product, n, sum, mean, sd }) => [product, [Number(n), sum, mean, sd]]));

/** Each run starts its own threads, so their startup is in the time. */
const createContender = (threads) => async () => {
  const { processBuffered } = await loadTide();
  const { readRows } = await import('../../dist/node.js');
  return {
    run: async () => (await processBuffered(readRows(getPath()), BY_PRODUCT, { threads })).rows,
    answer: toAnswer,
  };
};

export default [
  {
    id: '30-csv-threads',
    title: '10M-row CSV file of 8 fields, grouped on two threads',
    clock: 'wall',
    prepare: getPath,
    rounds: 1,
    runs: 3,
    timeBudget: 6000,
    targets: { 'rx-tide on one thread': 1.6 },
    contenders: {
      'rx-tide': createContender(2),
      'rx-tide on one thread': createContender(1),
      async polars() {
        const { default: pl } = await import('nodejs-polars');
        const price = pl.col('price');
        const aggregates = [
          price.count().alias('n'),
          price.sum().alias('sum'),
          price.mean().alias('mean'),
          price.std().alias('sd'),
        ];
        const query = () =>
          pl
            .scanCSV(getPath())
            .groupBy('product')
            .agg(...aggregates);
        return { run: async () => (await query().collect()).toRecords(), answer: toAnswer };
      },
    },
  },
];
