import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { runCli } from '../support/cli.ts';
import { createTempDirectory } from '../support/directories.ts';

function runProcess(args: string) {
  const cwd = createTempDirectory();
  writeFileSync(join(cwd, 'orders.csv'), 'id,code,amount\n1,a,5\n2,b,7\n1,b,6\n3,z,1\n');
  writeFileSync(join(cwd, 'shops.csv'), 'code;city\na;Oslo\nb;Lima\n');
  writeFileSync(join(cwd, 'names.json'), '[{ "sku": "b", "city": "Rome" }]');
  return runCli(['process', 'orders.csv', '--csv', ...args.split(' ')], { cwd });
}

it.each([
  ['--key id', 'id,code,amount\n1,b,6\n2,b,7\n3,z,1\n'],
  [
    '--join shops.csv --on code --as shop -g shop.city -a sum(amount)',
    'shop.city,sum_amount\nLima,13\nOslo,5\n,1\n',
  ],
  [
    '--key id --join names.json --on code --as shop --join-key sku -g shop.city -a count',
    'shop.city,count\nRome,2\n,1\n',
  ],
])('process %s', (args, stdout) => {
  expect(runProcess(args)).toMatchObject({ stdout, stderr: '', status: 0 });
});

it.each([
  ['--key idd', 'has no key'],
  ['--key id -a sum(amont)', '"amont"'],
  ['--join shops.csv', 'all of --join, --on and --as'],
  ['--join names.json --on code --as shop', 'Set --join-key to one of: sku, city'],
  ['--join shops.csv --on city --as shop', 'no row has the field "city"'],
])('process %s fails with the cause', (args, message) => {
  expect(runProcess(args)).toMatchObject({
    stdout: '',
    stderr: expect.stringContaining(message),
    status: expect.toSatisfy((status) => status > 0),
  });
});
