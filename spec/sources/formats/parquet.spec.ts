import { readFileSync, writeFileSync } from 'node:fs';
import * as fc from 'fast-check';
import { compose, fromRows, memoryCache, processBuffered } from 'rx-tide';
import { readRows } from 'rx-tide/node';
import { readParquet } from 'rx-tide/parquet';
import { lastValueFrom } from 'rxjs';
import { describe, expect, it } from 'vitest';
import { decodeHybrid, expandRun } from '../../../src/sources/parquet/rle.ts';
import { collectRows, createChunkedStream, getReadError, readAll } from '../../support/reading.ts';
import { corruptBytes, serveRanges, writeWithDuckDb } from './support.ts';

const COUNT = { aggregate: { n: { op: 'count' } } };
const SERIES = `select i as id, 'k' || (i // 3000) as key, case when i % 7 > 0 then i / 4 end as price,
  timestamp '2026-01-01' + to_minutes(i) as time, md5(i::text) as note from range(20000) t(i)`;
const writeSeries = async (options = '') =>
  readFileSync(await writeWithDuckDb(SERIES, `row_group_size 4096${options}`));

describe('readParquet', () => {
  it.each([
    ['true', true],
    ['(-128)::tinyint', -128],
    ['4294967295::uinteger', 4_294_967_295],
    ['(-9007199254740991)::bigint', -9_007_199_254_740_991],
    ['9007199254740993::bigint', '9007199254740993'],
    ['(-9223372036854775807)::bigint', '-9223372036854775807'],
    ['18446744073709551615::ubigint', '18446744073709551615'],
    ['1.5::float', 1.5],
    [`'nan'::double`, null],
    [`'-inf'::double`, -Infinity],
    ['0.3::decimal(4, 1)', 0.3],
    ['(-1234567890.12)::decimal(18, 2)', -1_234_567_890.12],
    ['(-0.07)::decimal(38, 20)', -0.07],
    ['123456789012345678901.25::decimal(38, 2)', '123456789012345678901.25'],
    [`date '1969-12-31'`, '1969-12-31'],
    [`'infinity'::date`, 'infinity'],
    [`timestamp '2024-03-01 10:30:00'`, '2024-03-01T10:30:00'],
    [`timestamp '1969-12-31 23:59:59.999999'`, '1969-12-31T23:59:59.999'],
    [`'2024-03-01 10:30:00.123999999'::timestamp_ns`, '2024-03-01T10:30:00.123'],
    [`timestamptz '2024-03-01 10:30:00+02'`, '2024-03-01T08:30:00.000Z'],
    [`time '10:30:00.5'`, '10:30:00.500'],
    [`interval '1 month 2 days 3 seconds'`, { months: 1, days: 2, milliseconds: 3000 }],
    [`'é😀'`, 'é😀'],
    [`''`, ''],
    [`'\\xff\\x00'::blob`, '\\xff00'],
    [`'6ba7b810-9dad-11d1-80b4-00c04fd430c8'::uuid`, '6ba7b810-9dad-11d1-80b4-00c04fd430c8'],
    [`'{"id":9007199254740993}'::json`, { id: '9007199254740993' }],
    ['[1, null, 9007199254740993]', [1, null, '9007199254740993']],
    ['[[1], [], null]', [[1], [], null]],
    [
      `{day: date '2024-03-01', tags: ['a'], child: {x: 1.25::decimal(5, 2)}}`,
      { day: '2024-03-01', tags: ['a'], child: { x: 1.25 } },
    ],
    [`map {'a': 1, 'b': null}`, { a: 1, b: null }],
  ])('reads %s, with nulls, from plain and dictionary pages', async (literal, expected) => {
    for (const options of [
      'dictionary_size_limit 0',
      'parquet_version v2',
      'parquet_version v2, dictionary_size_limit 0',
    ]) {
      const path = await writeWithDuckDb(
        `select case when i % 3 > 0 then ${literal} end as x from range(30) t(i)`,
        options,
      );
      const values = Array.from({ length: 30 }, (_, index) => (index % 3 > 0 ? expected : null));
      expect(await collectRows(readRows(path))).toEqual(values.map((x) => ({ x })));
    }
  });

  it.each(['uncompressed', 'snappy', 'gzip', 'zstd', 'brotli', 'lz4_raw'])(
    'reads the codec %s',
    async (codec) => {
      const rows = await collectRows(readParquet(await writeSeries(`, codec '${codec}'`)));
      expect(rows.map(({ id, key, price }) => [id, key, price]).join()).toBe(
        Array.from({ length: 20_000 }, (_, id) => [
          id,
          `k${Math.floor(id / 3000)}`,
          id % 7 > 0 ? id / 4 : null,
        ]).join(),
      );
    },
  );

  it('emits typed columns and dictionary codes, and no rows, to a request', async () => {
    const types = new Set();
    const options = { columns: ['key', 'price', 'TIME'] };
    const { rows, pages } = await readAll(readParquet(await writeSeries()), options);
    for (const { batch } of pages)
      if (batch) types.add(options.columns.map((name) => batch.getColumn(name).type).join());
    expect([rows, [...types]]).toEqual([[], ['dictionary,float64,timestamp']]);
  });

  it('groups by a member of a struct, and names the columns if one is unknown', async () => {
    const path = await writeWithDuckDb(`select {city: 'c' || (i % 2)} as address from range(5) t(i)`);
    const { rows } = await processBuffered(readRows(path), { groupBy: ['address.city'], ...COUNT });
    expect(rows.map(Object.values)).toEqual([
      ['c0', 3],
      ['c1', 2],
    ]);
    await expect(processBuffered(readRows(path), { groupBy: ['adress'] })).rejects.toMatchObject({
      code: 'UNKNOWN_COLUMN',
      details: { nearest: 'address' },
    });
  });

  it('reads a file without rows', async () => {
    expect(
      (await processBuffered(readRows(await writeWithDuckDb('select 1 as x limit 0')), COUNT)).rows,
    ).toEqual([{ n: 0 }]);
  });

  it('reads every kind of input', async () => {
    const bytes = readFileSync(await writeWithDuckDb('select 7 as x'));
    const unaligned = Buffer.concat([Buffer.alloc(3), bytes]).subarray(3);
    for (const input of [
      unaligned,
      new Uint8Array(bytes).buffer,
      new Blob([bytes]),
      new Response(bytes),
      createChunkedStream(bytes, [5]),
    ]) {
      expect(await collectRows(readParquet(input))).toEqual([{ x: 7 }]);
    }
  });

  it('starts after an offset, and reads a range of row groups with the offsets of the file', async () => {
    const bytes = await writeSeries();
    for (const [options, first, last] of [
      [{ after: 4094 }, 4095, 19_999],
      [{ after: 9000 }, 9001, 19_999],
      [{ rowGroups: [1, 3] }, 4096, 12_287],
      [{ rowGroups: [4, 99] }, 16_384, 19_999],
    ]) {
      const { offsets, cells } = await readAll(readParquet(bytes, options), { columns: ['id'] });
      expect([offsets[0], offsets.at(-1), offsets.length]).toEqual([first, last, last - first + 1]);
      expect(cells.join()).toBe(offsets.join());
    }
    expect(() => readParquet(bytes, { rowGroups: [2, 1] })).toThrow(/rowGroups must be/);
  });

  it('caches a result by content and row groups', async () => {
    const [bytes, cache] = [await writeSeries(), memoryCache()];
    const count = async (options) =>
      (await processBuffered(readParquet(bytes, options), COUNT, { cache })).rows[0].n;
    expect([await count({}), await count({ rowGroups: [0, 1] }), await count({})]).toEqual([
      20_000, 4096, 20_000,
    ]);
  });
});

