import { formatValue, TideError } from '../../core/errors.ts';
import type { SourceLocation } from '../../core/record-batch.ts';
import type { Coroutine, ReadBuffer } from '../bytes/read-buffer.ts';
import {
  countLines,
  CR,
  createLocatedError,
  createRecordSizeError,
  createUtf8Error,
  LF,
} from '../bytes/text.ts';
import { classifyCell, getFilledWidth } from '../tabular/cells.ts';
import { HeaderDetector } from '../tabular/header.ts';
import { deduplicateNames } from '../tabular/names.ts';
import type { CsvDialect, CsvSyntax, SkippedRow } from './dialect.ts';
import type { CsvOptions } from './options.ts';
import { Records } from './records.ts';
import { createScanOptions, sampleRecords } from './scanner.ts';

/** The delimiter and the header are detected from this many records, however the bytes arrive. */
const SAMPLE_RECORDS = 100;
const MAX_COLUMNS = 100_000;
const OTHER_DELIMITERS = [';', '\t', '|'];
const SEP_LINE = /^"?sep=([^\w\r\n"])"?[,;\t]*(?:\r\n?|\n|$)/i;
const QUOTED_CELL = /(?:^|[,;\t|]) *"(?:[^"]|"")*" *(?=[,;\t|\r\n]|$)/g;
const JSON_START = /^\s*(?:\[?\s*\{\s*"|[[{][\r\n])/;
const DOCUMENT_START = /^\s*(?:<(?:!doctype|!--|html|svg[\s>]|\?xml)|%PDF-)/i;
const TSV_NAME = /\.tsv(?:\.\w+)?$/i;

/** The part of a dialect that does not depend on the types of the columns. */
export interface Layout {
  readonly names: readonly string[];
  readonly dialect: Omit<CsvDialect, 'columns' | 'labelColumns' | 'totalWordColumns' | 'mayStartWithTotal'>;
}

/** The first records of a file under one candidate syntax. */
interface Candidate {
  readonly syntax: CsvSyntax;
  readonly records: Records;
  readonly detector: HeaderDetector;
}

function* detectHeader(
  syntax: CsvSyntax,
  sample: Coroutine<Records>,
  isExplicit: boolean,
): Coroutine<Candidate> {
  const records = yield* sample;
  return {
    syntax,
    records,
    detector: new HeaderDetector(records, isExplicit, (row) => records.isSentence(row)),
  };
}

/** Returns the number of rows beneath the header whose width does not fit it. */
function countMisfits({ records, detector: { headerRow } }: Candidate, end = records.count): number {
  const [headerWidth, namedWidth] = [records.getWidth(headerRow), getFilledWidth(records, headerRow)];
  let misfitCount = 0;
  for (let row = headerRow + 1; row < end; row++) {
    const width = records.getWidth(row);
    if (width !== headerWidth && (width < namedWidth || getFilledWidth(records, row) > headerWidth))
      misfitCount++;
  }
  return misfitCount;
}

/** Scores how well a syntax explains the sample. Higher is better. */
function scoreCandidate(candidate: Candidate): number {
  const { syntax, records, detector } = candidate;
  const { headerRow } = detector;
  const rowCount = records.count - headerRow - 1;
  const isTable =
    rowCount === 0
      ? !records.error
      : countMisfits(candidate) * 2 < rowCount && !countMisfits(candidate, headerRow + 2);
  // Without a header, the likely delimiter is the one that leaves no other delimiter in the cells.
  const isClean = !detector.getCells(headerRow).some((cell) => /[;\t|]/.test(cell));
  const headerScore = detector.looksLikeData ? +isClean : detector.hasNames(headerRow) ? 4 : 2;
  const tieBreaker = syntax.delimiter === '\t' ? 2 : +!records.isSentence(headerRow);
  return (isTable ? 8 : 0) + headerScore - records.getLine(headerRow) / 1e8 + tieBreaker / 1e9;
}

function chooseCandidate(candidates: readonly Candidate[]): Candidate {
  const splitting = candidates.filter(
    ({ records, detector }) => records.count > 0 && records.getWidth(detector.headerRow) > 1,
  );
  if (splitting.length === 1) return splitting[0]!;
  if (splitting.length === 0) {
    // No delimiter splits the header. Another delimiter that splits the rows gives the more useful error.
    const [first] = candidates as [Candidate];
    const table = candidates.find(({ detector }) => detector.filledWidth > 1) ?? first;
    return table.records.count > first.records.count || table.detector.modalWidth > 2 ? table : first;
  }
  const scores = splitting.map(scoreCandidate);
  const [best, alternative] = splitting
    .filter((_, index) => scores[index] === Math.max(...scores))
    .sort((left, right) => right.detector.modalWidth - left.detector.modalWidth) as [Candidate, Candidate?];
  if (!alternative || best.detector.modalWidth > alternative.detector.modalWidth) return best;
  const problem = `the cells could be separated by ${formatValue(best.syntax.delimiter)} or by ${formatValue(alternative.syntax.delimiter)}.`;
  const location = best.records.getLocation(best.detector.headerRow);
  throw createLocatedError('AMBIGUOUS_INPUT', location, problem, {
    option: 'delimiter',
    hint: 'Set delimiter.',
  });
}

/** Returns whether the header is one name, and every comma beneath it is inside a number or a date. */
function isSingleColumn({ syntax, records, detector }: Candidate): boolean {
  if (syntax.delimiter !== ',' || detector.headerRow > 0 || records.getWidth(0) > 1) return false;
  for (let row = 1; row < records.count; row++) {
    const line = records.getWidth(row) > 1 && records.decode(records.getStart(row), records.getEnd(row));
    if (line && classifyCell(line.trim()) === 'text') return false;
  }
  return true;
}

function createLayout(
  { syntax, records, detector }: Candidate,
  options: CsvOptions,
  skippedRows: SkippedRow[],
): Layout {
  const { header } = options;
  const { headerRow } = detector;
  const location = records.getLocation(headerRow);
  if (records.getWidth(headerRow) > MAX_COLUMNS)
    throw createLocatedError('INPUT_TOO_LARGE', location, `this row has more than ${MAX_COLUMNS} columns.`, {
      limit: MAX_COLUMNS,
    });
  const hasHeader = header !== false && typeof header !== 'object';
  const cells = detector.getCells(headerRow);
  if (hasHeader && cells.some((cell) => cell.includes('\0'))) throw createUtf8Error(location);
  if (header === undefined) detector.assertUnambiguous();
  const lastHeaderRow = hasHeader ? detector.findLastHeaderRow(options.unitsRow) : -1;
  for (let row = 0; row <= lastHeaderRow; row++)
    if (row !== headerRow)
      skippedRows.push({ line: records.getLine(row), reason: row < headerRow ? 'title' : 'units' });

  // Unnamed columns at the end are a trailing separator, unless a row fills them.
  let [width, minFilledWidth] = [Math.max(getFilledWidth(records, headerRow), 1), Infinity];
  for (let row = hasHeader ? headerRow + 1 : 0; row < records.count; row++) {
    const filledWidth = getFilledWidth(records, row);
    width = Math.max(width, Math.min(filledWidth, cells.length));
    minFilledWidth = Math.min(minFilledWidth, filledWidth);
  }
  const names = deduplicateNames(
    typeof header === 'object' ? header : cells.slice(0, width).map((cell) => (hasHeader ? cell : '')),
  );
  const headerStart = records.getStart(headerRow);
  const dataOffset = hasHeader ? records.getEnd(lastHeaderRow) : headerStart;
  const mayRepeat = header === undefined && width > 1;
  const { delimiter, quote, quoting, escape, comment } = syntax;
  const dialect = {
    encoding: records.buffer.encoding,
    delimiter,
    quote,
    quoting,
    escape,
    comment,
    headerLine: hasHeader ? location.line : null,
    dataLine: location.line + countLines(records.buffer.bytes, headerStart, dataOffset),
    dataOffset,
    // If the last column can be empty, an extra empty cell may mean that an unquoted delimiter shifted the row.
    maxRowWidth: minFilledWidth < names.length ? Math.max(cells.length, detector.modalWidth) : null,
    repeatedHeader:
      (mayRepeat && records.decode(headerStart, records.bounds[records.rowEnds[headerRow]!]!)) || null,
    skippedRows,
  };
  return { names, dialect };
}

function createCsvError(
  location: SourceLocation,
  problem: string,
  option?: string,
  hint?: string,
): TideError {
  return createLocatedError('MALFORMED_CSV', location, problem, { option, hint });
}

/** Returns the position after the line that starts at `start`. */
function* findNextLine(
  buffer: ReadBuffer,
  start: number,
  line: number,
  maxRecordBytes: number,
): Coroutine<number> {
  for (let index = start; index - start <= maxRecordBytes; index++) {
    while (!buffer.ended && index + 1 >= buffer.end) yield* buffer.waitForBytes();
    if (index >= buffer.end) return buffer.end;
    const { bytes } = buffer;
    if (bytes[index] === LF || (bytes[index] === CR && (index + 1 === buffer.end || bytes[index + 1] !== LF)))
      return index + 1;
  }
  throw createRecordSizeError({ file: buffer.file, line }, maxRecordBytes);
}

/** Detects the syntax, the column names and the start of the data. An empty file has no layout. */
export function* detectLayout(
  buffer: ReadBuffer,
  options: CsvOptions,
  maxRecordBytes: number,
): Coroutine<Layout | undefined> {
  const { header, quote = '"', comment = null } = options;
  // A doubled quote is always an escape.
  const escape = options.escape === quote ? null : (options.escape ?? null);
  const { file } = buffer;
  let start = yield* buffer.waitForBom();
  let line = 1;
  while (!buffer.ended && !buffer.isCaughtUp && buffer.end < 64) yield* buffer.waitForBytes();
  const readLatin1 = (from: number, to: number): string =>
    String.fromCharCode(...buffer.bytes.subarray(from, to));
  const prefix = /["s<[{%\s]/i.test(String.fromCharCode(buffer.bytes[start]!))
    ? readLatin1(start, Math.min(buffer.end, 64))
    : '';
  const sepLine = SEP_LINE.exec(prefix);
  if (sepLine) [start, line] = [start + sepLine[0].length, 2];
  if (header === undefined && JSON_START.test(prefix))
    throw createCsvError(
      { file, line },
      'this looks like JSON, not CSV.',
      'format',
      'Use json() or ndjson(), or set format. If it is CSV, set header.',
    );
  if (header === undefined && DOCUMENT_START.test(prefix))
    throw createCsvError(
      { file, line },
      'this looks like HTML, XML or PDF, not CSV.',
      'header',
      'If it is CSV, set header.',
    );

  // Lines above an explicit header, and leading comments with an unbalanced quote, are skipped without a scan.
  const skippedRows: SkippedRow[] = [];
  const headerLine = typeof header === 'number' ? header : 0;
  for (
    let [position, current] = [start, line];
    current < headerLine || (header === undefined && buffer.bytes[position] === 35);
    current++
  ) {
    const next = yield* findNextLine(buffer, position, current, maxRecordBytes);
    if (next === position && headerLine)
      throw createCsvError(
        { file, line },
        `the file ends before line ${headerLine}, the value of header.`,
        'header',
      );
    const isSkipped =
      headerLine > 0 ||
      readLatin1(position, Math.min(next, position + 4096))
        .replace(QUOTED_CELL, '')
        .includes('"');
    for (; isSkipped && line <= current; start = next) skippedRows.push({ line: line++, reason: 'title' });
    while (!buffer.ended && next >= buffer.end) yield* buffer.waitForBytes();
    if ((position = next) === buffer.end && !headerLine) break;
  }

  const createCandidate = (
    delimiter: string | null,
    quoting: CsvSyntax['quoting'] = 'strict',
    count = SAMPLE_RECORDS,
  ): Coroutine<Candidate> => {
    const syntax = { delimiter, quote: quote || null, quoting, escape, comment };
    const sample = sampleRecords(
      new Records(buffer),
      createScanOptions(syntax, maxRecordBytes),
      start,
      line,
      count,
    );
    return detectHeader(syntax, sample, header !== undefined);
  };

  const isTsv = TSV_NAME.test(file ?? '');
  const delimiter = options.delimiter ?? sepLine?.[1] ?? (isTsv ? '\t' : undefined);
  const candidates = [yield* createCandidate(delimiter ?? ',')];
  const { error, next } = candidates[0]!.records;
  const sampledBytes = buffer.bytes.subarray(start, next);
  for (const other of delimiter === undefined ? OTHER_DELIMITERS : []) {
    if (error || sampledBytes.includes(other.charCodeAt(0))) candidates.push(yield* createCandidate(other));
  }
  let candidate = chooseCandidate(candidates);
  const clash = (['quote', 'escape', 'comment'] as const).find(
    (name) => options[name] === candidate.syntax.delimiter,
  );
  if (clash)
    throw new TideError(
      'INVALID_OPTION',
      `${clash} must differ from the delimiter, ${formatValue(options[clash])}.`,
      { option: clash },
    );
  const chosen = candidate.syntax.delimiter;
  if (options.quote === undefined && (chosen === '\t' || chosen === '|')) {
    // Writers of these files often do not quote, so a quote can start an ordinary value. In a .tsv file, a quoted
    // line break is honored only if the table would otherwise have more rows of the wrong width.
    const countErrors = (sample: Candidate): number =>
      sample.records.error || sample.records.count === 0 ? Infinity : countMisfits(sample);
    const sampleSize = SAMPLE_RECORDS * 10;
    const isByLine =
      isTsv &&
      countErrors(yield* createCandidate(chosen, 'line', sampleSize)) <=
        countErrors(yield* createCandidate(chosen, 'cell', sampleSize));
    candidate = yield* createCandidate(chosen, isByLine ? 'line' : 'cell');
  }
  const { records } = candidate;
  if (records.count === 0) {
    if (records.error) throw records.error;
    if (records.reachedLimit)
      throw createCsvError({ file, line }, 'megabytes of blank lines precede the first row.');
    return undefined;
  }
  if (delimiter === undefined && isSingleColumn(candidate)) candidate = yield* createCandidate(null);
  return createLayout(candidate, options, skippedRows);
}
