import { map, type Observable, type Subscription } from 'rxjs';
import { canonicalHash } from '../../core/canonical.ts';
import { checkOptions, countValidator, type Validators } from '../../core/options.ts';
import type { Page } from '../../core/page.ts';
import type { ByteInput, Chunk, ReadChunk } from '../bytes/input.ts';
import type { ReaderInput } from '../bytes/to-input.ts';
import { toFileError } from '../columnar/errors.ts';
import { openRangeReader, toRangeInput } from '../columnar/range-input.ts';
import { createCsvReader, type CsvRow } from '../csv/csv.ts';
import { CSV_VALIDATORS, type CsvOptions } from '../csv/options.ts';

const TABLE_OPTIONS = [
  'after',
  'header',
  'decimal',
  'dateOrder',
  'centuryStart',
  'types',
  'ragged',
  'unitsRow',
  'totalRow',
] as const;
type TableOptions = Pick<CsvOptions, (typeof TABLE_OPTIONS)[number]>;

/** The options that it shares with `csv` have the same meaning. `header` counts rows, and `decimal` applies to text. */
export interface XlsxOptions extends TableOptions {
  /** The name of a sheet, or its position from 1. Default: the only visible sheet that has data. */
  readonly sheet?: string | number | undefined;
  /** The limit on the decompressed size of a part. Default: 200 times the size of the file, and at least 64 MiB. */
  readonly maxInflatedBytes?: number | undefined;
}

export const XLSX_VALIDATORS: Validators<XlsxOptions> = {
  ...(Object.fromEntries(
    TABLE_OPTIONS.map((name) => [name, CSV_VALIDATORS[name]]),
  ) as Validators<TableOptions>),
  sheet: [
    'the name of a sheet, or its position from 1',
    (value) => typeof value === 'string' || (Number.isSafeInteger(value) && (value as number) > 0),
  ],
  maxInflatedBytes: countValidator,
};

export function createXlsxReader<Row>(
  functionName: string,
  input: ByteInput,
  options: XlsxOptions,
): Observable<Page<Row>> {
  checkOptions(functionName, options, XLSX_VALIDATORS);
  const { sheet, maxInflatedBytes, decimal, ...tableOptions } = options;
  const { name, digest } = input;

  function open(subscription: Subscription, version?: string): ReadChunk {
    async function* readChunks(): AsyncGenerator<Chunk> {
      const { convertSheetToCsv } = await import('./sheet-csv.ts');
      try {
        const file = { ...(await openRangeReader(input, subscription, version)), name };
        yield* convertSheetToCsv(file, { ...tableOptions, sheet, maxInflatedBytes, decimal }, subscription);
      } catch (error) {
        throw toFileError(error, 'xlsx', name);
      }
    }
    const chunks = readChunks();
    return async () => (await chunks.next()).value as Chunk;
  }

  const sheetInput: ByteInput = {
    name,
    replayable: input.replayable,
    isSheet: true,
    decoded: true,
    open,
    // Two sheets of one file must not share cached results.
    digest:
      digest &&
      (() =>
        digest().pipe(
          map((result) => ({
            ...result,
            hash: canonicalHash('xlsx', [result.hash, sheet ?? null, decimal ?? null]),
          })),
        )),
  };
  return createCsvReader(functionName, sheetInput, { ...tableOptions, delimiter: ',', decimal: '.' });
}

/**
 * Reads one sheet of an Excel workbook as pages of rows. Titles, headers and totals are detected as in a CSV file.
 * It requires the packages `@zip.js/zip.js` and `saxen`.
 *
 * ```ts
 * readXlsx(fileInput.files[0], { sheet: 'March', totalRow: 'skip' });
 * ```
 *
 * @param input Bytes, a `Blob`, a `URL`, a `Response` or a `ReadableStream`.
 * @param options The sheet, and overrides of the detection. See {@link XlsxOptions}.
 * @returns A cold source of pages. It fails with `AMBIGUOUS_INPUT` if several sheets have data, `MALFORMED_FILE`,
 * `UNSUPPORTED_FILE`, `MISSING_DEPENDENCY`, `INPUT_TOO_LARGE`, or an error of the CSV reader.
 * @throws `INVALID_OPTION` if `input` or an option is invalid.
 */
export function readXlsx<Row = CsvRow>(
  input: ReaderInput,
  options: XlsxOptions = {},
): Observable<Page<NoInfer<Row>>> {
  return createXlsxReader('readXlsx', toRangeInput('readXlsx', input), options);
}
