import * as fc from 'fast-check';
import { csv } from 'rx-tide';
import { describe, expect, it } from 'vitest';
import { getReadError, createChunkedStream, lines, readAll, collectRows } from '../../support/reading.ts';

const CLEAN = 'city,day,price\nRome,2024-03-01,1234.5\nOslo,2024-03-13,-2\n';
const ROWS = [
  { city: 'Rome', day: '2024-03-01', price: 1234.5 },
  { city: 'Oslo', day: '2024-03-13', price: -2 },
];
const GERMAN = 'city;day;price\nRome;01.03.2024;1.234,5\nOslo;13.03.2024;−2\n';

describe('a formatting variant produces the rows of the clean file', () => {
  it.each(
    Object.entries({
      clean: CLEAN,
      'a byte order mark': `\ufeff${CLEAN}`,
      CRLF: CLEAN.replaceAll('\n', '\r\n'),
      CR: CLEAN.replaceAll('\n', '\r'),
      'mixed line ends': CLEAN.replace('\n', '\r').replace('\n', '\r\n'),
      'no final newline': CLEAN.trim(),
      'blank rows': `\n \n${CLEAN.replaceAll('\n', '\n\n \t\n')}`,
      'rows of empty cells': `,,\n${CLEAN.replaceAll('\n', '\n, ,""\n,\n')}`,
      semicolons: CLEAN.replaceAll(',', ';'),
      tabs: CLEAN.replaceAll(',', '\t'),
      pipes: CLEAN.replaceAll(',', '|'),
      'a sep line': `sep=:\r\n${CLEAN.replaceAll(',', ':')}`,
      'all in quotes': CLEAN.replace(/[^,\n]+/g, '"$&"'),
      'quotes and semicolons': CLEAN.replace(/[^,\n]+/g, '"$&"').replaceAll(',', ';'),
      spaces: CLEAN.replace(/[^,\n]+/g, ' $&  '),
      'spaces around quotes': CLEAN.replace(/[^,\n]+/g, ' "$&" '),
      'a title': `Report\n${CLEAN}`,
      'a title with a comma': `Sales, March\n${CLEAN}`,
      'a title with many commas': `Sales, costs, gains, losses\n\n${CLEAN}`,
      'a padded title': `Report,,\n,,\n${CLEAN}`,
      'details above': `Account,12345\nFrom,2024-03-01\n\n${CLEAN}`,
      comments: `# Exported: March 1, 2024, 10:00\n# Source: till\n${CLEAN}`,
      'names of groups above': `Where,,Values\n${CLEAN}`,
      'a title as wide as the table': `Sales, Europe, March\n\n${CLEAN}`,
      'padded details above': `Report,Sales,\nAccount,123,\n,,\n${CLEAN}`,
      'a rule beneath the header': CLEAN.replace('\n', '\n----,---,-----\n'),
      'two files joined': CLEAN.replace('Oslo', 'city,day,price\nOslo'),
      'two files of a spreadsheet joined': `\ufeff${CLEAN.replace('Oslo', '\ufeffcity,day,price\r\nOslo')}`,
      'a trailing separator': CLEAN.replaceAll('\n', ',\n'),
      'a trailing separator on the header': CLEAN.replace('\n', ',\n'),
      'a trailing separator on the rows': CLEAN.replace(/\d\n/g, (end) => `${end[0]},\n`),
      'German formats': GERMAN,
      'a title with a comma over decimal commas': `Umsatz, März\n${GERMAN.replace('−2', '-2,0')}`,
      'negatives in brackets': CLEAN.replace('-2\n', '(2)\n'),
      'a trailing minus': CLEAN.replace('-2\n', '2.0-\n'),
      'full-width digits': CLEAN.replace('1234.5', '１２３４．５'),
      'thousands commas': CLEAN.replace('1234.5', '"1,234.5"'),
      'thousands spaces': CLEAN.replace('1234.5', '"1\u00a0234,5"'),
      'the month first': CLEAN.replace('2024-03-01', '3/1/2024').replace('2024-03-13', '3/13/2024'),
      'the day first': CLEAN.replace('2024-03-01', '1/3/2024').replace('2024-03-13', '13/3/2024'),
      'names of months': CLEAN.replace('2024-03-01', '1 Mar 2024').replace('2024-03-13', '"Mar 13, 2024"'),
    }),
  )('%s', async (_, text) => {
    expect(await collectRows(csv(text))).toEqual(ROWS);
    expect(await collectRows(csv(createChunkedStream(text, [1])))).toEqual(ROWS);
  });
});

