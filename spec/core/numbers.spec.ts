import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { normalizeNumber, parseNumber } from '../../src/core/numbers.ts';

describe('parseNumber', () => {
  it.each([
    ['12.5', 12.5],
    [' -3 ', -3],
    ['+.5', 0.5],
    ['1.', 1],
    ['1E-3', 0.001],
    ['0.0e5', 0],
    ['−7', -7],
    ['007', 7],
    ['(1,234.50)', -1234.5],
    ['2.5-', -2.5],
    ['１２．５', 12.5],
    ['1,234.5', 1234.5],
    ['1,234,567', 1234567],
    ['12,34,567', 1234567],
    ["1'234", 1234],
    ['1\u202f234', 1234],
    ['9007199254740991', 9007199254740991],
    ['100000000000000000000000', 1e23],
    ['3.14159265358979323846', Math.PI],
  ])('reads %j', (text, number) => expect(parseNumber(text)).toBe(number));

  it.each(['', ' ', 'NA', 'n/a', 'NaN', 'NULL'])('takes %j as no value', (text) => {
    expect(parseNumber(text)).toBeNull();
  });

  it.each(
    '1,234 (1,234) (3) 65- -1,234 1,5 1,23,4 0x10 1_000 1.5.1 - . 1e Infinity 1e999 1e-999 9007199254740993 9007199254740993.0'.split(
      ' ',
    ),
  )('rejects %j', (text) => expect(parseNumber(text)).toBeUndefined());

  it('reads back every finite double', async () => {
    await fc.assert(
      fc.property(fc.double({ noNaN: true, noDefaultInfinity: true }), (number) => {
        expect(parseNumber(String(number))).toBe(number + 0);
      }),
      { numRuns: 2000 },
    );
  });
});

describe('normalizeNumber', () => {
  it.each([
    ['en-US', '.'],
    ['en-IN', '.'],
    ['de-CH', '.'],
    ['de-DE', ','],
    ['fr-FR', ','],
    ['sv-SE', ','],
  ] as const)('reads what Intl writes for %s', (locale, decimal) => {
    const format = new Intl.NumberFormat(locale);
    return fc.assert(
      fc.property(fc.integer(), (cents) => {
        expect(Number(normalizeNumber(format.format(cents / 100), decimal))).toBe(cents / 100);
      }),
    );
  });
});
