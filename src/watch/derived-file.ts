import { createHash, randomBytes } from 'node:crypto';
import { constants, lstatSync, renameSync, rmSync, type Stats } from 'node:fs';
import { copyFile, lstat, mkdir, open, rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { TideError } from '../core/errors.ts';
import { isSameFingerprint } from '../core/node/fingerprint.ts';
import { hashFile } from '../core/node/hash-file.ts';
import { syncDirectory } from '../core/node/sync-directory.ts';
import { createWriteError, ignoreMissing } from '../core/node/system-errors.ts';
import {
  getReceiptsDirectory,
  readReceipts,
  removeOldFiles,
  writeReceipt,
  type Receipt,
} from './receipts.ts';

/** The result of `filterToFile`. */
export interface DerivedFile {
  readonly outputPath: string;
  /** The SHA-256 of the output in hex. */
  readonly outputHash: string;
  readonly rowCount: number;
  /** An earlier call wrote the output, and it is intact. */
  readonly reused: boolean;
}

export interface DeriveJob {
  readonly outputPath: string;
  /** Identifies every input of the content. */
  readonly cacheKey: string;
  readonly sourceStats: Stats;
  /** Throws if the source is no longer the one that `cacheKey` identifies. */
  readonly checkSource: () => void;
  readonly signal: AbortSignal | undefined;
  readonly readContent: () => AsyncIterable<Uint8Array>;
  /** Called after the content has ended. */
  readonly getRowCount: () => number;
}

interface ExistingOutput {
  readonly stats: Stats;
  readonly hash: string;
  readonly receipts: readonly Receipt[];
}

const PARTIAL_FILE_NAME = /^\..*\.tide-[\da-f]{12}\.partial$/s;
/** A partial file that has not been written for this long was left by a crash. */
const STALE_PARTIAL_MS = 3_600_000;

const getFileId = ({ ino, birthtimeMs }: Stats): string => `${ino}@${birthtimeMs}`;

function createOutputExistsError(path: string, description: string): TideError {
  const hint = 'Choose another outputName or outputDir.';
  return new TideError('OUTPUT_EXISTS', `${path} is ${description}.`, { path }, { hint });
}

async function inspectOutput(job: DeriveJob, cached?: ExistingOutput): Promise<ExistingOutput | undefined> {
  const { outputPath, sourceStats } = job;
  let stats = await lstat(outputPath).catch(ignoreMissing);
  if (!stats) return undefined;
  if (cached && isSameFingerprint(cached.stats, stats)) return cached;
  if (isSameFingerprint(stats, sourceStats)) throw createOutputExistsError(outputPath, 'the source itself');
  if (!stats.isFile()) throw createOutputExistsError(outputPath, 'a directory or a link');
  // Receipts are read before and after hashing, since another writer may replace the file and its receipts.
  const receipts = await readReceipts(outputPath);
  const hash = await hashFile(outputPath, { onOpen: (opened) => (stats = opened) }).catch(ignoreMissing);
  if (hash === undefined) return undefined;
  if (!receipts.some(({ outputHash }) => outputHash === hash))
    receipts.push(...(await readReceipts(outputPath)));
  return { stats, hash, receipts };
}

/** Ensures that replacing `existing` with content of `newHash` loses no data. */
async function prepareOverwrite(
  outputPath: string,
  existing: ExistingOutput,
  newHash: string,
): Promise<void> {
  const { stats, hash, receipts } = existing;
  if (hash === newHash || receipts.some(({ outputHash }) => outputHash === hash)) return;
  if (!(stats.birthtimeMs > 0 && receipts.some(({ fileId }) => fileId === getFileId(stats))))
    throw createOutputExistsError(outputPath, 'a file that rx-tide did not create');
  // An output that was modified in place may be corrupt, or may contain a user's edits.
  const backupPath = join(getReceiptsDirectory(outputPath), `altered-${hash.slice(0, 16)}`);
  await copyFile(outputPath, backupPath, constants.COPYFILE_FICLONE);
}

async function writePartialFile(partialPath: string, job: DeriveJob): Promise<Receipt> {
  // The output is no more readable than its source.
  await using file = await open(partialPath, 'wx', (job.sourceStats.mode & 0o666) | 0o600);
  const hash = createHash('sha256');
  for await (const bytes of job.readContent()) {
    hash.update(bytes);
    await file.writeFile(bytes);
  }
  await file.sync();
  const fileId = getFileId(await file.stat());
  return {
    version: 1,
    recipe: job.cacheKey,
    outputHash: hash.digest('hex'),
    rowCount: job.getRowCount(),
    fileId,
  };
}

/** Synchronous, to minimize the time between the checks and the rename. */
function commitPartialFile(partialPath: string, { outputPath, checkSource, signal }: DeriveJob): void {
  const { ino } = lstatSync(partialPath);
  signal?.throwIfAborted();
  checkSource();
  renameSync(partialPath, outputPath);
  try {
    checkSource();
  } catch (error) {
    // The rename may have replaced another writer's output for the newer source.
    if (lstatSync(outputPath).ino === ino) rmSync(outputPath);
    throw error;
  }
  syncDirectory(dirname(outputPath));
}

async function writeOutput(job: DeriveJob, previous: ExistingOutput | undefined): Promise<Receipt> {
  const { outputPath } = job;
  const directory = dirname(outputPath);
  await mkdir(directory, { recursive: true });
  await removeOldFiles(directory, PARTIAL_FILE_NAME, Date.now() - STALE_PARTIAL_MS);

  const partialName = `.${basename(outputPath).slice(0, 64)}.tide-${randomBytes(6).toHex()}.partial`;
  const partialPath = join(directory, partialName);
  try {
    const receipt = await writePartialFile(partialPath, job);
    const existing = await inspectOutput(job, previous);
    if (existing) await prepareOverwrite(outputPath, existing, receipt.outputHash);
    // The receipt is written first, so that a crash never leaves an output without one.
    const removeOutdatedReceipts = await writeReceipt(outputPath, receipt);
    commitPartialFile(partialPath, job);
    await removeOutdatedReceipts();
    return receipt;
  } finally {
    await rm(partialPath, { force: true });
  }
}

/** Returns the existing output if a receipt shows that it matches `job.cacheKey`, and otherwise writes it. */
export async function deriveFile(job: DeriveJob): Promise<DerivedFile> {
  const { outputPath, cacheKey } = job;
  try {
    const existing = await inspectOutput(job);
    const receipt = existing?.receipts.find(
      ({ recipe, outputHash }) => recipe === cacheKey && outputHash === existing.hash,
    );
    if (receipt) job.checkSource();
    const { outputHash, rowCount } = receipt ?? (await writeOutput(job, existing));
    return { outputPath, outputHash, rowCount, reused: receipt !== undefined };
  } catch (error) {
    job.signal?.throwIfAborted();
    throw createWriteError(outputPath, error);
  }
}
