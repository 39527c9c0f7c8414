import * as fs from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { memoryCache, processBuffered } from 'rx-tide';
import { filterToFile, readRows, watchFile } from 'rx-tide/node';
import { lastValueFrom, tap, toArray } from 'rxjs';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { observeLiveResult } from '../../src/watch/live-result.ts';
import { observeFile } from '../../src/watch/watch.ts';
import { createTempDirectory } from '../support/directories.ts';
import { computeSha256, recordEvents, waitUntil } from './support.ts';

const ROW_COUNT = 80_000;
const NOTE = 'x'.repeat(50);
const toCsvLine = (id) => `${id},${id % 2 ? 'info' : 'error'},${NOTE}\n`;
const toJsonLine = (id) => `{"id":${id},"level":"${id % 2 ? 'info' : 'error'}","note":"${NOTE}"}\n`;
const createLines = (toLine, count = ROW_COUNT) =>
  Array.from({ length: count }, (_, id) => toLine(id)).join('');
/** About 5 MB. */
const CSV = `id,level,note\n${createLines(toCsvLine)}`;
const COUNT = { aggregate: { n: { op: 'count' } } };

function createLog(content = CSV, name = 'log.csv') {
  const directory = createTempDirectory();
  const path = join(directory, name);
  fs.writeFileSync(path, content);
  const editInPlace = (text, position) => {
    const descriptor = fs.openSync(path, 'r+');
    fs.writeSync(descriptor, text, position);
    fs.closeSync(descriptor);
  };
  return { directory, path, editInPlace, append: (text) => fs.appendFileSync(path, text) };
}

function repeatUntilTestEnds(action: () => void, interval = 1) {
  const timer = setInterval(action, interval);
  onTestFinished(() => clearInterval(timer));
  return timer;
}

/** The bytes that this process has read with system calls. */
const getReadBytes = () => Number(/rchar: (\d+)/.exec(fs.readFileSync('/proc/self/io', 'utf8'))![1]);

/** Returns the ids of a read during which `change` is called once, after the first rows. */
async function readDuring(path, change) {
  let isChanged = false;
  const pages = readRows(path).pipe(
    tap(({ values }) => values.length > 0 && !isChanged && (isChanged = (change(), true))),
    toArray(),
  );
  return (await lastValueFrom(pages)).flatMap(({ values }) => values.map(({ id }) => id));
}

describe('a read of a file that is appended to', () => {
  it.each([
    ['complete lines', '', toCsvLine(-1), ROW_COUNT],
    ['the rest of a half-written line', '12', '34,info,x\n', ROW_COUNT],
    ['a line break after a complete last line', '12,info,x', '\n', ROW_COUNT + 1],
  ])('ends at its size at the start, if the writer adds %s', async (_name, lastLine, appended, rowCount) => {
    const { path, append } = createLog(CSV + lastLine);
    expect(await readDuring(path, () => append(appended))).toHaveLength(rowCount);
  });

  it('fails with SOURCE_CHANGED if the file is also edited, or is truncated and rewritten', async () => {
    const { path, append, editInPlace } = createLog();
    const changes = [
      () => (editInPlace('y', CSV.indexOf(NOTE, 20_000)), append(toCsvLine(-1))),
      () => fs.writeFileSync(path, `${CSV.replace('info', 'warn')}${toCsvLine(-1).repeat(9)}`),
    ];
    for (const change of changes)
      await expect(readDuring(path, change)).rejects.toMatchObject({ code: 'SOURCE_CHANGED' });
  });

  it('covers the same rows in each pass, with a cache, and in filterToFile', async () => {
    const { directory, path, append } = createLog();
    repeatUntilTestEnds(() => append(toCsvLine(7)));
    const twoPasses = {
      attributes: { z: { op: 'zscore', field: 'id' } },
      aggregate: { sd: { op: 'stddevPop', field: 'z' }, mean: { op: 'mean', field: 'z' } },
    };
    expect((await processBuffered(readRows(path), twoPasses)).rows[0].mean).toBeCloseTo(0, 9);
    expect(
      (await processBuffered(readRows(path), COUNT, { cache: memoryCache() })).rows[0].n,
    ).toBeGreaterThan(ROW_COUNT);
    const { outputPath } = await filterToFile({
      sourcePath: path,
      outputDir: join(directory, 'out'),
      where: 'id >= 0',
    });
    const output = fs.readFileSync(outputPath, 'utf8');
    expect([output.length > CSV.length, fs.readFileSync(path, 'utf8').startsWith(output)]).toEqual([
      true,
      true,
    ]);
    expect(outputPath).toContain(computeSha256(output).slice(0, 16));
  });
});

