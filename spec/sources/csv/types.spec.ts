import * as fc from 'fast-check';
import { csv } from 'rx-tide';
import { describe, expect, it } from 'vitest';
import { parseLosslessNumber, normalizeNumber } from '../../../src/core/numbers.ts';
import { parseNumberCell } from '../../../src/sources/csv/parse-number.ts';
import { fillShortNumbers } from '../../../src/sources/csv/short-numbers.ts';
import { createChunkedStream, getReadError, lines, readAll, collectRows } from '../../support/reading.ts';

const file = (cells, delimiter = ',') =>
  `k${delimiter}v\n${lines(cells.length, (index) => `x${delimiter}"${cells[index]}"`)}`;
const column = async (cells, options = {}, delimiter = ',') =>
  (await collectRows(csv(file(cells, delimiter), options))).map((row) => row.v);
const sample = (cell) => Array(1000).fill(cell);

describe('a number with a unit symbol', () => {
  it.each([
    [
      ['$1,200.50', '-$3.00', '$-4', '($5)', ' $(6.25)', ' $-   ', '7', ''],
      [1200.5, -3, -4, -5, -6.25, 0, 7, null],
    ],
    [
      ['1.200,50 €', '-3\u00a0€', '- €'],
      [1200.5, -3, 0],
    ],
    [
      ['R$ 1.200', 'R$ 3,50', 'R$ 4', 'tbd'],
      [1200, 3.5, 4, 'tbd'],
    ],
    [
      ['12%', '1.1%', '-0.7 %', '(5%)', '1e2%', '0', '#N/A'],
      [0.12, 0.011, -0.007, -0.05, 1, 0, '#N/A'],
    ],
  ])('in %j parses to %j', async (cells, values) => expect(await column(cells)).toEqual(values));

  it.each([
    [['$5', '$6', '€7']],
    [['US$5', 'A$6']],
    [['5%', '$6']],
    [['$', '$$']],
    [['5$5', '$5k', '$5-$9']],
  ])('stays text in %j', async (cells) => expect(await column(cells)).toEqual(cells));

  it('keeps the text of a later cell in another currency', async () => {
    expect((await column([...sample('$5'), '£6', '$7'])).slice(-2)).toEqual(['£6', 7]);
  });

  it.each([
    ['$1.200', '$300'],
    ['$1,200', '$2,300'],
  ])('does not guess at %s beside %s', async (...cells) => {
    expect(await getReadError(csv(file(cells)))).toMatchObject({
      details: { option: 'decimal', line: 2 },
    });
  });

  it('counts in finding the header and a total', async () => {
    const text = 'Sales,\nitem,price\ntea,$2.50\ncake,$4.00\nTotal,$6.50\n';
    expect(await getReadError(csv(text))).toMatchObject({ code: 'TOTAL_ROW' });
    expect(await collectRows(csv(text, { totalRow: 'skip' }))).toEqual([
      { item: 'tea', price: 2.5 },
      { item: 'cake', price: 4 },
    ]);
  });
});

describe('a column of dates with years of two digits', () => {
  it.each([
    [['3/4/24', '', '12/2/23 9:30'], 'mdy', ['2024-03-04', null, '2023-12-02T09:30:00']],
    [['17/06/09', '17/06/10'], 'ymd', ['2017-06-09', '2017-06-10']],
    [['14.03.24', '15.03.24', 'soon'], 'dmy', ['2024-03-14', '2024-03-15', 'soon']],
  ])('such as %j requires dateOrder', async (cells, dateOrder, dates) => {
    for (const options of [{}, { types: { v: 'date' } }] as const) {
      const error = await getReadError(csv(file(cells), options));
      expect(error).toMatchObject({ code: 'AMBIGUOUS_INPUT', details: { option: 'dateOrder', line: 2 } });
    }
    expect(await column(cells, { dateOrder })).toEqual(dates);
    expect((await column(cells, { types: { v: 'text' } }))[0]).toBe(cells[0]);
  });

  it.each([
    [
      ['3/14/24', '', '12/2/23 9:30'],
      ['2024-03-14', null, '2023-12-02T09:30:00'],
    ],
    [
      ['14-Mar-39', '02-Jan-69'],
      ['2039-03-14', '1969-01-02'],
    ],
    [
      ['99-01-02', '01-02-03'],
      ['1999-01-02', '2001-02-03'],
    ],
    [
      ['31/01/99', '01/02/03'],
      ['1999-01-31', '2003-02-01'],
    ],
  ])('such as %j is read, since only one order fits', async (cells, dates) =>
    expect(await column(cells)).toEqual(dates),
  );

  it.each([{}, { dateOrder: 'mdy' }] as const)(
    'requires centuryStart for the years 40 to 68, with %j',
    async (options) => {
      const cells = ['6/17/17', '6/17/40', '6/17/68'];
      expect(await getReadError(csv(file(cells), options))).toMatchObject({
        code: 'AMBIGUOUS_INPUT',
        details: { option: 'centuryStart', line: 3 },
      });
      expect(await column(cells, { ...options, centuryStart: 1950 })).toEqual([
        '2017-06-17',
        '2040-06-17',
        '1968-06-17',
      ]);
      expect(await column(cells, { ...options, centuryStart: 1900 })).toEqual([
        '1917-06-17',
        '1940-06-17',
        '1968-06-17',
      ]);
    },
  );

  it('is not detected in a column of dates that begins empty', async () => {
    expect((await column([...sample(''), '1 Mar 2024'], { types: { v: 'date' } })).at(-1)).toBe('2024-03-01');
  });

  it.each([[['1.2.10', '10.4.11']], [['20-12-34', '40-47-84']]])('is not detected in %j', async (cells) =>
    expect(await column(cells)).toEqual(cells),
  );
});

