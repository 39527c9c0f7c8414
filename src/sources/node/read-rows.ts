import { createReadStream, statSync } from 'node:fs';
import { Readable } from 'node:stream';
import { fileURLToPath } from 'node:url';
import type { Observable } from 'rxjs';
import { TideError } from '../../core/errors.ts';
import { checkArgument, checkOptions } from '../../core/options.ts';
import type { Page } from '../../core/page.ts';
import { type ByteInput } from '../bytes/input.ts';
import { FORMATS_BY_EXTENSION, getFileFormat, COMPRESSION_EXTENSION } from '../formats.ts';
import { createFormatReader, FORMAT_VALIDATORS, type FormatOptions } from '../readers.ts';
import { createDirectoryError, createFileInput } from './file-input.ts';
import { decompressInput, createNodeStreamInput } from './stream-input.ts';

/** The options of `readRows`: `format`, and the options of that format's reader. */
export type ReadRowsOptions = FormatOptions;

/** Classifies `path`. If `stat` fails, the read fails in the same way and reports the error. */
function getPathKind(path: string): 'pipe' | 'directory' | 'file' {
  try {
    const stats = statSync(path);
    return stats.isDirectory() ? 'directory' : stats.isFile() ? 'file' : 'pipe';
  } catch {
    return 'file';
  }
}

/** Reads `input` in the format that `options` or its name specifies. */
export function readInputRows<Row>(input: ByteInput, options: ReadRowsOptions): Observable<Page<Row>> {
  const { name } = input;
  const { format = getFileFormat(name ?? ''), ...rest } = options;
  if (!format) {
    if (name && getPathKind(name) === 'directory') throw createDirectoryError(name);
    if (/\.(?:xlsb?|ods|numbers)$/i.test(name ?? '')) {
      throw new TideError(
        'UNKNOWN_FORMAT',
        `${name} is a workbook in an unsupported format. Save it as .xlsx or CSV.`,
        { file: name },
      );
    }
    const extensions = `${[...FORMATS_BY_EXTENSION.keys()].join(', ')}, each also with .gz or .zst`;
    const message = `Cannot determine the format of ${name ?? 'a stream'}.`;
    const hint = `Set format to 'csv', 'ndjson', 'json', 'parquet', 'arrow' or 'xlsx'. The known extensions are ${extensions}.`;
    throw new TideError('UNKNOWN_FORMAT', message, { file: name, option: 'format' }, { hint });
  }
  return createFormatReader(
    'readRows',
    format,
    COMPRESSION_EXTENSION.test(name ?? '') ? decompressInput(input) : input,
    rest,
  );
}

function createPathInput(path: string): ByteInput {
  if (/^(?:https?|ftp|s3|gs):\/\//i.test(path)) {
    // The message omits the URL, which may contain a password or a token.
    const message = `This is a URL, not the path of a file. Download it first, or pipe it to standard input. In code, csv, ndjson and json accept a URL object.`;
    throw new TideError('FILE_NOT_FOUND', message);
  }
  return getPathKind(path) === 'pipe'
    ? createNodeStreamInput(() => createReadStream(path), path)
    : createFileInput(path);
}

/** `readRows` without support for the `threads` option, which needs the engine. */
export function createRowSource<Row = Record<string, unknown>>(
  file: string | URL | Readable,
  options: ReadRowsOptions = {},
): Observable<Page<NoInfer<Row>>> {
  checkArgument('readRows', 'file', file, [
    'a path, a file: URL or a Readable',
    (value) =>
      value instanceof URL
        ? value.protocol === 'file:'
        : value instanceof Readable || (typeof value === 'string' && value !== ''),
  ]);
  checkOptions('readRows', options, FORMAT_VALIDATORS);
  const source = file instanceof URL ? fileURLToPath(file) : file;
  const input =
    typeof source === 'string' ? createPathInput(source) : createNodeStreamInput(() => source, undefined);
  return readInputRows(input, options);
}
