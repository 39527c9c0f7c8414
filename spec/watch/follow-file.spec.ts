import * as fs from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { collectRecords, processStream } from 'rx-tide';
import { followFile } from 'rx-tide/node';
import { lastValueFrom } from 'rxjs';
import { describe, expect, it, onTestFinished } from 'vitest';
import { createTempDirectory } from '../support/directories.ts';
import { BUILT_NODE_ENTRY, runScript, waitUntil } from './support.ts';

function createLog(content: string | undefined, name = 'log.csv') {
  const path = join(createTempDirectory(), name);
  if (content !== undefined) fs.writeFileSync(path, content);
  return { path, append: (text) => fs.appendFileSync(path, text) };
}

function startFollowing(path, options = {}) {
  const log: any = { rows: [], offsets: [] };
  const subscription = followFile(path, options).subscribe({
    next(page) {
      log.rows.push(...page.values);
      log.offsets.push(...page.offsets);
      log.page = page;
    },
    error: (error) => (log.error = error),
  });
  onTestFinished(() => subscription.unsubscribe());
  const waitForIds = (ids) =>
    waitUntil(() =>
      expect([log.error, log.rows.map(({ id }) => id), log.page?.behind]).toEqual([
        undefined,
        ids,
        undefined,
      ]),
    );
  return { log, subscription, waitForIds };
}

const readAvailable = (path, options = {}) =>
  lastValueFrom(followFile(path, options).pipe(collectRecords({ idle: 0 })));

