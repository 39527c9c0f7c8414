import type { TideError } from '../../core/errors.ts';
import type { SourceLocation } from '../../core/record-batch.ts';
import { createLocatedError } from '../bytes/text.ts';
import type { CellRows } from './cells.ts';
import {
  addNumbers,
  EMPTY_STATISTICS,
  type ColumnStatistics,
  type SummaryTest,
} from './column-statistics.ts';
import { isAnySum, isLargeSum, isMean, isSignificantMean, isSignificantSum } from './column-statistics.ts';
import { isSum, isSumOfSeveral, isSumOrInRange, isSumOrMean } from './column-statistics.ts';
import { getLabel, isTotal, type Label, type LabelKind } from './summary-labels.ts';

const SKIP_HINT = `Set totalRow: 'skip' to omit it, with any subtotals, or 'keep' if it is data.`;
const KEEP_HINT = `Set totalRow: 'keep', and filter the rows that are not data with where.`;

/** Statistics are kept for three levels of subtotal, for the entire table, and for the rows after the first. */
const TABLE_LEVEL = 3;
const AFTER_FIRST_LEVEL = 4;

export interface TotalDetectorOptions {
  /** The name of each column that has numbers. */
  readonly numberColumnNames: readonly string[];
  /** The result of `findColumnsOfTotalWords`. */
  readonly ignoredColumns: readonly number[];
  /** The columns of numbers or dates. A label in one of them cannot be data. */
  readonly valueColumns: readonly number[];
  /** The result of `mayStartWithTotal`. */
  readonly mayStartWithTotal: boolean;
  /** True to remove summary rows, and false to report the first as an error. */
  readonly skips: boolean;
}

export interface SummaryRows {
  /** The rows to remove, in ascending order. */
  readonly skippedRows: number[];
  /** The error that ends the table before `row`. */
  readonly failure?: { readonly row: number; readonly error: TideError };
}

/** A row that may summarize others, with its value in each column that has numbers. */
interface Candidate {
  readonly label: Label | undefined;
  readonly location: SourceLocation;
  readonly values: readonly number[];
}

function createTotalError(
  { location }: Candidate,
  column: string | undefined,
  problem: string,
  hint: string,
): TideError {
  return createLocatedError('TOTAL_ROW', { ...location, column }, problem, { option: 'totalRow', hint });
}

/** The less conclusive a label is, the less likely to be a coincidence its sum must be. */
function getSumTest(kind: LabelKind | undefined): SummaryTest {
  return kind === 'subtotal' ? isSum : kind === 'name' ? isLargeSum : isSumOfSeveral;
}

/** Receives every row of a table in order, and finds the totals, subtotals, statistics and footnotes. */
export class TotalDetector {
  /** By column and then by level. */
  readonly #statistics: ColumnStatistics[][];
  #firstRow: Candidate | undefined;
  readonly #options: TotalDetectorOptions;

