import { readFile } from 'node:fs/promises';
import { randomLcg } from 'd3-random';
import { csvLines, inputFile, sales, salesCsv } from '../harness/data.js';

const importLibrary = async () => ({
  ...(await import('../../dist/index.js')),
  ...(await import('../../dist/node.js')),
});

/** The hand-written loop for peers: count, sum, mean and standard deviation by key, by Welford's method. */
function createGrouper() {
  const groups = new Map();
  return {
    add: (key, value) => {
      let group = groups.get(key);
      if (!group) groups.set(key, (group = { n: 0, sum: 0, mean: 0, m2: 0 }));
      const delta = value - group.mean;
      group.sum += value;
      group.mean += delta / ++group.n;
      group.m2 += delta * (value - group.mean);
    },
    rows: () =>
      [...groups].map(([key, { n, sum, mean, m2 }]) => ({
        key,
        n,
        sum,
        mean,
        sd: n > 1 ? Math.sqrt(m2 / (n - 1)) : null,
      })),
  };
}

const byKey = (field) => (rows) =>
  Object.fromEntries(rows.map((row) => [row[field], [Number(row.n), row.sum, row.mean, row.sd]]));

const createRequest = (key, field) => ({
  groupBy: [key],
  aggregate: {
    n: { op: 'count' },
    sum: { op: 'sum', field },
    mean: { op: 'mean', field },
    sd: { op: 'stddev', field },
  },
});

/** Warm-up inputs, so that no contender is optimized for a single file layout. */
const OTHER_SHAPES = [
  `a;b;c\n${'"x y";1,5;2024-03-01\n'.repeat(3000)}`,
  `c,d,b,a\n${'true,,17,some longer text\r\n'.repeat(3000)}`,
];

function createGroupingContender(path, key, field) {
  return async () => {
    const { csv, processBuffered, readRows } = await importLibrary();
    for (const text of OTHER_SHAPES) await processBuffered(csv(text), createRequest('a', 'b'));
    return {
      run: async () => (await processBuffered(readRows(path()), createRequest(key, field))).rows,
      answer: byKey(key),
    };
  };
}

/** udsv at its fastest: untyped cells, a row at a time, and only the two cells that are needed are converted. */
function createUdsvContender(
  path,
  key,
  field,
  { toKey = (cell) => cell, toNumber = Number, ...options } = {},
) {
  return async () => {
    const { inferSchema, initParser } = await import('udsv');
    for (const text of OTHER_SHAPES) initParser(inferSchema(text)).stringArrs(text, () => {});
    return {
      async run() {
        const text = await readFile(path(), 'utf8');
        const schema = inferSchema(text, options);
        const [keyIndex, fieldIndex] = [key, field].map((name) =>
          schema.cols.findIndex((column) => column.name === name),
        );
        const { add, rows } = createGrouper();
        initParser(schema).stringArrs(text, (row) => add(toKey(row[keyIndex]), toNumber(row[fieldIndex])));
        return rows();
      },
      answer: byKey('key'),
    };
  };
}

const getLargePath = () => salesCsv(1e6);

const grouped = {
  id: '05-csv-group',
  title: '1M-row CSV file to count, sum, mean and stddev by product',
  clock: 'cpu',
  prepare: getLargePath,
  rounds: 1,
  runs: 8,
  targets: { 'udsv and a hand loop': 2, DuckDB: 2 },
  contenders: {
    'rx-tide': createGroupingContender(getLargePath, 'product', 'price'),
    'udsv and a hand loop': createUdsvContender(getLargePath, 'product', 'price'),
    async DuckDB() {
      const { DuckDBInstance } = await import('@duckdb/node-api');
      const connection = await (await DuckDBInstance.create()).connect();
      const sql = `select product, count(*) n, sum(price) sum, avg(price) mean, stddev_samp(price) sd
        from read_csv($path) group by product`;
      return {
        run: async () => (await connection.runAndReadAll(sql, { path: getLargePath() })).getRowObjects(),
        answer: byKey('product'),
      };
    },
    async polars() {
      const { default: pl } = await import('nodejs-polars');
      const price = pl.col('price');
      const aggregates = [
        price.count().alias('n'),
        price.sum().alias('sum'),
        price.mean().alias('mean'),
        price.std().alias('sd'),
      ];
      return {
        run: async () =>
          (
            await pl
              .scanCSV(getLargePath())
              .groupBy('product')
              .agg(...aggregates)
              .collect()
          ).toRecords(),
        answer: byKey('product'),
      };
    },
    async arquero() {
      const { loadCSV, op } = await import('arquero');
      const aggregates = {
        n: op.count(),
        sum: op.sum('price'),
        mean: op.mean('price'),
        sd: op.stdev('price'),
      };
      return {
        run: async () => (await loadCSV(getLargePath())).groupby('product').rollup(aggregates).objects(),
        answer: byKey('product'),
      };
    },
  },
};

