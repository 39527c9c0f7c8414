const createFormatter = (options: Intl.NumberFormatOptions): ((number: number) => string) => {
  const format = new Intl.NumberFormat('en-US', options);
  return (number) => format.format(number);
};

export const formatInteger = createFormatter({ maximumFractionDigits: 0 });
export const formatCompact = createFormatter({ notation: 'compact', maximumSignificantDigits: 3 });
export const formatPercent = createFormatter({ style: 'percent', minimumFractionDigits: 2 });
const formatHundredths = createFormatter({ minimumFractionDigits: 2, maximumFractionDigits: 2 });
const formatSignificant = createFormatter({ maximumSignificantDigits: 3 });

export const formatMilliseconds = (number: number): string => `${formatInteger(number)} ms`;

export function formatDecimal(number: number): string {
  const magnitude = Math.abs(number);
  return magnitude >= 10_000
    ? formatInteger(number)
    : magnitude >= 0.1 || magnitude === 0
      ? formatHundredths(number)
      : formatSignificant(number);
}

/** Formats an aggregate's value, or returns a dash for null. */
export function formatValue(value: unknown, format: (number: number) => string): string {
  return typeof value === 'number' ? format(value) : typeof value === 'string' ? value : '–';
}

export const getErrorMessage = (error: unknown): string =>
  error instanceof Error ? error.message : String(error);
