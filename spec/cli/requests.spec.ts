import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { parse } from 'csv-parse/sync';
import { manifest, processBuffered } from 'rx-tide';
import { readRows } from 'rx-tide/node';
import stringWidth from 'string-width';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { CLI_PATH, runCli } from '../support/cli.ts';
import { getDatasetPath, createTempDirectory } from '../support/directories.ts';
import { program } from '../support/programs.js';

const SALES = `region,item,price,day
CA,tea,2,2026-01-05
NY,tea,4,2026-01-20
CA,cake,7,2026-02-01
CA,tea,3,2026-02-11
`;
const ESC = '\u001b';
const COUNT = { n: { op: 'count' } } as const;
const BY_REGION = { groupBy: ['region'], aggregate: COUNT };
const toJson = JSON.stringify;
const parseJsonLines = (output: string) =>
  output
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));

function writeTempFile(content = SALES, name = 'sales.csv') {
  const path = join(createTempDirectory(), name);
  writeFileSync(path, content);
  return path;
}

/** Returns the output of a command, and asserts that it succeeds without a warning. */
function getStdout(args: string[], input?: string) {
  const { stdout, stderr, status } = runCli(args, { input });
  expect({ stderr, status }).toEqual({ stderr: '', status: 0 });
  return stdout;
}

const processSales = (...flags: string[]) => getStdout(['process', '-', ...flags], SALES);

it('is built as an executable file, so that a link to it still works after a rebuild', () => {
  expect(spawnSync(CLI_PATH, ['--version'], { encoding: 'utf8' }).stdout).toMatch(/^\d+\.\d+\.\d+/);
});

it('scans a file on the threads of --threads', () => {
  const path = writeTempFile(`x\n${'1\n2\n'.repeat(5000)}`);
  // A worker that fails to load prints a warning. The first chunk covers the first of eight partitions.
  const chunks = parseJsonLines(
    getStdout(['process', path, '-a', 'total=sum(x)', '--threads', '2', '--stream']),
  );
  expect(chunks[0].progress).toBe(1 / 8);
  expect(chunks.at(-1)).toMatchObject({ rows: [{ total: 15_000 }], lastOffset: 9999, stop: 'Done' });
});

