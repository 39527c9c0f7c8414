import * as fc from 'fast-check';
import {
  concatPages,
  csv,
  fromRows,
  limitRecords,
  processBuffered,
  processStream,
  takeRecords,
} from 'rx-tide';
import { asyncScheduler, from, map, NEVER, take, tap } from 'rxjs';
import { describe, expect, it } from 'vitest';
import { passThrough, getRejection, runPageMarbles, recordEmissions } from '../support/reads.ts';
import {
  createAllAggregates,
  collectChunks,
  expectClose,
  getResultRows,
  arbitraryRows,
} from '../support/requests.ts';

const n = { op: 'count' } as const;
const sum = { op: 'sum', field: 'x' } as const;
const getKeys = async (values, grouper: any = 'x', more = {}) =>
  (
    await getResultRows(
      values.map((x) => ({ x })),
      { groupBy: [grouper], aggregate: { n }, ...more },
    )
  ).map((row) => [row.x, row.n]);

describe('chunks', () => {
  const request = { where: 'y != 3', groupBy: ['key'], aggregate: createAllAggregates() };

  it('end with the buffered result to the bit, for any page size and for plain values', () =>
    fc.assert(
      fc.asyncProperty(arbitraryRows, fc.integer({ min: 1, max: 70 }), async (rows, pageSize) => {
        const buffered = await processBuffered(fromRows(rows), request);
        for (const source of [fromRows(rows, { pageSize }), from(rows)]) {
          const {
            rows: getLastRows,
            components,
            issues,
            overlays,
            stop,
            lastOffset,
          } = (await collectChunks(source, request)).at(-1);
          expect({ rows: getLastRows, components, issues, overlays, stop, lastOffset }).toEqual(buffered);
        }
      }),
      { numRuns: 40 },
    ));

  it('have correct aggregates for the rows so far, with the median absent', async () => {
    const rows = Array.from({ length: 2000 }, (_, index) => ({
      key: (index * 7) % 300,
      x: (index * 37) % 101,
    }));
    const chunks = await collectChunks(fromRows(rows, { pageSize: 150 }), {
      groupBy: ['key'],
      aggregate: { n, sum, p50: { op: 'median', field: 'x' } },
    });
    for (const chunk of chunks.slice(0, -1)) {
      const seen = rows.slice(0, chunk.lastOffset + 1);
      const total = (some) => some.reduce((sofar, { x }) => sofar + x, 0);
      const keys = [...new Set(seen.map(({ key }) => key))].sort((left, right) => left - right);
      const groups = keys.map((key) => seen.filter((row) => row.key === key));
      expect(chunk.rows).toStrictEqual(
        groups.map((group) => ({ key: group[0].key, n: group.length, sum: total(group) })),
      );
      expect(chunk.components.aggregate.sum.operator.value).toBe(total(seen));
      expect(chunk.components.aggregate.p50).toEqual({
        mergeability: 'none',
        n: seen.length,
        nNull: 0,
        operator: null,
      });
      expect(Object.keys(chunk).filter((key) => ['stop', 'overlays', 'returned'].includes(key))).toEqual([]);
    }
    expect(chunks.map(({ sequence }) => sequence)).toEqual([...chunks.keys()]);
    expect(chunks.at(-1)).toMatchObject({
      stop: 'Done',
      progress: 1,
      returned: { columns: ['key', 'n', 'sum', 'p50'], precision: null },
    });
  });

  it.each([{}, { return: { precision: 2 } }, { sort: ['top'] }])(
    'keep the identity of unchanged rows, and never change, with %j',
    async (more) => {
      const rows = [
        { k: 'b', x: 5 },
        { k: 'c', x: 6 },
        { k: 'b', x: 1 },
        { k: 'a', x: 1 },
        { k: 'c', x: 9 },
      ];
      const copies: unknown[] = [];
      const source = fromRows(rows, { pageSize: 2 });
      const running = processStream(
        { groupBy: ['k'], aggregate: { top: { op: 'max', field: 'x' } }, ...more },
        { every: 0 },
      );
      const chunks = recordEmissions<any>(
        source.pipe(
          running,
          tap((chunk) => copies.push(structuredClone(chunk))),
        ),
      ).values;
      expect(chunks).toEqual(copies);
      expect(chunks[2].rows[1]).toBe(chunks[0].rows[0]);
      expect(chunks[1].rows[2]).toBe(chunks[0].rows[1]);
      expect(chunks[2].rows[2]).toEqual({ k: 'c', top: 9 });
    },
  );

  it('are throttled: the first at once, the latest never lost, and the last without delay', () =>
    runPageMarbles(({ pages, expectObservable }) => {
      const counts = pages('-abc 17ms de|').pipe(
        processStream({ aggregate: { n } }, { every: 10 }),
        map(({ rows }) => String(rows[0].n)),
      );
      expectObservable(counts).toBe('01 9ms 3 9ms 4-(5|)');
    }));

  it('have an empty result for a live source that has nothing yet', () =>
    runPageMarbles(({ pages, expectObservable }) => {
      const rows = pages('w-e', { w: { behind: true }, e: {} }).pipe(
        processStream({ aggregate: { n } }),
        map((chunk) => chunk.rows),
      );
      expectObservable(rows).toBe('z-z', { z: [{ n: 0 }] });
    }));

  it('cover the rows consumed at any stop, in every class', () =>
    runPageMarbles(({ pages, expectStop }) => {
      const source = pages('-a', { a: [{ x: 1 }, { x: 2 }, { x: 9 }] });
      const median = processStream({ aggregate: { p50: { op: 'median', field: 'x' } } });
      expectStop(source.pipe(takeRecords({ idle: 3 }), median)).toBe('----|', {
        stop: 'Idle',
        rows: [{ p50: 2 }],
      });
      expectStop(source.pipe(limitRecords(2), median)).toBe('-|', {
        stop: 'MaxRecords',
        rows: [{ p50: 1.5 }],
        lastOffset: 1,
      });
    }));

  it('never end in a stop when the read was cut short', async () => {
    expect(
      (
        await getRejection(
          fromRows([{}, {}], { pageSize: 1 }).pipe(take(1), processStream({ aggregate: { n } })),
        )
      ).code,
    ).toBe('MISSING_STOP');
  });
});

