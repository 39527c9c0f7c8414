// Every exact operator beside DuckDB, over real files and over a table of awkward cases.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { compose, csv, manifest, processBuffered } from 'rx-tide';
import { readRows } from 'rx-tide/node';
import { lastValueFrom } from 'rxjs';
import { describe, expect, it } from 'vitest';
import { getDatasetPath, createTempDirectory } from '../support/directories.ts';
import { listOperatorSpecs, expectClose } from '../support/requests.ts';

const connection = await (await DuckDBInstance.create(':memory:', { threads: '1' })).connect();
async function sql(query: string) {
  const rows = (await connection.runAndReadAll(query)).getRowObjectsJS();
  const plain = (value) =>
    typeof value === 'bigint'
      ? Number(value)
      : typeof value === 'number' && !Number.isFinite(value)
        ? null
        : value;
  return rows.map((row) =>
    Object.fromEntries(Object.entries(row).map(([key, value]) => [key, plain(value)])),
  );
}
const run = (file, request) => processBuffered(readRows(file), request);
const rowsOf = async (file, request): Promise<any[]> => [...(await run(file, request)).rows];

const both = 'filter (x is not null and y is not null)';
const moment = (power) => `avg(pow(x - mx, ${power})) / pow(nullif(var_pop(x), 0), ${power / 2})`;
const AGGREGATES = {
  count: [{}, 'count(x)'],
  nullCount: [{}, 'count(*) - count(x)'],
  sum: [{}, 'coalesce(sum(x), 0)'],
  mean: [{}, 'avg(x)'],
  min: [{}, 'min(x)'],
  max: [{}, 'max(x)'],
  range: [{}, 'max(x) - min(x)'],
  variance: [{}, 'var_samp(x)'],
  stddev: [{}, 'stddev_samp(x)'],
  variancePop: [{}, 'var_pop(x)'],
  stddevPop: [{}, 'stddev_pop(x)'],
  skewness: [{}, moment(3)],
  kurtosis: [{}, `${moment(4)} - 3`],
  ratio: [{ by: true }, `sum(x) ${both} / sum(y) ${both}`],
  weightedMean: [{ by: true }, `sum(x * y) / sum(y) ${both}`],
  frequency: [{ value: 5 }, 'count(*) filter (x = 5)'],
  slope: [{ by: true }, 'regr_slope(x, y)'],
  intercept: [{ by: true }, 'regr_intercept(x, y)'],
  correlation: [{ by: true }, 'corr(x, y)'],
  distinctCount: [{}, 'count(distinct x)'],
  distinctSum: [{ by: true }, 'coalesce(sum(x) filter (y is not null and nth = 1), 0)'],
  mode: [{}, 'first(x order by often desc, x) filter (x is not null)'],
  median: [{}, 'quantile_cont(x, 0.5)'],
  percentile: [{ p: 95 }, 'quantile_cont(x, 0.95)'],
} as Record<string, [any, string]>;

it('covers every exact aggregator but the confidence bounds, which have a table of their own', () => {
  const exact = Object.entries(manifest().componentsSchemas.aggregators).filter(
    ([, { approximate }]) => !approximate,
  );
  expect(exact.map(([op]) => op).filter((op) => !(op in AGGREGATES))).toEqual(['ciLower', 'ciUpper']);
});

async function expectAggregates(file, key, x, y, where?) {
  const aggregate = Object.fromEntries(
    Object.entries(AGGREGATES).map(([op, [params]]) => [
      op,
      { op, field: x, ...params, ...(params.by && { by: y }) },
    ]),
  );
  const columns = Object.entries(AGGREGATES).map(([op, [, expression]]) => `${expression} as "${op}"`);
  const table = (
    k,
  ) => `(select *, avg(x) over (partition by k) mx, count(*) over (partition by k, x) often, row_number() over (partition by k, y, x is null order by line) nth
    from (select ${k} k, "${x}"::double x, "${y}"::double y, row_number() over () line from '${file}' where ${where ?? true}))`;
  const grouped = await run(file, { where, groupBy: [{ op: 'category', field: key, as: 'k' }], aggregate });
  expectClose(
    grouped.rows,
    await sql(`select k, ${columns.join()} from ${table(`"${key}"`)} group by k order by k nulls last`),
    1e-8,
  );
  const overall = await sql(`select ${columns.join()} from ${table('1')}`);
  expectClose(await rowsOf(file, { where, aggregate }), overall, 1e-8);
  expectClose(
    Object.values(grouped.components!.aggregate).map(({ operator }) => operator!.value),
    Object.values(overall[0]),
    1e-8,
  );
}

