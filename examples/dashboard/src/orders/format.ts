import type { Brush } from './controls';
import { AMOUNT_STEP } from './dashboard';

function createMoneyFormatter(options: Intl.NumberFormatOptions): (cents: number) => string {
  const format = new Intl.NumberFormat('en-US', { style: 'currency', currency: 'USD', ...options });
  return (cents) => format.format(cents / 100);
}

export const formatMoney = createMoneyFormatter({});
export const formatDollars = createMoneyFormatter({ maximumFractionDigits: 0 });
export const formatCompactMoney = createMoneyFormatter({ notation: 'compact', maximumSignificantDigits: 3 });
export const formatFixedMoney = createMoneyFormatter({
  notation: 'compact',
  minimumSignificantDigits: 3,
  maximumSignificantDigits: 3,
});

const PERCENT = new Intl.NumberFormat('en-US', { style: 'percent', minimumFractionDigits: 1 });
export const formatFraction = (part: number, total: number): string =>
  total > 0 ? PERCENT.format(part / total) : '–';

const DAY = new Intl.DateTimeFormat('en-US', { month: 'short', day: 'numeric', timeZone: 'UTC' });
const CLOCK = new Intl.DateTimeFormat('en-US', { timeStyle: 'short', hourCycle: 'h23', timeZone: 'UTC' });
export const formatDay = (time: number): string => DAY.format(time);
export const formatTime = (time: number): string => `${DAY.format(time)}, ${CLOCK.format(time)}`;

export const formatDayBrush = ([first, last]: Brush): string =>
  first === last ? formatDay(first) : `${formatDay(first)} – ${formatDay(last)}`;
export const formatAmountBrush = ([first, last]: Brush): string =>
  `${formatDollars(first)} – ${formatDollars(last + AMOUNT_STEP)}`;
