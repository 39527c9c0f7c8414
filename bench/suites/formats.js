import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { salesCsv } from '../harness/data.js';

const resolvePath = (path) => fileURLToPath(new URL(path, import.meta.url));
const FLIGHTS = resolvePath('../../node_modules/vega-datasets/data/flights-3m.parquet');
const getArrowPath = (encoding) => resolvePath(`../../.cache/bench/flights-3m-${encoding}.arrow`);

const REQUEST = {
  groupBy: ['origin'],
  aggregate: { n: { op: 'count' }, mean: { op: 'mean', field: 'delay' } },
};
const toAnswer = (rows) => Object.fromEntries(rows.map(({ origin, n, mean }) => [origin, [Number(n), mean]]));

/** Writes the flights with polars, as an uncompressed IPC file whose strings are plain or dictionary-encoded. */
async function writeArrowFile(encoding) {
  const path = getArrowPath(encoding);
  if (existsSync(path)) return;
  // This creates the cache directory.
  salesCsv(10);
  const { default: pl } = await import('nodejs-polars');
  const casts =
    encoding === 'dictionary'
      ? ['origin', 'destination'].map((name) => pl.col(name).cast(pl.Categorical))
      : [];
  const flights = pl.readParquet(FLIGHTS);
  writeFileSync(
    `${path}.partial`,
    (casts.length > 0 ? flights.withColumns(...casts) : flights).rechunk().writeIPC(),
  );
  renameSync(`${path}.partial`, path);
}

const createTideContender = (path) => async () => {
  const { processBuffered } = await import('../../dist/index.js');
  const { readRows } = await import('../../dist/node.js');
  // Other columns and types first, so that the process has not seen only one shape.
  await processBuffered(readRows(path), {
    where: 'distance > 500',
    groupBy: [{ op: 'date', field: 'date', unit: 'month' }, 'destination'],
    aggregate: { top: { op: 'max', field: 'distance' } },
  });
  return { run: async () => (await processBuffered(readRows(path), REQUEST)).rows, answer: toAnswer };
};

const createPolarsContender = (scan) => async () => {
  const { default: pl } = await import('nodejs-polars');
  const aggregates = [pl.len().alias('n'), pl.col('delay').mean().alias('mean')];
  return {
    run: () =>
      scan(pl)
        .groupBy('origin')
        .agg(...aggregates)
        .collectSync()
        .toRecords(),
    answer: toAnswer,
  };
};

async function createHyparquetContender() {
  const { asyncBufferFromFile, parquetScan } = await import('hyparquet');
  const { zstdDecompressSync } = await import('node:zlib');
  async function run() {
    const compressors = { ZSTD: (bytes) => zstdDecompressSync(bytes) };
    const scan = await parquetScan({
      file: await asyncBufferFromFile(FLIGHTS),
      columns: ['origin', 'delay'],
      compressors,
    });
    const groups = new Map();
    for (const range of scan.ranges) {
      const [origins, delays] = await Promise.all(
        ['origin', 'delay'].map((column) => scan.readColumn({ column, ...range })),
      );
      for (let row = 0; row < origins.length; row++) {
        let group = groups.get(origins[row]);
        if (!group) groups.set(origins[row], (group = { n: 0, sum: 0 }));
        group.n++;
        group.sum += Number(delays[row]);
      }
    }
    return [...groups].map(([origin, { n, sum }]) => ({ origin, n, mean: sum / n }));
  }
  return { run, answer: toAnswer };
}

async function createDuckDbContender() {
  const { DuckDBInstance } = await import('@duckdb/node-api');
  const connection = await (await DuckDBInstance.create()).connect();
  const query = `select origin, count(*) as n, avg(delay) as mean from '${FLIGHTS}' group by origin`;
  return { run: async () => (await connection.runAndReadAll(query)).getRowObjectsJS(), answer: toAnswer };
}

function createArrowCase(id, encoding) {
  const path = getArrowPath(encoding);
  return {
    id,
    title: `group 3M flights in an Arrow IPC file, with ${encoding} strings`,
    clock: 'cpu',
    prepare: () => writeArrowFile(encoding),
    contenders: {
      'rx-tide': createTideContender(path),
      async arquero() {
        const { fromArrow, op } = await import('arquero');
        const read = () => fromArrow(readFileSync(path), { columns: ['origin', 'delay'] });
        return {
          run: () =>
            read()
              .groupby('origin')
              .rollup({ n: op.count(), mean: op.mean('delay') })
              .objects(),
          answer: toAnswer,
        };
      },
      polars: createPolarsContender((pl) => pl.scanIPC(path)),
    },
    targets: { arquero: 2 },
  };
}

export default [
  {
    id: '27-parquet',
    title: 'group 3M flights in a zstd Parquet file',
    clock: 'cpu',
    contenders: {
      'rx-tide': createTideContender(FLIGHTS),
      parquetScan: createHyparquetContender,
      polars: createPolarsContender((pl) => pl.scanParquet(FLIGHTS)),
      DuckDB: createDuckDbContender,
    },
    targets: { parquetScan: 3, polars: 1 },
  },
  createArrowCase('28-arrow', 'dictionary'),
  createArrowCase('28-arrow-plain', 'plain'),
];
