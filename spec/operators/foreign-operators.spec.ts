// The table in docs/operators.md: RxJS operators between a source and an rx-tide operator or request.
import { deepStrictEqual } from 'node:assert';
import { inspect } from 'node:util';
import * as rx from 'rxjs';
import {
  collectRecords,
  concatPages,
  countRecords,
  csv,
  eachRecord,
  filterRecords,
  fromBatches,
  fromRows,
  limitRecords,
  mapRecords,
  memoryStore,
  processBuffered,
  processStream,
  reduceRecords,
  scanRecords,
} from 'rx-tide';
import { describe, expect, it } from 'vitest';
import { getRejection, runPageMarbles, recordEmissions } from '../support/reads.ts';

const SUM = { aggregate: { sum: { op: 'sum', field: 'x' } } } as const;
const toRows = (values: number[]) => values.map((x) => ({ x }));
const ONES = Array<number>(5000).fill(1);
const addX = (sum: number, row: any) => sum + row.x;

const SOURCES: Record<string, (values: number[]) => any> = {
  array: (values) => fromRows(toRows(values)),
  file: (values) => csv(`x\n${values.join('\n')}\n`, { header: true }),
  async stream(values) {
    const stream = memoryStore().stream('rows');
    await stream.append(toRows(values));
    await stream.close();
    return stream.values();
  },
};

const CONSUMERS: Record<string, (source: rx.Observable<any>) => Promise<unknown>> = {
  'an end': async (source) => (await rx.lastValueFrom(source.pipe(reduceRecords(addX, 0)))).value,
  'a step': (source) =>
    rx.lastValueFrom(
      source.pipe(
        mapRecords((row) => row),
        rx.mergeMap((page) => page.values),
        rx.reduce(addX, 0),
      ),
    ),
  eachRecord: (source) => rx.lastValueFrom(source.pipe(eachRecord(), rx.reduce(addX, 0))),
  'a request': async (source) => (await processBuffered(source, SUM)).rows[0].sum,
};

/** Throws once, at the record with index `recordIndex`. */
function failOnceAt(recordIndex: number) {
  let index = 0;
  return mapRecords((row) => {
    if (index++ === recordIndex) throw new Error('transient');
    return row;
  });
}