describe('process', () => {
  it('prints a table, with aggregates rounded and keys unchanged', () => {
    expect(processSales('-g', 'region', '-a', 'count, mean(price), stddev(price)')).toBe(
      [
        'region  count  mean_price  stddev_price',
        '──────  ─────  ──────────  ────────────',
        'CA          3           4          2.65',
        'NY          1           4\n',
      ].join('\n'),
    );
  });

  it.each([
    [['-w', 'price > 2', '-w', 'item == "tea"', '--columns', 'price'], 'price\n4\n3\n'],
    [['-g', 'Month(day)', '-a', 'COUNT(*), avg(price)'], 'day,count,mean_price\n2026-01,2,3\n2026-02,2,5\n'],
    [['-g', 'band=range(price, 5)', '-a', 'p=percentile(price, 25)'], 'band,p\n0,2.5\n5,7\n'],
    [['-g', 'item', '-a', 'sum(price)', '-s', 'sum(price):desc', '-n', '1'], 'item,sum_price\ntea,9\n'],
    [
      ['-r', toJson({ ...BY_REGION, where: 'price < 7' }), '-w', 'price > 2', '-g', 'item'],
      'region,item,n\nCA,tea,1\nNY,tea,1\n',
    ],
    [
      ['-r', toJson({ ...BY_REGION, overlays: { share: { op: 'shareOfTotal', field: 'n' } } })],
      'region,n,share\nCA,3,0.75\nNY,1,0.25\n',
    ],
    [['-w', 'price > 100'], 'region,item,price,day\n'],
    [['-w', 'price > 100', '-g', 'item'], 'item\n'],
  ])('reads the flags %j', (flags, expected) => expect(processSales(...flags, '--csv')).toBe(expected));

  it('takes a request from a file, and prints the buffered result with --json', async () => {
    const weather = getDatasetPath('seattle-weather.csv');
    const request = { groupBy: ['weather'], aggregate: { ...COUNT, p50: { op: 'median', field: 'wind' } } };
    const result = JSON.parse(
      getStdout(['process', weather, '-r', writeTempFile(toJson(request), 'r.json'), '--json']),
    );
    expect(result).toEqual(await processBuffered(readRows(weather), request as never));
    const days = parse<{ weather: string }>(readFileSync(weather), { columns: true });
    for (const row of result.rows)
      expect(row.n).toBe(days.filter((day) => day.weather === row.weather).length);
  });

  it('prints all the rows of a long file, once each, in every format', () => {
    const ids = Array.from({ length: 50_000 }, (_, id) => id);
    const input = `id\n${ids.join('\n')}\n`;
    const path = writeTempFile(input);
    expect(getStdout(['process', path, '--csv'])).toBe(input);
    expect(JSON.parse(getStdout(['process', path, '--json'])).rows.map(({ id }) => id)).toEqual(ids);
    const chunks = parseJsonLines(getStdout(['process', path, '--stream']));
    expect(chunks.flatMap(({ rows }) => rows.map(({ id }) => id))).toEqual(ids);
    expect(chunks.flatMap(({ stop }) => stop ?? [])).toEqual(['Done']);
  });

  it('prints a chunk with --stream while its input is still open', async () => {
    const flags = ['--format', 'ndjson', '-a', 'count, median(x)', '--stream'];
    const child = spawn(process.execPath, [CLI_PATH, 'process', '-', ...flags]);
    onTestFinished(() => void child.kill());
    let output = '';
    child.stdout.on('data', (data) => (output += data));
    child.stdin.write('{"x":1}\n');
    await vi.waitFor(() => expect(parseJsonLines(output).at(-1).rows).toEqual([{ count: 1 }]), 30_000);
    child.stdin.end('{"x":2}\n');
    await once(child, 'close');
    expect(parseJsonLines(output).at(-1)).toMatchObject({
      rows: [{ count: 2, median_x: 1.5 }],
      stop: 'Done',
    });
  });

  it('prints every column that any JSON record has', () => {
    const input = `${'{"a":1}\n'.repeat(20_000)}{"b":{"c":2}}\n`;
    const lines = getStdout(['process', '-', '--format', 'ndjson', '--csv'], input).split('\n');
    expect([lines[0], lines.at(-2)]).toEqual(['a,b', ',"{""c"":2}"']);
  });

  it('escapes spreadsheet formulas in CSV, but not numbers', () => {
    const risky = ['=1+1', '+1', '-2+3', '@SUM(A1)', ' =1', '\t1', '＝1'];
    const plain = [-5, '-5', 'a,"b"\nc', null];
    const input = [...risky, ...plain].map((cell) => toJson({ '=name': cell })).join('\n');
    expect(parse(getStdout(['process', '-', '--format', 'ndjson', '--csv'], input)).flat()).toEqual([
      "'=name",
      ...risky.map((cell) => `'${cell}`),
      ...plain.map((cell) => String(cell ?? '')),
    ]);
  });

  it.each([
    ['sales.csv', SALES],
    ['sales.json', '[{"region":"CA"}]'],
  ])('distinguishes an unquoted string from a mistyped field of %s', (name, content) => {
    const getStderr = (where) => runCli(['process', writeTempFile(content, name), '-w', where]).stderr;
    expect(getStderr('region == CA')).toMatch(/"CA"\..* If it is a string, put it in quotes\./);
    expect(getStderr('contains(region, CA)')).toContain('put it in quotes');
    expect(getStderr('cost > 5')).not.toContain('quotes');
    expect(getStderr('regoin == "CA"')).toContain('Did you mean "region"?');
  });

  it.each([
    ['country,2022,2023\nFR,1,2\n', [], 'country,2022,2023\nFR,1,2\n'],
    [
      'Sales\n\ncountry;2023;2022\nFR;1;2\nDE;3;4\n',
      ['-s', 'country'],
      'country,2023,2022\nDE,3,4\nFR,1,2\n',
    ],
    ['country,2022\nFR,1\n', ['--header', '1', '-w', 'country == "DE"'], 'country,2022\n'],
    ['FR,1\n', ['--header', 'country,7'], 'country,7\nFR,1\n'],
    ['a,b\n', [], 'a,b\n'],
    ['b;a', ['-s', 'a'], 'b,a\n'],
    ['b\n', ['-r', toJson({ attributes: { 1: { op: 'formula', expression: 'b' } } })], 'b,1\n'],
    ['', [], ''],
  ])('keeps the header of %j, in its order, with %j', (input, flags, expected) =>
    expect(getStdout(['process', '-', ...flags, '--csv'], input)).toBe(expected),
  );

  it('keeps the order of columns named by numbers in every command', async () => {
    const path = writeTempFile('country,2023,2022\nFR,1,2\n');
    const head = /country +2023 +2022/;
    expect(getStdout(['chain', path, '-r', toJson({ stages: [{}, { limit: 1 }] })])).toMatch(head);
    expect(getStdout(['compose', path, '-r', toJson({ requests: [{}] })])).toMatch(head);
    expect(getStdout(['facet', path, '-f', 'country,2022'])).toMatch(/^country:.*\n2022:/s);
    for (const line of [`tide process ${path}`, `tide watch ${path} -n 1`]) {
      const { output } = runOnTerminal(line);
      await vi.waitFor(() => expect(output()).toMatch(head), 30_000);
    }
  });

  it('loads the tables of a multi-byte encoding', () => {
    const input = Buffer.from('6e616d650a938c8b9e0a', 'hex');
    expect(runCli(['process', '-', '--encoding', 'shift_jis', '--csv'], { input }).stdout).toBe(
      'name\n東京\n',
    );
  });

  it('takes the unit of numeric dates after their field', () =>
    expect(getStdout(['process', '-', '-g', 'day(t, s)', '--csv'], 't\n1700000000\n')).toBe(
      't\n2023-11-14\n',
    ));

  it('warns about skipped values, and succeeds', () => {
    const flags = ['-a', 'sum(x)', '--on-invalid', 'skip', '--csv'];
    expect(runCli(['process', '-', ...flags], { input: 'x\n1\n2\noops\n3\n' })).toMatchObject({
      stdout: 'sum_x\n6\n',
      stderr: expect.stringMatching(/^rx-tide: skipped 1: .*4, column "x": "oops" is not a number\.\n$/),
      status: 0,
    });
  });
});

