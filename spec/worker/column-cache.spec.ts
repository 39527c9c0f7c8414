import { firstValueFrom } from 'rxjs';
import { csv, processStream } from 'rx-tide';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { ColumnCache } from '../../src/worker/column-cache.ts';
import { createSource, describeSource } from '../../src/core/source.ts';
import { listen } from '../support/server.ts';
import { connectEngine, last, createSalesCsv } from './support.ts';

const text = createSalesCsv(50_000);
const sum = (field: string, where?: string) => ({ where, aggregate: { sum: { op: 'sum', field } } }) as const;
/** 50,000 numbers, and a little for their pages. */
const COLUMN_BYTES = 420_000;

/** Returns a function that reports whether a request read its file. */
function spyOnReads() {
  const stream = vi.spyOn(Blob.prototype, 'stream');
  onTestFinished(() => stream.mockRestore());
  return async (run) => {
    stream.mockClear();
    await last(run);
    return stream.mock.calls.length > 0;
  };
}

describe('cached columns', () => {
  it('serve a changed filter, and columns of different scans together', async () => {
    const { engine } = connectEngine();
    const reads = spyOnReads();
    const file = new Blob([text]);
    expect(await reads(engine.processStream(file, sum('price', 'price > 1')))).toBe(true);
    expect(await reads(engine.processStream(file, sum('price', 'price > 50')))).toBe(false);
    expect(await reads(engine.processStream(file, sum('id')))).toBe(true);
    const both = engine.processStream(file, sum('price', 'id < 4'));
    expect(await reads(both)).toBe(false);
    expect((await last(both)).rows).toEqual([{ sum: 8 }]);
  });

  it('do not merge group keys that an earlier request read as one number', async () => {
    const { engine } = connectEngine();
    const file = new Blob(['version,commit\n3.1,12000\n3.10,12e3\n']);
    const getRows = async (request) => (await last(engine.processStream(file, request))).rows;
    const countBy = (field) => getRows({ groupBy: [field], aggregate: { n: { op: 'count' } } });
    expect(await getRows(sum('version'))).toEqual([{ sum: 6.2 }]);
    await expect(countBy('version')).rejects.toMatchObject({ code: 'AMBIGUOUS_INPUT' });
    expect(await getRows(sum('commit'))).toEqual([{ sum: 24_000 }]);
    expect(await countBy('commit')).toEqual([
      { commit: 12_000, n: 1 },
      { commit: '12e3', n: 1 },
    ]);
    expect(await getRows({ aggregate: { n: { op: 'distinctCount', field: 'commit' } } })).toEqual([{ n: 1 }]);
  });

  it('serve text as a group key, and a numeric group key as a value', async () => {
    const { engine } = connectEngine();
    const reads = spyOnReads();
    const file = new Blob(['region,qty\nnorth,1\nsouth,2\n']);
    const aggregate = { n: { op: 'count' } } as const;
    await last(engine.processStream(file, { where: 'region != "x"', groupBy: ['qty'], aggregate }));
    expect(await reads(engine.processStream(file, { groupBy: ['qty'], aggregate }))).toBe(false);
    expect(await reads(engine.processStream(file, { groupBy: ['region'], ...sum('qty') }))).toBe(false);
  });

  it('are not those of another file of the same name and size', async () => {
    const { engine } = connectEngine();
    const run = (content: string) =>
      last(engine.processStream(new File([content], 'a.csv', { lastModified: 0 }), sum('x')));
    expect((await run('x\n1\n')).rows).toEqual([{ sum: 1 }]);
    expect((await run('x\n2\n')).rows).toEqual([{ sum: 2 }]);
  });

  it('are not cached from a scan that was cut short', async () => {
    const { engine } = connectEngine();
    const file = new Blob([text]);
    await last(engine.processStream(file, { return: { columns: ['qty'] }, limit: 10 }));
    expect((await last(engine.processStream(file, sum('qty')))).components.run.total).toBe(50_000);
  });

  it('are evicted in least recently used order', async () => {
    const { engine } = connectEngine({ maxBytes: 2.25 * COLUMN_BYTES });
    const reads = spyOnReads();
    const file = new Blob([text]);
    const didRead = [];
    for (const field of ['id', 'qty', 'id', 'price', 'id', 'qty'])
      didRead.push(await reads(engine.processStream(file, sum(field))));
    expect(didRead).toEqual([true, true, false, true, false, true]);
  });

  it('never exceed maxBytes, even while a file too large for it is read, which evicts nothing', async () => {
    const cache = new ColumnCache(1.5 * COLUMN_BYTES);
    let peak = 0;
    const run = (key: string, content: string) => {
      const reader = describeSource<any>(csv(content));
      const source = createSource({ ...reader, open: (options) => cache.read(key, options, reader) });
      return new Promise<void>((complete) =>
        source
          .pipe(processStream(sum('qty', 'id > 0'), { every: 0 }))
          .subscribe({ next: () => (peak = Math.max(peak, cache.byteLength)), complete }),
      );
    };
    await run('small', createSalesCsv(10_000));
    const before = cache.byteLength;
    expect(before).toBeGreaterThan(160_000);
    await run('large', createSalesCsv(100_000));
    expect(peak).toBeLessThanOrEqual(1.5 * COLUMN_BYTES);
    expect(cache.byteLength).toBe(before);
    cache.evict('small');
    expect(cache.byteLength).toBe(0);
  });

  it("last as long as a URL's ETag, and are not cached without one", async () => {
    let served: [body: string, headers: HeadersInit] = ['x\n1\n', { etag: '"a"' }];
    const url = new URL(await listen(() => new Response(served[0], { headers: served[1] })));
    const { engine } = connectEngine();
    const total = async () => (await last(engine.processStream(url, sum('x')))).rows[0].sum;
    expect(await total()).toBe(1);
    served = ['x\n2\n', { etag: '"a"' }];
    expect(await total()).toBe(1);
    served = ['x\n3\n', { etag: '"b"' }];
    expect(await total()).toBe(3);
    served = ['x\n4\n', {}];
    expect(await total()).toBe(4);
    served = ['x\n5\n', {}];
    expect(await total()).toBe(5);
  });

  it('are not those of other reader options', async () => {
    const { engine } = connectEngine();
    const file = new Blob(['city;price\nOslo;1,500\n']);
    const total = async (decimal) =>
      (await last(engine.processStream(file, sum('price'), { read: { decimal } }))).rows[0].sum;
    expect([await total(','), await total('.'), await total(',')]).toEqual([1.5, 1500, 1.5]);
  });

  it('do not mix two versions of a URL in one run', async () => {
    let version = 0;
    const url = await listen(() => {
      version++;
      return new Response(`n\n${version}\n${version * 10}\n`, { headers: { etag: `"${version}"` } });
    });
    const run = connectEngine().engine.processStream(new URL(url), {
      attributes: { z: { op: 'zscore', field: 'n' } },
      aggregate: { top: { op: 'max', field: 'z' } },
    });
    await expect(last(run)).rejects.toMatchObject({ code: 'SOURCE_CHANGED' });
  });

  it('do not hide that a URL fails', async () => {
    const url = new URL(await listen(() => new Response('gone', { status: 404, headers: { etag: '"a"' } })));
    await expect(firstValueFrom(connectEngine().engine.processStream(url, sum('x')))).rejects.toMatchObject({
      code: 'READ_FAILED',
      details: { status: 404 },
    });
  });
});
