import { compose, csv, fromRows, limitRecords, memoryCache, processBuffered, synth } from 'rx-tide';
import { lastValueFrom } from 'rxjs';
import { expect, it, vi } from 'vitest';
import { collectChunks } from '../support/requests.ts';

const text = 'k,x\na,1\nb,2\na,3\n';
const [n, sum] = [{ op: 'count' }, { op: 'sum', field: 'x' }] as const;
const request = { groupBy: ['k'], aggregate: { n, sum } } as const;

function watched() {
  const cache = memoryCache();
  return { cache, writes: vi.spyOn(cache, 'set').mock.calls };
}

it('returns the cached result of the same request over the same content, with columns in the caller’s order', async () => {
  const { cache, writes } = watched();
  await processBuffered(csv(text), request, { cache });
  const turned = { groupBy: ['k'], aggregate: { sum, n }, limit: 0 } as const;
  const hit = await processBuffered(csv(new TextEncoder().encode(text)), turned, { cache });
  expect(writes).toHaveLength(1);
  expect(hit).toEqual(await processBuffered(csv(text), turned));
  expect([Object.keys(hit.rows[0]), Object.keys(hit.components!.aggregate)]).toEqual([
    ['k', 'sum', 'n'],
    ['sum', 'n'],
  ]);
});

it('misses for other content and other reader options', async () => {
  const cache = memoryCache();
  await processBuffered(csv(text), request, { cache });
  expect((await processBuffered(csv(text.replace('3', '4')), request, { cache })).rows[0].sum).toBe(5);
  expect((await processBuffered(csv(text, { after: 0 }), request, { cache })).rows[0].sum).toBe(3);
});

it('caches nothing without a content identity, or that did not end in Done', async () => {
  const { cache, writes } = watched();
  await processBuffered(fromRows([{ k: 'a' }]), request, { cache });
  await processBuffered(csv(text).pipe(limitRecords(9)), request, { cache });
  await processBuffered(csv(text), { limit: 1 }, { cache });
  await processBuffered(synth({ rows: 1, fields: {} }), request, { cache });
  expect(writes).toEqual([]);
});

it('returns all rows of an append request in one chunk', async () => {
  const { cache, writes } = watched();
  const long = `x\n${'1\n'.repeat(30_000)}`;
  expect((await collectChunks(csv(long), {}, { cache })).length).toBeGreaterThan(2);
  expect([(await processBuffered(csv(long), {}, { cache })).rows.length, writes.length]).toEqual([30_000, 1]);
});

it('scans only for the requests of a composition that are not cached', async () => {
  const { cache, writes } = watched();
  await processBuffered(csv(text), request, { cache });
  const { responses } = await lastValueFrom(
    compose(csv(text), { requests: [{ aggregate: { sum } }, request] }, { cache }),
  );
  expect([responses[0].rows, responses[1].rows.length, writes.length]).toEqual([[{ sum: 6 }], 2, 2]);
});

it.each([() => 'not json', () => '{"chunk":{"stop":"Done"}}', () => Promise.reject(new Error('disk'))])(
  'takes a broken cache for a miss: %#',
  async (get) => {
    const cache = { get, set: () => Promise.reject(new Error('full')), delete() {} };
    expect(await processBuffered(csv(text), request, { cache })).toEqual(
      await processBuffered(csv(text), request),
    );
  },
);

it('evicts the least recently used entry when it is full', () => {
  const cache = memoryCache({ maxBytes: 500 });
  for (const key of ['a', 'b', 'c']) void cache.set(key, 'x'.repeat(100));
  expect(['a', 'b', 'c'].map((key) => cache.get(key) !== undefined)).toEqual([false, true, true]);
});