describe('compose, chain and facet', () => {
  const composition = toJson({
    requests: [BY_REGION, { where: 'price > 4', return: { columns: ['item'] } }],
  });

  it('compose --stream leaves out overlays across requests, and says so', () => {
    const overlays = { change: { op: 'deltaVsSlot', field: 'n', slot: 0, reference: 1 } };
    const args = ['compose', writeTempFile(), '-r', toJson({ requests: [BY_REGION, BY_REGION], overlays })];
    const { stdout, stderr, status } = runCli([...args, '--stream']);
    expect([status, parseJsonLines(stdout).length]).toEqual([0, 4]);
    expect(stderr).toContain('leaves out the overlays');
  });

  it('process prints the rows of a top N once', () => {
    const input = `x\n${Array.from({ length: 200_000 }, (_, index) => index).join('\n')}\n`;
    const request = toJson({ sort: [{ field: 'x', desc: true }], offset: 1, limit: 2 });
    expect(getStdout(['process', '-', '-r', request, '--csv'], input).split(/\s+/)).toEqual([
      'x',
      '199998',
      '199997',
      '',
    ]);
  });

  it('compose prints each response, and each row once with --stream', () => {
    const args = ['compose', writeTempFile(), '-r', composition];
    expect(getStdout(args)).toMatch(
      /^Request 0\nregion +n\n.*\nCA +3\nNY +1\n\nRequest 1\nitem\n.*\ncake\n$/,
    );
    expect(JSON.parse(getStdout([...args, '--json'])).responses[1].rows).toEqual([{ item: 'cake' }]);
    expect(
      parseJsonLines(getStdout([...args, '--stream'])).sort((left, right) => left.index - right.index),
    ).toEqual([
      { index: 0, row: { region: 'CA', n: 3 } },
      { index: 0, row: { region: 'NY', n: 1 } },
      { index: 1, row: { item: 'cake' } },
    ]);
  });

  it('chain prints the rows of its last stage', () => {
    const stages = [BY_REGION, { aggregate: { most: { op: 'max', field: 'n' } } }];
    expect(getStdout(['chain', '-', '-r', toJson({ stages }), '--csv'], SALES)).toBe('most\n3\n');
  });

  it('facet adds every flag to its request', () => {
    const request = toJson({ fields: ['item'], where: 'price > 2' });
    const flags = ['-r', request, '-f', 'region', '-f', 'price', '-w', 'price < 7', '-w', 'price != 9'];
    const { facets, filtered } = JSON.parse(getStdout(['facet', '-', ...flags, '--json'], SALES));
    expect(filtered).toBe(2);
    expect(facets).toMatchObject({ item: { distinct: 1 }, region: { distinct: 2 }, price: { mean: 3.5 } });
  });

  it('facet prints a table for each field', () => {
    expect(getStdout(['facet', '-', '-f', 'item'], SALES)).toMatch(
      /^item: 4 values, 0 null, 2 distinct\nvalue +count\n.*\ntea +3\ncake +1\n$/,
    );
  });
});

