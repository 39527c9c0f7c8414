import { appendFileSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import * as fc from 'fast-check';
import { firstValueFrom, lastValueFrom, tap, toArray } from 'rxjs';
import { afterAll, afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import {
  compose,
  defineComponent,
  facet,
  memoryCache,
  processBuffered,
  processStream,
  takeRecords,
} from 'rx-tide';
import { readRows } from 'rx-tide/node';
import { describeSource } from '../../src/core/source.ts';

const directory = mkdtempSync(join(tmpdir(), 'rx-tide-threads-'));
afterAll(() => rmSync(directory, { recursive: true }));

// Each worker would otherwise strip the types of the source again.
vi.stubEnv('NODE_COMPILE_CACHE', join(directory, 'compile-cache'));

let workers;
const recordWorker = (worker) => workers.push(worker);
beforeEach(() => {
  workers = [];
  process.on('worker', recordWorker);
});
afterEach(async () => {
  process.off('worker', recordWorker);
  await vi.waitFor(() => expect(workers.filter(({ threadId }) => threadId !== -1)).toEqual([]), 30_000);
});

let fileCount = 0;
function writeFile(extension, content) {
  const path = join(directory, `${fileCount++}.${extension}`);
  writeFileSync(path, content);
  return path;
}

const ROW_COUNT = 4000;
const createRow = (index) => ({ key: `k${index % 7}`, x: (index * 37) % 1001, note: `row ${index}` });
const createRows = (edits = {}) =>
  Array.from({ length: ROW_COUNT }, (_, index) => ({ ...createRow(index), ...edits[index] }));
const quoteCell = (cell) => (/[\n\r",]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);
const writeCsv = (rows, lineBreak = '\n') =>
  writeFile(
    'csv',
    [Object.keys(rows[0]), ...rows.map(Object.values)]
      .map((cells) => cells.map(quoteCell).join(',') + lineBreak)
      .join(''),
  );
const writeNdjson = (rows) => writeFile('ndjson', rows.map((row) => `${JSON.stringify(row)}\n`).join(''));

const SUMS = { groupBy: ['key'], aggregate: { n: { op: 'count' }, sum: { op: 'sum', field: 'x' } } };
const STATISTICS = {
  where: 'x != 5',
  groupBy: ['key'],
  aggregate: {
    n: { op: 'count' },
    ...Object.fromEntries(
      ['sum', 'mean', 'stddev', 'min', 'max', 'median'].map((op) => [op, { op, field: 'x' }]),
    ),
  },
};

function toApproximate(value) {
  if (typeof value === 'number') return expect.closeTo(value, 9 - Math.log10(Math.max(Math.abs(value), 1)));
  if (Array.isArray(value)) return value.map(toApproximate);
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, toApproximate(item)]));
}

/** Expects the same result or error from one thread and from `threads`. Returns it, and whether no sequential read was needed. */
async function compareThreads(path, request, { threads = 2, readerOptions, run = processBuffered } = {}) {
  const getOutcome = (source, options) =>
    run(source, request, options).catch(({ code, message, details }) => ({ code, message, details }));
  const expected = await getOutcome(readRows(path, readerOptions), {});
  const source = readRows(path, readerOptions);
  const open = vi.spyOn(describeSource(source), 'open');
  const outcome = await getOutcome(source, { threads });
  expect(outcome).toEqual(toApproximate(expected));
  return { outcome, isParallel: open.mock.calls.length === 0 };
}

describe('threads', () => {
  it.each([
    ['CSV', writeCsv],
    ['NDJSON', writeNdjson],
  ])('merges the partitions of a %s file', async (_, write) => {
    const rows = createRows();
    const { outcome, isParallel } = await compareThreads(write(rows), STATISTICS, { threads: 3 });
    expect([isParallel, workers.length]).toEqual([true, 2]);
    expect(outcome).toMatchObject({ stop: 'Done', lastOffset: ROW_COUNT - 1 });
    const values = rows.filter(({ key, x }) => key === 'k0' && x !== 5).map(({ x }) => x);
    expect(outcome.rows[0]).toMatchObject({ n: values.length, sum: values.reduce((sum, x) => sum + x) });
  });

  it('merges the row groups of a Parquet file', async () => {
    const path = join(directory, 'rows.parquet');
    const connection = await (await DuckDBInstance.create()).connect();
    await connection.run(
      `COPY (SELECT 'k' || i % 7 AS key, i::INT AS x FROM range(20000) t(i)) TO '${path}' (ROW_GROUP_SIZE 2048)`,
    );
    connection.closeSync();
    const { outcome, isParallel } = await compareThreads(path, { ...STATISTICS, where: 'x >= 7000' });
    expect([isParallel, workers.length]).toEqual([true, 1]);
    expect(outcome).toMatchObject({
      lastOffset: 19_999,
      components: { run: { total: 20_000, filtered: 13_000 } },
    });
  });

  it('equals one thread with quoted line breaks across partition boundaries', async () => {
    // A line such as `k1,7,z` inside a cell looks like a record.
    const line = fc.constantFrom('', 'text', 'k1,7,z', 'say "hi"', '"', 'a,b');
    const row = fc.record({
      key: fc.constantFrom('k1', 'k2', 'two\nlines'),
      x: fc.integer({ min: -1e6, max: 1e6 }).map((cents) => cents / 100),
      note: fc.array(line, { minLength: 2, maxLength: 12 }).map((lines) => lines.join('\n')),
    });
    const rowLists = fc.array(row, { minLength: 20, maxLength: 200, size: 'max' });
    let parallelCount = 0;
    await fc.assert(
      fc.asyncProperty(rowLists, fc.constantFrom('\n', '\r\n'), async (rows, lineBreak) => {
        const { outcome, isParallel } = await compareThreads(writeCsv(rows, lineBreak), STATISTICS);
        expect(outcome.lastOffset).toBe(rows.length - 1);
        parallelCount += isParallel;
      }),
      { numRuns: 10 },
    );
    expect(parallelCount).toBeGreaterThan(0);
  });

  it('is not misled by a cell that holds an entire table', async () => {
    const path = writeCsv(createRows({ 2000: { note: 'k1,7,z\n'.repeat(ROW_COUNT) } }));
    const { outcome, isParallel } = await compareThreads(path, SUMS);
    expect([outcome.lastOffset, isParallel]).toEqual([ROW_COUNT - 1, false]);
  });

  const MAXIMUM = { aggregate: { max: { op: 'max', field: 'x' } } };
  it.each([
    ['an invalid value', { 3000: { x: 'tbd' }, 3900: { x: 'later' } }, SUMS, 'INVALID_VALUE'],
    ['a type mismatch', { 3000: { x: 'tbd' } }, MAXIMUM, 'INVALID_VALUE'],
    ['an extra cell', { 3000: { extra: 'cell' } }, SUMS, 'MALFORMED_CSV'],
    ['3.10 after 3.1', { 2000: { x: '3.1' }, 3000: { x: '3.10' } }, { groupBy: ['x'] }, 'AMBIGUOUS_INPUT'],
  ])('names the same line for %s', async (_, edits, request, code) => {
    const { outcome } = await compareThreads(
      writeCsv(createRows({ ...edits, 10: { note: 'a\nb' } })),
      request,
    );
    expect(outcome).toMatchObject({ code, details: { line: 3003 } });
  });

  it('names the same line for malformed NDJSON', async () => {
    const path = writeNdjson(createRows());
    appendFileSync(path, '{"key":\n');
    const { outcome } = await compareThreads(path, SUMS);
    expect(outcome).toMatchObject({ code: 'MALFORMED_JSON', details: { line: ROW_COUNT + 1 } });
  });

  it.each([
    ['CSV', (rows) => writeCsv(rows, '\r\n'), 'line 3003'],
    ['NDJSON', writeNdjson, 'line 3001'],
  ])('names the same line in an issue of a %s file', async (_, write, line) => {
    const path = write(createRows({ 10: { note: 'a\rb' }, 3000: { x: 'tbd' }, 3900: { x: 'later' } }));
    const { outcome, isParallel } = await compareThreads(path, { ...SUMS, onInvalid: 'skip' });
    expect(outcome.issues).toMatchObject([{ count: 2, message: expect.stringContaining(line) }]);
    expect(isParallel).toBe(true);
  });

  it('finds a total row', async () => {
    const rows = createRows();
    const total = { key: 'Total', x: rows.reduce((sum, { x }) => sum + x, 0), note: '' };
    expect((await compareThreads(writeCsv([...rows, total]), SUMS)).outcome.code).toBe('TOTAL_ROW');
  });

  it('runs compositions and facets', async () => {
    const path = writeCsv(createRows());
    const toPromise = (run) => (source, spec, options) => lastValueFrom(run(source, spec, options));
    const composed = await compareThreads(path, { requests: [SUMS, MAXIMUM] }, { run: toPromise(compose) });
    const faceted = await compareThreads(path, { fields: ['key', 'x'] }, { run: toPromise(facet) });
    expect([composed.isParallel, faceted.isParallel]).toEqual([true, true]);
    expect(composed.outcome.responses[1].rows).toEqual([{ max: 1000 }]);
  });

  it('emits running chunks that cover a prefix of the file and can be resumed', async () => {
    const source = readRows(writeCsv(createRows()));
    const options = { threads: 2, every: 0, state: true };
    const chunks = await lastValueFrom(source.pipe(processStream(SUMS, options), toArray()));
    expect([workers.length, chunks.length]).toEqual([1, 8]);
    for (const { rows, lastOffset } of chunks)
      expect(rows.reduce((sum, { n }) => sum + n, 0)).toBe(lastOffset + 1);
    const resumed = await processBuffered(source, SUMS, { resume: chunks[3].state, threads: 2 });
    expect(resumed.rows).toEqual(chunks.at(-1).rows);
  });

  it('shares its cache entries with one thread', async () => {
    const [path, cache] = [writeCsv(createRows()), memoryCache()];
    const result = await processBuffered(readRows(path), SUMS, { threads: 2, cache });
    const source = readRows(path);
    const open = vi.spyOn(describeSource(source), 'open');
    expect(await processBuffered(source, SUMS, { cache })).toEqual(result);
    expect([workers.length, open.mock.calls.length]).toEqual([1, 0]);
  });

  it('uses one thread for what cannot be merged, and for a small file with auto', async () => {
    const path = writeCsv(createRows());
    const counter = defineComponent({
      name: 'counter',
      version: 1,
      init: () => 0,
      mergeability: 'mergeable',
      add: (count) => count + 1,
      merge: (left, right) => left + right,
      result: (count) => count,
    });
    const runCustom = (source, request, options) =>
      processBuffered(source, request, { ...options, components: [counter] });
    const runLimited = (source, ...rest) =>
      processBuffered(source.pipe(takeRecords({ maxRecords: 10 })), ...rest);
    const comparisons = [
      await compareThreads(path, { where: 'x == 5' }),
      await compareThreads(path, {
        attributes: { z: { op: 'zscore', field: 'x' } },
        aggregate: { z: { op: 'max', field: 'z' } },
      }),
      await compareThreads(path, { aggregate: { n: { op: 'counter', field: 'x' } } }, { run: runCustom }),
      await compareThreads(path, SUMS, { run: runLimited }),
      await compareThreads(path, SUMS, { readerOptions: { after: 99 } }),
      await compareThreads(path, SUMS, { threads: 'auto' }),
    ];
    expect(comparisons.map(({ outcome }) => outcome.message)).toEqual(comparisons.map(() => undefined));
    expect(workers).toEqual([]);
  });

  it('terminates every worker on unsubscribe', async () => {
    const chunk = await firstValueFrom(
      readRows(writeCsv(createRows())).pipe(processStream(SUMS, { threads: 3 })),
    );
    expect(chunk.stop).toBeUndefined();
    await vi.waitFor(() => expect(workers.map(({ threadId }) => threadId)).toEqual([-1, -1]), 30_000);
  });

  it('tolerates an append during the scan, and fails if the file is rewritten', async () => {
    const scanWithEdit = (edit) => {
      const path = writeCsv(createRows());
      const editOnce = tap(({ sequence }) => sequence === 0 && edit(path));
      return lastValueFrom(readRows(path).pipe(processStream(SUMS, { threads: 2 }), editOnce));
    };
    expect(await scanWithEdit((path) => appendFileSync(path, 'k1,1,z\n'))).toMatchObject({
      lastOffset: ROW_COUNT,
    });
    const rewrite = (path) => writeFileSync(path, `key,x,note\n${'k1,1,z\n'.repeat(4 * ROW_COUNT)}`);
    await expect(scanWithEdit(rewrite)).rejects.toMatchObject({ code: 'SOURCE_CHANGED' });
  });

  it.each([0, 1.5, '2', 1000])('rejects threads: %j', async (threads) => {
    const result = processBuffered(readRows('unused.csv'), SUMS, { threads });
    await expect(result).rejects.toMatchObject({ code: 'INVALID_OPTION' });
  });
});
