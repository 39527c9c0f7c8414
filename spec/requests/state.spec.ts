import { readFileSync } from 'node:fs';
import * as fc from 'fast-check';
import {
  csv,
  fromRows,
  limitRecords,
  memoryCache,
  memoryStore,
  mergeStates,
  processBuffered,
  processStream,
  TideError,
  takeRecords,
} from 'rx-tide';
import { from, lastValueFrom, map, of, take } from 'rxjs';
import { describe, expect, it, vi } from 'vitest';
import { passThrough, getRejection, runPageMarbles, recordEmissions } from '../support/reads.ts';
import {
  createAllAggregates,
  collectChunks,
  listOperatorSpecs,
  expectClose,
  arbitraryRows,
} from '../support/requests.ts';

const n = { op: 'count' } as const;
const roundTripJson = (value) => JSON.parse(JSON.stringify(value));
const everything = {
  where: 'y != 3',
  groupBy: ['key', { op: 'date', field: 'day', unit: 'week' }],
  aggregate: { ...createAllAggregates(), first: { op: 'min', field: 'day' } },
};
const attributes = Object.fromEntries(listOperatorSpecs('attributes').map((spec) => [`${spec.op}Of`, spec]));
const REQUESTS = {
  'every aggregator': everything,
  'quantile bands': { groupBy: [{ op: 'quantile', field: 'x' }], aggregate: createAllAggregates() },
  'every attribute': {
    attributes,
    aggregate: Object.fromEntries(Object.keys(attributes).map((field) => [field, { op: 'stddev', field }])),
  },
  'sorted rows': {
    sort: ['x'],
    limit: 5,
    overlays: { share: { op: 'shareOfTotal', field: 'y' } },
    return: { columns: ['x', 'key'] },
  },
};