describe('inspect', () => {
  const input = "Sales\n\nday;\u001b[1mprice\n# note\n1/2/50;'2,5'\n";
  const flags = [
    '--quote',
    "'",
    '--comment',
    '#',
    '--escape',
    '\\',
    '--date-order',
    'dmy',
    '--century-start',
    '1900',
  ];

  it('prints the dialect, with control characters escaped', () => {
    expect(getStdout(['inspect', '-', ...flags], input).split('\n')).toEqual([
      'encoding: utf-8',
      'delimiter: ;',
      "quote: '",
      'escape: \\',
      'comment: #',
      'header: line 3',
      'columns:',
      '  day: date, dmy',
      '  \\u001b[1mprice: number, decimal comma',
      'skipped rows:',
      '  line 1: title',
      '',
    ]);
  });

  it('prints the dialect as JSON', () => {
    expect(JSON.parse(getStdout(['inspect', '-', '--json', '--quote', 'false'], SALES))).toMatchObject({
      delimiter: ',',
      quote: null,
      headerLine: 1,
    });
  });
});

describe('predict, manifest and synth', () => {
  it('predict describes a request, and fails for a column that the file lacks', () => {
    expect(JSON.parse(getStdout(['predict', '-a', 'median(ms)']))).toMatchObject({ streamable: false });
    const { stdout, status } = runCli(['predict', writeTempFile(), '-g', 'regoin']);
    expect(JSON.parse(stdout).errors[0].message).toContain('Did you mean "region"?');
    expect(status).toBe(1);
  });

  it('predict tries the request on the first records, and on no more', () => {
    const { stdout, status } = runCli(['predict', '-', '-a', 'mean(item)'], { input: SALES });
    expect([status, JSON.parse(stdout).errors]).toEqual([
      1,
      [{ code: 'INVALID_VALUE', path: 'aggregate.mean_item', message: expect.stringContaining('Line 2') }],
    ]);
    const isValid = (content, ...flags) =>
      JSON.parse(runCli(['predict', writeTempFile(content), ...flags]).stdout).valid;
    expect(isValid(SALES, '-a', 'mean(item)', '--on-invalid', 'skip')).toBe(true);
    expect(isValid(SALES, '-r', toJson({ attributes: { z: { op: 'zscore', field: 'price' } } }))).toBe(true);
    expect(isValid(SALES, '-g', 'month(item)')).toBe(false);
    expect(isValid('a,b\n', '-g', 'c')).toBe(false);
    expect(isValid(`x\n${'1\n'.repeat(10_000)}oops\n`, '-a', 'sum(x)')).toBe(true);
  });

  it('manifest lists the commands that the program has', () => {
    const described = JSON.parse(getStdout(['manifest']));
    expect(described).toEqual(manifest());
    const help = getStdout(['--help']).split('Commands:')[1];
    const commands = [...help.matchAll(/^ {2}(\w+)/gm)].map((match) => match[1]);
    expect(new Set(commands)).toEqual(new Set([...described.commands.map(({ name }) => name), 'help']));
  });

  it('synth generates the same rows for a seed, as NDJSON or CSV', () => {
    const fields = { id: { distribution: 'sequence' }, x: { distribution: 'normal' } };
    const args = ['synth', '-r', toJson({ rows: 1500, fields }), '--seed', '0'];
    const rows = parseJsonLines(getStdout(args));
    expect(rows.map(({ id }) => id)).toEqual([...Array(1500).keys()]);
    expect(parse(getStdout([...args, '--csv']), { columns: true, cast: true })).toEqual(rows);
  });
});

