import { spawnSync, type SpawnSyncOptions } from 'node:child_process';
import { fileURLToPath } from 'node:url';

export const CLI_PATH = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

/** Runs the built CLI synchronously and returns its status and output. */
export function runCli(args: string[], options: SpawnSyncOptions = {}) {
  return spawnSync(process.execPath, [CLI_PATH, ...args], {
    maxBuffer: 2 ** 28,
    ...options,
    encoding: 'utf8',
  });
}
