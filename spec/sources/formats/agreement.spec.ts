// One data set in five formats, through each interface, beside DuckDB.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import * as arrow from '@uwdata/flechette';
import { processBuffered } from 'rx-tide';
import { filterToFile, readRows } from 'rx-tide/node';
import { describe, expect, it } from 'vitest';
import writeXlsxFile from 'write-excel-file/node';
import { runCli } from '../../support/cli.ts';
import { createTempDirectory, getDatasetPath } from '../../support/directories.ts';
import { usePage } from '../../support/page.ts';
import { collectRows } from '../../support/reading.ts';
import { expectClose } from '../../support/requests.ts';
import { BUILT_NODE_ENTRY, runScript } from '../../watch/support.ts';
import { queryDuckDb, writeWithDuckDb } from './support.ts';

declare const tide;

const WEATHER = `select date, weather, nullif(precipitation, 0) as rain, temp_max, wind > 3 as windy from '${getDatasetPath('seattle-weather.csv')}'`;
const REQUEST = {
  where: 'date >= "2013-02-01" && windy',
  groupBy: ['weather', { op: 'date', field: 'date', unit: 'year', as: 'year' }],
  aggregate: {
    n: { op: 'count' },
    rain: { op: 'sum', field: 'rain' },
    dry: { op: 'nullCount', field: 'rain' },
    mid: { op: 'median', field: 'temp_max' },
  },
  sort: ['weather', 'year'],
};
const EXPECTED =
  await queryDuckDb(`select weather, strftime(date, '%Y') as year, count(*)::int as n, coalesce(sum(rain), 0) as rain,
  (count(*) - count(rain))::int as dry, median(temp_max) as mid from (${WEATHER}) where date >= '2013-02-01' and windy group by all order by 1, 2`);

async function writeFormats() {
  const rows = await queryDuckDb(WEATHER);
  const names = Object.keys(rows[0]);
  const directory = createTempDirectory();
  const paths = { arrow: join(directory, 'data.arrow'), xlsx: join(directory, 'data.xlsx') };
  const columns = Object.fromEntries(names.map((name) => [name, rows.map((row) => row[name])]));
  writeFileSync(
    paths.arrow,
    arrow.tableToIPC(arrow.tableFromArrays(columns, { types: { date: arrow.dateDay() } }), {
      format: 'file',
    }),
  );
  await writeXlsxFile([names, ...rows.map(Object.values)], { dateFormat: 'dd/mm/yyyy' }).toFile(paths.xlsx);
  return {
    csv: await writeWithDuckDb(WEATHER, '', 'data.csv'),
    ndjson: await writeWithDuckDb(WEATHER, 'format json', 'data.ndjson'),
    parquet: await writeWithDuckDb(WEATHER),
    ...paths,
  };
}

describe('in Node', () => {
  it('returns the same rows and the same result for each format, equal to that of DuckDB', async () => {
    const paths = await writeFormats();
    const [expectedRows, expected] = [
      await collectRows(readRows(paths.csv)),
      await processBuffered(readRows(paths.csv), REQUEST),
    ];
    expectClose(expected.rows, EXPECTED);
    for (const path of Object.values(paths)) {
      writeFileSync(`${path}.gz`, gzipSync(readFileSync(path)));
      expect(await collectRows(readRows(`${path}.gz`))).toEqual(expectedRows);
      expectClose(await processBuffered(readRows(path), REQUEST), expected);
    }
  });

  it('opens each format in the CLI, by extension and from standard input', async () => {
    for (const [format, path] of Object.entries(await writeFormats()).slice(2)) {
      expectClose(
        JSON.parse(runCli(['process', path, '-r', JSON.stringify(REQUEST), '--json']).stdout).rows,
        EXPECTED,
      );
      const { stdout } = runCli(['process', '-', '--format', format, '-n', '1', '--csv'], {
        input: readFileSync(path),
      });
      expect(stdout).toBe('date,weather,rain,temp_max,windy\n2012-01-01,drizzle,,12.8,true\n');
    }
  });

  it('rejects the options of another format, and filterToFile over a binary format', async () => {
    expect(() => readRows('a.parquet', { sheet: 1 })).toThrow(
      /sheet is an option for xlsx, and a.parquet is read as Parquet/,
    );
    await expect(
      filterToFile({ sourcePath: 'a.xlsx', outputDir: 'out', where: 'x > 1' }),
    ).rejects.toMatchObject({ code: 'UNSUPPORTED_FILE' });
  });

  it('names the packages to install if a peer is missing, and reads CSV without them', async () => {
    const script = `
      import { registerHooks } from 'node:module';
      registerHooks({ resolve: (name, context, next) => next(name.replace(/^(hyparquet|@uwdata|@zip.js|saxen)/, 'missing-$1'), context) });
      const { readRows } = await import(${BUILT_NODE_ENTRY});
      for (const path of process.argv.slice(1)) {
        await readRows(path).forEach(() => {}).then(() => console.log('ok'), (error) => console.log(error.code, error.message.split('Run: ')[1]));
      }`;
    expect((await runScript(script, Object.values(await writeFormats()))).trim().split('\n')).toEqual([
      'ok',
      'ok',
      'MISSING_DEPENDENCY npm install hyparquet',
      'MISSING_DEPENDENCY npm install @uwdata/flechette',
      'MISSING_DEPENDENCY npm install @zip.js/zip.js saxen',
    ]);
  });
});

describe('in a browser', () => {
  const openPage = usePage({
    'page.js': `
      import { lastValueFrom } from 'rxjs';
      import { processBuffered } from 'rx-tide';
      import { readArrow } from 'rx-tide/arrow';
      import { readParquet } from 'rx-tide/parquet';
      import { workerEngine } from 'rx-tide/worker';
      import { readXlsx } from 'rx-tide/xlsx';
      window.tide = { lastValueFrom, processBuffered, workerEngine, parquet: readParquet, arrow: readArrow, xlsx: readXlsx };`,
    'worker.js': `import { serveEngine } from 'rx-tide/worker'; serveEngine();`,
  });

  it('reads each format and each Parquet codec, on the main thread and in a worker', async () => {
    const paths = Object.values(await writeFormats()).slice(2);
    for (const codec of ['gzip', 'zstd']) paths.push(await writeWithDuckDb(WEATHER, `codec '${codec}'`));
    const page = await openPage();
    for (const path of paths) {
      const results = await page.evaluate(
        async ([format, base64, request]) => {
          const file = new File([Uint8Array.fromBase64(base64)], `data.${format}`);
          const engine = tide.workerEngine(new Worker('/worker.js', { type: 'module' }));
          // Its filter rejects every row group, which must not put nulls in the worker's column cache.
          await tide.lastValueFrom(
            engine.processStream(file, { ...request, where: 'date > "2030-01-01" && windy' }),
          );
          return [
            await tide.processBuffered(tide[format](file), request),
            await tide.lastValueFrom(engine.processStream(file, request)),
          ];
        },
        [path.split('.').at(-1), readFileSync(path, 'base64'), REQUEST],
      );
      for (const { rows } of results) expectClose(rows, EXPECTED);
    }
  });
});
