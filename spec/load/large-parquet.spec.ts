import { execFileSync } from 'node:child_process';
import { expect, it } from 'vitest';
import { writeWithDuckDb } from '../sources/formats/support.ts';
import { CLI_PATH } from '../support/cli.ts';

const PRINT_PEAK = 'data:text/javascript,process.on("exit",()=>console.log(process.resourceUsage().maxRSS))';

async function getPeakMegabytes(rowCount: number, threads: string) {
  const path = await writeWithDuckDb(
    `select 'k' || (i % 2) as key, i::double as x from range(${rowCount}) t(i)`,
    `codec 'uncompressed'`,
  );
  const args = ['--import', PRINT_PEAK, CLI_PATH, 'process', path, '-g', 'key', '-a', 'sum(x)', '--json'];
  const [result, peakKb] = execFileSync(process.execPath, [...args, '--threads', threads], {
    encoding: 'utf8',
  })
    .trim()
    .split('\n');
  const half = rowCount / 2;
  expect(JSON.parse(result).rows.map(({ sum_x }) => sum_x)).toEqual([half * (half - 1), half * half]);
  return Number(peakKb) / 1024;
}

// Each thread has its own heap, so both sizes run on the same number of threads.
it.each(['1', '2'])(
  'aggregates ten times as much Parquet in about the same memory, with --threads %s',
  async (threads) => {
    // The larger file has 180 MB more data. The margin is for buffers that are not collected yet.
    expect((await getPeakMegabytes(25e6, threads)) - (await getPeakMegabytes(25e5, threads))).toBeLessThan(
      64,
    );
  },
);