describe('resume', () => {
  it('returns the bits of an uninterrupted run once the sketches have filled', async () => {
    const rows = Array.from({ length: 6000 }, (_, index) => ({
      x: 1.01 ** ((index * 7919) % 3001),
      y: index % 7,
    }));
    const request = { aggregate: createAllAggregates() };
    const uninterrupted = await processBuffered(fromRows(rows), request);
    for (const { state } of await collectChunks(fromRows(rows, { pageSize: 1500 }), request, { state: true }))
      expect(await processBuffered(fromRows(rows), request, { resume: roundTripJson(state) })).toEqual(
        uninterrupted,
      );
  });

  it.each(Object.entries(REQUESTS))(
    'from any chunk gives the bits of an uninterrupted run of %s',
    (_, request: any) =>
      fc.assert(
        fc.asyncProperty(arbitraryRows, fc.integer({ min: 4, max: 30 }), async (given, pageSize) => {
          const rows = roundTripJson(given);
          const uninterrupted = await processBuffered(fromRows(rows), request);
          for (const { state } of await collectChunks(fromRows(rows, { pageSize }), request, {
            state: true,
          })) {
            expect(await processBuffered(fromRows(rows), request, { resume: roundTripJson(state) })).toEqual(
              uninterrupted,
            );
          }
        }),
        { numRuns: 15 },
      ),
  );

  it('returns only the rows still to come, up to the limit', async () => {
    const source = fromRows(
      [0, 1, 2, 3, 4].map((x) => ({ x })),
      { pageSize: 2 },
    );
    const [first, last] = await collectChunks(source, { limit: 3 }, { state: true });
    expect(await processBuffered(source, { limit: 3 }, { resume: first.state })).toMatchObject({
      rows: [{ x: 2 }],
      stop: 'MaxRecords',
      lastOffset: 2,
    });
    expect(await processBuffered(source, { limit: 3 }, { resume: last.state })).toMatchObject({
      rows: [],
      stop: 'MaxRecords',
      lastOffset: 2,
    });
  });

  it('includes the rows after an early stop, also where that needs every pass again', async () => {
    const source = fromRows([1, 2, 3, 5].map((x) => ({ x })));
    const request = {
      attributes: { unit: { op: 'normalized', field: 'x' } },
      aggregate: { sum: { op: 'sum', field: 'unit' } },
    } as const;
    const { state } = await processBuffered(source.pipe(limitRecords(2)), request, { state: true });
    expect(await processBuffered(source, request, { resume: state })).toMatchObject({
      rows: [{ sum: 1.75 }],
      stop: 'Done',
    });
  });

  it('continues in a file, and rejects another request, another source, or one that cannot seek', async () => {
    const request = { aggregate: { sum: { op: 'sum', field: 'x' } } } as const;
    const text = `x\n${'1\n'.repeat(50_000)}`;
    const [{ state, lastOffset }] = await collectChunks(csv(text), request, { state: true });
    expect(lastOffset).toBeLessThan(49_999);
    expect((await processBuffered(csv(text), request, { resume: state })).rows).toEqual([{ sum: 50_000 }]);
    const getErrorCode = async (source, other: any = request) =>
      (await getRejection(processBuffered(source, other, { resume: state }))).code;
    expect(await getErrorCode(csv(text), { aggregate: { n } })).toBe('INVALID_STATE');
    expect(await getErrorCode(csv(`${text}2\n`))).toBe('SOURCE_CHANGED');
    expect(await getErrorCode(csv(text).pipe(passThrough()))).toBe('NOT_REPEATABLE');
    expect(await getErrorCode(csv(text).pipe(limitRecords(9)))).toBe('NOT_REPEATABLE');
  });

  it('identifies the file behind a step, and continues in it with or without the step', async () => {
    const request = { aggregate: { sum: { op: 'sum', field: 'x' } } } as const;
    const text = `x\n${'1\n'.repeat(50_000)}`;
    const timed = (input) => csv(input).pipe(takeRecords({ timeout: 60_000 }));
    const [{ state }] = await collectChunks(timed(text), request, { state: true });
    for (const source of [timed(text), csv(text)])
      expect((await processBuffered(source, request, { resume: state })).rows).toEqual([{ sum: 50_000 }]);
    const other = timed(text.replace('1', '2'));
    expect((await getRejection(processBuffered(other, request, { resume: state }))).code).toBe(
      'SOURCE_CHANGED',
    );
    // As release 0.1.0 saved it.
    const unnamed = { resume: { ...state, identity: null } };
    expect((await processBuffered(timed(text), request, unnamed)).rows).toEqual([{ sum: 50_000 }]);
    const checkpoint = memoryCache();
    expect((await getRejection(processBuffered(timed(text), request, { checkpoint }))).code).toBe(
      'NOT_REPEATABLE',
    );
  });

  it('rejects the state of an array on a file or a stream, but not that of a stream that did not exist yet', async () => {
    const request = { aggregate: { sum: { op: 'sum', field: 'x' } } } as const;
    const stream = memoryStore().stream('numbers');
    const waiting = recordEmissions<any>(stream.values().pipe(processStream(request, { state: true })));
    await vi.waitFor(() => expect(waiting.values).toHaveLength(1));
    waiting.subscription.unsubscribe();
    await stream.append([{ x: 1 }, { x: 2 }]);
    await stream.close();
    const [{ state }] = await collectChunks(fromRows([{ x: 50 }]), request, { state: true });
    for (const source of [csv('x\n1\n2\n'), stream.values()])
      expect((await getRejection(processBuffered(source, request, { resume: state }))).code).toBe(
        'SOURCE_CHANGED',
      );
    const resumed = await processBuffered(stream.values(), request, { resume: waiting.values[0].state });
    expect(resumed.rows).toEqual([{ sum: 3 }]);
  });

  it.each([0, 1])(
    'refuses a second pass over a stream that has lost its start, with limit %i',
    async (limit) => {
      const request = { attributes: { z: { op: 'zscore', field: 'x' } }, limit } as const;
      const stream = memoryStore().stream('numbers');
      await stream.append([{ x: 1 }, { x: 1 }]);
      const first = recordEmissions<any>(
        stream.values().pipe(processStream(request, { state: true, every: 0 })),
      );
      await vi.waitFor(() => expect(first.values.at(-1)?.lastOffset).toBe(1));
      first.subscription.unsubscribe();
      await stream.append([{ x: 3 }, { x: 3 }]);
      await stream.close();
      const resume = () => processBuffered(stream.values(), request, { resume: first.values.at(-1).state });
      expect((await resume()).rows[0]).toEqual({ x: 1, z: -1 });
      await stream.truncate(2);
      expect((await getRejection(resume())).code).toBe('SOURCE_CHANGED');
    },
  );

  it('opens a state of format 1, as it was first released', async () => {
    const { rows, request, state } = JSON.parse(
      readFileSync(new URL('fixtures/state-1.json', import.meta.url), 'utf8'),
    );
    const resumed = await processBuffered(fromRows(rows), request, { resume: state });
    const expected = await processBuffered(fromRows(rows), request);
    // That format has only the buckets of approxPercentile, where a new run keeps a small group's values.
    const omitSketch = (result) =>
      JSON.parse(JSON.stringify(result, (key, value) => (key === 'approxPercentile' ? undefined : value)));
    expectClose(omitSketch(resumed), omitSketch(expected));
    expectClose(resumed, expected, 0.01);
  });

  it('returns a result or a TideError for any damage to a state', { tags: 'slow' }, async () => {
    const rows = roundTripJson((await fc.sample(arbitraryRows, { numRuns: 5 })).flat());
    for (const request of Object.values<any>(REQUESTS)) {
      const { state } = (await collectChunks(fromRows(rows, { pageSize: 20 }), request, { state: true })).at(
        -2,
      );
      await fc.assert(
        fc.asyncProperty(
          fc.array(fc.nat(), { minLength: 1, maxLength: 7 }),
          fc.oneof(fc.jsonValue({ maxDepth: 1 }), fc.integer({ min: -2, max: 99 })),
          async (steps, junk) => {
            const damaged = roundTripJson(state);
            let [parent, key] = [damaged, ''];
            for (const step of steps) {
              const inner = key === '' ? parent : parent[key];
              const keys = typeof inner === 'object' && inner ? Object.keys(inner) : [];
              if (keys.length > 0)
                [parent, key] = [inner, key === '' && step % 2 ? 'result' : keys[step % keys.length]];
            }
            parent[key] = junk;
            const outcome = await processBuffered(fromRows(rows), request, { resume: damaged }).catch(
              (error) => error,
            );
            expect(outcome instanceof TideError || outcome.stop === 'Done' ? 'typed' : outcome).toBe('typed');
          },
        ),
        { numRuns: 250 },
      );
    }
  });
});

