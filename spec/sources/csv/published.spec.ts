import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import * as fc from 'fast-check';
import { createTable, csv, facet, filterRecords, processBuffered, takeRecords } from 'rx-tide';
import { readRows } from 'rx-tide/node';
import { lastValueFrom } from 'rxjs';
import { describe, expect, it } from 'vitest';
import { createTempDirectory } from '../../support/directories.ts';
import { collectRows, createChunkedStream, getReadError, lines, readAll } from '../../support/reading.ts';

const openFixture = (name, options = {}) => readRows(new URL(`fixtures/${name}`, import.meta.url), options);

async function aggregate(source, op, field?) {
  const { rows } = await processBuffered(source, {
    aggregate: { value: { op, ...(field && { field }) } },
  } as any);
  return rows[0].value;
}

async function countBy(source, field) {
  const { rows } = await processBuffered(source, {
    groupBy: [field],
    aggregate: { n: { op: 'count' } },
  } as any);
  return Object.fromEntries(rows.map((row) => [row[field], row.n]));
}

function openTsv(text, options = {}) {
  const path = join(createTempDirectory(), 'data.tsv');
  writeFileSync(path, text);
  return readRows(path, options);
}

describe('a file that needs no option', () => {
  it.each([
    ['header-gap.csv', 'count', undefined, 3],
    ['year-header.csv', 'count', undefined, 3],
    ['total-in-every-row.csv', 'count', undefined, 5],
    ['total-in-a-title.csv', 'count', undefined, 3],
    ['tsv-open-quote.tsv', 'count', undefined, 5],
    ['tsv-leading-quote.tsv', 'count', undefined, 2],
    ['comments-between.csv', 'count', undefined, 2],
    ['comment-with-quote.csv', 'sum', 'a', 4],
    ['comma-thousands.csv', 'sum', 'people', 34_316],
    ['utf16-bom.csv', 'count', undefined, 1],
    ['utf16be-bom.csv', 'count', undefined, 2],
    ['namibia.csv', 'min', 'iso', 'NA'],
    ['two-digit-year.csv', 'min', 'day', '2017-08-20'],
    ['named-month.csv', 'min', 'day', '2015-05-28'],
  ])('%s has the %s of %s %j', async (name, op, field, expected) =>
    expect(await aggregate(openFixture(name), op, field)).toBe(expected),
  );

  it.each([
    ['multi-select.csv', 'channels', ['1,1', '1,10', '1,2,4', '1,3', '2', '2,3,5']],
    ['hex-id.csv', 'commit', ['12e3', '4829130', '482913e1']],
  ])('%s keeps the keys of %s apart', async (name, field, keys) =>
    expect(Object.keys(await countBy(openFixture(name), field)).sort()).toEqual(keys),
  );

  it.each([
    ['team,0,1,2,3,4\nHawks,0.5,0.6,0.7,0.8,0.9\nNets,1,1,1,1,1\n', 2],
    [',0,1\n0,5,7\n1,9,2\n', 2],
    ['state,2018\nAlba,R+27\nBora,D+5\n', 2],
  ])('has numbers among the names of its header in %j', async (text, rowCount) =>
    expect(await collectRows(csv(text))).toHaveLength(rowCount),
  );
});

it('takes NA as null in the minimum of numbers or dates', async () => {
  expect(await aggregate(csv('k,v\na,NA\nb,NA\nc,5\n'), 'min', 'v')).toBe(5);
  expect(await aggregate(csv('k,v\na,NA\nb,NA\nc,2024-03-01\n'), 'max', 'v')).toBe('2024-03-01');
  expect(await aggregate(csv('k,v\na,NA\n'), 'min', 'v')).toBeNull();
});