describe('aggregators', () => {
  it.each([
    ['seattle-weather.csv', 'weather', 'temp_min', 'wind'],
    ['airports.csv', 'state', 'latitude', 'longitude'],
    ['birdstrikes.csv', 'Phase of flight', 'Speed IAS in knots', 'Cost Total $'],
    ['penguins.json', 'Sex', 'Body Mass (g)', 'Flipper Length (mm)'],
    ['cars.json', 'Cylinders', 'Miles_per_Gallon', 'Horsepower'],
  ])('agree over %s', (name, key, x, y) => expectAggregates(getDatasetPath(name), key, x, y));

  it.each([undefined, 'x > 1000'])(
    'agree with nulls, ties, lone values and no rows, where %s',
    async (where) => {
      const file = join(createTempDirectory(), 'awkward.csv');
      const lines = [
        'k,x,y',
        'ties,5,1',
        'ties,2,1',
        'ties,5,2',
        'ties,2,',
        'ties,,3',
        'lone,-1.5,0',
        'none,,',
        'none,,4',
        'flat,3,1',
        'flat,3,2',
        ',1,7',
        ',4,7',
      ];
      writeFileSync(file, lines.join('\n'));
      await expectAggregates(file, 'k', 'x', 'y', where);
    },
  );
});

const weather = getDatasetPath('seattle-weather.csv');
const flights = getDatasetPath('flights-2k.json');
const count = { n: { op: 'count' } };

describe('groupers', () => {
  it.each([
    ['minute', `strftime(d, '%Y-%m-%dT%H:%M')`],
    ['hour', `strftime(d, '%Y-%m-%dT%H:00')`],
    ['day', `strftime(d, '%Y-%m-%d')`],
    ['week', `strftime(d, '%G-W%V')`],
    ['month', `strftime(d, '%Y-%m')`],
    ['quarter', `year(d) || '-Q' || quarter(d)`],
    ['year', `year(d)::varchar`],
    ['weekday', `isodow(d)`],
  ])('agree by %s', async (unit, key) => {
    for (const [file, date] of [
      [weather, 'date::timestamp'],
      [flights, `strptime(date::varchar, ['%Y/%m/%d %H:%M', '%Y-%m-%d %H:%M:%S'])`],
    ]) {
      const expected = await sql(
        `select ${key} date, count(*) n from (select ${date} d from '${file}') group by 1 order by 1`,
      );
      expect(
        await rowsOf(file, { groupBy: [{ op: 'date', field: 'date', unit }], aggregate: count }),
      ).toEqual(expected);
    }
  });

  it.each([5, 0.1])('agree in ranges %d wide, beside a category', async (width) => {
    const edge = `(floor((temp_min::decimal(9, 1) * 10)::int / ${width * 10}) * ${width * 10} / 10)::double + 0`;
    const expected = await sql(
      `select weather, ${edge} temp_min, count(*) n from '${weather}' group by all order by 1, 2`,
    );
    expect(
      await rowsOf(weather, {
        groupBy: ['weather', { op: 'range', field: 'temp_min', width }],
        aggregate: count,
      }),
    ).toEqual(expected);
  });

  it('agree in quantile bands', async () => {
    const band = '(rank() over (order by wind) - 1) * 5 // count(*) over () + 1';
    const expected = await sql(
      `select band wind, count(*) n, median(temp_max) mid from (select *, ${band} band from '${weather}') group by 1 order by 1`,
    );
    const aggregate = { ...count, mid: { op: 'median', field: 'temp_max' } };
    expectClose(
      await rowsOf(weather, { groupBy: [{ op: 'quantile', field: 'wind', bands: 5 }], aggregate }),
      expected,
    );
  });
});

describe('attributes', () => {
  const cars = getDatasetPath('cars.json');
  const [x, y] = ['Miles_per_Gallon', 'Horsepower'];
  const z = `(${x} - avg(${x}) over ()) / stddev_pop(${x}) over ()`;
  const fitted = `regr_intercept(${x}, ${y}) over () + regr_slope(${x}, ${y}) over () * ${y}`;
  it.each([
    [{ op: 'zscore', field: x }, z],
    [{ op: 'tscore', field: x }, `50 + 10 * ${z}`],
    [{ op: 'normalized', field: x }, `(${x} - min(${x}) over ()) / (max(${x}) over () - min(${x}) over ())`],
    [{ op: 'fitted', field: x, by: y }, fitted],
    [{ op: 'residual', field: x, by: y }, `${x} - (${fitted})`],
    [
      { op: 'percentileRank', field: x },
      `if(${x} is null, null, 100 * percent_rank() over (partition by ${x} is null order by ${x}))`,
    ],
    [
      { op: 'formula', expression: `round(-${x} * 2 / (${y} % 7), 2) + (${y} ?? 0)` },
      `round(-${x} * 2 / nullif(${y} % 7, 0), 2) + coalesce(${y}, 0)`,
    ],
    ...['year', 'quarter', 'month', 'week', 'day'].map((part) => [
      { op: 'datePart', field: 'Year', part },
      `${part}(Year::date)`,
    ]),
    [{ op: 'datePart', field: 'Year', part: 'weekday' }, 'isodow(Year::date)'],
  ] as [any, string][])('agree on %o', async (a, expression) => {
    const expected = await sql(
      `select ${expression} a from (select *, row_number() over () line from '${cars}' where Cylinders > 3) order by line`,
    );
    expectClose(
      await rowsOf(cars, { where: 'Cylinders > 3', attributes: { a }, return: { columns: ['a'] } }),
      expected,
    );
  });
});

