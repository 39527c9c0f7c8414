import { parseNumber } from './numbers.ts';

const UNIT_SIGN = /[%\p{Sc}]/u;
const UNIT_PREFIX = /^([-+−(]?)([A-Z]{0,2}\p{Sc})\s?(.+)$/u;
const UNIT_SUFFIX = /^(.{1,40}?)\s?([A-Z]{0,2}\p{Sc}|%)(\)?)$/u;

export const hasUnit = (text: string): boolean => UNIT_SIGN.test(text);

/** Splits a trimmed cell into its amount and its leading or trailing currency or percent sign, if any. */
export function splitUnit(text: string): [amount: string, unit?: string] {
  if (!hasUnit(text)) return [text];
  const [, head, unit, tail] = UNIT_PREFIX.exec(text) ?? UNIT_SUFFIX.exec(text) ?? [];
  if (unit === undefined) return [text];
  const amount = head! + tail!.trim();
  // A spreadsheet's accounting format writes zero as a dash.
  return [amount === '-' && unit !== '%' ? '0' : amount, unit];
}

/** Divides a normalized numeric string by 100 through its exponent, since arithmetic would round a second time. */
export function divideByHundred(normalized: string): string {
  const [digits, exponent = 0] = normalized.split(/e/i);
  return `${digits}e${Number(exponent) - 2}`;
}

/** Parses a numeric string that may have a unit, as in `$5` or `12%`. */
export function parseAmount(text: string): number | undefined {
  const [amount, unit] = splitUnit(text.trim());
  const number = parseNumber(amount) ?? undefined;
  return unit === '%' && number ? Number(divideByHundred(String(number))) : number;
}
