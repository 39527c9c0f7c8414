/** The separator before a number's fraction. The other one, if any, groups its thousands. */
export type DecimalSeparator = '.' | ',';

const NULL_TOKEN = /^(?:na|#?n\/a|nan|null)?$/i;
const PLAIN = /^[+-]?(?:\d+\.?|\d*\.\d+)(?:e[+-]?\d+)?$/i;
/** Groups of three, or the Indian groups of two before the last three, all with the same separator. */
const GROUPED = /^[+-]?[1-9](?:\d{0,2}([,' ’\u00a0\u2009\u202f])(?:\d{3}\1)*|\d?,(?:\d\d,)+)\d{3}(?:\.\d*)?$/;
/** Rejects most words and timestamps before the slower conversions. */
const NON_NUMERIC = /[a-df-z:]|\d-\d/i;
/** No double needs more characters. The limit bounds the cost of the patterns. */
const MAX_NUMBER_LENGTH = 400;

/** Whether trimmed text is empty, `NA`, `N/A`, `#N/A`, `NaN` or `null`, in any letter case. */
export function isNullToken(text: string): boolean {
  return text.length <= 4 && NULL_TOKEN.test(text);
}

/** Whether text is `(3)` or `65-`: a negative number in accounting, but otherwise a footnote or an open range. */
export function mayBeLabel(text: string): boolean {
  return /^\(\d+\)$|^\d+-$/.test(text);
}

/** Converts a trimmed numeric string to JavaScript syntax. Returns undefined if it is not a number with `decimal`. */
export function normalizeNumber(text: string, decimal: DecimalSeparator): string | undefined {
  if (text.length > MAX_NUMBER_LENGTH) return undefined;
  if (decimal === '.' && PLAIN.test(text)) return text;
  if (NON_NUMERIC.test(text)) return undefined;
  const ascii = text.replace(/[−＋-９]/g, (sign) => (sign === '−' ? '-' : sign.normalize('NFKC')));
  const withDecimalPoint =
    decimal === ',' ? ascii.replace(/[.,]/g, (separator) => (separator === '.' ? ',' : '.')) : ascii;
  const signed = withDecimalPoint.replace(/^\((\d.*)\)$|^(\d.*)-$/, '-$1$2');
  if (PLAIN.test(signed)) return signed;
  return GROUPED.test(signed) ? signed.replace(/[^\d.+-]/g, '') : undefined;
}

/** Parses a result of `normalizeNumber`. Returns undefined if a double would round its integer part, overflow or underflow. */
export function parseLosslessNumber(normalized: string): number | undefined {
  const number = Number(normalized);
  if (number === 0) return normalized.length > 1 && /^[^e]*[1-9]/i.test(normalized) ? undefined : number;
  if (Math.abs(number) <= Number.MAX_SAFE_INTEGER) return number;
  if (/e/i.test(normalized)) return Number.isFinite(number) ? number : undefined;
  const digits = normalized.replace(/^[+-]?0*|\.0*$/g, '');
  const shortest = Math.abs(number)
    .toExponential()
    .replace(/\.|e.*/g, '');
  return digits.replace(/0*$/, '') === shortest ? number : undefined;
}

function isAmbiguous(text: string, normalized: string): boolean {
  return (
    mayBeLabel(text) ||
    ((normalizeNumber(text, ',') ?? normalized) !== normalized && !normalized.includes('.'))
  );
}

/**
 * Parses a string for a numeric operator, without the context of a column. Returns null for a null token, and
 * undefined if it is not a number, is ambiguous (`1,234`), or would be rounded (`9007199254740993`).
 */
export function parseNumber(text: string): number | null | undefined {
  const trimmed = text.trim();
  if (isNullToken(trimmed)) return null;
  const normalized = normalizeNumber(trimmed, '.');
  if (normalized === undefined || (normalized !== trimmed && isAmbiguous(trimmed, normalized)))
    return undefined;
  return parseLosslessNumber(normalized);
}