describe('the type of a column', () => {
  it.each([
    [
      ['1', '', '-2.5', '1e3', '+4', '.5'],
      [1, null, -2.5, 1000, 4, 0.5],
    ],
    [
      ['1', 'NA', 'n/a', 'NaN', 'null'],
      [1, 'NA', 'n/a', 'NaN', 'null'],
    ],
    [
      ['1,234', '1,234,567'],
      [1234, 1234567],
    ],
    [
      ['1,234', '1,5'],
      [1.234, 1.5],
    ],
    [
      ['1.234', '1,5'],
      [1234, 1.5],
    ],
    [
      ['1.234', '2.345'],
      [1.234, 2.345],
    ],
    [
      ['1.234', '1,5', '2,5', 'k.A.'],
      [1234, 1.5, 2.5, 'k.A.'],
    ],
    [
      ['TRUE', 'false', ''],
      [true, false, null],
    ],
    [
      ['2024/03/01 10:30', '1 Mar 2024', 'soon'],
      ['2024-03-01T10:30:00', '2024-03-01', 'soon'],
    ],
    [['2024-03-01T01:00:00+02:00'], ['2024-02-29T23:00:00Z']],
    [
      ['01.03.2024', '02.03.2024'],
      ['2024-03-01', '2024-03-02'],
    ],
  ])('of %j parses to %j', async (cells, values) => expect(await column(cells)).toEqual(values));

  it.each([
    ['10001', '00501'],
    ['1', '9007199254740993'],
    ['1', '1234567890123456800'],
    ['1E5', '0E8', 'A17'],
    ['1', '2', 'oops'],
    ['+4915112345678', '+4915112345679'],
    ['192.168.100.200', '192.168.100.201'],
    ['1.2.10', '1.2.11'],
    ['NA', 'EU'],
    ['(1)', '(2)'],
    ['true', 'maybe'],
  ])('is text for %j and %j', async (...cells) => expect(await column(cells)).toEqual(cells));

  it('keeps the text of a later cell that a number cannot hold', async () => {
    const late = ['00501', '9007199254740993', '0E8', '1e999', 'oops', '7'];
    expect((await column([...sample('1'), ...late])).slice(1000)).toEqual([...late.slice(0, 5), 7]);
  });

  it('comes from the first 1,000 records', async () => {
    expect((await column([...sample('1').slice(1), 'x', '2']))[0]).toBe('1');
    expect((await column([...sample('1'), 'x']))[0]).toBe(1);
  });

  it('waits for the first value of a column that begins empty', async () => {
    expect((await column([...sample(''), 'NA', '1,5', '1.234'])).slice(1000)).toEqual(['NA', 1.5, 1234]);
    expect((await column([...sample(''), '1 Mar 2024'])).at(-1)).toBe('2024-03-01');
  });

  it.each(['', 'NA'])('is number for a column that is %j in the head and the tail', async (filler) => {
    const fillers = Array(20_000).fill(filler);
    const text = file([...fillers, '7', '0.5', '1e-04', ...fillers]);
    for (const input of [text, createChunkedStream(text, [9999])])
      expect((await collectRows(csv(input))).slice(20_000, 20_003).map(({ v }) => v)).toEqual([
        7, 0.5, 0.0001,
      ]);
  });

  it('is number for integers in exponent notation, as R writes them', async () =>
    expect(await column(['207e6', '5', '1e+05'])).toEqual([207_000_000, 5, 100_000]));

  it('can be set explicitly', async () => {
    expect(await column(['1', ''], { types: 'text' })).toEqual(['1', null]);
    expect(await column(['007', 'x'], { types: { V: 'number' } })).toEqual([7, 'x']);
    expect(await column(['1,234'], { decimal: ',' })).toEqual([1.234]);
    expect(await column(['1,234'], { decimal: '.' })).toEqual([1234]);
    expect(await column(['03/04/2024', '3/4/24'], { dateOrder: 'dmy' })).toEqual([
      '2024-04-03',
      '2024-04-03',
    ]);
    expect(await getReadError(csv(file(['1']), { types: { w: 'text' } }))).toMatchObject({
      code: 'UNKNOWN_COLUMN',
    });
  });

  it('is resolved by the other columns', async () => {
    expect(await collectRows(csv('a;b\n1.234;2,5\n'))).toEqual([{ a: 1234, b: 2.5 }]);
    expect(await collectRows(csv('a,b\n"1,234",2.5\n'))).toEqual([{ a: 1234, b: 2.5 }]);
    expect(await collectRows(csv('a,b\n3/4/2024,3/14/2024\n'))).toEqual([
      { a: '2024-03-04', b: '2024-03-14' },
    ]);
  });
});

