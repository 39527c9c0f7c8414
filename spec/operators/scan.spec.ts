import { map, NEVER, Observable, of } from 'rxjs';
import {
  collectRecords,
  countRecords,
  filterRecords,
  fromRows,
  limitRecords,
  mapRecords,
  reduceRecords,
  takeRecords,
  untilRecord,
} from 'rx-tide';
import { describe, expect, it } from 'vitest';
import { passThrough, runPageMarbles, recordEmissions } from '../support/reads.ts';

const is = (expected) => (value) => value === expected;
const getLastEmission = (source) => recordEmissions<any>(source).values.at(-1);

describe('each stop', () => {
  it('is Match at the first match, which is consumed', () =>
    runPageMarbles(({ pages, expectStop, expectSubscriptions }) => {
      const source = pages('-a-x-e|', { x: ['b', 'c', 'd'] });
      expectStop(source.pipe(collectRecords({ until: (_, value) => value === 'c' }))).toBe('---|', {
        stop: 'Match',
        value: ['a', 'b', 'c'],
        lastOffset: 2,
        done: false,
      });
      expectSubscriptions(source.subscriptions).toBe('^--!');
    }));

  it('is Done when the source ends', () =>
    runPageMarbles(({ pages, expectStop }) =>
      expectStop(pages('-a-b-|').pipe(countRecords())).toBe('-----|', { stop: 'Done', value: 2, done: true }),
    ));

  it('is MaxRecords at the record that makes the count, without waiting for another', () =>
    runPageMarbles(({ pages, expectStop }) =>
      expectStop(pages('-a-B-c-D---e').pipe(filterRecords((text) => text < 'a', { maxRecords: 2 }))).toBe(
        '-------|',
        { stop: 'MaxRecords', lastOffset: 3 },
      ),
    ));

  it('is MaxBytes before the record that would not fit, counted in UTF-8 of its JSON', () =>
    runPageMarbles(({ pages, expectStop }) => {
      const source = pages('-x-y-|', { x: ['é', '€'], y: ['a'] });
      expectStop(source.pipe(collectRecords({ maxBytes: 11 }))).toBe('---|', {
        stop: 'MaxBytes',
        value: ['é', '€'],
        lastOffset: 1,
      });
      expectStop(source.pipe(collectRecords({ maxBytes: 12 }))).toBe('-----|', 'Done');
    }));

  it('takes the first record whatever its size', () => {
    expect(getLastEmission(of('long text', 'b').pipe(collectRecords({ maxBytes: 1 })))).toMatchObject({
      value: ['long text'],
      stop: 'MaxBytes',
    });
  });

  it('sizes a stream record by its body', () => {
    const records = [0, 1, 2].map((offset) => ({ offset, body: 'abc', kind: 'data', time: 0 }));
    expect(getLastEmission(fromRows(records).pipe(countRecords({ maxBytes: 10 })))).toMatchObject({
      value: 2,
      stop: 'MaxBytes',
    });
  });

  it('is Idle after a gap, which a dropped record also ends', () =>
    runPageMarbles(({ pages, expectStop }) => {
      const read = pages('-a--b--c-------d').pipe(filterRecords(is('a')), countRecords({ idle: 4 }));
      expectStop(read).toBe('11ms |', { stop: 'Idle', value: 1, lastOffset: 2 });
    }));

  it('is Timeout however busy the source is', () =>
    runPageMarbles(({ pages, expectStop, expectSubscriptions }) => {
      const source = pages('a-b-c-d-e');
      expectStop(source.pipe(takeRecords({ timeout: 5, idle: 3 }))).toBe('-----|', {
        stop: 'Timeout',
        lastOffset: 2,
      });
      expectSubscriptions(source.subscriptions).toBe('^----!');
    }));

  it('is Timeout on an infinite synchronous source', () => {
    const flood = new Observable((subscriber) => {
      while (!subscriber.closed) subscriber.next(0);
    });
    expect(
      recordEmissions(flood.pipe(countRecords({ timeout: 5 })), { realClock: true }).values[0].stop,
    ).toBe('Timeout');
  });

  it('supports a duration above 2^31 ms', () =>
    runPageMarbles(({ expectStop }) =>
      expectStop(NEVER.pipe(countRecords({ timeout: 2 ** 32 }))).toBe(`${2 ** 32}ms |`, 'Timeout'),
    ));

  it('disables a bound that is Infinity', () =>
    runPageMarbles(({ pages, expectStop }) => {
      const bounds = { idle: Infinity, timeout: Infinity, maxRecords: Infinity, maxBytes: Infinity };
      expectStop(pages('a 9s |').pipe(countRecords(bounds))).toBe('- 9s |', 'Done');
    }));
});