describe('groups', () => {
  it('come in key order, with numbers before text and null last', async () => {
    expect(await getKeys(['b', null, 10, '😀', 9, undefined, 'B', '\uffff', NaN, -0, 0])).toEqual([
      [0, 2],
      [9, 1],
      [10, 1],
      ['B', 1],
      ['b', 1],
      ['\uffff', 1],
      ['😀', 1],
      [null, 3],
    ]);
  });

  it('treat __proto__ as ordinary, and composed text as one key', async () => {
    expect(await getKeys(['__proto__', 'e\u0301', 'é'])).toEqual([
      ['__proto__', 1],
      ['é', 2],
    ]);
    const [row] = await getResultRows([JSON.parse('{"__proto__":"a"}'), {}], {
      groupBy: ['__proto__'],
      aggregate: { constructor: { op: 'count', field: 'toString' } },
    });
    expect(Object.entries(row)).toEqual([
      ['__proto__', 'a'],
      ['constructor', 0],
    ]);
  });

  it('join a number and its exact text, as files that are typed one by one return them', async () => {
    const files = concatPages(csv('x\n10001\n501\n'), csv('x\n10001\n00501\n'));
    const { rows, components } = await processBuffered(files, {
      groupBy: ['x'],
      aggregate: {
        n,
        exact: { op: 'distinctCount', field: 'x' },
        about: { op: 'approxDistinct', field: 'x' },
      },
    });
    expect(rows).toMatchObject([
      { x: 501, n: 1 },
      { x: 10_001, n: 2 },
      { x: '00501', n: 1 },
    ]);
    expect(components!.aggregate).toMatchObject({
      exact: { operator: { value: 3 } },
      about: { operator: { value: 3 } },
    });
  });

  it('distinguish many similar strings', async () => {
    const texts = Array.from({ length: 30_000 }, (_, index) => `a${index % 150}-same`);
    expect(new Set((await getKeys(texts)).map(([, count]) => count))).toEqual(new Set([200]));
  });

  it('are counted and in order in every chunk, whichever characters distinguish them and whenever they appear', async () => {
    const text = fc.string({ unit: fc.constantFrom('a', 'b', 'q', '\uff21', '😀'), maxLength: 6 });
    const keys = fc.array(fc.oneof({ arbitrary: text, weight: 40 }, fc.constant(null)), {
      minLength: 1,
      maxLength: 400,
      size: 'max',
    });
    const inOrder = ([one], [other]) =>
      one === null ? 1 : other === null ? -1 : Buffer.from(one).compare(Buffer.from(other));
    await fc.assert(
      fc.asyncProperty(keys, async (known) => {
        const rows = Array.from({ length: 1200 }, (_, at) => ({
          x: known[((at * at * 7919) % 10_007) % Math.min(known.length, 1 + (at >> 1))],
        }));
        const chunks: any[] = [];
        await fromRows(rows, { pageSize: 150 })
          .pipe(processStream({ groupBy: ['x'], aggregate: { n } }, { every: 0 }))
          .forEach((chunk) => chunks.push(chunk));
        expect(chunks).toHaveLength(8);
        for (const chunk of chunks) {
          const counts = new Map();
          for (const { x } of rows.slice(0, chunk.lastOffset + 1)) counts.set(x, (counts.get(x) ?? 0) + 1);
          expect(chunk.rows).toStrictEqual([...counts].sort(inOrder).map(([x, count]) => ({ x, n: count })));
        }
      }),
      { numRuns: 40 },
    );
  });

  it('are right for more heavily used names than there are fast paths', async () => {
    for (let name = 0; name < 20; name++) {
      const rows = Array.from({ length: 11_000 }, (_, index) => ({ [`k${name}`]: index }));
      expect((await getResultRows(rows, { groupBy: [`k${name}`] })).at(-1)).toEqual(rows.at(-1));
    }
  });

  it('are rejected past the limit', async () => {
    const error = await getRejection(
      getResultRows([{ x: 1 }, { x: 2 }, { x: 3 }], { groupBy: ['x'] }, { limits: { groups: 2 } }),
    );
    expect(error).toMatchObject({
      code: 'TOO_MANY_GROUPS',
      message: expect.stringMatching(/"x".*limits\.groups/),
    });
  });

  it.each([
    { aggregate: { m: { op: 'median', field: 'x' } } },
    { aggregate: { m: { op: 'mode', field: 'x' } } },
    { sort: ['x'] },
  ])('limit what %j keeps', async (request) => {
    const rows = Array.from({ length: 101 }, (_, x) => ({ x }));
    expect((await getRejection(getResultRows(rows, request, { limits: { bufferedValues: 100 } }))).code).toBe(
      'TOO_MANY_VALUES',
    );
  });

  it('count a buffered row by its width', async () => {
    const sorted = (width) => {
      const more = Object.fromEntries(Array.from({ length: width }, (_, index) => [`c${index}`, 0.5]));
      const rows = Array.from({ length: 100 }, (_, x) => ({ x, ...more }));
      return getResultRows(rows, { sort: ['x'] }, { limits: { bufferedValues: 5000 } });
    };
    expect(await sorted(10)).toHaveLength(100);
    expect((await getRejection(sorted(100))).code).toBe('TOO_MANY_VALUES');
  });

  it('return one row without groupBy, even for no input', async () => {
    expect(await getResultRows([], { aggregate: { n, sum, mean: { op: 'mean', field: 'x' } } })).toEqual([
      { n: 0, sum: 0, mean: null },
    ]);
    expect(await getResultRows([], { groupBy: ['x'], aggregate: { n } })).toEqual([]);
  });
});

