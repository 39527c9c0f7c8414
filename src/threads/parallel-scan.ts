import type { Stats } from 'node:fs';
import { open, type FileHandle } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { asyncScheduler, defer, EMPTY, firstValueFrom, subscribeOn, type Subscription } from 'rxjs';
import { MinMaxAccumulator } from '../components/accumulators/min-max.ts';
import { fromIterator } from '../core/from-iterator.ts';
import { readPrefixSample } from '../core/node/file-bytes.ts';
import { isSameFingerprint, tryStat } from '../core/node/fingerprint.ts';
import { createPage, DONE, type Page } from '../core/page.ts';
import { untilAborted } from '../core/signal.ts';
import type { SourceDescriptor } from '../core/source.ts';
import type { AggregateOperator } from '../engine/aggregate-operator.ts';
import type { Run } from '../engine/run.ts';
import type { ScanOptions, ThreadedSource } from '../engine/shared-scan.ts';
import { runTaskSync } from '../engine/task.ts';
import { getMergeProblem } from '../requests/merge-states.ts';
import { createSourceChangedError } from '../sources/bytes/input.ts';
import { checkAppendOnly, createFileError } from '../sources/node/file-input.ts';
import {
  describeFile,
  findFirstLine,
  type LocalFile,
  type Origin,
  type Partition,
  type PartitionedFile,
} from './partitions.ts';
import { scanPartition } from './scan-partition.ts';
import { schedulePartitions } from './schedule-partitions.ts';
import { startWorker } from './worker-thread.ts';

/** With `'auto'`, a thread needs this many typical partitions to make up for its startup. */
const MIN_PARTITIONS_PER_THREAD = 4;
const MAX_AUTO_THREADS = 8;
const MAX_PARTITION_GROWTH = 4;
/** With `'auto'`, a smaller file is not even inspected. */
const MIN_AUTO_FILE_BYTES = 2 ** 23;
/** With `'auto'`: above this size of state for each row, a merge costs more than the scan that it saves. */
const MAX_STATE_BYTES_PER_ROW = 4;

function canRunInParallel({ executor: { plan }, lastOffset }: Run): boolean {
  return lastOffset < 0 && !plan.window && plan.customComponents.length === 0 && !getMergeProblem(plan);
}

function splitFile(file: PartitionedFile, threads: number | 'auto'): [Partition[], threadCount: number] {
  const { start, end, partitionLength } = file;
  const lengthPerThread = MIN_PARTITIONS_PER_THREAD * partitionLength;
  const threadCount =
    threads === 'auto'
      ? Math.min(availableParallelism(), MAX_AUTO_THREADS, Math.floor((end - start) / lengthPerThread))
      : threads;
  const getShare = (length: number): number => Math.ceil(length / threadCount / MIN_PARTITIONS_PER_THREAD);
  const minLength = Math.min(partitionLength, getShare(end - start));
  const partitions: Partition[] = [];
  for (let position = start; position < end;) {
    // Long partitions have less overhead. Short ones give an early first chunk, and let the threads end together.
    const length = Math.min(MAX_PARTITION_GROWTH * minLength, position - start, getShare(end - position));
    partitions.push([position, (position = Math.min(position + Math.max(length, minLength), end))]);
  }
  return [partitions, Math.min(threadCount, partitions.length)];
}

/** Returns a key for each message in the state of `run` that may name a line or an offset. */
function getLocatedMessageKeys({ executor }: Run): Set<string> {
  const cellKeys = (executor.operator as AggregateOperator).accumulators.flatMap((accumulator, index) =>
    accumulator instanceof MinMaxAccumulator
      ? accumulator.getSeenKinds().map((kind) => `${index} ${kind}`)
      : [],
  );
  return new Set([...executor.issues.list().map(({ code, field }) => `${code} ${field}`), ...cellKeys]);
}

/** A merge keeps the first message of each key, so the partition that adds one is scanned again with its line numbers. */
const addsLocatedMessage = (target: Run, source: Run): boolean =>
  !getLocatedMessageKeys(source).isSubsetOf(getLocatedMessageKeys(target));

function hasLargeState(runs: readonly Run[]): boolean {
  const byteLength = runs.reduce((sum, { executor }) => sum + executor.operator.getByteLength(), 0);
  return byteLength > MAX_STATE_BYTES_PER_ROW * runs.length * runs[0]!.executor.filter.rowCount;
}

