// npm run bench [-- WORD...] [--write]
// Runs every case in suites/ whose id begins with one of the words. --write puts the tables of a full run in the docs.
import { mkdirSync, writeFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { loadCases } from './harness/cases.js';
import { measure } from './harness/measure.js';
import { describeMachine, formatTableHeader, formatTableRows } from './harness/report.js';
import { writeDocs } from './harness/write-docs.js';

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { write: { type: 'boolean' } },
});
const isSelected = ({ id }) =>
  positionals.length === 0 || positionals.some((prefix) => id.startsWith(prefix));
const machine = describeMachine();
console.log([machine, '', ...formatTableHeader()].join('\n'));

const results = [];
for (const benchCase of (await loadCases()).filter(isSelected)) {
  try {
    const costs = await measure(benchCase);
    console.log(formatTableRows(benchCase, costs).join('\n'));
    results.push({ benchCase, costs });
  } catch (error) {
    console.error(`${benchCase.id} failed: ${error.message}`);
    process.exitCode = 1;
  }
}
const cacheDirectory = new URL('../.cache/', import.meta.url);
mkdirSync(cacheDirectory, { recursive: true });
writeFileSync(new URL('bench-results.json', cacheDirectory), JSON.stringify({ machine, results }));
if (values.write && positionals.length === 0 && !process.exitCode) await writeDocs(machine, results);
