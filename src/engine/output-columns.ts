import { setField } from '../core/field-access.ts';
import type { Row } from '../plan/request-types.ts';

/** For fewer rows, creating a constructor costs more than it saves. */
const MIN_ROWS_FOR_CONSTRUCTOR = 256;

export interface OutputColumn {
  readonly name: string;
  /** Returns the value for a row id. */
  readonly read: (id: number) => unknown;
}

const rowConstructors = /* @__PURE__ */ new WeakMap<readonly OutputColumn[], new () => Row>();

/**
 * Returns a constructor of plain objects that V8 sizes for these columns: `{}` has room for four properties, and
 * allocates a second object for any more. It has no name, which a browser's console would show as a class.
 */
function createRowConstructor(columns: readonly OutputColumn[]): new () => Row {
  const RowConstructor = (() => function () {})() as unknown as new () => Row;
  RowConstructor.prototype = Object.prototype;
  // A property that has been null stores a number as it is passed, without allocating a copy.
  const template = new RowConstructor();
  for (const value of [null, 0]) for (const { name } of columns) setField(template, name, value);
  return RowConstructor;
}

/** Fills one column at a time, so that each accumulator is read in one loop. */
export function createRows(
  columns: readonly OutputColumn[],
  ids: Int32Array,
  start: number,
  end: number,
): Row[] {
  const rows = new Array<Row>(end - start);
  const RowConstructor =
    rows.length < MIN_ROWS_FOR_CONSTRUCTOR
      ? undefined
      : rowConstructors.getOrInsertComputed(columns, createRowConstructor);
  for (let index = 0; index < rows.length; index++) rows[index] = RowConstructor ? new RowConstructor() : {};
  for (const { name, read } of columns)
    for (let index = 0; index < rows.length; index++) setField(rows[index]!, name, read(ids[start + index]!));
  return rows;
}

/** Compares from the last column, since group keys come first and rarely differ. */
export function isSameRow(columns: readonly OutputColumn[], left: Row, right: Row): boolean {
  let index = columns.length - 1;
  while (index >= 0 && isDeepEqual(left[columns[index]!.name], right[columns[index]!.name])) index--;
  // A subscriber may have added a property, which must not reach a cache.
  return index < 0 && Object.keys(left).length === columns.length;
}

/** Compares JSON-like values and dates by content. */
export function isDeepEqual(left: unknown, right: unknown): boolean {
  if (left === right) return true;
  if (typeof left !== 'object' || typeof right !== 'object' || !left || !right) return Object.is(left, right);
  if (left instanceof Date) return right instanceof Date && Object.is(+left, +right);
  const isPlain = (value: object): boolean =>
    Array.isArray(value) || Object.prototype.toString.call(value) === '[object Object]';
  const keys = Object.keys(left);
  return (
    isPlain(left) &&
    Array.isArray(left) === Array.isArray(right) &&
    isPlain(right) &&
    keys.length === Object.keys(right).length &&
    keys.every((key) => Object.hasOwn(right, key) && isDeepEqual((left as Row)[key], (right as Row)[key]))
  );
}
