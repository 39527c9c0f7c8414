import type { TideError } from '../../core/errors.ts';
import { createLocatedError } from '../bytes/text.ts';
import { classifyCell, getCells, getFilledWidth, isValue, type CellKind, type CellRows } from './cells.ts';

/** The number of non-empty cells beneath a row from which the content of a column is classified. */
const COLUMN_SAMPLE_SIZE = 12;
/** Words that stand for a missing value, and so are no evidence of a header. */
const PLACEHOLDER = /^(?:unknown|unk|none|missing|absent|pending|tb[acd]|n\.[ad]\.?|[-–—?.]+)$/i;
/** The unit of a column that has none. */
const NO_UNIT = /^[-–—]*$/;

function hasDuplicates(cells: readonly string[]): boolean {
  const names = cells.filter(Boolean);
  return new Set(names).size < names.length;
}

/** Per column, how the cells of one row compare with the cells beneath them. */
interface Evidence {
  /** Names above a column of numbers or dates. */
  names: number;
  /** Numbers or dates that do not look like names. */
  values: number;
}

/** Finds the header among the first rows of a table. */
export class HeaderDetector {
  /** The most common number of cells in a row. */
  readonly modalWidth: number = 0;
  /** How many of those cells are ever filled, which excludes a trailing separator. */
  readonly filledWidth: number = 0;
  readonly headerRow: number;
  /** Another row that is as likely to be the header. */
  #alternativeRow: number | undefined;
  readonly #cells: string[][] = [];
  readonly #rows: CellRows;
  readonly #isSentence: (row: number) => boolean;

