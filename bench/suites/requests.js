// Each operator beside arquero's counterpart, from row objects to result rows.
import { sales, salesCsv } from '../harness/data.js';
import { BY_PRODUCT, byKeys, loadTide } from '../harness/tide.js';
import { loadWarmedTide } from './group-by.js';

const COUNT = 300_000;
const START = Date.UTC(2024, 0, 1);
const createRows = () =>
  Array.from(sales(COUNT), ({ id, product, region, price, qty }) => ({
    id,
    product,
    region,
    price,
    qty,
    tier: `tier-${Math.floor(Math.log2(price + 1))}`,
    time: START + id * 97_000,
  }));

const price = { field: 'price' };
const onQty = { field: 'price', by: 'qty' };
const rollup = (columns, aggregates, derive) => (aq, rows) => {
  const table = aq
    .from(rows, ['product', ...columns])
    .groupby('product')
    .rollup(aggregates);
  return (derive ? table.derive({ v: derive }).select('product', 'v') : table).objects();
};
const metric = (spec, expression, columns = ['price']) => [
  { groupBy: ['product'], aggregate: { v: spec } },
  rollup(columns, { v: expression }),
];
const slope = 'op.covariance(d.price, d.qty) / op.variance(d.qty)';
const moment = (power, offset) => (aq, rows) =>
  aq
    .from(rows, ['product', 'price'])
    .groupby('product')
    .derive({ z: '(d.price - op.mean(d.price)) / op.stdevp(d.price)' })
    .rollup({ v: `op.mean(d.z ** ${power}) - ${offset}` })
    .objects();
// arquero has no t distribution, so it uses the first terms of the series for many degrees of freedom.
const confidenceBound = (sign) =>
  `op.mean(d.price) ${sign} (1.959963985 + 2.372271 / (op.count() - 1)) * op.stdev(d.price) / op.sqrt(op.count())`;
const grouperCase = (grouper, columns, key) => [
  { groupBy: [{ ...grouper, as: 'product' }], aggregate: { v: { op: 'count' } } },
  (aq, rows) => key(aq, aq.from(rows, columns)).count({ as: 'v' }).objects(),
];
const filterCase = (request, columns, test) => [
  { ...request, groupBy: ['product'], aggregate: { v: { op: 'count' } } },
  (aq, rows) =>
    aq
      .from(rows, ['product', ...columns])
      .filter(test)
      .groupby('product')
      .count({ as: 'v' })
      .objects(),
];
const attributeCase = (spec, columns, expression, prepareTable = (table) => table) => [
  { attributes: { a: spec }, groupBy: ['product'], aggregate: { v: { op: 'max', field: 'a' } } },
  (aq, rows) =>
    prepareTable(aq.from(rows, ['product', ...columns]))
      .derive({ a: expression })
      .groupby('product')
      .rollup({ v: 'op.max(d.a)' })
      .objects(),
];
const overlayCase = (spec, expression) => [
  {
    groupBy: ['product'],
    aggregate: { sum: { op: 'sum', ...price } },
    overlays: { v: { ...spec, field: 'sum' } },
  },
  (aq, rows) =>
    aq
      .from(rows, ['product', 'price'])
      .groupby('product')
      .rollup({ sum: 'op.sum(d.price)' })
      .orderby('product')
      .derive({ v: expression(aq) })
      .objects(),
];
const zscore = '(d.price - op.mean(d.price)) / op.stdevp(d.price)';
const fitted = `op.mean(d.price) + ${slope} * (d.qty - op.mean(d.qty))`;
const priceAndQuantity = ['price', 'qty'];