describe('pruning', () => {
  const SUM = { aggregate: { total: { op: 'sum', field: 'price' }, notes: { op: 'count', field: 'note' } } };

  it('requests only the bytes of the named columns and of the row groups that can match', async () => {
    const bytes = await writeSeries(`, codec 'uncompressed'`);
    const { url, log } = await serveRanges(() => bytes);
    async function getFraction(request) {
      log.byteCount = 0;
      await processBuffered(readParquet(url), request);
      // The first read of the footer has a fixed size.
      return (log.byteCount - 2 ** 16) / bytes.length;
    }
    expect(await getFraction(SUM)).toBeGreaterThan(0.6);
    expect(await getFraction({ groupBy: ['key'], ...COUNT })).toBeLessThan(0.02);
    for (const where of [
      'id >= 17000',
      'key == "k0"',
      'time < "2026-01-02"',
      '100 > price',
      'id in [1, 2] || id == 3',
    ]) {
      expect(await getFraction({ ...SUM, where }), where).toBeLessThan(0.21);
    }
  });

  it('returns the result and the row counts of a full scan', { tags: 'slow' }, async () => {
    const bytes = await writeSeries();
    const rows = await collectRows(readParquet(bytes));
    const operator = fc.constantFrom('<', '<=', '==', '!=', '>=', '>');
    const operands = fc.oneof(
      fc.tuple(
        fc.constantFrom('id', 'price'),
        fc.constantFrom('-1', '0', '1023.75', '4095', '4096', '19999', '"4096"', 'null'),
      ),
      fc.tuple(fc.constant('key'), fc.constantFrom('"k0"', '"k1"', '"k6"', '"K1"', '"é"')),
      fc.tuple(
        fc.constant('time'),
        fc.constantFrom('"2026-01-03T20:15:00"', '"2026-01-03T20:16:00Z"', '"2026-01-04"', '"2026-01"'),
      ),
    );
    const comparison = fc
      .tuple(operator, operands, fc.boolean())
      .map(([symbol, pair, isSwapped]) => (isSwapped ? pair.toReversed() : pair).join(` ${symbol} `));
    const where = fc.oneof(
      comparison,
      fc
        .tuple(comparison, fc.constantFrom(' && (', ' || (', ' && !('), comparison)
        .map((parts) => `${parts.join('')})`),
    );
    const request = fc.record({
      where,
      filters: fc.constantFrom(
        [],
        [{ op: 'range', field: 'id', min: 9000 }],
        [{ op: 'include', field: 'price', values: [null, 1] }],
      ),
      timeZone: fc.constantFrom('UTC', 'Asia/Tokyo'),
      onInvalid: fc.constant('skip'),
    });
    const property = fc.asyncProperty(
      request,
      fc.constantFrom(SUM, { limit: 2 }),
      async (filters, output) => {
        const [actual, expected] = await Promise.all(
          [readParquet(bytes), fromRows(rows)].map((source) =>
            processBuffered(source, { ...filters, ...output }),
          ),
        );
        expect([actual.rows, actual.components, actual.lastOffset]).toEqual([
          expected.rows,
          expected.components,
          expected.lastOffset,
        ]);
      },
    );
    await fc.assert(property, { numRuns: 60 });
  });

  it('skips a row group only if every request of a composition rejects it', async () => {
    const requests = ['id < 10', 'id >= 19990', undefined].map((where) => ({
      aggregate: { total: { op: 'sum', field: 'id' } },
      where,
    }));
    const getTotals = async (count) =>
      (
        await lastValueFrom(compose(readParquet(await writeSeries()), { requests: requests.slice(0, count) }))
      ).responses.map(({ rows }) => rows[0].total);
    expect(await getTotals(2)).toEqual([45, 199_945]);
    expect(await getTotals(3)).toEqual([45, 199_945, 199_990_000]);
  });
});

