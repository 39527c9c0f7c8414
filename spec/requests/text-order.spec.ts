import { csv, processBuffered } from 'rx-tide';
import { describe, expect, it } from 'vitest';
import { getRejection } from '../support/reads.ts';
import { getResultRows } from '../support/requests.ts';

const over = async (values, request) =>
  (
    await getResultRows(
      values.map((d) => ({ d })),
      request,
    )
  ).map((row) => row.d ?? row);
const ENDS = { aggregate: { min: { op: 'min', field: 'd' }, max: { op: 'max', field: 'd' } } };
const DAYS = 'd,x\n25/01/2024,1\n03/02/2024,2\n15/03/2024,4\n';
const inFile = (request) => processBuffered(csv(DAYS, { dateOrder: 'dmy' }), request);

describe('a date in a request', () => {
  it.each([
    { where: 'd >= "01/03/2024"' },
    { where: '"1/3/24" < d' },
    { where: 'd == "03/02/2024"' },
    { where: 'd != "03/02/2024"' },
    { where: 'd >= "March 2024"' },
    { filters: [{ op: 'range', field: 'd', min: '01/03/2024' }] },
    { filters: [{ op: 'include', field: 'd', values: ['03/02/2024'] }], onInvalid: 'skip' },
  ])('is rejected when it is not clearly one: %j', async (request) => {
    const { code, message } = await getRejection(inFile(request));
    expect([code, message]).toEqual(['INVALID_REQUEST', expect.stringContaining('with the year first')]);
  });

  it.each([
    ['d >= "13/02/2024"', [4]],
    ['d >= "2024-02"', [2, 4]],
    ['d < "2025"', [1, 2, 4]],
    ['d <= "2024-02-31"', [1, 2]],
  ])('is understood in %s', async (where, expected) =>
    expect((await inFile({ where })).rows.map(({ x }) => x)).toEqual(expected),
  );

  it.each([
    ['d == 2024-02-03', 'column 6: Put a date in "quotes"'],
    ['d > 3/2/2024', 'column 5: Put a date in "quotes"'],
    ['1 < x < 4', 'column 9: Comparisons do not chain'],
  ])('is not taken for arithmetic: %s', async (where, words) =>
    expect((await getRejection(inFile({ where }))).message).toContain(words),
  );

  it('leaves subtraction with spaces alone', async () =>
    expect((await inFile({ where: 'x == 2024 - 20 - 2000' })).rows).toHaveLength(1));
});

describe('dates and amounts that are text', () => {
  const spelled = [
    'Sep 30 2006',
    'Dec 31 2046',
    '2010-01-01T01:00:00+05:00',
    '2009-12-31T22:00:00Z',
    '1 Apr 1999',
  ];

  it('are sorted and compared by their time', async () => {
    expect(await over(spelled, { sort: ['d'] })).toEqual([4, 0, 2, 3, 1].map((at) => spelled[at]));
    expect(await over(spelled, { where: 'd < "2007"' })).toEqual(['Sep 30 2006', '1 Apr 1999']);
  });

  it('are sorted and compared by their amount', async () => {
    const prices = ['$9.00', '$1,100.00', '$25.00'];
    expect(await over(prices, { sort: ['d'] })).toEqual(['$9.00', '$25.00', '$1,100.00']);
    expect(await over(prices, { where: 'd > "$10"' })).toEqual(['$1,100.00', '$25.00']);
    expect(await over(prices, ENDS)).toEqual([{ min: 9, max: 1100 }]);
  });

  it.each([{ sort: ['d'] }, { groupBy: ['d'], sort: ['d'] }, ENDS, { where: 'd >= "2024-01-01"' }])(
    'are refused where the day cannot be told from the month: %j',
    async (request) =>
      expect(await getRejection(over(['12/31/2023', '01/02/2024'], request))).toMatchObject({
        code: 'INVALID_VALUE',
        details: { field: 'd', text: '01/02/2024' },
      }),
  );

  it('still match the same string, and sort last when skipped', async () => {
    const days = ['01/02/2024', '12/31/2023'];
    expect(await over(days, { where: 'd == "01/02/2024"' })).toEqual(['01/02/2024']);
    expect(await over(days, { sort: ['d'], onInvalid: 'skip' })).toEqual(['12/31/2023', '01/02/2024']);
  });

  it('do not include a word, which is invalid beside a date', async () => {
    const request = { where: 'd >= "2024-06-01"' };
    expect((await getRejection(over(['2024-07-01', 'unknown'], request))).message).toContain(
      '"unknown" is not a date',
    );
    expect(await over(['2024-07-01', 'unknown', 'NA'], { ...request, onInvalid: 'skip' })).toEqual([
      '2024-07-01',
    ]);
  });

  it('do not include versions, codes and names, which keep the order of their letters', async () => {
    const texts = ['1.2.30', '1.10.12', '01-02-03', '50/30/20', 'Mayfair 12'];
    expect(await over(texts, { sort: ['d'] })).toEqual(texts.toSorted());
    expect(await over(texts, { where: 'd < "1.2.30"' })).toEqual(['1.10.12', '01-02-03']);
  });
});

it.each([202_403_011_030, 20_240_301_103_000])(
  'does not take %i for milliseconds, unless told to',
  async (d) => {
    const byYear = { op: 'date', field: 'd', unit: 'year' };
    expect((await getRejection(over([d], { groupBy: [byYear] }))).message).toContain('without separators');
    expect(await over([d], { groupBy: [{ ...byYear, epoch: 'ms' }] })).toEqual([
      String(new Date(d).getUTCFullYear()),
    ]);
  },
);
