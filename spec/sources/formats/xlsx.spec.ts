import * as fc from 'fast-check';
import { memoryCache, processBuffered } from 'rx-tide';
import { readXlsx } from 'rx-tide/xlsx';
import { describe, expect, it } from 'vitest';
import { collectRows, getReadError, readAll } from '../../support/reading.ts';
import { corruptBytes, createWorkbook, createZip, toSheetXml } from './support.ts';

const SALES = [
  ['item', 'price'],
  ['tea', 2.5],
  ['cake', 8],
];
const SALES_ROWS = [
  { item: 'tea', price: 2.5 },
  { item: 'cake', price: 8 },
];
const createSheet = (rows, options?) => createWorkbook({ Sheet1: toSheetXml(rows) }, options);

async function readCell(cell, options?) {
  return (
    await collectRows(
      readXlsx(
        await createSheet(
          [
            ['id', 'x'],
            [1, cell],
          ],
          options,
        ),
        { header: true },
      ),
    )
  )[0].x;
}

describe('readXlsx', () => {
  it.each([
    ['<c><v>0.10000000000000001</v></c>', 0.1],
    ['<c><v>1.234</v></c>', 1.234],
    ['<c><v>1.5E-7</v></c>', 1.5e-7],
    ['<c><v>1E+20</v></c>', 1e20],
    ['<c><v>1.2345678901234568E+18</v></c>', 1.2345678901234568e18],
    ['<c><v>9007199254740993</v></c>', '9007199254740993'],
    ['<c t="b"><v>1</v></c>', true],
    ['<c t="e"><f>1/0</f><v>#DIV/0!</v></c>', '#DIV/0!'],
    ['<c><f>1+1</f><v>2</v></c>', 2],
    ['<c t="str"><f>A1</f><v>a &amp; "b", c</v></c>', 'a & "b", c'],
    ['<c t="str"><f>""</f><v/></c>', null],
    ['<c t="d"><v>2024-03-01T10:30:00</v></c>', '2024-03-01T10:30:00'],
    ['<c t="s"><v>1</v></c>', '東京\r\nrich'],
    ['<x:c t="inlineStr"><x:is><x:t>00501</x:t></x:is></x:c>', '00501'],
  ])('reads %s', async (cell, expected) => {
    const strings =
      '<si><t/></si><si><r><t>東京_x000D_\n</t></r><r><t>rich</t></r><rPh><t>トウキョウ</t></rPh></si>';
    expect(await readCell(cell, { strings })).toEqual(expected);
  });

  it.each([
    [14, '', 45_352, '2024-03-01'],
    [22, '', 45_352.4375, '2024-03-01T10:30:00'],
    [14, '', 59, '1900-02-28'],
    [14, '', 61, '1900-03-01'],
    [14, '', 43_890, '2024-03-01', 'date1904="1"'],
    [164, '[$-409]mmm\\-yy;@', 45_352, '2024-03-01'],
    [20, '', 0.4375, '10:30:00'],
    [164, '[h]:mm', 1.5, '36:00:00'],
    [164, '00000', 501, '00501'],
    [164, '[Red]0.0 &quot;days&quot;', 3, 3],
    [164, '0\\h', 3, 3],
    [9, '', 0.12, 0.12],
  ])('reads the number format %d %s', async (id, code, serial, expected, properties?) => {
    const styles = `<numFmts><numFmt numFmtId="164" formatCode="${code}"/></numFmts><cellStyleXfs><xf numFmtId="14"/></cellStyleXfs><cellXfs><xf/><xf numFmtId="${id}"/></cellXfs>`;
    expect(await readCell(`<c s="1"><v>${serial}</v></c>`, { styles, properties })).toEqual(expected);
  });

  it('finds a table below a title and away from the first column', async () => {
    const rows = [[null, 'Sales in March'], [], ...SALES.map((cells) => [null, ...cells])];
    expect(await collectRows(readXlsx(await createSheet(rows)))).toEqual(SALES_ROWS);
    expect(await collectRows(readXlsx(await createSheet(rows), { header: 3, after: 0 }))).toEqual(
      SALES_ROWS.slice(1),
    );
  });

  it('reads numbers that are stored as text with either decimal separator, beside stored numbers', async () => {
    const readPrices = async (prices, options?) => {
      const { rows, error } = await readAll(
        readXlsx(await createSheet([['item', 'price'], ...prices.map((price) => ['tea', price])]), options),
      );
      return error?.details ?? rows.map(({ price }) => price);
    };
    expect(await readPrices(['2,5', '1.234', 1.234, '1,234'])).toEqual([2.5, 1234, 1.234, 1.234]);
    expect(await readPrices(['2.5', '1,234'])).toEqual([2.5, 1234]);
    expect(await readPrices([2.5, '1,234'])).toMatchObject({ option: 'decimal', line: 3 });
    expect(await readPrices([2.5, '1,234'], { decimal: ',' })).toEqual([2.5, 1.234]);
    expect(await readPrices(['2,5'], { types: { price: 'text' } })).toEqual(['2,5']);
    expect(await readPrices(['1,2', 'none', 'all'], { header: true })).toEqual(['1,2', 'none', 'all']);
  });

  it('places sparse cells by their references', async () => {
    const xml = `${toSheetXml([['a', 'b', 'c']])}<row r="5"><c r="C5"><v>3</v></c></row><row r="6"><c r="A6"><v>1</v></c></row>`;
    expect(await collectRows(readXlsx(await createWorkbook({ Sheet1: xml })))).toEqual([
      { a: null, b: null, c: 3 },
      { a: 1, b: null, c: null },
    ]);
  });

  it('handles a total as the CSV reader does, and names its row, even below a cell of several lines', async () => {
    const bytes = await createSheet([
      ...SALES,
      ['two\nlines', 1],
      ['Total', '<c><f>SUM(B2:B4)</f><v>11.5</v></c>'],
    ]);
    expect(await getReadError(readXlsx(bytes))).toMatchObject({ code: 'TOTAL_ROW', details: { line: 5 } });
    expect(await collectRows(readXlsx(bytes, { totalRow: 'skip' }))).toHaveLength(3);
  });

  it.each([[['tea', 1, null, 'extra']], [['extra', 'tea', 1]]])(
    'does not drop the late cell outside the table in %j',
    async (cells) => {
      const shift = (row) => [null, ...row];
      const rows = [shift(SALES[0]), ...Array(1500).fill(shift(SALES[1])), cells];
      expect(await getReadError(readXlsx(await createSheet(rows)))).toMatchObject({
        code: 'MALFORMED_CSV',
        details: { line: 1502 },
      });
    },
  );

  it('reads the only visible sheet with data, and otherwise requires sheet', async () => {
    const [sales, other] = [toSheetXml(SALES), toSheetXml([['n'], [1]])];
    expect(
      await collectRows(
        readXlsx(
          await createWorkbook(
            { Empty: '<row><c/></row>', Lookup: other, Sales: sales },
            { hidden: 'Lookup' },
          ),
        ),
      ),
    ).toEqual(SALES_ROWS);
    const bytes = await createWorkbook({ Other: other, Empty: '', 'P&amp;L': sales });
    expect(await getReadError(readXlsx(bytes))).toMatchObject({
      code: 'AMBIGUOUS_INPUT',
      message: expect.stringContaining('Set sheet to one of "Other", "P&L".'),
      details: { option: 'sheet' },
    });
    for (const sheet of ['p&l', 3]) expect(await collectRows(readXlsx(bytes, { sheet }))).toEqual(SALES_ROWS);
    expect(await getReadError(readXlsx(bytes, { sheet: 'Sales' }))).toMatchObject({ code: 'INVALID_OPTION' });
    const cache = memoryCache();
    const countRows = async (sheet) =>
      (await processBuffered(readXlsx(bytes, { sheet }), { aggregate: { n: { op: 'count' } } }, { cache }))
        .rows[0].n;
    expect([await countRows(1), await countRows(2), await countRows(3)]).toEqual([1, 0, 2]);
  });
});

