import * as fc from 'fast-check';
import { concatPages, mapRecords, ndjson, processBuffered, takeRecords } from 'rx-tide';
import { lastValueFrom, map } from 'rxjs';
import { describe, expect, it, vi } from 'vitest';
import { getCell } from '../../../src/core/columns.ts';
import { describeSource } from '../../../src/core/source.ts';
import { ColumnStore } from '../../../src/engine/column-store.ts';
import { Transposer } from '../../../src/engine/transposer.ts';
import { skipValue } from '../../../src/sources/json/values.ts';
import { createChunkedStream, lines } from '../../support/reading.ts';

const COUNT = { aggregate: { n: { op: 'count' } } } as const;
const SUM = { aggregate: { total: { op: 'sum', field: 'a' } } } as const;

/** Returns what the engine sees of `columns`. With `rows`, every line is read by `JSON.parse`. */
async function readCells(source: any, columns: string[], options: object) {
  const transposer = new Transposer(columns);
  const events: unknown[] = [];
  function addPage(page: any) {
    const batch = transposer.createBatch(page);
    if (page.skipped) events.push([page.lastOffset, page.skipped]);
    for (let row = 0; row < batch.rowCount; row++) {
      const cells = columns.map((name) => [
        getCell(batch.getColumn(name), row),
        batch.hasField!(name, row + 1, row),
      ]);
      events.push([batch.getOffset(row), batch.getLocation!(row).line, cells]);
    }
  }
  await lastValueFrom(
    describeSource(source)
      .open({ columns, ...options })
      .pipe(map(addPage)),
  ).catch((error) => events.push([error.code, error.message, error.details]));
  return events;
}

const blank = fc.constantFrom('', '', '', '', ' ', '\t ');
const key = fc.constantFrom('"a"', '"b"', '"A"', '"\\u0061"', '"a.b"', '"é"', '"__proto__"', '""', '"0"');
const scalar = fc.oneof(
  fc.constantFrom(
    'null',
    'true',
    'false',
    '-0',
    '0.0',
    '1e999',
    '-1E+2',
    '1e-999',
    '""',
    '" x "',
    '"NA"',
    '"12"',
  ),
  fc.constantFrom(
    '9007199254740993',
    '-9007199254740992',
    '1234567890123456.5',
    '"\\ud800"',
    '"\\/\\u00E9\\n"',
  ),
  fc.double({ noNaN: true, noDefaultInfinity: true }).map(String),
  fc.integer().map((cents) => String(cents / 100)),
  fc.string({ unit: 'binary', maxLength: 6 }).map((text) => JSON.stringify(text)),
);
const { object, value } = fc.letrec<{ object: string; value: string }>((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    { arbitrary: scalar, weight: 5 },
    { arbitrary: tie('object'), weight: 2 },
    {
      arbitrary: fc.array(tie('value'), { maxLength: 2 }).map((items) => `[${items.join(', ')}]`),
      weight: 1,
    },
  ),
  object: fc
    .array(fc.tuple(key, blank, tie('value')), { maxLength: 3 })
    .map((entries) => `{${entries.map(([name, space, text]) => `${space}${name}:${space}${text}`).join()}}`),
}));
const mutate = (text: fc.Arbitrary<string>) =>
  fc
    .tuple(text, fc.nat(), fc.nat(1), fc.constantFrom('', ...'"\\,:{}[]0-+.eu x\t\x01\x7fé'.split('')))
    .map(([source, index, length, char]) =>
      source
        .split('')
        .toSpliced(index % source.length, length, char)
        .join(''),
    );
const fields = fc.uniqueArray(
  fc.constantFrom('a', 'b', 'B', 'É', 'a.b', 'a.a.b', 'b.0', 'b.length', '__proto__', 'toString', 'c'),
  { maxLength: 3 },
);

