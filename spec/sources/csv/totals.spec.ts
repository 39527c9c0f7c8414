import { readdirSync, readFileSync } from 'node:fs';
import { parse } from 'csv-parse/sync';
import { csv } from 'rx-tide';
import { describe, expect, it } from 'vitest';
import { getDatasetPath } from '../../support/directories.ts';
import { getReadError, createChunkedStream, lines, readAll, collectRows } from '../../support/reading.ts';

const HEAD = 'region,n,amount\n';
const BODY = 'N,1,10\nS,2,20\nE,3,30\n';
const MORE = 'W,4,40\nC,5,55\n';
const LONG = lines(5000, (index) => `r${index},1,2`);
const inputs = (text) => [text, createChunkedStream(text, [text.length > 999 ? 999 : 1])];

describe('rows that sum up others', () => {
  it.each([
    ['no label', `${BODY},6,60\n`, BODY, 5],
    ['no label and one sum', `${BODY},,60\n`, BODY, 5],
    ['no label under two rows', 'N,1,12.5\nS,2,87.25\n,,99.75\n', 'N,1,12.5\nS,2,87.25\n', 4],
    ['All', `${BODY}All,6,60\n`, BODY, 5],
    ['a total first', `Total,6,60\n${BODY}`, BODY, 2],
    ['All first', `All,6,60\n${BODY}`, BODY, 2],
    ['ten notes', `${BODY}Total,,60\n${lines(10, (index) => `see note ${index},,`)}`, BODY, 5],
    ['an average', `${BODY}Average,2,20\nMax,3,30\n`, BODY, 5],
    ['a rounded mean', 'N,1,1\nS,2,1\nE,4,2\nMean,2.3,1.33\n', 'N,1,1\nS,2,1\nE,4,2\n', 5],
    ['an average above a total', `${BODY}Average,2,20\nTotal,6,60\n`, BODY, 5],
    ['two blocks', `${BODY}Total,6,60\n${HEAD}${MORE}Total,9,95\n`, BODY + MORE, 5],
    ['a block of one row', `X,7,70\nTotal,7,70\n${MORE}Total,9,95\n`, `X,7,70\n${MORE}`, 6],
    ['subtotals', `${BODY}Subtotal,6,60\n${MORE}Subtotal,9,95\n`, BODY + MORE, 5],
    ['a grand total', `${BODY}Subtotal,6,60\n${MORE}Subtotal,9,95\nGrand Total,15,155\n`, BODY + MORE, 5],
    [
      'two depths',
      `${BODY}a total,6,60\n${MORE}b total,9,95\n"EU Total",15,155\n${MORE}`,
      BODY + MORE + MORE,
      5,
    ],
    ['rows after a total', `${BODY}Total,6,60\n${MORE}`, BODY + MORE, 5],
    ['long blocks', `${LONG}Total,5000,10000\n${LONG}Total,5000,10000\n`, LONG + LONG, 5002],
    ['no label under many rows', `${LONG},5000,10000\n`, LONG, 5002],
    ['a source', `${BODY}Source: ACME,,\n`, BODY, 5],
  ])('with %s are rejected, skipped or kept', async (_, body, clean, line) => {
    const text = HEAD + body;
    const rows = await collectRows(csv(HEAD + clean));
    for (const input of inputs(text)) {
      const error = await getReadError(csv(input), { columns: [] });
      expect(error).toMatchObject({ code: 'TOTAL_ROW', details: { line } });
      expect(error.message).toContain(`totalRow: 'skip'`);
    }
    for (const input of inputs(text))
      expect(await collectRows(csv(input, { totalRow: 'skip' }))).toEqual(rows);
    const rest = await readAll(csv(text, { totalRow: 'skip' }), { after: rows.length - 2 });
    expect([rest.offsets, rest.rows]).toEqual([[rows.length - 1], rows.slice(-1)]);
    const all = body.replace(HEAD, '').split('\n').length - 1;
    expect(await collectRows(csv(text, { totalRow: 'keep' }))).toHaveLength(all);
  });

  it('are skipped when labelled as a total of means', async () => {
    expect(await collectRows(csv('item,rate\na,10\nb,20\nTotal,15\n', { totalRow: 'skip' }))).toHaveLength(2);
  });

  it('do not make a column text when they are skipped', async () => {
    const text = 'year,n\n2020,1\n2021,2\nSubtotal,3\n2022,4\nAll,7\n';
    expect((await collectRows(csv(text, { totalRow: 'skip' }))).map(({ year }) => year)).toEqual([
      2020, 2021, 2022,
    ]);
  });

  it.each([`${BODY}合計,6,60\n${MORE}合計,9,95\nX,0,0\nTotal,15,155\n`, `Total,7,99\n${BODY}`])(
    'fail a skip that would produce a wrong sum: %j',
    async (body) =>
      expect((await getReadError(csv(HEAD + body, { totalRow: 'skip' }))).message).toContain(
        `Set totalRow: 'keep'`,
      ),
  );
});

describe('ordinary data', () => {
  it.each([
    ['a null key under one row', 'a,5,50\n,5,50\n'],
    ['a null key in a tiny file', 'a,1,10\nb,2,20\n,3,30\n'],
    ['a null key under small counts', 'a,1,1\nb,1,1\nc,1,1\n,3,3\n'],
    ['a null key under mixed signs', 'a,9,9\nb,-7,-7\nc,6,6\n,8,8\n'],
    ['a cumulative column', 'a,1,1\nb,2,3\nc,3,6\n,4,10\n'],
    ['a category All', `${BODY}All,6,45\n`],
    ['a category All, first', `All,4,45\n${BODY}`],
    ['a category Average', `${BODY}Average,2,35\n`],
    ['equal rows and an Average', 'Good,1,1\nFair,1,1\nPoor,1,1\nAverage,1,1\n'],
    ['a man called Max', `${BODY}Max,3,30\n`],
    ['a name and nulls', `${BODY}Bob Smith,,\n`],
    ['a firm called Total', 'BP,1,5\nShell,1,6\nTotal,2,9\nEni,1,4\n'],
  ])('with %s keeps every row, with or without skip', async (_, body) => {
    for (const totalRow of [undefined, ...(body.startsWith('All') ? [] : ['skip' as const])])
      for (const input of inputs(HEAD + body))
        expect(await collectRows(csv(input, { totalRow }))).toHaveLength(body.split('\n').length - 1);
  });

  it.each(['Total,7,99\nBP,1,5\nEni,2,6\n', 'BP,2020,5\nTotal,2020,5\nEni,2020,6\n'])(
    'keeps every row in %j',
    async (body) => expect(await collectRows(csv(HEAD + body))).toHaveLength(3),
  );

  it.each(readdirSync(getDatasetPath('')).filter((name) => name.endsWith('.csv')))(
    'keeps every row in the real %s',
    async (name) => {
      const bytes = readFileSync(getDatasetPath(name));
      const { offsets, error } = await readAll(csv(bytes), { columns: [] });
      expect([offsets.length, error]).toEqual([
        parse(bytes, { skip_empty_lines: true }).length - 1,
        undefined,
      ]);
    },
  );
});