  /**
   * @param isExplicit True if the first row is known to be the header, or the first data row.
   * @param isSentence Returns whether the delimiters of a row are punctuation, like the commas in a title.
   */
  constructor(rows: CellRows, isExplicit: boolean, isSentence: (row: number) => boolean = () => false) {
    this.#rows = rows;
    this.#isSentence = isSentence;
    const frequencies = new Map<number, number>();
    for (let row = 0; row < rows.count; row++) {
      const width = rows.getWidth(row);
      frequencies.set(width, (frequencies.get(width) ?? 0) + 1);
      if (frequencies.get(width)! >= (frequencies.get(this.modalWidth) ?? 0)) this.modalWidth = width;
    }
    for (let row = 0; row < rows.count && this.filledWidth < this.modalWidth; row++) {
      if (rows.getWidth(row) === this.modalWidth)
        this.filledWidth = Math.max(this.filledWidth, getFilledWidth(rows, row));
    }
    this.headerRow = isExplicit || rows.count === 0 ? 0 : this.#skipWideTitles(this.#skipTitles());
    if (this.#dependsOnGroupNames(this.headerRow)) this.#alternativeRow = this.headerRow - 1;
  }

  getCells(row: number): string[] {
    return (this.#cells[row] ??= getCells(this.#rows, row));
  }

  /** Returns whether `row` has names above columns of numbers or dates, as only a header does. */
  hasNames(row: number): boolean {
    return this.#getEvidence(row).names > 0;
  }

  /** True if the header has numbers or dates, and nothing distinguishes it from the rows beneath. */
  get looksLikeData(): boolean {
    return this.getCells(this.headerRow).map(classifyCell).some(isValue) && !this.hasNames(this.headerRow);
  }

  /** Throws `AMBIGUOUS_INPUT` unless the detected header is the only plausible one. */
  assertUnambiguous(): void {
    const { headerRow } = this;
    const rows = this.#rows;
    const alternativeRow = this.#alternativeRow;
    const getLine = (row: number): number => rows.getLocation(row).line;
    if (alternativeRow !== undefined) {
      const [upper, lower] = [Math.min(headerRow, alternativeRow), Math.max(headerRow, alternativeRow)];
      const otherwise =
        rows.getWidth(upper) > 1 || this.filledWidth === 1
          ? `header: ${getLine(upper)}`
          : 'a delimiter that the file does not use';
      const hint = `Set header: ${getLine(lower)} if it is a title, or else ${otherwise}.`;
      throw this.#createError(upper, 'header', 'this could be a title, or the header.', hint);
    }
    if (!this.looksLikeData) return;
    const hint = `Set header: ${getLine(headerRow)} if it is the header, or else header: false or a list of names.`;
    throw this.#createError(headerRow, 'header', 'this row looks like data, not like column names.', hint);
  }

  /** Returns the last row of the header: itself, or a second header row or a rule of dashes beneath it. */
  findLastHeaderRow(unitsRow: 'skip' | 'keep' | undefined): number {
    const next = this.headerRow + 1;
    if (unitsRow === 'keep' || next === this.#rows.count) return this.headerRow;
    const cells = this.getCells(next);
    const isRule = cells.every((cell) => /^[-+:]*$/.test(cell)) && cells.some((cell) => cell.includes('---'));
    if (unitsRow === 'skip' || isRule) return next;
    if (!this.#isSecondHeaderRow(next)) return this.headerRow;
    const hint = `Set unitsRow: 'skip' to omit it, or 'keep' if it is data.`;
    throw this.#createError(next, 'unitsRow', 'this row looks like units or a second header row.', hint);
  }

  #createError(row: number, option: string, problem: string, hint: string): TideError {
    return createLocatedError('AMBIGUOUS_INPUT', this.#rows.getLocation(row), problem, { option, hint });
  }

  #getCellsBeneath(row: number, column: number): string[] {
    const cells: string[] = [];
    for (let next = row + 1; next < this.#rows.count && cells.length < COLUMN_SAMPLE_SIZE; next++) {
      const cell = this.#rows.getCell(next, column);
      if (classifyCell(cell) !== 'empty' && !PLACEHOLDER.test(cell)) cells.push(cell);
    }
    return cells;
  }

  /** Returns whether the numbers of `row` count upward by one, like the default column names of a data frame. */
  #isNumbered(row: number): boolean {
    const cells = this.getCells(row);
    const numbers = cells.filter((cell) => classifyCell(cell) === 'number').map(Number);
    const minLength = cells[0] === '' ? 2 : numbers[0] === 0 ? 4 : 6;
    return numbers.length >= minLength && numbers.every((number, index) => number === numbers[0]! + index);
  }

  #getEvidence(row: number): Evidence {
    const cells = this.getCells(row);
    const kinds = cells.map(classifyCell);
    const yearCount = kinds.filter((kind) => kind === 'year').length;
    const isNumbered =
      kinds.includes('number') &&
      row + 1 < this.#rows.count &&
      this.#isNumbered(row) &&
      !this.#isNumbered(row + 1);
    const evidence = { names: 0, values: 0 };
    let identifierCount = 0;
    for (const [column, kind] of kinds.entries()) {
      if (kind === 'empty' || PLACEHOLDER.test(cells[column]!)) continue;
      if (kind === 'number') {
        evidence[isNumbered ? 'names' : 'values']++;
        continue;
      }
      const beneath = this.#getCellsBeneath(row, column);
      const countKind = (other: CellKind): number =>
        beneath.filter((cell) => classifyCell(cell) === other).length;
      if (kind !== 'text') {
        // A year or a date is a name if nothing beneath resembles it.
        const isName =
          kind === 'date' || yearCount > 1
            ? beneath.length > 0 && countKind(kind) + countKind('text') === 0
            : beneath.length > 1 &&
              !kinds.includes('number') &&
              !beneath.some((cell) => /(?<![.\d])\d{3,4}(?![.\d])/.test(cell));
        evidence[isName ? 'names' : 'values']++;
      } else if (countKind('text') * 2 >= beneath.length || beneath.includes(cells[column]!)) continue;
      else if (/\d/.test(cells[column]!)) identifierCount++;
      else evidence.names++;
    }
    // A cell such as 09S above numbers may be one more value, so it counts only if it outnumbers the values.
    if (identifierCount > evidence.values) evidence.names += identifierCount;
    return evidence;
  }

  #isSecondHeaderRow(row: number): boolean {
    if (row + 1 >= this.#rows.count || this.filledWidth < 2) return false;
    const [header, cells] = [this.getCells(row - 1), this.getCells(row)];
    if (this.#isDashRow(row)) {
      // If such a row recurs, the dashes are missing values.
      for (let below = row + 1; below < this.#rows.count; below++) if (this.#isDashRow(below)) return false;
      return true;
    }
    // Survey exports leave the columns of a multiple-choice question unnamed, and name the choices beneath.
    const unnamed = header.includes('', 1)
      ? [...header.keys()].slice(1, this.filledWidth).filter((column) => header[column] === '')
      : [];
    const hasChoices = (index: number): boolean =>
      unnamed.every((column) => classifyCell(this.#rows.getCell(index, column)) === 'text');
    if (unnamed.length > 1 && hasChoices(row)) {
      const isUnique = (cell: string, column: number): boolean =>
        !this.#getCellsBeneath(row, column).includes(cell);
      if (hasDuplicates(cells) && cells.every(isUnique)) return true;
      if (unnamed.length > 2 && !(hasChoices(row + 1) && hasChoices(this.#rows.count - 1))) return true;
    }
    if (cells.filter((cell) => classifyCell(cell) === 'number').length * 4 >= cells.length) return false;
    const { names, values } = this.#getEvidence(row);
    if (names > 1 && names > values * 3) return true;
    const isUnit = (cell: string, column: number): boolean =>
      NO_UNIT.test(cell) ||
      /^[([].*[)\]]$/.test(cell) ||
      this.#getCellsBeneath(row, column).map(classifyCell).every(isValue);
    return names === 1 && values === 0 && cells.every(isUnit);
  }

  /** Returns whether `row` has duplicate names beneath names of column groups, which skipping would lose. */
  #dependsOnGroupNames(row: number): boolean {
    if (
      row === 0 ||
      this.#countFilled(row - 1) < 2 ||
      this.#rows.hasGapAfter(row - 1) ||
      this.#isComment(row - 1)
    )
      return false;
    return hasDuplicates(this.getCells(row));
  }

  #countFilled(row: number): number {
    return this.getCells(row).filter(Boolean).length;
  }

  #isComment(row: number): boolean {
    return this.getCells(row)[0]!.startsWith('#');
  }

  #isDashRow(row: number): boolean {
    return this.#countFilled(row) > 0 && this.getCells(row).every((cell) => NO_UNIT.test(cell));
  }

  #isAllText(row: number): boolean {
    const cells = this.getCells(row).slice(0, this.filledWidth);
    return cells.length === this.filledWidth && cells.every((cell) => classifyCell(cell) === 'text');
  }

  #mayBeTitle(row: number): boolean {
    const { filledWidth } = this;
    const rows = this.#rows;
    if (
      this.#isComment(row) ||
      rows.getWidth(row) < filledWidth ||
      getFilledWidth(rows, row) > this.modalWidth
    )
      return true;
    if (filledWidth === 1) return rows.hasGapAfter(row);
    const filledCount = this.#countFilled(row);
    if (filledCount === filledWidth || row + 1 === rows.count) return filledCount * 2 <= filledWidth;
    // A row that names a column which the next row leaves unnamed is the first of two header rows.
    const namesGap = (cell: string, column: number): boolean =>
      cell !== '' && rows.getCell(row + 1, column) === '' && this.#getCellsBeneath(row, column).length > 0;
    if (filledCount > 1 && this.#countFilled(row + 1) * 2 > filledWidth && this.getCells(row).some(namesGap))
      return false;
    // Names of column groups cover only some columns, and have a complete row of names beneath.
    return (
      filledCount * 2 <= filledWidth ||
      (this.getCells(row)[0] !== '' && this.#isAllText(row + 1) && this.hasNames(row + 1))
    );
  }

  /** Skips rows that are narrower than the table, provided that the next row is more like a header. */
  #skipTitles(): number {
    const { filledWidth } = this;
    const rows = this.#rows;
    let row = 0;
    while (row < rows.count && this.#mayBeTitle(row)) row++;
    if (row === 0) return 0;
    // A header can itself look like a title, if it starts with # or precedes a blank line.
    const isFull = this.#countFilled(row - 1) === filledWidth && rows.getWidth(row - 1) === this.modalWidth;
    if (isFull && row > 1 && (row === rows.count || !this.hasNames(row)) && this.hasNames(row - 1))
      return row - 1;
    if (row === rows.count) return 0;

    const cells = this.getCells(row);
    if (
      cells.some((cell) => classifyCell(cell) === 'number' || (cell !== '' && classifyCell(cell) === 'empty'))
    )
      return 0;
    if (this.hasNames(row)) return row;
    if (filledWidth === 1 || cells.map(classifyCell).some(isValue)) return 0;

    const titles = [...Array(row).keys()];
    const isSeparated = rows.hasGapAfter(row - 1) || titles.every((title) => this.#isComment(title));
    if (isSeparated && titles.every((title) => this.#countFilled(title) < filledWidth)) return row;
    if (!titles.every((title) => getFilledWidth(rows, title) === 1)) return 0;
    const isOneWord = !this.getCells(0)[0]!.includes(' ') && filledWidth === 2;
    if (row === 1 && rows.getWidth(0) === 1 && (isOneWord || this.#isSentence(1))) this.#alternativeRow = 0;
    return row;
  }

  /**
   * A title or a block of settings can be as wide as the table. A later row of names is the header if it has a gap
   * above, values beneath, and only sentences or incomplete rows before. With weaker evidence it is an alternative.
   */
  #skipWideTitles(first: number): number {
    const { filledWidth } = this;
    const rows = this.#rows;
    this.#alternativeRow ??= this.#findNumericTable(first) ?? this.#findFirstCompleteRow(first);
    let isAfterProse = true;
    let hasNumbers = false;
    for (
      let row = first + 1;
      filledWidth > 1 && row < Math.min(rows.count - 1, first + COLUMN_SAMPLE_SIZE);
      row++
    ) {
      isAfterProse &&= getFilledWidth(rows, row - 1) < filledWidth || this.#isSentence(row - 1);
      const hasGap = rows.hasGapAfter(row - 1) && !rows.hasGapAfter(row);
      if ((!hasGap && !isAfterProse) || !this.#isAllText(row)) continue;
      for (let above = first; above < row; above++)
        hasNumbers ||= this.getCells(above).map(classifyCell).includes('number');
      // Rows with numbers are data, unless both a gap and their form separate them from the table.
      if (hasNumbers && !(hasGap && isAfterProse)) break;
      const signCount = [hasGap, isAfterProse && !this.#isSentence(row), this.hasNames(row)].filter(
        Boolean,
      ).length;
      if (signCount >= 2) this.#alternativeRow = signCount === 2 ? (this.#alternativeRow ?? row) : undefined;
      if (signCount === 3) return row;
    }
    return first;
  }

  /** Returns the first row without an empty cell, if it has names and follows several rows of text from `first`. */
  #findFirstCompleteRow(first: number): number | undefined {
    const end = Math.min(this.#rows.count - 1, first + COLUMN_SAMPLE_SIZE);
    for (let row = first; row < end; row++) {
      if (this.#countFilled(row) >= this.filledWidth)
        return row > first + 1 && this.#isAllText(row) && this.hasNames(row) ? row : undefined;
      if (this.getCells(row).map(classifyCell).some(isValue)) break;
    }
    return undefined;
  }

  /** Returns a row of names that ends a run of text in the first column, if only numbers follow it. */
  #findNumericTable(first: number): number | undefined {
    const { filledWidth } = this;
    const rows = this.#rows;
    const isText = (row: number): boolean => classifyCell(rows.getCell(row, 0)) === 'text';
    let row = first;
    while (row + 1 < rows.count && isText(row + 1)) row++;
    if (row === first || row + 1 === rows.count || !isText(first) || !this.#isAllText(row)) return undefined;
    for (let below = row + 1; below < rows.count; below++) if (isText(below)) return undefined;
    const hasSentence = [first, row - 1].some((title) => rows.getCell(title, 0).includes(' '));
    const isSeparate = filledWidth > 1 ? row > first + 1 : row <= first + 3 && hasSentence;
    return isSeparate && this.#getEvidence(row).names === filledWidth ? row : undefined;
  }
}
