import { isObservable, lastValueFrom, takeWhile, type Observable } from 'rxjs';
import { TideError } from '../../core/errors.ts';
import { isPage } from '../../core/page.ts';
import { describeSource } from '../../core/source.ts';
import { toByteInput, type ReaderInput } from '../bytes/to-input.ts';
import { createCsvReader } from './csv.ts';
import type { CsvOpenOptions } from './batches.ts';
import type { CsvDialect } from './dialect.ts';
import type { CsvOptions } from './options.ts';

/**
 * Returns what `csv` detects about an input: its delimiter, header line, column types and skipped rows. It reads
 * only a sample, unless `totalRow` is `'skip'`, in which case it reads everything to list the summary rows.
 *
 * ```ts
 * await inspectCsv('Sales\n\nday;price\n1 Mar 2024;2,50\n'); // { delimiter: ';', headerLine: 3, … }
 * await inspectCsv(readRows('sales.csv'));
 * ```
 *
 * @param input Any input of `csv`, or a source that `csv` or `readRows` returned, which has its own options.
 * @param options The options of `csv`.
 * @returns The frozen dialect, or null for an empty input. It rejects with the errors of detection, such as
 * `AMBIGUOUS_INPUT` for an unclear header, and with `INVALID_OPTION` for a source that is not CSV.
 */
export async function inspectCsv(
  input: ReaderInput | Observable<unknown>,
  options?: CsvOptions,
): Promise<CsvDialect | null> {
  const createError = (problem: string, option: string): TideError =>
    new TideError('INVALID_OPTION', `inspectCsv: ${problem}`, { option });
  if (isObservable(input) && options)
    throw createError('pass the options to the function that creates the source.', 'options');
  const source = isObservable(input)
    ? input
    : createCsvReader('inspectCsv', toByteInput('inspectCsv', input), options ?? {});
  let dialect: CsvDialect | null | undefined;
  const openOptions: CsvOpenOptions = { onlyInspects: true, onDialect: (result) => (dialect = result) };
  // A CSV reader emits only empty pages here.
  await lastValueFrom(
    describeSource(source)
      .open(openOptions)
      .pipe(takeWhile((page) => isPage(page) && page.offsets.length === 0)),
    { defaultValue: undefined },
  );
  if (dialect === undefined) throw createError('input is not a CSV source.', 'input');
  return dialect;
}