describe.each(Object.entries(CONSUMERS))('before %s', (_, getSum) => {
  const getErrorCode = async (source) => (await getRejection(getSum(source))).code;

  describe.each(Object.entries(SOURCES))('over %s sources', (__, createSource) => {
    it.each([
      ['concat', (a, b) => rx.concat(a, b)],
      ['merge', (a, b) => rx.merge(a, b)],
      ['concatMap', (a, b) => rx.of(a, b).pipe(rx.concatMap((source) => source))],
      ['mergeMap', (a, b) => rx.of(a, b).pipe(rx.mergeMap((source) => source))],
      ['expand', (a, ...rest) => a.pipe(rx.expand((page: any) => (page.stop && rest.pop()) || rx.EMPTY))],
    ])('joins reads with %s', async (___, join: any) => {
      expect(await getSum(join(await createSource([1, 2]), await createSource([10, 20])))).toBe(33);
    });

    it('mixes pages with plain values', async () => {
      const source = rx.concat(await createSource([1, 2]), rx.timer(1).pipe(rx.map(() => ({ x: 10 }))));
      expect(await getSum(source.pipe(rx.startWith({ x: 100 }), rx.endWith({ x: 1000 })))).toBe(1113);
    });

    it('counts each record once after a retry', async () => {
      expect(await getSum((await createSource(ONES)).pipe(failOnceAt(3500), rx.retry(1)))).toBe(5000);
    });

    it('counts a completed read once when the retry includes it, and twice when it is read twice', async () => {
      const [a, big] = [await createSource([10_000]), await createSource(ONES)];
      const createFlaky = () => big.pipe(failOnceAt(3500));
      expect(await getSum(rx.concat(a, createFlaky()).pipe(rx.retry(1)))).toBe(15_000);
      expect(await getSum(rx.merge(createFlaky(), a).pipe(rx.retry(1)))).toBe(15_000);
      expect(await getSum(rx.concat(a, createFlaky().pipe(rx.retry(1)), a))).toBe(25_000);
    });

    it('fails with SOURCE_SWITCHED when catchError continues with another source', async () => {
      const [a, big] = [await createSource([1, 2]), await createSource(ONES)];
      const error = await getRejection(
        getSum(
          big.pipe(
            failOnceAt(3500),
            rx.catchError(() => a),
          ),
        ),
      );
      expect([error.code, error.message]).toEqual(['SOURCE_SWITCHED', expect.stringContaining('inside')]);
    });

    it('fails with INVALID_PAGE when map treats a page as a row', async () => {
      const source = (await createSource([1, 2])).pipe(rx.map((row: any) => ({ ...row, x: 2 })));
      const error = await getRejection(getSum(source));
      expect([error.code, error.message]).toEqual(['INVALID_PAGE', expect.stringContaining('mapRecords')]);
    });
  });

  const big = fromRows(toRows(ONES));
  const small = fromRows(toRows([1, 2]));

  it.each([
    ['skip', big.pipe(rx.skip(1))],
    ['debounceTime', big.pipe(rx.debounceTime(60_000))],
    ['auditTime', big.pipe(rx.auditTime(100))],
    ['throttleTime', big.pipe(rx.throttleTime(60_000))],
    ['sampleTime', big.pipe(rx.sampleTime(60_000))],
    ['filter', big.pipe(rx.filter((__, index) => index !== 2))],
    ['skip, of the only page', small.pipe(rx.skip(1))],
    ['skip, of the only page of one read', rx.concat(small, small).pipe(rx.skip(1))],
    ['a filter written for rows', small.pipe(rx.filter((row: any) => row.x > 1))],
    ['a map that reads a field of the page', small.pipe(rx.map((row: any) => ({ x: row.x * 2 })))],
  ])('fails when a page is dropped by %s', async (__, source) => {
    const error = await getRejection(getSum(source));
    expect(error).toMatchObject({ code: expect.stringMatching(/^MISSING_(PAGE|STOP)$/) });
    expect(error.message).toMatch(/page of (the|a) read is missing/);
  });

  it('fails for a late subscriber to shareReplay(1)', async () => {
    const shared = big.pipe(rx.shareReplay(1));
    expect(await getSum(shared)).toBe(5000);
    expect(await getErrorCode(shared)).toBe('MISSING_PAGE');
  });

  it('fails with NOT_REPEATABLE when the retried source cannot be read again', async () => {
    const source = fromRows(toRows(ONES).values()).pipe(failOnceAt(3500), rx.retry(1));
    expect(await getErrorCode(source)).toBe('NOT_REPEATABLE');
    expect(await getErrorCode(rx.merge(big, small).pipe(failOnceAt(3500), rx.retry(1)))).toBe(
      'NOT_REPEATABLE',
    );
  });

  it('fails with SOURCE_CHANGED when the retried source is shorter', async () => {
    let attempt = 0;
    const rows = {
      *[Symbol.iterator]() {
        yield* toRows(attempt++ === 0 ? [1, 2, 3] : [1]);
        if (attempt === 1) throw new Error('transient');
      },
    };
    expect(await getErrorCode(fromRows(rows).pipe(rx.retry(1)))).toBe('SOURCE_CHANGED');
  });

  it('accepts a retry that resumes at the last offset', async () => {
    let after = -1;
    const failOnce = failOnceAt(3500);
    const source = rx.defer(() => fromRows(toRows(ONES), { after }).pipe(failOnce));
    expect(
      await getSum(
        source.pipe(
          rx.tap((page) => (after = page.lastOffset)),
          rx.retry(1),
        ),
      ),
    ).toBe(5000);
  });

  it('accepts a retry behind share', async () => {
    expect(await getSum(big.pipe(failOnceAt(3500), rx.share(), rx.retry(1)))).toBe(5000);
    const asyncBig = fromRows({
      async *[Symbol.asyncIterator]() {
        yield* toRows(ONES);
      },
    });
    expect(await getSum(asyncBig.pipe(failOnceAt(3500), rx.share(), rx.retry(1)))).toBe(5000);
  });

  it('continues after a reconnection of plain values behind a step', async () => {
    let attempt = 0;
    const socket = rx.defer(() =>
      attempt++ === 0
        ? rx.concat(
            toRows([1, 2]),
            rx.throwError(() => new Error('closed')),
          )
        : toRows([10]),
    );
    expect(await getSum(socket.pipe(filterRecords(Boolean), rx.retry(1)))).toBe(13);
  });

  it('accepts operators that are written for pages', async () => {
    const double = rx.map((page: any) => ({ ...page, values: page.values.map(({ x }) => ({ x: 2 * x })) }));
    expect(await getSum(rx.concat(small, big).pipe(double))).toBe(10_006);
    expect(await getSum(rx.concat(small, big).pipe(rx.map((page) => structuredClone(page))))).toBe(5003);
    expect(await getSum(rx.concat(small, rx.NEVER).pipe(rx.takeWhile((page) => !page.stop, true)))).toBe(3);
    expect(
      await getSum(
        small.pipe(
          rx.mergeMap((page) => page.values),
          rx.filter(({ x }) => x > 2),
        ),
      ),
    ).toBe(0);
  });

  it('fails with UNEXPECTED_ARRAY for buffered pages', async () => {
    expect(await getErrorCode(big.pipe(rx.bufferCount(2)))).toBe('UNEXPECTED_ARRAY');
  });

  it('reads arrays through fromBatches', async () => {
    expect(await getSum(fromBatches(rx.of(toRows([1, 2]), [], toRows([10]))))).toBe(13);
  });
});

