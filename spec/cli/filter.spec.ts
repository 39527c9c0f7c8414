import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { runCli, CLI_PATH } from '../support/cli.ts';
import { createTempDirectory } from '../support/directories.ts';
import { computeSha256 } from '../watch/support.ts';

function createDirectoryWith(content) {
  const cwd = createTempDirectory();
  writeFileSync(join(cwd, 'sales.csv'), content);
  return { cwd, filter: (...args) => runCli(['filter', 'sales.csv', '-o', 'out', ...args], { cwd }) };
}

describe('rx-tide filter', () => {
  it('prints the path of the output, and with --json that it was reused', () => {
    const { filter } = createDirectoryWith('item,price\npen,5\nink,20\ncap,30\n');
    const flags = ['-w', 'price > 10', '-w', 'item != "cap"'];
    const outputPath = filter(...flags).stdout.trim();
    expect(readFileSync(outputPath, 'utf8')).toBe('item,price\nink,20\n');
    const outputHash = computeSha256('item,price\nink,20\n');
    expect(JSON.parse(filter(...flags, '--json').stdout)).toEqual({
      outputPath,
      outputHash,
      rowCount: 1,
      reused: true,
    });
  });

  it('takes filters, a name and reader flags', () => {
    const { cwd, filter } = createDirectoryWith('item;price\npen;1,234\nink;2,500\n');
    const flags = ['--filters', '[{"op":"range","field":"price","min":2}]', '--output-name', 'expensive.csv'];
    expect(filter(...flags, '--decimal', ',').status).toBe(0);
    expect(readFileSync(join(cwd, 'out/expensive.csv'), 'utf8')).toBe('item;price\nink;2,500\n');
  });

  it('fails without a predicate', () => {
    expect(createDirectoryWith('').filter()).toMatchObject({
      status: 1,
      stdout: '',
      stderr: expect.stringContaining('exactly one'),
    });
  });

  it('removes its partial file when it is interrupted', async () => {
    const { cwd } = createDirectoryWith(`item,price\n${'pen,5\n'.repeat(100_000)}`);
    mkdirSync(join(cwd, 'out'));
    // It interrupts itself, since a signal from here could come after it has finished.
    const hook = `import { watch } from 'node:fs';
      const watcher = watch('out', () => (watcher.close(), process.kill(process.pid, 'SIGINT')));`;
    const args = [
      '--import',
      `data:text/javascript,${encodeURIComponent(hook)}`,
      CLI_PATH,
      'filter',
      'sales.csv',
    ];
    const child = spawn(process.execPath, [...args, '-o', 'out', '-w', 'price > 0'], { cwd });
    expect(await once(child, 'close')).toEqual([null, 'SIGINT']);
    expect(readdirSync(join(cwd, 'out'))).toEqual([]);
  });
});
