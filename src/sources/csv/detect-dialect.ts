import type { Coroutine, ReadBuffer } from '../bytes/read-buffer.ts';
import type { ParserContext } from '../bytes/reader.ts';
import { LF } from '../bytes/text.ts';
import { findColumn } from '../tabular/names.ts';
import {
  findColumnsOfTotalWords,
  findFooter,
  findLabelColumns,
  getLabel,
  isTotal,
  MAX_FOOTER_ROWS,
  mayStartWithTotal,
} from '../tabular/summary-labels.ts';
import { detectLayout } from './detect-layout.ts';
import { TypeDetector } from './detect-types.ts';
import type { CsvColumn, CsvDialect } from './dialect.ts';
import type { CsvOptions } from './options.ts';
import { Records } from './records.ts';
import { createRowScanOptions, sampleRecords, scanRecords, type ScanOptions } from './scanner.ts';
import { createCandidateFinder, type LabelSearch } from './total-candidates.ts';

const HEAD_RECORDS = 1000;
const MAX_HEAD_CELLS = 2 ** 22;
const TAIL_BYTES = 2 ** 16;
/** The tail may start inside a quoted cell, so this many lines are tried as its first record. */
const MAX_TAIL_ATTEMPTS = 16;

/** Scans the last records of the input that follow `position`, if the input supports random access. */
function* sampleTail(
  buffer: ReadBuffer,
  position: number,
  options: ScanOptions,
): Coroutine<Records | undefined> {
  const tail = buffer.openTail(position - 1, TAIL_BYTES);
  if (!tail) return undefined;
  yield tail;
  const records = new Records(tail);
  for (let attempt = 0, start = 0; attempt < MAX_TAIL_ATTEMPTS; attempt++) {
    start = tail.bytes.subarray(0, tail.end).indexOf(LF, start) + 1;
    if (start === 0) break;
    if (!scanRecords(records, options, start, 1, { records: Infinity, bytes: Infinity }).error)
      return records;
  }
  return undefined;
}

/** Removes the rows that may be summaries, whose labels would make a column of numbers look like text. */
function removeSummaries(
  records: Records,
  search: LabelSearch,
  skips: boolean,
  hasFirstTotal: boolean,
): void {
  const { totalWordColumns } = search;
  const footerStart = records.reachedLimit ? records.count : findFooter(records, totalWordColumns);
  if (!skips && footerStart === records.count) return;
  const findCandidate = createCandidateFinder(records, search);
  const rows = skips && hasFirstTotal ? [0] : [];
  for (let row = 0; row < records.count; row++) {
    if (row < footerStart) row = skips ? Math.min(findCandidate(row), footerStart) : footerStart;
    const label = row < records.count ? getLabel(records, row, totalWordColumns) : undefined;
    if (skips && row >= footerStart ? label && label.kind !== 'unlabeled' : isTotal(label)) rows.push(row);
  }
  if (rows.length > 0 && new Set(rows).size < records.count) records.remove(rows);
}

/**
 * Detects the dialect from the head of the input, and from its tail if the head leaves a column undetermined. It
 * consumes no bytes. An empty file has no dialect.
 *
 * @param typedNames The columns whose types are needed. The others are reported as text. Default: all columns.
 */
export function* detectDialect(
  {
    buffer,
    maxRecordBytes,
    onHeader,
    columns: requestedNames = [],
  }: Pick<ParserContext, 'buffer' | 'maxRecordBytes' | 'onHeader' | 'columns'>,
  options: CsvOptions,
  typedNames?: readonly string[],
): Coroutine<CsvDialect | undefined> {
  const layout = yield* detectLayout(buffer, options, maxRecordBytes);
  if (!layout) return undefined;
  const { names, dialect } = layout;
  onHeader?.(names);
  // Unknown names are reported before the rest of the sample has arrived.
  const getIndex = (name: string): number => findColumn(names, name, buffer.file);
  requestedNames.forEach(getIndex);
  const typedColumns = typedNames && new Set(typedNames.map(getIndex));
  const { types = {}, totalRow } = options;
  const explicitTypes = new Map(
    types === 'text' ? [] : Object.entries(types).map(([name, type]) => [getIndex(name), type]),
  );

  const scanOptions = createRowScanOptions(dialect, names.length, options.ragged, maxRecordBytes);
  const headSize = Math.min(HEAD_RECORDS, Math.ceil(MAX_HEAD_CELLS / names.length));
  // The extra records show whether the sample ends in a footer.
  const head = yield* sampleRecords(
    new Records(buffer),
    scanOptions,
    dialect.dataOffset,
    dialect.dataLine,
    headSize + MAX_FOOTER_ROWS,
  );
  const totalWordColumns = findColumnsOfTotalWords(head, names.length);
  const search = { labelColumns: findLabelColumns(head, names.length, totalWordColumns), totalWordColumns };
  const hasFirstTotal = totalRow !== 'keep' && mayStartWithTotal(head, totalWordColumns);
  removeSummaries(head, search, totalRow === 'skip', hasFirstTotal);
  const tailPosition =
    head.count > headSize ? head.getStart(headSize) : head.reachedLimit ? head.next : undefined;
  head.count = Math.min(head.count, headSize);

  let detector = new TypeDetector([head], names, dialect.delimiter, options);
  const detectColumn = (name: string, column: number): CsvColumn =>
    typedColumns?.has(column) === false
      ? { name, type: 'text' }
      : detector.detectColumn(column, types === 'text' ? types : explicitTypes.get(column));
  let columns = names.map(detectColumn);
  const isUndetermined = columns.map(
    (column, index) => tailPosition !== undefined && detector.isUndetermined(column, index),
  );
  const tail = isUndetermined.includes(true)
    ? yield* sampleTail(buffer, tailPosition!, scanOptions)
    : undefined;
  if (tail) {
    removeSummaries(tail, search, true, false);
    detector = new TypeDetector([head, tail], names, dialect.delimiter, options);
    columns = columns.map((column, index) => {
      if (!isUndetermined[index]) return column;
      return detector.detectColumn(index, column.type === 'unknown' ? undefined : column.type);
    });
  }
  return Object.assign(dialect, search, { columns, mayStartWithTotal: hasFirstTotal });
}
