import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { gunzipSync, gzipSync } from 'node:zlib';
import * as fc from 'fast-check';
import { filterToFile } from 'rx-tide/node';
import { describe, expect, it, onTestFinished } from 'vitest';
import { ENGINE_VERSION } from '../../src/engine/result-cache.ts';
import { getDatasetPath, createTempDirectory } from '../support/directories.ts';
import { BUILT_NODE_ENTRY, runScript, computeSha256, waitUntil } from './support.ts';

const SALES = 'item,price\npen,5\nink,20\ncap,30\n';
const EXPENSIVE = 'item,price\nink,20\ncap,30\n';

function createFixture(content: string | Buffer = SALES, name = 'sales.csv') {
  const directory = createTempDirectory();
  const base = { sourcePath: join(directory, name), outputDir: join(directory, 'out'), where: 'price > 10' };
  fs.writeFileSync(base.sourcePath, content);
  fs.mkdirSync(base.outputDir);
  const run = (options = {}) => filterToFile({ ...base, ...options });
  const listOutputs = () => fs.readdirSync(base.outputDir).filter((entry) => entry !== '.rx-tide');
  return { ...base, base, directory, run, listOutputs, named: join(base.outputDir, 'named.csv') };
}

const readOutput = ({ outputPath }) => fs.readFileSync(outputPath, 'utf8');
const createLines = (count) => Array.from({ length: count }, (_, id) => `item ${id},${id % 20}\n`);
const toCsv = (lines) => `item,price\n${lines.join('')}`;
const toExpensiveCsv = (lines) => toCsv(lines.filter((_, id) => id % 20 > 10));

