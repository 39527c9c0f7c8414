import { estimateByteLength, OBJECT_BYTES } from '../../core/byte-length.ts';
import type { AccumulatorParams } from '../accumulators/accumulator.ts';
import {
  classifyKey,
  NULL_TOKEN,
  MinMaxAccumulator,
  NUMBER,
  NUMERIC_STRING,
  type ClassifiedValue,
} from '../accumulators/min-max.ts';
import { NumericMinMax } from '../accumulators/numeric-min-max.ts';
import { compareRanked, StringMinMax, type RankedString } from '../accumulators/string-min-max.ts';
import { interpolatePercentile, ValueBuffer, type GroupedValues } from '../accumulators/value-buffer.ts';
import type { BatchView } from '../batch-view.ts';
import { ExtremeValues } from './extreme-values.ts';
import type { MarkStale, RetractableAccumulator } from './retractable.ts';
import { compareNumbers, GroupMultisets } from './sorted-multiset.ts';

/* These accumulators keep the values of each group in sorted order, from which any order statistic is read. */

export class RetractableNumericMinMax extends NumericMinMax implements RetractableAccumulator {
  readonly #groups: (ExtremeValues | undefined)[] = [];
  #retainedCount = 0;
  readonly #markStale: MarkStale;

  constructor(params: AccumulatorParams, markStale: MarkStale) {
    super(params);
    this.#markStale = markStale;
  }

  override resize(groupCount: number): void {
    super.resize(groupCount);
    while (this.#groups.length < groupCount) this.#groups.push(undefined);
  }

  override addNumbers(values: Float64Array, groupIds: Int32Array, rowCount: number): number {
    for (let row = 0; row < rowCount; row++) {
      const value = values[row]!;
      if (value !== value) continue;
      const group = (this.#groups[groupIds[row]!] ??= new ExtremeValues());
      const previousSize = group.size;
      group.add(value);
      this.#retainedCount += group.size - previousSize;
    }
    return super.addNumbers(values, groupIds, rowCount);
  }

  retract(batch: BatchView, groupIds: Int32Array): void {
    this.retractNumbers(batch.getNumbers(this.field), groupIds, batch.rowCount);
  }

  /** Returns the number of values that were not null. */
  retractNumbers(values: Float64Array, groupIds: Int32Array, rowCount: number): number {
    const { state } = this;
    let retractedCount = 0;
    for (let row = 0; row < rowCount; row++) {
      const value = values[row]!;
      if (value !== value) continue;
      const groupId = groupIds[row]!;
      const base = groupId * 3;
      const group = this.#groups[groupId]!;
      const previousSize = group.size;
      group.delete(value);
      this.#retainedCount += group.size - previousSize;
      retractedCount++;
      if (--state[base]! === 0 || (value !== state[base + 1] && value !== state[base + 2])) continue;
      if (!group.hasExtremes) this.#markStale(groupId);
      else [state[base + 1], state[base + 2]] = [group.getMin(), group.getMax()];
    }
    return retractedCount;
  }

  override resetGroup(groupId: number): void {
    super.resetGroup(groupId);
    this.#retainedCount -= this.#groups[groupId]?.size ?? 0;
    this.#groups[groupId]?.reset();
  }

  override getByteLength(): number {
    return super.getByteLength() + 12 * this.#retainedCount + 8 * OBJECT_BYTES * this.#groups.length;
  }
}

class RetractableStringMinMax extends StringMinMax {
  readonly multisets = new GroupMultisets(compareRanked);
  #itemByteLength = 0;

  override add(groupId: number, item: RankedString): void {
    super.add(groupId, item);
    this.multisets.add(groupId, item);
    this.#itemByteLength += estimateByteLength(item);
  }

  delete(groupId: number, item: RankedString): void {
    this.multisets.delete(groupId, item);
    this.#itemByteLength -= estimateByteLength(item);
    const multiset = this.multisets.get(groupId);
    this.groups[groupId] = multiset && {
      count: multiset.size,
      min: multiset.getMin(),
      max: multiset.getMax(),
    };
  }

  override getByteLength(): number {
    return this.multisets.getByteLength() + this.#itemByteLength;
  }
}

export class RetractableMinMax extends MinMaxAccumulator implements RetractableAccumulator {
  declare protected readonly numbers: RetractableNumericMinMax;
  declare protected readonly dates: RetractableStringMinMax;
  declare protected readonly strings: RetractableStringMinMax;

  constructor(params: AccumulatorParams, markStale: MarkStale) {
    super(params, new RetractableNumericMinMax(params, markStale), RetractableStringMinMax);
  }

  retract(batch: BatchView, groupIds: Int32Array): void {
    const column = batch.getColumn(this.field);
    if (column.type === 'float64')
      return this.#subtractCount(
        NUMBER,
        this.numbers.retractNumbers(column.values, groupIds, batch.rowCount),
      );
    const numbers = batch.allocateFloat64();
    for (const [row, value] of this.classifyColumn(batch, column).entries()) {
      numbers[row] = value?.number ?? NaN;
      if (value) this.#deleteValue(groupIds[row]!, value);
    }
    this.numbers.retractNumbers(numbers, groupIds, batch.rowCount);
  }

  resetGroup(groupId: number): void {
    let numberCount = this.numbers.getCount(groupId);
    for (const item of this.strings.multisets.get(groupId)?.toArray() ?? []) {
      const value = classifyKey(item.value) as ClassifiedValue;
      this.#deleteValue(groupId, value);
      if (value.kind === NUMERIC_STRING) numberCount--;
    }
    this.#subtractCount(NUMBER, numberCount);
    this.numbers.resetGroup(groupId);
  }

  #deleteValue(groupId: number, { kind, date, string }: ClassifiedValue): void {
    if (kind !== NULL_TOKEN) this.#subtractCount(kind, 1);
    if (date) this.dates.delete(groupId, date);
    if (string) this.strings.delete(groupId, string);
  }

