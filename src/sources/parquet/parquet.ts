import type { Observable } from 'rxjs';
import { checkOptions, type Validators } from '../../core/options.ts';
import type { Page } from '../../core/page.ts';
import type { ByteInput } from '../bytes/input.ts';
import type { ReaderInput } from '../bytes/to-input.ts';
import {
  BINARY_READER_VALIDATORS,
  defineBinaryReader,
  type BinaryReaderOptions,
} from '../columnar/binary-reader.ts';
import { toRangeInput } from '../columnar/range-input.ts';

/** The options of `readParquet`. */
export interface ParquetOptions extends BinaryReaderOptions {
  /** Reads only the row groups from `start` up to but not including `end`. Offsets stay those of the entire file. */
  readonly rowGroups?: readonly [start: number, end: number] | undefined;
}

export const PARQUET_VALIDATORS: Validators<ParquetOptions> = {
  ...BINARY_READER_VALIDATORS,
  rowGroups: [
    '[start, end], two integers with 0 <= start <= end',
    (value) =>
      Array.isArray(value) &&
      value.length === 2 &&
      value.every(Number.isSafeInteger) &&
      value[0] >= 0 &&
      value[0] <= value[1],
  ],
};

export function createParquetReader<Row>(
  functionName: string,
  input: ByteInput,
  options: ParquetOptions,
): Observable<Page<Row>> {
  checkOptions(functionName, options, PARQUET_VALIDATORS);
  return defineBinaryReader('Parquet', input, structuredClone(options), async () =>
    (await import('./row-groups.ts')).loadParquetDecoder(),
  );
}

/**
 * Reads a Parquet file as pages of rows. A request reads only the columns that it names, and skips the row groups
 * whose statistics exclude its filters. It requires the package `hyparquet`.
 *
 * ```ts
 * await processBuffered(readParquet(new URL('https://example.com/sales.parquet')), request);
 * ```
 *
 * @param input Bytes, a `Blob`, a `URL`, which is read with range requests, a `Response` or a `ReadableStream`.
 * @param options The start offset and the row groups to read.
 * @returns A cold source of pages. It fails with `MALFORMED_FILE`, `UNSUPPORTED_FILE`, `MISSING_DEPENDENCY`,
 * `UNKNOWN_COLUMN`, `INPUT_TOO_LARGE`, `SOURCE_CHANGED` or `READ_FAILED`.
 * @throws `INVALID_OPTION` if `input` or an option is invalid.
 */
export function readParquet<Row = Record<string, unknown>>(
  input: ReaderInput,
  options: ParquetOptions = {},
): Observable<Page<NoInfer<Row>>> {
  return createParquetReader('readParquet', toRangeInput('readParquet', input), options);
}
