import type { AccumulatorParams } from '../accumulators/accumulator.ts';
import { PairSumAccumulator } from '../accumulators/pair-sums.ts';
import { SumAccumulator } from '../accumulators/sums.ts';
import type { BatchView } from '../batch-view.ts';
import { ExactSums } from './exact-sums.ts';
import type { MarkStale, RetractableAccumulator } from './retractable.ts';

export class RetractableSums extends SumAccumulator implements RetractableAccumulator {
  readonly #exactSums = new ExactSums();
  readonly #markStale: MarkStale;

  constructor(params: AccumulatorParams, markStale: MarkStale) {
    super(params);
    this.#markStale = markStale;
  }

  override update(batch: BatchView, groupIds: Int32Array): void {
    this.#addRows(batch, groupIds, 1);
  }

  retract(batch: BatchView, groupIds: Int32Array): void {
    this.#addRows(batch, groupIds, -1);
  }

  #addRows(batch: BatchView, groupIds: Int32Array, sign: number): void {
    const { state } = this;
    const exactSums = this.#exactSums;
    const { rowCount } = batch;
    const values = batch.getNumbers(this.field);
    for (let row = 0; row < rowCount; row++) {
      const value = values[row]!;
      if (value !== value) continue;
      const base = groupIds[row]! * 3;
      state[base]! += sign;
      exactSums.add(state, base + 1, sign * value);
      if (sign < 0 && !Number.isFinite(state[base + 1])) this.#markStale(groupIds[row]!);
    }
  }

  override resetGroup(groupId: number): void {
    super.resetGroup(groupId);
    this.#exactSums.reset(groupId * 3 + 1);
  }

  override getByteLength(): number {
    return super.getByteLength() + this.#exactSums.getByteLength();
  }
}

export class RetractablePairSums extends PairSumAccumulator implements RetractableAccumulator {
  readonly #exactSums = new ExactSums();
  readonly #markStale: MarkStale;

  constructor(params: AccumulatorParams, markStale: MarkStale) {
    super(params);
    this.#markStale = markStale;
  }

  protected override addToSum(index: number, value: number): void {
    this.#exactSums.add(this.state, index, value);
  }

  retract(batch: BatchView, groupIds: Int32Array): void {
    this.update(batch, groupIds, -1);
    for (let row = 0; row < batch.rowCount; row++) {
      const groupId = groupIds[row]!;
      if (!Number.isFinite(this.getSum(groupId) + this.getSumBy(groupId) + this.getWeightedSum(groupId)))
        this.#markStale(groupId);
    }
  }

  override resetGroup(groupId: number): void {
    super.resetGroup(groupId);
    for (let index = 1; index < this.width; index += 2) this.#exactSums.reset(groupId * this.width + index);
  }

  override getByteLength(): number {
    return super.getByteLength() + this.#exactSums.getByteLength();
  }
}
