import { closeSync, fsyncSync, openSync } from 'node:fs';

/** Makes the creation and renaming of the entries of `directory` durable. */
export function syncDirectory(directory: string): void {
  // Windows cannot open a directory, and journals its entries without a sync.
  if (process.platform === 'win32') return;
  using cleanup = new DisposableStack();
  fsyncSync(cleanup.adopt(openSync(directory, 'r'), closeSync));
}
