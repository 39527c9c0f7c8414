import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { toCanonicalDate, parseDate } from '../../src/core/dates.ts';

const instants = fc.date({ min: new Date('1000-01-01'), max: new Date('9999-12-30'), noInvalidDate: true });

describe('parseDate', () => {
  it.each([
    '2024-03-01',
    '2024/03/01',
    '2024-3-1',
    '2024-Mar-01',
    '1 Mar 2024',
    '01-MAR-2024',
    '1st March 2024',
    'Mar 1, 2024',
    'Mar 1 2024',
    'Friday, March 1, 2024',
    '01.03.2024',
    ' 1.3.2024 ',
  ])('reads %j, with or without a time', (text) => {
    expect(parseDate(text)).toEqual({ time: Date.UTC(2024, 2, 1), zoned: false });
    for (const clock of ['22:30', '22:30:00', '10:30 PM', '10:30:00\u202fpm']) {
      expect(parseDate(`${text.trim()} ${clock}`)).toEqual({
        time: Date.UTC(2024, 2, 1, 22, 30),
        zoned: false,
      });
    }
  });

  it.each(['T10:30:00Z', 'T12:30:00+02:00', ' 05:00:00 -0530', ' 10:30 UTC', ' 11:30:00+01'])(
    'reads the zone of %j',
    (clock) => {
      expect(parseDate(`2024-03-01${clock}`)).toEqual({ time: Date.UTC(2024, 2, 1, 10, 30), zoned: true });
    },
  );

  it('needs an order only where the day and month could swap', () => {
    expect(parseDate('03/04/2024')).toBeUndefined();
    expect(parseDate('03/04/2024', 'dmy')?.time).toBe(Date.UTC(2024, 3, 3));
    expect(parseDate('03/04/2024', 'mdy')?.time).toBe(Date.UTC(2024, 2, 4));
    expect(parseDate('13/04/2024')?.time).toBe(Date.UTC(2024, 3, 13));
    expect(parseDate('4/13/2024')?.time).toBe(Date.UTC(2024, 3, 13));
    expect(parseDate('4/13/2024', 'dmy')).toBeUndefined();
  });

  it.each([
    '2023-02-29',
    '1900-02-29',
    '2024-13-01',
    '2024-00-10',
    '20x4-03-01',
    '2024-03-01T24:00:00',
    '2024-03-01T10:30:00.12x',
    '2024-03-01 13:00 PM',
    '2024-03-01 10:30 EST',
    '1 Foo 2024',
    '1.2.10',
    '2024',
    '',
  ])('rejects %j', (text) => expect(parseDate(text)).toBeUndefined());

  it('agrees with Date.parse on offsets and fractions', async () => {
    const fraction = fc.constantFrom('', '.5', '.25', '.125', '.123456', '.123456789');
    const zone = fc.constantFrom('Z', '+00:00', '+05:30', '-11:00');
    await fc.assert(
      fc.property(instants, fraction, zone, (date, digits, offset) => {
        const text = date.toISOString().slice(0, 19) + digits + offset;
        expect(parseDate(text)).toEqual({ time: Date.parse(text), zoned: true });
        expect(toCanonicalDate(text)).toBe(`${new Date(text).toISOString().slice(0, 19)}${digits}Z`);
      }),
      { numRuns: 1000 },
    );
  });

  it('reads what Date writes', async () => {
    await fc.assert(
      fc.property(instants, (date) => {
        expect(parseDate(date.toISOString())).toEqual({ time: date.getTime(), zoned: true });
        expect(parseDate(date.toUTCString())?.time).toBe(Math.floor(date.getTime() / 1000) * 1000);
      }),
      { numRuns: 2000 },
    );
  });
});

describe('toCanonicalDate', () => {
  it.each([
    ['1 Mar 2024', '2024-03-01'],
    ['2024-03-01 10:30:00', '2024-03-01T10:30:00'],
    ['2024-03-01 12:05 AM', '2024-03-01T00:05:00'],
    ['2024-03-01T10:30:00.000', '2024-03-01T10:30:00'],
    ['2024-03-01 10:30:00.123456', '2024-03-01T10:30:00.123456'],
    ['2024-03-01T00:30:00.000+01:00', '2024-02-29T23:30:00.000Z'],
  ])('writes %j as %j', (text, iso) => expect(toCanonicalDate(text)).toBe(iso));

  it('reads a year of two digits only with shortYears', () => {
    expect(toCanonicalDate('3/1/24', 'mdy')).toBeUndefined();
    expect(toCanonicalDate('3/1/24', 'mdy', true)).toBe('2024-03-01');
    expect(toCanonicalDate('1-Mar-69', 'dmy', true)).toBe('1969-03-01');
  });
});