describe('filters', () => {
  const birds = getDatasetPath('birdstrikes.csv');
  const speed = 'Speed IAS in knots';
  it.each([
    [
      { filters: [{ op: 'include', field: 'Wildlife Size', values: ['Large', 'Small'] }] },
      `"Wildlife Size" in ('Large', 'Small')`,
    ],
    [
      { filters: [{ op: 'exclude', field: speed, values: [140, 150] }] },
      `coalesce("${speed}" not in (140, 150), true)`,
    ],
    [{ filters: [{ op: 'range', field: speed, min: 140, max: 150 }] }, `"${speed}" between 140 and 150`],
    [
      { filters: [{ op: 'range', field: 'Flight Date', min: '1995-01-01', max: 'Dec 31, 1995' }] },
      `year("Flight Date") = 1995`,
    ],
    [{ filters: [{ op: 'isNull', field: speed }] }, `"${speed}" is null`],
    [
      {
        where: `\`${speed}\` < 130 || \`Cost Repair\` > \`Cost Other\``,
        filters: [{ op: 'notNull', field: speed }],
      },
      `("${speed}" < 130 or "Cost Repair" > "Cost Other") and "${speed}" is not null`,
    ],
    [
      { where: 'startsWith(lower(`Origin State`), "new") && !contains(`Airport Name`, "INTL")' },
      `"Origin State" ilike 'new%' and "Airport Name" not like '%INTL%'`,
    ],
  ])('agree on %j', async (request, condition) => {
    const expected = await sql(`select count(*) n from '${birds}' where ${condition}`);
    expect(expected[0].n).toBeGreaterThan(0);
    expect(await rowsOf(birds, { ...request, aggregate: count })).toEqual(expected);
  });
});

it('agrees on overlays, which look back within a series and come before sort and limit', async () => {
  const series = '(partition by weather order by month';
  const expected =
    await sql(`select weather, month date, n, n / sum(n) over () share, 100 * n / lag(n) over ${series}) index, n - lag(n) over ${series}) delta,
    avg(n) over ${series} rows 2 preceding) rolling from (select weather, strftime(date, '%Y-%m') as month, count(*) n from '${weather}' group by all)
    order by n desc, month, weather limit 40`);
  const { rows, overlays } = await run(weather, {
    groupBy: [{ op: 'date', field: 'date', unit: 'month' }, 'weather'],
    aggregate: count,
    overlays: {
      share: { op: 'shareOfTotal', field: 'n' },
      index: { op: 'indexVsPrior', field: 'n' },
      delta: { op: 'deltaVsPrior', field: 'n' },
      rolling: { op: 'rollingMean', field: 'n', window: 3 },
    },
    sort: [{ field: 'n', desc: true }],
    limit: 40,
  });
  const joined = rows.map((row, at) => ({
    ...row,
    ...Object.fromEntries(Object.entries(overlays).map(([name, { values }]) => [name, values[at]])),
  }));
  expectClose(joined, expected);
});

it('agrees on overlays between slots, where some rows have no match', async () => {
  const days = (year) =>
    `(select weather, count(*) n from '${weather}' where year(date) = ${year} group by 1)`;
  const expected = await sql(`select 100 * ours.n / theirs.n as index, ours.n - theirs.n delta
    from ${days(2013)} ours left join ${days(2014)} theirs using (weather) order by weather`);
  expect(expected.some(({ index }) => index === null)).toBe(true);
  const { overlays } = await lastValueFrom(
    compose(readRows(weather), {
      requests: [2013, 2014].map((year) => ({
        where: `startsWith(date, "${year}")`,
        groupBy: ['weather'],
        aggregate: count,
      })),
      overlays: {
        index: { op: 'indexVsSlot', slot: 0, reference: 1, field: 'n' },
        delta: { op: 'deltaVsSlot', slot: 0, reference: 1, field: 'n' },
      },
    }),
  );
  expectClose(
    overlays.index.values.map((index, rowIndex) => ({ index, delta: overlays.delta.values[rowIndex] })),
    expected,
  );
});

it.each([
  ...listOperatorSpecs('groupers').map((spec) => ({ groupBy: [spec], aggregate: count })),
  ...listOperatorSpecs('attributes').map((a) => ({ attributes: { a } })),
  ...listOperatorSpecs('filters').map((spec) => ({ filters: [spec] })),
  ...listOperatorSpecs('overlays').map((o) => ({ overlays: { o } })),
])('returns no rows for none, as SQL does: %j', async (request) => {
  const { rows, overlays, stop } = await processBuffered(csv('x,y,day\n'), request);
  expect([rows, Object.values(overlays).flatMap(({ values }) => values), stop]).toEqual([[], [], 'Done']);
});
