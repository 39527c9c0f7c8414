import { once } from 'node:events';
import { createServer } from 'node:http';
import { collectRecords, countRecords, csv, defineSource, json, ndjson, processBuffered } from 'rx-tide';
import { checkSourceContract } from 'rx-tide/testing';
import { BehaviorSubject, lastValueFrom, map } from 'rxjs';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { describeSource } from '../../src/core/source.ts';
import { getIdentity, getReadError, lines, readAll } from '../support/reading.ts';

const ROWS = Array.from({ length: 250 }, (_, id) => ({ id, region: `r${id % 3}` }));

/** A columnar source that cannot seek. */
function createColumnarSource(rows = ROWS) {
  return defineSource({
    name: 'columnar',
    getContentHash: () => JSON.stringify(rows),
    *read({ needsRows }) {
      for (let start = 0; start < rows.length; start += 100) {
        const part = rows.slice(start, start + 100);
        yield {
          rowCount: part.length,
          rows: needsRows ? part : undefined,
          getColumn: (name) =>
            name === 'id'
              ? { type: 'float64' as const, values: Float64Array.from(part, ({ id }) => id) }
              : {
                  type: 'dictionary' as const,
                  codes: Int32Array.from(part, ({ id }) => id % 3),
                  dictionary: ['r0', 'r1', 'r2'],
                },
        };
      }
    },
  });
}

describe.each([
  ['a columnar source', createColumnarSource],
  [
    'csv',
    (rows = ROWS) => csv(`id,region\n${lines(rows.length, (index) => Object.values(rows[index]).join())}`),
  ],
  ['ndjson', (rows = ROWS) => ndjson(lines(rows.length, (index) => JSON.stringify(rows[index])))],
  ['json', (rows = ROWS) => json(JSON.stringify(rows))],
])('%s', (_, createSource: any) => {
  checkSourceContract(createSource, {
    expectedRows: ROWS,
    createChangedSource: () => createSource(ROWS.slice(1)),
    test: it,
  });
});

describe('a paginated API', () => {
  async function startApi() {
    const requests = [];
    const server = createServer((request, response) => {
      const query = Object.fromEntries(new URL(request.url, 'http://localhost').searchParams);
      requests.push(query);
      const fields = query.fields?.split(',') ?? ['id', 'region'];
      response.end(JSON.stringify(ROWS.slice(+query.offset, +query.offset + 100), fields));
    }).listen(0, '127.0.0.1');
    await once(server, 'listening');
    onTestFinished(() => server.close().closeAllConnections());
    const createSource = (after?) =>
      defineSource<(typeof ROWS)[number]>({
        name: 'orders',
        after,
        async *read({ after: start, columns, needsRows, signal }) {
          const fields = needsRows ? '' : `&fields=${columns.join()}`;
          for (let offset = start + 1; offset < ROWS.length; offset += 100) {
            const response = await fetch(
              `http://127.0.0.1:${(server.address() as any).port}/?offset=${offset}${fields}`,
              { signal },
            );
            yield { offset, rows: await response.json() };
          }
        },
      });
    return { requests, createSource };
  }

  it('satisfies the contract', async () =>
    checkSourceContract((await startApi()).createSource, { expectedRows: ROWS }));

  it('receives the fields of a request and the offset to resume from', async () => {
    const { requests, createSource } = await startApi();
    const { rows } = await processBuffered(createSource(199), {
      aggregate: { total: { op: 'sum', field: 'id' } },
    });
    expect(rows).toEqual([{ total: ((200 + 249) * 50) / 2 }]);
    expect(requests).toEqual([{ offset: '200', fields: 'id' }]);
  });

  it('is asked for no page beyond a stop', async () => {
    const { requests, createSource } = await startApi();
    expect(await lastValueFrom(createSource().pipe(countRecords({ maxRecords: 150 })))).toMatchObject({
      lastOffset: 149,
    });
    expect(requests).toHaveLength(2);
  });
});

