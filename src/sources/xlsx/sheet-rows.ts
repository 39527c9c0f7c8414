import { assertValid, ContentError } from '../columnar/errors.ts';
import { formatGeneral } from './number-formats.ts';
import type { WorkbookPackage } from './package.ts';
import { StringCollector, unescapeString, type Sheet, type Workbook } from './workbook.ts';

/** Excel's limits are 16,384 columns and 1,048,576 rows. Other writers exceed the second. */
const MAX_COLUMNS = 2 ** 14;
const MAX_ROWS = 2 ** 26;
const TEXT_TYPES: readonly unknown[] = ['s', 'str', 'inlineStr'];

/** A row that has at least one value. */
export interface SheetRow {
  /** From 1, as a spreadsheet shows it. */
  readonly rowNumber: number;
  /** The text of the cells, by column index. It has holes, and ends with a value. */
  readonly cells: (string | undefined)[];
  /** The indexes of the text cells that may be numbers with a point or a comma. */
  readonly separatorColumns: number[];
}

/** Returns the index of the column of a reference such as `AB12`. */
function parseColumnIndex(reference: string): number {
  let columnNumber = 0;
  for (let index = 0; reference.charCodeAt(index) >= 65; index++)
    columnNumber = columnNumber * 26 + (reference.charCodeAt(index) & 31);
  return columnNumber - 1;
}

/** Yields the rows in each chunk of a sheet, with the fraction of the sheet that is read. */
export async function* readSheetRows(
  workbookPackage: WorkbookPackage,
  { sharedStrings, formatters }: Workbook,
  sheet: Sheet,
): AsyncGenerator<[SheetRow[], progress: number]> {
  if (sheet.path === undefined) return;
  const inlineString = new StringCollector();
  const rows: SheetRow[] = [];
  let cells: SheetRow['cells'] = [];
  let separatorColumns: number[] = [];
  let [rowNumber, columnIndex] = [0, -1];
  // The anchors of controls, after the data, have `row` elements too.
  let isInData = false;
  let cell: Record<string, string | undefined> = {};
  let [value, isInValue, hasValue, hasFormula] = ['', false, false, false];

  function getCellText(): string {
    const { t: type, s: style = 0, r: reference = `in row ${rowNumber}` } = cell;
    if (type === 'inlineStr') return inlineString.takeString();
    // A formula whose result is an empty string has an empty `v` element.
    if (hasFormula && (type === 'str' ? !hasValue : value === ''))
      throw new ContentError(
        'UNSUPPORTED_FILE',
        `the formula of cell ${reference} of sheet "${sheet.name}" has no stored value. Open the file in a spreadsheet application and save it`,
      );
    if (type === 'str') return unescapeString(value);
    if (value === '' || type === 'e' || type === 'd') return value;
    if (type === 'b') return String(value === '1' || value === 'true');
    if (type !== 's') return (formatters[Number(style)] ?? formatGeneral)(value);
    const text = sharedStrings[Number(value)];
    assertValid(text !== undefined, `cell ${reference} refers to a missing string`);
    return text;
  }

  const chunks = workbookPackage.parsePart(sheet.path, {
    onOpen(name, getAttributes) {
      if (name === 'c') {
        cell = getAttributes();
        columnIndex = cell.r ? parseColumnIndex(cell.r) : columnIndex + 1;
        value = '';
        hasValue = hasFormula = false;
      } else if (name === 'v') isInValue = hasValue = true;
      else if (name === 'f') hasFormula = true;
      else if (name === 'sheetData') isInData = true;
      else if (name === 'row' && isInData) {
        const nextNumber = Number(getAttributes().r ?? rowNumber + 1);
        assertValid(
          nextNumber > rowNumber && nextNumber <= MAX_ROWS,
          `the row number ${nextNumber} is out of order or range`,
        );
        [rowNumber, columnIndex, cells, separatorColumns] = [nextNumber, -1, [], []];
      } else inlineString.onTag(name, true);
    },
    onText(text) {
      if (isInValue) value += text;
      else inlineString.onText(text);
    },
    onClose(name) {
      if (name === 'v') isInValue = false;
      else if (name === 'c') {
        const text = getCellText();
        assertValid(columnIndex >= 0 && columnIndex < MAX_COLUMNS, 'a cell reference is out of range');
        if (text !== '') cells[columnIndex] = text;
        if (TEXT_TYPES.includes(cell.t) && /\d[.,]\d/.test(text)) separatorColumns.push(columnIndex);
      } else if (name === 'sheetData') isInData = false;
      else if (name !== 'row' || !isInData) inlineString.onTag(name, false);
      else if (cells.length > 0) rows.push({ rowNumber, cells, separatorColumns });
    },
  });
  for await (const progress of chunks) yield [rows.splice(0), progress];
}