it.each([
  [['process', 'missing.csv'], /missing\.csv.*\[FILE_NOT_FOUND]/],
  [['process', '-', '-g', 'regoin'], /Did you mean "region"\?.*\[UNKNOWN_COLUMN]/],
  [
    ['process', getDatasetPath('penguins.json'), '-g', 'Specie'],
    /Did you mean "Species"\? \[UNKNOWN_COLUMN]/,
  ],
  [['process', '-', '-a', 'mean(item)'], /line 2, column "item".*--on-invalid.*\[INVALID_VALUE]/i],
  [['process', '-', '-a', 'maen(price)'], /--agg: unknown operator "maen"\. Did you mean "mean"/],
  [['process', '-', '-a', 'quantile(price, 0.95)'], /Did you mean "percentile"/],
  [
    ['process', '-', '-a', 'sum(price - day)'],
    /"price - day"\. Its .*"day"\. If it is a formula.*attributes/,
  ],
  [['process', '-', '-a', 'count(distinct item)'], /"day"\. To count .* write distinctCount\(item\)/],
  [['process', '-', '-a', 'count', '-w', 'count > 5'], /"day"\. --where filters records.*use chain/],
  [['facet', '-', '-f', 'area'], /"area"\. Its columns .*"day"\. \[UNKNOWN_COLUMN]/],
  [['process', '-', '-g', 'year(day),month(day)'], /Rename one with name=, as in m=month\(date\)/],
  [['process', '-', '-g', 'year(price)'], /epoch.*as in day\(price, s\)/],
  [['process', '-', '-a', 'count,count'], /two aggregates are named "count"/],
  [['process', '-', '-w', 'price = 1'], /write ==/],
  [['process', '-', '-g', 'price', '--max-groups', '2'], /--max-groups.*\[TOO_MANY_GROUPS]/],
  [['process', '-', '-r', '{"groupBy":'], /--request is not valid JSON/],
  [['process', '-', '-r', '{"groupBy":"item"}', '-g', 'region'], /groupBy: expected array/],
  [['process', '-', '-n', 'ten'], /Expected an integer/],
  [['process', '-', '--json', '--csv'], /cannot be used with/],
  [['compose', '-', '-r', '{"requests":[{"limt":1}]}'], /requests\[0]\.limt.*"limit"/],
  [['chain', '-', '-r', 'missing.json'], /neither JSON nor a readable JSON file/],
  [['facet', '-'], /--fields/],
  [['synth', '-r', '{"rows":1,"fields":{"a":{"distribution":"norml"}}}'], /Did you mean "normal"/],
])('fails %j in one line, with no output', (args, message) => {
  const { stdout, stderr, status } = runCli(args, { input: SALES });
  expect(stderr).toMatch(message);
  expect({ stdout, lines: stderr.split('\n').length - 1, status }).toEqual({
    stdout: '',
    lines: 1,
    status: 1,
  });
});

it('exits with status 0 when its consumer closes the pipe', () => {
  const endless = toJson({ rows: 1e15, fields: { id: { distribution: 'sequence' } } });
  const pipeline = '"$0" "$1" synth -r "$2" --csv | "$0" "$1" process - --csv | head -n 2';
  const args = ['-o', 'pipefail', '-c', pipeline, process.execPath, CLI_PATH, endless];
  expect(spawnSync('bash', args, { encoding: 'utf8' })).toMatchObject({
    stdout: 'id\n0\n',
    stderr: '',
    status: 0,
  });
});

it('truncates a wide cell or name in a table, and not in CSV', () => {
  const [name, cell] = ['n'.repeat(5000), '東'.repeat(200_000)];
  const input = [cell, '\u0301'.repeat(200_000), 'a']
    .map((value) => `${toJson({ [name]: value, id: 1 })}\n`)
    .join('');
  const lines = getStdout(['process', '-', '--format', 'ndjson'], input).split('\n');
  expect([lines[0], lines[2], lines[4]]).toEqual([
    `${'n'.repeat(99)}…  id`,
    `${'東'.repeat(49)}…    1`,
    `a${' '.repeat(102)}1`,
  ]);
  expect(lines[3].length).toBeLessThan(1000);
  expect(getStdout(['process', '-', '--format', 'ndjson', '--csv'], input)).toContain(cell);
});