describe('a file that needs an option', () => {
  it.each([
    ['headerless-code.csv', 'AMBIGUOUS_INPUT', { header: false }, 'count', undefined, 5],
    ['two-row-header.csv', 'AMBIGUOUS_INPUT', { unitsRow: 'skip' }, 'sum', 'Balance', 40],
    ['settings-above.csv', 'AMBIGUOUS_INPUT', { header: 7 }, 'count', undefined, 4],
    ['dot-thousands.csv', 'AMBIGUOUS_INPUT', { decimal: ',' }, 'sum', 'staff', 10_259],
    ['year-first.csv', 'AMBIGUOUS_INPUT', { dateOrder: 'ymd' }, 'min', 'day', '2017-06-09'],
    ['grand-total-first.csv', 'TOTAL_ROW', { totalRow: 'skip' }, 'sum', 'pet', 8],
    ['stats-footer.csv', 'TOTAL_ROW', { totalRow: 'skip' }, 'sum', 'km', 22.1],
    ['backslash-quote.csv', 'MALFORMED_CSV', { escape: '\\' }, 'max', 'note', 'say "hi" now'],
  ])('%s fails with %s, and is read with %j', async (name, code, options, op, field, expected) => {
    const [[option, value]] = Object.entries(options);
    const error = await aggregate(openFixture(name), op, field).catch((reason) => reason);
    expect(error).toMatchObject({
      code,
      details: { option },
      message: expect.stringContaining(String(value)),
    });
    expect(await aggregate(openFixture(name, options), op, field)).toBe(expected);
  });

  it('keeps the question names of a survey export', async () => {
    expect(await getReadError(openFixture('survey-second-row.csv'))).toMatchObject({
      details: { option: 'unitsRow', line: 2 },
    });
    expect(await countBy(openFixture('survey-second-row.csv', { unitsRow: 'skip' }), 'Gender')).toEqual({
      F: 2,
      M: 1,
    });
  });

  it.each([
    ['Ann,1950\nBob,1200\nCy,700\n', 'header'],
    ['1,2,3,4,5,6\n2,3,4,5,6,7\n', 'header'],
    ['Why?,,How?,\nAnswer,Comment,Answer,Comment\nyes,a,no,b\n', 'unitsRow'],
    ['Men,,Women,\ncount,age,count,age\n5,31,6,42\n', 'header'],
    ['id,press,sat,co2,o2\n1,mmHg,percent,best,pure\n2,760,97,40,673\n3,523,90,36,436\n', 'unitsRow'],
  ])('does not guess the header of %j', async (text, option) =>
    expect(await getReadError(csv(text))).toMatchObject({ code: 'AMBIGUOUS_INPUT', details: { option } }),
  );
});

describe('a total', () => {
  const body = lines(30_000, (index) => `r${index},2`);

  it('is found in the middle of a long file, after the rows before it', async () => {
    const text = `item,n\n${body}Total,60000\n${body}`;
    for (const input of [text, createChunkedStream(text, [50_001])]) {
      const { offsets, error } = await readAll(csv(input), { columns: [] });
      expect([offsets.length, error]).toMatchObject([
        30_000,
        { code: 'TOTAL_ROW', details: { line: 30_002 } },
      ]);
    }
    expect(await aggregate(csv(text, { totalRow: 'skip' }), 'sum', 'n')).toBe(120_000);
  });

  it('is found beneath a single row if it is labeled as a grand total', async () =>
    expect(await getReadError(csv('brand,pet\nAcme,15\nGrand Total,15\nBolt,0\n'))).toMatchObject({
      code: 'TOTAL_ROW',
      details: { line: 3 },
    }));

  it('is data if its numbers do not agree, and a later total is still found', async () => {
    const text = `item,n\n${body}Total,5\n${body}`;
    expect(await aggregate(csv(text), 'sum', 'n')).toBe(120_005);
    expect(await getReadError(csv(`${text}Total,120005\n`), { columns: [] })).toMatchObject({
      code: 'TOTAL_ROW',
    });
  });

  it.each([
    'day,amount\n2024-03-01,5\n2024-03-02,6\nTransactions Total,0\n',
    'item,amount\na,100\nb,200\nTotal Revenue,300\n',
    'id,km,cost\n1,5,10\n2,8,30\n,MEDIAN,7\n,STD,3\n,N,2\n',
  ])('is found in %j', async (text) => {
    expect(await getReadError(csv(text))).toMatchObject({ code: 'TOTAL_ROW', details: { line: 4 } });
    expect(await collectRows(csv(text, { totalRow: 'skip' }))).toHaveLength(2);
  });

  it.each(['total-in-a-title.csv', 'total-in-every-row.csv'])('is not skipped in %s', async (name) =>
    expect(await collectRows(openFixture(name, { totalRow: 'skip' }))).toEqual(
      await collectRows(openFixture(name, { totalRow: 'keep' })),
    ),
  );
});

describe('numbers as group keys', () => {
  const text = `version,n\n3.1,1\n${lines(5000, (index) => `${index % 2 ? '1' : '1.0'},1`)}3.10,1\n`;

  it('fail where two cells differ only in trailing zeros, wherever they are', async () => {
    await expect(countBy(csv(text), 'version')).rejects.toMatchObject({
      code: 'AMBIGUOUS_INPUT',
      details: { option: 'types', column: 'version', line: 5003 },
    });
    expect(await countBy(csv(text, { types: { version: 'text' } }), 'version')).toMatchObject({
      '3.1': 1,
      '3.10': 1,
    });
    expect(await countBy(csv(text, { types: { version: 'number' } }), 'version')).toEqual({
      1: 5000,
      3.1: 2,
    });
  });

  it('do not overwrite each other as the key of a table', async () => {
    const getRows = async (content) => {
      using table = createTable(csv(content), { key: 'v' });
      return (await lastValueFrom(table.observeQuery({}))).rows;
    };
    await expect(getRows('v\n3.1\n3.10\n')).rejects.toMatchObject({ code: 'AMBIGUOUS_INPUT' });
    expect(await getRows('v\n12000\n12e3\n')).toEqual([{ v: 12_000 }, { v: '12e3' }]);
  });

  it.each([filterRecords(() => true), takeRecords({ maxRecords: 5 })])(
    'are checked through a step that keeps its records',
    (step) =>
      expect(countBy(csv('v\n3.1\n3.10\n').pipe(step), 'v')).rejects.toMatchObject({
        code: 'AMBIGUOUS_INPUT',
      }),
  );

  it('merge 1 and 1.0', async () => expect(await countBy(csv('v\n1\n1.0\n1.00\n'), 'v')).toEqual({ 1: 3 }));

  it('keep an id in exponent notation apart from its value', async () =>
    expect(await countBy(csv('v\n12000\n12e3\n'), 'v')).toEqual({ 12000: 1, '12e3': 1 }));

  it('do not affect a sum or a numeric facet', async () => {
    expect(await aggregate(csv(text), 'sum', 'version')).toBeCloseTo(5006.2);
    expect((await lastValueFrom(facet(csv(text), { fields: ['version'] }))).facets.version).toMatchObject({
      kind: 'numeric',
      n: 5002,
    });
  });
});