describe('NDJSON with column pushdown', () => {
  it('has the cells, offsets, lines and errors of JSON.parse', async () => {
    // Each line is followed by a changed copy, which mostly has the shape that was just learned.
    const group = fc
      .oneof({ arbitrary: object, weight: 8 }, { arbitrary: value, weight: 1 })
      .chain((line) => fc.tuple(fc.constant(line), mutate(fc.constant(line)), blank, fc.constant(line)));
    await fc.assert(
      fc.asyncProperty(
        fc.array(group, { maxLength: 30, size: 'max' }),
        fields,
        fc.constantFrom('\n', '\r\n', '\r'),
        fc.constantFrom('skip', 'skip', 'error'),
        fc.integer({ min: -1, max: 3 }),
        fc.constantFrom(7, 500, 1e6, 1e6),
        async (groups, columns, terminator, onMalformed, after, chunkSize) => {
          const content = groups.flat().join(terminator);
          const read = (rows: boolean) =>
            readCells(
              ndjson(createChunkedStream(content, [rows ? 1e6 : chunkSize]), { onMalformed, after }),
              columns,
              { rows },
            );
          expect(await read(false)).toEqual(await read(true));
        },
      ),
      { seed: 16, numRuns: 120 },
    );
  });

  it('accepts exactly the values that JSON.parse accepts', async () => {
    await fc.assert(
      fc.property(fc.oneof(value, mutate(value), mutate(mutate(object))), (source) => {
        const text = source.replace(/^[ \t]+|[ \t]+$/g, '');
        const bytes = new TextEncoder().encode(`${text}\n\0\0\0\0\0\0\0\0`);
        let isValid = true;
        try {
          JSON.parse(text);
        } catch {
          isValid = false;
        }
        expect(skipValue(new DataView(bytes.buffer), 0, 64) === bytes.length - 9).toBe(isValid);
      }),
      { seed: 16, numRuns: 4000 },
    );
  });

  it('does not parse lines whose shape it has learned', async () => {
    const content = lines(5000, (index) =>
      JSON.stringify({
        tags: [index],
        user: { name: `u${index % 2}` },
        note: index % 3 ? undefined : 'x',
        a: 1.5,
      }),
    );
    using parse = vi.spyOn(JSON, 'parse');
    const { rows } = await processBuffered(ndjson(content), { ...SUM, groupBy: ['user.name'] });
    expect(rows.map(({ total }) => total)).toEqual([3750, 3750]);
    expect(parse.mock.calls.length).toBeLessThan(50);
  });

  it.each([
    ['keys that never repeat', lines(1500, (index) => `{"k${index}":1,"a":2}`), 3000],
    ['deep nesting', `{"b":[],"a":1}\n{"b":${'['.repeat(500)}${']'.repeat(500)},"a":2}`, 3],
    ['very many keys', `{${Array.from({ length: 2000 }, (_, index) => `"k${index}":0`).join()},"a":4}`, 4],
  ])('reads lines with %s', async (_, content, total) => {
    expect((await processBuffered(ndjson(content), SUM)).rows).toEqual([{ total }]);
  });

  it('fails at a line that is too long, or not UTF-8 in a field that is not named', async () => {
    const long = ndjson(`{"a":1,"b":""}\n{"a":1,"b":"${'x'.repeat(50)}"}\n`, {
      maxRecordBytes: 40,
      onMalformed: 'skip',
    });
    await expect(processBuffered(long, SUM)).rejects.toMatchObject({
      code: 'INPUT_TOO_LARGE',
      details: { line: 2 },
    });
    const latin1 = ndjson(Buffer.from('{"a":1,"b":""}\n{"a":1,"b":"é"}\n', 'latin1'));
    await expect(processBuffered(latin1, SUM)).rejects.toMatchObject({
      code: 'BAD_ENCODING',
      details: { line: 2 },
    });
  });

  it('reports a field that no record has, and a typo', async () => {
    expect((await processBuffered(ndjson('{"b":1}\n{"b":2}\n'), SUM)).issues).toMatchObject([
      { code: 'UNKNOWN_COLUMN', field: 'a', count: 2 },
    ]);
    expect((await processBuffered(ndjson('{"b":1}\n{"a":null}\n'), SUM)).issues).toEqual([]);
    await expect(
      processBuffered(ndjson('{"region":1}\n'), { ...COUNT, groupBy: ['regoin'] }),
    ).rejects.toMatchObject({
      code: 'UNKNOWN_COLUMN',
      details: { nearest: 'region' },
    });
  });

  it('keeps missing fields in a copy of its columns', async () => {
    const store = new ColumnStore(['a', 'c']);
    const pages = describeSource(ndjson('{"b":1}\n{"a":null}\n')).open({ columns: ['a', 'c'] });
    await pages.forEach((page: any) => store.append(page));
    const { hasField, parseRecord } = store.replay().find(({ batch }) => batch!.rowCount > 0)!.batch!;
    expect([hasField!('a', 1), hasField!('a', 2), hasField!('c', 2)]).toEqual([false, true, false]);
    expect(parseRecord!(0)).toEqual({ b: 1 });
  });
});

describe(`onMalformed: 'skip'`, () => {
  const content = Buffer.from('{"a":1}\n{"a":\n{"a":2}\n\n{"a":"é"}\n{"a":4}\n{"a', 'latin1');
  const read = (after?: number) => ndjson(content, { onMalformed: 'skip', after });

  it.each([
    ['columns', read(), 7, 3, 2],
    ['records', read().pipe(mapRecords((row) => row)), 7, 3, 2],
    ['pages from an RxJS operator', read().pipe(map((page) => page)), 7, 3, 2],
    ['a read that stops early', read().pipe(takeRecords({ maxRecords: 2 })), 3, 1, 2],
    ['a resumed read', read(1), 6, 2, 5],
    ['a concatenation', concatPages(read(), read(), { after: 1 }), 13, 5, 5],
  ])('counts the lines in issues, over %s', async (_, source: any, total, count, line) => {
    const { rows, issues } = await processBuffered(source, SUM);
    expect(rows).toEqual([{ total }]);
    expect(issues).toEqual([
      { code: 'MALFORMED_JSON', field: '', count, message: expect.stringMatching(`^Line ${line}: `) },
    ]);
  });

  it('counts each line once in a request with two passes', async () => {
    const request = { attributes: { z: { op: 'zscore', field: 'a' } } } as any;
    expect((await processBuffered(read(), request)).issues).toMatchObject([{ count: 3 }]);
  });
});