describe('defineSource', () => {
  it('requests no batch while paused', () => {
    const paused = new BehaviorSubject(false);
    let batchCount = 0;
    function* read() {
      for (;;) yield [++batchCount];
    }
    const subscription = describeSource(defineSource({ name: 'endless', read }))
      .open({ paused })
      .subscribe(({ lastOffset }) => lastOffset === 0 && paused.next(true));
    expect(batchCount).toBe(1);
    subscription.unsubscribe();
  });

  it('counts idle time after caughtUp, and then aborts the signal and closes the iterator', async () => {
    const onClose = vi.fn();
    async function* read({ signal }) {
      try {
        yield { rows: [1, 2], caughtUp: true };
        await once(signal, 'abort');
        yield [3];
      } finally {
        onClose();
      }
    }
    expect(
      await lastValueFrom(defineSource({ name: 'live', read }).pipe(collectRecords({ idle: 5 }))),
    ).toMatchObject({ value: [1, 2], stop: 'Idle' });
    await vi.waitFor(() => expect(onClose).toHaveBeenCalledOnce());
  });

  it('has an identity that covers the name, the content and the options, and verifies it', async () => {
    let version = 'v1';
    const createSource = (name, options = {}) =>
      defineSource({
        name,
        options,
        getContentHash: async () => version,
        read: ({ contentHash }) => [[contentHash]],
      });
    const identity = await getIdentity(createSource('a'));
    expect([
      await getIdentity(createSource('b')),
      await getIdentity(createSource('a', { limit: 1 })),
    ]).not.toContain(identity);
    expect((await readAll(createSource('a'), { identity })).rows).toEqual(['v1']);
    version = 'v2';
    expect(await getReadError(createSource('a'), { identity })).toMatchObject({ code: 'SOURCE_CHANGED' });
    version = null;
    await expect(getIdentity(createSource('a'))).rejects.toThrow('the content hash must be');
  });

  it('emits the records before an error, and then the error', async () => {
    const error = new Error('503');
    async function* read() {
      yield [1];
      throw error;
    }
    expect(await readAll(defineSource({ name: 'failing', read }))).toMatchObject({ rows: [1], error });
  });

  it.each([
    [{ id: 1 }, /unknown key "id"/],
    [undefined, /expected an array or an object/],
    [{ rows: undefined }, /rows must be an array/],
    [{ offset: 0, rows: [2] }, /offset must be an integer of at least 1, not 0/],
    [{ rowCount: 2, rows: [2] }, /rowCount is 2/],
    [{ rowCount: 2 }, /rowCount is 2/],
  ])('rejects the batch %j', async (batch: any, message) =>
    expect(await getReadError(defineSource({ name: 'invalid', read: () => [[1], batch] }))).toMatchObject({
      code: 'INVALID_BATCH',
      message: expect.stringMatching(message),
    }),
  );

  it.each([[undefined], [[1, 2, 3]], [{ type: 'float64', values: Float64Array.of(1, 2) }]])(
    'rejects the column %j in a batch of three rows',
    async (column: any) => {
      const source = defineSource({
        name: 'invalid',
        read: () => [{ rowCount: 3, getColumn: () => column }],
      });
      await expect(
        processBuffered(source, { aggregate: { sum: { op: 'sum', field: 'x' } } }),
      ).rejects.toMatchObject({
        code: 'INVALID_BATCH',
        message: expect.stringContaining('getColumn("x") must return a column of at least 3 cells'),
      });
    },
  );

  it.each([{}, { name: 'a' }, { name: 'a', read: () => [], resume: true }])(
    'rejects the definition %j',
    (definition: any) =>
      expect(() => defineSource(definition)).toThrow(expect.objectContaining({ code: 'INVALID_OPTION' })),
  );
});

describe('checkSourceContract', () => {
  const define = (overrides) => () => defineSource({ name: 'broken', read: () => [ROWS], ...overrides });

  it.each([
    [
      'seeks without reporting the offset',
      define({ read: ({ after }) => [ROWS.slice(after + 1)] }),
      'resumes after an offset',
    ],
    [
      'omits a requested column',
      define({ read: ({ needsRows }) => [needsRows ? ROWS : ROWS.map(({ id }) => ({ id }))] }),
      'requested column',
    ],
    [
      'ignores needsRows',
      define({ read: ({ columns }) => [JSON.parse(JSON.stringify(ROWS, columns))] }),
      'complete rows',
    ],
    ['has a constant hash', define({ getContentHash: () => 'constant' }), 'identity'],
    ['has no backpressure', () => define({})().pipe(map((page) => page)), 'paused'],
  ])('rejects a source that %s', async (_, createSource: any, title) =>
    expect(
      checkSourceContract(createSource, { expectedRows: ROWS, createChangedSource: createSource }),
    ).rejects.toThrow(title),
  );
});