describe('a .tsv file', () => {
  it('is split at tabs only', async () =>
    expect(await collectRows(openTsv('a,b\nx,y\n'))).toEqual([{ 'a,b': 'x,y' }]));

  it('treats a quote as special only around an entire cell', async () =>
    expect(await collectRows(openTsv('a\tb\n"x\t""y"""\t"12\n"p" and "q"\t"3"\n"\t4"\t5\n'))).toEqual([
      { a: 'x\t"y"', b: '"12' },
      { a: '"p" and "q"', b: '3' },
      { a: '\t4', b: '5' },
    ]));

  it('has quoted line breaks if its sample needs them, or if quote is set', async () => {
    const cell = '"two\nlines"\t1\n';
    expect(await collectRows(openTsv(`a\tb\n${cell}`))).toEqual([{ a: 'two\nlines', b: 1 }]);
    const text = `a\tb\n${'x\t1\n'.repeat(2000)}${cell}`;
    expect(await getReadError(openTsv(text))).toMatchObject({
      code: 'MALFORMED_CSV',
      details: { option: 'quote', line: 2002 },
    });
    expect(await collectRows(openTsv(text, { quote: '"' }))).toHaveLength(2001);
  });
});

describe('quote, escape and comment', () => {
  it.each([
    ['a,b\n1,2\n#note, with, commas\n', { comment: '#' }, [{ a: 1, b: 2 }]],
    [
      'a,b\n1,2\n#note,"open\n3,4\n',
      { comment: '#' },
      [
        { a: 1, b: 2 },
        { a: 3, b: 4 },
      ],
    ],
    [`a,b\n'x, y',2\n`, { quote: "'" }, [{ a: 'x, y', b: 2 }]],
    ['a,b\n"5" disk,"2"\n', { quote: false }, [{ a: '"5" disk', b: '"2"' }]],
  ] as const)('%j fails with the name of %j, which reads it', async (text, options, rows) => {
    expect((await getReadError(csv(text))).details.option).toBe(Object.keys(options)[0]);
    expect(await collectRows(csv(text, options))).toEqual(rows);
  });

  it('reads a pipe-separated cell that starts with a quote', async () =>
    expect(await collectRows(csv('a|b\n"Weird Al" Yankovic|1\n'))).toEqual([
      { a: '"Weird Al" Yankovic', b: 1 },
    ]));

  it('agree with csv-parse, for any chunking', async () => {
    const cell = fc.string({
      unit: fc.constantFrom(...Array.from(`ab,"'\\#\n\``)),
      minLength: 1,
      maxLength: 8,
    });
    const rows = fc.array(fc.tuple(cell, cell, fc.boolean()), { minLength: 1, maxLength: 40 });
    await fc.assert(
      fc.asyncProperty(
        rows,
        fc.constantFrom('"', "'", '`'),
        fc.constantFrom(',', '|'),
        fc.integer({ min: 1, max: 70 }),
        async (cells, quote, delimiter, size) => {
          const write = (text) =>
            quote + text.replaceAll('\\', '\\\\').replaceAll(quote, `\\${quote}`) + quote;
          const body = cells.map(
            ([left, right, hasComment]) =>
              `${hasComment ? `#${delimiter}${quote}\n` : ''}${write(`x${left}`)}${delimiter}${write(`${right}x`)}\n`,
          );
          const text = `a${delimiter}b\n${body.join('')}`;
          const options = { delimiter, quote, escape: '\\', comment: '#' };
          const rowsRead = await collectRows(
            csv(createChunkedStream(text, [size]), { ...options, header: true, unitsRow: 'keep' }),
          );
          expect(rowsRead).toEqual(parse(text, { ...options, columns: true }));
        },
      ),
    );
  });
});
