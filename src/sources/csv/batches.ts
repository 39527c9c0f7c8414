import { TideError } from '../../core/errors.ts';
import type { OpenOptions } from '../../core/source.ts';
import { ReadBuffer } from '../bytes/read-buffer.ts';
import type { BatchCoroutine, ParserContext } from '../bytes/reader.ts';
import type { SourceBatch } from '../define-source.ts';
import { findColumn } from '../tabular/names.ts';
import { findFooter } from '../tabular/summary-labels.ts';
import { TotalDetector } from '../tabular/totals.ts';
import { createDecoder, createLenientNumberDecoder } from './decoders.ts';
import { detectDialect } from './detect-dialect.ts';
import type { CsvDialect } from './dialect.ts';
import type { CsvOptions } from './options.ts';
import { Records } from './records.ts';
import { createRowBuilder } from './rows.ts';
import { createRowScanOptions, scanRecords } from './scanner.ts';
import { createCandidateFinder } from './total-candidates.ts';

/** A batch is small enough for its bytes and bounds to stay in the CPU cache between columns. */
const BATCH_RECORDS = 4096;
const BATCH_CELLS = 2 ** 16;
/** The memory for all dictionaries of a read: of the requested columns, and of the columns that are only in rows. */
const REQUESTED_DICTIONARY_BYTES = 2 ** 23;
const ROW_DICTIONARY_BYTES = 2 ** 19;

export interface CsvOpenOptions extends OpenOptions {
  /** Called with the frozen dialect before the first record, or with null for an empty input. */
  readonly onDialect?: ((dialect: CsvDialect | null) => void) | undefined;
  /** End the read after `onDialect`, whose dialect then also lists the skipped summary rows. */
  readonly onlyInspects?: boolean | undefined;
}

/** Returns a function that decodes records into the columns or rows that the consumer requested. */
function createBatchDecoder(
  context: ParserContext,
  dialect: CsvDialect,
  options: CsvOptions,
): (records: Records, offset: number) => SourceBatch {
  const { columns: requestedNames = [], raw, buffer } = context;
  const { groupKeys = [] } = context.openOptions;
  const names = dialect.columns.map(({ name }) => name);
  const getIndex = (name: string): number => findColumn(names, name, buffer.file);
  const requested = requestedNames.map(getIndex);
  const explicitlyTyped = typeof options.types === 'object' ? Object.keys(options.types).map(getIndex) : [];
  const buildRows = context.needsRows ? createRowBuilder(names) : undefined;
  const decoded = buildRows ? names.map((_, index) => index) : [...new Set(requested)];
  const decoders = decoded.map((index) =>
    createDecoder(dialect.columns[index]!, index, options, {
      hasExplicitType: explicitlyTyped.includes(index),
      isGroupKey:
        groupKeys.includes(names[index]!) ||
        requestedNames.some((name, position) => requested[position] === index && groupKeys.includes(name)),
      maxDictionaryBytes: requested.includes(index)
        ? REQUESTED_DICTIONARY_BYTES / requested.length
        : ROW_DICTIONARY_BYTES / names.length,
    }),
  );

  return (records, offset) => {
    if (offset + records.count <= context.after + 1) return { offset, rowCount: records.count };
    const columns = decoders.map((decoder) => decoder.decode(records));
    return {
      offset,
      rowCount: records.count,
      rows: buildRows?.(columns, records.count),
      getColumn:
        context.columns && ((name) => columns[decoded.indexOf(requested[requestedNames.indexOf(name)]!)]!),
      getLocation: (row) => records.getLocation(row),
      getBytes: raw ? (row) => buffer.bytes.subarray(records.getStart(row), records.getEnd(row)) : undefined,
    };
  };
}

/** A batch of records. `footerStart` is `records.count` unless these are the last records and may end in a footer. */
interface RecordRun {
  readonly records: Records;
  readonly footerStart: number;
}