describe('mergeStates', () => {
  it.each([everything, REQUESTS['quantile bands']])('equals a single run: %#', (request: any) =>
    fc.assert(
      fc.asyncProperty(fc.array(arbitraryRows, { maxLength: 3 }), async (parts) => {
        const shards = parts.map((rows) =>
          fromRows(rows).pipe(processStream(request, { state: true, every: Infinity })),
        );
        const { rows, components, stop, lastOffset } = await lastValueFrom(mergeStates(request, shards));
        const single = await processBuffered(fromRows(parts.flat()), request);
        expectClose(
          { rows, stop, lastOffset, run: components!.run },
          { rows: single.rows, stop: 'Done', lastOffset: single.lastOffset, run: single.components!.run },
        );
      }),
      { numRuns: 25 },
    ),
  );

  it('runs while its shards do, and stops when all have', () =>
    runPageMarbles(({ pages, expectObservable }) => {
      const shard = (marbles) =>
        pages(marbles).pipe(processStream({ aggregate: { n } }, { state: true, every: 0 }));
      const merged = mergeStates({ aggregate: { n } }, [shard('----a---b|'), shard('------c-----|')], {
        every: 0,
      });
      expectObservable(merged.pipe(map(({ rows }) => String(rows[0].n)))).toBe('(00)1-2-33--(3|)');
    }));

  const rows = [{ x: 1 }, { x: 2 }];
  const running = (request, options = { state: true }) =>
    from(rows).pipe(processStream(request, { ...options, every: 0 }));
  const median = { aggregate: { m: { op: 'median', field: 'x' } } } as const;
  it.each([
    ['unfinished states of class none', median, running(median), 'NOT_MERGEABLE'],
    [
      'an attribute that needs a statistic',
      { attributes: { z: { op: 'zscore', field: 'x' } }, aggregate: { n } },
      of({}),
      'NOT_MERGEABLE',
    ],
    ['a request that gives rows', {}, of({}), 'NOT_MERGEABLE'],
    [
      'a shard without state',
      { aggregate: { n } },
      running({ aggregate: { n } }, { state: false }),
      'INVALID_STATE',
    ],
    ['a shard of another request', { aggregate: { m: n } }, running({ aggregate: { n } }), 'INVALID_STATE'],
    [
      'a shard that was cut short',
      { aggregate: { n } },
      running({ aggregate: { n } }).pipe(take(1)),
      'MISSING_STOP',
    ],
  ])('rejects %s', async (_, request: any, shard: any, code) =>
    expect((await getRejection(mergeStates(request, [shard]))).code).toBe(code),
  );

  it('explains how to pass saved states, and merges them', async () => {
    const request = { aggregate: { n } };
    const state = roundTripJson((await processBuffered(fromRows([{}, {}]), request, { state: true })).state);
    expect(() => mergeStates(request, [state, state])).toThrow(/shard 0 .*of\({ state }\)/);
    expect((await getRejection(mergeStates(request, [of(state)]))).message).toContain('of({ state })');
    expect((await lastValueFrom(mergeStates(request, [of({ state }), of({ state })]))).rows).toEqual([
      { n: 4 },
    ]);
  });
});