/** Each is a request, and the same for arquero. The sketches are timed beside its exact aggregates. */
const OPERATORS = {
  count: metric({ op: 'count' }, 'op.count()', []),
  nullCount: metric({ op: 'nullCount', ...price }, 'op.invalid(d.price)'),
  ...Object.fromEntries(
    Object.entries({
      sum: 'sum',
      mean: 'mean',
      min: 'min',
      max: 'max',
      variance: 'variance',
      stddev: 'stdev',
      variancePop: 'variancep',
      stddevPop: 'stdevp',
      median: 'median',
      distinctCount: 'distinct',
    }).map(([op, arqueroOperator]) => [op, metric({ op, ...price }, `op.${arqueroOperator}(d.price)`)]),
  ),
  range: metric({ op: 'range', ...price }, 'op.max(d.price) - op.min(d.price)'),
  skewness: [metric({ op: 'skewness', ...price })[0], moment(3, 0)],
  kurtosis: [metric({ op: 'kurtosis', ...price })[0], moment(4, 3)],
  ratio: metric({ op: 'ratio', ...onQty }, 'op.sum(d.price) / op.sum(d.qty)', priceAndQuantity),
  weightedMean: metric(
    { op: 'weightedMean', ...onQty },
    'op.sum(d.price * d.qty) / op.sum(d.qty)',
    priceAndQuantity,
  ),
  frequency: metric({ op: 'frequency', field: 'region', value: 'CA' }, 'op.sum(d.region === "CA" ? 1 : 0)', [
    'region',
  ]),
  ciLower: metric({ op: 'ciLower', ...price }, confidenceBound('-')),
  ciUpper: metric({ op: 'ciUpper', ...price }, confidenceBound('+')),
  slope: metric({ op: 'slope', ...onQty }, slope, priceAndQuantity),
  intercept: metric(
    { op: 'intercept', ...onQty },
    `op.mean(d.price) - ${slope} * op.mean(d.qty)`,
    priceAndQuantity,
  ),
  correlation: metric({ op: 'correlation', ...onQty }, 'op.corr(d.price, d.qty)', priceAndQuantity),
  mode: metric({ op: 'mode', field: 'tier' }, 'op.mode(d.tier)', ['tier']),
  distinctSum: [
    metric({ op: 'distinctSum', ...onQty })[0],
    (aq, rows) =>
      aq
        .from(rows, ['product', ...priceAndQuantity])
        .dedupe('product', 'qty')
        .groupby('product')
        .rollup({ v: 'op.sum(d.price)' })
        .objects(),
  ],
  percentile: metric({ op: 'percentile', ...price, p: 95 }, 'op.quantile(d.price, 0.95)'),
  approxPercentile: [
    ...metric({ op: 'approxPercentile', ...price, p: 95 }, 'op.quantile(d.price, 0.95)'),
    0.01,
  ],
  approxDistinct: [...metric({ op: 'approxDistinct', ...price }, 'op.distinct(d.price)'), 0.025],
  'group by range': grouperCase({ op: 'range', ...price, width: 25 }, ['price'], (_, table) =>
    table.groupby({ product: 'op.floor(d.price / 25) * 25' }),
  ),
  'group by date': grouperCase({ op: 'date', field: 'time', unit: 'weekday' }, ['time'], (_, table) =>
    table.groupby({ product: 'op.utcdayofweek(d.time) || 7' }),
  ),
  'group by quantile': grouperCase({ op: 'quantile', ...price }, ['price'], (_, table) =>
    table
      .orderby('price')
      .derive({ product: `op.floor((op.rank() - 1) * 4 / ${COUNT}) + 1` })
      .unorder()
      .groupby('product'),
  ),
  'group by two keys': [
    { groupBy: ['product', 'region'], aggregate: { v: { op: 'count' } } },
    (aq, rows) =>
      aq.from(rows, ['product', 'region']).groupby('product', 'region').count({ as: 'v' }).objects(),
  ],
  where: filterCase(
    { where: 'price * qty > 500 && region in ["CA", "NY"]' },
    [...priceAndQuantity, 'region'],
    'd.price * d.qty > 500 && (d.region === "CA" || d.region === "NY")',
  ),
  include: filterCase(
    { filters: [{ op: 'include', field: 'region', values: ['CA', 'NY'] }] },
    ['region'],
    'd.region === "CA" || d.region === "NY"',
  ),
  exclude: filterCase(
    { filters: [{ op: 'exclude', field: 'qty', values: [1, 2] }] },
    ['qty'],
    'd.qty !== 1 && d.qty !== 2',
  ),
  'filter by range': filterCase(
    { filters: [{ op: 'range', ...price, min: 100, max: 300 }] },
    ['price'],
    'd.price >= 100 && d.price <= 300',
  ),
  isNull: filterCase({ filters: [{ op: 'isNull', ...price }] }, ['price'], 'd.price == null'),
  notNull: filterCase({ filters: [{ op: 'notNull', ...price }] }, ['price'], 'd.price != null'),
  formula: attributeCase(
    { op: 'formula', expression: 'price * qty + 1' },
    priceAndQuantity,
    'd.price * d.qty + 1',
  ),
  datePart: attributeCase(
    { op: 'datePart', field: 'time', part: 'month' },
    ['time'],
    'op.utcmonth(d.time) + 1',
  ),
  zscore: attributeCase({ op: 'zscore', ...price }, ['price'], zscore),
  tscore: attributeCase({ op: 'tscore', ...price }, ['price'], `50 + 10 * ${zscore}`),
  normalized: attributeCase(
    { op: 'normalized', ...price },
    ['price'],
    '(d.price - op.min(d.price)) / (op.max(d.price) - op.min(d.price))',
  ),
  fitted: attributeCase({ op: 'fitted', ...onQty }, priceAndQuantity, fitted),
  residual: attributeCase({ op: 'residual', ...onQty }, priceAndQuantity, `d.price - (${fitted})`),
  percentileRank: attributeCase(
    { op: 'percentileRank', ...price },
    ['price'],
    '100 * op.percent_rank()',
    (table) => table.orderby('price'),
  ),
  shareOfTotal: overlayCase({ op: 'shareOfTotal' }, () => 'd.sum / op.sum(d.sum)'),
  indexVsPrior: overlayCase({ op: 'indexVsPrior' }, () => '100 * d.sum / op.lag(d.sum)'),
  deltaVsPrior: overlayCase({ op: 'deltaVsPrior' }, () => 'd.sum - op.lag(d.sum)'),
  rollingMean: overlayCase({ op: 'rollingMean', window: 3 }, (aq) => aq.rolling('op.mean(d.sum)', [-2, 0])),
  'top 10 rows': [
    { sort: [{ ...price, desc: true }, 'id'], limit: 10 },
    (aq, rows) => aq.from(rows).orderby(aq.desc('price'), 'id').slice(0, 10).objects(),
  ],
};

