// The RxJS operator contract, for every step and end.
import { filter, map, Observable, of, take } from 'rxjs';
import * as tide from 'rx-tide';
import { describe, expect, it } from 'vitest';
import { runPageMarbles, recordEmissions } from '../support/reads.ts';

/** Each factory takes a callback that the operator calls for every record, if it has one. */
const OPERATORS: Record<string, (visit: (record) => any) => any> = {
  takeRecords: (visit) => tide.takeRecords({ until: (record) => visit(record) }),
  filterRecords: (visit) => tide.filterRecords((record) => visit(record) || true),
  mapRecords: (visit) => tide.mapRecords((record) => visit(record) || record),
  untilRecord: (visit) => tide.untilRecord((record) => visit(record)),
  limitRecords: () => tide.limitRecords(100),
  reduceRecords: (visit) => tide.reduceRecords((count, record) => visit(record) || count + 1, 0),
  scanRecords: (visit) => tide.scanRecords((count, record) => visit(record) || count + 1, 0),
  draftRecords: (visit) =>
    tide.draftRecords((all, record) => visit(record) || all.push(record), [] as unknown[]),
  collectRecords: (visit) => tide.collectRecords({ until: (_, record) => visit(record) }),
  countRecords: (visit) => tide.countRecords({ until: (_, record) => visit(record) }),
};
const returnFalse = () => false;
const selectStops = (source) =>
  source.pipe(
    filter((last: any) => last.stop),
    map(({ stop, lastOffset, done }) => ({ stop, lastOffset, done })),
  );

describe.each(Object.entries(OPERATORS))('%s', (name, create) => {
  it('stops an empty source with Done, before any offset', () =>
    runPageMarbles(({ cold, expectObservable }) => {
      expectObservable(selectStops(cold('--|').pipe(create(returnFalse)))).toBe('--(s|)', {
        s: { stop: 'Done', lastOffset: -1, done: true },
      });
    }));

  it('never stops on a source that never ends', () =>
    runPageMarbles(({ cold, expectObservable, expectSubscriptions }) => {
      const source = cold('-a-');
      expectObservable(selectStops(source.pipe(create(returnFalse)))).toBe('-');
      expectSubscriptions(source.subscriptions).toBe('^');
    }));

  it('forwards an error, and never converts it to a stop', () =>
    runPageMarbles(({ pages, expectObservable }) => {
      expectObservable(selectStops(pages('-a-#').pipe(create(returnFalse)))).toBe('---#');
    }));

  it('unsubscribes from its source when unsubscribed early', () =>
    runPageMarbles(({ pages, expectObservable, expectSubscriptions }) => {
      const source = pages('-a-b-c-|');
      expectObservable(selectStops(source.pipe(create(returnFalse))), '^---!').toBe('-');
      expectSubscriptions(source.subscriptions).toBe('^---!');
    }));

  it('fails pages that complete without a stop', () => {
    const { error } = recordEmissions(
      tide.fromRows([1, 2, 3], { pageSize: 1 }).pipe(take(2), create(returnFalse)),
    );
    expect(error).toMatchObject({ code: 'MISSING_STOP', details: { lastOffset: 1 } });
  });

  it('stops a synchronous source that is infinite', () => {
    let produced = 0;
    const infinite = new Observable((subscriber) => {
      while (!subscriber.closed) subscriber.next(produced++);
    });
    const { values } = recordEmissions<any>(infinite.pipe(tide.limitRecords(3), create(returnFalse)));
    expect([produced, values.at(-1).stop]).toEqual([3, 'MaxRecords']);
  });

  it('emits the same values to a second subscriber', () => {
    const read = of(1, 2, 3).pipe(create(returnFalse));
    expect(recordEmissions(read).values).toEqual(recordEmissions(read).values);
  });

  if (name === 'limitRecords') return;

  it('names the offset at which a function threw, and runs it on nothing later', () => {
    const cause = new Error('no');
    const seen: unknown[] = [];
    const visit = (letter) => {
      seen.push(letter);
      if (letter === 'c') throw cause;
      return false;
    };
    const { error } = recordEmissions(tide.fromRows(['a', 'b', 'c', 'd']).pipe(create(visit)));
    expect(error).toMatchObject({ code: 'FUNCTION_THREW', details: { offset: 2 }, cause });
    expect(seen).not.toContain('d');
  });

  it('rejects a function that returns a promise', () => {
    const { error } = recordEmissions(of(1).pipe(create(() => Promise.reject(new Error('late')))));
    expect(error).toMatchObject({ code: 'ASYNC_FUNCTION', details: { offset: 0 } });
  });
});

describe('options', () => {
  it.each([
    { maxRecords: 0 },
    { maxBytes: 0 },
    { maxRecords: 1.5 },
    { idle: -1 },
    { timeout: NaN },
    { timeout: '5' },
    { maxRecord: 1 },
  ])('rejects %o', (bounds: any) =>
    expect(() => tide.takeRecords(bounds)).toThrow(expect.objectContaining({ code: 'INVALID_OPTION' })),
  );

  it('shadows no name of RxJS', async () => {
    const rxjs = await import('rxjs');
    expect(Object.keys(tide).filter((name) => name in rxjs)).toEqual([]);
  });
});