it('succeeds if a warning cannot be written because standard error is closed', async () => {
  const child = spawn(process.execPath, [
    CLI_PATH,
    'process',
    '-',
    '-a',
    'sum(x)',
    '--on-invalid',
    'skip',
    '--csv',
  ]);
  const output = child.stdout.toArray();
  await once(child.stderr.destroy(), 'close');
  child.stdin.end('x\n1\n2\noops\n3\n');
  expect([await once(child, 'close'), (await output).join('')]).toEqual([[0, null], 'sum_x\n6\n']);
});

describe('control characters from data', () => {
  const name = `${ESC}]0;title\u0007\u009b\u202e`;
  const input = `${toJson({ [name]: name, key: name })}\n`;

  it.each([
    ['process'],
    ['process', '--json'],
    ['process', '--stream'],
    ['process', '-g', 'key', '-a', 'sum(key)'],
    ['facet', '-f', name],
  ])('are escaped by %s: %#', (...[command, ...flags]) => {
    const { stdout, stderr } = runCli([command, '-', '--format', 'ndjson', ...flags], { input });
    expect(stdout + stderr).toContain('\\u001b]0;title');
    expect((stdout + stderr).replaceAll('\n', '')).not.toMatch(/[\p{Cc}\u202e]/u);
  });

  it('are escaped in CSV, on a terminal and in a pipe', async () => {
    const path = writeTempFile(input, 'names.ndjson');
    expect(getStdout(['process', path, '--csv'])).toContain('\\u001b]0;title\\u0007\\u009b\\u202e');
    const { output, closed } = runOnTerminal(`tide process ${path} --csv`);
    await closed;
    expect(output()).toContain('\\u001b]0;title');
    expect(output()).not.toContain(`${ESC}]`);
  });
});

/** Runs a line of shell on a terminal of 40 columns and 10 rows. */
function runOnTerminal(line: string) {
  const command = `stty cols 40 rows 10; tide() { '${process.execPath}' '${CLI_PATH}' "$@"; }; ${line}`;
  const args =
    process.platform === 'darwin' ? ['-q', '/dev/null', 'sh', '-c', command] : ['-qec', command, '/dev/null'];
  const child = spawn(program('script', { debian: 'bsdutils' }), args, {
    env: { ...process.env, SHELL: '/bin/sh' },
  });
  onTestFinished(() => void child.kill());
  let output = '';
  child.stdout.setEncoding('utf8').on('data', (data) => (output += data));
  return { output: () => output, closed: once(child, 'close') };
}

it('redraws a table that fits the terminal, and then prints all of it', async () => {
  const gate = join(createTempDirectory(), 'gate');
  const keys = Array.from({ length: 9 }, (_, index) => `${index}${'東'.repeat(index === 1 ? 30 : 0)}`);
  const rows = writeTempFile(
    keys.map((key) => `${toJson({ x: 2, key: `k${key}` })}\n`).join(''),
    'rows.ndjson',
  );
  const feed = `(cat ${rows}; until [ -e ${gate} ]; do sleep 0.1; done)`;
  const { output, closed } = runOnTerminal(
    `${feed} | tide process - --format ndjson -g x,key -a 'median(x)'`,
  );
  const screen = () => stripVTControlCharacters(output()).split('\r\n');

  await vi.waitFor(() => expect(screen()).toContain('9 rows'), 30_000);
  // A frame begins where the cursor went back to the first column.
  const frame = stripVTControlCharacters(output().split(`${ESC}[G`).at(-1)!).split('\r\n');
  expect(frame).toContain('and 5 more');
  expect(frame.length).toBeLessThanOrEqual(10);
  expect(Math.max(...frame.map((line) => stringWidth(line)))).toBeLessThanOrEqual(40);

  writeFileSync(gate, '');
  expect((await closed)[0]).toBe(0);
  expect(screen().filter((line) => /^2 {2}k\d東* +2$/.test(line))).toHaveLength(9);
  expect(screen().at(-2)).toMatch(/^█+ 100% {2}9 rows {2}Done$/);
});
