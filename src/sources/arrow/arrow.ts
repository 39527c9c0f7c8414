import type { Observable } from 'rxjs';
import { checkOptions } from '../../core/options.ts';
import type { Page } from '../../core/page.ts';
import type { ByteInput } from '../bytes/input.ts';
import type { ReaderInput } from '../bytes/to-input.ts';
import {
  BINARY_READER_VALIDATORS,
  defineBinaryReader,
  type BinaryReaderOptions,
} from '../columnar/binary-reader.ts';
import { toRangeInput } from '../columnar/range-input.ts';

/** The options of `readArrow`. */
export type ArrowOptions = BinaryReaderOptions;

export function createArrowReader<Row>(
  functionName: string,
  input: ByteInput,
  options: ArrowOptions,
): Observable<Page<Row>> {
  checkOptions(functionName, options, BINARY_READER_VALIDATORS);
  return defineBinaryReader('Arrow', input, { ...options }, async () =>
    (await import('./record-batches.ts')).loadArrowDecoder(),
  );
}

/**
 * Reads Arrow IPC data, in the file (Feather 2) or the stream format, as pages of rows. A request converts only the
 * columns that it names. It requires the package `@uwdata/flechette`.
 *
 * ```ts
 * await processBuffered(readArrow(fileInput.files[0]), request);
 * ```
 *
 * @param input Bytes, a `Blob`, a `URL`, which is read with range requests, a `Response` or a `ReadableStream`.
 * @param options The start offset.
 * @returns A cold source of pages. It fails with `MALFORMED_FILE`, `UNSUPPORTED_FILE`, `MISSING_DEPENDENCY`,
 * `UNKNOWN_COLUMN`, `INPUT_TOO_LARGE`, `SOURCE_CHANGED` or `READ_FAILED`.
 * @throws `INVALID_OPTION` if `input` or an option is invalid.
 */
export function readArrow<Row = Record<string, unknown>>(
  input: ReaderInput,
  options: ArrowOptions = {},
): Observable<Page<NoInfer<Row>>> {
  return createArrowReader('readArrow', toRangeInput('readArrow', input), options);
}