describe('dates', () => {
  const day = { op: 'date', field: 'x', unit: 'day' };

  it('bucket an instant in the time zone, and take the rest as written', async () => {
    const values = [
      '2024-03-01T02:00:00Z',
      new Date('2024-03-01T04:59:00Z'),
      Date.UTC(2024, 2, 1, 5),
      '2024-03-01T00:30:00',
      '1 Mar 2024',
    ];
    expect(await getKeys(values, day, { timeZone: 'America/New_York' })).toEqual([
      ['2024-02-29', 2],
      ['2024-03-01', 3],
    ]);
  });

  it('follow a change of the clocks within a day', async () => {
    const hours = await getKeys(
      ['2024-03-10T06:30:00Z', '2024-03-10T07:30:00Z'],
      { ...day, unit: 'hour' },
      { timeZone: 'America/New_York' },
    );
    expect(hours).toEqual([
      ['2024-03-10T01:00', 1],
      ['2024-03-10T03:00', 1],
    ]);
  });

  it.each([
    [1_709_251_200, 's', '2024-03-01'],
    [45_352, 'spreadsheet', '2024-03-01'],
    [2024, 'year', '2024-01-01'],
    [5, 'ms', '1970-01-01'],
  ])('reject %d, which would fall in 1970, unless epoch is %s', async (number, epoch, key) => {
    expect(await getRejection(getKeys([number], day))).toMatchObject({
      code: 'INVALID_VALUE',
      details: { option: 'epoch' },
    });
    expect(await getKeys([number], { ...day, epoch })).toEqual([[key, 1]]);
  });

  it('take a number in 1970 among others, and emit nothing until that is known', async () => {
    const chunks = await collectChunks(from([{ x: 0 }, { x: Date.UTC(1985, 0) }]), { groupBy: [day] });
    expect(chunks[0].rows).toEqual([{ x: '1970-01-01' }, { x: '1985-01-01' }]);
  });
});

