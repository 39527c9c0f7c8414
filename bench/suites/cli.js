// Entire processes, from start to exit.
import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { salesCsv } from '../harness/data.js';
import { byKeys } from '../harness/tide.js';

const resolvePath = (path) => fileURLToPath(new URL(path, import.meta.url));
const runNode = (...args) => JSON.parse(execFileSync(process.execPath, args, { cwd: resolvePath('..') }));

const ARQUERO = `
  import { loadCSV, op } from 'arquero';
  const table = await loadCSV(process.argv[1]);
  const rows = table.groupby('product').rollup({ count: op.count(), mean_price: op.mean('price') }).objects();
  console.log(JSON.stringify({ rows }));
`;

function createCase(id, count) {
  const createContender =
    (...args) =>
    async () => ({
      run: () => runNode(...args, salesCsv(count)),
      answer: ({ rows }) => byKeys(rows, 'product'),
    });
  return {
    id,
    title: `rx-tide process over a CSV of ${count.toLocaleString('en-US')} rows, with startup`,
    clock: 'wall',
    rounds: 1,
    prepare: () => salesCsv(count),
    contenders: {
      'rx-tide': createContender(
        resolvePath('../../dist/cli/main.js'),
        'process',
        '--json',
        '-g',
        'product',
        '-a',
        'count, mean(price)',
      ),
      'a script with arquero': createContender('--input-type=module', '-e', ARQUERO),
    },
    targets: { 'a script with arquero': 1 },
  };
}

export default [createCase('18-cli-small', 10), createCase('18-cli-large', 1e6)];