/** Returns a function that reports whether the file has grown, and throws if it has changed in any other way. */
async function createGrowthCheck(
  { path, format }: PartitionedFile,
  stats: Stats,
): Promise<() => Promise<boolean>> {
  const openFile = (): Promise<FileHandle> =>
    open(path).catch((error: unknown) => Promise.reject(createFileError(path, error)));
  await using initialHandle = await openFile();
  const sample = readPrefixSample(initialHandle.fd, stats.size);
  return async () => {
    if (isSameFingerprint(tryStat(path), stats)) return false;
    await using handle = await openFile();
    await checkAppendOnly(handle, stats, path);
    if (format !== 'parquet' && readPrefixSample(handle.fd, stats.size).equals(sample)) return true;
    throw createSourceChangedError(path, 'while it was read');
  };
}

/**
 * Scans partitions in parallel and merges them into `runs` in file order, so that the runs are always those of a
 * sequential scan of a prefix. It yields an empty page with the position after each merge. It ends early at a
 * partition that fails or cannot be merged exactly: the sequential scan then continues, and reports any error.
 */
async function* mergePartitions(
  source: SourceDescriptor<unknown>,
  localFile: LocalFile,
  runs: readonly Run[],
  { threads = 1, getIdentity }: ScanOptions,
  subscription: Subscription,
): AsyncGenerator<Page<unknown>> {
  const stats = tryStat(localFile.path);
  if (!stats?.isFile() || (threads === 'auto' && stats.size < MIN_AUTO_FILE_BYTES)) return;
  const file = await describeFile(localFile, stats.size).catch(() => undefined);
  if (!file) return;
  const [partitions, threadCount] = splitFile(file, threads);
  const identity = getIdentity();
  if (threadCount < 2 || (identity && identity !== (await firstValueFrom(source.identity!())))) return;
  const checkGrowth = await createGrowthCheck(file, stats);
  if (subscription.closed || !isSameFingerprint(tryStat(file.path), stats)) return;

  const plans = runs.map(({ executor }) => executor.plan);
  const controller = new AbortController();
  subscription.add(() => controller.abort());
  const { signal } = controller;
  const scanLocally = (partition: Partition, origin?: Origin): Promise<Run[]> =>
    firstValueFrom(
      defer(() => scanPartition(file, partition, plans, origin)).pipe(
        subscribeOn(asyncScheduler),
        untilAborted(signal),
      ),
    );
  const workers = Array.from({ length: threadCount - 1 }, () => startWorker(file, plans, subscription));
  // This thread scans too, so that results start before the workers have loaded. Each worker has a second partition
  // queued, so that it does not wait for this thread to read its reply.
  const scanners = [scanLocally, ...workers, ...workers];
  const isText = file.format !== 'parquet';
  let [mergedCount, lastOffset] = [0, -1];
  for await (let parts of schedulePartitions(partitions, scanners, subscription)) {
    const partOffset = parts[0]!.lastOffset;
    if (isText && mergedCount > 0 && runs.some((run, index) => addsLocatedMessage(run, parts[index]!))) {
      const partition = partitions[mergedCount]!;
      const locatedParts = await findFirstLine(file, partition, signal)
        .then((line) => scanLocally(partition, { line, offset: lastOffset + 1 }))
        .catch(() => undefined);
      if (!locatedParts) break;
      parts = locatedParts;
    }
    // The last line of a growing file may be half written, which the sequential reader handles.
    if ((await checkGrowth()) || subscription.closed) return;
    for (const [index, run] of runs.entries()) {
      runTaskSync(run.executor.merge(parts[index]!.executor));
      run.isDirty = true;
    }
    lastOffset = isText ? lastOffset + partOffset + 1 : Math.max(lastOffset, partOffset);
    const progress = (partitions[mergedCount++]![1] - file.start) / (file.end - file.start);
    yield createPage(lastOffset, [], progress === 1 ? DONE : { progress, behind: true });
    if (threads === 'auto' && hasLargeState(parts)) break;
  }
  await checkGrowth();
}

/** Lets requests with the `threads` option scan `file`, which `source` must read unchanged, in parallel. */
export function enableThreads(source: SourceDescriptor<unknown>, file: LocalFile): void {
  const scanInParallel: ThreadedSource['scanInParallel'] = (runs, options) =>
    (options.threads ?? 1) !== 1 && runs.every(canRunInParallel)
      ? fromIterator((subscription) => mergePartitions(source, file, runs, options, subscription), {
          paused: options.paused,
        })
      : EMPTY;
  // Not enumerable, so that a descriptor that spreads this one and changes its records does not inherit it.
  Object.defineProperty(source, 'scanInParallel', { value: scanInParallel });
}