/** Scans the rest of the buffer's input, whose next record is on `line`. Its consumer may modify each run. */
function* scanRuns(
  { buffer, maxRecordBytes }: ParserContext,
  dialect: CsvDialect,
  options: CsvOptions,
  line: number,
): Generator<RecordRun | ReadBuffer, void, void> {
  const width = dialect.columns.length;
  const scanOptions = createRowScanOptions(dialect, width, options.ragged, maxRecordBytes);
  const limit = {
    records: Math.min(BATCH_RECORDS, Math.max(BATCH_CELLS >> Math.log2(width), 64)),
    bytes: Infinity,
  };
  const records = new Records(buffer);
  for (;;) {
    const { count, reachedLimit, error } = scanRecords(records, scanOptions, buffer.start, line, limit);
    const isLast = buffer.ended && !reachedLimit;
    const footerStart =
      options.totalRow === 'keep' || error ? count : findFooter(records, dialect.totalWordColumns);
    // A possible footer is scanned again when more rows, or the end of the input, show whether it is one.
    if (!isLast && footerStart < count) {
      [records.count, records.next, records.nextLine] = [
        footerStart,
        records.getStart(footerStart),
        records.getLine(footerStart),
      ];
    }
    [buffer.start, line] = [records.next, records.nextLine];
    if (records.count > 0) yield { records, footerStart };
    if (records.error) throw records.error;
    if (isLast) return;
    if (!reachedLimit) yield* buffer.waitForBytes();
  }
}

interface TotalFilter {
  /** Removes the summary rows of a run, or truncates it with a `TOTAL_ROW` error. */
  readonly filterRun: (run: RecordRun) => void;
  readonly checkFirstRow: () => void;
}

function createTotalFilter(
  dialect: CsvDialect,
  options: CsvOptions,
  onSkip?: (line: number) => void,
): TotalFilter {
  const { columns, totalWordColumns: ignoredColumns, mayStartWithTotal } = dialect;
  const decoders = columns.flatMap((column, index) =>
    column.numberFormat ? createLenientNumberDecoder(column, index) : [],
  );
  const detector = new TotalDetector({
    numberColumnNames: columns.flatMap(({ name, numberFormat }) => (numberFormat ? name : [])),
    valueColumns: columns.flatMap(({ type }, index) => (type === 'number' || type === 'date' ? index : [])),
    ignoredColumns,
    mayStartWithTotal,
    skips: options.totalRow === 'skip',
  });
  function filterRun({ records, footerStart }: RecordRun): void {
    const numbers = decoders.map((decoder) => decoder.decodeNumbers(records));
    const findCandidate = createCandidateFinder(records, dialect);
    const { skippedRows, failure } = detector.checkRows(
      records,
      numbers,
      Math.min(footerStart, records.count),
      findCandidate,
    );
    if (failure) records.fail(failure.row, failure.error);
    for (const row of skippedRows) onSkip?.(records.getLine(row));
    records.remove(skippedRows);
  }
  return { filterRun, checkFirstRow: () => detector.checkFirstRow() };
}

/** Reads the records above `endLine` again, to create a total filter that has their sums. */
function* replayTotals(
  context: ParserContext,
  options: CsvOptions,
  endLine: number,
): Generator<SourceBatch | ReadBuffer, TotalFilter, void> {
  const replay = { ...context, buffer: context.reopen!(), onHeader: undefined };
  const dialect = (yield* detectDialect(replay, options))!;
  const filter = createTotalFilter(dialect, options);
  replay.buffer.start = dialect.dataOffset;
  for (const run of scanRuns(replay, dialect, options, dialect.dataLine)) {
    // Empty batches let the read yield to the event loop.
    yield run instanceof ReadBuffer ? run : {};
    if (run instanceof ReadBuffer) continue;
    const { records } = run;
    const isComplete = records.getLine(records.count - 1) >= endLine;
    while (records.count > 0 && records.getLine(records.count - 1) >= endLine) records.count--;
    filter.filterRun(run);
    if (records.error?.code === 'TOTAL_ROW') throw records.error;
    if (isComplete) break;
  }
  return filter;
}

