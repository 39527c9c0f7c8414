import { getCell, type Column } from '../../core/columns.ts';
import { parseNumber } from '../../core/numbers.ts';
import { isRecord, type Scalar } from '../../core/schema.ts';
import { hasUnit, parseAmount } from '../../core/units.ts';
import { AMBIGUOUS_DATE, isAmbiguousDate, tryParseDate } from '../ambiguous-dates.ts';
import type { BatchView } from '../batch-view.ts';
import type { CellDescription } from '../cell-errors.ts';
import { ConversionFailure, createKeyMapper, toFiniteOrNull, type CellMapper } from '../coercion.ts';
import { assertState, readIndexes, readList } from '../saved-state.ts';
import type { Accumulator, AccumulatorParams, TypeMismatches } from './accumulator.ts';
import { NumericMinMax } from './numeric-min-max.ts';
import { StringMinMax, type RankedString } from './string-min-max.ts';

/** The kinds of value. All but the first are strings. */
export const [NUMBER, NUMERIC_STRING, DATE, WORD] = [0, 1, 2, 3];
/** A string such as `NA`, which is a value among strings and null otherwise. It does not count toward the type. */
export const NULL_TOKEN = 4;
const KINDS_BY_TYPE = {
  'a number': [NUMBER, NUMERIC_STRING],
  'a date': [DATE],
  'a string': [NUMERIC_STRING, DATE, WORD],
};
const UNORDERED_VALUE = new ConversionFailure('a number, a date or a string');

export interface ClassifiedValue {
  readonly kind: number;
  readonly number?: number;
  readonly date?: RankedString;
  readonly string?: RankedString;
}

export function classifyKey(key: Scalar): ClassifiedValue | ConversionFailure | null {
  if (typeof key !== 'string')
    return typeof key === 'number' ? { kind: NUMBER, number: key } : key === null ? null : UNORDERED_VALUE;
  const string = { rank: 0, value: key };
  const number = hasUnit(key) ? parseAmount(key) : parseNumber(key);
  if (number === null) return key.trim() === '' ? null : { kind: NULL_TOKEN, string };
  if (number !== undefined) return { kind: NUMERIC_STRING, number, string };
  const date = tryParseDate(key);
  if (date) return { kind: DATE, date: { rank: date.time, value: key }, string };
  return isAmbiguousDate(key) ? AMBIGUOUS_DATE : { kind: WORD, string };
}

/**
 * The minimum and maximum of numbers, dates or strings. All three are tracked, and the field is read as the type of
 * most of its values, so the order of the rows has no effect. The other values are type mismatches.
 */
export class MinMaxAccumulator implements Accumulator {
  static readonly id = 'extremes';
  static readonly retraction = 'multiset';
  readonly bufferedValueCount = 0;
  protected readonly field: string;
  protected readonly numbers: NumericMinMax;
  protected readonly dates: StringMinMax;
  protected readonly strings: StringMinMax;
  protected countsByKind = [0, 0, 0, 0];
  protected firstCellsByKind: (CellDescription | null)[] = [null, null, null, null];
  #classifyCells: CellMapper<ClassifiedValue | null> | undefined;
  #groupCount = 0;

  constructor(params: AccumulatorParams, numbers = new NumericMinMax(params), stringsType = StringMinMax) {
    this.field = params.field!;
    this.numbers = numbers;
    this.dates = new stringsType();
    this.strings = new stringsType();
  }

  get valueType(): keyof typeof KINDS_BY_TYPE {
    const counts = this.countsByKind;
    if (counts[NUMBER]! + counts[NUMERIC_STRING]! >= Math.max(counts[DATE]!, counts[WORD]!))
      return 'a number';
    return counts[DATE]! >= counts[WORD]! ? 'a date' : 'a string';
  }

  resize(groupCount: number): void {
    this.#groupCount = groupCount;
    this.numbers.resize(groupCount);
  }

