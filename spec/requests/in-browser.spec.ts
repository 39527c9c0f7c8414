import { expect, it } from 'vitest';
import { usePage } from '../support/page.ts';

const openPage = usePage({
  'page.js': `
    import { fromRows, processBuffered } from 'rx-tide';
    const rowCount = Array.from({ length: 100_000 }, (_, a) => ({ a }));
    globalThis.result = processBuffered(fromRows(rowCount), { groupBy: ['a'] });`,
});

it("gives rows that a browser's console shows as plain objects", async () => {
  const page = await openPage();
  const console = await page.context().newCDPSession(page);
  const { result } = await console.send('Runtime.evaluate', {
    expression: 'result.then(({ rows }) => rows[0])',
    awaitPromise: true,
  });
  expect(result.className).toBe('Object');
});
