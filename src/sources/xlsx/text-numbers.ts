import { formatValue, TideError } from '../../core/errors.ts';
import { normalizeNumber, type DecimalSeparator } from '../../core/numbers.ts';
import { formatLocation } from '../../core/record-batch.ts';
import type { SheetRow } from './sheet-rows.ts';
import type { XlsxOptions } from './xlsx.ts';

/** Whether at least half of the values are numbers, and `types` does not make the column text. */
function isNumberColumn(sample: readonly SheetRow[], index: number, { types }: XlsxOptions): boolean {
  const values = sample.flatMap(({ cells }) => cells[index]?.trim() ?? []);
  if (types === 'text' || values.some((name) => types?.[name] === 'text')) return false;
  return (
    values.filter((text) => normalizeNumber(text, '.') ?? normalizeNumber(text, ',')).length * 2 >=
    values.length
  );
}

/** Returns the decimal separator that `texts` show, or undefined if they show neither or both. */
function detectSeparator(texts: readonly string[]): DecimalSeparator | undefined {
  const hasPoint = texts.some((text) => normalizeNumber(text, '.') && !normalizeNumber(text, ','));
  const hasComma = texts.some((text) => normalizeNumber(text, ',') && !normalizeNumber(text, '.'));
  return hasPoint === hasComma ? undefined : hasPoint ? '.' : ',';
}

/**
 * Returns a function that gives the numbers that are stored as text a decimal point, as stored numbers have.
 * It modifies the row, and throws `AMBIGUOUS_INPUT` for a text such as `1,234` if the separator is unknown.
 */
export function createTextNumberNormalizer(
  sample: readonly SheetRow[],
  options: XlsxOptions,
  file: string | undefined,
): (row: SheetRow) => void {
  const numberColumns = new Map<number, boolean>();
  const isNumeric = (index: number): boolean =>
    numberColumns.getOrInsertComputed(index, () => isNumberColumn(sample, index, options));
  const texts = sample.flatMap(({ cells, separatorColumns }) =>
    separatorColumns.filter(isNumeric).map((index) => cells[index]!.trim()),
  );
  const separator = options.decimal ?? detectSeparator(texts);
  return ({ rowNumber: line, cells, separatorColumns }) => {
    for (const index of separatorColumns.filter(isNumeric)) {
      const text = cells[index]!.trim();
      const withComma = normalizeNumber(text, ',');
      if (separator === ',') cells[index] = withComma ?? cells[index];
      if (separator || !withComma || !text.includes(',') || !normalizeNumber(text, '.')) continue;
      const problem = `${formatLocation({ file, line })}: the text ${formatValue(text)} could have a decimal comma or a thousands separator.`;
      throw new TideError(
        'AMBIGUOUS_INPUT',
        problem,
        { file, line, option: 'decimal' },
        { hint: "Set decimal to ',' or '.'." },
      );
    }
  };
}
