import { execFileSync } from 'node:child_process';
import {
  createWriteStream,
  readdirSync,
  readlinkSync,
  renameSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { gzipSync } from 'node:zlib';
import { csv } from 'rx-tide';
import { readRows } from 'rx-tide/node';
import { first, lastValueFrom, tap } from 'rxjs';
import { describe, expect, it, vi } from 'vitest';
import { createTempDirectory } from '../../support/directories.ts';
import { getReadError, getIdentity, lines, readAll, collectRows } from '../../support/reading.ts';

const LARGE = `n,word\n${lines(150_000, (index) => `${index},w${(index * 7919) % 100_003}`)}`;

function writeTestFile(name, content) {
  const path = join(createTempDirectory(), name);
  writeFileSync(path, content);
  return path;
}

describe('readRows', () => {
  it.each([
    ['a.csv', 'a,b\n1,x\n'],
    ['a b é.CSV', 'a;b\n1;x\n'],
    ['a.tsv', 'a\tb\n1\tx\n'],
    ['a.jsonl', '{"a":1,"b":"x"}\n'],
    ['a.ndjson', '{"a":1,"b":"x"}\n'],
    ['a.json', '[{"a":1,"b":"x"}]'],
  ])('reads %s, with and without gzip', async (name, text) => {
    expect(await collectRows(readRows(writeTestFile(name, text)))).toEqual([{ a: 1, b: 'x' }]);
    expect(await collectRows(readRows(writeTestFile(`${name}.gz`, gzipSync(text))))).toEqual([
      { a: 1, b: 'x' },
    ]);
  });

  it('reports progress through a gzip file, and fails if it is truncated', async () => {
    const compressed = gzipSync(LARGE);
    const { pages, rows } = await readAll(readRows(writeTestFile('a.csv.gz', compressed)));
    expect(rows).toHaveLength(150_000);
    expect(pages[pages.length >> 1].progress).toBeCloseTo(0.5, 0);
    expect(
      await getReadError(readRows(writeTestFile('a.csv.gz', compressed.subarray(0, -99)))),
    ).toMatchObject({
      code: 'READ_FAILED',
    });
  });

  it('reads a stream or a pipe once, with a format', async () => {
    const pipe = join(createTempDirectory(), 'pipe');
    execFileSync('mkfifo', [pipe]);
    createWriteStream(pipe).end('a\n1\n');
    for (const input of [pipe, Readable.from(['a\n', Buffer.from('1\n')])]) {
      expect(() => readRows(input)).toThrow(expect.objectContaining({ code: 'UNKNOWN_FORMAT' }));
      const source = readRows(input, { format: 'csv' });
      expect(await collectRows(source)).toEqual([{ a: 1 }]);
      expect(await getReadError(source)).toMatchObject({ code: 'NOT_REPEATABLE' });
    }
  });

  it('names the cause for an invalid path or option', async () => {
    const directory = createTempDirectory();
    for (const name of ['a.csv', 'a.csv.gz']) {
      expect(await getReadError(readRows(join(directory, name)))).toMatchObject({ code: 'FILE_NOT_FOUND' });
    }
    expect((await getReadError(readRows(directory, { format: 'csv' }))).message).toContain('a directory');
    expect(() => readRows(directory)).toThrow('a directory');
    expect(() => readRows('a.json', { delimiter: ';' })).toThrow('delimiter is an option for CSV');
    expect((await getReadError(readRows(writeTestFile('a.csv', 'a,b\n1,2\n3\n')))).message).toMatch(
      /a\.csv line 3: /,
    );
  });

  it.each([
    ['is edited', (path) => writeFileSync(path, 'X', { flag: 'r+' })],
    ['shrinks', (path) => truncateSync(path, 7)],
    ['is replaced', (path) => renameSync(writeTestFile('b.csv', LARGE), path)],
  ])('fails when the file %s during the read', async (_, change) => {
    const path = writeTestFile('a.csv', LARGE);
    const source = readRows(path).pipe(tap((page) => page.offsets[0] === 0 && change(path)));
    expect(await getReadError(source)).toMatchObject({ code: 'SOURCE_CHANGED' });
  });

  it('derives its identity from the content, and verifies it on a read', async () => {
    const path = writeTestFile('a.csv', 'a\n1\n');
    const source = readRows(path);
    const identity = await getIdentity(source);
    expect(identity).toBe(await getIdentity(csv('a\n1\n')));
    expect((await readAll(source, { identity })).rows).toEqual([{ a: 1 }]);
    writeFileSync(path, 'a\n2\n');
    expect(await readAll(source, { identity })).toMatchObject({
      rows: [],
      error: { code: 'SOURCE_CHANGED' },
    });
  });

  it.runIf(process.platform === 'linux').each(['a.csv', 'a.csv.gz'])(
    'closes %s on unsubscribe',
    async (name) => {
      const path = writeTestFile(name, name.endsWith('gz') ? gzipSync(LARGE) : LARGE);
      const isOpen = () =>
        readdirSync('/proc/self/fd').some((fd) => {
          try {
            return readlinkSync(`/proc/self/fd/${fd}`) === path;
          } catch {
            return false;
          }
        });
      const sawOpen = readRows(path).pipe(first((page) => page.values.length > 0 && isOpen()));
      await lastValueFrom(sawOpen);
      await vi.waitFor(() => expect(isOpen()).toBe(false), 20_000);
    },
  );
});
