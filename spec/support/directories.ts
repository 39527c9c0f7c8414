import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';

/** Creates an empty directory that is removed when the test ends. */
export function createTempDirectory() {
  const directory = realpathSync(mkdtempSync(join(tmpdir(), 'rx-tide-')));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true, maxRetries: 3 }));
  return directory;
}

/** Returns the path of a real file from vega-datasets. */
export function getDatasetPath(name: string) {
  return fileURLToPath(new URL(`../../node_modules/vega-datasets/data/${name}`, import.meta.url));
}
