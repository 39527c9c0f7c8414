import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gzipSync, zstdCompressSync, zstdDecompressSync } from 'node:zlib';
import { csv, json, ndjson, processBuffered } from 'rx-tide';
import { filterToFile, readRows } from 'rx-tide/node';
import { describe, expect, it } from 'vitest';
import { createTempDirectory } from '../../support/directories.ts';
import { collectRows, createChunkedStream, getReadError, lines, readAll } from '../../support/reading.ts';

const SUM = { aggregate: { total: { op: 'sum', field: 'a' } } } as const;
const LINES = lines(20_000, (index) => `{"a":${index},"b":"${Math.sin(index)}"}`);
const TOTAL = [{ total: (19_999 * 20_000) / 2 }];

function writeTestFile(name: string, content: string | Uint8Array) {
  const path = join(createTempDirectory(), name);
  writeFileSync(path, content);
  return path;
}

describe('NDJSON in a file named .json', () => {
  it('is read, in any chunks', async () => {
    expect((await processBuffered(readRows(writeTestFile('log.json', LINES)), SUM)).rows).toEqual(TOTAL);
    const stream = createChunkedStream('\ufeff\r\n{"a":[1]}\r\n\r\n{"a":2}', [1]);
    expect(await collectRows(json(stream))).toEqual([{ a: [1] }, { a: 2 }]);
  });

  it('reports or skips a broken line', async () => {
    const content = '\n{"a":1}\n{"a"\n{"a":2}\n';
    expect(await getReadError(json(content))).toMatchObject({ code: 'MALFORMED_JSON', details: { line: 3 } });
    expect(await collectRows(json(content, { onMalformed: 'skip' }))).toEqual([{ a: 1 }, { a: 2 }]);
  });

  it.each(['{"data":[{"a":1}]}\n\n', '{\n"data":[{"a":1}]\n}\n'])(
    'is not the single object %j',
    async (content) => {
      expect(await getReadError(json(content))).toMatchObject({ details: { option: 'rowsAt' } });
    },
  );
});

describe('compressed files', () => {
  it('decompresses a File named .gz, with progress', async () => {
    const file = new File([gzipSync(LINES)], 'log.ndjson.gz');
    expect((await processBuffered(ndjson(file), SUM)).rows).toEqual(TOTAL);
    expect((await readAll(ndjson(file))).pages.some(({ progress }) => progress > 0 && progress < 1)).toBe(
      true,
    );
    expect(await collectRows(csv(new File([gzipSync('a,b\n1,x\n')], 'a.CSV.GZ')))).toEqual([
      { a: 1, b: 'x' },
    ]);
  });

  it('reads a .gz input that is already decompressed', async () => {
    expect(await collectRows(ndjson(new File(['{"a":1}\n'], 'log.ndjson.gz')))).toEqual([{ a: 1 }]);
  });

  it('fails if the file is truncated', async () => {
    const file = new File([gzipSync(LINES).subarray(0, -99)], 'log.ndjson.gz');
    const path = writeTestFile('log.ndjson.zst', zstdCompressSync(LINES).subarray(0, -99));
    for (const source of [ndjson(file, { onMalformed: 'skip' }), readRows(path)])
      expect(await getReadError(source)).toMatchObject({ code: 'READ_FAILED' });
  });

  it('reads every frame of a .zst file', async () => {
    const frames = [LINES.slice(0, 1000), LINES.slice(1000)].map((part) => zstdCompressSync(part));
    const path = writeTestFile('log.jsonl.zst', Buffer.concat(frames));
    expect((await processBuffered(readRows(path), SUM)).rows).toEqual(TOTAL);
  });

  it('filters NDJSON in a .json.zst file to a compressed array', async () => {
    const path = writeTestFile('log.json.zst', zstdCompressSync('{"a":1}\r\n{"a":2}\r\n{"a":3}'));
    const { outputPath } = await filterToFile({
      sourcePath: path,
      where: 'a > 1',
      outputDir: join(dirname(path), 'output'),
    });
    expect(outputPath).toMatch(/\.json\.zst$/);
    expect(zstdDecompressSync(readFileSync(outputPath)).toString()).toBe('[\n{"a":2},\n{"a":3}\n]\n');
  });
});