  update(batch: BatchView, groupIds: Int32Array): void {
    const { field, countsByKind, firstCellsByKind } = this;
    const column = batch.getColumn(field);
    if (column.type === 'float64' && firstCellsByKind[NUMBER]) {
      countsByKind[NUMBER]! += this.numbers.addNumbers(column.values, groupIds, batch.rowCount);
      return;
    }
    const values = this.classifyColumn(batch, column);
    const numbers = batch.allocateFloat64();
    for (const [row, value] of values.entries()) {
      numbers[row] = value?.number ?? NaN;
      if (value === null) continue;
      if (value.string) this.strings.add(groupIds[row]!, value.string);
      if (value.kind === NULL_TOKEN) continue;
      countsByKind[value.kind]!++;
      firstCellsByKind[value.kind] ??= batch.describeCell(field, row, getCell(column, row));
      if (value.date) this.dates.add(groupIds[row]!, value.date);
    }
    this.numbers.addNumbers(numbers, groupIds, batch.rowCount);
  }

  protected classifyColumn(batch: BatchView, column: Column): (ClassifiedValue | null)[] {
    return (this.#classifyCells ??= createKeyMapper(this.field, classifyKey))(batch, column);
  }

  merge(source: this, groupMap: Int32Array): void {
    this.numbers.merge(source.numbers, groupMap);
    this.dates.merge(source.dates, groupMap);
    this.strings.merge(source.strings, groupMap);
    for (const [kind, count] of source.countsByKind.entries()) {
      this.countsByKind[kind]! += count;
      this.firstCellsByKind[kind] ??= source.firstCellsByKind[kind] ?? null;
    }
  }

  /** Returns the kinds of value whose first cell is recorded, with its location. */
  getSeenKinds(): number[] {
    return [...this.firstCellsByKind.keys()].filter((kind) => this.firstCellsByKind[kind]);
  }

  getTypeMismatches(): TypeMismatches | undefined {
    const { valueType, countsByKind, firstCellsByKind } = this;
    let [first, count]: [CellDescription | undefined, number] = [undefined, 0];
    for (let kind = NUMBER; kind <= WORD; kind++) {
      const cell = firstCellsByKind[kind];
      if (!cell || KINDS_BY_TYPE[valueType].includes(kind)) continue;
      count += countsByKind[kind]!;
      if (!first || cell.details.offset < first.details.offset) first = cell;
    }
    return first && { first, count, expected: `${valueType}, as most of the others are` };
  }

  /** Returns undefined if the field is read as numbers. */
  #getStringGroups(): StringMinMax['groups'] | undefined {
    const { valueType } = this;
    return valueType === 'a number' ? undefined : (valueType === 'a date' ? this.dates : this.strings).groups;
  }

  getCount(groupId: number): number {
    const groups = this.#getStringGroups();
    return groups ? (groups[groupId]?.count ?? 0) : this.numbers.getCount(groupId);
  }

  getMin(groupId: number): number | string | null {
    const groups = this.#getStringGroups();
    return groups ? (groups[groupId]?.min.value ?? null) : toFiniteOrNull(this.numbers.getMin(groupId));
  }

  getMax(groupId: number): number | string | null {
    const groups = this.#getStringGroups();
    return groups ? (groups[groupId]?.max.value ?? null) : toFiniteOrNull(this.numbers.getMax(groupId));
  }

  getByteLength(): number {
    return this.numbers.getByteLength() + this.dates.getByteLength() + this.strings.getByteLength();
  }

  predictGrowth(groupCount: number): number {
    return this.numbers.predictGrowth(groupCount, 0);
  }

  serialize(): unknown {
    const parts = [this.numbers, this.dates, this.strings].map((part) => part.serialize());
    return [...parts, [...this.countsByKind], [...this.firstCellsByKind]];
  }

  deserialize(saved: unknown): void {
    const [numbers, dates, strings, counts, firstCells] = readList(saved, 5);
    this.numbers.deserialize(numbers);
    this.dates.deserialize(dates, this.#groupCount);
    this.strings.deserialize(strings, this.#groupCount);
    this.countsByKind = readIndexes(counts, Infinity, 4);
    this.firstCellsByKind = [...readList(firstCells, 4)] as (CellDescription | null)[];
    for (const cell of this.firstCellsByKind) {
      const isValid = cell === null || (typeof cell.shown === 'string' && isRecord(cell.details));
      assertState(isValid, 'a cell description or null', cell);
    }
  }
}