/** Reads every row and retains none, as a streaming consumer does. */
function createRowCounter() {
  const totals = { rows: 0, price: 0, letters: 0 };
  const add = (row) => {
    totals.rows++;
    totals.price += row.price * row.qty;
    totals.letters += row.product.length;
  };
  return { totals, add };
}

function createRowsContender(path) {
  return async () => {
    const { csv, readRows } = await importLibrary();
    for (const text of OTHER_SHAPES) await csv(text).forEach(() => {});
    return {
      async run() {
        const { totals, add } = createRowCounter();
        await readRows(path()).forEach((page) => page.values.forEach(add));
        return totals;
      },
    };
  };
}

/** A peer that receives the content of the file as a string, and passes each row to `add`. */
const createPeerRowsContender = (path, load) => async () => {
  const parse = await load();
  return {
    async run() {
      const { totals, add } = createRowCounter();
      parse(await readFile(path(), 'utf8'), add);
      return totals;
    },
  };
};

async function udsvRows() {
  const { inferSchema, initParser } = await import('udsv');
  return (text, add) => initParser(inferSchema(text)).typedObjs(text, add);
}

async function papaRows() {
  const { default: Papa } = await import('papaparse');
  const options = { header: true, dynamicTyping: true, skipEmptyLines: true, chunkSize: 2 ** 18 };
  return (text, add) =>
    Papa.parse(text, { ...options, chunk: ({ data }) => data.forEach(add), complete() {} });
}

const getSmallPath = () => salesCsv(3e5);

const typedRows = {
  id: '06-csv-rows',
  title: '300k-row CSV file to typed row objects',
  clock: 'cpu',
  prepare: getSmallPath,
  targets: { 'Papa Parse': 3 },
  contenders: {
    'rx-tide': createRowsContender(getSmallPath),
    'Papa Parse': createPeerRowsContender(getSmallPath, papaRows),
    'udsv, with eval': createPeerRowsContender(getSmallPath, udsvRows),
  },
};

/** A file of sales with each row rewritten, grouped by rx-tide and by udsv. */
function createShapeCase(name, title, count, rewrite, { key = 'product', delimiter = ',', ...peer } = {}) {
  const path = () =>
    inputFile(`${name}-${count}.csv`, function* () {
      const random = randomLcg(0.7);
      for (const sale of sales(count)) {
        const row = rewrite(sale, random);
        if (sale.id === 0) yield Object.keys(row).join(delimiter);
        yield Object.values(row).join(delimiter);
      }
    });
  return {
    id: `20-${name}`,
    title,
    clock: 'cpu',
    prepare: path,
    targets: { 'udsv and a hand loop': 1 },
    contenders: {
      'rx-tide': createGroupingContender(path, key, 'price'),
      'udsv and a hand loop': createUdsvContender(path, key, 'price', { col: delimiter, ...peer }),
    },
  };
}

const WORDS = 'late parcel, left "as is" at the café door; nobody was home so we rang twice'.split(' ');
const quote = (cell) => `"${String(cell).replaceAll('"', '""')}"`;
const createSentence = (random) =>
  Array.from({ length: 3 + random() * 15 }, () => WORDS[Math.floor(random() * WORDS.length)]).join(' ');
const getIsoDay = (id) => new Date(Date.UTC(2020, 0, 1 + Math.floor(id / 200))).toISOString().slice(0, 10);
const euros = new Intl.NumberFormat('de-DE', { minimumFractionDigits: 2 });

