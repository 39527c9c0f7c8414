import type { Store } from '../../stores/store.ts';
import { exportStream, importStreams } from '../../stores/transfer.ts';
import { printJsonLines, printLines } from '../output.ts';
import { readInputLines } from './input-lines.ts';

/** Above any batch or footer that a store with default limits exports. */
const MAX_LINE_LENGTH = 64 * 1024 * 1024;

export async function printExport({ driver }: Store, name: string): Promise<void> {
  for await (const lines of exportStream(driver, name)) await printLines(lines);
}

async function* readLines(): AsyncGenerator<string> {
  for await (const lines of readInputLines(MAX_LINE_LENGTH)) yield* lines;
}

export async function importFromInput({ driver }: Store, newName: string | undefined): Promise<void> {
  for await (const summary of importStreams(driver, readLines(), newName)) await printJsonLines([summary]);
}