describe('filterToFile', () => {
  it.each([
    ['a.csv', SALES, EXPENSIVE],
    ['none.csv', 'item,price\npen,5\n', 'item,price\n'],
    ['empty.csv', '', ''],
    [
      'excel.csv',
      '\uFEFFSales\r\n\r\nItem;Price\r\n"a;\r\nb";10,50\r\n\r\nc;9,50\r\n é ;1.200,00',
      '\uFEFFSales\r\n\r\nItem;Price\r\n"a;\r\nb";10,50\r\n é ;1.200,00',
    ],
    [
      'a.jsonl',
      '{"price":1}\n\n{ "price": 2e1, "id": 9007199254740993 }\r\n{"price":30}',
      '{ "price": 2e1, "id": 9007199254740993 }\r\n{"price":30}',
    ],
    [
      'a.json',
      '[{"price":1}, { "price": 20.0, "s": "],{" },\n{"price":30}]',
      '[\n{ "price": 20.0, "s": "],{" },\n{"price":30}\n]\n',
    ],
    ['none.json', '[{"price":1}]', '[\n]\n'],
    ['empty.json', '[]', '[\n]\n'],
  ])('copies the matching rows of %s unchanged', async (name, source, expected) => {
    const result = await createFixture(source, name).run();
    expect(readOutput(result)).toBe(expected);
    expect(result).toMatchObject({ outputHash: computeSha256(expected), reused: false });
  });

  it('agrees with a plain filter of lines, on random rows and on real files of many pages', async () => {
    const line = fc.tuple(
      fc.constantFrom('a', '"b,""c"""', '"d\ne"', 'é😀'),
      fc.nat(20),
      fc.constantFrom('\n', '\r\n'),
    );
    const property = fc.asyncProperty(fc.array(line, { minLength: 1 }), async (rows) => {
      const text = (some) => toCsv(some.map(([item, price, end]) => `${item},${price}${end}`));
      const expensive = rows.filter(([, price]) => price > 10);
      const result = await createFixture(text(rows)).run();
      expect([readOutput(result), result.rowCount]).toEqual([text(expensive), expensive.length]);
    });
    await fc.assert(property, { numRuns: 20 });

    const { run } = createFixture();
    const [header, ...lines] = fs.readFileSync(getDatasetPath('zipcodes.csv'), 'utf8').split(/(?<=\n)/);
    const inOhio = await run({ sourcePath: getDatasetPath('zipcodes.csv'), where: 'state == "OH"' });
    expect(readOutput(inOhio)).toBe(header + lines.filter((entry) => entry.includes(',OH,')).join(''));
    const flights = JSON.parse(fs.readFileSync(getDatasetPath('flights-20k.json'), 'utf8'));
    const late = await run({ sourcePath: getDatasetPath('flights-20k.json'), where: 'delay > 30' });
    expect(JSON.parse(readOutput(late))).toEqual(flights.filter(({ delay }) => delay > 30));
  });

  it('gzips an output whose name ends in .gz, as the default for a gzipped source does', async () => {
    const { run } = createFixture(gzipSync(SALES), 'sales.csv.gz');
    const { outputPath } = await run();
    expect(outputPath).toMatch(/_[\da-f]{16}\.csv\.gz$/);
    expect(String(gunzipSync(fs.readFileSync(outputPath)))).toBe(EXPENSIVE);
    expect(readOutput(await run({ outputName: 'plain.csv' }))).toBe(EXPENSIVE);
    await expect(run({ where: 'cost > 1' })).rejects.toMatchObject({ code: 'UNKNOWN_COLUMN' });
  });

  it('writes UTF-8 from another encoding', async () => {
    const { run } = createFixture(Buffer.from('item,price\ncafé,20\n', 'latin1'));
    expect(readOutput(await run({ encoding: 'windows-1252' }))).toBe('item,price\ncafé,20\n');
  });

  it('names the output after the source, the predicate and the reader options', async () => {
    const { run } = createFixture();
    const getOutputName = async (options = {}) => basename((await run(options)).outputPath);
    // Pinned: outputs that users have must still be found by later releases.
    expect(await getOutputName()).toBe(`${computeSha256(SALES).slice(0, 16)}_136fbda1e38e1db0.csv`);
    expect(await getOutputName({ where: 'price>10', format: 'csv' })).toBe(await getOutputName());
    const filters = [{ op: 'range', field: 'price', min: 11 }];
    const others = [{}, { where: 'price > 11' }, { decimal: ',' }, { where: undefined, filters }];
    expect(new Set(await Promise.all(others.map(getOutputName))).size).toBe(4);
  });

  it.each([undefined, 'named.csv'])(
    'reuses only what is current and intact, named %s',
    async (outputName) => {
      const { run, sourcePath } = createFixture();
      const first = await run({ outputName });
      fs.utimesSync(sourcePath, 1, 1);
      expect(await run({ outputName })).toEqual({ ...first, rowCount: 2, reused: true });

      fs.truncateSync(first.outputPath, 18);
      expect(await run({ outputName })).toEqual(first);
      fs.rmSync(first.outputPath);
      expect(await run({ outputName })).toEqual(first);
      expect(readOutput(first)).toBe(EXPENSIVE);

      fs.writeFileSync(sourcePath, SALES.replace('30', '31'));
      fs.utimesSync(sourcePath, 1, 1);
      expect(readOutput(await run({ outputName }))).toBe(EXPENSIVE.replace('30', '31'));
      expect(readOutput(await run({ outputName, where: 'price < 10' }))).toBe('item,price\npen,5\n');
      expect(readOutput(await run({ outputName }))).toBe(EXPENSIVE.replace('30', '31'));
    },
  );

  it('reuses outputs in a copy of their directory, and rewrites one whose receipt is corrupt', async () => {
    const { run, directory, outputDir } = createFixture();
    const { outputPath } = await run();
    fs.cpSync(outputDir, join(directory, 'copy'), { recursive: true });
    expect(await run({ outputDir: join(directory, 'copy') })).toMatchObject({ reused: true });
    const receipts = join(outputDir, '.rx-tide', basename(outputPath));
    for (const name of fs.readdirSync(receipts)) fs.truncateSync(join(receipts, name), 9);
    expect(await run()).toMatchObject({ reused: false, rowCount: 2 });
  });

  // Release 0.1.0 had engine version 2, which misread some CSV files, so its outputs are computed again.
  it.each([2, ENGINE_VERSION])(
    'reads a receipt that release 0.1.0 wrote, for engine version %d',
    async (version) => {
      const directory = createTempDirectory();
      fs.cpSync(join(import.meta.dirname, 'fixtures/receipt-1'), directory, { recursive: true });
      const [receipt] = fs.globSync(join(directory, 'out/.rx-tide/*/*.receipt'));
      fs.writeFileSync(receipt, fs.readFileSync(receipt, 'utf8').replace('_2"', `_${version}"`));
      const options = { sourcePath: join(directory, 'sales.csv'), outputDir: join(directory, 'out') };
      expect(await filterToFile({ ...options, where: 'price > 10' })).toEqual({
        outputPath: join(options.outputDir, 'cb9e64ed63b8bf73_136fbda1e38e1db0.csv'),
        outputHash: computeSha256(EXPENSIVE),
        rowCount: 2,
        reused: version === ENGINE_VERSION,
      });
    },
  );

  it('keeps a copy of an output that was edited in place', async () => {
    const { run, named, outputDir } = createFixture();
    await run({ outputName: 'named.csv' });
    fs.writeFileSync(named, 'my work');
    expect(readOutput(await run({ outputName: 'named.csv' }))).toBe(EXPENSIVE);
    const copy = join(outputDir, '.rx-tide/named.csv', `altered-${computeSha256('my work').slice(0, 16)}`);
    expect(fs.readFileSync(copy, 'utf8')).toBe('my work');
  });

  it('never replaces its source, a link, or a file that it did not create', async () => {
    const { run, directory, sourcePath, outputDir, named, listOutputs } = createFixture();
    const expectRejection = (options, reason) =>
      expect(run(options)).rejects.toMatchObject({
        code: 'OUTPUT_EXISTS',
        message: expect.stringContaining(reason),
      });
    await expectRejection({ outputDir: directory, outputName: 'sales.csv' }, 'the source itself');
    await run({ outputName: 'named.csv' });
    await expectRejection(
      { sourcePath: named, outputName: 'named.csv', where: 'price > 25' },
      'the source itself',
    );
    fs.symlinkSync(sourcePath, join(outputDir, 'link.csv'));
    await expectRejection({ outputName: 'link.csv' }, 'a link');
    fs.writeFileSync(join(outputDir, 'mine.csv'), 'mine');
    await expectRejection({ outputName: 'mine.csv' }, 'did not create');
    fs.renameSync(join(outputDir, 'mine.csv'), named);
    await expectRejection({ outputName: 'named.csv' }, 'did not create');
    expect([sourcePath, named].map((path) => fs.readFileSync(path, 'utf8'))).toEqual([SALES, 'mine']);
    expect(listOutputs()).toEqual(['link.csv', 'named.csv']);
  });

  it('keeps the rows of a private file private', async () => {
    const { run, sourcePath } = createFixture();
    fs.chmodSync(sourcePath, 0o600);
    expect(fs.statSync((await run()).outputPath).mode & 0o777).toBe(0o600);
  });

  it.each([
    [{ where: undefined }, 'INVALID_OPTION'],
    [{ filters: [] }, 'INVALID_OPTION'],
    [{ outputName: '../x.csv' }, 'INVALID_OPTION'],
    [{ outputName: '..' }, 'INVALID_OPTION'],
    [{ outputName: 'rows.json' }, 'INVALID_OPTION'],
    [{ outputName: '' }, 'INVALID_OPTION'],
    [{ outputDir: undefined }, 'INVALID_OPTION'],
    [{ output: 'x.csv' }, 'INVALID_OPTION'],
    [{ where: 'price >' }, 'INVALID_REQUEST'],
    [{ where: 'prize > 1' }, 'UNKNOWN_COLUMN'],
    [{ sourcePath: getDatasetPath('cars.json') }, 'UNKNOWN_COLUMN'],
    [{ sourcePath: 'no-such-file.csv' }, 'FILE_NOT_FOUND'],
    [{ outputDir: getDatasetPath('cars.json') }, 'WRITE_FAILED'],
  ])('rejects %o, and leaves nothing', async (options, code) => {
    const { run, listOutputs } = createFixture();
    await expect(run(options)).rejects.toMatchObject({ code });
    expect(listOutputs()).toEqual([]);
  });

  it('leaves nothing when a late row is malformed', async () => {
    const { run, listOutputs } = createFixture(`${toCsv(createLines(20_000))}a,1,2\n`);
    await expect(run()).rejects.toMatchObject({ code: 'MALFORMED_CSV', details: { line: 20_002 } });
    expect(listOutputs()).toEqual([]);
  });

  it.each([
    ['is edited', (path) => fs.writeFileSync(path, 'ITEM', { flag: 'r+' })],
    ['is replaced', (path) => (fs.writeFileSync(`${path}.new`, SALES), fs.renameSync(`${path}.new`, path))],
  ])('fails when the source %s meanwhile', async (_change, change) => {
    const { run, listOutputs, sourcePath, outputDir } = createFixture(toCsv(createLines(100_000)));
    const watcher = fs.watch(outputDir, () => (watcher.close(), change(sourcePath)));
    await expect(run()).rejects.toMatchObject({ code: 'SOURCE_CHANGED' });
    expect(listOutputs()).toEqual([]);
  });

  it('stops on an abort, and leaves nothing', async () => {
    const { run, listOutputs, outputDir } = createFixture(toCsv(createLines(100_000)));
    const controller = new AbortController();
    const watcher = fs.watch(outputDir, () => (watcher.close(), controller.abort(new Error('enough'))));
    await expect(run({ signal: controller.signal })).rejects.toThrow(/^enough$/);
    expect(listOutputs()).toEqual([]);
  });
});