  #subtractCount(kind: number, count: number): void {
    if ((this.countsByKind[kind]! -= count) === 0) this.firstCellsByKind[kind] = null;
  }
}

export class RetractableValues extends ValueBuffer implements RetractableAccumulator {
  readonly #multisets = new GroupMultisets(compareNumbers);

  override get bufferedValueCount(): number {
    return this.#multisets.size;
  }

  override update(batch: BatchView, groupIds: Int32Array, sign = 1): void {
    const { state } = this;
    const multisets = this.#multisets;
    const values = batch.getNumbers(this.field);
    for (let row = 0; row < batch.rowCount; row++) {
      const value = values[row]!;
      if (value !== value) continue;
      state[groupIds[row]!]! += sign;
      if (sign > 0) multisets.add(groupIds[row]!, value);
      else multisets.delete(groupIds[row]!, value);
    }
  }

  retract(batch: BatchView, groupIds: Int32Array): void {
    this.update(batch, groupIds, -1);
  }

  override getPercentile(groupId: number, p: number): number {
    return interpolatePercentile(this.getCount(groupId), p, (rank) =>
      this.#multisets.get(groupId)!.getAtRank(rank),
    );
  }

  protected override getGroupedValues(): GroupedValues {
    const { size } = this.#multisets;
    const [values, groupIds] = [new Float64Array(size), new Int32Array(size)];
    for (let groupId = 0, start = 0; groupId < this.groupCount; groupId++) {
      values.set(this.#multisets.get(groupId)?.toArray() ?? [], start);
      groupIds.fill(groupId, start, (start += this.getCount(groupId)));
    }
    return { values, groupIds };
  }

  override resetGroup(groupId: number): void {
    super.resetGroup(groupId);
    this.#multisets.resetGroup(groupId);
  }

  override getByteLength(): number {
    return super.getByteLength() + this.#multisets.getByteLength();
  }
}
