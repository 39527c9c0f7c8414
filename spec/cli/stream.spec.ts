import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { diskStore } from 'rx-tide/node';
import { describe, expect, it, onTestFinished } from 'vitest';
import { closeAfterTest } from '../stores/each-store.ts';
import { runCli, CLI_PATH } from '../support/cli.ts';
import { createTempDirectory } from '../support/directories.ts';
import { startServer } from '../support/server.ts';

const createStreamRunner =
  (storeFlags: string[]) =>
  (args: string[], input: string | Buffer = '') =>
    runCli(['stream', ...args, ...storeFlags], { input });
const parseJsonLines = (text: string) =>
  text
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));

describe.each(['--dir', '--url'])('with %s', (flag) => {
  it('appends, reads, describes, lists, truncates, closes and deletes', async () => {
    const directory = createTempDirectory();
    const stream = createStreamRunner([
      flag,
      flag === '--dir' ? directory : (await startServer(['--dir', directory])).url,
    ]);
    expect(parseJsonLines(stream(['append', 'a', '{"id":\n12345678901234567891}', '"two"']).stdout)).toEqual([
      { count: 2, firstOffset: 0, lastOffset: 1 },
    ]);
    stream(['append', 'a', '--kind', 'note'], '\ufeff3\r\n\r\n[4,\t"\u009b"]');
    expect(stream(['read', 'a']).stdout).toBe('{"id": 12345678901234567891}\n"two"\n3\n[4, "\\u009b"]\n');
    expect(parseJsonLines(stream(['read', 'a', '--after', '1', '--limit', '1', '--records']).stdout)).toEqual(
      [{ offset: 2, body: 3, kind: 'note', time: expect.any(Number) }],
    );
    stream(['truncate', 'a', '3']);
    stream(['close', 'a']);
    expect(parseJsonLines(stream(['describe', 'a']).stdout)).toMatchObject([
      { floor: 3, head: 4, closed: true },
    ]);
    expect(stream(['append', 'a'], '5\n').stderr).toMatch(/is closed.*before this: 0\. \[STREAM_CLOSED\]/);
    expect(parseJsonLines(stream(['list']).stdout)).toMatchObject([{ name: 'a' }]);
    expect(stream(['delete', 'a']).status).toBe(0);
    expect(stream(['delete', 'a'])).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('STREAM_NOT_FOUND'),
    });
  });
});

it('follows what another process appends, and ends at the close', async () => {
  const directory = createTempDirectory();
  const stream = closeAfterTest(diskStore(directory)).namespace('team').stream('a');
  await stream.append([1]);
  const child = spawn(process.execPath, [
    CLI_PATH,
    'stream',
    'read',
    'a',
    '-f',
    '--dir',
    directory,
    '--namespace',
    'team',
  ]);
  onTestFinished(() => void child.kill());
  const ended = once(child, 'close');
  let output = '';
  child.stdout.on('data', (text) => (output += text));
  await expect.poll(() => output, { timeout: 30_000 }).toBe('1\n');
  await stream.append([2]);
  await expect.poll(() => output, { timeout: 30_000 }).toBe('1\n2\n');
  await stream.close();
  expect(await ended).toEqual([0, null]);
});

it('names the line that it rejects, and the number of appended records', () => {
  const stream = createStreamRunner(['--dir', createTempDirectory()]);
  expect(stream(['append', 'a'], '1\n\n2\nthree\n4\n').stderr).toMatch(
    /^rx-tide: Line 4: .* before this: 2\. \[INVALID_BODY\]\n$/,
  );
  expect(stream(['append', 'a'], `"${'x'.repeat(3e6)}"`).stderr).toMatch(/Line 1: .*RECORD_TOO_LARGE/);
  expect(stream(['append', 'a'], Buffer.from('"caf\xe9"', 'latin1')).stderr).toMatch(/utf-8.*INVALID_BODY/);
  expect(stream(['append', 'a', '5', '1e999']).stderr).toMatch(/Infinity/);
  expect(stream(['read', 'a']).stdout).toBe('1\n2\n');
});

it('creates no store for a mistyped directory or an invalid name', () => {
  const directory = join(createTempDirectory(), 'typo');
  const stream = createStreamRunner(['--dir', directory]);
  expect(stream(['list']).stderr).toContain('There is no store in');
  expect(stream(['append', '../x', '1']).stderr).toContain('INVALID_NAME');
  expect(existsSync(directory)).toBe(false);
});

it('copies streams from a directory to a server with export and import, and reports an aborted one', async () => {
  const source = createStreamRunner(['--dir', createTempDirectory()]);
  const target = createStreamRunner(['--url', (await startServer(['--dir', createTempDirectory()])).url]);
  source(['append', 'a', '0', '{"id":9007199254740993}', '"é"']);
  source(['truncate', 'a', '1']);
  source(['append', 'b', '1']);
  source(['close', 'b', '--error', 'out of memory']);
  const exported = source(['export']).stdout;
  expect(parseJsonLines(target(['import'], exported).stdout)).toEqual([
    { name: 'a', floor: 1, head: 3 },
    { name: 'b', floor: 0, head: 1 },
  ]);
  expect(target(['export']).stdout).toBe(exported);
  expect(target(['read', 'a']).stdout).toBe('{"id":9007199254740993}\n"é"\n');
  expect(target(['read', 'b'])).toMatchObject({
    status: 1,
    stdout: '1\n',
    stderr: expect.stringContaining('out of memory'),
  });
  expect(target(['import'], exported)).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('already exists'),
  });
  target(['import', 'copy'], source(['export', 'a']).stdout);
  expect(target(['read', 'copy', '--records']).stdout).toBe(source(['read', 'a', '--records']).stdout);
});