describe('checkpoint', () => {
  const request = { aggregate: { sum: { op: 'sum', field: 'x' } } } as const;
  async function view(stream, checkpoint, expected, own: any = request) {
    const seen = recordEmissions<any>(stream.values().pipe(processStream(own, { checkpoint, every: 0 })));
    await vi.waitFor(() => expect(seen.error ?? seen.values.at(-1)?.rows).toEqual([expected]));
    seen.subscription.unsubscribe();
    return seen.values.map((chunk) => Object.values(chunk.rows[0])[0]);
  }

  it('emits the saved result at once, and reads only what is new', async () => {
    const [stream, cache] = [memoryStore().stream('metrics'), memoryCache()];
    await stream.append([{ x: 1 }, { x: 2 }]);
    await view(stream, cache, { sum: 3 });
    await stream.append([{ x: 4 }]);
    await stream.truncate(2);
    expect(await view(stream, cache, { sum: 7 })).toEqual([3, 7]);
  });

  it('is discarded for another request, a recreated stream, records that are gone, or damage', async () => {
    const [stream, cache] = [memoryStore().stream('metrics'), memoryCache()];
    await stream.append([{ x: 1 }]);
    await view(stream, cache, { sum: 1 });
    expect(await view(stream, cache, { n: 1 }, { aggregate: { n } })).toEqual([1]);
    await stream.delete();
    await stream.append([{ x: 10 }]);
    expect(await view(stream, cache, { sum: 10 })).toEqual([10]);
    await stream.append([{ x: 20 }, { x: 40 }]);
    await stream.truncate(2);
    await view(stream, cache, { sum: 40 });
    expect(await view(stream, { ...cache, get: () => '{"version":1}' }, { sum: 40 })).toEqual([40]);
  });

  it('is saved for a stream that was first written after the read began', async () => {
    const [stream, cache] = [memoryStore().stream('late'), memoryCache()];
    const set = vi.spyOn(cache, 'set');
    const first = recordEmissions(stream.values().pipe(processStream(request, { checkpoint: cache })));
    await stream.append([{ x: 5 }]);
    await vi.waitFor(() => expect(set).toHaveBeenCalled(), 10_000);
    first.subscription.unsubscribe();
    await stream.truncate(1);
    // The saved result is emitted as behind, and again at the head.
    expect(await view(stream, cache, { sum: 5 })).toEqual([5, 5]);
  });

  it('is found where release 0.1.0 saved it', async () => {
    const saved = JSON.parse(readFileSync(new URL('fixtures/checkpoint-1.json', import.meta.url), 'utf8'));
    const get = vi.fn((key) => saved.entries[key]);
    const { rows } = await processBuffered(csv(saved.text), saved.request, {
      checkpoint: { ...memoryCache(), get },
    });
    expect(get.mock.calls.flat()).toEqual(Object.keys(saved.entries));
    expect(rows).toEqual([{ sum: 3 }]);
  });

  it('needs a source with an identity', async () => {
    expect(
      (await getRejection(processBuffered(fromRows([]), request, { checkpoint: memoryCache() }))).code,
    ).toBe('NOT_REPEATABLE');
  });
});