describe('over HTTP', () => {
  it.each([{ supportsRanges: false }, { exposesSize: false }])(
    'reads from a server with %o',
    async (options) => {
      const bytes = await writeSeries();
      const { url } = await serveRanges(() => bytes, options);
      expect(
        (await processBuffered(readParquet(url), { aggregate: { top: { op: 'max', field: 'id' } } })).rows,
      ).toEqual([{ top: 19_999 }]);
    },
  );

  it('fails with SOURCE_CHANGED if the file is replaced between two requests', async () => {
    const bytes = await writeSeries();
    const { url, log } = await serveRanges(() =>
      log.requestCount < 3 ? bytes : Buffer.concat([bytes, bytes]),
    );
    expect(await getReadError(readParquet(url))).toMatchObject({ code: 'SOURCE_CHANGED' });
  });
});

describe('invalid input', () => {
  it('names the file and the cause', async () => {
    const path = await writeWithDuckDb(SERIES, `codec 'zstd'`);
    const bytes = readFileSync(path);
    for (const [content, code, message] of [
      [
        bytes.subarray(0, -100),
        'MALFORMED_FILE',
        /data\.parquet is corrupt, truncated.*does not end with PAR1/,
      ],
      [Buffer.from('id,price\n1,2\n'), 'MALFORMED_FILE', /not in the Parquet format/],
      [Buffer.alloc(0), 'MALFORMED_FILE', /only 0 bytes/],
      [Buffer.from(bytes).fill(0xff, 4, 200), 'MALFORMED_FILE', /column "id" of row group 0/],
      [Buffer.concat([bytes.subarray(0, -4), Buffer.from('PARE')]), 'UNSUPPORTED_FILE', /is encrypted/],
    ]) {
      writeFileSync(path, content);
      expect(await getReadError(readRows(path))).toMatchObject({
        code,
        message: expect.stringMatching(message),
      });
    }
  });

  it('names an unsupported codec', async () => {
    const bytes = readFileSync(await writeWithDuckDb('select 1 as price', `codec 'snappy'`));
    // In the footer, the codec follows the column's path. 2 is snappy and 6 is LZO, in zigzag encoding.
    bytes[bytes.indexOf('price\x15\x02') + 6] = 6;
    expect(await getReadError(readParquet(bytes))).toMatchObject({
      code: 'UNSUPPORTED_FILE',
      message: expect.stringContaining('codec LZO'),
    });
  });

  it.each(['', ', parquet_version v2, dictionary_size_limit 0'])(
    'ends with rows or a typed error after random corruption%s',
    { tags: 'slow' },
    async (options) => {
      const query = `select i, 'k' || (i % 5) as key, i % 2 = 0 as flag, case when i % 3 > 0 then i / 2 end as x, [i, i] as list, {a: i::text} as struct from range(200) t(i)`;
      const bytes = readFileSync(await writeWithDuckDb(query, `codec 'uncompressed'${options}`));
      const edits = fc.array(fc.tuple(fc.nat(), fc.oneof(fc.nat(255), fc.constantFrom(0, 0x7f, 0xff))), {
        minLength: 1,
        maxLength: 6,
      });
      const property = fc.asyncProperty(edits, async (positions) => {
        const { error, rows } = await readAll(readParquet(corruptBytes(bytes, positions)));
        if (error) expect(error.code).toMatch(/^(MALFORMED_FILE|UNSUPPORTED_FILE|INPUT_TOO_LARGE)$/);
        else expect(rows).toHaveLength(200);
      });
      await fc.assert(property, { numRuns: 300 });
    },
  );
});

