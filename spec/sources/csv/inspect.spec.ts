import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { csv, inspectCsv, ndjson } from 'rx-tide';
import { readRows } from 'rx-tide/node';
import { describe, expect, it } from 'vitest';
import { createBytesInput } from '../../../src/sources/bytes/memory-input.ts';
import { createCsvRangeReader } from '../../../src/sources/csv/csv.ts';
import { createTempDirectory } from '../../support/directories.ts';
import { collectRows, createChunkedStream, getReadError, lines, readAll } from '../../support/reading.ts';

const REPORT =
  'Sales\n\nday;price;zip\n;(EUR);\n13/03/2024;2,50 €;00501\n14/03/2024;4 €;10001\nTotal;6,50 €;\n';

describe('inspectCsv', () => {
  it('returns the delimiter, the header line, the column types and the skipped rows as frozen JSON', async () => {
    const dialect = await inspectCsv(REPORT, { unitsRow: 'skip', totalRow: 'skip' });
    expect(dialect).toMatchObject({
      encoding: 'utf-8',
      delimiter: ';',
      headerLine: 3,
      dataLine: 5,
      dataOffset: REPORT.indexOf('13/'),
      columns: [
        { name: 'day', type: 'date', dateOrder: 'dmy' },
        { name: 'price', type: 'number', numberFormat: { decimal: ',', unit: '€' } },
        { name: 'zip', type: 'text' },
      ],
      skippedRows: [
        { line: 1, reason: 'title' },
        { line: 4, reason: 'units' },
        { line: 7, reason: 'summary' },
      ],
    });
    expect(JSON.parse(JSON.stringify(dialect))).toStrictEqual(dialect);
    expect([dialect, dialect.columns, dialect.columns[1].numberFormat].every(Object.isFrozen)).toBe(true);
  });

  it('reads only the head of an endless stream', async () => {
    const start = (controller) => controller.enqueue(Buffer.from('a,b\n'));
    const pull = (controller) => controller.enqueue(Buffer.from('1,x\n'.repeat(100)));
    expect((await inspectCsv(new ReadableStream({ start, pull }))).columns.map(({ type }) => type)).toEqual([
      'number',
      'text',
    ]);
  });

  it('uses the tail for what the head leaves undetermined, even if the tail starts inside a quoted cell', async () => {
    const createRows = (count, cells) => lines(count, () => `${cells},"two\n""lines"", x\n"`);
    const text = `late,day,note\n${createRows(60_000, ',01/02/2024')}${createRows(1, '5,13/02/2024')}`;
    const path = join(createTempDirectory(), 'late.csv');
    writeFileSync(path, text);
    for (const input of [text, Buffer.from(text), new Blob([text]), readRows(path)])
      expect((await inspectCsv(input)).columns).toMatchObject([
        { type: 'number' },
        { type: 'date', dateOrder: 'dmy' },
        { type: 'text' },
      ]);
    expect((await inspectCsv(createChunkedStream(text, [1e7]))).columns[0].type).toBe('unknown');
  });

  it('returns null for an empty input, and rejects what it cannot inspect', async () => {
    expect(await inspectCsv('\n')).toBeNull();
    await expect(inspectCsv('1,2\n3,4\n')).rejects.toMatchObject({ code: 'AMBIGUOUS_INPUT' });
    await expect(inspectCsv(ndjson('{"a":1}\n'))).rejects.toThrow('not a CSV source');
    await expect(inspectCsv(csv('a\n1\n'), { header: 1 })).rejects.toMatchObject({ code: 'INVALID_OPTION' });
  });
});

describe('a byte range that is read with the dialect of its file', () => {
  const readRange = (text, dialect, line) =>
    createCsvRangeReader(createBytesInput(Buffer.from(text)), {}, structuredClone(dialect), line);

  it('has the rows and line numbers of a complete read', async () => {
    const record = fc.constantFrom(
      'x;1.234;01/02/2024\n',
      '"a\nb";2,5;13/02/2024\r\n',
      'k;n;day\n',
      '\n',
      'y;NA;\n',
    );
    await fc.assert(
      fc.asyncProperty(fc.array(record), fc.array(record), async (before, after) => {
        const head = `k;n;day\nz;0,5;20/01/2024\n${before.join('')}`;
        const text = head + after.join('');
        const expected = await readAll(csv(text), { columns: [], rows: true });
        const firstLine = head.split('\n').length;
        const range = await readAll(readRange(after.join(''), await inspectCsv(text), firstLine), {
          columns: [],
          rows: true,
        });
        const start = expected.lines.filter((line) => line < firstLine).length;
        expect([range.rows, range.lines, range.error]).toEqual([
          expected.rows.slice(start),
          expected.lines.slice(start),
          undefined,
        ]);
      }),
    );
  });

  it('fails at a row that could be a total', async () => {
    const dialect = await inspectCsv('k,n\na,1\n');
    expect(await collectRows(readRange('b,2\n', dialect, 3))).toEqual([{ k: 'b', n: 2 }]);
    expect(await getReadError(readRange('Total,9\nb,2\n', dialect, 3))).toMatchObject({ code: 'TOTAL_ROW' });
  });
});