describe('the header', () => {
  it.each([
    ['Staff list\nname,city\nAnn,Rome\n', [{ name: 'Ann', city: 'Rome' }]],
    ['Staff\n\nname,city\nAnn,Rome\n', [{ name: 'Ann', city: 'Rome' }]],
    ['Staff\nname,city,team\nAnn,Rome,red\n', [{ name: 'Ann', city: 'Rome', team: 'red' }]],
    ['Staff,\nname,city\nAnn,Rome\n', [{ name: 'Ann', city: 'Rome' }]],
    ['Prices\n\nprice\n1\n2\n', [{ price: 1 }, { price: 2 }]],
    ['name\n\nAnn\nBob\n', [{ name: 'Ann' }, { name: 'Bob' }]],
    ['preis\n1,5\n2,25\n', [{ preis: 1.5 }, { preis: 2.25 }]],
    ['note\na;b\nc\nd\n', [{ note: 'a;b' }, { note: 'c' }, { note: 'd' }]],
    [',name\n0,Ann\n', [{ column1: 0, name: 'Ann' }]],
    [',name\nr1,Ann\n', [{ column1: 'r1', name: 'Ann' }]],
    ['#,name\n1,Ann\n', [{ '#': 1, name: 'Ann' }]],
    ['# made today\n#id,name\n1,Ann\n', [{ '#id': 1, name: 'Ann' }]],
    ['land,2020,2021\nNO,1.5,2\n', [{ land: 'NO', 2020: 1.5, 2021: 2 }]],
    ['Name;Preis, EUR\nTee;1,5\n', [{ Name: 'Tee', 'Preis, EUR': 1.5 }]],
    [
      'id,tags\n1,a;b;c\n2,d;e;f\n',
      [
        { id: 1, tags: 'a;b;c' },
        { id: 2, tags: 'd;e;f' },
      ],
    ],
    ['a,a,a_2,\n1,2,3,4\n', [{ a: 1, a_3: 2, a_2: 3, column4: 4 }]],
    ['Sales, March\n\nitem,price\ntea,5\n', [{ item: 'tea', price: 5 }]],
    ['word\nword\n', [{ word: 'word' }]],
    ['name,city\nname,city\nAnn,Rome\n', [{ name: 'Ann', city: 'Rome' }]],
    ['a,b\n', []],
    ['', []],
  ])('is found in %j', async (text, rows) => expect(await collectRows(csv(text))).toEqual(rows));

  it('may be very wide, with its decimal separator found once for all columns', async () => {
    const names = [...Array.from({ length: 30_000 }, (_, column) => `c${column}`), '__proto__'];
    const text = `${names.join()}\n${names.map((_, column) => column).join()}\n7\n`;
    const [full, short] = await collectRows(csv(new Response(text), { ragged: true }));
    expect(Object.entries(full)).toEqual(names.map((name, column) => [name, column]));
    expect(Object.values(short)).toEqual([7, ...Array(30_000).fill(null)]);
  });

  it('keeps __proto__ as a column', async () => {
    const [row] = await collectRows(csv('__proto__,constructor\nx,y\n'));
    expect(JSON.stringify(row)).toBe('{"__proto__":"x","constructor":"y"}');
  });

  it.each([
    ['1,2\n3,4\n', 'AMBIGUOUS_INPUT', 'header'],
    ['Ann,30\nBob,25\n', 'AMBIGUOUS_INPUT', 'header'],
    ['name\nSmith, John\nDoe, Jane\n', 'AMBIGUOUS_INPUT', 'header'],
    ['Sales, March\nitem,price\ntea,5\n', 'AMBIGUOUS_INPUT', 'header'],
    ['Staff, March\n\nname,city\nAnn,Rome\n', 'AMBIGUOUS_INPUT', 'header'],
    ['Report,Sales\nFrom,2024-03-01\n\nitem,price\ntea,5\n', 'AMBIGUOUS_INPUT', 'header'],
    ['city,heat,rain\n,°C,mm\nRome,1,2\n', 'AMBIGUOUS_INPUT', 'unitsRow'],
    ['time,heat\ns,°C\n1,2\n', 'AMBIGUOUS_INPUT', 'unitsRow'],
    ['a,b;c\n1,2;3\n', 'AMBIGUOUS_INPUT', 'delimiter'],
    ['a,b\n1,2,3\n4,5,6\n', 'MALFORMED_CSV', 'ragged'],
    ['a,b\nx,y,z\np,q,r\n', 'MALFORMED_CSV', 'ragged'],
    ['a,b,c\nx,y\np,q\n', 'MALFORMED_CSV', 'ragged'],
    ['a;b\n1\n2\n', 'MALFORMED_CSV', 'ragged'],
    ['name,age,note\nAnn,1,\nDoe, J,2,\nBob,3,\n', 'MALFORMED_CSV', 'ragged'],
    ['<!DOCTYPE html>\n<p>Not found</p>\n', 'MALFORMED_CSV', 'header'],
    ['\n  <!-- app -->\n<div></div>\n', 'MALFORMED_CSV', 'header'],
    ['%PDF-1.4\n1 0 obj\nendobj\n', 'MALFORMED_CSV', 'header'],
    ['[{"a":1}]', 'MALFORMED_CSV', 'format'],
    ['{"a":1}\n{"a":2}\n', 'MALFORMED_CSV', 'format'],
  ])('is not guessed in %j', async (text, code, option) => {
    const error = await getReadError(csv(text));
    expect(error).toMatchObject({ code, details: { option } });
    expect(error.message).toContain(option);
  });

  it('can be set explicitly', async () => {
    expect(await collectRows(csv('1,2\n', { header: false }))).toEqual([{ column1: 1, column2: 2 }]);
    expect(await collectRows(csv('1;2\n', { header: ['a', 'b'] }))).toEqual([{ a: 1, b: 2 }]);
    expect(await collectRows(csv('1,2\n3,4\n', { header: true }))).toEqual([{ 1: 3, 2: 4 }]);
    expect(await collectRows(csv('"odd\r\nx,y\r\na,b\r\n1,2', { header: 3 }))).toEqual([{ a: 1, b: 2 }]);
    expect(await collectRows(csv('a,b\na,b\n', { header: true }))).toEqual([{ a: 'a', b: 'b' }]);
    expect(await getReadError(csv('a,b\n', { header: 5 }))).toMatchObject({ code: 'MALFORMED_CSV' });
  });

  it('may have units beneath it', async () => {
    const text = 'time,heat\ns,°C\n1,2\n';
    expect(await readAll(csv(text, { unitsRow: 'skip' }), { raw: true })).toMatchObject({
      rows: [{ time: 1, heat: 2 }],
      lines: [3],
    });
    expect(await collectRows(csv(text, { unitsRow: 'keep' }))).toHaveLength(2);
    expect(await collectRows(csv('name,score\nAnn,absent\nBob,3\n'))).toHaveLength(2);
  });

  it.each(['-,-,-', ',-,-', '–,–,–', '--,--,--', '–,–,kg'])('reports the units row %j', async (units) => {
    const text = CLEAN.replace('\n', `\n${units}\n`);
    expect(await getReadError(csv(text))).toMatchObject({
      code: 'AMBIGUOUS_INPUT',
      details: { option: 'unitsRow', line: 2 },
    });
    expect(await collectRows(csv(text, { unitsRow: 'skip' }))).toEqual(ROWS);
  });

  it.each([
    ['city,heat,rain\nRome,-,-\nOslo,1,2\n', 2],
    ['city,heat,rain\n-,-,3\nOslo,1,2\n', 2],
    ['heat,rain\n-,-\n1,2\n-,-\n', 3],
    ['heat\n-\n1\n', 2],
  ])('reads dashes as missing values in %j', async (text, rowCount) => {
    expect(await collectRows(csv(text))).toHaveLength(rowCount);
  });

  it('reports prose that is spread over most columns above the header', async () => {
    const text =
      'Price list,,,\nvalid in,all shops,,until May\nask,,,at the desk\nitem,size,price,stock\ntea,S,2,7\ncake,L,8,3\n';
    const error = await getReadError(csv(text));
    expect(error).toMatchObject({ code: 'AMBIGUOUS_INPUT', details: { option: 'header' } });
    expect(error.message).toContain('Set header: 4 if it is a title');
    expect(await collectRows(csv(text, { header: 4 }))).toEqual([
      { item: 'tea', size: 'S', price: 2, stock: 7 },
      { item: 'cake', size: 'L', price: 8, stock: 3 },
    ]);
  });

  it('resolves a name by letter case or composition, if only one fits', async () => {
    const source = csv('Price,cafe\u0301,id,ID\n1,2,3,4\n');
    expect((await readAll(source, { columns: ['price', 'café', 'ID'] })).cells).toEqual([[1, 2, 4]]);
    expect((await getReadError(source, { columns: ['Id'] })).message).toContain('"id" or "ID"');
  });

  it('rejects an unknown name without waiting for the rest', async () => {
    const start = (controller) => controller.enqueue(Buffer.from(`price\n${lines(200, String)}`));
    expect(await getReadError(csv(new ReadableStream({ start })), { columns: ['prise'] })).toMatchObject({
      code: 'UNKNOWN_COLUMN',
      details: { nearest: 'price' },
    });
  });
});