describe.each([
  ['fused', (source) => source],
  ['across another operator', passThrough()],
])('ties between steps, %s', (_, between: any) => {
  const isB = untilRecord(is('b'));
  const [idle, timeout] = [takeRecords({ idle: 4 }), takeRecords({ timeout: 4 })];
  const pass = takeRecords();
  // Each source has b, or its end, at the instant at which both stops hold.
  it.each([
    ['Match', 'Done', 'a---x', isB, pass],
    ['Match', 'MaxRecords', 'a---b', isB, limitRecords(2)],
    ['Match', 'Idle', 'a---b', isB, idle],
    ['Match', 'Timeout', 'a---b', isB, timeout],
    ['Done', 'MaxRecords', 'a---x', limitRecords(2), pass],
    ['Done', 'Idle', 'a---|', idle, pass],
    ['Done', 'Timeout', 'a---|', timeout, pass],
    ['MaxRecords', 'Idle', 'a---b', limitRecords(2), idle],
    ['MaxRecords', 'Timeout', 'a---b', limitRecords(2), timeout],
    ['MaxBytes', 'Idle', 'a---b', takeRecords({ maxBytes: 3 }), idle],
    ['MaxBytes', 'Timeout', 'a---b', takeRecords({ maxBytes: 3 }), timeout],
    ['Idle', 'Timeout', 'a', idle, timeout],
    // A record that is rejected is not consumed, so its other stops do not apply.
    ['MaxBytes', 'the Match of the record that it rejects', 'a---b', isB, takeRecords({ maxBytes: 3 })],
    ['MaxBytes', 'the Done of the record that it rejects', 'a---x', takeRecords({ maxBytes: 3 }), pass],
    [
      'MaxBytes',
      'the MaxRecords of the record that it rejects',
      'a---b',
      limitRecords(2),
      takeRecords({ maxBytes: 3 }),
    ],
  ])('prefers %s to %s, in either order', (stop: any, _other, marbles, one: any, other: any) =>
    runPageMarbles(({ pages, expectStop }) => {
      const source = pages(marbles, { x: { values: ['b'], stop: 'Done' } });
      expectStop(source.pipe(one, between, other) as any).toBe('----|', stop);
      expectStop(source.pipe(other, between, one) as any).toBe('----|', stop);
    }),
  );

  it('prefers MaxRecords to MaxBytes when the count is reached and no more would fit', () => {
    expect(
      getLastEmission(fromRows(['a', 'b', 'c']).pipe(takeRecords({ maxBytes: 6 }), between, limitRecords(2)))
        .stop,
    ).toBe('MaxRecords');
  });
});

describe('ties in one step', () => {
  it('prefers Idle to Timeout when both are due at the same time', () =>
    runPageMarbles(({ cold, expectObservable }) =>
      expectObservable(
        cold('-a-b').pipe(
          countRecords({ idle: 5, timeout: 8 }),
          map(({ stop }) => stop),
        ),
      ).toBe('8ms (s|)', { s: 'Idle' }),
    ));

  it('sets done with Match at the last record of an array, and not of a source that ends later', () => {
    expect(getLastEmission(fromRows([1, 2]).pipe(untilRecord(is(2))))).toMatchObject({
      stop: 'Match',
      done: true,
    });
    expect(getLastEmission(of(1, 2).pipe(untilRecord(is(2)))).done).toBeUndefined();
  });
});

describe('idle', () => {
  const specs = { w: { behind: true }, k: { values: ['k'], behind: true }, e: {} } as const;

  it('does not count while a source connects or reads a backlog', () =>
    runPageMarbles(({ pages, expectStop }) =>
      expectStop(pages('w 9ms k 9ms a', specs).pipe(countRecords({ idle: 3 }))).toBe('23ms |', {
        stop: 'Idle',
        value: 2,
      }),
    ));

  it('resumes its remaining time after a reconnection', () =>
    runPageMarbles(({ pages, expectStop }) =>
      expectStop(pages('a-w 7ms e', specs).pipe(countRecords({ idle: 5 }))).toBe('13ms |', 'Idle'),
    ));

  it('counts a first record that was dropped before another operator', () =>
    runPageMarbles(({ cold, expectStop }) => {
      const read = cold('---a---b---|').pipe(
        filterRecords(is('b')),
        passThrough(),
        collectRecords({ idle: 5 }),
      );
      expectStop(read).toBe('11ms |', { stop: 'Done', value: ['b'] });
    }));

  it('reads only the available records when it is 0', () =>
    runPageMarbles(({ pages, expectStop }) =>
      expectStop(pages('w-k-a-b', specs).pipe(countRecords({ idle: 0 }))).toBe('----|', {
        stop: 'Idle',
        value: 2,
      }),
    ));

  it('is an error, not a stop, before the store has responded', () =>
    runPageMarbles(({ pages, expectObservable }) => {
      const read = pages('c', { c: { behind: true, connecting: true } }).pipe(
        takeRecords(),
        passThrough(),
        countRecords({ timeout: 3 }),
      );
      expectObservable(read).toBe('---#', {}, expect.objectContaining({ code: 'NO_ANSWER' }));
    }));
});

describe('pages', () => {
  it('move lastOffset and progress even when all their records are dropped', () => {
    const { values } = recordEmissions(fromRows([1, 3, 4, 5], { pageSize: 2 }).pipe(filterRecords(is(4))));
    expect(values).toEqual([
      { $page: true, values: [], offsets: [], lastOffset: 1, progress: 0.5, behind: true },
      { $page: true, values: [4], offsets: [2], lastOffset: 3, progress: 1, stop: 'Done', done: true },
    ]);
  });

  it('give the progress of the records consumed at a stop within them', () => {
    expect(getLastEmission(fromRows([1, 2, 3, 4]).pipe(limitRecords(1))).progress).toBe(0.25);
  });

  it('carry the records before a function threw', () => {
    const { values, error } = recordEmissions(
      fromRows(['1', '2', '{', '4']).pipe(mapRecords((text) => JSON.parse(text))),
    );
    expect(values).toMatchObject([{ values: [1, 2], lastOffset: 1 }]);
    expect([values[0].stop, error.details]).toEqual([undefined, { offset: 2 }]);
  });

  it('keep their stop through structuredClone', () => {
    expect(
      getLastEmission(
        fromRows([1, 2, 3]).pipe(
          limitRecords(2),
          map((page) => structuredClone(page)),
          countRecords(),
        ),
      ).stop,
    ).toBe('MaxRecords');
  });

  it('are not confused with data that has a values key', () => {
    const row = { values: [1, 2, 3], offsets: [0], stop: 'Done' };
    expect(
      getLastEmission(of(row, row).pipe(reduceRecords((count, { values }) => count + values.length, 0)))
        .value,
    ).toBe(6);
  });
});
