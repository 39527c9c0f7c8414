import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, it } from 'vitest';

// The fixture takes its sizes as arguments, for a longer run.
it('keeps the memory of a table flat while its keys and strings are ever new', { timeout: 180_000 }, () => {
  const script = join(import.meta.dirname, 'fixtures/table-churn.js');
  const output = execFileSync(process.execPath, ['--expose-gc', script, '2000000', '10000'], {
    encoding: 'utf8',
  });
  const { rowCount, bytes } = JSON.parse(output);
  expect(rowCount).toBe(10_000);
  // One leaked pointer for each row that passed through the second half would be 4 MB.
  expect(Math.max(...bytes.slice(5)) - Math.max(...bytes.slice(0, 5))).toBeLessThan(2e6);
});
