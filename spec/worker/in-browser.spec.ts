import { utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { createTempDirectory } from '../support/directories.ts';
import { usePage } from '../support/page.ts';

declare const workerEngine, lastValueFrom;

const open = usePage({
  'page.js': `
    import { lastValueFrom } from 'rxjs';
    import { workerEngine } from 'rx-tide/worker';
    Object.assign(window, { workerEngine, lastValueFrom });`,
  'late.js': `
    import { serveEngine } from 'rx-tide/worker';
    await new Promise((resolve) => setTimeout(resolve, 100));
    serveEngine();
    addEventListener('message', ({ data }) => { if (data === 'crash') throw new Error('injected crash'); });`,
});

/** Counts the rows of a file in a worker, before and after injecting `fault`. */
async function runTwice(script: string, fault?: 'crash' | 'terminate') {
  return (await open()).evaluate(
    async ([script, fault]) => {
      const worker = new Worker(script, { type: 'module' });
      const engine = workerEngine(worker, fault === 'terminate' ? { timeout: 5000 } : {});
      const run = () =>
        lastValueFrom(
          engine.processStream(new Blob(['x\n1\n2\n']), { aggregate: { n: { op: 'count' } } }),
        ).then(
          ({ rows }) => rows,
          ({ code, message }) => `${code}: ${message}`,
        );
      const first = await run();
      if (fault === 'crash') worker.postMessage('crash');
      if (fault === 'terminate') worker.terminate();
      return [first, await run()];
    },
    [script, fault],
  );
}

describe('a real worker', () => {
  it('runs the jobs that were sent before its script was ready', async () => {
    expect(await runTwice('/late.js')).toEqual([[{ n: 2 }], [{ n: 2 }]]);
  });

  it('fails with SOURCE_CHANGED for a file that changed after it was selected', async () => {
    const path = join(createTempDirectory(), 'picked.csv');
    writeFileSync(path, 'x\n1\n');
    const page = await open();
    await page.evaluate(() =>
      document.body.append(Object.assign(document.createElement('input'), { type: 'file' })),
    );
    await page.locator('input').setInputFiles(path);
    const run = () =>
      page.evaluate(() => {
        const engine = workerEngine(new Worker('/late.js', { type: 'module' }));
        return lastValueFrom(
          engine.processStream(document.querySelector('input')!.files![0], {}, { every: Infinity }),
        ).then(
          ({ rows }) => rows,
          ({ code }) => code,
        );
      });
    expect(await run()).toEqual([{ x: 1 }]);
    writeFileSync(path, 'x\n2\n');
    utimesSync(path, 1e9, 1e9);
    expect(await run()).toBe('SOURCE_CHANGED');
  });

  it('that did not load fails every job', async () => {
    const failure = expect.stringMatching(/^WORKER_FAILED: The worker did not load/);
    expect(await runTwice('/missing.js')).toEqual([failure, failure]);
  });

  it('that crashes is an error', async () => {
    expect(await runTwice('/late.js', 'crash')).toEqual([
      [{ n: 2 }],
      expect.stringMatching(/^WORKER_FAILED.*injected crash/),
    ]);
  });

  it('that is terminated is an error', async () => {
    expect((await runTwice('/late.js', 'terminate'))[1]).toMatch(/^WORKER_FAILED.*may have been terminated/);
  });
});
