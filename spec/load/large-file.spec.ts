import { execFileSync } from 'node:child_process';
import { appendFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { CLI_PATH } from '../support/cli.ts';
import { createTempDirectory } from '../support/directories.ts';

const HEAP_MB = 32;
const BLOCKS = 250;
const PRINT_PEAK = 'data:text/javascript,process.on("exit",()=>console.log(process.resourceUsage().maxRSS))';

it('aggregates a CSV file of five times its heap, without generated code', () => {
  const file = join(createTempDirectory(), 'large.csv');
  const note = 'a note that is long, and has a comma in it, too, for row';
  const rows = Array.from(
    { length: 10_000 },
    (_, id) => `${id % 2 ? 'NY' : 'CA'},${id % 100}.5,"${note} @-${id}"\n`,
  );
  const block = rows.join('');
  appendFileSync(file, 'region,price,note\n');
  // No note repeats, so a dictionary that kept them all would overflow.
  for (let index = 0; index < BLOCKS; index++) appendFileSync(file, block.replaceAll('@', String(index)));
  const { size } = statSync(file);
  expect(size).toBeGreaterThan(5 * HEAP_MB * 2 ** 20);

  const flags = [
    `--max-old-space-size=${HEAP_MB}`,
    '--disallow-code-generation-from-strings',
    '--import',
    PRINT_PEAK,
  ];
  const request = [
    '--where',
    'len(note) > 9',
    '--group-by',
    'region',
    '--agg',
    'count, sum(price)',
    '--json',
  ];
  const [result, peakKb] = execFileSync(process.execPath, [...flags, CLI_PATH, 'process', file, ...request], {
    encoding: 'utf8',
  })
    .trim()
    .split('\n');
  const count = BLOCKS * 5000;
  expect(JSON.parse(result).rows).toEqual([
    { region: 'CA', count, sum_price: count * 49.5 },
    { region: 'NY', count, sum_price: count * 50.5 },
  ]);
  expect(peakKb * 1024).toBeLessThan(size);
});