describe('invalid input', () => {
  it.each([
    [
      'a truncated file',
      async () => (await createSheet(SALES)).subarray(0, -30),
      'MALFORMED_FILE',
      /truncated/,
    ],
    ['CSV', async () => Buffer.from('item,price\ntea,2\n'), 'MALFORMED_FILE', /not in the xlsx format/],
    ['another ZIP file', () => createZip({ 'a.txt': 'a' }), 'MALFORMED_FILE', /no part _rels/],
    ['broken XML', () => createWorkbook({ Sheet1: '<row><c></row>' }), 'MALFORMED_FILE', /not well-formed/],
    [
      'an encrypted workbook',
      async () => Buffer.from('d0cf11e0a1b11ae1', 'hex'),
      'UNSUPPORTED_FILE',
      /encrypted/,
    ],
    [
      'a formula without a value',
      () => createSheet([['x'], ['<c r="A2"><f>1+1</f></c>']]),
      'UNSUPPORTED_FILE',
      /cell A2 of sheet "Sheet1" has no stored value/,
    ],
    [
      'a part that inflates',
      () => createWorkbook({ Sheet1: '<row/>'.repeat(12e6) }),
      'INPUT_TOO_LARGE',
      /sheets\/0.xml inflates.*maxInflatedBytes/,
    ],
    [
      'a repeated shared string',
      () =>
        createWorkbook(
          { Sheet1: '<row><c t="s"><v>0</v></c></row>'.repeat(1e4) },
          { strings: `<si><t>${'x'.repeat(3e4)}</t></si>` },
        ),
      'INPUT_TOO_LARGE',
      /text of sheet/,
    ],
    ['a value of 5 MB', () => createSheet([['x'.repeat(5e6)]]), 'INPUT_TOO_LARGE', /longer than the limit/],
  ])('rejects %s', { tags: 'slow' }, async (_name, create, code, message) => {
    expect(await getReadError(readXlsx(await create()))).toMatchObject({
      code,
      message: expect.stringMatching(message),
    });
  });

  it('rejects a part that is larger than its declared size', async () => {
    const bytes = Buffer.from(await createWorkbook({ Sheet1: '<row/>'.repeat(1e6) }));
    // The uncompressed size is at byte 24 of an entry of the central directory, and the name at byte 46.
    bytes.writeUInt32LE(100, bytes.lastIndexOf('xl/sheets/0.xml') - 46 + 24);
    expect(await getReadError(readXlsx(bytes))).toMatchObject({ code: 'MALFORMED_FILE' });
  });

  it('ends with the same rows or a typed error after random corruption', { tags: 'slow' }, async () => {
    const bytes = await createSheet(SALES);
    const property = fc.asyncProperty(
      fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 2 }),
      async (edits) => {
        const { error, rows } = await readAll(readXlsx(corruptBytes(bytes, edits)));
        if (error) expect(error.code).toMatch(/^(MALFORMED_FILE|UNSUPPORTED_FILE|INPUT_TOO_LARGE)$/);
        else expect(rows).toEqual(SALES_ROWS);
      },
    );
    await fc.assert(property, { numRuns: 150 });
  });
});