describe('an Observable of arrays', () => {
  const batches = rx.of(toRows([1, 2]));

  it.each([
    ['a request', batches.pipe(processStream(SUM as any))],
    ['a request behind a limit', batches.pipe(limitRecords(5), processStream(SUM as any))],
    ['countRecords', batches.pipe(countRecords())],
  ])('fails in %s with an error that names fromBatches', async (_, result) => {
    expect(await getRejection(result)).toMatchObject({
      code: 'UNEXPECTED_ARRAY',
      message: expect.stringContaining('fromBatches'),
    });
  });

  it('is a source of tuples for a callback that receives them', () => {
    const increases = rx.of(1, 3, 2).pipe(
      rx.pairwise(),
      filterRecords(([previous, next]) => next > previous),
      countRecords(),
    );
    expect(recordEmissions(increases).values).toMatchObject([{ value: 1 }]);
  });

  it('becomes one page for each array in fromBatches', () =>
    runPageMarbles(({ cold, expectObservable }) =>
      expectObservable(fromBatches(cold('-a-b|', { a: ['p', 'q'], b: ['r'] }))).toBe('-x-y(z|)', {
        x: { $page: true, values: ['p', 'q'], offsets: [0, 1], lastOffset: 1 },
        y: { $page: true, values: ['r'], offsets: [2], lastOffset: 2 },
        z: { $page: true, values: [], offsets: [], lastOffset: 2, stop: 'Done', done: true },
      }),
    ));

  it('fails in fromBatches at a value that is not an array', async () => {
    expect((await getRejection(fromBatches(rx.of({ items: [] }) as any))).code).toBe('INVALID_PAGE');
  });
});