/** All operators in one process each, in turn, so that neither side is optimized for a single one. */
function timeEachOperator(load) {
  return async () => {
    const [runOne, rows] = [await load(), createRows()];
    async function run() {
      const [metrics, answer] = [{}, {}];
      for (const [name, operator] of Object.entries(OPERATORS)) {
        const start = process.cpuUsage();
        const result = await runOne(operator, rows);
        const { user, system } = process.cpuUsage(start);
        metrics[name] = (user + system) / 1000;
        answer[name] = byKeys(result, 'product', 'region', 'id');
      }
      return { metrics, answer };
    }
    return { run };
  };
}

const operators = {
  id: '15-operator',
  title: '300k row objects, 50 groups',
  clock: 'own',
  units: Object.fromEntries(Object.keys(OPERATORS).map((name) => [name, 'ms CPU'])),
  tolerances: Object.fromEntries(
    Object.entries(OPERATORS).map(([name, [, , tolerance]]) => [name, tolerance]),
  ),
  runs: 4,
  timeBudget: 10_000,
  isSummarized: true,
  contenders: {
    'rx-tide': timeEachOperator(async () => {
      const { fromRows, processBuffered } = await loadTide();
      return async ([request], input) => {
        const { rows, overlays } = await processBuffered(fromRows(input), request);
        return overlays.v ? rows.map((row, index) => ({ ...row, v: overlays.v.values[index] })) : rows;
      };
    }),
    arquero: timeEachOperator(async () => {
      const aq = await import('arquero');
      return ([, arqueroOperator], rows) => arqueroOperator(aq, rows);
    }),
  },
  targets: { arquero: 1 },
};

function createGroupByCase(id, title, count, keys, times) {
  const repeatRun = (once) => async () => {
    for (let time = 1; time < times; time++) await once();
    return once();
  };
  const answer = (rows) => ({
    groups: rows.length,
    some: byKeys(
      rows
        .filter(({ product }) => /^product-1?\d$/.test(product))
        .map((row) => ({ ...row, sd: row.sd ?? null })),
      'product',
    ),
  });
  return {
    id,
    title,
    clock: 'cpu',
    contenders: {
      async 'rx-tide'() {
        const [{ fromRows, processBuffered }, rows] = [await loadWarmedTide(), [...sales(count, keys)]];
        return {
          run: repeatRun(async () => (await processBuffered(fromRows(rows), BY_PRODUCT)).rows),
          answer,
        };
      },
      async arquero() {
        const [{ from, op }, rows] = [await import('arquero'), [...sales(count, keys)]];
        const aggregates = {
          n: op.count(),
          sum: op.sum('price'),
          mean: op.mean('price'),
          sd: op.stdev('price'),
        };
        return {
          run: repeatRun(() =>
            from(rows, ['product', 'price'])
              .groupby('product')
              .rollup(aggregates)
              .orderby('product')
              .objects(),
          ),
          answer,
        };
      },
    },
    targets: { arquero: 1 },
  };
}

const TEN_REQUESTS = [
  BY_PRODUCT,
  { groupBy: ['region'], aggregate: { n: { op: 'count' } } },
  { aggregate: { low: { op: 'min', ...price }, high: { op: 'max', ...price } } },
  { groupBy: ['qty'], aggregate: { mean: { op: 'mean', ...price } } },
  {
    where: 'price > 400',
    groupBy: ['product'],
    aggregate: { n: { op: 'count' } },
    sort: [{ field: 'n', desc: true }],
    limit: 5,
  },
  { groupBy: [{ op: 'range', ...price, width: 50 }], aggregate: { n: { op: 'count' } } },
  { groupBy: ['region'], aggregate: { mean: { op: 'weightedMean', ...onQty } } },
  { where: 'region == "CA"', aggregate: { p95: { op: 'approxPercentile', ...price, p: 95 } } },
  {
    attributes: { total: { op: 'formula', expression: 'price * qty' } },
    groupBy: ['region'],
    aggregate: { sum: { op: 'sum', field: 'total' } },
  },
  { groupBy: ['region', 'product'], aggregate: { units: { op: 'sum', field: 'qty' } } },
];

