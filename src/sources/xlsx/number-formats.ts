import { formatTimestamp } from '../../core/columns.ts';
import { MAX_TIME } from '../columnar/value-types.ts';

/** Converts the stored value of a numeric cell to the text that the CSV reader parses. */
export type NumberFormatter = (stored: string) => string;

const MS_PER_DAY = 86_400_000;
/** The serial numbers of 1970-01-01 in the two date systems. */
const EPOCH_SERIALS = { 1900: 25_569, 1904: 24_107 };
/** In the 1900 system, serial 60 is February 29, 1900, which did not exist. */
const FIRST_REGULAR_SERIAL = 61;

/** Returns a format code of the same kind as a built-in format, which a file does not store. */
function getBuiltInCode(id: number): string {
  const isBetween = (min: number, max: number): boolean => id >= min && id <= max;
  if (id === 22) return 'y h';
  if (id === 46 || id === 79) return '[h]';
  if (
    isBetween(18, 21) ||
    isBetween(32, 33) ||
    isBetween(45, 47) ||
    isBetween(75, 76) ||
    id === 78 ||
    id === 80
  )
    return 'h';
  return isBetween(14, 17) || isBetween(27, 36) || isBetween(50, 58) || isBetween(71, 81) ? 'y' : '';
}

/** Writers store 17 digits, such as 0.10000000000000001. An integer keeps its digits, so that none is rounded. */
export const formatGeneral: NumberFormatter = (stored) => {
  const value = Number(stored);
  if (/^-?\d+$/.test(stored) || Number.isNaN(value)) return stored;
  // Written in full, 1E+20 would be taken for an identifier, which makes its column text.
  return Math.abs(value) > Number.MAX_SAFE_INTEGER ? value.toExponential() : String(value);
};

function formatDuration(milliseconds: number): string {
  const hours = String(Math.floor(Math.abs(milliseconds) / 3_600_000)).padStart(2, '0');
  return `${milliseconds < 0 ? '-' : ''}${hours}${formatTimestamp(Math.abs(milliseconds) % 3_600_000, 'local').slice(13)}`;
}

/** Returns the formatter for a cell style. Only dates, times and leading zeros change what a number means. */
export function createNumberFormatter(
  id: number,
  customCode: string | undefined,
  dateSystem: 1900 | 1904,
): NumberFormatter {
  const code = customCode ?? getBuiltInCode(id);
  if (/^0{2,30}$/.test(code))
    return (stored) => (/^\d+$/.test(stored) ? stored.padStart(code.length, '0') : formatGeneral(stored));
  // Quoted and escaped text, colors, conditions and locales contain letters that are not format tokens.
  const tokens = code.replace(/"[^"]*"|[\\_*].|\[(?![hms]+\])[^\]]*\]|general|am\/pm/gi, '');
  const hasTime = /[hs]|\[m/i.test(tokens);
  const hasDate = /[dy]/i.test(tokens) || (!hasTime && /m/i.test(tokens));
  if (!hasDate && !hasTime) return formatGeneral;
  const isElapsed = tokens.includes('[');
  return (stored) => {
    const serial = Number(stored);
    const milliseconds = Math.round(serial * MS_PER_DAY);
    const leapCorrection = dateSystem === 1900 && serial < FIRST_REGULAR_SERIAL && serial >= 0 ? 1 : 0;
    const time = milliseconds + (leapCorrection - EPOCH_SERIALS[dateSystem]) * MS_PER_DAY;
    if (!(time <= MAX_TIME && serial > -600_000)) return formatGeneral(stored);
    if (isElapsed || (!hasDate && serial < 1)) return formatDuration(milliseconds);
    return formatTimestamp(time, hasTime || milliseconds % MS_PER_DAY !== 0 ? 'local' : 'date');
  };
}