const shapes = [
  createShapeCase('wide', '20k rows of 205 columns, grouped', 2e4, (sale, random) => ({
    ...Object.fromEntries(
      Array.from({ length: 200 }, (_, index) => [`m${index}`, Math.floor(random() * 1e4) / 10]),
    ),
    ...sale,
  })),
  createShapeCase(
    'quoted',
    '200k rows of quoted text, grouped',
    2e5,
    (sale, random) =>
      Object.fromEntries(
        Object.entries({ note: createSentence(random), ...sale }).map(([name, cell]) => [name, quote(cell)]),
      ),
    { encl: '"' },
  ),
  createShapeCase('long-keys', '200k rows grouped by 5,000 keys of 90 bytes', 2e5, (sale, random) => ({
    ...sale,
    product: `https://shop.example/catalogue/home-and-garden/outdoor-furniture/item/${Math.floor(random() * 5000)}?from=newsletter`,
  })),
  createShapeCase(
    'dates',
    '300k rows grouped by a day such as 31.03.2024',
    3e5,
    (sale) => ({ day: getIsoDay(sale.id).split('-').reverse().join('.'), ...sale }),
    {
      key: 'day',
      toKey: (cell) => `${cell.slice(6)}-${cell.slice(3, 5)}-${cell.slice(0, 2)}`,
    },
  ),
  createShapeCase(
    'decimal-commas',
    '300k rows with prices such as 1.234,50, grouped',
    3e5,
    (sale) => ({ ...sale, price: euros.format(sale.price * 10) }),
    {
      delimiter: ';',
      toNumber: (cell) => Number(cell.replace('.', '').replace(',', '.')),
    },
  ),
  createShapeCase('doubles', '300k rows with prices of 17 digits, grouped', 3e5, (sale, random) => ({
    ...sale,
    price: random() * 500,
  })),
];

function createRowsCase(name, title, path, peer, load) {
  const contenders = { 'rx-tide': createRowsContender(path), [peer]: createPeerRowsContender(path, load) };
  return { id: `20-${name}`, title, clock: 'cpu', prepare: path, targets: { [peer]: 1 }, contenders };
}

const getTimestampsPath = () =>
  inputFile('timestamps.csv', () =>
    csvLines(
      Array.from(sales(2e5), (sale) => ({ ...sale, at: new Date(1.7e12 + sale.id * 7919).toISOString() })),
    ),
  );
const objects = () => Array.from(sales(2e5), (sale) => JSON.stringify(sale));

const otherRows = [
  createRowsCase(
    'timestamps',
    '200k CSV rows with a timestamp each, to row objects',
    getTimestampsPath,
    'udsv, with eval',
    udsvRows,
  ),
  createRowsCase(
    'ndjson',
    '200k NDJSON lines to row objects',
    () => inputFile('sales.ndjson', objects),
    'JSON.parse of each line',
    () => (text, add) => {
      for (const line of text.split('\n')) if (line) add(JSON.parse(line));
    },
  ),
  createRowsCase(
    'json',
    'A JSON array of 200k objects to rows',
    () => inputFile('sales.json', () => [`[${objects().join(',\n')}]`]),
    'JSON.parse',
    () => (text, add) => JSON.parse(text).forEach(add),
  ),
];

const tenRows = (load) => async () => {
  const parse = await load();
  const text = `${[...csvLines(sales(10))].join('\n')}\n`;
  return {
    async run() {
      const { totals, add } = createRowCounter();
      for (let round = 0; round < 2000; round++) await parse(text, add);
      return totals;
    },
  };
};

const tiny = {
  id: '20-ten-rows',
  title: 'Ten rows of CSV text to typed row objects, 2,000 times',
  clock: 'cpu',
  targets: { 'Papa Parse': 1, 'udsv, with eval': 1 },
  contenders: {
    'rx-tide': tenRows(async () => {
      const { csv } = await importLibrary();
      return (text, add) => csv(text).forEach((page) => page.values.forEach(add));
    }),
    'Papa Parse': tenRows(papaRows),
    'udsv, with eval': tenRows(udsvRows),
  },
};

export default [grouped, typedRows, ...shapes, ...otherRows, tiny];
