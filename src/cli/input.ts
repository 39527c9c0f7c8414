import { readFileSync } from 'node:fs';
import { filter, firstValueFrom, tap, type Observable } from 'rxjs';
import { getErrorMessage, TideError } from '../core/errors.ts';
import type { Page } from '../core/page.ts';
import { createSource, describeSource } from '../core/source.ts';
import type { Row } from '../plan/request-types.ts';
import type { RawOpenOptions } from '../sources/bytes/reader.ts';
import { getFileFormat } from '../sources/formats.ts';
import { createRowSource } from '../sources/node/read-rows.ts';
import { enableThreads } from '../threads/parallel-scan.ts';
import { getReaderOptions, type Flags } from './flags.ts';

export interface Input {
  readonly source: Observable<Page<Row>>;
  /** The format declares its columns, whereas a JSON record may add one at any time. */
  readonly hasHeader: boolean;
  /** Returns the column names, once the first page has been read. */
  readonly getHeader: () => readonly string[];
}

/**
 * Opens a file, or standard input for `-`. The header of a CSV file cannot be derived from its rows: there may be
 * none, and an object orders a key such as `2022` first.
 */
export function openInput(file: string, flags: Flags): Input {
  const options = getReaderOptions(flags);
  const rows =
    file === '-'
      ? createRowSource(process.stdin, { format: 'csv', ...options })
      : createRowSource(file, options);
  const descriptor = describeSource(rows);
  const hasHeader = !(flags.format ?? getFileFormat(file))?.endsWith('json');
  let header: readonly string[] | undefined;
  const headerOptions: RawOpenOptions = { onHeader: (names) => (header = names) };
  // Wrapping the descriptor preserves column pushdown, which `rows.pipe(tap())` would lose.
  const open: typeof descriptor.open = (openOptions) =>
    descriptor
      .open({ ...openOptions, ...headerOptions })
      .pipe(
        tap((page) => (header ??= hasHeader ? undefined : page.values[0] && Object.keys(page.values[0]))),
      );
  const source = { ...descriptor, open };
  // Only requests that aggregate run on threads, and they need no header.
  if (file !== '-') enableThreads(source, { path: file, options });
  return { source: createSource(source), hasHeader, getHeader: () => header ?? [] };
}

/** Returns the first page that has records, or the last page if none does. */
export function readFirstPage(source: Observable<Page<Row>>): Promise<Page<Row>> {
  return firstValueFrom(source.pipe(filter(({ values, stop }) => values.length > 0 || stop !== undefined)));
}

/** Parses an argument that is JSON or the path of a JSON file. */
export function parseJsonArgument(flag: string, argument: string): unknown {
  const isInline = /^\s*[{[]/.test(argument);
  try {
    return JSON.parse(isInline ? argument : new TextDecoder().decode(readFileSync(argument)));
  } catch (cause) {
    const problem = isInline ? 'is not valid JSON' : 'is neither JSON nor a readable JSON file';
    throw new TideError(
      'INVALID_REQUEST',
      `${flag} ${problem}: ${getErrorMessage(cause)}`,
      { path: '' },
      { cause },
    );
  }
}
