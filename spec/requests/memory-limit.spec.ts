import { compose, fromRows, mergeStates, processBuffered } from 'rx-tide';
import { lastValueFrom, NEVER, of, startWith } from 'rxjs';
import { expect, it } from 'vitest';
import { MemoryBudget } from '../../src/core/memory-budget.ts';
import { describeSource } from '../../src/core/source.ts';
import { execute } from '../../src/engine/execute.ts';
import { planRequest } from '../../src/plan/plan.ts';
import { getResultRows } from '../support/requests.ts';

const limits = { memoryBytes: 1e6 };
const exceeded = { code: 'MEMORY_LIMIT_EXCEEDED', details: { limit: 1e6, scope: 'request' } };
const createRows = (length, createValue) => Array.from({ length }, (_, index) => ({ x: createValue(index) }));
const distinctCount = { aggregate: { n: { op: 'distinctCount', field: 'x' } } } as const;

it.each<[string, any, number]>([
  ['groups', { groupBy: ['x'] }, 20_000],
  ['distinct values', distinctCount, 20_000],
  ['the values of a median', { aggregate: { m: { op: 'median', field: 'x' } } }, 100_000],
  ['sorted rows', { sort: ['x'] }, 20_000],
  ['the buffer of a rank', { attributes: { r: { op: 'percentileRank', field: 'x' } }, limit: 1 }, 30_000],
])('counts %s', async (_, request, rowCount) => {
  const rows = createRows(rowCount, (index) => index);
  await expect(getResultRows(rows, request, { limits })).rejects.toMatchObject(exceeded);
  expect(await getResultRows(rows.slice(0, rowCount / 20), request, { limits })).not.toEqual([]);
});

it('counts the length of strings', async () => {
  const createStrings = (length) => createRows(1000, (index) => String(index).padEnd(length, 'x'));
  expect(await getResultRows(createStrings(10), distinctCount, { limits })).toEqual([{ n: 1000 }]);
  await expect(getResultRows(createStrings(1000), distinctCount, { limits })).rejects.toMatchObject(exceeded);
});

it('keeps a top-N and a window within a limit that their whole input would exceed', async () => {
  const rows = createRows(100_000, (index) => 1e12 + index);
  expect(await getResultRows(rows, { sort: [{ field: 'x', desc: true }], limit: 1 }, { limits })).toEqual([
    rows.at(-1),
  ]);
  const window = { field: 'x', size: 1000, step: 100 };
  expect(await getResultRows(rows, { window, ...distinctCount }, { limits })).toEqual([{ n: 1000 }]);
});

it('counts merged sketches', async () => {
  const request = { groupBy: ['key'], aggregate: { n: { op: 'approxDistinct', field: 'x' } } } as const;
  const runShard = (shard) => {
    const rows = Array.from({ length: 6000 }, (_, x) => ({ key: `${shard}-${x % 10}`, x }));
    return processBuffered(fromRows(rows), request, { state: true, limits });
  };
  const shards = await Promise.all([0, 1, 2, 3, 4, 5, 6, 7].map(runShard));
  const merge = (count) =>
    lastValueFrom(
      mergeStates(
        request,
        shards.slice(0, count).map((shard) => of(shard)),
        { limits },
      ),
    );
  expect((await merge(2)).rows).toHaveLength(20);
  await expect(merge(8)).rejects.toMatchObject(exceeded);
});

it('gives the requests of a composition one budget', async () => {
  const source = fromRows(createRows(3000, (index) => index));
  const composeCopies = (count) =>
    lastValueFrom(compose(source, { requests: Array(count).fill(distinctCount) }, { limits }));
  await composeCopies(1);
  await expect(composeCopies(10)).rejects.toMatchObject(exceeded);
});

it("returns a scan's bytes to the server's budget when it ends, fails or is unsubscribed", async () => {
  const serverBudget = new MemoryBudget(1e6, undefined, 'server');
  const scan = (source) =>
    execute(describeSource(source), [planRequest(distinctCount)], { serverBudget, every: 0 });
  const subscription = scan(NEVER.pipe(startWith({ x: 'x'.repeat(10_000) }))).subscribe();
  const heldByteLength = serverBudget.byteLength;
  expect(heldByteLength).toBeGreaterThan(20_000);
  await lastValueFrom(scan(fromRows(createRows(100, (index) => index))));
  await expect(lastValueFrom(scan(fromRows(createRows(50_000, (index) => index))))).rejects.toMatchObject({
    details: { scope: 'server' },
  });
  expect(serverBudget.byteLength).toBe(heldByteLength);
  subscription.unsubscribe();
  expect(serverBudget.byteLength).toBe(0);
});
