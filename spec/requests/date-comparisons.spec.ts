import { canonicalHash, fromRows, processBuffered, requestHash } from 'rx-tide';
import { expect, expectTypeOf, it } from 'vitest';

const TIMES = [
  '2026-02-28T23:59:59Z',
  '2026-03-01T00:00:00Z',
  '2026-03-31T18:00:00Z',
  '2026-04-01T00:00:00Z',
  '2027-01-01T00:00:00Z',
];

async function selectIds(request, convert: (time: string) => unknown = String) {
  const { rows } = await processBuffered(
    fromRows(TIMES.map((time, id) => ({ id, at: convert(time) }))),
    request,
  );
  return rows.map(({ id }: any) => id).join('');
}

it.each([
  ['at <= "2026-03-31"', '012'],
  ['at > "2026-03-31"', '34'],
  ['at < "2026-03-31"', '01'],
  ['"31 Mar 2026" >= at', '012'],
  ['at == "2026-03-31"', '2'],
  ['at != "2026-03"', '034'],
  ['at <= "2026-03"', '012'],
  ['at > "2026"', '4'],
  ['at in ["2026-02", "2027"]', '04'],
  ['at <= "2026-03-31T00:00:00"', '01'],
])('takes a day, month or year as a whole period: %s', async (where, expected) => {
  const toZoned = (time) => Temporal.Instant.from(time).toZonedDateTimeISO('Asia/Tokyo');
  for (const convert of [String, (time) => new Date(time), (time) => Temporal.Instant.from(time), toZoned])
    expect(await selectIds({ where }, convert)).toBe(expected);
});

it('takes a period in the time zone of the request, also for epoch milliseconds', async () => {
  const filters = [{ op: 'range', field: 'at', min: '2026-03', max: '2026-03-31' }];
  expect(await selectIds({ filters }, Date.parse)).toBe('12');
  expect(await selectIds({ filters, timeZone: 'Asia/Tokyo' }, Date.parse)).toBe('01');
});

it.each([
  [new Date(TIMES[2]!), '012'],
  [Temporal.Instant.from(TIMES[1]!), '01'],
  [Temporal.ZonedDateTime.from('2026-04-01T09:00[Asia/Tokyo]'), '0123'],
  [Temporal.PlainDate.from('2026-03-31'), '012'],
  [Temporal.PlainDateTime.from('2026-03-31T12:00'), '01'],
  [Temporal.PlainYearMonth.from('2026-04'), '0123'],
])('accepts %s as a bound', async (max, expected) => {
  expect(await selectIds({ filters: [{ op: 'range', field: 'at', max }] })).toBe(expected);
});

it('hashes a Date as its ISO string, and rejects an invalid one', () => {
  const getHash = (min) => requestHash({ filters: [{ op: 'range', field: 'at', min }] });
  expect(getHash(new Date(0))).toBe(getHash('1970-01-01T00:00:00.000Z'));
  expect(() => getHash(new Date(NaN))).toThrow(/filters\[0\]\.min/);
});

it('serializes a Temporal date as its ISO string, as for a worker or a server', () => {
  expect(canonicalHash('tag', { max: Temporal.PlainDate.from('2026-03-31') })).toBe(
    canonicalHash('tag', { max: '2026-03-31' }),
  );
});

it('groups and aggregates Temporal cells', async () => {
  const records = ['2026-03-09', '2026-03-02'].map((day) => ({ at: Temporal.PlainDate.from(day) }));
  const { rows } = await processBuffered(fromRows(records), {
    filters: [{ op: 'range', field: 'at', min: Temporal.PlainDate.from('2026-03-01'), max: new Date(2e12) }],
    groupBy: [{ op: 'date', field: 'at', unit: 'month' }],
    aggregate: { first: { op: 'min', field: 'at' } },
  });
  expectTypeOf(rows[0]!.first).toEqualTypeOf<string | null>();
  expect(rows).toEqual([{ at: '2026-03', first: '2026-03-02' }]);
});
