// What must not change a result: a subscriber's edits, an unrelated saved state, and the system clock.
import {
  csv,
  fromRows,
  memoryCache,
  memoryStore,
  processBuffered,
  processStream,
  takeRecords,
} from 'rx-tide';
import { firstValueFrom, lastValueFrom, Subject, tap } from 'rxjs';
import { afterEach, describe, expect, it, vi } from 'vitest';

const aggregate = { sum: { op: 'sum', field: 'x' } } as const;

describe("a subscriber's edit of a row", () => {
  const text = `k,x\n${Array.from({ length: 30_000 }, (_, index) => `${index >> 13},${-index}`).join('\n')}\n`;

  it.each([
    { groupBy: ['k'], aggregate },
    { sort: [{ field: 'x', desc: true }], limit: 2 },
    { where: 'x > -3' },
  ])('reaches neither the cache nor the last result of %j', async (request: any) => {
    const cache = memoryCache();
    const { rows: expected } = await processBuffered(csv(text), request);
    let editCount = 0;
    const editRows = tap(({ rows, stop }: any) => {
      for (const row of stop ? [] : rows)
        Object.assign(row, editCount++ % 2 ? { label: 'edited' } : { sum: 0, x: 0.5 });
    });
    const lastChunk = await lastValueFrom(
      csv(text).pipe(processStream(request, { cache, every: 0 }), editRows),
    );
    expect(editCount).toBeGreaterThan(1);
    if (lastChunk.kind === 'snapshot') expect(lastChunk.rows).toEqual(expected);
    const cached = await firstValueFrom(csv(text).pipe(processStream(request, { cache, every: 0 })));
    expect([cached.stop, cached.rows]).toEqual(['Done', expected]);
  });
});

describe('resume over an array', () => {
  const rows = [
    { x: 1, tag: 'a' },
    { x: 2, tag: 'b' },
    { x: 4, tag: 'c' },
  ];
  async function resumeOver(source) {
    const { state } = await firstValueFrom(
      fromRows(rows, { pageSize: 2 }).pipe(processStream({ aggregate }, { state: true })),
    );
    return (await processBuffered(source, { aggregate }, { resume: JSON.parse(JSON.stringify(state)) })).rows;
  }

  it('accepts a copy whose consumed rows are equal, in any key order', async () => {
    expect(await resumeOver(fromRows([{ tag: 'a', x: 1 }, { x: 2, tag: 'b' }, { x: 10 }]))).toEqual([
      { sum: 13 },
    ]);
  });

  it.each([
    ['another value', fromRows([rows[0], { x: 3, tag: 'b' }, rows[2]])],
    ['another order', fromRows([rows[1], rows[0], rows[2]])],
    ['fewer rows', fromRows([rows[0]])],
    ['other rows behind a step', fromRows([{ x: 5 }, { x: 6 }]).pipe(takeRecords({ timeout: 1000 }))],
  ])('fails with SOURCE_CHANGED for %s', async (_, source) => {
    await expect(resumeOver(source)).rejects.toMatchObject({ code: 'SOURCE_CHANGED' });
  });
});

describe('a checkpoint', () => {
  async function createStream(...values: number[]) {
    const stream = memoryStore().stream('numbers');
    await stream.append(values.map((x) => ({ x })));
    return stream;
  }
  function runBriefly(source, checkpoint) {
    const chunks: any[] = [];
    return {
      chunks,
      subscription: source
        .pipe(processStream({ aggregate }, { checkpoint, every: 0 }))
        .subscribe((chunk) => chunks.push(chunk)),
    };
  }

  it("does not resume a read with from: 'now'", async () => {
    const [stream, checkpoint] = [await createStream(1), memoryCache()];
    for (const x of [10, 100]) {
      const { chunks, subscription } = runBriefly(stream.values({ from: 'now' }), checkpoint);
      await stream.append([{ x }]);
      await vi.waitFor(() => expect(chunks.at(-1).rows).toEqual([{ sum: x }]));
      subscription.unsubscribe();
      await stream.append([{ x: 1000 }]);
    }
  });

  it('is reported if the stream was trimmed past it', async () => {
    const [stream, checkpoint] = [await createStream(1, 2), memoryCache()];
    runBriefly(stream.values(), checkpoint).subscription.unsubscribe();
    await stream.append([{ x: 10 }, { x: 20 }]);
    await stream.truncate(3);
    await stream.close();
    const { rows, issues } = await processBuffered(stream.values(), { aggregate }, { checkpoint });
    expect([rows, issues]).toMatchObject([[{ sum: 20 }], [{ code: 'CHECKPOINT_DISCARDED' }]]);
  });

  it.each([
    ['is too small', memoryCache({ maxBytes: 100 }), ['CHECKPOINT_NOT_SAVED']],
    [
      'fails',
      { ...memoryCache(), set: () => Promise.reject(new Error('disk full')) },
      ['CHECKPOINT_NOT_SAVED'],
    ],
    ['keeps it', memoryCache(), []],
  ])('has the right issues if the cache %s', async (_, checkpoint, codes) => {
    const stream = await createStream(1, 2);
    await stream.close();
    const { rows, issues } = await processBuffered(stream.values(), { aggregate }, { checkpoint });
    expect([rows, issues.map(({ code }) => code)]).toEqual([[{ sum: 3 }], codes]);
  });
});

describe('a step back of the system clock', () => {
  afterEach(() => void vi.useRealTimers());

  it('neither delays chunks nor stops a window', () => {
    const start = Date.UTC(2026, 0, 1);
    vi.useFakeTimers({ now: start });
    const feed = new Subject<{ at: number; x: number }>();
    const sums: unknown[] = [];
    const subscription = feed
      .pipe(processStream({ window: { field: 'at', size: 2000, step: 1000 }, aggregate }))
      .subscribe(({ rows }) => sums.push(rows[0].sum));
    feed.next({ at: start, x: 1 });
    vi.setSystemTime(start - 3_600_000);
    vi.advanceTimersByTime(1000);
    feed.next({ at: start + 1000, x: 2 });
    vi.advanceTimersByTime(2100);
    subscription.unsubscribe();
    expect(sums).toEqual([0, 1, 3, 2, 0]);
  });
});
