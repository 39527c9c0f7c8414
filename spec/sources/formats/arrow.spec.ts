import { zstdCompressSync } from 'node:zlib';
import * as arrow from '@uwdata/flechette';
import * as fc from 'fast-check';
import lz4 from 'lz4js';
import { processBuffered } from 'rx-tide';
import { readArrow } from 'rx-tide/arrow';
import { describe, expect, it } from 'vitest';
import { collectRows, createChunkedStream, getReadError, readAll } from '../../support/reading.ts';
import { corruptBytes, serveRanges } from './support.ts';

const { TimeUnit } = arrow;
arrow.setCompressionCodec(arrow.CompressionType.ZSTD, { encode: (bytes) => zstdCompressSync(bytes) });
arrow.setCompressionCodec(arrow.CompressionType.LZ4_FRAME, { encode: (bytes) => lz4.compress(bytes) });

function encode(columns, types = {}, { maxBatchRows, ...options }: any = {}) {
  return arrow.tableToIPC(arrow.tableFromArrays(columns, { types, maxBatchRows, useBigInt: true }), options);
}

const ids = Array.from({ length: 20_000 }, (_, id) => id);
const SERIES = {
  id: ids,
  key: ids.map((id) => (id % 5 ? `k${id % 3}` : null)),
  price: ids.map((id) => (id % 7 ? id / 4 : null)),
};
const SERIES_ROWS = ids.map((id) => ({ id, key: SERIES.key[id], price: SERIES.price[id] }));
const INSTANT = Date.UTC(2024, 2, 1, 10, 30, 0, 250);