describe('joined reads', () => {
  it('have the offsets of concatPages', () => {
    const isEven = filterRecords((value: number) => value % 2 === 0);
    const parts = [fromRows([1, 2, 3]).pipe(isEven), fromRows([4, 5, 6], { after: 0 })];
    const getOffsets = (source) => recordEmissions<any>(source).values.flatMap((page) => page.offsets);
    expect(getOffsets(rx.concat(...parts).pipe(limitRecords(9)))).toEqual([1, 4, 5]);
    expect(getOffsets(concatPages(...parts))).toEqual([1, 4, 5]);
  });

  it('stop when the Observable completes, with Done only if every read was', () =>
    runPageMarbles(({ pages, expectStop }) => {
      const source = rx.concat(pages('-a-b').pipe(limitRecords(1)), pages('-c-|'));
      expectStop(source.pipe(collectRecords())).toBe('----|', {
        value: ['a', 'c'],
        stop: 'MaxRecords',
        done: false,
      });
    }));

  it('emit the last page of a read while the next source is silent', () =>
    runPageMarbles(({ pages, cold, expectObservable }) => {
      const source = rx.concat(pages('-x', { x: { values: ['a'], stop: 'Done' } }), cold('---b'));
      const counts = source.pipe(
        scanRecords((count) => count + 1, 0),
        rx.map(({ value }) => String(value)),
      );
      expectObservable(counts).toBe('-1--2');
    }));

  it('are not idle while any read is behind', () =>
    runPageMarbles(({ pages, expectStop }) => {
      const source = rx.merge(pages('w 9ms a', { w: { behind: true } }), pages('-b'));
      expectStop(source.pipe(countRecords({ idle: 3 }))).toBe('13ms |', { value: 2, stop: 'Idle' });
    }));

  it('deliver the records of one read while another is connecting', () =>
    runPageMarbles(({ pages, cold, expectStop }) => {
      const specs = { c: { connecting: true, behind: true }, x: toRows([1]), y: toRows([10]) } as const;
      const source = rx.merge(pages('c-x|', specs), pages('c-----y|', specs), cold('-v|', { v: { x: 100 } }));
      expectStop(source.pipe(processStream(SUM))).toBe('-------|', { rows: [{ sum: 111 }], stop: 'Done' });
    }));

  it('fail as soon as switchMap replaces a live read', () =>
    runPageMarbles(({ pages, cold, expectObservable }) => {
      const source = cold('a---b').pipe(rx.switchMap(() => pages('-x')));
      expectObservable(source.pipe(countRecords())).toBe(
        '-----#',
        {},
        expect.objectContaining({ code: 'SOURCE_SWITCHED' }),
      );
    }));

  it('allow switchMap between reads that have stopped or have no record yet', () =>
    runPageMarbles(({ pages, cold, expectStop }) => {
      const source = cold('ab----c|').pipe(rx.switchMap(() => pages('w-x|', { w: { behind: true } })));
      expectStop(source.pipe(countRecords())).toBe('9ms |', { value: 2, stop: 'Done' });
    }));

  it('can be thousands of synchronous reads that concatMap has queued', async () => {
    const source = rx
      .range(5000)
      .pipe(rx.concatMap((index) => (index === 0 ? rx.timer(1) : fromRows([index]))));
    expect(await rx.lastValueFrom(source.pipe(countRecords()))).toMatchObject({ value: 5000, stop: 'Done' });
  });

  it('compare and print as plain pages', () => {
    const expected = {
      $page: true,
      values: [1],
      offsets: [0],
      lastOffset: 0,
      progress: 1,
      stop: 'Done',
      done: true,
    };
    const pages: unknown[] = [];
    const source = fromRows([1]).pipe(rx.tap((page) => pages.push(page)));
    recordEmissions(source);
    recordEmissions(source.pipe(countRecords()));
    expect(pages).toStrictEqual([expected, expected]);
    deepStrictEqual(pages, [expected, expected]);
    expect(pages.map((page) => inspect(page))).toEqual([inspect(expected), inspect(expected)]);
  });
});

it('has the right counts and offsets when a callback re-enters its Subject', () => {
  function runReentrant(operator) {
    const subject = new rx.Subject<number>();
    const emissions = recordEmissions<any>(
      subject.pipe(
        mapRecords((x) => (x < 4 && subject.next(x + 1), { x })),
        operator,
      ),
    );
    subject.next(1);
    subject.complete();
    return emissions.values;
  }
  expect(runReentrant(collectRecords())).toEqual([
    { value: toRows([1, 2, 3, 4]), count: 4, lastOffset: 3, stop: 'Done', done: true },
  ]);
  expect(runReentrant(rx.identity).flatMap((page) => page.offsets)).toEqual([0, 1, 2, 3]);
  expect(runReentrant(processStream(SUM)).at(-1)).toMatchObject({ rows: [{ sum: 10 }], lastOffset: 3 });
});
