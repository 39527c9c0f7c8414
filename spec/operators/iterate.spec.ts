import { setTimeout as sleep } from 'node:timers/promises';
import { toArray } from 'ix/asynciterable/toarray';
import {
  eachRecord,
  filterRecords,
  fromRows,
  iterate,
  processStream,
  scanRecords,
  takeRecords,
} from 'rx-tide';
import { finalize, NEVER, range, Subject } from 'rxjs';
import { expect, it } from 'vitest';

function createCountingRows(count = Infinity) {
  const source = {
    made: 0,
    closed: false,
    *[Symbol.iterator]() {
      try {
        while (source.made < count) yield { n: source.made++ };
      } finally {
        source.closed = true;
      }
    },
  };
  return source;
}

it.each([
  ['a step', filterRecords(() => true)],
  ['an end', scanRecords((count) => count + 1, 0)],
  ['eachRecord', eachRecord()],
  ['a request', processStream({ aggregate: { n: { op: 'count' } } }, { every: 0 })],
])('pauses an rx-tide source through %s, and closes it when the loop exits', async (_, operator: any) => {
  const rows = createCountingRows();
  for await (const _first of iterate(fromRows(rows, { pageSize: 1 }).pipe(operator), { depth: 3 })) {
    await sleep(30);
    break;
  }
  expect([rows.made, rows.closed]).toEqual([4, true]);
});

it('drops nothing, and is an ix iterable', async () => {
  const rows = await toArray(
    iterate(fromRows(createCountingRows(5000), { pageSize: 700 }).pipe(eachRecord()), {
      depth: 1,
      maxBuffered: 10,
    }),
  );
  expect(rows.map(({ n }) => n)).toEqual([...Array(5000).keys()]);
});

it('suspends idle while paused, but not timeout', async () => {
  async function lastStop(bounds) {
    // After its first rows this source is live, and so not behind.
    async function* live() {
      for (let n = 0; n < 3; n++) yield await sleep(5, n);
    }
    let stop;
    for await (const page of iterate(fromRows(live()).pipe(takeRecords(bounds)), { depth: 1 })) {
      if (page.lastOffset === 0 && !page.stop) await sleep(1500);
      ({ stop } = page);
    }
    return stop;
  }
  expect(await Promise.all([lastStop({ idle: 1000 }), lastStop({ timeout: 1000 })])).toEqual([
    'Done',
    'Timeout',
  ]);
});

it('yields the values of another source up to maxBuffered, then fails', async () => {
  const seen: number[] = [];
  const loop = async () => {
    for await (const number of iterate(range(1e9), { maxBuffered: 5 })) seen.push(number);
  };
  await expect(loop()).rejects.toMatchObject({ code: 'BUFFER_OVERFLOW' });
  expect(seen).toEqual([0, 1, 2, 3, 4]);
});

it('throws an error after the values before it', async () => {
  const source = new Subject<number>();
  const iterator = iterate(source)[Symbol.asyncIterator]();
  source.next(1);
  source.error(new Error('broken'));
  expect(await iterator.next()).toEqual({ done: false, value: 1 });
  await expect(iterator.next()).rejects.toThrow('broken');
});

it('unsubscribes at once when returned or aborted while it waits', async () => {
  let teardownCount = 0;
  const idleIterable = iterate(NEVER.pipe(finalize(() => teardownCount++)));
  const controller = new AbortController();
  const [returned, aborted] = [
    idleIterable[Symbol.asyncIterator](),
    idleIterable[Symbol.asyncIterator](controller.signal),
  ];
  const pulls = [returned.next(), aborted.next()];
  void returned.return!();
  controller.abort(new Error('enough'));
  expect(teardownCount).toBe(2);
  expect(await Promise.allSettled(pulls)).toMatchObject([
    { value: { done: true } },
    { reason: { message: 'enough' } },
  ]);
});
