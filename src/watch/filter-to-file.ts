import type { Stats } from 'node:fs';
import { stat } from 'node:fs/promises';
import { extname, join } from 'node:path';
import { pipeline } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { createGzip, createZstdCompress } from 'node:zlib';
import { firstValueFrom } from 'rxjs';
import { canonicalHash } from '../core/canonical.ts';
import { formatValue, TideError } from '../core/errors.ts';
import { isRacy, isSameFingerprint, tryStat } from '../core/node/fingerprint.ts';
import { pathValidator, resolvePath } from '../core/node/paths.ts';
import { abortSignalValidator, checkOptions, type Validator, type Validators } from '../core/options.ts';
import { ENGINE_VERSION } from '../engine/result-cache.ts';
import { untilAborted } from '../core/signal.ts';
import { iterate } from '../operators/iterate.ts';
import type { TideRequest } from '../plan/request-types.ts';
import { compileSelector } from '../requests/predicate.ts';
import { createSourceChangedError, type ByteInput, type Digest } from '../sources/bytes/input.ts';
import {
  FORMAT_NAMES,
  getFileFormat,
  COMPRESSION_EXTENSION,
  isTextFormat,
  isZstdName,
} from '../sources/formats.ts';
import { createFileError, createFileInput } from '../sources/node/file-input.ts';
import { readInputRows, createRowSource, type ReadRowsOptions } from '../sources/node/read-rows.ts';
import { FORMAT_VALIDATORS } from '../sources/readers.ts';
import { deriveFile, type DerivedFile } from './derived-file.ts';
import { selectMatchingBytes } from './matching-bytes.ts';
import { RECEIPTS_DIRECTORY } from './receipts.ts';

/** Exactly one of `where` and `filters`, and any option of `readRows`. */
export interface FilterToFileOptions
  extends ReadRowsOptions, Pick<TideRequest, 'where' | 'filters' | 'timeZone' | 'onInvalid'> {
  readonly sourcePath: string | URL;
  /** It is created if it does not exist. */
  readonly outputDir: string | URL;
  /** A file name without directories. Default: `{source hash}_{predicate hash}` and the source's extension. */
  readonly outputName?: string | undefined;
  /** Aborting it rejects with its reason and removes the partial output. */
  readonly signal?: AbortSignal | undefined;
}

/** Accepts any value, because the request parser validates it. */
const requestPartValidator: Validator = ['part of a request', () => true];

const VALIDATORS: Validators<FilterToFileOptions> = {
  sourcePath: pathValidator,
  outputDir: pathValidator,
  outputName: [
    'a file name without directories',
    (value) =>
      typeof value === 'string' &&
      /^[^/\\\0]+$/.test(value) &&
      !['.', '..', RECEIPTS_DIRECTORY].includes(value),
  ],
  where: requestPartValidator,
  filters: requestPartValidator,
  timeZone: requestPartValidator,
  onInvalid: requestPartValidator,
  signal: abortSignalValidator,
  ...FORMAT_VALIDATORS,
};

function getFullExtension(path: string): string {
  return extname(path.replace(COMPRESSION_EXTENSION, '')) + (COMPRESSION_EXTENSION.exec(path)?.[0] ?? '');
}

/** Returns the digest of the source, and stats whose fingerprint any later write changes. */
async function identifySource(input: ByteInput, signal?: AbortSignal): Promise<[Digest, Stats]> {
  const stats = await stat(input.name!).catch((cause: unknown) =>
    Promise.reject(createFileError(input.name!, cause)),
  );
  while (isRacy(stats)) await sleep(10);
  return [await firstValueFrom(input.digest!().pipe(untilAborted(signal))), stats];
}

/**
 * Copies the matching rows of a CSV, NDJSON or JSON file, unchanged, to a new file. An intact output of the same
 * content and predicate is reused.
 *
 * ```ts
 * const { outputPath, reused } = await filterToFile({ sourcePath: 'sales.csv', where: 'price > 100', outputDir: 'out' });
 * ```
 *
 * @param options The source, the predicate, the output's location, and options of `readRows`.
 * @throws `OUTPUT_EXISTS` if the output path is a file that rx-tide did not create, `WRITE_FAILED`, `SOURCE_CHANGED`,
 * `INVALID_OPTION`, `INVALID_REQUEST`, or an error of the reader.
 */
export async function filterToFile(options: FilterToFileOptions): Promise<DerivedFile> {
  checkOptions('filterToFile', options, VALIDATORS);
  const { sourcePath, outputDir, outputName, where, filters, timeZone, onInvalid, signal, ...reader } =
    options;
  const path = resolvePath('filterToFile', 'sourcePath', sourcePath);
  const outputDirectory = resolvePath('filterToFile', 'outputDir', outputDir);
  if ((where === undefined) === (filters === undefined)) {
    const message = `filterToFile: exactly one of where and filters is required, but ${where === undefined ? 'neither is' : 'both are'} set.`;
    throw new TideError('INVALID_OPTION', message, { option: 'where' });
  }
  const selector = compileSelector({ where, filters, timeZone, onInvalid });
  // This reads nothing. It validates the reader's options and the format.
  createRowSource(path, reader);
  const format = reader.format ?? getFileFormat(path)!;
  if (!isTextFormat(format)) {
    const problem = `filterToFile copies the text of records, which ${FORMAT_NAMES[format]} does not have.`;
    throw new TideError(
      'UNSUPPORTED_FILE',
      problem,
      { file: path },
      { hint: 'Run a request with a filter instead.' },
    );
  }
  const outputFormat = getFileFormat(outputName?.replace(/\.txt$/i, '') ?? '');
  if (![undefined, format, getFileFormat(path)].includes(outputFormat)) {
    const message = `filterToFile: the output has the source's format, ${format}, so outputName cannot be ${formatValue(outputName)}.`;
    throw new TideError('INVALID_OPTION', message, { option: 'outputName' });
  }
  const predicateHash = canonicalHash('filter', {
    predicate: selector.hash,
    reader: { ...reader, format, maxRecordBytes: undefined },
  });

  signal?.throwIfAborted();
  const input = createFileInput(path);
  const [{ hash: sourceHash, version }, sourceStats] = await identifySource(input, signal);
  const rows = readInputRows({ ...input, open: (subscription) => input.open(subscription, version) }, reader);
  const name =
    outputName ?? `${sourceHash.slice(0, 16)}_${predicateHash.slice(0, 16)}${getFullExtension(path)}`;
  let rowCount = 0;
  const bytes = iterate(selectMatchingBytes(rows, format, selector, signal, (count) => (rowCount += count)));
  const createCompressor = isZstdName(name) ? createZstdCompress : createGzip;
  return deriveFile({
    outputPath: join(outputDirectory, name),
    cacheKey: `${sourceHash}_${predicateHash}_${ENGINE_VERSION}`,
    sourceStats,
    signal,
    // `pipeline` destroys the compressor with any error, which the consumer then receives.
    readContent: () =>
      COMPRESSION_EXTENSION.test(name)
        ? pipeline(bytes, createCompressor({ chunkSize: 2 ** 18 }), () => {})
        : bytes,
    getRowCount: () => rowCount,
    checkSource() {
      const stats = tryStat(path);
      const hasGrown = stats?.ino === sourceStats.ino && stats.size > sourceStats.size;
      if (!hasGrown && !isSameFingerprint(sourceStats, stats))
        throw createSourceChangedError(path, 'while it was read');
    },
  });
}