describe('an ambiguous or inconsistent format', () => {
  it.each([
    [['1,234'], ',', 'decimal', 2],
    [['5', '1.234'], ';', 'decimal', 3],
    [['1.5', '2,5'], ';', 'decimal', 3],
    [[...sample('1.5'), '2,5'], ',', 'decimal', 1002],
    [[...sample('1.234'), '1.234,5'], '\t', 'decimal', 1002],
    [[...sample('1'), '1,234'], '\t', 'decimal', 1002],
    [['7.624', '570', '1.100'], ',', 'decimal', 2],
    [['03/04/2024'], ',', 'dateOrder', 2],
    [[...sample('13/04/2024'), '04/13/2024'], ',', 'dateOrder', 1002],
    [[...sample('01.04.2024'), '04.13.2024'], ',', 'dateOrder', 1002],
  ])('%#: names the line, the column and the option', async (cells, delimiter, option, line) => {
    const { rows, error } = await readAll(csv(file(cells, delimiter)));
    expect(rows).toHaveLength(line - 2);
    expect(error).toMatchObject({ code: 'AMBIGUOUS_INPUT', details: { column: 'v', option, line } });
    expect(error.message).toMatch(new RegExp(`^Line ${line}, column "v": .*${option}`));
  });

  it('is not an error in a column that is not read', async () => {
    expect((await readAll(csv(file(['1,234'])), { columns: ['k'] })).cells).toEqual([['x']]);
  });
});

describe('numbers read from bytes', () => {
  /** Returns records with one cell, `bytes[start, end)`. */
  const createRecords = (bytes, start, end): any => ({
    bounds: Int32Array.of(start - 1, end),
    rowStarts: [0],
    count: 1,
    quote: 34,
    buffer: { bytes, view: new DataView(bytes.buffer, bytes.byteOffset, bytes.length) },
  });
  const parseCell = (text) =>
    parseNumberCell(createRecords(Buffer.from(`${text}\n`), 0, text.length), 0, 0, 46, true);

  it('equal the result of Number', async () => {
    const decimals = fc
      .tuple(fc.bigInt(1n, 10n ** 21n), fc.nat(6), fc.nat(23))
      .map(
        ([digits, cut, scale]) =>
          [String(digits / 10n ** BigInt(cut)).padStart(scale + 1, '0'), scale] as const,
      )
      .map(([digits, scale]) => (scale ? `${digits.slice(0, -scale)}.${digits.slice(-scale)}` : digits));
    let read = 0;
    await fc.assert(
      fc.property(
        decimals,
        (text) => Number.isNaN(parseCell(text)) || (++read > 0 && parseCell(text) === Number(text)),
      ),
      { numRuns: 50_000 },
    );
    expect(read).toBeGreaterThan(20_000);
  });

  it('equal the result of the string parser, or defer to it', async () => {
    const cell = fc.string({
      unit: fc.constantFrom(...Array.from('00123456789999..,,-/:é')),
      maxLength: 10,
      size: 'max',
    });
    const read = [0, 0];
    await fc.assert(
      fc.property(cell, fc.constantFrom('.' as const, ',' as const), (text, decimal) => {
        const bytes = Buffer.from(`é,7.7,9-${text},1`);
        const decimalByte = decimal.charCodeAt(0);
        const expected = parseLosslessNumber(normalizeNumber(text, decimal) ?? 'NaN');
        const records = createRecords(bytes, 9, bytes.length - 2);
        const short = Float64Array.of(NaN);
        fillShortNumbers(records, 0, decimalByte, short, 0);
        return [short[0], parseNumberCell(records, 0, 0, decimalByte, true)].every(
          (number, at) => Number.isNaN(number) || (++read[at] > 0 && Object.is(number, expected)),
        );
      }),
      { numRuns: 50_000 },
    );
    expect(Math.min(...read)).toBeGreaterThan(5000);
  });

  it('round to even at an exact half', async () => {
    expect(await column(['4503599627370496.5', '4503599627370497.5'])).toEqual([
      4503599627370496, 4503599627370498,
    ]);
  });
});

it('strips only a weekday name from a date', async () => {
  const text = 'day,event\n"Tues, 5 Mar 2024",Wedding 1 May 2024\nSaturday 2024-03-02,Monthly 2024-03-01\n';
  expect(await collectRows(csv(text))).toEqual([
    { day: '2024-03-05', event: 'Wedding 1 May 2024' },
    { day: '2024-03-02', event: 'Monthly 2024-03-01' },
  ]);
});
