import { randomBytes } from 'node:crypto';
import { mkdir, readdir, readFile, rm, stat, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { ignoreMissing } from '../core/node/system-errors.ts';

/** The hidden directory, next to derived files, that contains their receipts. */
export const RECEIPTS_DIRECTORY = '.rx-tide';
const RECEIPT_NAME = /\.receipt$/;
/** A receipt is written just before its file is renamed into place, so a recent one may be about to apply. */
const GRACE_PERIOD_MS = 60_000;

/** The stored provenance of a derived file. Each write creates its own, so writers never contend. */
export interface Receipt {
  readonly version: 1;
  /** The cache key: it identifies every input of the content. */
  readonly recipe: string;
  readonly outputHash: string;
  readonly rowCount: number;
  /** Distinguishes the output, modified in place, from another file that replaced it. */
  readonly fileId: string;
}

export function getReceiptsDirectory(outputPath: string): string {
  return join(dirname(outputPath), RECEIPTS_DIRECTORY, basename(outputPath));
}

async function listFiles(directory: string, pattern: RegExp): Promise<string[]> {
  const names = (await readdir(directory).catch(ignoreMissing)) ?? [];
  return names.filter((name) => pattern.test(name)).map((name) => join(directory, name));
}

/** Returns the receipts of `outputPath`, except those that are corrupt or of a later version. */
export async function readReceipts(outputPath: string): Promise<Receipt[]> {
  const receipts: Receipt[] = [];
  for (const path of await listFiles(getReceiptsDirectory(outputPath), RECEIPT_NAME)) {
    const receipt = (await readFile(path, 'utf8')
      .then(JSON.parse)
      .catch(() => null)) as Receipt | null;
    if (receipt?.version === 1 && Number.isSafeInteger(receipt.rowCount)) receipts.push(receipt);
  }
  return receipts;
}

/** Writes a receipt, and returns a function that removes the outdated ones once the output is in place. */
export async function writeReceipt(outputPath: string, receipt: Receipt): Promise<() => Promise<void>> {
  const directory = getReceiptsDirectory(outputPath);
  await mkdir(directory, { recursive: true });
  const path = join(directory, `${randomBytes(8).toHex()}.receipt`);
  await writeFile(path, JSON.stringify(receipt), { flag: 'wx', flush: true });
  const { mtimeMs } = await stat(path);
  return () => removeOldFiles(directory, RECEIPT_NAME, mtimeMs - GRACE_PERIOD_MS);
}

/** Removes the files whose name matches `pattern` and whose mtime is before `cutoffTime`, ignoring failures. */
export async function removeOldFiles(directory: string, pattern: RegExp, cutoffTime: number): Promise<void> {
  for (const path of await listFiles(directory, pattern)) {
    await stat(path)
      .then(({ mtimeMs }) => (mtimeMs < cutoffTime ? rm(path) : undefined))
      .catch(() => {});
  }
}