describe('readArrow', () => {
  it.each([
    ['bool', arrow.bool(), true, true],
    ['uint32', arrow.uint32(), 4_294_967_295, 4_294_967_295],
    ['int64', arrow.int64(), -9_007_199_254_740_991n, -9_007_199_254_740_991],
    ['large int64', arrow.int64(), 9_007_199_254_740_993n, '9007199254740993'],
    ['uint64', arrow.uint64(), 2n ** 64n - 1n, '18446744073709551615'],
    ['float16', arrow.float16(), 1.5, 1.5],
    ['NaN', arrow.float64(), NaN, null],
    ['decimal128', arrow.decimal(18, 2), -12.34, -12.34],
    ['decimal32, from its unscaled integer', arrow.decimal32(9, 1), 3, 0.3],
    ['date32', arrow.dateDay(), Date.UTC(1969, 11, 31), '1969-12-31'],
    ['date64', arrow.dateMillisecond(), Date.UTC(2024, 2, 1), '2024-03-01'],
    ['timestamp[s]', arrow.timestamp(TimeUnit.SECOND), INSTANT - 250, '2024-03-01T10:30:00'],
    [
      'timestamp[us, zone]',
      arrow.timestamp(TimeUnit.MICROSECOND, 'Asia/Tokyo'),
      INSTANT,
      '2024-03-01T10:30:00.250Z',
    ],
    ['time32', arrow.timeSecond(), 3661, '01:01:01'],
    ['duration[s]', arrow.duration(TimeUnit.SECOND), 2n, 2000],
    ['utf8', arrow.utf8(), 'é😀', 'é😀'],
    [
      'large utf8',
      arrow.largeUtf8(),
      'a string of more than twelve bytes',
      'a string of more than twelve bytes',
    ],
    ['binary', arrow.binary(), Uint8Array.of(255, 0), '\\xff00'],
    ['dictionary', arrow.dictionary(arrow.utf8(), arrow.uint8()), 'a', 'a'],
    ['list', arrow.list(arrow.int64()), [1n, null, 9_007_199_254_740_993n], [1, null, '9007199254740993']],
    ['list of dictionary', arrow.list(arrow.dictionary(arrow.utf8())), ['a', 'b'], ['a', 'b']],
    ['struct', arrow.struct({ day: arrow.dateDay() }), { day: Date.UTC(2024, 2, 1) }, { day: '2024-03-01' }],
    ['map', arrow.map(arrow.utf8(), arrow.int32()), [['a', 1]], { a: 1 }],
    ['null', arrow.nullType(), null, null],
  ])('reads %s, with and without nulls', async (_name, type, stored, expected) => {
    expect(await collectRows(readArrow(encode({ x: [stored] }, { x: type })))).toEqual([{ x: expected }]);
    const bytes = encode({ x: [null, stored, null] }, { x: type }, { format: 'file' });
    expect(await collectRows(readArrow(bytes))).toEqual([{ x: null }, { x: expected }, { x: null }]);
  });

  it.each([
    { format: 'file' },
    { format: 'stream', maxBatchRows: 3000 },
    { format: 'file', maxBatchRows: 9000, codec: arrow.CompressionType.ZSTD },
    { format: 'stream', codec: arrow.CompressionType.LZ4_FRAME },
  ])('reads %o from the start and after an offset', async (options) => {
    const bytes = encode(SERIES, {}, options);
    expect(JSON.stringify(await collectRows(readArrow(bytes)))).toBe(JSON.stringify(SERIES_ROWS));
    const { cells, offsets } = await readAll(readArrow(bytes, { after: 9000 }), { columns: ['id'] });
    expect([cells.join(), offsets.join()]).toEqual(Array(2).fill(ids.slice(9001).join()));
  });

  it('emits typed columns and one dictionary, and no rows, to a request', async () => {
    const { rows, pages } = await readAll(readArrow(encode(SERIES, {}, { maxBatchRows: 5000 })), {
      columns: ['key', 'price'],
    });
    const batches = pages.flatMap(({ batch }) => batch ?? []);
    expect([rows, batches.length]).toEqual([[], 4]);
    expect(new Set(batches.map((batch) => batch.getColumn('key').dictionary)).size).toBe(1);
    expect(batches[0].getColumn('price').type).toBe('float64');
  });

  it('reads every kind of input', async () => {
    const bytes = encode({ x: [0.5] }, {}, { format: 'file' });
    const unaligned = Buffer.concat([Buffer.alloc(3), bytes]).subarray(3);
    const { url } = await serveRanges(() => bytes);
    for (const input of [unaligned, url, new Blob([bytes]), createChunkedStream(bytes, [5])]) {
      expect((await processBuffered(readArrow(input), {})).rows).toEqual([{ x: 0.5 }]);
    }
  });

  it.each([
    [
      'a truncated file',
      encode(SERIES, {}, { format: 'file' }).subarray(0, -20),
      'MALFORMED_FILE',
      /does not end with ARROW1/,
    ],
    ['a truncated stream', encode(SERIES).subarray(0, -100), 'MALFORMED_FILE', /after the end of the input/],
    ['CSV', Buffer.from('id,price\n1,2\n'), 'MALFORMED_FILE', /not in the Arrow format/],
    ['Feather 1', Buffer.from('FEA1\0\0\0\0'), 'UNSUPPORTED_FILE', /Feather 1/],
  ])('rejects %s', async (_name, bytes, code, message) => {
    expect(await getReadError(readArrow(bytes))).toMatchObject({
      code,
      message: expect.stringMatching(message),
    });
  });

  it.each(['file', 'stream'])(
    'ends with rows or a typed error after random corruption of a %s',
    { tags: 'slow' },
    async (format) => {
      const columns = {
        key: ['a', null, 'b'],
        text: ['x', 'y', null],
        x: [1.5, null, 2],
        list: [[1], [], [2, 3]],
        struct: [{ a: true }, null, { a: false }],
      };
      const bytes = encode(columns, { text: arrow.utf8() }, { format });
      const edits = fc.array(fc.tuple(fc.nat(), fc.oneof(fc.nat(255), fc.constantFrom(0, 0x7f, 0xff))), {
        minLength: 1,
        maxLength: 4,
      });
      const property = fc.asyncProperty(edits, async (positions) => {
        const { error, rows } = await readAll(readArrow(corruptBytes(bytes, positions)));
        if (error) expect(error.code).toMatch(/^(MALFORMED_FILE|UNSUPPORTED_FILE|INPUT_TOO_LARGE)$/);
        else expect(rows.length).toBeLessThanOrEqual(3);
      });
      await fc.assert(property, { numRuns: 500 });
    },
  );
});