  constructor(options: TotalDetectorOptions) {
    this.#options = options;
    this.#statistics = options.numberColumnNames.map(() =>
      Array<ColumnStatistics>(AFTER_FIRST_LEVEL + 1).fill(EMPTY_STATISTICS),
    );
  }

  /**
   * @param numbers The values of each of `numberColumnNames`, with NaN for other cells.
   * @param footerStart The result of `findFooter` for the last rows of the table, and otherwise `rows.count`.
   * @param findCandidate Returns the next row from `start` that may have a total word. Default: `start`.
   */
  checkRows(
    rows: CellRows,
    numbers: readonly Float64Array[],
    footerStart: number,
    findCandidate = (start: number): number => start,
  ): SummaryRows {
    const { skips, ignoredColumns } = this.#options;
    const getCandidate = (row: number): Candidate => ({
      label: getLabel(rows, row, ignoredColumns),
      location: rows.getLocation(row),
      values: numbers.map((values) => values[row]!),
    });
    const skippedRows: number[] = [];
    let start = 0;
    if (this.#options.mayStartWithTotal && !this.#firstRow && rows.count > 0) {
      // Only the end of the table shows whether this row is a total.
      this.#firstRow = getCandidate(start++);
      if (skips) skippedRows.push(0);
      else this.#addRows(numbers, 0, 1, AFTER_FIRST_LEVEL);
    }
    const footer = Array.from(
      { length: rows.count - footerStart },
      (_, index) => getCandidate(footerStart + index).label,
    );
    const lastTotalIndex = footer.findLastIndex(isTotal);
    // Several different statistics in rows without a key are a footer, whichever rows they were computed from.
    const statisticNames = footer.flatMap((label, index) =>
      label?.column && ['mean', 'statistic'].includes(label.kind)
        ? rows.getCell(footerStart + index, label.column)
        : [],
    );
    const isStatisticsFooter = new Set(statisticNames).size > 2;

    for (let hasFooterStarted = false; start < rows.count; start++) {
      const row = start < footerStart ? Math.min(findCandidate(start), footerStart) : start;
      this.#addRows(numbers, start, row);
      if ((start = row) === rows.count) break;
      const isInFooter = row >= footerStart;
      const isLastTotal = isInFooter && row === footerStart + lastTotalIndex;
      const candidate = getCandidate(row);
      let error =
        isInFooter || isTotal(candidate.label) ? this.#classifyRow(candidate, isLastTotal) : undefined;
      // Skipping this total would still leave a wrong sum.
      const subtotalError =
        error === undefined && isLastTotal ? this.#checkUnlabeledSubtotals(candidate) : undefined;
      const isLabelAmongValues = isLastTotal && this.#options.valueColumns.includes(candidate.label!.column);
      if (isLabelAmongValues || (isInFooter && isStatisticsFooter))
        error ||= createTotalError(
          candidate,
          undefined,
          'this row looks like a summary, not like data.',
          SKIP_HINT,
        );
      error = subtotalError ?? error;
      if (error && (!skips || subtotalError))
        return { skippedRows, failure: { row: Math.min(row, footerStart), error } };
      const isLabelConclusive =
        candidate.label?.kind === 'subtotal' || (isLastTotal && candidate.label!.kind !== 'name');
      if (skips && (error || isLabelConclusive || hasFooterStarted)) {
        skippedRows.push(row);
        hasFooterStarted = isInFooter;
      } else if (error === undefined) this.#addRows(numbers, row, row + 1);
    }
    return { skippedRows };
  }

  /** At the end of the table, throws if the first row was wrongly kept or wrongly skipped. */
  checkFirstRow(): void {
    const firstRow = this.#firstRow;
    if (!firstRow) return;
    const kind = firstRow.label?.kind;
    const sumTest = this.#options.skips ? isSum : getSumTest(kind);
    const column = isTotal(firstRow.label)
      ? this.#findAgreement(firstRow, AFTER_FIRST_LEVEL, sumTest, isSumOrInRange)
      : this.#findAgreement(firstRow, AFTER_FIRST_LEVEL, isSignificantSum, isSumOrMean);
    if (this.#options.skips && !column)
      throw createTotalError(firstRow, column, 'this row is not a total of the rows beneath it.', KEEP_HINT);
    if (!this.#options.skips && column)
      throw createTotalError(firstRow, column, 'this row is a total of rows beneath it.', SKIP_HINT);
  }

  /**
   * Returns an error if `candidate` is not data. Returns null if it only repeats the row above, which proves
   * nothing but ends a group.
   */
  #classifyRow(candidate: Candidate, isLastTotal: boolean): TideError | null | undefined {
    const kind = candidate.label?.kind;
    const createError = (column?: string): TideError =>
      createTotalError(candidate, column, 'this row summarizes rows above it.', SKIP_HINT);
    if (kind === 'footnote')
      return createTotalError(candidate, undefined, 'this row looks like a note, not like data.', SKIP_HINT);
    if (kind === 'remark' || kind === 'statistic') return undefined;
    if (!isTotal(candidate.label)) {
      const column = this.#findAgreement(
        candidate,
        TABLE_LEVEL,
        kind === 'mean' ? isSignificantMean : isSignificantSum,
        isSumOrMean,
      );
      return column ? createError(column) : undefined;
    }
    for (let level = 0; level <= TABLE_LEVEL; level++) {
      const column =
        isLastTotal && kind !== 'name'
          ? this.#findAgreement(candidate, level, isSum)
          : this.#findAgreement(candidate, level, getSumTest(kind), isSumOrInRange);
      if (!column && !this.#findAgreement(candidate, level, isAnySum, isAnySum)) continue;
      for (const levels of this.#statistics)
        levels.fill(EMPTY_STATISTICS, 0, Math.min(level + 1, TABLE_LEVEL));
      return column || (this.#options.skips && kind !== 'name') ? createError(column) : null;
    }
    return undefined;
  }

  /** Each level of subtotals that was taken for data adds the last total to the sum once more. */
  #checkUnlabeledSubtotals(candidate: Candidate): TideError | undefined {
    const isFraction: SummaryTest = (statistics, value) =>
      (isSum(statistics, value * 2) || isSum(statistics, value * 3)) &&
      !(this.#options.skips && isMean(statistics, value));
    const column =
      candidate.label!.kind === 'name' ? undefined : this.#findAgreement(candidate, TABLE_LEVEL, isFraction);
    const problem = 'this row is a total, and there seem to be subtotals above it.';
    return column ? createTotalError(candidate, column, problem, KEEP_HINT) : undefined;
  }

  /**
   * Returns the first column whose value passes `test`, provided that the row agrees as a whole: every value
   * passes `rowTest`, and at least a tenth of the values that vary are sums or means.
   */
  #findAgreement(
    { values }: Candidate,
    level: number,
    test: SummaryTest,
    rowTest?: SummaryTest,
  ): string | undefined {
    const findColumns = (predicate: SummaryTest): string[] =>
      this.#options.numberColumnNames.filter(
        (_, index) =>
          !Number.isNaN(values[index]) && predicate(this.#statistics[index]![level]!, values[index]!),
      );
    const [column] = findColumns(test);
    if (column === undefined) return undefined;
    if (rowTest && findColumns((statistics, value) => !rowTest(statistics, value)).length > 0)
      return undefined;
    const agreeingColumns = findColumns(
      (statistics, value) => test(statistics, value) || isSumOrMean(statistics, value),
    );
    return agreeingColumns.length * 10 >= findColumns(({ min, max }) => min < max).length
      ? column
      : undefined;
  }

  #addRows(
    numbers: readonly Float64Array[],
    start: number,
    end: number,
    levelCount = AFTER_FIRST_LEVEL + 1,
  ): void {
    for (const [index, levels] of this.#statistics.entries()) {
      // Until a subtotal separates them, the levels share one object and one pass over the numbers.
      let previous: ColumnStatistics | undefined, next!: ColumnStatistics;
      for (let level = 0; level < levelCount; level++) {
        if (levels[level] !== previous)
          next = addNumbers((previous = levels[level]!), numbers[index]!, start, end);
        levels[level] = next;
      }
    }
  }
}