describe('decodeHybrid', () => {
  const toVarint = (value) => (value < 128 ? [value] : [(value & 127) | 128, ...toVarint(value >>> 7)]);
  const toLittleEndian = (value, byteCount) =>
    Array.from({ length: byteCount }, (_, index) => Number((value >> BigInt(8 * index)) & 255n));

  it('decodes what the format specifies, for every bit width', async () => {
    const run = fc.record({
      values: fc.array(fc.nat(), { minLength: 8, maxLength: 8 }),
      repeatCount: fc.nat(200),
    });
    const property = fc.property(
      fc.integer({ min: 1, max: 31 }),
      fc.array(run, { minLength: 1 }),
      fc.nat(7),
      (bitWidth, runs, excessCount) => {
        const [bytes, expected] = [[], []];
        for (const { values, repeatCount } of runs) {
          const masked = values.map((value) => value % 2 ** bitWidth);
          const packed = masked.reduceRight((bits, value) => (bits << BigInt(bitWidth)) | BigInt(value), 0n);
          bytes.push(
            ...toVarint(repeatCount * 2),
            ...toLittleEndian(BigInt(masked[0]), Math.ceil(bitWidth / 8)),
            3,
            ...toLittleEndian(packed, bitWidth),
          );
          expected.push(...Array(repeatCount).fill(masked[0]), ...masked);
        }
        const count = expected.length - excessCount;
        expect([
          ...expandRun(decodeHybrid(Uint8Array.from(bytes), bitWidth, count, 2 ** bitWidth - 1), count),
        ]).toEqual(expected.slice(0, count));
      },
    );
    await fc.assert(property);
  });

  it('returns values in range or throws, for any bytes', async () => {
    const property = fc.property(
      fc.uint8Array({ maxLength: 64 }),
      fc.nat(40),
      fc.nat(100),
      fc.nat(300),
      (bytes, bitWidth, count, maxValue) => {
        let values;
        try {
          values = expandRun(decodeHybrid(bytes, bitWidth, count, maxValue), count);
        } catch (error) {
          expect(error.message).toMatch(/truncated|out of range|bit width/);
          return;
        }
        expect(values.every((value) => value >= 0 && value <= maxValue)).toBe(true);
      },
    );
    await fc.assert(property, { numRuns: 2000 });
  });
});
