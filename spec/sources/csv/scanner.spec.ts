import { readdirSync, readFileSync } from 'node:fs';
import { parse } from 'csv-parse/sync';
import * as fc from 'fast-check';
import { csv, json, ndjson, TideError } from 'rx-tide';
import { readRows } from 'rx-tide/node';
import { describe, expect, it } from 'vitest';
import { getDatasetPath } from '../../support/directories.ts';
import { createChunkedStream, lines, readAll, collectRows } from '../../support/reading.ts';

const chunkSizes = fc.array(fc.integer({ min: 1, max: 90 }), { minLength: 1, maxLength: 5 });
const stringOf = (units, maxLength) => fc.string({ unit: fc.constantFrom(...units), maxLength, size: 'max' });
const nullIfEmpty = (row) =>
  Object.fromEntries(Object.entries(row).map(([name, cell]) => [name, cell || null]));
const summarize = ({ rows, offsets, cells, lines: numbers, raw, error }) => ({
  seen: [rows, offsets, cells, numbers, raw],
  error: error && `${error.code} ${error.message}`,
});

describe('the scanner', () => {
  const cell = fc.tuple(
    fc.oneof(stringOf(Array.from('ab1 ,;|\t"\r\né€😀'), 6), stringOf(Array.from('abcdefghij,"'), 70)),
    fc.boolean(),
  );
  const table = fc.record({
    rows: fc.integer({ min: 1, max: 5 }).chain((width) =>
      fc.array(fc.array(cell, { minLength: width, maxLength: width }), {
        minLength: 1,
        maxLength: 60,
        size: 'max',
      }),
    ),
    delimiter: fc.constantFrom(',', ';', '\t', '|'),
    ends: fc.array(fc.constantFrom('\n', '\r\n', '\r', '\n\n'), { minLength: 1 }),
  });

  it('agrees with csv-parse, for any chunking', { tags: 'slow' }, async () => {
    await fc.assert(
      fc.asyncProperty(table, chunkSizes, async ({ rows, delimiter, ends }, sizes) => {
        const write = ([text, quoted]) =>
          quoted || /["\r\n]|^\s|\s$/.test(text) || text.includes(delimiter)
            ? `"${text.replaceAll('"', '""')}"`
            : text;
        const written = [rows[0].map((_, at) => `c${at}`), ...rows.map((row) => row.map(write))];
        const text = written.map((row, at) => row.join(delimiter) + ends[at % ends.length]).join('');
        const options = {
          delimiter,
          columns: true,
          skip_empty_lines: true,
          record_delimiter: ['\r\n', '\n', '\r'],
        };
        const expected = parse(text, options)
          .filter((row) => Object.values(row).some(Boolean))
          .map(nullIfEmpty);
        const readOptions = { delimiter, header: true, types: 'text' } as const;
        expect(await collectRows(csv(text, readOptions))).toEqual(expected);
        expect(await collectRows(csv(createChunkedStream(text, sizes), readOptions))).toEqual(expected);
      }),
      { numRuns: 300 },
    );
  });

  it('agrees with csv-parse on ragged rows', async () => {
    const rows = lines(9000, (at) =>
      [at, `k${at % 7}`, `"${at / 4}"`, 'extra'].slice(0, 1 + ((at * 7) % 4)).join(),
    );
    const text = `id,key,price\n${rows}`;
    const expected = parse(text, { from_line: 2, relax_column_count: true }).map(([id, key, price]) => ({
      id: Number(id),
      key: key ?? null,
      price: price === undefined ? null : Number(price),
    }));
    expect(await collectRows(csv(createChunkedStream(text, [7777]), { ragged: true }))).toEqual(expected);
  });

  const spectrum = new URL('../../../node_modules/csv-spectrum/', import.meta.url);
  // The expected file of location_coordinates does not match its CSV.
  const cases = readdirSync(new URL('csvs', spectrum)).filter((name) => !name.startsWith('location_'));
  it.each(cases)('reads %s of csv-spectrum', async (name) => {
    const expected = JSON.parse(
      readFileSync(new URL(`json/${name.replace('csv', 'json')}`, spectrum), 'utf8'),
    );
    const rows = await collectRows(readRows(new URL(`csvs/${name}`, spectrum), { types: 'text' }));
    expect(rows).toEqual(expected.map(nullIfEmpty));
  });

  it.each(readdirSync(getDatasetPath('')).filter((name) => /\.[ct]sv$/.test(name)))(
    'reads the real %s',
    async (name) => {
      const delimiter = name.endsWith('tsv') ? '\t' : ',';
      const expected = parse(readFileSync(getDatasetPath(name)), {
        columns: true,
        delimiter,
        bom: true,
        trim: true,
      });
      const rows = await collectRows(readRows(getDatasetPath(name)));
      expect(rows).toHaveLength(expected.length);
      expect(Object.keys(rows[0])).toEqual(Object.keys(expected[0]));
      const asUtc = (text) =>
        Date.parse(/(Z|[+-]\d\d:\d\d)$/.test(text) ? text : `${text.replace('T', ' ')} UTC`);
      const agrees = (value, text) =>
        typeof value === 'number'
          ? value === Number(text) && !/^0\d/.test(text)
          : String(value ?? '').toLowerCase() === text.toLowerCase() || asUtc(value) === asUtc(text);
      const wrong = rows.find(
        (row, at) => !Object.keys(row).every((key) => agrees(row[key], expected[at][key])),
      );
      expect(wrong).toBeUndefined();
    },
  );

  it('reports the line and the bytes of each record', async () => {
    const seen = await readAll(csv('\ufeffSales\r\n\r\na,b\r\n1,"x\ny"\r\n\n2, z'), { raw: true });
    expect(seen).toMatchObject({
      preamble: '\ufeffSales\r\n\r\na,b\r\n',
      raw: ['1,"x\ny"\r\n', '2, z'],
      lines: [4, 7],
    });
  });
});

describe('requested columns', () => {
  const text = `id,key,word,price,day\n${lines(90_000, (index) => `é${index}😀,k${(index * 7) % 40_000},w${index % 3},${['1.5', '', 'NA', '"7"'][index % 4]},${1 + (index % 28)} Mar 2024`)}`;

  it('equal the row values, also after a dictionary reset', async () => {
    const columns = ['day', 'price', 'id', 'KEY', 'word', 'id'];
    const expected = Array.from({ length: 90_000 }, (_, at) => [
      `2024-03-${String(1 + (at % 28)).padStart(2, '0')}`,
      [1.5, null, 'NA', 7][at % 4],
      `é${at}😀`,
      `k${(at * 7) % 40_000}`,
      `w${at % 3}`,
      `é${at}😀`,
    ]);
    const { cells, rows, pages } = await readAll(csv(text), { columns });
    expect(JSON.stringify(cells)).toBe(JSON.stringify(expected));
    expect(rows).toEqual([]);
    expect(pages[1].batch.getColumn('day').codes).toBeInstanceOf(Int32Array);
    expect(pages.at(-2).batch.getColumn('word').dictionary).toBe(pages[1].batch.getColumn('word').dictionary);
    const whole = (await collectRows(csv(text))).map((row) => columns.map((name) => row[name.toLowerCase()]));
    expect(JSON.stringify(whole)).toBe(JSON.stringify(expected));
  });

  it('may be none, or come with the rows', async () => {
    expect(await readAll(csv('a,b\n1,x\n'), { columns: [] })).toMatchObject({
      offsets: [0],
      cells: [[]],
      rows: [],
    });
    expect(await readAll(csv('a,b\n1,x\n'), { columns: ['B'], rows: true })).toMatchObject({
      cells: [['x']],
      rows: [{ a: 1, b: 'x' }],
    });
  });
});

describe('any bytes', () => {
  const pieces = [
    ...Array.from(',,,;\t|""\n\n\r .-{}[]:\\é\0\x1f'),
    '1',
    '2,5',
    '1,234',
    '3/4/2024',
    'a',
    'Total',
    '#',
    '\n\n',
    'sep=',
    '"a":',
    '{"a":1}',
    '{"a":1},',
  ];
  const noise = fc.oneof(
    stringOf(pieces, 40).map((text) => Buffer.from(text)),
    fc.uint8Array({ maxLength: 60 }),
  );
  const validPrefixes = {
    csv: [csv, ['', 'a,b\n', `a,b\n${lines(1100, (index) => `${index},x`)}`]],
    ndjson: [ndjson, ['', '{"a":1}\r\n']],
    json: [json, ['', '[', '[{"a":1},\r\n{"a":2},']],
  };

  it.each(Object.keys(validPrefixes))(
    'produce in %s the same rows or the same typed error, for any chunking',
    { tags: 'slow' },
    async (name) => {
      const [reader, starts] = validPrefixes[name];
      const ofCsv = {
        ragged: fc.boolean(),
        header: fc.constantFrom<any>(true, false, 2, ['x', 'y']),
        totalRow: fc.constant('skip'),
      };
      const options = fc.record(
        { maxRecordBytes: fc.constant(12), after: fc.nat(2), ...(name === 'csv' ? ofCsv : {}) },
        { requiredKeys: [] },
      );
      await fc.assert(
        fc.asyncProperty(
          fc.constantFrom<string>(...starts),
          noise,
          chunkSizes,
          options,
          async (start, tail, sizes, readOptions) => {
            const bytes = Buffer.concat([Buffer.from(start), tail]);
            const whole = await readAll(reader(bytes, readOptions), { raw: true });
            if (whole.error) expect(whole.error).toBeInstanceOf(TideError);
            else expect(whole.pages.at(-1).stop).toBe('Done');
            const chunks = createChunkedStream(
              bytes,
              start.length > 100 ? [start.length - 9, ...Array(99).fill((sizes[0] % 7) + 1)] : sizes,
            );
            const cut = await readAll(reader(chunks, readOptions), { raw: true });
            expect(JSON.stringify(summarize(cut))).toBe(JSON.stringify(summarize(whole)));
          },
        ),
        { numRuns: 1000 },
      );
    },
  );
});
