import * as fc from 'fast-check';
import { csv } from 'rx-tide';
import { lastValueFrom, tap } from 'rxjs';
import { expect, it } from 'vitest';
import { getCell, type Column } from '../../src/core/columns.ts';
import { describeSource } from '../../src/core/source.ts';
import { ColumnStore } from '../../src/engine/column-store.ts';
import { ColumnVector } from '../../src/engine/column-vector.ts';

const readCells = (column: Column, rowCount: number) =>
  Array.from({ length: rowCount }, (_, row) => getCell(column, row));

it('holds the same cells as an array under any appends and overwrites', async () => {
  const dictionary = ['a', null, 'b', 7];
  const numbers = fc.array(fc.option(fc.integer(), { nil: NaN })).map((values) => Float64Array.from(values));
  const cell = fc.oneof(fc.integer(), fc.constantFrom(null, 'a', 'c', true, Infinity, { nested: 1 }));
  const column = fc.oneof(
    numbers.map((values) => ({ type: 'float64', values })),
    fc.record({ type: fc.constant('timestamp'), values: numbers, format: fc.constantFrom('utc', 'local') }),
    fc.array(fc.nat(3)).map((codes) => ({ type: 'dictionary', codes: Int32Array.from(codes), dictionary })),
    fc.array(cell).map((values) => ({ type: 'mixed', values })),
  );
  const operations = fc.array(fc.oneof(fc.record({ column }), fc.record({ row: fc.nat(20), cell })));
  await fc.assert(
    fc.property(operations, (steps: any[]) => {
      const [vector, expected] = [new ColumnVector(), [] as unknown[]];
      for (const { column, row, cell } of steps) {
        if (column) {
          const { length } = column.codes ?? column.values;
          vector.append(column, length);
          expected.push(...readCells(column, length));
        } else {
          vector.set(row, cell);
          while (expected.length < row) expected.push(null);
          expected[row] = cell;
        }
        expect(readCells(vector.getColumn(), vector.rowCount)).toEqual(expected);
      }
    }),
    { numRuns: 1000 },
  );
});

it('frees the dictionary entries of overwritten strings', () => {
  const vector = new ColumnVector();
  let peakByteLength = 0;
  for (let index = 0; index < 100_000; index++) {
    vector.set(index % 100, `value-${index}`);
    peakByteLength = Math.max(peakByteLength, vector.getByteLength());
  }
  expect(peakByteLength).toBeLessThan(150_000);
  expect(readCells(vector.getColumn(), 100)).toEqual(
    Array.from({ length: 100 }, (_, row) => `value-${99_900 + row}`),
  );
});

it('replays the cells, offsets and lines of a read, and counts its bytes', async () => {
  const rowCount = 100_000;
  const lines = Array.from(
    { length: rowCount },
    (_, row) => `${row},k${row % 3},id${row}\n${row === 5 ? '\n' : ''}`,
  );
  const fields = ['n', 'key', 'id'];
  const store = new ColumnStore(fields);
  const pages = describeSource<any>(csv(`n,key,id\n${lines.join('')}`)).open({ columns: fields });
  await lastValueFrom(pages.pipe(tap((page) => store.append(page))));

  const replayed = [...store.replay()];
  const actual = replayed.flatMap(({ offsets, batch }) => {
    const columns = batch!.getColumn ? fields.map(batch!.getColumn) : [];
    return Array.from(offsets, (offset, row) =>
      [offset, batch!.getLocation!(row).line, ...columns.map((column) => getCell(column, row))].join(),
    );
  });
  expect(actual).toEqual(
    lines.map((_, row) => `${row},${row + (row > 5 ? 3 : 2)},${row},k${row % 3},id${row}`),
  );
  expect(replayed.at(-1)!.stop).toBe('Done');
  // 8 bytes for the number, 4 for the code and about 40 for the unique string, with spare capacity.
  expect(store.getByteLength() / rowCount).toBeGreaterThan(40);
  expect(store.getByteLength() / rowCount).toBeLessThan(80);
});