describe('a broken row', () => {
  const good = `a,b\n"two\r\nlines",1\n\n${lines(5000, (index) => `x,${index}`)}`;

  it.each([
    ['x\ny,1\n', /has 1 cell, but the header has 2/],
    ['x,1,2\ny,1\n', /has 3 cells/],
    ['"x,1\ny,1\n', /never closed/],
    ['"x,1\n"y,1\n', /after its closing quote/],
  ])('%j is an error with its line, after the rows before it', async (bad, message) => {
    const { rows, error } = await readAll(csv(good + bad));
    expect(rows).toHaveLength(5001);
    expect(error).toMatchObject({ code: 'MALFORMED_CSV', details: { line: 5005 } });
    expect(error.message).toMatch(message);
  });

  it('is padded or truncated with ragged', async () => {
    expect(await collectRows(csv('a,b,c\n1\n2,x,3,4\n', { ragged: true }))).toEqual([
      { a: 1, b: null, c: null },
      { a: 2, b: 'x', c: 3 },
    ]);
  });

  it('is rejected once it is too long, though the input never ends', async () => {
    const start = (controller) => controller.enqueue(Buffer.from('a,b\n"'));
    const pull = (controller) => controller.enqueue(Buffer.alloc(2 ** 16, 'x'));
    expect(await getReadError(csv(new ReadableStream({ start, pull })))).toMatchObject({
      code: 'INPUT_TOO_LARGE',
      details: { line: 2, option: 'maxRecordBytes' },
    });
  });
});

