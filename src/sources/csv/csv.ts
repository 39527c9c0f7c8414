import type { Observable } from 'rxjs';
import { checkOptions } from '../../core/options.ts';
import type { Page } from '../../core/page.ts';
import type { ByteInput } from '../bytes/input.ts';
import { defineReader } from '../bytes/reader.ts';
import { toByteInput, type ReaderInput } from '../bytes/to-input.ts';
import { parseCsvBatches, parseCsvRange } from './batches.ts';
import type { CsvDialect } from './dialect.ts';
import { CSV_VALIDATORS, type CsvOptions } from './options.ts';

/** A row of a CSV file. A date is an ISO 8601 string, and an empty cell is null. */
export type CsvRow = Record<string, string | number | boolean | null>;

export function createCsvReader<Row>(
  functionName: string,
  input: ByteInput,
  options: CsvOptions,
): Observable<Page<Row>> {
  checkOptions(functionName, options, CSV_VALIDATORS);
  const ownOptions = { ...options };
  return defineReader('csv', input, ownOptions, (context) => parseCsvBatches(context, ownOptions));
}

/** Reads a part of a file whose dialect is known. `input` holds complete UTF-8 records, the first on `firstLine`. */
export function createCsvRangeReader<Row>(
  input: ByteInput,
  options: CsvOptions,
  dialect: CsvDialect,
  firstLine: number,
): Observable<Page<Row>> {
  const rangeInput = { ...input, decoded: true, digest: undefined };
  return defineReader('csv', rangeInput, options, (context) =>
    parseCsvRange(context, options, dialect, firstLine),
  );
}

/**
 * Reads CSV as pages of typed rows. It detects the delimiter, the header, and the formats of numbers and dates.
 *
 * ```ts
 * csv('day;price\n1 Mar 2024;2,50\n'); // { day: '2024-03-01', price: 2.5 }
 * ```
 *
 * @param input The content as a string or bytes, or a `Blob`, `URL`, `Response` or `ReadableStream`.
 * @param options Overrides of the detection. See {@link CsvOptions}.
 * @returns A cold source of pages. It fails with `MALFORMED_CSV`, `AMBIGUOUS_INPUT`, `TOTAL_ROW`, `UNKNOWN_COLUMN`,
 * `BAD_ENCODING`, `INPUT_TOO_LARGE` or `READ_FAILED`, after the rows that precede the error.
 * @throws `INVALID_OPTION` if `input` or an option is invalid.
 */
export function csv<Row = CsvRow>(
  input: ReaderInput,
  options: CsvOptions = {},
): Observable<Page<NoInfer<Row>>> {
  return createCsvReader('csv', toByteInput('csv', input), options);
}