/**
 * Parses the records from the start of `context.buffer`, which is on `line`. Few files have totals, so sums are
 * computed only from the first row that could be a summary, when `createFilter` is called with its run's line.
 */
function* parseRecords(
  context: ParserContext,
  dialect: CsvDialect,
  options: CsvOptions,
  line: number,
  totals: TotalFilter | undefined,
  createFilter: (line: number) => Generator<SourceBatch | ReadBuffer, TotalFilter, void>,
): BatchCoroutine {
  const decodeBatch = createBatchDecoder(context, dialect, options);
  const hasCandidate = ({ records, footerStart }: RecordRun): boolean =>
    dialect.mayStartWithTotal ||
    footerStart < records.count ||
    createCandidateFinder(records, dialect)(0) < records.count;
  let offset = 0;
  for (const run of scanRuns(context, dialect, options, line)) {
    if (run instanceof ReadBuffer) {
      yield run;
      continue;
    }
    const { records } = run;
    if (!totals && options.totalRow !== 'keep' && hasCandidate(run))
      totals = yield* createFilter(records.getLine(0));
    totals?.filterRun(run);
    const batch = decodeBatch(records, offset);
    offset += records.count;
    if (records.count > 0) yield batch;
  }
  totals?.checkFirstRow();
}

function freezeDeeply<Value>(value: Value): Value {
  if (typeof value === 'object' && value !== null) Object.values(Object.freeze(value)).forEach(freezeDeeply);
  return value;
}

/** Parses a complete CSV input. */
export function* parseCsvBatches(context: ParserContext, options: CsvOptions): BatchCoroutine {
  const { buffer } = context;
  const { onDialect, onlyInspects }: CsvOpenOptions = context.openOptions;
  if (onlyInspects) return onDialect!(freezeDeeply((yield* inspectDialect(context, options)) ?? null));
  const needsSums = options.totalRow === 'skip' || (options.totalRow === undefined && !context.reopen);
  const dialect = yield* detectDialect(
    context,
    options,
    context.needsRows || needsSums || onDialect ? undefined : context.columns,
  );
  onDialect?.(freezeDeeply(dialect ?? null));
  if (!dialect) return;
  if (context.raw) yield { preamble: buffer.bytes.slice(0, dialect.dataOffset) };
  buffer.start = dialect.dataOffset;
  const totals = needsSums ? createTotalFilter(dialect, options) : undefined;
  yield* parseRecords(context, dialect, options, dialect.dataLine, totals, (line) =>
    replayTotals(context, options, line),
  );
}

/**
 * Parses an input that holds complete records of a file with the given dialect, and no header. Offsets start at 0
 * and lines at `line`. A part cannot verify a total, so it throws `TOTAL_ROW` at any row that could be one.
 */
export function parseCsvRange(
  context: ParserContext,
  options: CsvOptions,
  dialect: CsvDialect,
  line: number,
): BatchCoroutine {
  return parseRecords(context, dialect, options, line, undefined, () => {
    throw new TideError(
      'TOTAL_ROW',
      'A row may be a summary, which only a read of the entire file can verify.',
      { option: 'totalRow' },
    );
  });
}

/** Detects the dialect. With `totalRow: 'skip'` it also scans the input, to list the summary rows. */
function* inspectDialect(
  context: ParserContext,
  options: CsvOptions,
): Generator<SourceBatch | ReadBuffer, CsvDialect | undefined, void> {
  const dialect = yield* detectDialect(context, options);
  if (!dialect || options.totalRow !== 'skip') return dialect;
  const skippedRows = [...dialect.skippedRows];
  const totals = createTotalFilter(dialect, options, (line) => skippedRows.push({ line, reason: 'summary' }));
  context.buffer.start = dialect.dataOffset;
  for (const run of scanRuns(context, dialect, options, dialect.dataLine)) {
    if (!(run instanceof ReadBuffer)) totals.filterRun(run);
    yield run instanceof ReadBuffer ? run : {};
  }
  totals.checkFirstRow();
  return { ...dialect, skippedRows };
}