describe('fields', () => {
  it('may be dotted paths, and a key with the dot in its name wins', async () => {
    const rows = [{ a: { b: 1 } }, { a: { b: 100 }, 'a.b': 2 }, { a: null }, { a: 'text' }, null, 5];
    expect(await getResultRows(rows, { aggregate: { sum: { op: 'sum', field: 'a.b' } } })).toEqual([
      { sum: 3 },
    ]);
  });

  it('return the same result when another operator has dropped the pushdown', async () => {
    const file = csv('Region;Price\nCA;1,5\nNY;NA\nCA;2,25\n');
    const request = { groupBy: ['region'], aggregate: { sum: { op: 'sum', field: 'price' } } } as const;
    const result = await processBuffered(file, request);
    expect(result.rows).toEqual([
      { region: 'CA', sum: 3.75 },
      { region: 'NY', sum: 0 },
    ]);
    expect(await processBuffered(file.pipe(passThrough()), request)).toEqual(result);
  });

  it('are rejected when no record has them and one has nearly their name, and else reported', async () => {
    const getSum = (field, more = {}) =>
      processBuffered(fromRows([{ price: 1 }]), { aggregate: { sum: { op: 'sum', field } }, ...more });
    expect(await getRejection(getSum('pirce'))).toMatchObject({
      code: 'UNKNOWN_COLUMN',
      details: { nearest: 'price' },
    });
    expect((await getSum('pirce', { onInvalid: 'skip' })).issues).toEqual([
      {
        code: 'UNKNOWN_COLUMN',
        field: 'pirce',
        count: 1,
        message: 'No record has a field "pirce". Did you mean "price"?',
      },
    ]);
    expect(await getSum('discount')).toMatchObject({ rows: [{ sum: 0 }], issues: [{ field: 'discount' }] });
  });
});

describe('values that cannot be used', () => {
  const rows = [
    { x: '12.5', y: 1 },
    { x: 'NA', y: {} },
    { x: 'oops', y: 2 },
    { x: Infinity, y: 3 },
    { x: true },
  ];
  const request = { where: 'x > 0 || y != 9', aggregate: { sum, ys: { op: 'sum', field: 'y' } } } as const;

  it.each([1, 2, 9])('fail at the earliest, in pages of %i', async (pageSize) => {
    const error = await getRejection(processBuffered(fromRows(rows, { pageSize }), request));
    expect(error).toMatchObject({ code: 'INVALID_VALUE', details: { field: 'y', offset: 1 } });
  });

  it('name the line and the fix in a file', async () => {
    const error = await getRejection(processBuffered(csv('x\n1\n\n1.5.1\n'), { aggregate: { sum } }));
    expect(error.message).toBe(
      `Line 4, column "x": "1.5.1" is not a number. Fix the cell, or set onInvalid: 'skip'.`,
    );
  });

  it('are null when skipped, and each is counted once', async () => {
    const result = await processBuffered(fromRows(rows), { ...request, onInvalid: 'skip' });
    expect(result.rows).toEqual([{ sum: 12.5, ys: 6 }]);
    expect(result.issues).toMatchObject([
      { field: 'x', count: 3 },
      { field: 'y', count: 1 },
    ]);
    expect(result.components!.aggregate.sum).toMatchObject({ n: 1, nNull: 4 });
  });
});

