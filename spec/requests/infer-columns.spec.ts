import { readFileSync } from 'node:fs';
import { from, lastValueFrom, toArray } from 'rxjs';
import { csv, fromRows, inferColumns, json, mapRecords, ndjson } from 'rx-tide';
import { readRows } from 'rx-tide/node';
import { describe, expect, it } from 'vitest';
import { getDatasetPath } from '../support/directories.ts';
import { connectEngine } from '../worker/support.ts';

const toTypes = (columns) => Object.fromEntries(columns.map(({ name, type }) => [name, type]));
const inferTypes = async (source) => toTypes(await lastValueFrom(inferColumns(source)));

describe('inferColumns', () => {
  it.each([
    [[1, '2.5', 'tbd'], 'number'],
    [['NA', 'NA', '', null, 3], 'number'],
    [['NA', null], 'unknown'],
    [['00501', '10001', '10002'], 'text'],
    [['Jun 12 1998', '2001/01/01 00:47', new Date(0)], 'date'],
    [['3/13/2024', '3/14/2024', '3/4/2024'], 'text'],
    [[true, 'FALSE'], 'boolean'],
    [[1, 'a'], 'text'],
  ])('gives %j the type %s', async (values, type) => {
    expect(await inferTypes(from(values.map((value) => ({ value }))))).toEqual({ value: type });
  });

  it('names nested fields by path, and omits arrays and records that are not objects', async () => {
    const records = [
      { shop: null, tags: ['a'] },
      7,
      [1],
      { shop: { city: 'Oslo' } },
      { shop: { city: 'Oslo' } },
    ];
    expect(await lastValueFrom(inferColumns(fromRows(records)))).toEqual([
      { name: 'shop.city', type: 'text', examples: ['Oslo'] },
    ]);
  });

  it('omits a binary field, instead of listing each of its bytes', async () => {
    const records = [{ id: 1, image: new Uint8Array(200_000) }];
    expect(await inferTypes(fromRows(records))).toEqual({ id: 'number' });
  });

  it.each([
    ['NDJSON', ndjson(`${'{"id":1}\n'.repeat(50_000)}{"tip":2}\n`), { id: 'number' }],
    ['JSON', json(`[${'{"id":1},'.repeat(50_000)}{"tip":2}]`), { id: 'number' }],
    ['CSV', csv(`id,tip\n${'1,NA\n'.repeat(50_000)}1,2\n`), { id: 'number', tip: 'unknown' }],
    [
      'mapped CSV',
      csv(`id\n${'1\n'.repeat(50_000)}2\n`).pipe(mapRecords((row) => (row.id === 2 ? { tip: 2 } : row))),
      { id: 'number' },
    ],
  ])('emits again for a column that has its first value late in %s', async (_, source: any, firstTypes) => {
    const emissions = await lastValueFrom(inferColumns(source).pipe(toArray()));
    expect(emissions.map(toTypes)).toEqual([firstTypes, { id: 'number', tip: 'number' }]);
  });

  it('stops reading a CSV file once every column is sampled', async () => {
    expect(await inferTypes(csv(`a,b\n${'1,x\n'.repeat(100_000)}1,2,3\n`))).toEqual({
      a: 'number',
      b: 'text',
    });
  });

  it('reads the types of a Parquet file', async () => {
    expect(await inferTypes(readRows(getDatasetPath('flights-3m.parquet')))).toEqual({
      date: 'date',
      delay: 'number',
      distance: 'number',
      origin: 'text',
      destination: 'text',
    });
  });

  it('fails with INPUT_TOO_LARGE past 100,000 columns', async () => {
    const records = Array.from({ length: 100_001 }, (_, index) => ({ [`key${index}`]: 1 }));
    await expect(inferTypes(fromRows(records, { pageSize: 200_000 }))).rejects.toMatchObject({
      code: 'INPUT_TOO_LARGE',
    });
  });
});

describe('inferColumns in a worker', () => {
  const inferInWorker = (file, read?) => lastValueFrom(connectEngine().engine.inferColumns(file, { read }));

  it('passes the options of the reader', async () => {
    const columns = await inferInWorker(new File(['{"data":[{"n":1}]}'], 'a.json'), { rowsAt: 'data' });
    expect(columns).toEqual([{ name: 'n', type: 'number', examples: [1] }]);
  });

  it('fails with the array paths of a JSON object, and with a problem that has no hint', async () => {
    await expect(inferInWorker(new File(['{"a":[],"b":{"c":[]}}'], 'a.json'))).rejects.toMatchObject({
      problem: 'a.json line 1: the JSON must be an array of records.',
      message: expect.stringMatching(/records\. Set rowsAt to/),
      details: { option: 'rowsAt', arrayPaths: ['a', 'b.c'] },
    });
  });

  it('fails with the format of a binary file that has no extension', async () => {
    const file = new File([readFileSync(getDatasetPath('flights-200k.arrow'))], 'flights');
    await expect(inferInWorker(file)).rejects.toMatchObject({ details: { format: 'arrow' } });
  });

  it.each(['BM6\x10\0\0\0\0\0\x006\0', '\0\0\0\x18ftypheic'])(
    'identifies %j as an image',
    async (content) => {
      await expect(inferInWorker(new File([content], 'photo'))).rejects.toThrow('photo is an image');
    },
  );
});
