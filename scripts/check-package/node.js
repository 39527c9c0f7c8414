// Uses the library and the command in a Node project that has none of the optional peers.
import assert from 'node:assert/strict';
import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import manifest from '../../package.json' with { type: 'json' };
import { createProject, installPackage, runCommand, writeFiles } from './projects.js';

/** The entry points that import an optional peer when they load. */
const ENTRIES_WITH_PEERS = ['./react', './temporal', './workflow', './ai-sdk'];

const specifiers = Object.keys(manifest.exports)
  .filter((entry) => entry !== './package.json' && !ENTRIES_WITH_PEERS.includes(entry))
  .map((entry) => entry.replace('.', manifest.name));

const USAGE_SCRIPT = `
import { processBuffered } from 'rx-tide';
import { diskStore, readRows } from 'rx-tide/node';
${specifiers.map((specifier) => `import '${specifier}';`).join('\n')}
const request = { groupBy: ['region'], aggregate: { sum_price: { op: 'sum', field: 'price' } } };
const store = diskStore('streams');
const stream = store.stream('totals');
await stream.append((await processBuffered(readRows('sales.csv'), request)).rows);
console.log(JSON.stringify((await stream.take({ timeout: 5000, idle: 0 })).records.map(({ body }) => body)));
await store.close();
`;
const EXPECTED_ROWS = [
  { region: 'CA', sum_price: 4 },
  { region: 'NY', sum_price: 2 },
];

export async function checkNode(directory, packageSpecs) {
  createProject(directory);
  writeFiles(directory, {
    'sales.csv': 'region,price\nCA,1\nNY,2\nCA,3\n',
    'use.js': USAGE_SCRIPT,
    // require() fails if a module has a top-level await.
    'use.cjs': specifiers.map((specifier) => `require('${specifier}');`).join('\n'),
  });
  for (const packageSpec of packageSpecs) {
    rmSync(join(directory, 'streams'), { recursive: true, force: true });
    await installPackage(directory, packageSpec);
    assert.deepEqual(JSON.parse(await runCommand(directory, process.execPath, 'use.js')), EXPECTED_ROWS);
    await runCommand(directory, process.execPath, 'use.cjs');

    const args = ['process', 'sales.csv', '-g', 'region', '-a', 'sum(price)', '--json'];
    const output = await runCommand(directory, 'node_modules/.bin/rx-tide', ...args);
    assert.deepEqual(JSON.parse(output).rows, EXPECTED_ROWS);

    const installedPeers = Object.keys(manifest.peerDependenciesMeta).filter((name) =>
      existsSync(join(directory, 'node_modules', name)),
    );
    assert.deepEqual(installedPeers, [], 'Optional peers must not be installed.');
  }
}