describe('a last row labelled as a total', () => {
  const body = (count) => `item,id,price\n${lines(count, (index) => `x,${index},0.5`)}`;

  it.each([3, 4096, 5000])('is rejected if it sums %d rows, whatever is read', async (count) => {
    const text = `${body(count)}Grand Total:,,${count / 2}\n\n`;
    for (const columns of [undefined, [], ['item']]) {
      for (const source of [csv(text), csv(createChunkedStream(text, [999]))]) {
        const { offsets, error } = await readAll(source, { columns });
        expect(offsets).toHaveLength(count);
        expect(error).toMatchObject({ code: 'TOTAL_ROW', details: { line: count + 2, column: 'price' } });
      }
    }
    expect(await collectRows(csv(text, { totalRow: 'skip' }))).toHaveLength(count);
    expect(await collectRows(csv(text, { totalRow: 'keep' }))).toHaveLength(count + 1);
  });

  it('is rejected above the million empty rows of a spreadsheet', { tags: 'slow' }, async () => {
    const text = `${body(3)}Total,,1.5\n${',,,,,,,,\r\n'.repeat(2 ** 20)}`;
    expect(await getReadError(csv(text))).toMatchObject({ code: 'TOTAL_ROW' });
  });

  it.each([3, 4094, 4095, 4096])('is rejected above footnotes too, after %d rows', async (count) => {
    const text = `${body(count)}Total,,${count / 2}\nAverage,,0.5\n\nSource: till,,\nPrices include tax\n`;
    for (const source of [
      csv(text, { ragged: true }),
      csv(createChunkedStream(text, [7]), { ragged: true }),
    ]) {
      const { offsets, error } = await readAll(source);
      expect(offsets).toHaveLength(count);
      expect(error).toMatchObject({ code: 'TOTAL_ROW', details: { line: count + 2 } });
    }
    expect(await collectRows(csv(text, { ragged: true, totalRow: 'skip' }))).toHaveLength(count);
    const noSum = text.replace(/Total,,.*\n.*/, 'Total,,-1\nAverage,,7').replace('Source:', 'At the');
    expect(await collectRows(csv(createChunkedStream(noSum, [7]), { ragged: true }))).toHaveLength(count + 4);
  });

  it('is rejected when subtotals precede it', async () => {
    const text = 'item,price\ntea,1\ncake,2\nFood total,3\npen,9\nOffice total,9\nGrand total,12\n';
    for (const source of [csv(text), csv(createChunkedStream(text, [5]))]) {
      expect(await getReadError(source)).toMatchObject({
        code: 'TOTAL_ROW',
        message: expect.stringContaining('subtotals'),
      });
    }
  });

  it('is data if it is no sum', async () => {
    for (const end of ['Total,,7\n', 'Total,,7\ny,,1\n']) {
      expect((await collectRows(csv(body(3) + end)))[3].item).toBe('Total');
      expect((await collectRows(csv(createChunkedStream(body(3) + end, [1]))))[3].item).toBe('Total');
    }
  });

  it('is classified identically for any chunking and start offset', { tags: 'slow' }, async () => {
    const line = fc.constantFrom(
      'x,1',
      'x,2',
      'Total,3',
      'Total,',
      'note,',
      'note',
      '',
      'item,price',
      ',3',
      'All,3',
      'Subtotal,1',
      'Source: x,',
    );
    const options = fc.record({ totalRow: fc.constantFrom(undefined, 'skip'), ragged: fc.boolean() });
    const read = async (input, readOptions) => {
      const { rows, error } = await readAll(csv(input, readOptions));
      return { rows, error: error?.message };
    };
    await fc.assert(
      fc.asyncProperty(
        fc.array(line, { maxLength: 14 }),
        options,
        fc.boolean(),
        async (tail, readOptions, isLong) => {
          const text = `item,price\nx,1\nx,2\n${'y,0\n'.repeat(isLong ? 1010 : 0)}${tail.join('\n')}`;
          const whole = await read(text, readOptions);
          expect(
            await read(createChunkedStream(text, [isLong ? 4050 : 1, 1, 2, 3, 5, 7, 9, 4]), readOptions),
          ).toEqual(whole);
          const after = Math.max(whole.rows.length - 3, -1);
          expect(await read(text, { ...readOptions, after })).toEqual({
            ...whole,
            rows: whole.rows.slice(after + 1),
          });
        },
      ),
      { numRuns: 300 },
    );
  });

  it('does not make its column text', async () => {
    expect(await collectRows(csv('year,n\n2020,1\nTotal,1\n', { totalRow: 'skip' }))).toEqual([
      { year: 2020, n: 1 },
    ]);
  });
});
