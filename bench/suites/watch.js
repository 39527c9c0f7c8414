import { createHash, hash } from 'node:crypto';
import {
  createReadStream,
  createWriteStream,
  existsSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { fileURLToPath } from 'node:url';
import { csvLines, sales, salesCsv } from '../harness/data.js';

const FILE_COUNT = 10_000;
const TREE = fileURLToPath(new URL('../../.cache/bench/watched', import.meta.url));

function createTree() {
  if (existsSync(TREE)) return;
  const text = [...csvLines(sales(60))].join('\n');
  for (let index = 0; index < FILE_COUNT; index++) {
    const directory = join(`${TREE}.partial`, `day-${index % 100}`);
    mkdirSync(directory, { recursive: true });
    writeFileSync(join(directory, `${index}.csv`), `${text}\n${index},last,CA,1,1\n`);
  }
  renameSync(`${TREE}.partial`, TREE);
}

/** `start(add)` begins a watch, calls `add(path, hash)` for each file, and returns a function that ends it. */
function measureInitialHashes(start) {
  let stop;
  return {
    before: () => stop?.(),
    run: () =>
      new Promise((resolve) => {
        const hashes = new Map();
        stop = start((path, digest) => hashes.set(path, digest).size === FILE_COUNT && resolve(hashes));
      }),
    answer: (hashes) => hash('sha256', [...hashes].map(String).sort().join()),
    close: () => stop(),
  };
}

const OUTPUT = fileURLToPath(new URL('../../.cache/bench/filtered', import.meta.url));
const FILTER_ROWS = 1_000_000;
const clearOutput = () => rmSync(OUTPUT, { recursive: true, force: true });

async function loadFilter() {
  const { filterToFile } = await import('../../dist/node.js');
  const where = 'price > 100 && region in ["CA", "NY", "TX", "WA"]';
  return () => filterToFile({ sourcePath: salesCsv(FILTER_ROWS), where, outputDir: OUTPUT });
}

/** Papa Parse at its fastest: chunks of arrays, with no typing. It neither hashes nor syncs. */
async function createPapaFilter() {
  const { default: Papa } = await import('papaparse');
  const regions = new Set(['CA', 'NY', 'TX', 'WA']);
  const run = () =>
    new Promise((resolve, reject) => {
      const outputPath = join(OUTPUT, 'papa.csv');
      mkdirSync(OUTPUT, { recursive: true });
      const output = createWriteStream(outputPath).on('error', reject);
      Papa.parse(createReadStream(salesCsv(FILTER_ROWS), 'utf8'), {
        delimiter: ',',
        chunk({ data }) {
          const matchingRows = data.filter(
            (row) => row[0] === 'id' || (+row[3] > 100 && regions.has(row[2])),
          );
          if (matchingRows.length > 0) output.write(`${Papa.unparse(matchingRows, { newline: '\n' })}\n`);
        },
        complete: () => output.end(() => resolve(outputPath)),
        error: reject,
      });
    });
  return { before: clearOutput, run, answer: hashFile, close: clearOutput };
}

async function hashFile(path) {
  const digest = createHash('sha256');
  await pipeline(createReadStream(path, { highWaterMark: 2 ** 20 }), digest);
  return digest.digest('hex');
}

export default [
  {
    id: '11-watch-start',
    title: 'watch 10,000 files of 1.5 kB in 100 directories, until each has its hash',
    clock: 'wall',
    prepare: createTree,
    contenders: {
      async 'rx-tide'() {
        const { watchDir } = await import('../../dist/node.js');
        return measureInitialHashes((add) => {
          const watch = watchDir(TREE, { recursive: true }).subscribe((event) => add(event.path, event.hash));
          return () => watch.unsubscribe();
        });
      },
      async chokidar() {
        const { watch } = await import('chokidar');
        return measureInitialHashes((add) => {
          // For small files a synchronous read is the fastest that Node has.
          const watcher = watch(TREE).on('add', (path) => add(path, hash('sha256', readFileSync(path))));
          return () => watcher.close();
        });
      },
    },
    targets: { chokidar: 2 },
  },
  {
    id: '11-filter-file',
    title: 'write the 40% of a 1M-row CSV file that match to a new file',
    clock: 'wall',
    prepare: () => salesCsv(FILTER_ROWS),
    contenders: {
      'rx-tide': async () => ({
        before: clearOutput,
        run: await loadFilter(),
        answer: ({ outputPath }) => hashFile(outputPath),
        close: clearOutput,
      }),
      'Papa Parse': createPapaFilter,
    },
    targets: { 'Papa Parse': 2 },
  },
  {
    id: '11-filter-reuse',
    title: 'the same again, with the output in place',
    clock: 'wall',
    runs: 15,
    prepare: () => salesCsv(FILTER_ROWS),
    contenders: {
      async 'rx-tide'() {
        const run = await loadFilter();
        await run();
        return { run, answer: ({ reused, outputHash }) => reused && outputHash, close: clearOutput };
      },
      async 'hashing both files'() {
        const { outputPath } = await (await loadFilter())();
        const run = () => hashFile(salesCsv(FILTER_ROWS)).then(() => hashFile(outputPath));
        return { run, close: clearOutput };
      },
    },
    targets: { 'hashing both files': 1 },
  },
];
