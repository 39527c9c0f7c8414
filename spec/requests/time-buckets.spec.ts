import * as fc from 'fast-check';
import { fromRows, predict, processBuffered, processStream, requestHash } from 'rx-tide';
import { map, Subject } from 'rxjs';
import { TestScheduler } from 'rxjs/testing';
import { describe, expect, expectTypeOf, it } from 'vitest';

const n = { op: 'count' } as const;
const BASE = Date.UTC(2026, 2, 1, 10);

async function countByDate(times, grouper, rest = {}) {
  const request = { groupBy: [{ op: 'date', field: 'at', ...grouper }], aggregate: { n }, ...rest };
  const { rows } = await processBuffered(fromRows(times.map((at) => ({ at }))), request as any);
  return rows.map((row: any) => [row.at, row.n]);
}

describe('the date grouper', () => {
  it.each([
    [{ unit: 'second' }, '2026-05-14T10:37:48', '2026-05-14T10:37:48Z'],
    [{ unit: 'second', step: 10 }, '2026-05-14T10:37:40', '2026-05-14T10:37:40Z'],
    [{ unit: 'minute', step: 15 }, '2026-05-14T10:30', '2026-05-14T10:30Z'],
    [{ unit: 'hour', step: 6 }, '2026-05-14T06:00', '2026-05-14T06:00Z'],
    [{ unit: 'day' }, '2026-05-14', '2026-05-14'],
    [{ unit: 'week' }, '2026-W20', '2026-05-11'],
    [{ unit: 'month', step: 6 }, '2026-01', '2026-01-01'],
    [{ unit: 'quarter' }, '2026-Q2', '2026-04-01'],
    [{ unit: 'year', step: 10 }, '2020', '2020-01-01'],
  ])('labels %j by its start', async (grouper, label, start) => {
    const times = ['2026-05-14T10:37:48.900Z'];
    expect(await countByDate(times, grouper)).toEqual([[label, 1]]);
    expect(await countByDate(times, { ...grouper, key: 'epoch' })).toEqual([[Date.parse(start), 1]]);
  });

  it('types an epoch key as a number, and a label as a string', async () => {
    const { rows } = await processBuffered(fromRows([{ at: BASE }]), {
      groupBy: [
        { op: 'date', field: 'at', unit: 'second', key: 'epoch', fill: true },
        { op: 'date', field: 'at', unit: 'day', as: 'day' },
      ],
    });
    expectTypeOf(rows[0]!.at).toEqualTypeOf<number | null>();
    expectTypeOf(rows[0]!.day).toEqualTypeOf<string | null>();
    expect(rows).toEqual([{ at: BASE, day: '2026-03-01' }]);
  });

  it('rejects a step or an epoch key for a weekday', () => {
    const getPath = (params) =>
      predict({ groupBy: [{ op: 'date', field: 'at', unit: 'weekday', ...params }] }).errors[0]?.path;
    expect([getPath({ step: 2 }), getPath({ key: 'epoch' })]).toEqual(['groupBy[0].step', 'groupBy[0].key']);
  });

  it('leaves the defaults out of the hash', () => {
    const grouper = { op: 'date', field: 'at', unit: 'hour' };
    expect(requestHash({ groupBy: [{ ...grouper, step: 1, key: 'label', fill: false }] })).toBe(
      '27894144497dec796289a165383961bc',
    );
  });
});

describe('a clock change', () => {
  it('makes two buckets of the repeated hour', async () => {
    const times = ['06:30', '07:30', '08:30'].map((time) => `2021-11-07T${time}:00Z`);
    expect(await countByDate(times, { unit: 'hour' }, { timeZone: 'America/Chicago' })).toEqual([
      ['2021-11-07T01:00-05:00', 1],
      ['2021-11-07T01:00-06:00', 1],
      ['2021-11-07T02:00', 1],
    ]);
  });

  it.each([[[]], [['at']]])('orders and fills the repeated minutes by time, with sort %j', async (sort) => {
    const times = ['2021-10-31T01:10:00Z', '2021-10-31T00:30:00Z'];
    const grouper = { unit: 'minute', step: 20, fill: true };
    expect(await countByDate(times, grouper, { timeZone: 'Europe/Paris', sort })).toEqual([
      ['2021-10-31T02:20+02:00', 1],
      ['2021-10-31T02:40+02:00', 0],
      ['2021-10-31T02:00+01:00', 1],
    ]);
  });

  it('agrees with Temporal on filled buckets around a change', async () => {
    const changes = fc.constantFrom(
      ['America/Chicago', '2021-11-07T07:00Z'],
      ['America/Chicago', '2021-03-14T08:00Z'],
      ['Europe/Paris', '2021-10-31T01:00Z'],
      ['Australia/Lord_Howe', '2021-04-03T15:00Z'],
      ['America/Sao_Paulo', '2018-02-18T02:00Z'],
      ['Pacific/Auckland', '2021-09-25T14:00Z'],
    );
    const minutes = fc.array(fc.integer({ min: -150, max: 150 }), { minLength: 1 });
    await fc.assert(
      fc.asyncProperty(changes, minutes, async ([timeZone, change], offsets) => {
        const times = offsets.map((offset) => Date.parse(change) + offset * 60_000);
        const starts = times.map(
          (time) =>
            Temporal.Instant.fromEpochMilliseconds(time)
              .toZonedDateTimeISO(timeZone)
              .round({ smallestUnit: 'minute', roundingIncrement: 15, roundingMode: 'floor' })
              .epochMilliseconds,
        );
        const expected: number[][] = [];
        for (let start = Math.min(...starts); start <= Math.max(...starts); start += 15 * 60_000)
          expected.push([start, starts.filter((other) => other === start).length]);
        const grouper = { unit: 'minute', step: 15, key: 'epoch', fill: true };
        expect(await countByDate(times, grouper, { timeZone })).toEqual(expected);
      }),
      { numRuns: 40 },
    );
  });

  it('resumes a state of release 0.1.0', async () => {
    const records = ['06:30', '07:30', '08:30'].map((time) => ({ at: `2021-11-07T${time}:00Z` }));
    const request = {
      groupBy: [{ op: 'date', field: 'at', unit: 'hour' }],
      aggregate: { n },
      timeZone: 'America/Chicago',
    } as const;
    const { rows } = await processBuffered(fromRows(records), request, {
      resume: JSON.parse(
        String.raw`{"version":1,"requestHash":"0c24b270d147844a882f7af68214839b","components":[],"identity":null,"lastOffset":0,"stop":"Done","progress":1,"pass":0,"firstEnding":null,"selection":[[1,1],[]],"issues":[],"dates":[],"statistics":[{},{}],"result":{"rows":1,"nullKeys":[0],"keys":[[454513]],"banks":{"counts{}":[1,0]}},"anonymous":true}`,
      ),
    });
    expect(rows.map(({ at }) => at)).toEqual([
      '2021-11-07T01:00-05:00',
      '2021-11-07T01:00-06:00',
      '2021-11-07T02:00',
    ]);
  });
});

