import { spawn } from 'node:child_process';
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { createWorkbook, toSheetXml, writeWithDuckDb } from '../sources/formats/support.ts';
import { runCli, CLI_PATH } from '../support/cli.ts';
import { createTempDirectory } from '../support/directories.ts';
import { computeSha256, waitUntil } from '../watch/support.ts';

const BY_REGION = ['--group-by', 'region', '--agg', 'total=sum(price), mid=median(price)'];

function startWatch(files, args, nodeArgs = []) {
  const cwd = createTempDirectory();
  const getPath = (name) => join(cwd, name);
  const write = (name, content) => {
    fs.mkdirSync(dirname(getPath(name)), { recursive: true });
    fs.writeFileSync(getPath(name), content);
  };
  for (const [name, content] of Object.entries(files)) write(name, content);
  const child = spawn(process.execPath, [...nodeArgs, CLI_PATH, 'watch', ...args], { cwd });
  onTestFinished(() => void child.kill());
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'])
    child[name].setEncoding('utf8').on('data', (text) => (output[name] += text));
  const getLines = () =>
    output.stdout
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  const waitForState = (expected) => waitUntil(() => expect(getLines().at(-1)).toMatchObject(expected));
  return { getPath, write, output, getLines, waitForState };
}

describe('rx-tide watch', () => {
  it.each([[[]], [['--poll']], [['--poll', '20', '--coalesce', '50']]])(
    'prints events, with %j',
    async (flags) => {
      const { getPath, write, waitForState, getLines } = startWatch(
        { 'in/sub/a.csv': 'a', 'in/b.txt': 'b' },
        ['in', '-R', '--suffix', '.csv', ...flags],
      );
      await waitForState({ kind: 'Created', path: getPath('in/sub/a.csv'), hash: computeSha256('a') });
      write('in/sub/a.csv', 'b');
      await waitForState({ kind: 'Modified', hash: computeSha256('b') });
      expect(getLines()).toHaveLength(2);
    },
  );

  it('keeps a result over a directory current, scanning only what changed', async () => {
    const files = {
      'in/a.csv': 'region,price\nCA,1\nNY,2\n',
      'in/b.ndjson': '{"region":"CA","price":10}\n{"region":"CA","price":4}\n',
      'in/.hidden.csv': 'region,price\nCA,1000\n',
      'in/notes.md': 'notes',
    };
    const { getPath, write, waitForState, getLines } = startWatch(files, ['in', ...BY_REGION]);
    const NY = { region: 'NY', total: 2, mid: 2 };
    await waitForState({ rows: [{ region: 'CA', total: 15, mid: 4 }, NY], files: 2, leftOut: [] });
    expect(getLines()).toHaveLength(1);

    fs.utimesSync(getPath('in/a.csv'), 1, 1);
    write('in/b.ndjson', '{"region":"CA","price":20}\n');
    await waitForState({
      rows: [{ region: 'CA', total: 21, mid: 10.5 }, NY],
      scanned: [getPath('in/b.ndjson')],
    });
    fs.rmSync(getPath('in/a.csv'));
    await waitForState({ rows: [{ region: 'CA', total: 20 }], files: 1, scanned: [] });
  });

  it('is correct over hundreds of files that are changed, created and deleted', async () => {
    const files = Object.fromEntries(
      Array.from({ length: 400 }, (_, id) => [`in/${id}.csv`, `region,price\nCA,${id}\n`]),
    );
    const { getPath, write, waitForState } = startWatch(files, ['in', ...BY_REGION]);
    await waitForState({ rows: [{ total: 79_800, mid: 199.5 }], files: 400 });
    write('in/7.csv', 'region,price\nCA,1007\n');
    await waitForState({ rows: [{ total: 80_800, mid: 200.5 }], scanned: [getPath('in/7.csv')] });
    for (let id = 100; id < 400; id++) fs.rmSync(getPath(`in/${id}.csv`));
    write('in/new.csv', 'region,price\nCA,50\n');
    await waitForState({ rows: [{ total: 6000, mid: 50 }], files: 101 });
  });

  it('treats a ZIP code as one key when only some files type its column as text', async () => {
    const files = { 'in/a.csv': 'zip\n00501\n10001\n', 'in/b.csv': 'Zip\n10001\n' };
    const grouped = startWatch(files, ['in', '--group-by', 'zip', '--agg', 'count']);
    const distinct = startWatch(files, ['in', '--agg', 'n=distinctCount(zip)']);
    await distinct.waitForState({ rows: [{ n: 2 }] });
    await grouped.waitForState({
      rows: [
        { zip: '00501', count: 1 },
        { zip: '10001', count: 2 },
      ],
    });
    fs.rmSync(grouped.getPath('in/a.csv'));
    await grouped.waitForState({ rows: [{ zip: 10_001, count: 1 }], scanned: [] });
  });

  it('ignores notes and lock files, and applies CSV flags only to CSV files', async () => {
    const files = {
      'in/a.csv': 'price\n"1,500"\n',
      'in/b.ndjson': '{"price":2}\n',
      'in/README.txt': 'price\n100\n',
      'in/~$a.csv': 'price\n1000\n',
    };
    const flags = ['in', '--agg', 'total=sum(price)', '--decimal', ','];
    await startWatch(files, flags).waitForState({ rows: [{ total: 3.5 }], files: 2, leftOut: [] });
    await startWatch(files, [...flags, '--suffix', '.txt']).waitForState({
      rows: [{ total: 100 }],
      files: 1,
    });
  });

  it('merges Parquet files and workbooks with CSV files, and applies --sheet only to workbooks', async () => {
    const files = {
      'in/a.csv': 'price\n1\n',
      'in/b.parquet': fs.readFileSync(await writeWithDuckDb('select 2 as price')),
      'in/c.xlsx': await createWorkbook({
        Old: toSheetXml([['price'], [100]]),
        New: toSheetXml([['price'], [4]]),
      }),
    };
    const { write, waitForState } = startWatch(files, ['in', '--agg', 'total=sum(price)', '--sheet', 'New']);
    await waitForState({ rows: [{ total: 7 }], files: 3, leftOut: [] });
    write(
      'in/b.parquet',
      fs.readFileSync(await writeWithDuckDb('select i as price from range(100000) t(i)')),
    );
    await waitForState({ rows: [{ total: 4_999_950_005 }], files: 3 });
  });

  it('applies --rows-at only to JSON files', async () => {
    const files = { 'in/a.csv': 'price\n1\n', 'in/b.json': '{"data":[{"price":2},{"price":4}]}' };
    const flags = ['--agg', 'total=sum(price)', '--rows-at', 'data'];
    await startWatch(files, ['in', ...flags]).waitForState({ rows: [{ total: 7 }], files: 2, leftOut: [] });
    await startWatch(files, ['in/b.json', ...flags]).waitForState({ rows: [{ total: 6 }] });
  });

  it('rejects a glob pattern instead of waiting for it', () => {
    expect(runCli(['watch', `${createTempDirectory()}/*.csv`], { timeout: 25_000 })).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('--suffix'),
    });
  });

  it('catches up with a file that changed while it was scanned', async () => {
    const { getPath, waitForState } = startWatch({ 'a.csv': `price\n${'1\n'.repeat(500_000)}` }, [
      'a.csv',
      '--agg',
      'count',
    ]);
    // A touch fails the scan and, since the content is unchanged, causes no event.
    const toucher = setInterval(() => fs.utimesSync(getPath('a.csv'), 1, 1), 0);
    onTestFinished(() => clearInterval(toucher));
    await waitForState({});
    clearInterval(toucher);
    await waitForState({ rows: [{ count: 500_000 }], leftOut: [] });
  });

  it('excludes a malformed or unreadable file with a warning, and includes it again once it is fixed', async () => {
    const good = 'region,price\nCA,1\n';
    const files = { 'in/a.csv': good, 'in/b.csv': 'region,price\nCA,10\n' };
    const { getPath, write, waitForState, output } = startWatch(files, ['in', ...BY_REGION]);
    await waitForState({ rows: [{ total: 11 }] });
    write('in/a.csv', `${good}"N`);
    await waitForState({
      rows: [{ total: 10 }],
      files: 1,
      leftOut: [{ path: getPath('in/a.csv'), code: 'MALFORMED_CSV' }],
    });
    await waitUntil(() => expect(output.stderr).toMatch(/excluded: .*a\.csv line 3/));
    write('in/a.csv', good);
    await waitForState({ rows: [{ total: 11 }], leftOut: [] });

    fs.renameSync(getPath('in/a.csv'), getPath('a.csv'));
    fs.symlinkSync('a.csv', getPath('in/a.csv'));
    await waitForState({ rows: [{ total: 10 }], leftOut: [{ code: 'WATCH_UNREADABLE' }] });
    fs.renameSync(getPath('a.csv'), getPath('in/a.csv'));
    await waitForState({ rows: [{ total: 11 }], leftOut: [] });
  });

  it('runs any request over one file, and prints no rows while it is missing or invalid', async () => {
    const { getPath, write, waitForState } = startWatch({}, ['a.json', '--where', 'price > 1']);
    await waitForState({ rows: [], files: 0, leftOut: [] });
    write('a.json', '[{"price":1},{"price":2}]');
    await waitForState({ rows: [{ price: 2 }], files: 1, stop: 'Done' });
    write('a.json', '[{"prize":2}]');
    await waitForState({ rows: [], files: 0, leftOut: [{ code: 'UNKNOWN_COLUMN' }] });
    fs.rmSync(getPath('a.json'));
    await waitForState({ rows: [], leftOut: [] });
  });

  it('redraws a table on a terminal, with the excluded files below it', async () => {
    const terminal = ['--import', 'data:text/javascript,process.stdout.isTTY=true'];
    const { write, output } = startWatch(
      { 'in/a.csv': 'region,price\nCA,1\n' },
      ['in', ...BY_REGION],
      terminal,
    );
    const screen = () => output.stdout.split('\u001b[2J').at(-1);
    await waitUntil(() => expect(screen()).toMatch(/^region +total +mid\n.*\nCA +1 +1\n\n1 file, as of /));
    write('in/b\u001b.csv', 'region,cost\nCA,1\n');
    await waitUntil(() => expect(screen()).toMatch(/1 file, .*\nexcluded: .*b\\u001b\.csv.*UNKNOWN_COLUMN/));
  });

  it.each([
    [['--where', 'price > 1'], 'NOT_MERGEABLE'],
    [['--agg', 'meen(price)'], 'INVALID_REQUEST'],
    [['--agg', 'count', '--encoding', 'klingon'], 'INVALID_OPTION'],
    [['--agg', 'count', '--hash-prefix-bytes', '10'], 'INVALID_OPTION'],
  ])('rejects %j over a directory immediately', (flags, code) => {
    expect(runCli(['watch', createTempDirectory(), ...flags], { timeout: 25_000 })).toMatchObject({
      status: 1,
      stderr: expect.stringContaining(`[${code}]`),
    });
  });
});
