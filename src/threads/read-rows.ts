import type { Readable } from 'node:stream';
import { fileURLToPath } from 'node:url';
import type { Observable } from 'rxjs';
import type { Page } from '../core/page.ts';
import { describeSource } from '../core/source.ts';
import { createRowSource, type ReadRowsOptions } from '../sources/node/read-rows.ts';
import { enableThreads } from './parallel-scan.ts';

/**
 * Reads a CSV, NDJSON, JSON, Parquet, Arrow or xlsx file, according to its extension, and decompresses a `.gz` or `.zst` file.
 *
 * ```ts
 * readRows('sales.csv.gz');
 * readRows(process.stdin, { format: 'ndjson' });
 * ```
 *
 * @param file A path, a `file:` URL, or a Node.js stream, which requires `options.format`.
 * @param options The options of the format's reader. See {@link ReadRowsOptions}.
 * @returns A cold source of pages. It fails with `FILE_NOT_FOUND`, `SOURCE_CHANGED` or an error of the reader.
 * @throws `UNKNOWN_FORMAT` if the format cannot be determined, and `INVALID_OPTION` if an option is invalid.
 */
export function readRows<Row = Record<string, unknown>>(
  file: string | URL | Readable,
  options: ReadRowsOptions = {},
): Observable<Page<NoInfer<Row>>> {
  const source = createRowSource<Row>(file, options);
  const path = file instanceof URL ? fileURLToPath(file) : file;
  if (typeof path === 'string') enableThreads(describeSource(source), { path, options: { ...options } });
  return source;
}
