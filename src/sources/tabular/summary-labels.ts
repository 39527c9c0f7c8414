import { classifyCell, getCells, isValue, type CellRows } from './cells.ts';

const TOTAL_WORD =
  /(?:^|[\s*([])(?:(?:sub|sous|grand|zwischen)-?)?(?:total(?:s|e|es|t)?|totaal|totaux|sum(?:me|ma|a)?|(?:ins)?gesamt(?:summe|ergebnis)?|razem|итого|всего|合计|合計|总计|總計|総計|합계)(?:$|[\s:*)\]])/i;
/** A total word that is followed by a capitalized word, as in `Total Recall`, or that follows a comma. */
const TOTAL_IN_NAME = /(?:[Tt]otal|[Ss]um)\s+\p{Lu}\p{Ll}|,\s*[Tt]otal/u;
const SUBTOTAL = /^(?:sub|grand)[- ]?total:?$/i;
const ALL = /^(?:all|overall):?$/i;
const MEAN = /^(?:average|avg|mean|mittelwert|durchschnitt|moyenne):?$/i;
const STATISTIC = /^(?:median|count|n|m(?:in|ax)(?:imum)?|sd|std(?:\.? ?dev)?|stdev|quartile ?\d):?$/i;
const FOOTNOTE =
  /^(?:(?:(?:data )?sources?|(?:foot)?notes?|quelle|fuente) ?\d?:|©|copyright (?:©|\(c\)|\d)|\*+ ?\p{L}+ \p{L}|(?:generated|exported|printed|downloaded|last updated)(?: on| by| at|:) |end of report)/iu;

/** The maximum number of totals and notes at the end of a table. */
export const MAX_FOOTER_ROWS = 50;

/**
 * The kind of summary that the words of a row suggest. A `name` contains a total word but may be a proper name.
 * An `unlabeled` row has an empty first cell and only numbers. A `remark` is a single string, and like a
 * `statistic` it is data unless it follows a summary.
 */
export type LabelKind =
  'subtotal' | 'total' | 'name' | 'all' | 'mean' | 'statistic' | 'unlabeled' | 'footnote' | 'remark';

export interface Label {
  readonly kind: LabelKind;
  readonly column: number;
}

export const isTotal = (label: Label | undefined): boolean =>
  label?.kind === 'total' || label?.kind === 'subtotal' || label?.kind === 'name';

export const isTotalWord = (cell: string): boolean =>
  cell.length <= 40 && /tota|sum|gesamt|razem|[^\0-~]/i.test(cell) && TOTAL_WORD.test(cell);

/** Returns the label of `row`. Total words in `ignoredColumns` are ordinary content. */
export function getLabel(rows: CellRows, row: number, ignoredColumns: readonly number[]): Label | undefined {
  const cells = getCells(rows, row);
  const isOnlyCell = cells.length > 1 && cells.filter(Boolean).length === 1;
  if (isOnlyCell && FOOTNOTE.test(cells[0]!)) return { kind: 'footnote', column: 0 };
  let column = cells.findIndex((cell, index) => isTotalWord(cell) && !ignoredColumns.includes(index));
  if (column >= 0) {
    const cell = cells[column]!;
    return { kind: SUBTOTAL.test(cell) ? 'subtotal' : TOTAL_IN_NAME.test(cell) ? 'name' : 'total', column };
  }
  // Without a key in the first cell, the label may follow some numbers.
  column = cells[0] === '' ? cells.findIndex((cell) => classifyCell(cell) === 'text') : 0;
  if (column < 0) return { kind: 'unlabeled', column: 0 };
  const cell = cells[column]!;
  if (ALL.test(cell)) return { kind: 'all', column };
  if (MEAN.test(cell)) return { kind: 'mean', column };
  if (STATISTIC.test(cell)) return { kind: 'statistic', column };
  return isOnlyCell && classifyCell(cell) === 'text' ? { kind: 'remark', column } : undefined;
}

/** Returns the first row that could belong to the footer if the table ended after `rows`, or else `rows.count`. */
export function findFooter(rows: CellRows, ignoredColumns: readonly number[]): number {
  let footerStart = rows.count;
  for (let row = rows.count - 1; row >= Math.max(rows.count - MAX_FOOTER_ROWS, 0); row--) {
    const kind = getLabel(rows, row, ignoredColumns)?.kind;
    if (kind && kind !== 'remark') footerStart = row;
    if (!kind || kind === 'unlabeled') break;
  }
  return footerStart;
}

/** Returns whether the first row could be the total of the others. An `All` that recurs is a category. */
export function mayStartWithTotal(rows: CellRows, ignoredColumns: readonly number[]): boolean {
  const label = rows.count > 1 ? getLabel(rows, 0, ignoredColumns) : undefined;
  if (label?.kind !== 'all') return isTotal(label);
  for (let row = 1; row < rows.count; row++) if (ALL.test(rows.getCell(row, label.column))) return false;
  return true;
}

/** Returns the columns in which most of the first rows have a total word, such as `Population, total`. */
export function findColumnsOfTotalWords(rows: CellRows, width: number): number[] {
  const sampleSize = Math.min(rows.count, 20);
  const columns: number[] = [];
  for (let column = 0; column < width && sampleSize > 2; column++) {
    if (!isTotalWord(rows.getCell(1, column))) continue;
    const matchCount = [...Array(sampleSize).keys()].filter((row) =>
      isTotalWord(rows.getCell(row, column)),
    ).length;
    if (matchCount * 4 >= sampleSize * 3) columns.push(column);
  }
  return columns;
}

/** Returns the first column and the first two with no number or date in the middle row, except `ignoredColumns`. */
export function findLabelColumns(rows: CellRows, width: number, ignoredColumns: readonly number[]): number[] {
  const columns: number[] = [];
  for (let column = 0, textCount = 0; column < width && textCount < 2 && rows.count > 0; column++) {
    if (ignoredColumns.includes(column)) continue;
    const isText = !isValue(classifyCell(rows.getCell(rows.count >> 1, column)));
    if (isText || column === 0) columns.push(column);
    textCount += +isText;
  }
  return columns;
}
