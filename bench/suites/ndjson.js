import { readFileSync } from 'node:fs';
import { inputFile, sales } from '../harness/data.js';

function* createLines() {
  for (const row of sales(1_000_000)) {
    const time = new Date(1_700_000_000_000 + row.id * 31_337).toISOString();
    yield JSON.stringify({
      ...row,
      time,
      isReturned: row.id % 17 === 0,
      customer: `customer-${(row.id * 7919) % 90_001}`,
    });
  }
}

const getPath = () => inputFile('sales-1000000.ndjson', createLines);
const toAnswer = (rows) =>
  Object.fromEntries(rows.map(({ product, n, mean }) => [product, [Number(n), mean]]));

async function createTideContender() {
  const { processBuffered } = await import('../../dist/index.js');
  const { readRows } = await import('../../dist/node.js');
  const path = getPath();
  // Other fields and types first, so that the process has not seen only one shape.
  await processBuffered(readRows(path), {
    where: 'qty > 3',
    groupBy: ['region', 'isReturned'],
    aggregate: { top: { op: 'max', field: 'id' } },
  });
  const request = {
    groupBy: ['product'],
    aggregate: { n: { op: 'count' }, mean: { op: 'mean', field: 'price' } },
  };
  return { run: async () => (await processBuffered(readRows(path), request)).rows, answer: toAnswer };
}

function createLoopContender() {
  const path = getPath();
  function run() {
    const text = readFileSync(path, 'utf8');
    const groups = new Map();
    for (let start = 0, end; (end = text.indexOf('\n', start)) >= 0; start = end + 1) {
      const { product, price } = JSON.parse(text.slice(start, end));
      let group = groups.get(product);
      if (!group) groups.set(product, (group = { n: 0, sum: 0 }));
      group.n++;
      group.sum += price;
    }
    return [...groups].map(([product, { n, sum }]) => ({ product, n, mean: sum / n }));
  }
  return { run, answer: toAnswer };
}

async function createPolarsContender() {
  const { default: pl } = await import('nodejs-polars');
  const path = getPath();
  const aggregates = [pl.len().alias('n'), pl.col('price').mean().alias('mean')];
  const run = () =>
    pl
      .scanJson(path)
      .groupBy('product')
      .agg(...aggregates)
      .collectSync()
      .toRecords();
  return { run, answer: toAnswer };
}

async function createDuckDbContender() {
  const { DuckDBInstance } = await import('@duckdb/node-api');
  const connection = await (await DuckDBInstance.create()).connect();
  const table = `read_ndjson('${getPath()}', columns = { product: 'VARCHAR', price: 'DOUBLE' })`;
  const query = `select product, count(*) as n, avg(price) as mean from ${table} group by product`;
  return { run: async () => (await connection.runAndReadAll(query)).getRowObjectsJS(), answer: toAnswer };
}

export default [
  {
    id: '29-ndjson',
    title: 'group 1M NDJSON lines of 8 fields',
    clock: 'cpu',
    prepare: getPath,
    contenders: {
      'rx-tide': createTideContender,
      'JSON.parse loop': createLoopContender,
      polars: createPolarsContender,
      DuckDB: createDuckDbContender,
    },
    targets: { 'JSON.parse loop': 2 },
  },
];
