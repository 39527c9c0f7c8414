import type { Observable } from 'rxjs';
import { TideError } from '../core/errors.ts';
import { createEnumValidator, type Validators } from '../core/options.ts';
import type { Page } from '../core/page.ts';
import { createArrowReader } from './arrow/arrow.ts';
import type { ByteInput } from './bytes/input.ts';
import { BINARY_READER_VALIDATORS } from './columnar/binary-reader.ts';
import { createCsvReader } from './csv/csv.ts';
import { CSV_VALIDATORS, type CsvOptions } from './csv/options.ts';
import { FORMAT_NAMES, type FileFormat } from './formats.ts';
import { createJsonReader, JSON_VALIDATORS, type JsonOptions } from './json/json.ts';
import { createNdjsonReader, NDJSON_VALIDATORS } from './json/ndjson.ts';
import { createParquetReader, PARQUET_VALIDATORS, type ParquetOptions } from './parquet/parquet.ts';
import { createXlsxReader, XLSX_VALIDATORS, type XlsxOptions } from './xlsx/xlsx.ts';

/** The options of every reader. Each format rejects those that are not its own. */
export interface FormatOptions
  extends CsvOptions, Pick<JsonOptions, 'rowsAt' | 'onMalformed'>, ParquetOptions, XlsxOptions {
  /** Default: the format that the extension implies. */
  readonly format?: FileFormat | undefined;
}

const READERS = {
  csv: { create: createCsvReader, validators: CSV_VALIDATORS },
  ndjson: { create: createNdjsonReader, validators: NDJSON_VALIDATORS },
  json: { create: createJsonReader, validators: JSON_VALIDATORS },
  parquet: { create: createParquetReader, validators: PARQUET_VALIDATORS },
  arrow: { create: createArrowReader, validators: BINARY_READER_VALIDATORS },
  xlsx: { create: createXlsxReader, validators: XLSX_VALIDATORS },
};
const FORMATS = Object.keys(READERS) as FileFormat[];

export const FORMAT_VALIDATORS = Object.assign(
  { format: createEnumValidator(...FORMATS) },
  ...FORMATS.toReversed().map((format) => READERS[format].validators),
) as Validators<FormatOptions>;

export const hasOption = (format: FileFormat, option: string): boolean =>
  Object.hasOwn(READERS[format].validators, option);

/** Reads `input` with the reader of `format`. The decoder of a binary format is loaded when the read starts. */
export function createFormatReader<Row>(
  functionName: string,
  format: FileFormat,
  input: ByteInput,
  options: Omit<FormatOptions, 'format'>,
): Observable<Page<Row>> {
  const entries = Object.entries(options).filter(([, value]) => value !== undefined);
  for (const [option] of entries) {
    const owner = hasOption(format, option)
      ? undefined
      : FORMATS.find((candidate) => hasOption(candidate, option));
    if (!owner) continue;
    const problem = `${option} is an option for ${FORMAT_NAMES[owner]}, and ${input.name ?? 'the input'} is read as ${FORMAT_NAMES[format]}.`;
    throw new TideError('INVALID_OPTION', problem, { file: input.name, option }, { hint: 'Omit it.' });
  }
  return READERS[format].create(`${functionName}, for ${format}`, input, Object.fromEntries(entries));
}
