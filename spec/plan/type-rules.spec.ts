import { csv, fromRows, predict, processBuffered } from 'rx-tide';
import { from } from 'rxjs';
import { describe, expect, it } from 'vitest';
import { getRejection } from '../support/reads.ts';

const records = [
  { weather: 'rain', region: 'north', date: '2015-01-05', wind: 3.5 },
  { weather: 'snow', region: 'south', date: '2015-06-01', wind: 1 },
  { weather: 'sun', region: 'north', date: '2016-02-01', wind: 7 },
];
const types = { weather: 'text', region: 'text', date: 'date', wind: 'number' };
const text = [Object.keys(types), ...records.map(Object.values)].join('\n');
const aggregate = { n: { op: 'count' } };
const run = (source, request) => processBuffered(source, { aggregate, ...request }) as Promise<any>;

describe('a mistake in an expression', () => {
  const formula = (expression) => ({ attributes: { y: { op: 'formula', expression } } });
  it.each([
    [{ where: 'weather == "rain" || "snow"' }, 'where', 22],
    [{ where: 'wind == 1 || 7' }, 'where', 14],
    [{ where: 'region' }, 'where', 1],
    [{ where: 'wind > 0 && !region' }, 'where', 14],
    [{ where: 'date > 2015' }, 'where', 8],
    [{ where: 'date == 2015' }, 'where', 9],
    [{ where: 'wind > "abc"' }, 'where', 8],
    [{ where: 'date >= "2015-13-01"' }, 'where', 9],
    [{ where: 'date != "2015-02-30"' }, 'where', 9],
    [{ where: 'date < "soon"' }, 'where', 8],
    [{ where: 'region > 5' }, 'where', 10],
    [{ where: 'region > wind' }, 'where', 1],
    [{ filters: [{ op: 'range', field: 'wind', min: 'abc' }] }, 'filters[0]', undefined],
    [{ filters: [{ op: 'range', field: 'date', max: 2015 }] }, 'filters[0]', undefined],
    [{ filters: [{ op: 'include', field: 'date', values: ['2015-13-01'] }] }, 'filters[0]', undefined],
    [formula('wind * region'), 'attributes.y.expression', 8],
    [formula('wind + " km/h"'), 'attributes.y.expression', 8],
    [formula('date + 1'), 'attributes.y.expression', 1],
    [formula('region ? 1 : 0'), 'attributes.y.expression', 1],
  ])(
    'is INVALID_REQUEST in %j, with any source and option, and in predict',
    async (request, path, column) => {
      for (const onInvalid of ['fail', 'skip']) {
        for (const source of [fromRows(records), csv(new File([text], 'weather.csv'))]) {
          const { code, details } = await getRejection(run(source, { ...request, onInvalid }));
          expect([code, details.path, details.column]).toEqual(['INVALID_REQUEST', path, column]);
        }
      }
      expect(predict(request, types).errors).toEqual([
        { code: 'INVALID_REQUEST', path, column, message: expect.any(String) },
      ]);
    },
  );

  it.each(['region', 'date > 2015', 'wind > "abc"'])(
    'is found at the first single record: %s',
    async (where) => {
      expect((await getRejection(run(from(records.slice(0, 1)), { where, onInvalid: 'skip' }))).code).toBe(
        'INVALID_REQUEST',
      );
    },
  );

  it('names the operands and their types', async () => {
    expect((await getRejection(run(fromRows(records), { where: 'wind > "abc"' }))).message).toBe(
      'where: column 8: wind (a number, such as 3.5) cannot be compared with "abc" (a string).',
    );
  });

  it.each(['wind', 'wind > "2"', 'date > "2015"', 'region < "o"', 'date < 1450000000000', 'weather == 5'])(
    'is not found in %s',
    async (where) => {
      expect(predict({ where }, types).errors).toEqual([]);
      expect((await run(fromRows(records), { where })).issues).toEqual([]);
    },
  );
});

describe('an invalid cell in a column of the right type', () => {
  const cells = ['tbd', 'tbd', 4, 'none', 'unknown', 9].map((wind, id) => ({ id, wind }));
  it.each([1, 2, 100])('stays INVALID_VALUE in pages of %i', async (pageSize) => {
    const source = fromRows(cells, { pageSize });
    expect((await getRejection(run(source, { where: 'wind > 5' }))).code).toBe('INVALID_VALUE');
    expect(await run(source, { where: 'wind > 5', onInvalid: 'skip' })).toMatchObject({
      rows: [{ n: 1 }],
      issues: [{ code: 'INVALID_VALUE', count: 4 }],
    });
  });

  it('stays INVALID_VALUE if an earlier condition drops every valid cell', async () => {
    expect((await getRejection(run(fromRows(cells), { where: 'id in [3, 4] && wind > 5' }))).code).toBe(
      'INVALID_VALUE',
    );
  });
});