describe('requests that return rows', () => {
  const rows = Array.from({ length: 5000 }, (_, id) => ({ id, x: id % 7 === 0 ? null : (id * 31) % 50 }));

  it('join throttled chunks and drop none', () =>
    runPageMarbles(({ pages, expectObservable }) => {
      const appended = pages('-abc 17ms |').pipe(
        processStream({}, { every: 10 }),
        map(({ kind, rows: added }) => [kind, ...added].join()),
      );
      expectObservable(appended).toBe('zx 9ms y 9ms (z|)', { x: 'append,a', y: 'append,b,c', z: 'append' });
    }));

  it.each([1, 3, 1000])(
    'stop the scan at the limit, in pages of %i, before a later bad value',
    async (pageSize) => {
      const input = [{ x: 0 }, { x: 1 }, { x: 2 }, { x: 'bad' }];
      expect(
        await processBuffered(fromRows(input, { pageSize }), { where: 'x > 0', limit: 2 }),
      ).toMatchObject({
        rows: [{ x: 1 }, { x: 2 }],
        stop: 'MaxRecords',
        lastOffset: 2,
        components: { run: { total: 3, filtered: 2 }, filters: [{ op: 'where', nIn: 3, nOut: 2 }] },
      });
    },
  );

  it('sort numbers by value, and before the words among them', async () => {
    const sorted = async (cells, desc, limit = 0) => {
      const source = csv(`k,x\n${cells.map((cell) => `a,${cell}\n`).join('')}`);
      return (await processBuffered(source, { sort: [{ field: 'x', desc }], limit })).rows.map(({ x }) => x);
    };
    const cells = ['10', '', '9.50', '-', '100', 'tbd', '-2'];
    expect(await sorted(cells, false)).toEqual(['-2', '9.50', '10', '100', '-', 'tbd', null]);
    expect(await sorted(cells, true)).toEqual(['100', '10', '9.50', '-2', 'tbd', '-', null]);
    expect(await sorted(['9', 'NA', '10'], true, 1)).toEqual([10]);
  });

  it('are matched by a number in the format of the file', async () => {
    const source = csv('k,price,off\na,$3.00,1.1%\nb,$4.00,5%\nc,$5.00,7%\n');
    const { rows: found } = await processBuffered(source, { where: 'price == "$4.00" || off in ["1.1%"]' });
    expect(found.map(({ k }) => k)).toEqual(['a', 'b']);
  });

  it.each([0, 10, 4500])(
    'sort stably with nulls last, and come at the end unless there is a limit: %i',
    async (limit) => {
      const chunks = await collectChunks(fromRows(rows), { sort: [{ field: 'x', desc: true }], limit });
      expect(chunks[0].rows).toHaveLength(Math.min(limit, 1000));
      expect(chunks.at(-1).rows).toEqual(
        rows.toSorted((left, right) => (right.x ?? -1) - (left.x ?? -1)).slice(0, limit || undefined),
      );
    },
  );

  it('come in chunks of bounded size, however long the interval', async () => {
    const chunks = await collectChunks(fromRows(Array(200_000).fill({})), {}, { every: 1e9 });
    expect(chunks.map((chunk) => chunk.rows.length)).toEqual([1000, 50_000, 50_000, 50_000, 49_000]);
  });

  it.each([true, false])(
    'keep the right top rows when a second key breaks the ties, with desc %s',
    async (desc) => {
      const sorted = rows
        .filter(({ x }) => x !== null)
        .sort((left, right) => (desc ? -1 : 1) * (left.x! - right.x!) || right.id - left.id);
      expect(
        await getResultRows(rows, {
          sort: [
            { field: 'x', desc },
            { field: 'id', desc: true },
          ],
          limit: 10,
        }),
      ).toEqual(sorted.slice(0, 10));
    },
  );

  it('add attributes and overlays without modifying the input', async () => {
    const input = [Object.freeze({ x: 0 }), Object.freeze({ x: 4 }), Object.freeze({ x: 5 })];
    const result = await processBuffered(fromRows(input), {
      attributes: { twice: { op: 'formula', expression: 'x * 2' } },
      overlays: { index: { op: 'indexVsPrior', field: 'twice' } },
    });
    expect(result.rows).toEqual([
      { x: 0, twice: 0 },
      { x: 4, twice: 8 },
      { x: 5, twice: 10 },
    ]);
    expect(result.overlays.index).toEqual({
      values: [null, null, 125],
      warnings: [expect.stringContaining('zero')],
    });
  });
});

