// Runs every block of code in the README and docs/. CONTRIBUTING.md describes the fences.
import {
  appendFileSync,
  copyFileSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { transformSync } from 'esbuild';
import { describe, expect, it, onTestFinished } from 'vitest';
import { getDatasetPath } from '../support/directories.ts';
import { startPostgres } from '../support/postgres.ts';
import { freePort } from '../support/programs.js';
import { startRedis } from '../support/redis.ts';
import { startTemporal } from '../support/temporal.ts';
import { parseBlocks, findUnusedFiles } from './blocks.ts';
import { getCompiledName, run, RUNNERS } from './runners.ts';

const root = join(import.meta.dirname, '../..');
const pages = [...readdirSync(root), ...readdirSync(join(root, 'docs')).map((name) => `docs/${name}`)].filter(
  (name) => name.endsWith('.md'),
);
const PORT = /(?<=127\.0\.0\.1:|--port )[1-9]\d+/g;
const isScript = ({ language, projects }) => !projects && (language === 'ts' || language === 'tsx');

/** The port that stands for one in the docs: that of a new Redis, PostgreSQL or Temporal server, or else a free one. */
async function allocatePort(documentedPort: string) {
  if (documentedPort === '6379') {
    const redis = await startRedis();
    onTestFinished(redis.stop);
    return redis.port;
  }
  if (documentedPort === '5432') {
    const postgres = await startPostgres();
    onTestFinished(postgres.stop);
    return postgres.port;
  }
  if (documentedPort !== '7233') return freePort();
  const temporal = await startTemporal();
  onTestFinished(() => temporal.teardown());
  return temporal.address.split(':').at(-1);
}

async function replacePorts(text: string) {
  const ports = {};
  for (const documentedPort of new Set(text.match(PORT)))
    ports[documentedPort] = await allocatePort(documentedPort);
  return text.replace(PORT, (documentedPort) => ports[documentedPort]);
}

/** Writes the files and modules of a page, and compiles the modules in a strict project. */
async function prepare(directory: string, blocks) {
  rmSync(directory, { recursive: true, force: true });
  mkdirSync(directory, { recursive: true });
  for (const name of ['seattle-weather.csv', 'flights-3m.parquet'])
    copyFileSync(getDatasetPath(name), join(directory, name));
  symlinkSync(join(root, 'node_modules'), join(directory, 'node_modules'));
  for (const block of blocks.filter((each) => each.file ?? isScript(each))) {
    const path = join(directory, block.name);
    mkdirSync(dirname(path), { recursive: true });
    appendFileSync(path, block.code);
    if (!isScript(block)) continue;
    const { code } = transformSync(readFileSync(path, 'utf8'), { loader: block.language, jsx: 'automatic' });
    writeFileSync(getCompiledName(path), code);
  }
  const files = blocks.filter(isScript).map(({ name }) => name);
  if (files.length === 0) return;
  const strict = {
    strict: true,
    noUncheckedIndexedAccess: true,
    noEmit: true,
    skipLibCheck: true,
    jsx: 'react-jsx',
  };
  const compilerOptions = { ...strict, module: 'nodenext', target: 'esnext', types: ['node'] };
  writeFileSync(join(directory, 'tsconfig.json'), JSON.stringify({ compilerOptions, files }));
  const result = await run(join(root, 'node_modules/.bin/tsc'), ['-p', directory]).catch((error) => error);
  expect(result.stdout + result.stderr).toBe('');
}

describe.each(pages)('%s', (page) => {
  const text = readFileSync(join(root, page), 'utf8');

  it('runs every block of code that it has', { timeout: 300_000 }, async () => {
    const blocks = parseBlocks(await replacePorts(text));
    const unknown = blocks.filter(({ kind }) => !RUNNERS[kind]).map(({ line }) => line);
    expect(unknown, 'lines of fences that nothing runs').toEqual([]);
    expect(findUnusedFiles(blocks), 'files that no example uses').toEqual([]);
    const directory = join(root, '.cache/docs', page.replace(/\W/g, '-'));
    await prepare(directory, blocks);
    for (const block of blocks) {
      try {
        const printed = await RUNNERS[block.kind](block, directory, blocks);
        if (block.output) expect(printed).toBe(block.output);
      } catch (cause) {
        throw new Error(`The example at ${page}:${block.line} failed`, { cause });
      }
    }
  });
});

describe('a block that would be left out', () => {
  it.each(['- a\n  ```ts\n  f();\n  ```\n', '~~~ts\nf();\n~~~\n', 'Run:\n\n    f();\n'])(
    'is found in %j',
    (text) => {
      expect(() => parseBlocks(text)).toThrow('would not run');
    },
  );

  it('is found in a file that only an unused file names', () => {
    const text =
      '```ts file=a.ts\nb.js\n```\n```ts file=b.ts\n```\n```csv file=c.csv\n```\n```sh\ncat c.csv\n```';
    expect(findUnusedFiles(parseBlocks(text))).toEqual(['a.ts', 'b.ts']);
  });
});
