import { setTimeout as sleep } from 'node:timers/promises';
import { collectRecords, countRecords, fromRows, limitRecords } from 'rx-tide';
import { lastValueFrom, takeUntil, timer, toArray } from 'rxjs';
import { describe, expect, it, vi } from 'vitest';
import { getRejection, recordEmissions } from '../support/reads.ts';

function* generateNumbers(count: number, error?: Error) {
  for (let number = 0; number < count; number++) yield number;
  if (error) throw error;
}
async function* toAsyncRows(rows: Iterable<number>) {
  yield* rows;
}

describe.each([
  ['an array', (count) => [...generateNumbers(count)]],
  ['an iterable', generateNumbers],
  ['an async iterable', (count) => toAsyncRows(generateNumbers(count))],
])('%s', (_, create: any) => {
  it('emits pages of at most pageSize, with consecutive offsets', async () => {
    const pages = await lastValueFrom(fromRows(create(7), { pageSize: 3 }).pipe(toArray()));
    expect(pages.flatMap((page) => page.values)).toEqual([0, 1, 2, 3, 4, 5, 6]);
    expect(pages.flatMap((page) => Array.from(page.offsets))).toEqual([0, 1, 2, 3, 4, 5, 6]);
    expect(Math.max(...pages.map((page) => page.values.length))).toBe(3);
    expect(pages.map((page) => page.stop).filter(Boolean)).toEqual(['Done']);
  });

  it.each([
    [2, [3, 4], 4],
    [4, [], 4],
    [9, [], 9],
  ])('starts after offset %i', async (after, value, lastOffset) => {
    expect(await lastValueFrom(fromRows(create(5), { after }).pipe(collectRecords()))).toMatchObject({
      value,
      lastOffset,
      stop: 'Done',
    });
  });

  it('is read completely with idle: 0, although it yields to the event loop', async () => {
    const result = await lastValueFrom(fromRows(create(300_000)).pipe(countRecords({ idle: 0 })));
    expect(result).toMatchObject({ value: 300_000, stop: 'Done' });
  });
});

it.each([
  ['sync', (rows) => rows],
  ['async', toAsyncRows],
])('returns the rows before a %s iterator threw, then its error', async (_, wrap) => {
  const error = new Error('broken');
  const seen = recordEmissions<any>(fromRows(wrap(generateNumbers(2, error))));
  await vi.waitFor(() => expect(seen.error).toBe(error));
  expect(seen.values.flatMap((page) => page.values)).toEqual([0, 1]);
});

it('stops the same way for any page size when the last record meets a limit', () => {
  for (const pageSize of [1, 2, 3, 4]) {
    expect(recordEmissions(fromRows([1, 2, 3], { pageSize }).pipe(limitRecords(3))).values.at(-1)!.stop).toBe(
      'Done',
    );
    expect(
      recordEmissions(fromRows(new Set([1, 2, 3]), { pageSize }).pipe(limitRecords(3))).values.at(-1)!.stop,
    ).toBe('MaxRecords');
  }
});

it('emits a single row without waiting for a full page, and closes a waiting iterator', async () => {
  const results = [Promise.resolve({ done: false, value: 'only' }), new Promise(() => {})];
  const iterator = {
    next: () => results.shift() as any,
    return: vi.fn(() => Promise.resolve({ done: true as const, value: undefined })),
  };
  const seen = recordEmissions(fromRows({ [Symbol.asyncIterator]: () => iterator }));
  await vi.waitFor(() => expect(seen.values).toMatchObject([{ values: [] }, { values: ['only'] }]));
  seen.subscription.unsubscribe();
  expect(iterator.return).toHaveBeenCalledOnce();
});

it('lets timers run during an endless synchronous read', async () => {
  const seen = recordEmissions(fromRows(generateNumbers(Infinity)).pipe(countRecords()), { realClock: true });
  await sleep(20);
  seen.subscription.unsubscribe();
  expect(seen.values).toEqual([]);
});

it('fails with NOT_REPEATABLE on an exhausted iterator', async () => {
  const source = fromRows(generateNumbers(2));
  await lastValueFrom(source);
  expect((await getRejection(source)).code).toBe('NOT_REPEATABLE');
});

async function* stallAfter(count: number) {
  yield* generateNumbers(count);
  await new Promise(() => {});
}

it.each([0, 2, 3, 6])(
  'goes Idle when an async iterable stalls after %i rows in pages of 3',
  async (count) => {
    expect(
      await lastValueFrom(fromRows(stallAfter(count), { pageSize: 3 }).pipe(countRecords({ idle: 200 }))),
    ).toMatchObject({ value: count, stop: 'Idle' });
  },
);

it('fails with MISSING_STOP when it is interrupted before its first row', async () => {
  expect((await getRejection(fromRows(stallAfter(0)).pipe(takeUntil(timer(5)), countRecords()))).code).toBe(
    'MISSING_STOP',
  );
});
