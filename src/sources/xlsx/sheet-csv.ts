import type { Subscription } from 'rxjs';
import { formatValue, TideError } from '../../core/errors.ts';
import type { Chunk } from '../bytes/input.ts';
import type { BinaryFile } from '../columnar/binary-reader.ts';
import { openPackage, type WorkbookPackage } from './package.ts';
import { readSheetRows, type SheetRow } from './sheet-rows.ts';
import { createTextNumberNormalizer } from './text-numbers.ts';
import { readWorkbook, type Sheet, type Workbook } from './workbook.ts';
import type { XlsxOptions } from './xlsx.ts';

/** The used columns are those of this many first rows. A later cell outside them is an error of the CSV reader. */
const SAMPLE_ROWS = 1000;

async function hasData(workbookPackage: WorkbookPackage, workbook: Workbook, sheet: Sheet): Promise<boolean> {
  try {
    for await (const [rows] of readSheetRows(workbookPackage, workbook, sheet))
      if (rows.length > 0) return true;
    return false;
  } catch {
    // The error is reported if this sheet is read.
    return true;
  }
}

async function selectSheet(
  workbookPackage: WorkbookPackage,
  workbook: Workbook,
  requested: XlsxOptions['sheet'],
  file: string | undefined,
): Promise<Sheet> {
  const { sheets } = workbook;
  function createError(
    code: 'AMBIGUOUS_INPUT' | 'INVALID_OPTION',
    problem: string,
    candidates: readonly Sheet[],
  ): TideError {
    const names = candidates.map(({ name }) => name);
    const hint = `Set sheet to one of ${names.slice(0, 50).map(formatValue).join(', ')}.`;
    return new TideError(
      code,
      `${file ?? 'The workbook'} ${problem}.`,
      { file, option: 'sheet', sheets: names },
      { hint },
    );
  }
  if (requested !== undefined) {
    const foldedName = String(requested).toLowerCase();
    const sheet =
      typeof requested === 'number'
        ? sheets[requested - 1]
        : sheets.find(({ name }) => name.toLowerCase() === foldedName);
    if (!sheet) throw createError('INVALID_OPTION', `has no sheet ${formatValue(requested)}`, sheets);
    return sheet;
  }
  const filled: Sheet[] = [];
  for (const sheet of sheets)
    if (sheets.length === 1 || (await hasData(workbookPackage, workbook, sheet))) filled.push(sheet);
  const candidates = filled.some(({ isHidden }) => !isHidden)
    ? filled.filter(({ isHidden }) => !isHidden)
    : filled;
  if (candidates.length > 1)
    throw createError('AMBIGUOUS_INPUT', `has ${candidates.length} sheets with data`, candidates);
  return candidates[0] ?? sheets[0]!;
}

const quoteCell = (text = ''): string => (/[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);

/** Returns a function that formats rows as lines of the columns that `sample` uses. An empty row is an empty line. */
function createRowFormatter(sample: readonly SheetRow[]): (row: SheetRow) => string {
  const findFirstColumn = ({ cells }: SheetRow): number => cells.findIndex((cell) => cell !== undefined);
  const start = Math.min(...sample.map(findFirstColumn));
  const end = Math.max(...sample.map(({ cells }) => cells.length));
  let previousRowNumber = 0;
  return (row) => {
    const { rowNumber, cells } = row;
    let line = '\n'.repeat(rowNumber - previousRowNumber - 1);
    previousRowNumber = rowNumber;
    for (let index = start; index < Math.max(end, cells.length); index++)
      line += (index > start ? ',' : '') + quoteCell(cells[index]);
    // A cell to the left of the table is appended, so that it is reported like one to the right.
    if (start > 0 && findFirstColumn(row) < start) line += `,${quoteCell(cells[findFirstColumn(row)])}`;
    return `${line}\n`;
  };
}

/** Yields a sheet as CSV, so that the CSV reader's detection of titles, headers, types and totals applies to it. */
export async function* convertSheetToCsv(
  file: BinaryFile,
  options: XlsxOptions,
  subscription: Subscription,
): AsyncGenerator<Chunk> {
  const workbookPackage = await openPackage(file, options.maxInflatedBytes, subscription);
  const workbook = await readWorkbook(workbookPackage);
  const sheet = await selectSheet(workbookPackage, workbook, options.sheet, file.name);
  const pending: SheetRow[] = [];
  let formatRow: ((row: SheetRow) => string) | undefined;
  let normalizeNumbers: ((row: SheetRow) => void) | undefined;
  let totalLength = 0;

  function encodePending(): Uint8Array {
    formatRow ??= createRowFormatter(pending.slice(0, SAMPLE_ROWS));
    normalizeNumbers ??= createTextNumberNormalizer(pending.slice(0, SAMPLE_ROWS), options, file.name);
    const lines = pending.splice(0).map((row) => {
      normalizeNumbers!(row);
      const line = formatRow!(row);
      // Shared strings and sparse rows can make the text far larger than the XML.
      workbookPackage.checkInflatedSize(`the text of sheet "${sheet.name}"`, (totalLength += line.length));
      return line;
    });
    return new TextEncoder().encode(lines.join(''));
  }

  for await (const [rows, progress] of readSheetRows(workbookPackage, workbook, sheet)) {
    for (const row of rows) pending.push(row);
    if (formatRow ?? pending.length >= SAMPLE_ROWS) yield { bytes: encodePending(), last: false, progress };
  }
  yield { bytes: encodePending(), last: true, progress: 1 };
}
