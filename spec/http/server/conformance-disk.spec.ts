import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { diskStore } from 'rx-tide/node';
import { testConformance } from './conformance.ts';

testConformance(async () => {
  const directory = mkdtempSync(join(tmpdir(), 'rx-tide-'));
  return { store: diskStore(directory), cleanUp: () => rmSync(directory, { recursive: true }) };
});
