import { defer, map, Observable, repeat, tap } from 'rxjs';
import { TideError } from '../core/errors.ts';
import { resolvePath } from '../core/node/paths.ts';
import { checkOptions, createEnumValidator, offsetValidator, type Validators } from '../core/options.ts';
import { createOffsets, type Page } from '../core/page.ts';
import type { BatchPage } from '../core/record-batch.ts';
import { createSource, describeSource, type OpenOptions } from '../core/source.ts';
import { forwardErrors } from '../core/subscribe.ts';
import type { ByteInput } from '../sources/bytes/input.ts';
import { CSV_VALIDATORS, type CsvOptions } from '../sources/csv/options.ts';
import { dropRecords } from '../sources/define-source.ts';
import { getFileFormat, COMPRESSION_EXTENSION } from '../sources/formats.ts';
import { readInputRows } from '../sources/node/read-rows.ts';
import { createTruncatedError, FileTail } from './file-tail.ts';

/** The options of `csv` or `ndjson`. A followed file has no footer, so every row is data. */
export interface FollowFileOptions extends Omit<CsvOptions, 'after' | 'totalRow'> {
  /** Default: the format that the extension implies. */
  readonly format?: 'csv' | 'ndjson' | undefined;
  /** Start after this `lastOffset` or `cursor` of an earlier read. Only a cursor detects a rotation in between. */
  readonly after?: number | string | undefined;
}

/** Each rotation starts a new range of offsets, so that an offset alone gives the position in the current file. */
const OFFSETS_PER_FILE = 1e10;
const CURSOR = /^(\d+-(\d+)-\d+|):(-1|\d+)$/;

const { totalRow: _totalRow, ...TABLE_VALIDATORS } = CSV_VALIDATORS;
const VALIDATORS: Validators<FollowFileOptions> = {
  ...TABLE_VALIDATORS,
  format: createEnumValidator('csv', 'ndjson'),
  after: [
    'the lastOffset or the cursor of a page',
    (value) => (typeof value === 'string' ? CURSOR.test(value) : offsetValidator[1](value)),
  ],
};

/** Returns `page` without its first `count` records, its stop and its progress, and with `base` added to its offsets. */
function shiftPage<Row>(
  { values, offsets, lastOffset, behind, stop, batch }: BatchPage<Row>,
  count: number,
  base: number,
): BatchPage<Row> {
  const rowCount = offsets.length - count;
  return {
    $page: true,
    values: count > 0 ? values.slice(count) : values,
    offsets: createOffsets(base + lastOffset + 1 - rowCount, rowCount),
    lastOffset: base + lastOffset,
    ...((behind ?? stop) && { behind: true }),
    ...(batch && {
      batch:
        count > 0 ? { ...dropRecords(batch, count), rowCount, records: batch.records?.slice(count) } : batch,
    }),
  };
}

/**
 * Reads a CSV or NDJSON file, and then each record that is appended to it, as `tail -F` does. A line is emitted once
 * it has its line break. After a rotation by renaming, the old file is read to its end and then the new one.
 *
 * ```ts
 * followFile('access.ndjson').pipe(processStream({ groupBy: ['status'], aggregate: { n: { op: 'count' } } }));
 * ```
 *
 * @param path A path or a `file:` URL. The file does not have to exist yet.
 * @param options Where to start, and the options of the format's reader.
 * @returns A cold source of pages that never ends. It fails with `FILE_TRUNCATED` if the file shrinks or is
 * overwritten, `SOURCE_CHANGED` if `after` is a cursor of another file, `READ_FAILED`, or an error of the reader.
 * @throws `UNKNOWN_FORMAT` if the format is neither CSV nor NDJSON, and `INVALID_OPTION` if an option is invalid.
 */
export function followFile<Row = Record<string, unknown>>(
  path: string | URL,
  options: FollowFileOptions = {},
): Observable<Page<NoInfer<Row>>> {
  checkOptions('followFile', options, VALIDATORS);
  const file = resolvePath('followFile', 'path', path);
  const { after: start = -1, format = getFileFormat(file), ...readerOptions } = options;
  if ((format !== 'csv' && format !== 'ndjson') || COMPRESSION_EXTENSION.test(file)) {
    const problem = `followFile: ${file} is not named as an uncompressed CSV or NDJSON file.`;
    throw new TideError(
      'UNKNOWN_FORMAT',
      problem,
      { file, option: 'format' },
      { hint: "If it is one, set format to 'csv' or 'ndjson'." },
    );
  }
  const [, startFileId, idLength, startOffset = start] =
    (typeof start === 'string' && CURSOR.exec(start)) || [];
  const minLines = options.header === false || Array.isArray(options.header) ? 1 : 2;

  const createReader = (open: ByteInput['open']) =>
    describeSource(
      readInputRows<Row>(
        { name: file, replayable: false, live: true, open },
        { ...readerOptions, format, ...(format === 'csv' && { totalRow: 'keep' }) },
      ),
    );
  // This reads nothing. It rejects the options of the other format now.
  createReader(() => () => new Promise(() => {}));

  function readFiles(
    tail: FileTail,
    { after = Number(startOffset), ...pushdown }: OpenOptions,
  ): Observable<Page<Row>> {
    if (startFileId && after === Number(startOffset) && tail.getFileId(Number(idLength)) !== startFileId)
      throw new TideError(
        'SOURCE_CHANGED',
        `${file} was rotated or overwritten after the cursor was saved. Follow it from the start.`,
        { file },
      );
    let base = Math.floor((after + 1) / OFFSETS_PER_FILE) * OFFSETS_PER_FILE;
    // The record at `after` is read and dropped, to verify that the file still has it.
    let expectedIndex = after - base;

    function toPage(page: BatchPage<Row>): Page<Row> {
      const isExpected = expectedIndex >= 0 && page.offsets.length > 0;
      if (isExpected) expectedIndex = -1;
      if (expectedIndex >= 0 && !page.behind)
        throw createTruncatedError(file, `has no record at offset ${after}, so it was truncated or replaced`);
      const shifted = shiftPage(page, Number(isExpected), base);
      const lastOffset = Math.max(shifted.lastOffset, after);
      return { ...shifted, lastOffset, cursor: `${tail.getFileId()}:${lastOffset}` };
    }
    function advanceFile(): void {
      tail.nextFile();
      base += OFFSETS_PER_FILE;
    }
    return defer(() =>
      createReader(() => tail.createReader(minLines)).open({
        ...pushdown,
        after: Math.max(expectedIndex - 1, -1),
      }),
    ).pipe(map(toPage), tap({ complete: advanceFile }), repeat());
  }

  const open = (openOptions: OpenOptions): Observable<Page<Row>> =>
    new Observable((subscriber) =>
      forwardErrors(subscriber, () =>
        readFiles(new FileTail(file, subscriber), openOptions).subscribe(subscriber),
      ),
    );
  return createSource({ open, replayable: false, seekable: true, pausable: true });
}
