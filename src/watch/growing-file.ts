import type { FileHandle } from 'node:fs/promises';
import { lastValueFrom, map, type Observable } from 'rxjs';
import { shiftOffsets } from '../core/page.ts';
import { untilAborted } from '../core/signal.ts';
import { describeSource, type SourceDescriptor } from '../core/source.ts';
import type { Plan } from '../plan/plan.ts';
import type { Result } from '../plan/result-types.ts';
import { runToCompletion } from '../requests/run-plans.ts';
import { CHUNK_BYTES, type ByteInput, type ReadChunk } from '../sources/bytes/input.ts';
import { LF } from '../sources/bytes/text.ts';
import type { CsvOpenOptions } from '../sources/csv/batches.ts';
import { createCsvRangeReader } from '../sources/csv/csv.ts';
import type { CsvDialect } from '../sources/csv/dialect.ts';
import { getFileFormat, COMPRESSION_EXTENSION } from '../sources/formats.ts';
import { createTailReader } from '../sources/node/file-input.ts';
import { readInputRows, type ReadRowsOptions } from '../sources/node/read-rows.ts';

/** The result of a request over the first `end` bytes of a file, with what is needed to continue it. */
export interface ScannedPrefix {
  readonly end: number;
  readonly lineCount: number;
  readonly dialect: CsvDialect | null | undefined;
  /** It has a `state`. */
  readonly result: Result;
}

export interface PrefixScan {
  readonly path: string;
  readonly handle: FileHandle;
  readonly plan: Plan;
  readonly readerOptions: ReadRowsOptions;
  readonly signal: AbortSignal;
}

/** Whether the scan of a file that starts with `firstByte` can continue at a line break. */
export function canExtendScan({ path, plan, readerOptions }: PrefixScan, firstByte: number): boolean {
  const { format = getFileFormat(path), encoding, totalRow } = readerOptions;
  const isUtf8 =
    encoding === undefined && firstByte !== 0xfe && firstByte !== 0xff && !COMPRESSION_EXTENSION.test(path);
  const isSinglePass = plan.passes === 1 && !plan.window && !(plan.isBlocking && plan.overlays.length > 0);
  // Which rows are totals depends on where the file ends.
  return (format === 'csv' || format === 'ndjson') && isUtf8 && isSinglePass && totalRow !== 'skip';
}

function countLineFeeds(bytes: Buffer): number {
  let count = 0;
  for (let index = -1; (index = bytes.indexOf(LF, index + 1)) >= 0;) count++;
  return count;
}

/** Continues `prefix`, or starts at the beginning of the file, and scans up to `end`. */
export async function extendScan(
  scan: PrefixScan,
  prefix: ScannedPrefix | undefined,
  end: number,
): Promise<ScannedPrefix> {
  // A request that has reached its limit ignores the rest of the file.
  if (prefix && (prefix.end === end || prefix.result.stop !== 'Done')) return prefix;
  const { path, handle, plan, readerOptions, signal } = scan;
  const { end: start = 0, result: earlier, lineCount: earlierLineCount = 0 } = prefix ?? {};
  let [dialect, lineCount] = [prefix?.dialect, earlierLineCount];

  function open(): ReadChunk {
    const buffer = Buffer.allocUnsafe(Math.min(end - start, CHUNK_BYTES));
    const readTail = prefix ? undefined : createTailReader(handle, end);
    let [position, count] = [start, earlierLineCount];
    return async () => {
      const { bytesRead } = await handle.read(buffer, 0, Math.min(buffer.length, end - position), position);
      const bytes = buffer.subarray(0, bytesRead);
      lineCount = Math.max(lineCount, (count += countLineFeeds(bytes)));
      const last = (position += bytesRead) === end || bytesRead === 0;
      return { bytes, last, progress: position / end, readTail };
    };
  }
  const input: ByteInput = { name: path, replayable: true, open, firstLine: earlierLineCount + 1 };
  const { format: _format, ...csvOptions } = readerOptions;
  const reader = describeSource(
    dialect
      ? createCsvRangeReader(input, csvOptions, dialect, earlierLineCount + 1)
      : readInputRows(input, readerOptions),
  );
  const base = (earlier?.lastOffset ?? -1) + 1;
  const dialectOptions: CsvOpenOptions = { onDialect: (detected) => (dialect = detected) };
  const source: SourceDescriptor<unknown> = {
    ...reader,
    // The input starts at the offset from which the run resumes.
    open: (options): Observable<unknown> =>
      reader
        .open({ ...options, ...dialectOptions, after: undefined })
        .pipe(map((page) => shiftOffsets(page, base))),
  };
  const run = runToCompletion(source, [plan], { state: true, resume: earlier?.state });
  const { result } = (await lastValueFrom(run.pipe(untilAborted(signal))))[0]!;
  // A resumed request for rows returns only the new ones, unless it sorts them.
  const rows =
    earlier && plan.kind === 'append' && !plan.isBlocking ? earlier.rows.concat(result.rows) : result.rows;
  return { end, lineCount, dialect, result: { ...result, rows } };
}