describe('followFile', () => {
  it.each([
    ['log.csv', 'id,note\n1,a\n', '2,"b\nc', '"\n', 'b\nc'],
    ['log.ndjson', '{"id":1}\n', '{"id":2,"note":"b', 'c"}\r\n', 'bc'],
  ])(
    'emits the records of %s and then new ones, and holds back a half-written one',
    async (name, content, start, end, note) => {
      const { path, append } = createLog(content + start, name);
      const { log, waitForIds } = startFollowing(path);
      await waitForIds([1]);
      append(end);
      await waitForIds([1, 2]);
      expect([log.rows[1].note, log.offsets]).toEqual([note, [0, 1]]);
    },
  );

  it('waits for the file, its header and its first row', async () => {
    const { path, append } = createLog(undefined);
    const { waitForIds } = startFollowing(path);
    for (const text of ['', 'i', 'd,level\n']) {
      await waitForIds([]);
      append(text);
    }
    append('1,total\n');
    await waitForIds([1]);
  });

  it('emits the same records however the writes are split', async () => {
    const rows = Array.from({ length: 30 }, (_, id) => ({ id, note: id % 3 ? `é😀${id}` : 'a,"b"\r\nc' }));
    const bytes = Buffer.from(
      `\uFEFFid,note\r\n${rows.map(({ id, note }) => `${id},"${note.replaceAll('"', '""')}"\r\n`).join('')}`,
    );
    const property = fc.asyncProperty(
      fc.uniqueArray(fc.nat(bytes.length), { maxLength: 6 }),
      async (cuts) => {
        const { path, append } = createLog('');
        const { log, subscription } = startFollowing(path);
        let start = 0;
        for (const end of [...cuts.sort((left, right) => left - right), bytes.length]) {
          append(bytes.subarray(start, (start = end)));
          await new Promise((resolve) => setTimeout(resolve, 3));
        }
        await waitUntil(() => expect(log.error ?? log.rows).toEqual(rows));
        subscription.unsubscribe();
      },
    );
    await fc.assert(property, { numRuns: 20, endOnFailure: true });
  });

  it('reads a rotated file to its end, even what is written after the rename, and then each new file', async () => {
    const { path, append } = createLog('id,a\n1,x\n');
    const { log, waitForIds } = startFollowing(path);
    await waitForIds([1]);
    fs.renameSync(path, `${path}.1`);
    append('');
    fs.appendFileSync(`${path}.1`, '2,x\n3,x');
    await waitForIds([1, 2]);
    append('b,id\ny,4\n');
    await waitForIds([1, 2, 3, 4]);
    fs.rmSync(path);
    append('id,a\n5,x\n');
    await waitForIds([1, 2, 3, 4, 5]);
    expect(log.offsets).toEqual([0, 1, 2, 1e10, 2e10]);

    append('6,x\n');
    for (const after of [log.page.lastOffset, log.page.cursor]) {
      expect(await readAvailable(path, { after })).toMatchObject({
        value: [{ id: 6 }],
        lastOffset: 2e10 + 1,
        stop: 'Idle',
      });
    }
  });

  it('resumes after any offset of a large file', async () => {
    const ids = Array.from({ length: 200_000 }, (_, id) => id);
    const { path } = createLog(`id,note\n${ids.map((id) => `${id},note\n`).join('')}`);
    for (const after of [-1, 0, 4095, 150_000, 199_999]) {
      const { value, lastOffset } = await readAvailable(path, { after });
      expect([value.map(({ id }) => id).join(), lastOffset]).toEqual([ids.slice(after + 1).join(), 199_999]);
    }
  });

  it('keeps a request current', async () => {
    const { path, append } = createLog('level,ms\ninfo,1\nerror,2\n');
    let rows;
    const request = { groupBy: ['level'], aggregate: { ms: { op: 'sum', field: 'ms' } } };
    const subscription = followFile(path, { after: 0 })
      .pipe(processStream(request))
      .subscribe((chunk) => (rows = chunk.rows));
    onTestFinished(() => subscription.unsubscribe());
    await waitUntil(() => expect(rows).toEqual([{ level: 'error', ms: 2 }]));
    append('error,5\n');
    await waitUntil(() => expect(rows).toEqual([{ level: 'error', ms: 7 }]));
  });

  it.each(['', 'id,a\n7,y\n8,y\n9,y\n'])(
    'fails with FILE_TRUNCATED if the content becomes %j',
    async (content) => {
      const { path } = createLog('id,a\n1,x\n2,x\n');
      const { log, waitForIds } = startFollowing(path);
      await waitForIds([1, 2]);
      fs.writeFileSync(path, content);
      await waitUntil(() =>
        expect(log.error).toMatchObject({ code: 'FILE_TRUNCATED', details: { file: path } }),
      );
      expect(log.rows).toHaveLength(2);
    },
  );

  it('does not resume in a file that was replaced in the meantime', async () => {
    const { path } = createLog('id,a\n1,x\n2,x\n');
    const { log, subscription, waitForIds } = startFollowing(path);
    await waitForIds([1, 2]);
    subscription.unsubscribe();
    fs.writeFileSync(path, 'id,a\n7,x\n');
    await expect(readAvailable(path, { after: log.page.lastOffset })).rejects.toMatchObject({
      code: 'FILE_TRUNCATED',
    });
    fs.appendFileSync(path, '8,x\n9,x\n');
    await expect(readAvailable(path, { after: log.page.cursor })).rejects.toMatchObject({
      code: 'SOURCE_CHANGED',
    });
  });

  it('rejects other formats, the options of the other format, and a directory', async () => {
    for (const name of ['a.json', 'a.parquet', 'a.csv.gz', 'a.log'])
      expect(() => followFile(name)).toThrow(/set format/);
    expect(() => followFile('a.log', { format: 'ndjson', delimiter: ';' })).toThrow(
      /delimiter is an option for CSV/,
    );
    await expect(readAvailable(createTempDirectory(), { format: 'csv' })).rejects.toMatchObject({
      code: 'READ_FAILED',
    });
  });

  it('lets the process exit once it is unsubscribed', async () => {
    const script = `
      import { followFile } from ${BUILT_NODE_ENTRY};
      import { first } from 'rxjs';
      followFile(process.argv[1]).pipe(first((page) => !page.behind)).subscribe((page) => console.log(page.lastOffset));`;
    expect(await runScript(script, [createLog('id,a\n1,x\n').path])).toBe('0\n');
  });
});
