import { closeSync, openSync, readSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { map, Observable, Subscription } from 'rxjs';
import { readRangeSync } from '../core/node/file-bytes.ts';
import { updateHash } from '../core/node/hash-file.ts';
import { shiftOffsets, type Page } from '../core/page.ts';
import { describeSource, type OpenOptions, type SourceDescriptor } from '../core/source.ts';
import { CHUNK_BYTES, type ByteInput, type ReadChunk } from '../sources/bytes/input.ts';
import { ReadBuffer } from '../sources/bytes/read-buffer.ts';
import { CR, LF } from '../sources/bytes/text.ts';
import { createCsvRangeReader } from '../sources/csv/csv.ts';
import type { CsvDialect } from '../sources/csv/dialect.ts';
import { inspectCsv } from '../sources/csv/inspect.ts';
import { Records } from '../sources/csv/records.ts';
import { createRowScanOptions, scanRecords } from '../sources/csv/scanner.ts';
import { getFileFormat, COMPRESSION_EXTENSION } from '../sources/formats.ts';
import { createFileInput } from '../sources/node/file-input.ts';
import { readInputRows, type ReadRowsOptions } from '../sources/node/read-rows.ts';

/** A partition of either size takes tens of milliseconds to scan, which is much longer than its merge. */
const PARTITION_BYTES = 2 ** 23;
const PARTITION_ROWS = 2 ** 19;
/** The search for a record start reads blocks of this size, and gives up after `CHUNK_BYTES`. */
const PROBE_BYTES = 2 ** 14;
const PROBE_RECORDS = 8;
const BOM_FIRST_BYTE = 0xef;

/** A local file and its reader options. */
export interface LocalFile {
  readonly path: string;
  readonly options: ReadRowsOptions;
}

/** A file that can be read in parts. It is sent to worker threads. */
export interface PartitionedFile extends LocalFile {
  readonly format: 'csv' | 'ndjson' | 'parquet';
  readonly dialect?: CsvDialect;
  /** The range of all records: in bytes, or for Parquet in row groups. */
  readonly start: number;
  readonly end: number;
  /** The length of a typical partition, in the same unit. */
  readonly partitionLength: number;
}

/** In a text file, a partition has the records that start in `[start, end)`. */
export type Partition = readonly [start: number, end: number];

/** The location of the first record of a partition. */
export interface Origin {
  readonly line: number;
  readonly offset: number;
}

async function describeParquetFile(file: LocalFile): Promise<PartitionedFile> {
  const [{ readMetadata }, { loadHyparquet }] = await Promise.all([
    import('../sources/parquet/metadata.ts'),
    import('../sources/parquet/library.ts'),
  ]);
  const subscription = new Subscription();
  try {
    const reader = await createFileInput(file.path).openRanges!(subscription);
    const { row_groups: rowGroups } = await readMetadata(reader, await loadHyparquet());
    const rowCount = rowGroups.reduce((sum, rowGroup) => sum + Number(rowGroup.num_rows), 0);
    const partitionLength = Math.ceil((PARTITION_ROWS * rowGroups.length) / Math.max(rowCount, 1));
    return { ...file, format: 'parquet', start: 0, end: rowGroups.length, partitionLength };
  } finally {
    subscription.unsubscribe();
  }
}

/** Returns undefined if the format, the encoding or a reader option needs a sequential read. */
export async function describeFile(file: LocalFile, size: number): Promise<PartitionedFile | undefined> {
  const { path, options } = file;
  const { format = getFileFormat(path), after, rowGroups, totalRow, encoding } = options;
  // Which rows are totals depends on the sums of all rows above them.
  if (COMPRESSION_EXTENSION.test(path) || after !== undefined || rowGroups || totalRow === 'skip')
    return undefined;
  if (format === 'parquet') return describeParquetFile(file);
  const byteRange = { ...file, start: 0, end: size, partitionLength: PARTITION_BYTES };
  if (format === 'csv') {
    const dialect = await inspectCsv(readInputRows(createFileInput(path), options));
    return dialect?.encoding === 'utf-8'
      ? { ...byteRange, format, dialect, start: dialect.dataOffset }
      : undefined;
  }
  // A part of a UTF-16 file with a byte order mark is not valid JSON in UTF-8, so its scan fails.
  return format === 'ndjson' && encoding === undefined ? { ...byteRange, format } : undefined;
}

/** Returns whether the first bytes of a line, and of the lines after it, scan as rows of the table. */
function startsWithRecords(bytes: Uint8Array, last: boolean, { dialect, options }: PartitionedFile): boolean {
  // A reader would skip a byte order mark at the start of its input.
  if (!dialect) return bytes[0] !== BOM_FIRST_BYTE;
  const buffer = new ReadBuffer(undefined, () => ({ bytes, last }));
  void buffer.fill();
  const scanOptions = createRowScanOptions(dialect, dialect.columns.length, options.ragged, Infinity);
  const limit = { records: PROBE_RECORDS, bytes: Infinity };
  return !scanRecords(new Records(buffer), scanOptions, 0, 1, limit).error;
}

/**
 * Returns the first line start at or after `position` that looks like the start of a record. It may still be inside
 * a quoted cell. The preceding partition then ends in an open quote and fails, so a wrong guess is never merged.
 */
function findRecordStart(descriptor: number, file: PartitionedFile, position: number): number {
  const { start, end } = file;
  if (position === start) return start;
  const readProbe = (from: number): Buffer =>
    readRangeSync(descriptor, from, Math.min(from + PROBE_BYTES, end));
  for (let from = position - 1; from < position + CHUNK_BYTES;) {
    const index = readProbe(from).indexOf(LF);
    from += index < 0 ? PROBE_BYTES : index + 1;
    if (from >= end) return end;
    if (index >= 0 && startsWithRecords(readProbe(from), from + PROBE_BYTES >= end, file)) return from;
  }
  throw new Error(`No record starts within ${CHUNK_BYTES} bytes of position ${position}.`);
}

function createRangeInput(descriptor: number, path: string, start: number, end: number): ByteInput {
  function openChunks(): ReadChunk {
    const buffer = Buffer.allocUnsafe(Math.min(end - start, CHUNK_BYTES));
    let position = start;
    // Every core is busy, so an asynchronous read would leave this thread waiting for one.
    return () => {
      const byteCount = readSync(descriptor, buffer, 0, Math.min(buffer.length, end - position), position);
      return {
        bytes: buffer.subarray(0, byteCount),
        last: (position += byteCount) === end || byteCount === 0,
      };
    };
  }
  return { name: path, replayable: true, decoded: start > 0, open: openChunks };
}

/** Returns the line on which a partition of a text file starts. It reads everything before the partition. */
export async function findFirstLine(
  file: PartitionedFile,
  [position]: Partition,
  signal: AbortSignal,
): Promise<number> {
  await using handle = await open(file.path);
  let line = 1;
  let previousByte: number | undefined;
  function countLineBreaks(bytes: Uint8Array): void {
    for (let index = -1; (index = bytes.indexOf(CR, index + 1)) >= 0;) line++;
    for (let index = -1; (index = bytes.indexOf(LF, index + 1)) >= 0;)
      if ((index > 0 ? bytes[index - 1] : previousByte) !== CR) line++;
    previousByte = bytes.at(-1);
  }
  await updateHash(
    { update: countLineBreaks },
    handle.fd,
    0,
    findRecordStart(handle.fd, file, position),
    signal,
  );
  return line;
}

/** Returns the records of a partition. Without `origin`, those of a text file are numbered as if they were its first. */
export function createPartitionSource(
  file: PartitionedFile,
  partition: Partition,
  origin: Origin = { line: file.dialect?.dataLine ?? 1, offset: 0 },
): SourceDescriptor<unknown> {
  const { path, options, format, dialect } = file;
  if (format === 'parquet')
    return describeSource(readInputRows(createFileInput(path), { ...options, rowGroups: partition }));
  const openPages = (openOptions: OpenOptions): Observable<Page<unknown>> =>
    new Observable((subscriber) => {
      const descriptor = openSync(path, 'r');
      subscriber.add(() => closeSync(descriptor));
      const [start, end] = partition.map((position) => findRecordStart(descriptor, file, position));
      const input = createRangeInput(descriptor, path, start!, end!);
      const pages = dialect
        ? createCsvRangeReader(input, options, dialect, origin.line)
        : readInputRows({ ...input, firstLine: origin.line }, options);
      describeSource(pages)
        .open(openOptions)
        .pipe(map((page) => shiftOffsets(page, origin.offset)))
        .subscribe(subscriber);
    });
  return { open: openPages, replayable: true, seekable: false, pausable: true };
}