const composed = {
  id: '16-compose',
  title: 'ten requests composed over a 1M-row CSV',
  clock: 'cpu',
  prepare: () => salesCsv(1e6),
  contenders: {
    async 'rx-tide'() {
      const [{ compose }, { readRows }, { lastValueFrom }] = await Promise.all([
        loadTide(),
        import('../../dist/node.js'),
        import('rxjs'),
      ]);
      return {
        run: async () =>
          (await lastValueFrom(compose(readRows(salesCsv(1e6)), { requests: TEN_REQUESTS }))).responses,
      };
    },
    async 'ten runs of rx-tide'() {
      const [{ processBuffered }, { readRows }] = await Promise.all([
        loadTide(),
        import('../../dist/node.js'),
      ]);
      async function run() {
        const responses = [];
        for (const request of TEN_REQUESTS)
          responses.push(await processBuffered(readRows(salesCsv(1e6)), request));
        return responses;
      }
      return { run };
    },
  },
  targets: { 'ten runs of rx-tide': 3 },
};

const HASHED = {
  ...BY_PRODUCT,
  ...TEN_REQUESTS[4],
  attributes: TEN_REQUESTS[8].attributes,
  aggregate: { ...BY_PRODUCT.aggregate, ...TEN_REQUESTS[2].aggregate },
  filters: [{ op: 'include', field: 'region', values: ['CA', 'NY', 'TX'] }],
};

/** Each library has a digest of its own, so the answer is that key order makes no difference and a value does. */
const createHashContender = (load) => async () => {
  const hash = await load();
  const others = [Object.fromEntries(Object.entries(HASHED).reverse()), { ...HASHED, limit: 6 }];
  function run() {
    for (let time = 1; time < 5000; time++) hash(HASHED);
    return hash(HASHED);
  }
  return { run, answer: (digest) => others.map((other) => hash(other) === digest) };
};

const hash = {
  id: '12-hash',
  title: `5,000 hashes of a ${JSON.stringify(HASHED).length}-byte request`,
  clock: 'cpu',
  contenders: {
    'rx-tide': createHashContender(async () => (await loadTide()).canonicalHash.bind(null, 'request')),
    'stringify and noble': createHashContender(async () => {
      const [{ stringify }, { sha256 }, { bytesToHex, utf8ToBytes }] = await Promise.all([
        import('safe-stable-stringify'),
        import('@noble/hashes/sha2.js'),
        import('@noble/hashes/utils.js'),
      ]);
      return (value) => bytesToHex(sha256(utf8ToBytes(stringify(value))));
    }),
    ohash: createHashContender(async () => (await import('ohash')).hash),
    'object-hash': createHashContender(async () => (await import('object-hash')).default),
  },
  targets: { 'stringify and noble': 0.667 },
};

/** Wraps a contender so that it reports its CPU time, and the longest time for which it blocked the event loop. */
const measureSteps = (createContender, reportsLongestStep) => async () => {
  const { run, answer } = await createContender();
  async function runAndMeasure() {
    let [longestStep, lastTickTime] = [0, performance.now()];
    function recordTick() {
      const time = performance.now();
      [longestStep, lastTickTime] = [Math.max(longestStep, time - lastTickTime), time];
    }
    const interval = setInterval(recordTick, 1);
    const start = process.cpuUsage();
    const rows = await run();
    const { user, system } = process.cpuUsage(start);
    recordTick();
    clearInterval(interval);
    return {
      answer: rows,
      metrics: { total: (user + system) / 1000, ...(reportsLongestStep && { 'longest step': longestStep }) },
    };
  }
  return { run: runAndMeasure, answer };
};

const millionGroupsBase = createGroupByCase(
  '17-million-groups',
  'a group-by of 1.5M rows into about 1M groups',
  1.5e6,
  1.7e6,
  1,
);
const millionGroups = {
  ...millionGroupsBase,
  clock: 'own',
  units: { total: 'ms CPU', 'longest step': 'ms' },
  runs: 1,
  rounds: 1,
  contenders: {
    'rx-tide': measureSteps(() => millionGroupsBase.contenders['rx-tide'](), true),
    arquero: measureSteps(() => millionGroupsBase.contenders.arquero(), false),
  },
  targets: { arquero: 3 },
  maxima: { 'longest step': 50 },
};

export default [
  operators,
  composed,
  hash,
  createGroupByCase('17-ten-rows', '1,000 group-bys of ten rows', 10, 3, 1000),
  millionGroups,
];