describe('fill', () => {
  it('gives each series every bucket, with a count and sum of 0 and null otherwise', async () => {
    const records = [
      { shop: 'a', at: '2025-12-31', x: 1 },
      { shop: 'b', at: '2026-02-01', x: 2 },
      { shop: 'b', at: null, x: 3 },
    ];
    const { rows, components } = await processBuffered(fromRows(records), {
      groupBy: ['shop', { op: 'date', field: 'at', unit: 'month', fill: true }],
      aggregate: {
        n,
        sum: { op: 'sum', field: 'x' },
        mean: { op: 'mean', field: 'x' },
        p50: { op: 'median', field: 'x' },
      },
    });
    expect(rows.map(Object.values)).toEqual([
      ['a', '2025-12', 1, 1, 1, 1],
      ['a', '2026-01', 0, 0, null, null],
      ['a', '2026-02', 0, 0, null, null],
      ['b', '2025-12', 0, 0, null, null],
      ['b', '2026-01', 0, 0, null, null],
      ['b', '2026-02', 1, 2, 2, 2],
      ['b', null, 1, 3, 3, 3],
    ]);
    expect(components!.groups[1]!.operator).toEqual({ keys: 3 });
  });

  it('fills the bins of a range', async () => {
    const request = {
      groupBy: [{ op: 'range', field: 'x', width: 0.1, fill: true }],
      aggregate: { n },
    } as const;
    const { rows } = await processBuffered(fromRows([{ x: 0.3 }, { x: -0.05 }]), request);
    expect(rows.map(Object.values)).toEqual([
      [-0.1, 1],
      [0, 0],
      [0.1, 0],
      [0.2, 0],
      [0.3, 1],
    ]);
    expect((await processBuffered(fromRows([] as { x: number }[]), request)).rows).toEqual([]);
  });

  it('emits only the new and changed buckets as deltas', () => {
    const records$ = new Subject<{ x: number }>();
    const request = {
      groupBy: [{ op: 'range', field: 'x', width: 1, fill: true }],
      aggregate: { n },
    } as const;
    const upserts: unknown[] = [];
    const subscription = records$
      .pipe(processStream(request, { emit: 'deltas', every: 0 }))
      .subscribe(
        (chunk) =>
          chunk.upserts.length > 0 &&
          upserts.push(chunk.upserts.map(({ x, n: count }) => `${x}:${count}`).sort()),
      );
    for (const x of [1, 4, 2, 0]) records$.next({ x });
    subscription.unsubscribe();
    expect(upserts).toEqual([['1:1'], ['2:0', '3:0', '4:1'], ['2:1'], ['0:1']]);
  });

  it('covers the whole window, and moves with it while the source is idle', () => {
    const scheduler = new TestScheduler((actual, expected) => expect(actual).toEqual(expected));
    scheduler.run(({ cold, expectObservable }) => {
      const chunks$ = cold('10s a', { a: { at: 10_000 } }).pipe(
        processStream(
          {
            window: { field: 'at', size: 3000, step: 1000 },
            groupBy: [{ op: 'date', field: 'at', unit: 'second', key: 'epoch', fill: true }],
            aggregate: { n },
          },
          { every: 0 },
        ),
        map(({ rows }) => rows.map((row) => `${row.at! / 1000}:${row.n}`).join(' ')),
      );
      expectObservable(chunks$, '13500ms !').toBe('e 9999ms a 999ms b 999ms c 999ms d', {
        e: '',
        a: '8:0 9:0 10:1',
        b: '9:0 10:1 11:0',
        c: '10:1 11:0 12:0',
        d: '11:0 12:0 13:0',
      });
    });
  });

  it('fails with TOO_MANY_GROUPS past the limits', async () => {
    await expect(
      countByDate(['1990-01-01', '2026-01-01'], { unit: 'second', fill: true }),
    ).rejects.toMatchObject({
      code: 'TOO_MANY_GROUPS',
      message: expect.stringContaining('from "1990-01-01T00:00:00" makes more than 1000000 buckets'),
    });
    const request = { groupBy: [{ op: 'range', field: 'x', width: 1, fill: true }] } as const;
    await expect(
      processBuffered(fromRows([{ x: 0 }, { x: 10 }]), request, { limits: { groups: 10 } }),
    ).rejects.toMatchObject({ code: 'TOO_MANY_GROUPS' });
  });
});