describe('watchFile', () => {
  it.runIf(process.platform === 'linux')(
    'hashes only the bytes that are appended to a large file',
    async () => {
      const { directory, path, append } = createLog();
      const { waitForState } = recordEvents(watchFile(path, { coalesce: 5 }), directory);
      await waitForState({ 'log.csv': CSV });
      const readBytes = getReadBytes();
      let content = CSV;
      for (let id = 0; id < 5; id++) {
        append(toCsvLine(id));
        await waitForState({ 'log.csv': (content += toCsvLine(id)) });
      }
      expect(getReadBytes() - readBytes).toBeLessThan(CSV.length / 2);
    },
  );

  it('detects an edit that an append hides, when it next verifies the file', async () => {
    vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval', 'performance'], shouldAdvanceTime: true });
    onTestFinished(() => void vi.useRealTimers());
    const { directory, path, append, editInPlace } = createLog();
    const { events, waitForState } = recordEvents(watchFile(path, { coalesce: 5 }), directory);
    await waitForState({ 'log.csv': CSV });
    editInPlace('y', 100_000);
    append(toCsvLine(0));
    await waitUntil(() => expect(events.length).toBeGreaterThan(1));
    vi.advanceTimersByTime(600_000);
    await waitForState({ 'log.csv': fs.readFileSync(path) });
  });

  it('announces a file that is being copied at the start once, even if the copy outlasts the maximum wait', async () => {
    vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval', 'performance'] });
    onTestFinished(() => void vi.useRealTimers());
    const blocks = CSV.slice(0, 30 * 4096).match(/.{4096}/gs)!;
    const { directory, path, append } = createLog(blocks[0]);
    const { events } = recordEvents(watchFile(path, { coalesce: 60_000 }), directory);
    for (const block of blocks.slice(1)) {
      for (let tick = 0; tick < 3; tick++) await sleep(2).then(() => vi.advanceTimersByTime(10_000));
      append(block);
    }
    expect(events).toEqual([]);
    await waitUntil(
      () => (
        vi.advanceTimersByTime(10_000),
        expect(events).toMatchObject([{ kind: 'Created', hash: computeSha256(blocks.join('')) }])
      ),
    );
  });
});

describe('a live result over a large file', () => {
  function startLiveResult(path, request) {
    let latest;
    const options = { path, isDirectory: false, request, readerOptions: {}, limits: {} };
    const subscription = observeLiveResult(observeFile(path, { coalesce: 5 }), options).subscribe({
      next: (value) => (latest = value),
      error: (error) => (latest = error),
    });
    onTestFinished(() => subscription.unsubscribe());
    const waitForResult = (expected) =>
      waitUntil(() => expect(latest?.result ?? latest?.errors?.get(path) ?? latest).toMatchObject(expected));
    return { waitForResult, getLatest: () => latest };
  }

  it.runIf(process.platform === 'linux').each([
    [
      'log.csv',
      {
        groupBy: ['level'],
        aggregate: { mid: { op: 'median', field: 'id' }, top: { op: 'max', field: 'id' } },
      },
    ],
    ['log.ndjson', { where: 'level == "error"', ...COUNT }],
    ['log.csv', { where: 'id % 40000 == 1' }],
    ['log.csv', { sort: [{ field: 'id', desc: true }], limit: 2 }],
    ['log.ndjson', { limit: 2 }],
  ])('reads only the new bytes of %s, and equals a full scan for %j', async (name, request) => {
    const toLine = name === 'log.csv' ? toCsvLine : toJsonLine;
    const content = name === 'log.csv' ? CSV : createLines(toJsonLine);
    const additions = [120_001, 4, 160_001].map((id) => toLine(id));
    const expected = await processBuffered(
      readRows(createLog(content + additions.join(''), name).path),
      request,
    );
    const { path, append } = createLog(content, name);
    const { waitForResult, getLatest } = startLiveResult(path, request);
    await waitForResult({});
    await waitUntil(() => expect(getLatest().fileCount).toBe(1));
    const readBytes = getReadBytes();
    for (const line of additions) await sleep(30).then(() => append(line));
    await waitForResult({ lastOffset: expected.lastOffset });
    expect(JSON.parse(JSON.stringify(getLatest().result))).toEqual(expected);
    expect(getReadBytes() - readBytes).toBeLessThan(content.length / 2);
  });

  it('stays current while the file never stops growing', async () => {
    const { path, append } = createLog();
    let rowCount = ROW_COUNT;
    const writer = repeatUntilTestEnds(() => append(toCsvLine(rowCount++)));
    const { waitForResult, getLatest } = startLiveResult(path, COUNT);
    await waitUntil(() => expect(getLatest().result.rows[0].n).toBeGreaterThan(ROW_COUNT + 200));
    clearInterval(writer);
    await waitForResult({ rows: [{ n: rowCount }] });
  });

  it('holds back a half-written line, and counts a last line without a line break once the file is quiet', async () => {
    const { path, append } = createLog(`${CSV}1,info,x`);
    const { waitForResult } = startLiveResult(path, COUNT);
    await waitForResult({ rows: [{ n: ROW_COUNT + 1 }] });
    append('\n2,info,x\n3,in');
    await waitForResult({ rows: [{ n: ROW_COUNT + 2 }] });
    append('fo,x');
    await waitForResult({ rows: [{ n: ROW_COUNT + 3 }] });
  });

  it.each([
    ['log.csv', CSV, 'a,b\n', ROW_COUNT + 2],
    ['log.ndjson', createLines(toJsonLine), '{\n', ROW_COUNT + 1],
  ])(
    'names the line of a malformed record that is appended to %s, and starts again after a rewrite',
    async (name, content, line, lineNumber) => {
      const { path, append } = createLog(content, name);
      const { waitForResult } = startLiveResult(path, COUNT);
      await waitForResult({ rows: [{ n: ROW_COUNT }] });
      append(line);
      await waitForResult({ details: { line: lineNumber } });
      fs.writeFileSync(path, content.slice(0, content.lastIndexOf('\n', content.length - 2) + 1));
      await waitForResult({ rows: [{ n: ROW_COUNT - 1 }] });
    },
  );
});
