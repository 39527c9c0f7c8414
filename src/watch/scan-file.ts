import { hash as computeHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { lastValueFrom } from 'rxjs';
import { getMonotonicTime } from '../core/clock.ts';
import { TideError } from '../core/errors.ts';
import { findLastLineEnd, readRangeSync } from '../core/node/file-bytes.ts';
import { isSameFingerprint, tryStat } from '../core/node/fingerprint.ts';
import { hashFile, MAX_SYNC_READ_BYTES } from '../core/node/hash-file.ts';
import { untilAborted } from '../core/signal.ts';
import { describeSource } from '../core/source.ts';
import type { Plan } from '../plan/plan.ts';
import type { Result } from '../plan/result-types.ts';
import { runToCompletion } from '../requests/run-plans.ts';
import type { ByteInput } from '../sources/bytes/input.ts';
import { createBytesInput } from '../sources/bytes/memory-input.ts';
import { createFileError, createFileInput } from '../sources/node/file-input.ts';
import { readInputRows, type ReadRowsOptions } from '../sources/node/read-rows.ts';
import type { ContentVersion } from './content-hasher.ts';
import { canExtendScan, extendScan, type ScannedPrefix } from './growing-file.ts';
import type { ContentEvent } from './notifications.ts';

export interface ScanOptions {
  readonly plan: Plan;
  readonly readerOptions: ReadRowsOptions;
  /** Includes the mergeable state in the result. */
  readonly state: boolean;
  /** The last scan of the same path. */
  readonly previous: FileScan | undefined;
  /** The event was scanned before, so the file has not changed for a second or more. */
  readonly isRetry: boolean;
  readonly signal: AbortSignal;
}

export interface FileScan {
  readonly outcome: Result | TideError;
  /** The outcome may be outdated for a reason that can end without a content change, and so without an event. */
  readonly needsRetry?: boolean;
  /** For a large file: what a scan of the same lineage can continue from. */
  readonly progress?: ScanProgress | undefined;
}

interface ScanProgress {
  readonly version: ContentVersion;
  readonly prefix: ScannedPrefix | undefined;
  /** The file has been seen to grow, so its last line may be half written. */
  readonly isGrowing: boolean;
  /** Before this time, an append does not cause another scan from the start. */
  readonly nextFullScanTime: number;
}

/** Repeated full scans of a growing file take at most a tenth of the time. */
const FULL_SCAN_IDLE_FACTOR = 9;

/** A `catch` handler that returns a `TideError` and rethrows any other error. */
export function catchTideError(error: unknown): TideError {
  if (error instanceof TideError) return error;
  throw error;
}

function isRetryable(outcome: FileScan['outcome']): boolean {
  if (!(outcome instanceof TideError)) return false;
  const { code, cause } = outcome;
  return code === 'SOURCE_CHANGED' || code === 'FILE_NOT_FOUND' || Object.hasOwn(cause ?? {}, 'syscall');
}

async function scanInput(
  input: ByteInput,
  { plan, readerOptions, state, signal }: ScanOptions,
): Promise<Result> {
  // The state is merged but never resumed, so it needs no digest, which would cost another read.
  const source = describeSource(readInputRows({ ...input, digest: undefined }, readerOptions));
  return (await lastValueFrom(runToCompletion(source, [plan], { state }).pipe(untilAborted(signal))))[0]!
    .result;
}

async function scanSmallFile({ path, hash }: ContentEvent, options: ScanOptions): Promise<FileScan> {
  const stats = tryStat(path);
  // It has changed since the event.
  if (stats && (!stats.isFile() || stats.size > MAX_SYNC_READ_BYTES))
    return {
      outcome: await scanInput(createFileInput(path), options).catch(catchTideError),
      needsRetry: true,
    };
  const bytes = readFileSync(path);
  const outcome = await scanInput({ ...createBytesInput(bytes), name: path }, options).catch(catchTideError);
  // If other content was scanned and the event's content is then restored, the watcher emits nothing.
  return { outcome, needsRetry: computeHash('sha256', bytes) !== hash };
}

/** Scans only the appended bytes if the format and the request allow that, and otherwise the entire file. */
async function scanLargeFile(
  { path, hash }: ContentEvent,
  version: ContentVersion,
  options: ScanOptions,
): Promise<FileScan> {
  const { previous, isRetry, signal } = options;
  const { ino, size } = version.stats;
  const earlier = previous?.progress?.version.lineage === version.lineage ? previous.progress : undefined;
  const startTime = getMonotonicTime();
  const canScanInFull = startTime >= (earlier?.nextFullScanTime ?? 0) || !earlier;
  if (!canScanInFull && !earlier.prefix) return { ...previous!, needsRetry: true };

  await using handle = await open(path);
  const statsBefore = await handle.stat();
  const scan = { ...options, path, handle };
  const lineEnd = canExtendScan(scan, readRangeSync(handle.fd, 0, 1)[0]!) && findLastLineEnd(handle.fd, size);
  let prefix = earlier?.prefix;
  let isGrowing = earlier !== undefined && (earlier.isGrowing || size > earlier.version.stats.size);
  let [isFullScan, needsRetry] = [!prefix, false];

  /** Returns undefined if only a scan of the entire file can decide the outcome. */
  async function scanIncrementally(end: number): Promise<FileScan['outcome'] | undefined> {
    const lines = await extendScan(scan, prefix, end).catch(catchTideError);
    isGrowing ||= (await handle.stat()).size > size;
    if (lines instanceof TideError)
      return (prefix ? lines.code === 'TOTAL_ROW' : end < size) ? undefined : lines;
    prefix = lines;
    // A last line without a line break counts once the file has stopped growing.
    needsRetry = end < size && isGrowing && !isRetry;
    const all = needsRetry ? lines : await extendScan(scan, lines, size).catch(catchTideError);
    if (!(all instanceof TideError)) return all.result;
    return isGrowing && all.code.startsWith('MALFORMED') ? lines.result : undefined;
  }

  let outcome = lineEnd ? await scanIncrementally(lineEnd) : undefined;
  if (!outcome && !canScanInFull) return { ...previous!, needsRetry: true };
  isFullScan ||= !outcome;
  outcome ??= await scanInput(createFileInput(path), options).catch(catchTideError);
  if (!options.state && !(outcome instanceof TideError)) outcome = { ...outcome, state: undefined };

  const stats = tryStat(path);
  const matchesEvent =
    isSameFingerprint(stats, version.stats) ||
    (stats?.ino === ino && stats.size > size) ||
    ((await hashFile(path, { signal })) === hash && isSameFingerprint(statsBefore, tryStat(path)));
  if (!matchesEvent || isRetryable(outcome)) return { outcome, needsRetry: true };
  const endTime = getMonotonicTime();
  const nextFullScanTime = isFullScan
    ? endTime + (endTime - startTime) * FULL_SCAN_IDLE_FACTOR
    : earlier!.nextFullScanTime;
  return { outcome, needsRetry, progress: { version, prefix, isGrowing, nextFullScanTime } };
}

/** Runs a request over the file of an event. A `TideError` is returned as the outcome. */
export async function scanFile(event: ContentEvent, options: ScanOptions): Promise<FileScan> {
  try {
    return await (event.version
      ? scanLargeFile(event, event.version, options)
      : scanSmallFile(event, options));
  } catch (error) {
    const isSystemError = Object.hasOwn(error as object, 'syscall');
    return {
      outcome: isSystemError ? createFileError(event.path, error) : catchTideError(error),
      needsRetry: true,
    };
  }
}