describe('filterToFile, under failures', () => {
  const script = (body) => `
    import { filterToFile } from ${BUILT_NODE_ENTRY};
    const options = { ...JSON.parse(process.argv[1]), outputName: 'named.csv' };
    ${body}`;

  it('keeps the old output intact when the disk has no space for the new one', async () => {
    const { base, run, named, listOutputs } = createFixture(toCsv(createLines(50_000)));
    const before = readOutput(await run({ outputName: 'named.csv', where: 'item == "item 7"' }));
    const body = `process.on('SIGXFSZ', () => {}); await filterToFile(options).catch((error) => console.log(error.code));`;
    const command = [process.execPath, '--input-type=module', '-e', script(body), JSON.stringify(base)];
    const { stdout } = spawnSync('bash', ['-c', 'ulimit -f 64; exec "$@"', 'bash', ...command]);
    expect(String(stdout)).toBe('WRITE_FAILED\n');
    expect([listOutputs(), fs.readFileSync(named, 'utf8')]).toEqual([['named.csv'], before]);
  });

  it('leaves a complete output when it is killed at any moment, and the next run is correct', async () => {
    const lines = createLines(5000);
    const { base, run, named, listOutputs, outputDir } = createFixture(toCsv(lines));
    const validOutputs = [toExpensiveCsv(lines), toCsv(lines)];
    // It rewrites one name continuously, so that a kill lands in any step of a write.
    const body = `for (let iteration = 0; ; iteration++) {
      await filterToFile({ ...options, where: iteration % 2 ? options.where : 'price >= 0' });
      console.log();
    }`;
    for (const delay of await fc.sample(fc.nat(40), { numRuns: 12 })) {
      const child = spawn(process.execPath, [
        '--input-type=module',
        '-e',
        script(body),
        JSON.stringify(base),
      ]);
      onTestFinished(() => void child.kill('SIGKILL'));
      const closed = once(child, 'close');
      await Promise.race([once(child.stdout, 'data'), closed]);
      await sleep(delay);
      child.kill('SIGKILL');
      expect(await closed).toEqual([null, 'SIGKILL']);
      expect(validOutputs).toContain(fs.readFileSync(named, 'utf8'));
      expect(readOutput(await run({ outputName: 'named.csv' }))).toBe(validOutputs[0]);
    }
    expect(listOutputs().filter((name) => !name.startsWith('.'))).toEqual(['named.csv']);
    for (const name of listOutputs()) fs.utimesSync(join(outputDir, name), 1, 1);
    await run({ outputName: 'named.csv', where: 'price > 15' });
    expect(listOutputs()).toEqual(['named.csv']);
  });

  it('exposes only complete outputs while processes write one name concurrently', async () => {
    const lines = createLines(5000);
    const { base, named, listOutputs } = createFixture(toCsv(lines));
    const body = `const hashes = new Set();
      for (let iteration = 0; iteration < 25; iteration++) hashes.add((await filterToFile(options)).outputHash);
      console.log(...hashes);`;
    const seen = new Set();
    const reader = setInterval(
      () => fs.existsSync(named) && seen.add(computeSha256(fs.readFileSync(named))),
      1,
    );
    onTestFinished(() => clearInterval(reader));
    const wheres = ['price > 10', 'price >= 0', 'price > 10'];
    const stdout = await Promise.all(
      wheres.map((where) => runScript(script(body), [JSON.stringify({ ...base, where })])),
    );
    const [expensive, all] = [computeSha256(toExpensiveCsv(lines)), computeSha256(toCsv(lines))];
    expect(stdout).toEqual([`${expensive}\n`, `${all}\n`, `${expensive}\n`]);
    expect([expensive, all]).toEqual(expect.arrayContaining([...seen]));
    expect(listOutputs()).toEqual(['named.csv']);
  });

  it('does not let a slow writer overwrite a newer output with rows of an older source', async () => {
    const { base, run, named, sourcePath, listOutputs } = createFixture(toCsv(createLines(100_000)));
    const body = `import { watch } from 'node:fs';
      const watcher = watch(options.outputDir, () => {
        watcher.close();
        process.stdout.write('stopping ');
        process.kill(process.pid, 'SIGSTOP');
      });
      await filterToFile(options).catch((error) => console.log(error.code));`;
    const slow = spawn(process.execPath, ['--input-type=module', '-e', script(body), JSON.stringify(base)]);
    onTestFinished(() => void slow.kill('SIGKILL'));
    let stdout = '';
    slow.stdout.on('data', (text) => (stdout += text));
    await waitUntil(() => expect(stdout).toBe('stopping '));
    fs.writeFileSync(`${sourcePath}.new`, SALES);
    fs.renameSync(`${sourcePath}.new`, sourcePath);
    await run({ outputName: 'named.csv' });
    await waitUntil(() => (slow.kill('SIGCONT'), expect(stdout).toBe('stopping SOURCE_CHANGED\n')));
    expect([listOutputs(), fs.readFileSync(named, 'utf8')]).toEqual([['named.csv'], EXPENSIVE]);
  });
});
