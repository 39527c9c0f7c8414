import { fileURLToPath } from 'node:url';
import { randomLcg } from 'd3-random';
import { BehaviorSubject, concat, filter, firstValueFrom, ReplaySubject, Subject } from 'rxjs';
import { loadTide } from '../harness/tide.js';

const FLIGHTS = fileURLToPath(
  new URL('../../node_modules/vega-datasets/data/flights-3m.parquet', import.meta.url),
);
/** The bin width of each histogram. */
const WIDTHS = { delay: 10, hour: 1, distance: 100 };
const FIELDS = Object.keys(WIDTHS);
/** A brush of 500 miles, dragged ten miles at a time. */
const DRAG = Array.from({ length: 100 }, (_, step) => ['distance', 200 + 10 * step, 699 + 10 * step]);
/** A jump of the brush, then the first and second positions of a brush on each other chart. */
const JUMPS = [
  ['distance', 100, 399],
  ['distance', 1500, 2999],
  ['delay', -10, 59],
  ['delay', -5, 64],
  ['hour', 6, 11],
  ['hour', 7, 12],
];

async function connectDuckDb(rowCount) {
  const { DuckDBInstance } = await import('@duckdb/node-api');
  const connection = await (await DuckDBInstance.create(':memory:')).connect();
  await connection.run(
    `create table flights as select delay::int delay, hour(date)::int "hour", distance::int distance from '${FLIGHTS}' limit ${rowCount}`,
  );
  return connection;
}

async function loadRows(rowCount) {
  const connection = await connectDuckDb(rowCount);
  const [delay, hour, distance] = (await connection.runAndReadAll('from flights')).getColumns();
  return delay.map((_, row) => ({ delay: delay[row], hour: hour[row], distance: distance[row] }));
}

// Each engine returns `build()` and `setBrush(field, min, max)`, which returns the [bin, count] pairs of every histogram.
async function openRxTide(rowCount, changesPerMove = 0) {
  const { createTable, fromRows } = await loadTide();
  const rows = await loadRows(rowCount);
  const views = Object.fromEntries(
    FIELDS.map((field) => [
      field,
      { groupBy: [{ op: 'range', field, width: WIDTHS[field] }], aggregate: { n: { op: 'count' } } },
    ]),
  );
  const random = randomLcg(0.26);
  const pickIndex = () => Math.floor(random() * rowCount);
  if (changesPerMove > 0) rows.forEach((row, id) => (row.id = id));
  let filters, results, changes, table, latest;
  return {
    async build() {
      table?.close();
      [filters, results, changes] = [new BehaviorSubject({}), new ReplaySubject(1), new Subject()];
      table =
        changesPerMove > 0
          ? createTable(concat(fromRows(rows), changes), { key: 'id' })
          : createTable(fromRows(rows));
      table
        .observeCrossfilter(views, filters, { every: 0 })
        .subscribe((result) => results.next((latest = result)));
      await firstValueFrom(results.pipe(filter((result) => result.views.hour.lastOffset === rowCount - 1)));
    },
    setBrush(field, min, max) {
      for (let count = 0; count < changesPerMove; count++)
        changes.next({ ...rows[pickIndex()], id: pickIndex() });
      filters.next({ ...filters.value, [field]: [{ op: 'range', field, min, max }] });
      return FIELDS.map((name) => latest.views[name].rows.map((row) => [row[name], row.n]));
    },
  };
}

async function openCrossfilter2(rowCount) {
  const { default: crossfilter } = await import('crossfilter2');
  const rows = await loadRows(rowCount);
  let dimensions, groups;
  return {
    build() {
      const index = crossfilter(rows);
      dimensions = {
        delay: index.dimension((row) => row.delay),
        hour: index.dimension((row) => row.hour),
        distance: index.dimension((row) => row.distance),
      };
      groups = FIELDS.map((field) =>
        dimensions[field].group((value) => Math.floor(value / WIDTHS[field]) * WIDTHS[field]),
      );
      for (const group of groups) group.all();
    },
    setBrush(field, min, max) {
      dimensions[field].filterRange([min, max + 1]);
      return groups.map((group) =>
        group.all().flatMap(({ key, value }) => (value > 0 ? [[key, value]] : [])),
      );
    },
  };
}

/** As Mosaic does, it counts each other histogram by the brushed value once, and answers a move from those counts. */
async function openDuckDb(rowCount) {
  const connection = await connectDuckDb(rowCount);
  const getBin = (field) => `(floor("${field}" / ${WIDTHS[field]}) * ${WIDTHS[field]})::int`;
  const query = async (sql) => (await connection.runAndReadAll(sql)).getRowsJS();
  let ownHistogram;
  return {
    isDragOnly: true,
    async build() {
      ownHistogram = await query(
        `select ${getBin('distance')}, count(*)::int from flights group by 1 order by 1`,
      );
      for (const field of ['delay', 'hour'])
        await connection.run(
          `create or replace table by_${field} as select distance, ${getBin(field)} bin, count(*) n from flights group by 1, 2 order by 1`,
        );
    },
    async setBrush(_, min, max) {
      const select = (field) =>
        query(
          `select bin, sum(n)::int from by_${field} where distance between ${min} and ${max} group by 1 order by 1`,
        );
      return [await select('delay'), await select('hour'), ownHistogram];
    },
  };
}

async function measureTime(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

const createContender = (open) => async () => {
  const { build, setBrush, isDragOnly } = await open();
  return {
    async run() {
      const metrics = { build: await measureTime(build) };
      const jumpTimes = [];
      // The first two positions begin the drag, and count as jumps.
      for (const brush of DRAG.slice(0, 2)) jumpTimes.push(await measureTime(() => setBrush(...brush)));
      let answer;
      const dragTime = await measureTime(async () => {
        for (const brush of DRAG.slice(2)) answer = await setBrush(...brush);
      });
      metrics['mean move'] = dragTime / (DRAG.length - 2);
      if (isDragOnly) return { answer, metrics };
      for (const brush of JUMPS) jumpTimes.push(await measureTime(() => setBrush(...brush)));
      return { answer, metrics: { ...metrics, 'slowest jump': Math.max(...jumpTimes) } };
    },
  };
};

const OPTIONS = { clock: 'own', warmups: 0, runs: 3, rounds: 1, timeBudget: 5000 };

export default [
  {
    ...OPTIONS,
    id: '26-brush',
    title: '3M flights, three histograms, a brush dragged over 100 positions',
    contenders: {
      'rx-tide': createContender(() => openRxTide(3e6)),
      crossfilter2: createContender(() => openCrossfilter2(3e6)),
      'DuckDB, pre-aggregated': createContender(() => openDuckDb(3e6)),
    },
    targets: { crossfilter2: { build: 10, 'mean move': 5 }, 'DuckDB, pre-aggregated': { 'mean move': 5 } },
    maxima: { 'slowest jump': 100 },
  },
  {
    ...OPTIONS,
    id: '26-brush-200k',
    title: 'The same over 200k flights',
    contenders: {
      'rx-tide': createContender(() => openRxTide(2e5)),
      crossfilter2: createContender(() => openCrossfilter2(2e5)),
    },
    targets: { crossfilter2: { build: 1, 'mean move': 1 } },
  },
  {
    ...OPTIONS,
    id: '26-brush-live',
    title:
      'The same over 1M keyed flights, with 83 single changes in each move: 5,000 a second, at 60 moves a second',
    runs: 1,
    contenders: { 'rx-tide': createContender(() => openRxTide(1e6, 83)) },
  },
];