describe('return', () => {
  it('rounds aggregates but never counts, keys or ids, and sorts on the unrounded', async () => {
    const rows = [...Array.from({ length: 123 }, () => ({ k: 1.234, x: 1 })), { k: 5.678, x: 124 }];
    const request = {
      groupBy: ['k'],
      aggregate: { n, sum },
      sort: [{ field: 'sum', desc: true }],
      return: { precision: 2, columns: ['sum', 'k', 'n'], components: false },
    };
    const result = await processBuffered(fromRows(rows), request);
    expect(JSON.stringify(result.rows)).toBe('[{"sum":120,"k":5.678,"n":1},{"sum":120,"k":1.234,"n":123}]');
    expect(result).not.toHaveProperty('components');
    expect(await getResultRows([{ id: 123_456, x: 0.123 }], { return: { precision: 2 } })).toEqual([
      { id: 123_456, x: 0.12 },
    ]);
  });
});

describe('further passes', () => {
  const attributes = {
    z: { op: 'zscore', field: 'x' },
    square: { op: 'formula', expression: 'z * z' },
    unit: { op: 'normalized', field: 'square' },
  } as const;
  const input = [{ x: 1 }, { x: 2 }, { x: 3 }, { x: 100 }];

  it('cover only the rows of the first, with progress that spans them all', async () => {
    const chunks = await collectChunks(fromRows(input, { pageSize: 1 }).pipe(limitRecords(3)), {
      attributes,
      return: { columns: ['unit'] },
    });
    expectClose(
      chunks.flatMap((chunk) => chunk.rows),
      [{ unit: 1 }, { unit: 0 }, { unit: 1 }],
    );
    const progress = chunks.map((chunk) => chunk.progress);
    expect(progress).toEqual(progress.toSorted((left, right) => left - right));
    expect(progress[0]).toBeCloseTo(1 / 12);
  });

  it('reach where the first timed out, however long they take', () =>
    runPageMarbles(({ expectStop }) => {
      let [now, pass] = [0, 0];
      const scheduler = { now: () => now, schedule: asyncScheduler.schedule.bind(asyncScheduler) };
      const slowing = {
        *[Symbol.iterator]() {
          const cost = 4 * ++pass;
          for (const row of input) yield ((now += cost), row);
        },
      };
      const source = fromRows(slowing, { pageSize: 1 }).pipe(takeRecords({ timeout: 10, scheduler }));
      expectStop(source.pipe(processStream({ attributes, aggregate: { n } }))).toBe('|', {
        stop: 'Timeout',
        rows: [{ n: 3 }],
      });
    }));

  it('reject a source that cannot be read again, before reading it', async () => {
    expect((await getRejection(processBuffered(NEVER, { attributes }))).code).toBe('NOT_REPEATABLE');
  });

  it.each([
    ['other values', [1, 2, 4]],
    ['more rows', [1, 2, 3, null]],
    ['fewer rows', [1, 2]],
  ])('fail when the source returns %s the next time', async (_, later) => {
    const passes = [[1, 2, 3], later, later];
    const shifting = {
      [Symbol.iterator]: () =>
        passes
          .shift()!
          .map((x) => ({ x }))
          .values(),
    };
    expect((await getRejection(processBuffered(fromRows(shifting), { attributes }))).code).toBe(
      'SOURCE_CHANGED',
    );
  });

  it('are not needed for a rank, which buffers', async () => {
    const { rows } = await processBuffered(from([{ x: 9 }, { x: 1 }, { x: 1 }]), {
      attributes: { rank: { op: 'percentileRank', field: 'x' } },
    });
    expect(rows.map(({ rank }) => rank)).toEqual([100, 0, 0]);
  });
});

it('rejects with the reason of an aborted signal', async () => {
  const controller = new AbortController();
  const result = processBuffered(NEVER, {}, { signal: controller.signal });
  controller.abort(new Error('enough'));
  await expect(result).rejects.toThrow('enough');
});
